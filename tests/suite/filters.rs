//! Filters, against a model that looks at every row.

use std::cmp::Ordering;

use fastrand::Rng;
use proptest::prelude::*;
use siltlog::{Error, Filter, Reader};
use siltlog_core::Record;

use crate::support::awkward::{Awkward, LOGS, ROWS, TABLE, numbers};
use crate::support::{IDENTITY, add, log_of, open, seeded, shown};

type Model = Box<dyn Fn(&Awkward) -> Option<bool>>;

fn comparison<T: PartialOrd + 'static>(
    rng: &mut Rng,
    field: &str,
    get: fn(&Awkward) -> Option<T>,
    value: T,
    spelled: String,
) -> (String, Model) {
    let (symbol, holds): (_, fn(Option<Ordering>) -> bool) = match rng.u8(..9) {
        0 => return (format!("{field} is null"), Box::new(move |row| Some(get(row).is_none()))),
        1 => ("!=", |order| order != Some(Ordering::Equal)),
        2 => ("<", |order| order.is_some_and(Ordering::is_lt)),
        3 => ("<=", |order| order.is_some_and(Ordering::is_le)),
        4 => (">", |order| order.is_some_and(Ordering::is_gt)),
        5 => (">=", |order| order.is_some_and(Ordering::is_ge)),
        _ => ("==", |order| order == Some(Ordering::Equal)),
    };
    (
        format!("{field} {symbol} {spelled}"),
        Box::new(move |row| Some(holds(get(row)?.partial_cmp(&value)))),
    )
}

fn condition(rng: &mut Rng, depth: u8) -> (String, Model) {
    let (row, step) = (&TABLE[rng.usize(..TABLE.len())], [0, 0, 1, -1, 300][rng.usize(..5)]);
    let integer = |field, get: fn(&Awkward) -> Option<i128>, rng: &mut Rng| {
        let value = get(row).unwrap_or(0) + step;
        comparison(rng, field, get, value, value.to_string())
    };
    let float = |field, get: fn(&Awkward) -> Option<f64>, rng: &mut Rng| {
        let value = get(row).filter(|value| !value.is_nan()).unwrap_or(-0.0);
        comparison(rng, field, get, value, value.to_string())
    };
    match rng.u8(..if depth == 0 { 10 } else { 15 }) {
        0 | 1 => integer("t", |row| Some(row.t.into()), rng),
        2 => integer("unsigned", |row| Some(row.unsigned.into()), rng),
        3 => integer("narrow", |row| row.narrow.map(Into::into), rng),
        4 => integer("pair.1[0]", |row| row.pair.map(|pair| pair.1[0].into()), rng),
        5 => float("float", |row| row.float.map(Into::into), rng),
        6 => float("double", |row| Some(row.double), rng),
        7 => comparison(
            rng,
            "narrow",
            |row| row.narrow.map(f64::from),
            f64::from(row.narrow.unwrap_or(0)) + 0.5,
            format!("{}", f64::from(row.narrow.unwrap_or(0)) + 0.5),
        ),
        8 => comparison(
            rng,
            "name",
            |row| row.name.clone(),
            row.name.clone().unwrap_or_default(),
            format!("'{}'", row.name.as_deref().unwrap_or("")),
        ),
        9 => comparison(
            rng,
            "raw",
            |row| Some(row.raw.clone()),
            row.raw.clone(),
            format!("0x{}", hex::encode(&row.raw)),
        ),
        10 => {
            let (text, model) = condition(rng, depth - 1);
            (format!("not ({text})"), Box::new(move |row| model(row).map(|holds| !holds)))
        }
        kind => {
            let ([(left, first), (right, second)], decides) =
                ([(); 2].map(|()| condition(rng, depth - 1)), kind > 12);
            let model = move |row: &Awkward| match (first(row), second(row)) {
                (first, second) if first == Some(decides) || second == Some(decides) => {
                    Some(decides)
                }
                (first, second) => first.and(second),
            };
            (format!("({left}) {} ({right})", if decides { "OR" } else { "and" }), Box::new(model))
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn pruned_scans_equal_full_scans(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let (log, (text, model)) = (open(&LOGS[rng.usize(..LOGS.len())]), condition(&mut rng, 2));
        let range = if rng.bool() { 0..ROWS } else { Some(rng.u32(..ROWS)).map(|start| start..start + rng.u32(..9000)).unwrap() };
        let scan = log.scan("s").unwrap().filter(text.parse().unwrap()).row_range(u64::from(range.start)..range.end.into()).threads(rng.usize(1..4));
        let expected: Vec<_> = TABLE.iter().filter(|row| range.contains(&row.n) && model(row) == Some(true)).map(|row| row.n).collect();
        let found = if rng.u8(..8) == 0 { scan.rows::<Awkward>().unwrap().map(|row| row.unwrap().n).collect() } else { numbers(scan) };
        prop_assert!(found == expected, "{text}: {} rows for {}", found.len(), expected.len());
    }
}

#[test]
fn statistics_and_bloom_filters_spare_most_blocks() {
    let effort = |log: &[u8], filter: String| {
        let mut batches =
            open(log).scan("s").unwrap().filter(filter.parse().unwrap()).batches().unwrap();
        (batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), batches.effort())
    };
    let (rows, by_time) = effort(&LOGS[0], format!("t == {}", TABLE[20_000].t));
    assert!(
        rows > 0
            && by_time.blocks_read + by_time.blocks_skipped <= 4
            && by_time.rows_skipped > 20_000,
        "{by_time:?}"
    );
    let (rows, by_statistics) = effort(&LOGS[0], "n in (777, 20000)".into());
    assert!(
        rows == 2 && by_statistics.blocks_read == 2 && by_statistics.blocks_skipped > 10,
        "{by_statistics:?}"
    );
}

#[test]
fn a_filter_sees_fields_as_the_scan_gives_them_and_says_what_is_wrong() {
    #[derive(Record)]
    enum Mode {
        Idle,
        Busy,
    }
    #[derive(Record)]
    struct Row {
        #[silt(scale = 0.5, rename = "the level")]
        level: u8,
        mode: Mode,
        on: bool,
        list: Vec<u16>,
    }
    let log = open(&log_of(IDENTITY, |log| {
        add(
            log,
            "s",
            [(4, Mode::Idle), (9, Mode::Busy)].map(|(level, mode)| Row {
                level,
                mode,
                on: level > 5,
                list: vec![],
            }),
        )
    }));
    let scan = |log: &Reader, filter: &str| {
        log.scan("s").unwrap().columns(["the level"]).filter(filter.parse().unwrap())
    };
    for filter in [
        "`the level` > 4",
        "mode = \"Busy\"",
        "mode not in (Idle, 'it''s')",
        "on",
        "not on == FALSE && _row >= 0x1",
        "_device = bench and on is not null and _row > 0.5",
    ] {
        assert_eq!(shown(scan(&log, filter)), ["9"], "{filter}");
    }
    assert_eq!(shown(scan(&log, "`the level` < 4").scaled()), ["2.0"]);

    let refusal = |filter: &str| {
        filter.parse::<Filter>().and_then(|_| scan(&log, filter).batches().map(drop)).unwrap_err()
    };
    assert!(
        matches!(refusal("nothing > 1"), Error::NoSuchColumn { .. })
            && matches!(refusal("mode.x > 1"), Error::NoSuchColumn { .. })
    );
    for (filter, cause) in [
        ("on > ", "a value at the end"),
        ("(on", "`)`"),
        ("on on", "`and`, `or`"),
        ("mode = 'x", "closing quote"),
        ("on = 3", "true or false"),
        ("list = 1", "no single number"),
        ("_utc > x", "a date"),
        ("", "a field"),
        (&"(".repeat(5000), "nests"),
    ] {
        assert!(refusal(filter).to_string().contains(cause), "{}", refusal(filter));
    }
}
