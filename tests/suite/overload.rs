//! A writer that gets more than its medium takes: losses, reserves and deadlines.

use firmware_example::sensors::Sensors;
use proptest::prelude::*;
use siltlog::Value;
use siltlog_core::writer::{Deadline, Job};
use siltlog_core::{Config, Record, WriteError, Writer};
use siltlog_tests::flight::{Flight, STREAMS, Source, fly};

use crate::support::{IDENTITY, Noisy, noisy, open, read_rows, seeded, span};

#[derive(Record, Debug, PartialEq)]
struct Motion {
    t: u64,
    axes: [i16; 6],
}

/// An IMU, and 30 streams like it at 1 to 50 Hz, of which those at 1 Hz reserve room.
fn flight(ram: usize) -> Flight {
    let sources = (0..STREAMS).map(|index| {
        let (mut sensors, period) =
            (Sensors::new(), if index == 0 { 1 } else { [20, 50, 100, 200, 1000][index % 5] });
        let row = |t| {
            let imu = sensors.imu();
            [Value::U64(t * period)]
                .into_iter()
                .chain([imu.accel, imu.gyro].concat().into_iter().map(Value::I16))
                .collect::<Vec<_>>()
        };
        Source {
            schema: Motion::SCHEMA,
            rows: (0..4000 / period)
                .map(row)
                .map(|row| <[Value; 7]>::try_from(row).unwrap())
                .collect(),
            period,
            reserve: usize::from(period == 1000) * 2,
        }
    });
    let sources: Vec<_> = sources.collect();
    let flight = fly(&sources, 4, ram);
    for (index, (source, taken)) in sources.iter().zip(&flight.taken).enumerate() {
        let times: Vec<_> = flight
            .log
            .scan(&index.to_string())
            .unwrap()
            .rows::<Motion>()
            .unwrap()
            .map(|row| row.unwrap().t)
            .collect();
        assert_eq!(
            times,
            (0..)
                .zip(taken)
                .filter(|row| *row.1)
                .map(|(n, _)| n * source.period)
                .collect::<Vec<_>>()
        );
        let stream = flight.log.stream(&index.to_string()).unwrap();
        assert_eq!(stream.rows + stream.lost_rows, source.rows.len() as u64);
        assert!(source.reserve == 0 || stream.lost_rows == 0);
    }
    flight
}

#[test]
fn a_flight_in_64_kib_loses_nothing_to_a_card_that_stalls() {
    let Flight { log, len, taken, longest_wait } = flight(64 << 10);
    assert_eq!(log.health().lost_rows, 0);
    assert!(2 * len <= 20 * taken.concat().len() as u64, "{len} bytes");
    assert!((1500..1600).contains(&longest_wait), "{longest_wait} ms");
}

#[test]
fn in_too_little_ram_every_row_is_written_or_counted() {
    let health = flight(18 << 10).log.health().clone();
    assert!(health.lost_rows > 300 && !health.is_damaged(), "{health:?}");
}

#[derive(Record, Debug, PartialEq)]
struct Fault {
    text: String,
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Whatever came before, a stream that has got its reserve back can push so many rows.
    #[test]
    fn a_reserve_holds(len in 2000..6000usize, steps in proptest::collection::vec((0..4u8, 1..400u32), 1..12)) {
        let (mut buffer, mut out) = (vec![0; len], Vec::new());
        let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
        let (flood, faults) = (log.stream::<Noisy>("s").unwrap(), log.stream::<Fault>("faults").unwrap());
        log.reserve(faults, 3, 40).unwrap();
        let (mut pushed, mut accepted, mut left) = (0, Vec::new(), 3);
        for (step, count) in steps {
            match step {
                0 => (0..count * 4).for_each(|n| { pushed += 1; _ = log.push(flood, &noisy(n)) }),
                1 => log.split().0.seal().unwrap(),
                2 => { log.commit(&mut out).unwrap(); left = 3 }
                _ => for n in 0..count.min(left) {
                    accepted.push(Fault { text: format!("{:040}", u64::from(count + n).pow(7)) });
                    left -= 1;
                    prop_assert_eq!(log.push(faults, accepted.last().unwrap()), Ok(()));
                },
            }
        }
        log.finish(&mut out).unwrap();
        prop_assert_eq!(read_rows::<Fault>(&out, "faults"), accepted);
        let flood = open(&out).stream("s").unwrap().clone();
        prop_assert_eq!(flood.rows + flood.lost_rows, pushed);
    }
}

#[test]
fn a_reserve_that_cannot_fit_is_refused() {
    let mut buffer = [0; 1024];
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    assert!(matches!(
        log.reserve(stream, usize::MAX, usize::MAX),
        Err(WriteError::BufferTooSmall { .. })
    ));
    assert_eq!(log.reserve(stream, 4, 0), Ok(()));
}

#[test]
fn a_receiver_that_joins_late_learns_of_earlier_losses() {
    let (mut buffer, mut out, mut config) = ([0; 1024], Vec::new(), Config::new(IDENTITY));
    config.repeat_len = Some(4000);
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    let lost = (0..500).filter(|&n| log.push(stream, &noisy(n)).is_err()).count() as u64;
    (0..5000).for_each(|n| log.write(stream, &noisy(n), &mut out).unwrap());
    assert!(lost > 100 && open(&out[out.len() / 2..]).health().lost_rows == lost);
}

#[test]
fn a_deadline_commits_what_has_waited_and_nothing_else() {
    let (mut buffer, mut out, mut deadline) = ([0; 1024], Vec::new(), Deadline::new(100));
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let (stream, mut commits) = (log.stream::<Noisy>("s").unwrap(), Vec::new());
    for now in (0..2000).step_by(10) {
        if let Some(n) = [500, 550, 1200].iter().position(|&time| time == now) {
            log.push(stream, &noisy(n as u32)).unwrap();
        }
        commits.extend(deadline.check(&mut log, now).unwrap().then_some(now));
        log.drain(&mut out).unwrap();
    }
    assert_eq!((commits, span(&out)), (vec![590, 1290], 0..3));
}

#[test]
fn a_commit_ends_although_rows_come_faster_than_they_leave() {
    let (mut buffer, mut out, mut config) = ([0; 4096], Vec::new(), Config::new(IDENTITY));
    config.block_len = 200;
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let (stream, (recorder, outbox)) = (log.stream::<Noisy>("s").unwrap(), log.split());
    (0..100).for_each(|n| recorder.push(stream, &noisy(n)).unwrap());
    recorder.seal().unwrap();
    while outbox.next_job(recorder).unwrap() == Job::Write {
        out.push(outbox.offer()[0]);
        outbox.acknowledge(1);
        _ = recorder.try_push(stream, &noisy(0));
        assert!(out.len() < 2000);
    }
    assert_eq!((outbox.next_job(recorder), span(&out)), (Ok(Job::Flush), 0..100));
}

#[test]
fn a_row_that_fits_only_its_reserve_is_taken() {
    let (mut buffer, mut out) = ([0; 1024], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let (stream, fault) = (log.stream::<Fault>("faults").unwrap(), Fault { text: "x".repeat(450) });
    log.reserve(stream, 1, 450).unwrap();
    (0..5).for_each(|_| log.write(stream, &fault, &mut out).unwrap());
    log.finish(&mut out).unwrap();
    assert_eq!(read_rows::<Fault>(&out, "faults").len(), 5);
}
