//! The writer: its two halves, its refusals, and what it promises of sizes.

use embedded_io::{ErrorKind, ErrorType, Write};
use fastrand::Rng;
use siltlog_core::frame::Kind;
use siltlog_core::record::{Leaves, Place, Shred};
use siltlog_core::writer::{IoError, least_buffer};
use siltlog_core::{Config, Identity, Record, WriteError, Writer};

use crate::support::{IDENTITY, frames, open, read_rows, rebuild};

#[derive(Record, Clone, Copy, Debug, PartialEq)]
struct Sample {
    n: u32,
    noise: u32,
}

fn sample(n: u32) -> Sample {
    Sample { n, noise: Rng::with_seed(n.into()).u32(..) }
}

fn samples(count: u32) -> Vec<Sample> {
    (0..count).map(sample).collect()
}

#[derive(Record)]
struct Note<'a> {
    text: &'a str,
}

#[test]
fn pushes_go_on_while_a_frame_is_half_acknowledged() {
    let (mut buffer, mut out) = ([0; 2048], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Sample>("s").unwrap();
    log.drain(&mut out).unwrap();
    let (recorder, outbox) = log.split();
    let mut pushed = 0;
    while recorder.push(stream, &sample(pushed)).is_ok() {
        pushed += 1;
    }

    let (at_stall, mut mid_frame) = (pushed, 0);
    while pushed < 3000 {
        let in_flight = if outbox.next_job(recorder).unwrap() == siltlog_core::writer::Job::Write {
            outbox.offer()
        } else {
            &[]
        };
        let before = in_flight.to_vec();
        if recorder.push(stream, &sample(pushed)).is_ok() {
            pushed += 1;
            mid_frame += usize::from(
                pushed < 2 * at_stall
                    && frames(&out).iter().all(|frame| frame.head.kind != Kind::BLOCK),
            );
        }
        assert_eq!(in_flight, before);
        let taken = in_flight.len().min(7);
        out.extend(&in_flight[..taken]);
        outbox.acknowledge(taken);
    }
    assert!(
        mid_frame > 100,
        "room comes back while the first block is still going out, not only after it"
    );
    log.finish(&mut out).unwrap();
    assert_eq!(read_rows::<Sample>(&out, "s"), samples(3000));
}

#[test]
fn a_refused_push_leaves_the_log_as_it_was() {
    let write = |refusals: bool| {
        let (mut buffer, mut out) = ([0; 1024], Vec::new());
        let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
        let (stream, notes) =
            (log.stream::<Sample>("s").unwrap(), log.stream::<Note>("notes").unwrap());
        for n in 0..40 {
            log.push(stream, &sample(n)).unwrap();
        }
        if refusals {
            assert_eq!(
                log.try_push(notes, &Note { text: &"x".repeat(500) }),
                Err(WriteError::Full)
            );
            assert!(matches!(
                log.try_push(notes, &Note { text: &"x".repeat(5000) }),
                Err(WriteError::BufferTooSmall { more: 4000..5000 })
            ));
            assert_eq!(
                log.try_push(notes, &Note { text: &"x".repeat(17 << 20) }),
                Err(WriteError::RowTooLarge)
            );
            assert_eq!(log.stream::<Sample>("s").err(), Some(WriteError::StreamName));
        }
        log.push(notes, &Note { text: "fits" }).unwrap();
        log.finish(&mut out).unwrap();
        out
    };
    assert_eq!(write(true), write(false));
}

#[test]
fn draining_after_each_push_is_enough_in_any_buffer() {
    const LEAST: usize = least_buffer(&[Sample::SCHEMA], 0);
    for len in (LEAST..LEAST + 200).chain([1000, 4096]) {
        let (mut buffer, mut out) = (vec![0; len], Vec::new());
        let mut log =
            Writer::new(&mut buffer, Identity { device: &[b'd'; 64], generation: u32::MAX })
                .unwrap();
        let stream = log.stream::<Sample>("s").unwrap();
        for n in 0..700 {
            assert_eq!(log.push(stream, &sample(n)), Ok(()), "row {n} in {len} bytes");
            log.drain(&mut out).unwrap();
        }
        log.commit(&mut out).unwrap();
        assert_eq!(read_rows::<Sample>(&out, "s"), samples(700));
    }
}

#[test]
fn a_buffer_that_is_too_small_says_by_how_much() {
    for mut len in 0..120 {
        for attempt in 0.. {
            match Writer::new(&mut vec![0; len], IDENTITY)
                .and_then(|mut log| log.stream::<Sample>("s"))
            {
                Err(WriteError::BufferTooSmall { more }) if attempt < 3 => len += more,
                added => {
                    assert!(added.is_ok() && attempt > 0);
                    break;
                }
            }
        }
    }
}

#[test]
fn streams_are_counted_and_kept_apart() {
    let (mut first, mut second) = ([0; 1024], [0; 1024]);
    let mut log = Writer::with_streams::<1>(&mut first, IDENTITY).unwrap();
    let stream = log.stream::<Sample>("s").unwrap();
    assert_eq!(log.stream::<Note>("notes").err(), Some(WriteError::TooManyStreams));
    let mut other = Writer::new(&mut second, IDENTITY).unwrap();
    other.stream::<Note>("s").unwrap();
    assert_eq!(other.push(stream, &sample(0)), Err(WriteError::ForeignStream));
}

#[test]
fn a_medium_that_fails_loses_nothing() {
    struct Flaky(Rng, Vec<u8>);
    impl ErrorType for Flaky {
        type Error = ErrorKind;
    }
    impl Write for Flaky {
        fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
            self.flush()?;
            let len = self.0.usize(..=bytes.len());
            self.1.extend(&bytes[..len]);
            Ok(len)
        }
        fn flush(&mut self) -> Result<(), ErrorKind> {
            if self.0.u8(..4) == 0 { Err(ErrorKind::TimedOut) } else { Ok(()) }
        }
    }
    let (mut buffer, mut medium) = ([0; 700], Flaky(Rng::with_seed(4), Vec::new()));
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Sample>("s").unwrap();
    for row in samples(1000) {
        while let Err(error) = log.write(stream, &row, &mut medium) {
            assert!(matches!(error, IoError::Medium(ErrorKind::TimedOut) | IoError::WriteZero));
        }
    }
    while log.finish(&mut medium).is_err() {}
    assert_eq!(read_rows::<Sample>(&medium.1, "s"), samples(1000));
}

#[test]
fn a_panic_in_a_push_never_leaves_half_a_row() {
    struct Panics(std::cell::Cell<bool>);
    impl Shred for Panics {
        fn shred(&self, at: Place, leaves: &mut impl Leaves) {
            leaves.number(at, 1u32);
            assert!(!self.0.replace(true), "the second walk stops here");
            leaves.number(at.skip(1), 2u32);
        }
    }
    let (mut buffer, mut out) = ([0; 700], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.dynamic_stream("s", Sample::SCHEMA).unwrap();
    log.push(stream, &sample(0)).unwrap();
    log.commit(&mut out).unwrap();
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(
            || log.push(stream, &Panics(false.into()))
        ))
        .is_err()
    );
    assert_eq!(log.commit(&mut out), Err(IoError::Writer(WriteError::Broken)));
    assert_eq!(read_rows::<Sample>(&out, "s"), samples(1));
}

#[test]
fn a_one_row_commit_costs_at_most_20_bytes_over_its_packed_size() {
    #[derive(Record)]
    struct Wide<'a> {
        values: [f64; 20],
        present: Option<u16>,
        absent: Option<u16>,
        text: &'a str,
    }
    const PACKED: usize = 160 + 3 + 1 + 3;
    let (mut buffer, mut out) = ([0; 2048], Vec::new());
    let mut config = Config::new(IDENTITY);
    config.boot = 16_383;
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Wide>("s").unwrap();
    log.push(stream, &Wide { values: [0.1; 20], present: Some(7), absent: None, text: "ok" })
        .unwrap();
    log.commit(&mut out).unwrap();
    let mut row = frames(&out).into_iter().find(|frame| frame.head.kind == Kind::ROW).unwrap();
    assert_eq!(row.bytes.len(), PACKED + 14);

    // The same row as it would be after 268 million others.
    row.head.position = (1 << 28) - 1;
    row.body.splice(1..2, [0xff, 0xff, 0xff, 0x7f]);
    assert_eq!(rebuild(&[row]).len(), PACKED + 20);
}

#[test]
fn the_header_and_schemas_repeat_by_bytes_written() {
    let (mut buffer, mut out) = ([0; 2048], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Sample>("s").unwrap();
    samples(30_000).iter().for_each(|row| log.write(stream, row, &mut out).unwrap());
    log.stream::<Note>("late").unwrap();
    log.finish(&mut out).unwrap();

    let frames = frames(&out);
    let headers: Vec<_> = frames
        .iter()
        .filter(|frame| frame.head.kind == Kind::HEADER)
        .map(|frame| frame.bytes.start)
        .collect();
    assert!(
        headers.len() == 5
            && headers[1] < 2048
            && headers.windows(2).all(|pair| pair[1] - pair[0] < (32 << 10) + 2048),
        "{headers:?}"
    );
    assert_eq!(
        frames.iter().filter(|frame| frame.head.kind == Kind::SCHEMA && frame.body[0] == 1).count(),
        2
    );
    assert_eq!(open(&out).streams().len(), 2);
}
