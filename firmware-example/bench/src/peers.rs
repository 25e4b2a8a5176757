//! What firmware would otherwise log with.

use embedded_io::Write;
use heatshrink::encoder::HeatshrinkEncoder;
use heatshrink::{Finish, Poll};
use postcard::ser_flavors::crc::CrcModifier;
use postcard::ser_flavors::{Cobs, Slice};
use serde::Serialize;

static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

const MAX_ROW_LEN: usize = 1024;
/// Peers write this much at a time, which is no less than siltlog does with 8 KiB.
const WRITE_LEN: usize = 128;

/// Bytes that wait until there are enough for a write.
struct Pending {
    bytes: [u8; WRITE_LEN + MAX_ROW_LEN],
    len: usize,
}

impl Pending {
    const EMPTY: Self = Self { bytes: [0; _], len: 0 };

    fn room(&mut self) -> Option<&mut [u8]> {
        self.bytes.get_mut(self.len..)
    }

    /// Takes `len` more bytes, and writes once there are `least`.
    fn add(&mut self, len: usize, least: usize, medium: &mut impl Write) -> Option<()> {
        self.len += len;
        if self.len >= least {
            let mut bytes = self.bytes.get(..core::mem::take(&mut self.len))?;
            while !bytes.is_empty() {
                bytes = bytes.get(medium.write(bytes).ok()?..)?;
            }
        }
        Some(())
    }
}

/// Each row in postcard, with a CRC-32, in a COBS frame: no compression.
#[allow(dead_code, reason = "each program uses its own peers")]
pub struct PostcardCobs(Pending);

#[allow(dead_code)]
impl PostcardCobs {
    pub const fn new() -> Self {
        Self(Pending::EMPTY)
    }

    pub fn push(&mut self, row: &impl Serialize, medium: &mut impl Write) -> Option<()> {
        let flavor =
            CrcModifier::new(Cobs::try_new(Slice::new(self.0.room()?)).ok()?, CRC.digest());
        let len = postcard::serialize_with_flavor(row, flavor).ok()?.len();
        self.0.add(len, WRITE_LEN, medium)
    }

    pub fn finish(&mut self, medium: &mut impl Write) -> Option<()> {
        self.0.add(0, 0, medium)
    }
}

/// All rows in postcard through one heatshrink stream: window 10, lookahead 4, indexed.
#[allow(dead_code)]
pub struct PostcardHeatshrink {
    encoder: HeatshrinkEncoder<10, 4, 2048>,
    row: [u8; MAX_ROW_LEN],
    pending: Pending,
}

#[allow(dead_code)]
impl PostcardHeatshrink {
    pub fn new() -> Self {
        Self { encoder: HeatshrinkEncoder::new(), row: [0; _], pending: Pending::EMPTY }
    }

    pub fn push(&mut self, row: &impl Serialize, medium: &mut impl Write) -> Option<()> {
        let len = postcard::to_slice(row, &mut self.row).ok()?.len();
        let mut sunk = self.encoder.sink(self.row.get(..len)?).unwrap_or(0);
        // The encoder has work only once its input is full.
        while sunk < len {
            self.poll(medium)?;
            sunk += self.encoder.sink(self.row.get(sunk..len)?).ok()?;
        }
        Some(())
    }

    pub fn finish(&mut self, medium: &mut impl Write) -> Option<()> {
        while matches!(self.encoder.finish(), Finish::More) {
            self.poll(medium)?;
        }
        self.pending.add(0, 0, medium)
    }

    fn poll(&mut self, medium: &mut impl Write) -> Option<()> {
        loop {
            let polled = self.encoder.poll(self.pending.room()?).ok()?;
            self.pending.add(polled.bytes_written(), WRITE_LEN, medium)?;
            if matches!(polled, Poll::Empty(_)) {
                return Some(());
            }
        }
    }
}
