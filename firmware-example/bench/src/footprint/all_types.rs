//! A writer of every type of column.
#![no_std]
#![no_main]

mod harness;

use core::hint::black_box;

use siltlog_core::{Identity, Record, Writer};

#[derive(Record)]
struct Everything<'a> {
    flag: bool,
    count: Option<i16>,
    time: u64,
    single: f32,
    double: f64,
    text: &'a str,
    bytes: &'a [u8],
    list: &'a [u32],
}

fn run(port: &mut harness::Port) -> Option<()> {
    let mut buffer = [0; 4096];
    let identity = black_box(Identity { device: b"device", generation: 1 });
    let mut log = Writer::new(black_box(&mut buffer), identity).ok()?;
    let stream = log.stream::<Everything>("everything").ok()?;
    while let Some(row) = black_box(None::<&Everything>) {
        log.write(stream, row, port).ok()?;
    }
    log.finish(port).ok()
}
