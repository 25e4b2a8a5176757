//! The types that firmware already has: nested, with enums, and from other crates.

use siltlog::{KeyValue, Tree};
use siltlog_core::reader::InMemory;
use siltlog_core::schema::Schema;
use siltlog_core::{Reader, Record};

use crate::support::{IDENTITY, add, log_of, open, read_rows, shown};

/// The document of "Dremel: Interactive Analysis of Web-Scale Datasets" (Melnik et al., 2010).
#[test]
fn the_levels_are_the_dremel_papers() {
    #[derive(Record)]
    struct Document<'a> {
        doc_id: i64,
        links: Option<Links<'a>>,
        name: &'a [Name<'a>],
    }
    #[derive(Record)]
    struct Links<'a> {
        backward: &'a [i64],
        forward: &'a [i64],
    }
    #[derive(Record)]
    struct Name<'a> {
        language: &'a [(&'a str, Option<&'a str>)],
        url: Option<&'a str>,
    }
    let first = [
        Name { language: &[("en-us", Some("us")), ("en", None)], url: Some("http://A") },
        Name { language: &[], url: Some("http://B") },
        Name { language: &[("en-gb", Some("gb"))], url: None },
    ];
    let documents = [
        Document {
            doc_id: 10,
            links: Some(Links { backward: &[], forward: &[20, 40, 60] }),
            name: &first,
        },
        Document {
            doc_id: 20,
            links: Some(Links { backward: &[10, 30], forward: &[80] }),
            name: &[Name { language: &[], url: Some("http://C") }],
        },
    ];
    let expected: [&[(u8, u8)]; 6] = [
        &[(0, 0), (0, 0)],
        &[(0, 1), (0, 2), (1, 2)],
        &[(0, 2), (1, 2), (1, 2), (0, 2)],
        &[(0, 2), (2, 2), (1, 1), (1, 2), (0, 1)],
        &[(0, 3), (2, 2), (1, 1), (1, 3), (0, 1)],
        &[(0, 2), (1, 2), (1, 1), (0, 2)],
    ];

    let (log, mut buffer) = (log_of(IDENTITY, |log| add(log, "s", documents)), [0; 512]);
    let mut reader = Reader::new(InMemory::new(&log), "s", Document::SCHEMA, &mut buffer).unwrap();
    let block = reader.next_block().unwrap().unwrap();
    let mut chunks = block.chunks();
    let levels = Document::SCHEMA.columns().map(|column| {
        let chunk = chunks.next_chunk(column).unwrap();
        let (mut repetitions, mut definitions) = (vec![0; chunk.entries], vec![0; chunk.entries]);
        chunk
            .repetitions
            .decode(0, &mut repetitions)
            .and(chunk.definitions.decode(0, &mut definitions))
            .unwrap();
        repetitions.into_iter().zip(definitions).collect::<Vec<_>>()
    });
    assert_eq!(levels.collect::<Vec<_>>(), expected);
}

#[derive(Record, Clone, Copy, Debug, PartialEq)]
enum Mode {
    Idle = 7,
    #[silt(rename = "in flight")]
    Flying = 2,
}

#[derive(Record, Clone, Copy, Debug, PartialEq)]
struct Millivolts(#[silt(unit = "mV")] u16);

#[derive(Record, Clone, Debug, PartialEq)]
struct Pair<T>(T, T);

#[derive(Record, Clone, Debug, PartialEq)]
enum Command {
    Stop,
    Switch(Mode),
    Limit(Option<Millivolts>),
    Go { path: heapless::Vec<Pair<i8>, 4>, then: Option<Mode> },
    Set(u8, bool),
}

fn commands() -> Vec<Command> {
    vec![
        Command::Stop,
        Command::Switch(Mode::Flying),
        Command::Limit(None),
        Command::Limit(Some(Millivolts(3300))),
        Command::Go { path: heapless::Vec::new(), then: Some(Mode::Idle) },
        Command::Go { path: [Pair(1, -1), Pair(2, 0)].into(), then: None },
        Command::Set(4, true),
    ]
}

#[test]
fn enums_read_back_as_names_and_as_themselves() {
    let log = log_of(IDENTITY, |log| {
        add(log, "commands", commands());
        add(log, "modes", [Mode::Flying, Mode::Idle]);
    });
    assert_eq!(read_rows::<Command>(&log, "commands"), commands());
    assert_eq!(read_rows::<Mode>(&log, "modes"), [Mode::Flying, Mode::Idle]);
    assert_eq!(shown(open(&log).scan("modes").unwrap()), ["in flight", "Idle"]);
    let expected = [
        "Stop null null null null",
        "Switch in flight null null null",
        "Limit null {0: null} null null",
        "Limit null {0: 3300} null null",
        "Go null null {path: [], then: Idle} null",
        "Go null null {path: [{0: 1, 1: -1}, {0: 2, 1: 0}], then: null} null",
        "Set null null null {0: 4, 1: true}",
    ];
    assert_eq!(shown(open(&log).scan("commands").unwrap()), expected);
}

#[test]
fn null_and_empty_stay_distinct_at_every_level() {
    #[derive(Record, Clone, Debug, PartialEq)]
    struct Layers(Option<Vec<Option<Layer>>>);
    #[derive(Record, Clone, Debug, PartialEq)]
    struct Layer {
        commands: Option<Vec<Command>>,
        label: Option<String>,
    }
    let layers = [
        None,
        Some(Layer { commands: None, label: Some(String::new()) }),
        Some(Layer { commands: Some(vec![]), label: None }),
        Some(Layer { commands: Some(commands()), label: None }),
    ];
    let rows: Vec<_> = (0..200)
        .map(|i| {
            Layers((i % 7 > 0).then(|| (0..i % 5).map(|j| layers[(i + j) % 4].clone()).collect()))
        })
        .collect();
    assert_eq!(
        read_rows::<Layers>(&log_of(IDENTITY, |log| add(log, "s", rows.clone())), "s"),
        rows
    );
}

#[test]
fn types_of_other_crates_log_through_a_conversion() {
    use std::net::Ipv4Addr;
    use std::time::Duration;

    #[derive(Record, Clone, Debug, PartialEq)]
    struct Link {
        #[silt(as = [u8; 4], to = Ipv4Addr::octets, from = Ipv4Addr::from)]
        peer: Ipv4Addr,
        #[silt(as = u32)]
        gateway: Ipv4Addr,
        #[silt(as = u64, to = |time: &Duration| time.as_millis() as u64, from = Duration::from_millis, unit = "ms")]
        uptime: Duration,
        #[silt(skip)]
        scratch: usize,
    }
    #[derive(Record)]
    struct OneWay(#[silt(as = u32)] char, #[silt(as = u16, to = |len: &usize| *len as u16)] usize);

    let link = Link {
        peer: Ipv4Addr::LOCALHOST,
        gateway: Ipv4Addr::BROADCAST,
        uptime: Duration::from_secs(2),
        scratch: 0,
    };
    let log = log_of(IDENTITY, |log| {
        add(log, "links", [Link { scratch: 9, ..link }]);
        add(log, "letters", [OneWay('A', 3)]);
    });
    assert_eq!(read_rows::<Link>(&log, "links"), [link]);
    assert_eq!(shown(open(&log).scan("links").unwrap()), ["[127, 0, 0, 1] 4294967295 2000"]);
    assert_eq!(shown(open(&log).scan("letters").unwrap()), ["65 3"]);
}

#[test]
fn keys_and_values_carry_the_names_of_their_types() {
    let (mut buffer, row) = ([0; 80], KeyValue { key: b"\x07", value: b"serialised" });
    let schema: Schema = KeyValue::schema("u8", "app::Settings", &mut buffer).unwrap();
    let log = open(&log_of(IDENTITY, |log| {
        let stream = log.dynamic_stream("settings", &Tree::of(schema)).unwrap();
        log.push(stream, &row).unwrap();
    }));
    let scan = log.scan("settings").unwrap();
    assert_eq!(scan.clone().rows::<KeyValue>().unwrap().next_row().unwrap(), Some(row));
    let schema = scan.batches().unwrap().schema();
    assert_eq!(schema.field(1).metadata().get(siltlog::arrow::TYPE_NAME).unwrap(), "app::Settings");
}
