//! Typed rows read back without a heap.

use siltlog_core::coding::deflate::Inflater;
use siltlog_core::reader::{InMemory, ReadError, Rows, RowsError};
use siltlog_core::record::FieldType;
use siltlog_core::{Reader, Record, Writer};

use crate::support::{IDENTITY, add, log_of};

#[derive(Record, Clone, Debug, PartialEq)]
enum State<'a> {
    Idle,
    Moving { path: heapless::Vec<[i16; 2], 4> },
    Fault(&'a str),
}

#[derive(Record, Clone, Debug, PartialEq)]
struct Event<'a> {
    #[silt(time = "ms", wraps)]
    t: u16,
    volts: Option<f32>,
    state: State<'a>,
}

fn event(n: u16) -> Event<'static> {
    let state = match n % 5 {
        0 => State::Fault(["the motor is stalled", "", "the motor is hot"][usize::from(n) % 3]),
        1 | 2 => State::Idle,
        _ => State::Moving { path: (0..n % 4).map(|step| [step as i16, -(n as i16)]).collect() },
    };
    Event { t: n.wrapping_mul(97), volts: (n % 7 > 1).then(|| f32::from(n % 40) / 10.0), state }
}

/// Commits after rows 0, 1, 3, 7 and so on, for blocks of every kind.
fn events() -> Vec<u8> {
    let (mut bytes, mut buffer) = (vec![0xff; 64 << 10], [0; 4096]);
    let (mut log, mut medium) = (Writer::new(&mut buffer, IDENTITY).unwrap(), &mut bytes[..]);
    let stream = log.stream::<Event>("events").unwrap();
    for n in 0..2048_u16 {
        log.write(stream, &event(n), &mut medium).unwrap();
        if (n + 1).is_power_of_two() {
            log.commit(&mut medium).unwrap();
        }
    }
    bytes
}

#[test]
fn nested_rows_come_back_and_borrow_their_strings() {
    let (log, mut buffer, mut scratch, mut n) = (events(), [0; 4096], [0; 1024], 0);
    let mut reader =
        Reader::new(InMemory::new(&log), "events", Event::SCHEMA, &mut buffer).unwrap();
    while let Some(block) = reader.next_block().unwrap() {
        for row in Rows::<Event, { Event::COLUMNS }>::with_strings(
            &block,
            &mut scratch,
            &mut Inflater::new(),
        )
        .unwrap()
        {
            assert_eq!(row, Ok(event(n)));
            n += 1;
        }
    }
    assert_eq!(n, 2048);
}

#[test]
fn what_is_too_small_or_of_another_schema_is_named() {
    let (log, mut buffer) = (events(), [0; 256]);
    let mut reader =
        Reader::new(InMemory::new(&log), "events", Event::SCHEMA, &mut buffer).unwrap();
    let first = reader.next_block().unwrap().unwrap();
    assert!(matches!(
        Rows::<Event, { Event::COLUMNS }>::new(&first),
        Err(RowsError::ScratchTooSmall { .. })
    ));
    let error = (0..20).find_map(|_| reader.next_block().err());
    assert!(matches!(error, Some(ReadError::BufferTooSmall { .. })), "{error:?}");

    #[derive(Record)]
    struct Other(u8);
    let log = log_of(IDENTITY, |log| add(log, "events", [Other(1)]));
    let mut reader =
        Reader::new(InMemory::new(&log), "events", Event::SCHEMA, &mut buffer).unwrap();
    assert_eq!(reader.next_block().err(), Some(ReadError::OtherSchema { boot: 0 }));
    assert!(reader.next_block().unwrap().is_none());
}
