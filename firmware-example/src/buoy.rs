//! A buoy that wakes once a minute with nothing in RAM, commits one row, and sleeps again. Now and
//! then it has a radio link, which loses packets.

use core::ops::Range;

use embedded_storage::nor_flash::NorFlash;
use siltlog_core::storage::flash::{Clocks, FlashError, Journal, Layout, Upload, WhenFull};
use siltlog_core::writer::IoError;
use siltlog_core::{Identity, Record};

/// Which log this is.
pub const IDENTITY: Identity = Identity { device: b"buoy-4", generation: 1 };
/// The most that the radio sends at a time.
pub const PACKET_LEN: usize = 51;

const CURSOR: Range<u32> = 0..0x2000;
const LAYOUT: Layout = Layout {
    journal: 0x2000..0x5000,
    ring: 0x5000..0x1_0000,
    when_full: WhenFull::OverwriteConfirmed,
};

/// What the buoy measures.
#[derive(Record, Debug, PartialEq)]
pub struct Sea {
    /// From the real-time clock.
    #[silt(time = "s", clock = "utc")]
    pub t: u32,
    /// Of the water.
    #[silt(unit = "°C", scale = 0.01)]
    pub temperature: i16,
    /// The significant height.
    #[silt(unit = "cm")]
    pub waves: u16,
}

/// A made-up reading.
pub fn sea(minute: u32) -> Sea {
    let noise = minute.wrapping_mul(minute).wrapping_mul(0x9e37_79b1) >> 29;
    Sea {
        t: 1_800_000_000 + 60 * minute,
        temperature: 1130 + (minute % 1440).abs_diff(720) as i16 / 8,
        waves: 140 + noise as u16,
    }
}

/// The link to the shore.
pub trait Radio {
    /// Sends a packet, which may or may not arrive.
    fn send(&mut self, packet: &[u8]);

    /// The server's answer to earlier packets, if one has come.
    fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]>;
}

/// One wake.
pub fn wake<F: NorFlash>(
    flash: F,
    minute: u32,
    radio: Option<&mut impl Radio>,
) -> Result<(), IoError<FlashError<F::Error>>> {
    let mut buffer = [0; 4096];
    // The real-time clock has a battery of its own.
    let mut log = Journal::mount(flash, LAYOUT, IDENTITY, Clocks::RanOn, &mut buffer)?;
    let stream = log.stream::<Sea>("sea")?;
    let mut upload = Upload::mount(&mut log, CURSOR).map_err(IoError::Medium)?;
    // Even if the ring is full, the radio gets its turn: that is what makes room.
    let committed = log.commit(stream, &sea(minute));

    if let Some(radio) = radio {
        let repacked = log.repack();
        if matches!(committed, Err(IoError::Medium(FlashError::Full))) {
            // The last receipt may have been lost, and the server answers only packets.
            upload.rewind();
        }
        exchange(&mut upload, &mut log, radio).map_err(IoError::Medium)?;
        repacked?;
    }
    committed
}

fn exchange<F: NorFlash>(
    upload: &mut Upload,
    log: &mut Journal<F>,
    radio: &mut impl Radio,
) -> Result<(), FlashError<F::Error>> {
    let mut packet = [0; PACKET_LEN];
    if let Some(receipt) = radio.receive(&mut packet) {
        match upload.accept(log, receipt) {
            // Noise, which the next receipt makes up for.
            Err(FlashError::BadReceipt) => {}
            accepted => accepted?,
        }
    }
    while let Some(packet) = upload.next_packet(log, &mut packet)? {
        radio.send(packet);
    }
    upload.save(log)
}
