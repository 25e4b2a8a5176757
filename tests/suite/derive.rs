//! Derived records, there and back.

use siltlog::{Error, Tree, WriteOptions, Writer};
use siltlog_core::Record;
use siltlog_core::schema::TimeUnit;

use crate::support::{add, log_of, open, read_rows};

#[derive(Record, Clone, Debug, PartialEq)]
struct Everything {
    #[silt(time = "ms")]
    t: u64,
    flag: bool,
    small: [i8; 2],
    #[silt(unit = "g", scale = 1.0 / 8192.0)]
    accel: [i16; 3],
    maybe: Option<[Option<u16>; 2]>,
    #[silt(rename = "wide value")]
    wide: i64,
    r#type: f64,
    single: Option<f32>,
    name: heapless::String<8>,
    payload: heapless::Vec<u8, 4>,
    lists: Vec<Option<Vec<u16>>>,
}

fn everything(i: u32) -> Everything {
    Everything {
        t: u64::MAX - u64::from(i),
        flag: i % 3 == 1,
        small: [i as i8, -128],
        accel: [i as i16, -1, i16::MAX],
        maybe: (i % 4 != 1).then_some([None, (i % 5 != 1).then_some(i as u16)]),
        wide: i64::MIN + i64::from(i),
        r#type: f64::from(i) / 7.0,
        single: (i % 2 == 1).then_some(i as f32 / 10.0),
        name: ["", "imu", "温度"][i as usize % 3].try_into().unwrap(),
        lists: (0..i % 4).map(|j| (j != 1).then(|| vec![j as u16; i as usize % 3])).collect(),
        payload: i.to_le_bytes()[..i as usize % 5].try_into().unwrap(),
    }
}

fn log_of_everything() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut log = Writer::new(&mut bytes, WriteOptions::default()).unwrap();
    let stream = log.stream::<Everything>("all").unwrap();
    for i in 0..500 {
        log.push(stream, &everything(i)).unwrap();
        if i < 10 {
            log.commit().unwrap();
        }
    }
    log.finish().unwrap();
    bytes
}

#[test]
fn every_type_comes_back() {
    assert_eq!(
        read_rows::<Everything>(&log_of_everything(), "all"),
        (0..500).map(everything).collect::<Vec<_>>()
    );
}

#[test]
fn attributes_reach_the_schema_and_arrow() {
    let tree = Tree::of(Everything::SCHEMA);
    assert_eq!(
        tree.to_string(),
        "{t: u64, flag: bool, small: [i8; 2], accel: [i16; 3], maybe: [u16?; 2]?, wide value: i64, type: f64, single: f32?, name: string, payload: bytes, lists: [[u16]?]}"
    );
    assert_eq!(tree.children[0].attributes.time, Some(TimeUnit::Milliseconds));

    let schema = open(&log_of_everything())
        .scan("all")
        .unwrap()
        .columns(["accel", "t"])
        .batches()
        .unwrap()
        .schema();
    let metadata = |field: usize, key| schema.field(field).metadata().get(key).unwrap().clone();
    assert_eq!(
        [
            metadata(0, siltlog::arrow::UNIT),
            metadata(0, siltlog::arrow::SCALE),
            metadata(1, siltlog::arrow::TIME_UNIT)
        ],
        ["g", "0.0001220703125", "ms"]
    );
}

#[test]
fn a_struct_may_borrow_and_take_some_fields_in_any_order() {
    #[derive(Record)]
    struct Part<'a> {
        payload: &'a [u8],
        name: &'a str,
        t: u64,
    }
    let mut rows = open(&log_of_everything()).scan("all").unwrap().rows::<Part>().unwrap();
    for whole in (0..500).map(everything) {
        let part: Part = rows.next_row().unwrap().unwrap();
        assert_eq!(
            (part.payload, part.name, part.t),
            (&whole.payload[..], whole.name.as_str(), whole.t)
        );
    }
    assert!(rows.next_row::<Part>().unwrap().is_none());
}

#[test]
fn a_struct_that_does_not_fit_is_refused() {
    #[derive(Record, Debug)]
    struct WrongType {
        t: i64,
    }
    #[derive(Record, Debug)]
    struct TooShort {
        name: heapless::String<3>,
    }
    let scan = open(&log_of_everything()).scan("all").unwrap();
    let error = scan.clone().rows::<WrongType>().err().unwrap();
    assert_eq!(error.to_string(), r#"field "t" is u64 in the log, and cannot be read as i64"#);
    let rows: Vec<_> = scan.rows::<TooShort>().unwrap().collect();
    assert!(matches!(rows[..], [Ok(_), Ok(_), Err(Error::Row { row: 2, .. })]));
}

#[test]
fn a_type_parameter_that_is_skipped_can_be_anything() {
    struct Volts;
    #[derive(Record)]
    struct Quantity<U>(u16, #[silt(skip)] std::marker::PhantomData<U>);
    #[derive(Record)]
    struct Cell {
        level: Quantity<Volts>,
    }
    let cell = Cell { level: Quantity(7, std::marker::PhantomData) };
    let log = log_of(crate::support::IDENTITY, |log| add(log, "s", [cell]));
    assert_eq!(read_rows::<Cell>(&log, "s")[0].level.0, 7);
}
