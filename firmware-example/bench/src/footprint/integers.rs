//! A writer of integers of up to 32 bits.
#![no_std]
#![no_main]

mod harness;
#[path = "../imu_row.rs"]
mod row;

use core::hint::black_box;

use siltlog_core::{Identity, Writer};

fn run(port: &mut harness::Port) -> Option<()> {
    let mut buffer = [0; 4096];
    let identity = black_box(Identity { device: b"device", generation: 1 });
    let mut log = Writer::new(black_box(&mut buffer), identity).ok()?;
    let stream = log.stream::<row::Row>("imu").ok()?;
    while let Some(row) = black_box(None::<&row::Row>) {
        log.push(stream, row).ok()?;
        log.drain(port).ok()?;
    }
    log.commit(port).ok()
}
