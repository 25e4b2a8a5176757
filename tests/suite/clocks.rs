//! Time that wraps, restarts, drifts and becomes known late.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use siltlog::{BOOT, Config, ROW, Reader, UTC};
use siltlog_core::Record;

use crate::support::{IDENTITY, add, log_of, open, read_rows, shown};

const NOON: i64 = 1_800_000_000_000;

#[derive(Record)]
struct Sample(#[silt(time = "ms")] u32);

#[derive(Record)]
struct Fix {
    #[silt(time = "us")]
    t: u64,
    #[silt(utc = "ms")]
    utc: Option<i64>,
}

/// Each row's milliseconds after `NOON`.
fn dates(log: &Reader, stream: &str) -> Vec<Option<i64>> {
    let batches = log.scan(stream).unwrap().columns([UTC]).batches().unwrap().map(Result::unwrap);
    let dates = batches.flat_map(|batch| {
        batch.column(0).as_primitive::<TimestampNanosecondType>().iter().collect::<Vec<_>>()
    });
    dates.map(|date| Some(date? / 1_000_000 - NOON)).collect()
}

#[test]
fn a_counter_that_wraps_is_extended_across_the_streams_of_its_clock() {
    #[derive(Record, Debug, PartialEq)]
    struct Tick(#[silt(time = "ms", wraps = 12)] u16);
    #[derive(Record)]
    struct Other(#[silt(time = "ms", wraps = 12, clock = "other")] u16);

    let true_times: Vec<u64> =
        (0..60).map(|i| 4000 + 700 * i - if i % 7 == 6 { 900 } else { 0 }).collect();
    let log = log_of(IDENTITY, |log| {
        let (fast, slow, other) = (
            log.stream::<Tick>("fast").unwrap(),
            log.stream::<Tick>("slow").unwrap(),
            log.stream::<Other>("other").unwrap(),
        );
        for (i, &time) in true_times.iter().enumerate() {
            log.push(fast, &Tick(time as u16 % 4096)).unwrap();
            if i % 25 == 0 {
                log.push(slow, &Tick(time as u16 % 4096)).unwrap();
                log.push(other, &Other(5)).unwrap();
                log.commit().unwrap();
            }
        }
    });
    let times = |stream| {
        shown(open(&log).scan(stream).unwrap())
            .iter()
            .map(|time| time.parse().unwrap())
            .collect::<Vec<u64>>()
    };
    assert_eq!(times("fast"), true_times);
    assert_eq!([times("slow"), times("other")], [[4000, 21_500, 39_000], [5; 3]]);
    assert_eq!(read_rows::<Tick>(&log, "slow")[1], Tick(21_500 % 4096));
}

#[test]
fn the_nearest_anchor_dates_a_row_even_if_it_came_later() {
    #[derive(Record)]
    struct OtherClock(#[silt(time = "ms", clock = "imu")] u32);
    #[derive(Record)]
    struct Crystal(#[silt(time = "s", scale = 1.0 / 32768.0)] u32);
    #[derive(Record)]
    struct Dated(#[silt(time = "s", clock = "utc")] u32);
    #[derive(Record)]
    struct Timeless(u8);

    let log = open(&log_of(IDENTITY, |log| {
        add(log, "samples", [0, 14_000, 16_000, 30_000, 9000].map(Sample));
        add(log, "other", [OtherClock(10_000)]);
        add(log, "crystal", [Crystal(32768 * 10 + 16384)]);
        add(log, "dated", [Dated((NOON / 1000) as u32 + 2)]);
        add(log, "timeless", [Timeless(0)]);
        log.commit().unwrap();
        // The clock loses 100 ms between the two fixes.
        add(
            log,
            "gps",
            [(5, None), (10, Some(NOON)), (20, Some(NOON + 10_100))]
                .map(|(seconds, utc)| Fix { t: seconds * 1_000_000, utc }),
        );
    }));
    assert_eq!(dates(&log, "samples"), [-10_000, 4000, 6100, 20_100, -1000].map(Some));
    let others = ["other", "crystal", "dated", "timeless"].map(|stream| dates(&log, stream)[0]);
    assert_eq!(others, [None, Some(500), Some(2000), None]);
}

#[test]
fn an_anchor_dates_other_boots_only_if_the_clock_survived() {
    let boot = |boot, surviving_clocks, fix: Option<i64>| {
        let mut config = Config::new(IDENTITY);
        (config.boot, config.surviving_clocks) = (boot, surviving_clocks);
        log_of(config, |log| {
            add(log, "samples", [Sample(1000 * boot), Sample(1000 * boot + 1)]);
            add(log, "gps", [Fix { t: 1_000_000 * u64::from(boot), utc: fix }]);
        })
    };
    let logs = [
        boot(1, &[], None),
        boot(2, &[], None),
        boot(3, &[""], Some(NOON)),
        boot(4, &["rtc", ""], None),
        boot(5, &["rtc"], None),
        boot(5, &[], Some(NOON)),
        boot(7, &[""], None),
    ];
    for log in [open(&logs.concat()), Reader::concat(logs.iter().map(|log| open(log))).unwrap()] {
        let firsts: Vec<_> = dates(&log, "samples").into_iter().step_by(2).collect();
        assert_eq!(firsts, [None, Some(-1000), Some(0), Some(1000), None, Some(0), None]);
        assert_eq!(
            shown(log.scan("samples").unwrap().columns([ROW, "value"]).with_column(BOOT))[1..3],
            ["1 1 1001", "2 0 2000"]
        );
    }
}

#[test]
fn each_variant_is_dated_and_anchored_by_its_own_time() {
    #[derive(Record)]
    enum Message {
        Radio {
            #[silt(time = "ms", clock = "radio")]
            t: u32,
        },
        Fix(Fix),
        Sample {
            #[silt(time = "ms")]
            t: u32,
        },
    }
    let rows = [
        Message::Radio { t: 5 },
        Message::Fix(Fix { t: 10_000, utc: Some(NOON) }),
        Message::Sample { t: 12 },
    ];
    assert_eq!(
        dates(&open(&log_of(IDENTITY, |log| add(log, "s", rows))), "s"),
        [None, Some(0), Some(2)]
    );
}

#[test]
fn a_clock_that_survives_is_followed_through_files_in_any_order() {
    let boot = |boot| {
        let mut config = Config::new(IDENTITY);
        (config.boot, config.surviving_clocks) = (boot, &[""]);
        log_of(config, |log| {
            add(log, "fixes", [Fix { t: 0, utc: (boot == 0).then_some(NOON) }]);
            add(log, "s", [Sample(boot * 100)]);
        })
    };
    let log = Reader::concat([2, 0, 1].map(|number| open(&boot(number)))).unwrap();
    assert_eq!(dates(&log, "s"), [Some(200), Some(0), Some(100)]);
}

#[test]
fn a_late_row_from_before_the_first_wrap_does_not_shift_those_after() {
    #[derive(Record)]
    struct Tick(#[silt(time = "ms", wraps)] u8);
    #[derive(Record)]
    struct Slow(#[silt(time = "ms", scale = 10.0, wraps)] u8);
    let log = log_of(IDENTITY, |log| {
        add(log, "slow", [Slow(200)]);
        add(log, "s", [2, 250, 5].map(Tick));
    });
    assert_eq!(shown(open(&log).scan("s").unwrap()), ["2", "250", "5"]);
}
