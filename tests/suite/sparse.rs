//! What is rare costs by the run, not by the row.

use std::collections::HashSet;

use siltlog_core::record::{FromLeaves, Row};
use siltlog_core::writer::WRITER_LEN;
use siltlog_core::{Record, Writer};

use crate::support::{IDENTITY, add, log_of, open, read_rows};

const ROWS: u32 = 1_000_000;

#[derive(Record, Debug, PartialEq)]
struct Bare {
    noise: u8,
}

/// The bytes of blocks, and their number: on a desktop, and in 8 KiB of RAM. `row` is told which
/// hundred rows are the rare ones.
fn cost<T>(row: impl Fn(u8, i32, bool) -> T) -> [(i64, i64); 2]
where
    T: Record + Row<T> + for<'a> FromLeaves<'a> + PartialEq,
{
    let rows = || {
        let mut rng = fastrand::Rng::with_seed(5);
        let rare: HashSet<_> = (0..100).map(|_| rng.u32(..ROWS)).collect();
        let row = &row;
        (0..ROWS)
            .map(move |index| row(rng.u8(..), rng.i32(-100_000..100_000), rare.contains(&index)))
    };
    let desktop = log_of(IDENTITY, |log| add(log, "s", rows()));
    let (mut buffer, mut device) = ([0; 8192 - WRITER_LEN], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<T>("s").unwrap();
    rows().for_each(|row| log.write(stream, &row, &mut device).unwrap());
    log.finish(&mut device).unwrap();
    assert!(read_rows::<T>(&device, "s").into_iter().eq(rows()));
    [desktop, device].map(|log| (log.len() as i64, open(&log).streams()[0].blocks as i64))
}

#[track_caller]
fn adds_little(with: [(i64, i64); 2], without: [(i64, i64); 2], a_block: i64) {
    let [desktop, device] = [0, 1].map(|writer| with[writer].0 - without[writer].0);
    println!("{desktop} bytes more on a desktop, and {device} in {} blocks on a device", with[1].1);
    assert!(desktop < 2048 && device < 2048 + a_block * with[1].1);
}

#[derive(Record, PartialEq)]
struct With<T> {
    noise: u8,
    other: T,
}

macro_rules! with {
    ($type:ty, |$value:ident, $rare:ident| $other:expr) => {{
        #[derive(Record, PartialEq)]
        struct Concrete(With<$type>);
        cost(|noise, $value, $rare| Concrete(With { noise, other: $other }))
    }};
}

#[test]
fn a_field_that_is_nearly_always_null() {
    adds_little(
        with!(Option<i32>, |value, rare| rare.then_some(value)),
        cost(|noise, _, _| Bare { noise }),
        4,
    );
}

#[test]
fn a_field_that_is_nearly_never_null() {
    adds_little(
        with!(Option<i32>, |value, rare| (!rare).then_some(value)),
        with!(i32, |value, _rare| value),
        4,
    );
}

#[test]
fn a_variant_that_is_rare() {
    #[derive(Record, PartialEq)]
    enum State {
        Fine,
        Warm,
    }
    adds_little(
        with!(State, |_value, rare| if rare { State::Warm } else { State::Fine }),
        cost(|noise, _, _| Bare { noise }),
        32,
    );
}

#[test]
fn lists_that_are_nearly_always_empty_or_nearly_always_of_one() {
    adds_little(
        with!(Vec<i32>, |value, rare| vec![value; rare.into()]),
        cost(|noise, _, _| Bare { noise }),
        32,
    );
    adds_little(
        with!(Vec<i32>, |value, rare| vec![value; (!rare).into()]),
        with!(i32, |value, _rare| value),
        32,
    );
}
