//! Queues in front of a writer, messages, and what a handler can save.

use critical_section::RestoreState;
use siltlog::Reader;
use siltlog_core::interrupts::{Message, Messages, Queue};
use siltlog_core::writer::{IoError, Job};
use siltlog_core::{Config, Record, WriteError, Writer};

use crate::support::{IDENTITY, Noisy, noisy, open, read_rows, span};

#[test]
fn rows_from_other_threads_are_written_in_order_or_counted() {
    let (queue, mut buffer, mut out) = (Queue::<Noisy, 16>::new(), [0; 600], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    let taken: Vec<_> = std::thread::scope(|scope| {
        let pusher = scope.spawn(|| {
            (0..50_000).map(noisy).filter(|row| queue.push(row.clone()).is_ok()).collect()
        });
        while !pusher.is_finished() | !queue.transfer(&mut log, stream).unwrap() {
            log.drain(&mut out).unwrap();
        }
        pusher.join().unwrap()
    });
    log.finish(&mut out).unwrap();
    assert_eq!(read_rows::<Noisy>(&out, "s"), taken);
    assert_eq!(open(&out).health().lost_rows, 50_000 - taken.len() as u64);
}

#[test]
fn a_row_that_can_never_fit_does_not_block_its_queue() {
    #[derive(Record, Clone, Debug, PartialEq)]
    struct Note {
        text: String,
    }
    let (queue, mut buffer, mut out) = (Queue::<Note, 2>::new(), [0; 600], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Note>("s").unwrap();
    assert_eq!(
        [999, 1, 2].map(|len| queue.push(Note { text: "x".repeat(len) })),
        [Ok(()), Ok(()), Err(WriteError::Full)]
    );
    assert!(matches!(queue.transfer(&mut log, stream), Err(WriteError::BufferTooSmall { .. })));
    assert_eq!(queue.transfer(&mut log, stream), Ok(true));
    log.finish(&mut out).unwrap();
    assert_eq!(
        (read_rows::<Note>(&out, "s"), open(&out).health().lost_rows),
        (vec![Note { text: "x".into() }], 2)
    );
}

#[test]
fn messages_are_kept_whole_or_counted() {
    let (messages, mut buffer, mut out) =
        (Messages::<600>::new(|| b"build-id and more"), [0; 2048], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Message>("messages").unwrap();
    let say = |t: u64, len: usize, within: &dyn Fn()| {
        critical_section::with(|section| {
            let is_nested = messages.begin(section, t, RestoreState::invalid()).is_some();
            messages.write(section, &[t as u8, 0]);
            within();
            messages.write(section, &vec![7; len]);
            assert_eq!(messages.end(section).is_none(), is_nested);
        })
    };
    say(1, 0, &|| ());
    say(2, 254, &|| ());
    say(3, 5, &|| say(4, 253, &|| ()));
    [5, 6].into_iter().for_each(|t| say(t, 200, &|| ()));
    assert_eq!(messages.transfer(&mut log, stream), Ok(true));
    say(7, 200, &|| ());
    assert_eq!(messages.transfer(&mut log, stream), Ok(true));
    log.finish(&mut out).unwrap();

    #[derive(Record)]
    struct Read {
        build: u64,
        index: u16,
        arguments: Vec<u8>,
    }
    let read = read_rows::<Read>(&out, "messages");
    assert!(read.iter().all(|row| row.build.to_be_bytes() == *b"build-id"
        && row.arguments.iter().all(|&byte| byte == 7)));
    assert_eq!(
        read.iter().map(|row| (row.index, row.arguments.len())).collect::<Vec<_>>(),
        [(1, 0), (4, 253), (5, 200), (7, 200)]
    );
    assert_eq!(open(&out).health().lost_rows, 3);
}

#[test]
fn a_rescue_at_any_byte_of_a_write_saves_all_but_the_frames_in_flight() {
    for cut in 0.. {
        let (mut buffer, mut main, mut spare, mut config) =
            ([0; 2048], Vec::new(), Vec::new(), Config::new(IDENTITY));
        config.block_len = 250;
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let (stream, (recorder, outbox)) = (log.stream::<Noisy>("s").unwrap(), log.split());
        (0..150).for_each(|n| recorder.push(stream, &noisy(n)).unwrap());
        while main.len() < cut && outbox.next_job(recorder).unwrap() == Job::Write {
            main.push(outbox.offer()[0]);
            outbox.acknowledge(1);
        }
        recorder.rescue(&mut spare).unwrap();
        assert_eq!(recorder.rescue(&mut spare), Err(IoError::Writer(WriteError::Broken)));

        let before = Reader::from_bytes(main.clone())
            .and_then(|log| Ok(log.stream("s")?.rows))
            .unwrap_or(0) as u32;
        let saved = span(&spare);
        assert!(
            saved.end == 150 && (before..before + 80).contains(&saved.start),
            "{before} {saved:?}"
        );
        if main.len() < cut {
            return assert!(before > 100 && saved.start == before);
        }
    }
}

#[test]
fn on_a_cortex_m4_a_push_is_short_and_an_emergency_commit_is_right_at_every_instruction() {
    let report = xtask::measure::interrupt().unwrap();
    let [points, deferred] = report.counts();
    assert!(
        (10_000..=60_000).contains(&report.instructions),
        "{} instructions for 1,000 pushes",
        report.instructions
    );
    assert!(
        points > 10_000 && (points / 2..points).contains(&deferred),
        "{points} points, {deferred} deferred"
    );
}
