//! Commits each row of a table in a wake of its own, to a journal and to `sequential-storage`.
//! The flash is RAM, and copying to and from it is counted. Each writes the number of its
//! reads, and the bytes in them, to its `.out` file.
#![no_std]
#![no_main]

mod meter;
mod rows;

use core::ffi::CStr;

use embassy_embedded_hal::adapter::BlockingAsync;
use embedded_io::Write;
use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use firmware_example::board::{HostFile, exit};
use meter::Meter;
use rows::Row;
use sequential_storage::cache::Cache;
use sequential_storage::queue::{QueueConfig, QueueStorage};
use siltlog_core::Identity;
use siltlog_core::storage::flash::{Clocks, Journal, Layout, WhenFull};

firmware_example::console!();

const LEN: u32 = 64 << 10;

struct Flash {
    bytes: [u8; LEN as usize],
    reads: [u32; 2],
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    #[inline(never)]
    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        self.reads = [self.reads[0] + 1, self.reads[1] + bytes.len() as u32];
        bytes.copy_from_slice(&self.bytes[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        LEN as usize
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.bytes[from as usize..to as usize].fill(0xff);
        Ok(())
    }

    #[inline(never)]
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(
        run("siltlog", c"siltlog.out", journal)
            .and_then(|()| run("queue", c"queue.out", queue))
            .ok_or("a wake failed"),
    )
}

fn journal(flash: &mut Flash, buffer: &mut [u8], row: &Row) -> Option<()> {
    let layout = Layout { journal: 0..0x3000, ring: 0x3000..LEN, when_full: WhenFull::Overwrite };
    let mut log = Journal::mount(
        flash,
        layout,
        Identity { device: b"data", generation: 1 },
        Clocks::RanOn,
        buffer,
    )
    .ok()?;
    let stream = log.stream::<Row>("data").ok()?;
    log.commit(stream, row).ok()
}

fn queue(flash: &mut Flash, buffer: &mut [u8], row: &Row) -> Option<()> {
    let mut queue = QueueStorage::new(
        BlockingAsync::new(flash),
        QueueConfig::new(0..LEN),
        Cache::new_uncached(),
    );
    embassy_futures::block_on(queue.push(postcard::to_slice(row, buffer).ok()?, true)).ok()
}

fn run(name: &str, file: &CStr, wake: fn(&mut Flash, &mut [u8], &Row) -> Option<()>) -> Option<()> {
    let (mut meter, mut flash, mut buffer) =
        (Meter::new(), Flash { bytes: [0xff; _], reads: [0; 2] }, [0; 8192]);
    rows::each_chunk(|rows| {
        rows.iter().try_for_each(|row| meter.measure(|| wake(&mut flash, &mut buffer, row)))
    })?;
    meter.report(name);
    HostFile::create(file).ok()?.write_all(flash.reads.map(u32::to_le_bytes).as_flattened()).ok()
}
