//! The worked examples of docs/format.md.

use siltlog_core::coding::{Plain, numeric};
use siltlog_core::{Identity, Record, Writer};

use crate::support::read_rows;

/// The bytes of the listing after a heading. On each line, what follows a semicolon is a comment.
fn listing(heading: &str) -> Vec<u8> {
    let after = include_str!("../../docs/format.md").split_once(heading).unwrap().1;
    let lines = after.split("```").nth(1).unwrap().lines().skip(1);
    hex::decode(
        lines
            .flat_map(|line| line.split(';').next().unwrap().split_whitespace())
            .collect::<String>(),
    )
    .unwrap()
}

#[test]
fn the_whole_log() {
    #[derive(Record, Debug, PartialEq)]
    struct Reading {
        #[silt(time = "s")]
        t: u32,
        volts: Option<f32>,
    }
    let volts = [Some(3.31), Some(3.3), None, Some(3.3), Some(3.29)];
    let rows: Vec<_> =
        (0..).zip(volts).map(|(index, volts)| Reading { t: 1000 + 60 * index, volts }).collect();
    let (mut buffer, mut out) = ([0; 512], Vec::new());
    let mut log = Writer::new(&mut buffer, Identity { device: b"d7", generation: 1 }).unwrap();
    let stream = log.stream::<Reading>("cell").unwrap();
    rows.iter().for_each(|row| log.push(stream, row).unwrap());
    log.commit(&mut out).unwrap();

    let example = listing("### A whole log");
    assert!(
        !example.is_empty() && out.starts_with(&example),
        "the writer gives {}",
        hex::encode(&out)
    );
    assert_eq!(read_rows::<Reading>(&example, "cell"), rows);
}

#[test]
fn the_group_of_rice_codes() {
    let (example, mut values) = (listing("### A group of Rice codes"), [0i16; 4]);
    assert_eq!(numeric::decode(Plain, &example, &mut values), Ok(example.len()));
    assert_eq!(values, [1010, 980, 980, 1030]);
}
