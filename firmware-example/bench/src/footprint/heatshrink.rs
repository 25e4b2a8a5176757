//! The rows of `integers.rs` through postcard + heatshrink.
#![no_std]
#![no_main]

mod harness;
#[path = "../peers.rs"]
mod peers;
#[path = "../imu_row.rs"]
mod row;

fn run(port: &mut harness::Port) -> Option<()> {
    let mut log = peers::PostcardHeatshrink::new();
    while let Some(row) = core::hint::black_box(None::<&row::Row>) {
        log.push(row, port)?;
    }
    log.finish(port)
}
