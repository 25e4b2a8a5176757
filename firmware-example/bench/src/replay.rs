//! Replays a table from the host's `rows.bin` through siltlog and its peers, and reports what each
//! cost.
#![no_std]
#![no_main]

mod meter;

mod peers;
mod rows;

use core::ffi::CStr;

use firmware_example::board::{HostFile, exit};
use meter::Meter;
use peers::{PostcardCobs, PostcardHeatshrink};
use rows::Row;
use siltlog_core::writer::WRITER_LEN;
use siltlog_core::{Identity, Writer};

firmware_example::console!();

/// For all of the writer's state.
const RAM: usize = 8192;

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(siltlog().and_then(|()| heatshrink()).and_then(|()| cobs()).ok_or("the replay failed"))
}

#[inline(never)]
fn siltlog() -> Option<()> {
    let (mut meter, mut out) = (Meter::new(), create(c"siltlog.out")?);
    let mut buffer = [0; RAM - WRITER_LEN];
    let identity = Identity { device: b"data", generation: 1 };
    let mut log = meter.measure(|| Writer::with_streams::<1>(&mut buffer, identity)).ok()?;
    let stream = meter.measure(|| log.stream::<Row>("data")).ok()?;
    replay(&mut meter, |row| log.write(stream, row, &mut out).ok())?;
    meter.measure(|| log.finish(&mut out)).ok()?;
    meter.report("siltlog");
    Some(())
}

#[inline(never)]
fn heatshrink() -> Option<()> {
    let (mut meter, mut out) = (Meter::new(), create(c"heatshrink.out")?);
    let mut log = PostcardHeatshrink::new();
    replay(&mut meter, |row| log.push(row, &mut out))?;
    meter.measure(|| log.finish(&mut out))?;
    meter.report("heatshrink");
    Some(())
}

#[inline(never)]
fn cobs() -> Option<()> {
    let (mut meter, mut out) = (Meter::new(), create(c"cobs.out")?);
    let mut log = PostcardCobs::new();
    replay(&mut meter, |row| log.push(row, &mut out))?;
    meter.measure(|| log.finish(&mut out))?;
    meter.report("cobs");
    Some(())
}

fn create(name: &CStr) -> Option<HostFile> {
    HostFile::create(name).ok()
}

/// Hands each row to `log`. Reading and parsing the file is not measured.
fn replay(meter: &mut Meter, mut log: impl FnMut(&Row) -> Option<()>) -> Option<()> {
    rows::each_chunk(|rows| meter.measure(|| rows.iter().try_for_each(&mut log)))
}
