//! A black box. It keeps its last readings in a flash ring, and after a reset reads the ring back to
//! go on counting where it left off.

use embedded_storage::nor_flash::NorFlash;
use siltlog_core::reader::Rows;
use siltlog_core::record::FieldType;
use siltlog_core::storage::flash::{FlashError, Ring, WhenFull};
use siltlog_core::writer::IoError;
use siltlog_core::{Identity, Reader, Record, Writer};

/// What the box records.
#[derive(Record, Debug, PartialEq)]
pub struct Reading {
    /// Counts on across resets.
    pub n: u32,
    /// Raw counts.
    pub strain: i16,
}

/// A made-up reading.
pub fn reading(n: u32) -> Reading {
    Reading { n, strain: (n.wrapping_mul(n).wrapping_mul(0x9e37_79b1) >> 22) as i16 }
}

/// Records for a while, and tells `committed` how many readings there have been after each commit.
pub fn run<F: NorFlash>(
    flash: F,
    mut committed: impl FnMut(u32),
) -> Result<(), IoError<FlashError<F::Error>>> {
    let mut buffer = [0; 2048];
    let (range, identity) =
        (0..flash.capacity() as u32, Identity { device: b"blackbox-3", generation: 1 });
    let (mut ring, config) = Ring::mount(flash, range, WhenFull::Overwrite, identity, &mut buffer)
        .map_err(IoError::Medium)?;
    let first = last_reading(&mut ring, &mut buffer).map_or(0, |last| last.n + 1);

    let mut log = Writer::new(&mut buffer, config)?;
    let readings = log.stream::<Reading>("readings")?;
    for n in first..first + 20_000 {
        log.write(readings, &reading(n), &mut ring)?;
        if n % 100 == 99 {
            log.commit(&mut ring)?;
            committed(n + 1);
            // A good moment for the one slow thing that flash does.
            ring.erase_ahead().map_err(IoError::Medium)?;
        }
    }
    log.commit(&mut ring)
}

fn last_reading(ring: &mut Ring<impl NorFlash>, buffer: &mut [u8]) -> Option<Reading> {
    let (mut reader, mut last) =
        (Reader::new(ring.source(), "readings", Reading::SCHEMA, buffer).ok()?, None);
    // An error here is the overwritten start, or damage; either way, reading goes on after it.
    while let Some(block) = reader.next_block().transpose() {
        let rows =
            block.ok().and_then(|block| Rows::<Reading, { Reading::COLUMNS }>::new(&block).ok());
        last = rows.and_then(|rows| rows.flatten().last()).or(last);
    }
    last
}
