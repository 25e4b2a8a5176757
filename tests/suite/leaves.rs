//! The leaf interface by hand, on a list of structs, and the core's own reader.

use siltlog_core::coding::Plain;
use siltlog_core::coding::deflate::Inflater;
use siltlog_core::reader::{InMemory, ReadError};
use siltlog_core::record::{Leaves, Place, Shred, Value};
use siltlog_core::schema::{Field, Schema, SchemaError};
use siltlog_core::{Reader, Record, WriteError, Writer};

use crate::support::{IDENTITY, read_rows};

const SATELLITE: Field =
    Field::structure("", &[Field::of::<u8>("id"), Field::of::<Option<f32>>("snr")]);
const FIX: [Field; 3] =
    [Field::of::<u32>("t"), Field::list("satellites", &SATELLITE), Field::of::<str>("mode")];

struct ByHand(u32, &'static [(u8, Option<f32>)], &'static str);

impl Shred for ByHand {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        leaves.number(at, self.0);
        let list = at.skip(1);
        if self.1.is_empty() {
            leaves.absent(list, 2);
        }
        for (index, &(id, snr)) in self.1.iter().enumerate() {
            let satellite = list.element(index);
            leaves.number(satellite, id);
            match snr {
                Some(snr) => leaves.number(satellite.skip(1).present(), snr),
                None => leaves.absent(satellite.skip(1), 1),
            }
        }
        leaves.text(at.skip(3), self.2);
    }
}

fn fixes() -> Vec<u8> {
    let (mut bytes, mut buffer, mut out) = ([0; 64], [0; 1024], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.dynamic_stream("fix", Schema::build(&FIX, &mut bytes).unwrap()).unwrap();
    for row in [
        ByHand(10, &[(3, Some(41.5)), (9, None)], "3d"),
        ByHand(11, &[], "none"),
        ByHand(12, &[(7, Some(12.0))], "3d"),
    ] {
        log.push(stream, &row).unwrap();
    }
    log.finish(&mut out).unwrap();
    out
}

#[test]
fn a_list_of_structs_has_the_levels_of_dremel() {
    let (log, mut buffer, mut bytes) = (fixes(), [0; 256], [0; 64]);
    let schema = Schema::build(&FIX, &mut bytes).unwrap();
    let mut reader = Reader::new(InMemory::new(&log), "fix", schema, &mut buffer).unwrap();
    let block = reader.next_block().unwrap().unwrap();
    assert_eq!((block.first_row, block.rows), (0, 3));
    let mut chunks = block.chunks();
    let [_, id, snr, mode] = schema
        .columns()
        .map(|column| chunks.next_chunk(column).unwrap())
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();

    let (mut repetitions, mut definitions) = ([9; 4], [9; 4]);
    assert_eq!((id.entries, snr.entries), (4, 4));
    assert_eq!(snr.repetitions.clone().decode(0, &mut repetitions), Ok(3));
    assert_eq!(snr.definitions.clone().decode(2, &mut definitions), Ok(2));
    assert_eq!((repetitions, definitions), ([0, 1, 0, 0], [2, 1, 0, 2]));
    let (mut ids, mut snrs) = ([0u8; 3], [0f32; 2]);
    id.numbers(Plain, &mut ids).and(snr.numbers(Plain, &mut snrs)).unwrap();
    assert_eq!((ids, snrs), ([3, 9, 7], [41.5, 12.0]));

    let (mut references, mut lengths, mut text) = ([9; 3], [0; 3], [0; 6]);
    mode.strings(Plain, &mut references, &mut lengths)
        .unwrap()
        .decode(&mut Inflater::new(), &mut text)
        .unwrap();
    assert_eq!((references, lengths, &text), ([0, 0, 1], [2, 4, 0], b"3dnone"));
    assert!(reader.next_block().unwrap().is_none());
}

#[test]
fn rows_built_by_hand_read_back_as_derived_structs() {
    #[derive(Record, Debug, PartialEq)]
    struct Satellite {
        id: u8,
        snr: Option<f32>,
    }
    #[derive(Record, Debug, PartialEq)]
    struct Fix {
        t: u32,
        satellites: Vec<Satellite>,
        mode: String,
    }
    assert_eq!(Fix::SCHEMA, Schema::build(&FIX, &mut [0; 64]).unwrap());
    let rows: Vec<Fix> = read_rows(&fixes(), "fix");
    assert_eq!(
        rows[0].satellites,
        [Satellite { id: 3, snr: Some(41.5) }, Satellite { id: 9, snr: None }]
    );
    assert_eq!(rows[1], Fix { t: 11, satellites: vec![], mode: "none".into() });
    assert_eq!(rows[2].satellites, [Satellite { id: 7, snr: Some(12.0) }]);
}

#[test]
fn rows_that_do_not_fit_the_schema_name_the_column() {
    let (mut bytes, mut buffer) = ([0; 64], [0; 512]);
    let schema =
        Schema::build(&[Field::of::<u8>("a"), Field::of::<Option<&str>>("b")], &mut bytes).unwrap();
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.dynamic_stream("s", schema).unwrap();
    for (row, column) in [
        (&[Value::I8(1), Value::Null][..], 0),
        (&[Value::Null, Value::Null], 0),
        (&[Value::U8(1), Value::Bytes(b"\xff")], 1),
        (&[Value::U8(1)], 1),
        (&[Value::U8(1), Value::Null, Value::Null], 2),
    ] {
        assert_eq!(log.push(stream, row), Err(WriteError::Mismatch { column }));
    }
    assert_eq!(log.push(stream, &[Value::U8(1), Value::Text("x")]), Ok(()));
}

#[test]
fn schemas_past_a_limit_are_refused() {
    let build = |field: Field| {
        Schema::build(&[field], &mut [0; 200]).map(|schema| schema.columns().count())
    };
    assert_eq!(build(Field::of::<[[u8; 64]; 64]>("a")), Ok(4096));
    assert_eq!(build(Field::of::<[[u8; 64]; 65]>("a")), Err(SchemaError::TooWide));
    assert_eq!(build(Field::of::<[u8; 0]>("a")), Err(SchemaError::Empty));
    assert_eq!(build(Field::of::<u8>("a").scale(f64::NAN)), Err(SchemaError::BadAttribute));
    type Four<T> = Vec<Option<Vec<Option<T>>>>;
    assert_eq!(build(Field::of::<Four<Four<Four<Vec<Option<Vec<u16>>>>>>>("a")), Ok(1));
    assert_eq!(build(Field::of::<Four<Four<Four<Four<u16>>>>>("a")), Err(SchemaError::TooDeep));
    assert_eq!(
        Schema::build(&FIX, &mut [0; 8]),
        Err(SchemaError::BufferTooSmall { needed: Schema::encoded_len(&FIX) })
    );
}

#[test]
fn the_cores_reader_names_what_stops_it() {
    let (mut log, mut bytes, mut buffer) = (fixes(), [0; 64], [0; 256]);
    let schema = Schema::build(&FIX, &mut bytes).unwrap();
    let mut first = |log: &[u8], stream, schema, len: usize| {
        let mut reader =
            Reader::new(InMemory::new(log), stream, schema, &mut buffer[..len]).unwrap();
        [(); 2].map(|()| reader.next_block().map(|block| block.map(|block| block.rows)))
    };
    assert_eq!(first(&log, "other", schema, 256), [Ok(None); 2]);
    assert_eq!(
        first(&log, "fix", siltlog::KeyValue::SCHEMA, 256),
        [Err(ReadError::OtherSchema { boot: 0 }), Ok(None)]
    );
    let place = crate::support::frames(&log)[1].bytes.clone();
    assert_eq!(
        first(&log, "fix", schema, 30)[0],
        Err(ReadError::BufferTooSmall { offset: place.start as u64, needed: place.len() })
    );

    // The first schema is lost; the block before its second copy is still read.
    log[place.end - 1] ^= 1;
    assert_eq!(
        first(&log, "fix", schema, 256),
        [Err(ReadError::Damaged { offset: place.start as u64, frames: 1 }), Ok(Some(3))]
    );
}
