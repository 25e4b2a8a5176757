//! Streams whose schemas change, within a log and across files.

use siltlog::{Config, Cure, Error, Reader, Scan};
use siltlog_core::Record;
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::record::Row;
use siltlog_core::schema::LeafType;

use crate::support::{IDENTITY, add, log_of, open, read_rows, shown};

/// Two files, the first with one row and the second with another.
fn files<A: Record + Row<A>, B: Record + Row<B>>(older: A, newer: B) -> Scan {
    let logs = [
        log_of(IDENTITY, |log| add(log, "s", [older])),
        log_of(IDENTITY, |log| add(log, "s", [newer])),
    ];
    Reader::concat(logs.map(|log| open(&log))).unwrap().scan("s").unwrap()
}

macro_rules! row {
    ($($(#[$attribute:meta])* $field:ident: $type:ty = $value:expr),*) => {{
        #[derive(Record)]
        struct Version { $($(#[$attribute])* $field: $type),* }
        Version { $($field: $value),* }
    }};
}

fn conflict(scan: Scan) -> (String, Vec<Cure>) {
    match scan.batches().err().expect("a conflict") {
        Error::Conflict(conflict) => (conflict.summary(), conflict.cures),
        other => panic!("{other}"),
    }
}

mod old {
    #[derive(siltlog::Record, Clone, Debug, PartialEq)]
    pub enum Mode {
        Off,
        Run,
        Test,
    }

    #[derive(siltlog::Record, Clone)]
    pub struct Status {
        pub count: u8,
        pub volts: f32,
        pub gone: bool,
        pub mode: Mode,
        pub cells: Vec<(i8, Mode)>,
    }
}

#[derive(Record, Clone, Debug, PartialEq)]
enum Mode {
    #[silt(was = "Run")]
    Running,
    Off,
    Sleep(u16),
}

#[derive(Record, Clone, Debug, PartialEq)]
struct Status {
    cells: Vec<(i16, Mode, Option<u8>)>,
    mode: Mode,
    #[silt(was = "volts")]
    battery: f64,
    count: i16,
    added: Option<String>,
}

fn statuses(mode: old::Mode) -> (old::Status, Status) {
    (
        old::Status { count: 255, volts: 3.5, gone: true, mode, cells: vec![(-1, old::Mode::Off)] },
        Status {
            cells: vec![(300, Mode::Running, Some(1))],
            mode: Mode::Sleep(9),
            battery: 0.1,
            count: -2,
            added: Some("new".into()),
        },
    )
}

#[test]
fn fields_are_added_removed_widened_and_renamed() {
    let (older, newer) = statuses(old::Mode::Run);
    let expected = [
        "255 3.5 true {variant: Running, Sleep: null} [{0: -1, 1: {variant: Off, Sleep: null}, 2: null}] null",
        "-2 0.1 null {variant: Sleep, Sleep: 9} [{0: 300, 1: {variant: Running, Sleep: null}, 2: 1}] new",
    ];
    assert_eq!(shown(files(older.clone(), newer.clone())), expected);
    assert_eq!(
        shown(files(newer.clone(), older.clone()).columns(["battery", "gone"])),
        ["0.1 null", "3.5 true"]
    );

    let one_log = open(&log_of(IDENTITY, |log| {
        add(log, "s", [older]);
        log.commit().unwrap();
        add(log, "s", [newer]);
    }));
    assert_eq!(shown(one_log.scan("s").unwrap()), expected);
    let names: Vec<_> = one_log.streams()[0]
        .schema()
        .unwrap()
        .children
        .into_iter()
        .map(|field| field.name)
        .collect();
    assert_eq!(names, ["count", "battery", "gone", "mode", "cells", "added"]);
}

#[test]
fn the_newest_struct_reads_every_version() {
    let (older, newer) = statuses(old::Mode::Run);
    let upgraded = Status {
        cells: vec![(-1, Mode::Off, None)],
        mode: Mode::Running,
        battery: 3.5,
        count: 255,
        added: None,
    };
    let rows: Vec<Status> =
        files(older, newer.clone()).rows().unwrap().map(Result::unwrap).collect();
    assert_eq!(rows, [upgraded, newer.clone()]);

    let mut rows = files(statuses(old::Mode::Test).0, newer.clone()).rows::<Status>().unwrap();
    assert_eq!(
        rows.next().unwrap().unwrap_err().to_string(),
        r#"field "variant" holds the variant Test, which the enum does not have"#
    );
    #[derive(Record)]
    struct Insists {
        gone: bool,
    }
    assert!(matches!(
        files(statuses(old::Mode::Off).0, newer).rows::<Insists>(),
        Err(Error::NotOptional(_))
    ));
}

#[test]
fn a_new_field_may_take_the_name_that_another_left() {
    let newer = || row!(#[silt(was = "t")] inside: i8 = 2, t: u32 = 1000);
    assert_eq!(shown(files(row!(t: i8 = 1), newer())), ["1 null", "2 1000"]);
    assert_eq!(shown(files(newer(), row!(t: i8 = 1))), ["2 1000", "1 null"]);
}

#[test]
fn another_scale_is_merged_only_when_scaled() {
    let scan = files(
        row!(#[silt(scale = 0.01)] v: [i16; 1] = [2153], n: u8 = 1),
        row!(v: [f32; 1] = [21.5], n: u8 = 2),
    );
    let summary =
        r#"field "v" is scaled by 0.01 in version 0 of the schema and scaled by 1 in version 1"#;
    assert_eq!(conflict(scan.clone()), (summary.into(), vec![Cure::Scaled]));
    assert_eq!(shown(scan.clone().scaled()), ["[21.53] 1", "[21.5] 2"]);
    assert_eq!(
        shown(scan.clone().columns(["n"])),
        ["1", "2"],
        "a conflict in a column that is not read is none"
    );
    assert!(scan.scaled().batches().unwrap().schema().field(0).metadata().is_empty());
}

#[test]
fn another_unit_or_tick_is_only_ever_kept_apart() {
    let scan =
        files(row!(#[silt(unit = "°F")] t: i16 = 70), row!(#[silt(unit = "°C")] t: i16 = 21));
    assert_eq!(conflict(scan.clone().scaled().cast("t", LeafType::Text)).1, []);
    assert_eq!(shown(scan.rename("t", Some(0), "fahrenheit")), ["70 null", "null 21"]);
    assert!(
        conflict(files(
            row!(#[silt(time = "ms")] t: u32 = 1),
            row!(#[silt(time = "us")] t: u32 = 1)
        ))
        .0
        .contains("a time in ms")
    );
}

#[test]
fn another_kind_of_value_is_merged_only_by_a_cast() {
    let scan = files(row!(id: String = "17".into()), row!(id: u8 = 18));
    assert_eq!(conflict(scan.clone()).1, [Cure::Cast]);
    assert_eq!(shown(scan.clone().cast("id", LeafType::Number(NumberType::U16))), ["17", "18"]);
    assert!(matches!(
        scan.cast("id", LeafType::Text).cast("di", LeafType::Text).batches(),
        Err(Error::NoSuchColumn { .. })
    ));

    let scan = files(row!(id: u64 = u64::MAX), row!(id: i8 = -1));
    assert_eq!(conflict(scan.clone()).1, [Cure::Cast]);
    assert!(matches!(
        scan.cast("id", LeafType::Number(NumberType::I64)).batches().unwrap().next(),
        Some(Err(Error::Cast { .. }))
    ));
    assert!(
        conflict(files(row!(v: [u8; 2] = [1, 2]), row!(v: [u8; 3] = [1, 2, 3])))
            .0
            .contains("[u8; 2]")
    );
}

#[test]
fn the_metadata_of_logs_reaches_arrow() {
    let log = |metadata| {
        let mut config = Config::new(IDENTITY);
        config.metadata = metadata;
        open(&log_of(config, |log| add(log, "s", [row!(n: u8 = 1)])))
    };
    let schema = Reader::concat([log(&[("firmware", "1.2")]), log(&[("firmware", "1.3")])])
        .unwrap()
        .scan("s")
        .unwrap()
        .batches()
        .unwrap()
        .schema();
    assert_eq!(
        ["silt.device", "firmware"].map(|key| schema.metadata().get(key).unwrap().as_str()),
        ["bench", "1.2, 1.3"]
    );
}

#[test]
fn a_struct_reads_the_field_that_has_its_name_now() {
    #[derive(Record, Debug, PartialEq)]
    struct Wanted {
        temp: u8,
    }
    let log = log_of(IDENTITY, |log| {
        add(log, "s", [row!(#[silt(was = "temp")] raw: u8 = 1, temp: u8 = 2)])
    });
    assert_eq!(read_rows::<Wanted>(&log, "s"), [Wanted { temp: 2 }]);
}

#[test]
fn numbers_widen_alike_in_any_order() {
    let mut logs = [
        log_of(IDENTITY, |log| add(log, "s", [row!(a: i32 = -1)])),
        log_of(IDENTITY, |log| add(log, "s", [row!(a: f32 = 0.5)])),
        log_of(IDENTITY, |log| add(log, "s", [row!(a: u32 = 1)])),
    ];
    for _ in 0..3 {
        logs.rotate_left(1);
        let mut rows =
            shown(Reader::concat(logs.iter().map(|log| open(log))).unwrap().scan("s").unwrap());
        rows.sort();
        assert_eq!(rows, ["-1.0", "0.5", "1.0"]);
    }
}

#[test]
fn a_cast_never_makes_another_value_of_one_that_does_not_fit() {
    for (value, ty) in [(1e300, NumberType::F32), (5.0, NumberType::Bool)] {
        let scan = files(row!(a: f64 = 1.0), row!(a: f64 = value)).cast("a", LeafType::Number(ty));
        let error = scan.batches().unwrap().find_map(Result::err).unwrap();
        assert!(error.to_string().contains("does not fit"), "{error}");
    }
}

#[test]
fn times_of_other_clocks_or_wider_counters_are_not_mixed() {
    let scan = files(
        row!(#[silt(time = "ms")] t: u32 = 1),
        row!(#[silt(time = "ms", clock = "rtc")] t: u32 = 2),
    );
    assert!(conflict(scan).0.contains("on the clock \"rtc\""));

    #[derive(Record)]
    struct Narrow {
        #[silt(time = "ms", wraps)]
        t: u16,
    }
    let log = log_of(IDENTITY, |log| add(log, "s", [row!(#[silt(time = "ms")] t: u32 = 70_000)]));
    assert!(matches!(
        open(&log).scan("s").unwrap().rows::<Narrow>(),
        Err(Error::FieldMismatch { .. })
    ));
}

#[test]
fn nulls_for_a_wide_new_field_come_in_batches_of_bounded_size() {
    let old = log_of(IDENTITY, |log| add(log, "s", (0..60_000).map(|_| row!(a: u8 = 1))));
    let new =
        log_of(IDENTITY, |log| add(log, "s", [row!(a: u8 = 1, wide: [f64; 1000] = [0.0; 1000])]));
    let scan =
        Reader::concat([open(&old), open(&new)]).unwrap().scan("s").unwrap().batch_rows(60_000);
    let first = scan.batches().unwrap().next().unwrap().unwrap();
    assert!(first.num_rows() * 8000 <= siltlog_core::limits::MAX_DECODED_LEN);
}

#[test]
fn a_newtype_keeps_its_name_and_its_scale() {
    #[derive(Record)]
    struct Point {
        x: i16,
    }
    #[derive(Record)]
    struct Scaled(#[silt(scale = 0.5)] Point);
    #[derive(Record)]
    struct Named(#[silt(rename = "volts")] u8);
    let log = log_of(IDENTITY, |log| {
        add(log, "scaled", [Scaled(Point { x: 3 })]);
        add(log, "named", [Named(1)]);
    });
    assert_eq!(shown(open(&log).scan("scaled").unwrap().scaled()), ["{x: 1.5}"]);
    assert_eq!(shown(open(&log).scan("named").unwrap().columns(["volts"])), ["1"]);
}
