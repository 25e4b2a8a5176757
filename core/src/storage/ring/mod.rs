//! A log in a ring of sectors on raw NOR flash.
//!
//! ```
//! use embedded_storage::nor_flash::NorFlash;
//! use siltlog_core::storage::ring::{Ring, WhenFull};
//! use siltlog_core::{Identity, Record, Writer};
//!
//! #[derive(Record)]
//! struct Wake { reason: u8 }
//!
//! fn log_a_wake(flash: impl NorFlash) -> Option<()> {
//!     let mut buffer = [0; 2048];
//!     let identity = Identity { device: b"probe-7", generation: 1 };
//!     let (mut ring, config) = Ring::mount(flash, 0..0x1_0000, WhenFull::Overwrite, identity, &mut buffer).ok()?;
//!     let mut log = Writer::new(&mut buffer, config).ok()?;
//!     let wakes = log.stream::<Wake>("wakes").ok()?;
//!     log.push(wakes, &Wake { reason: 2 }).ok()?;
//!     log.commit(&mut ring).ok()
//! }
//! ```

mod mount;
mod sectors;
mod source;

use core::ops::Range;

use embedded_io::ErrorKind;
use embedded_storage::nor_flash::NorFlash;
use sectors::{MAX_CELL_LEN, Sectors};
pub use source::RingSource;

use crate::coding::cursor::copy;
use crate::content::{Identity, SectorMark};
use crate::writer::{Config, Extent};

/// After a reset, writing goes on this many cells past the last that reads as used: that one may be
/// full, and a write to the next torn so that it still reads as blank.
const TORN_CELLS: usize = 1;
/// With fewer cells than this left in the newest sector, an earlier boot may have moved on from it.
const LEAVING_CELLS: usize = 4;

/// What a ring does when every sector is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// Erase the oldest.
    Overwrite,
    /// Fail with [`RingError::Full`], until it is mounted with another generation.
    Stop,
}

/// Why a ring failed. After any of these, no committed row is lost and a write can be retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum RingError<E> {
    /// The flash failed.
    #[error("the flash failed: {0:?}")]
    Flash(E),
    /// What was written does not read back.
    #[error("the flash does not hold what was written to it")]
    Verify,
    /// The ring was told to stop when full, and is.
    #[error("the ring is full")]
    Full,
    /// The range or the flash cannot hold a ring.
    #[error(
        "a ring needs at least 3 whole sectors of 256 bytes to 1 MiB, and words of at most 32 bytes"
    )]
    Geometry,
    /// The range holds a ring of another size or place.
    #[error("the flash holds a ring of another size or place: read it out and erase it first")]
    OtherRing,
}

impl<E: core::fmt::Debug> embedded_io::Error for RingError<E> {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Full) { ErrorKind::OutOfMemory } else { ErrorKind::Other }
    }
}

/// Where the next bytes go.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// To this offset of the newest sector.
    At(usize),
    /// To the first cell from this one that takes a write, after a reset.
    Probe(usize),
    /// To the next sector. The newest holds this many bytes.
    Next(usize),
}

/// A ring that is mounted. Give it to the writer as its medium.
pub struct Ring<F> {
    sectors: Sectors<F>,
    /// The mark that the next sector gets, but for `previous_len`.
    next: SectorMark,
    next_is_erased: bool,
    place: Place,
    /// Bytes that wait for their cell to fill, or for a flush.
    pending: [u8; MAX_CELL_LEN],
    pending_len: usize,
    /// The last byte taken could be mistaken for blank flash.
    ends_blank: bool,
}

impl<F: NorFlash> Ring<F> {
    /// Mounts the ring in `range`, and returns it with the configuration that goes on with its log,
    /// in the next boot. A ring of another identity is left to be overwritten by a new log.
    ///
    /// This writes nothing. `scratch` is needed only during the call, to verify the last frames:
    /// lend it the buffer that the writer is about to get.
    pub fn mount<'a>(
        flash: F,
        range: Range<u32>,
        when_full: WhenFull,
        identity: Identity<'a>,
        scratch: &mut [u8],
    ) -> Result<(Self, Config<'a>), RingError<F::Error>> {
        let mut sectors = Sectors::new(flash, range)?;
        let (payload, cell) = (Sectors::<F>::PAYLOAD, Sectors::<F>::CELL);
        let mut config = Config::new(identity);
        // One sector may be erased ahead, and the newest barely begun.
        config.extent = Extent::Ring { len: (sectors.count - 2).saturating_mul(payload as u32) };
        let mut next = SectorMark {
            sequence: 0,
            first: 0,
            boot: 0,
            key: identity.key(),
            sectors: sectors.count,
            sector_len: F::ERASE_SIZE as u32,
            payload_start: Sectors::<F>::PAYLOAD_START as u32,
            previous_len: 0,
            overwrites: when_full == WhenFull::Overwrite,
        };
        let (mut place, mut next_is_erased) = (Place::Next(payload), false);

        if let Some(opened) = mount::newest(&mut sectors)? {
            // A mark with nothing after it may be torn. Its sector is opened afresh, and the log
            // ends in the one before.
            let (mut newest, mut used) = (opened, sectors.used_cells(opened.sequence));
            let reopen = used == 0;
            if reopen
                && let Some(before) =
                    opened.sequence.checked_sub(1).and_then(|before| sectors.mark(before))
            {
                (newest, used) = (before, payload.div_ceil(cell));
            }
            next.sequence = opened.sequence.saturating_add((!reopen).into());
            next.first = next.sequence;
            if newest.key == next.key {
                let last =
                    mount::last_head(&mut sectors, &newest, (used * cell).min(payload), scratch);
                next.first = newest.first;
                let (boot, end) = last.map_or((0, 0), |(head, end)| (head.boot, end));
                let boot = boot.max(opened.boot);
                let stamped = (end.div_ceil(cell)..used)
                    .map(|cell| sectors.stamped_boot(newest.sequence, cell, boot));
                config.boot = stamped.max().unwrap_or(boot).saturating_add(1);

                config.position =
                    last.map_or(0, |(head, _)| mount::position::<F>(head, config.boot));
                // Only a frame shows that the sector's erase and mark were both completed.
                if !reopen && end > 0 {
                    place = Place::Probe(used + TORN_CELLS);
                    next_is_erased = (used + TORN_CELLS + LEAVING_CELLS) * cell <= payload
                        && sectors.is_erased_for(next.sequence);
                }
            }
        }
        next.boot = config.boot;
        Ok((
            Self {
                sectors,
                next,
                next_is_erased,
                place,
                pending: [0; _],
                pending_len: 0,
                ends_blank: false,
            },
            config,
        ))
    }

    /// Erases the next sector now, unless that has been done, so that no write has to wait for it.
    /// Call it when the pause does no harm. Until it is used, the ring holds one sector less.
    pub fn erase_ahead(&mut self) -> Result<(), RingError<F::Error>> {
        if !self.next.overwrites && self.next.sequence - self.next.first >= self.sectors.count
            || self.next.sequence == u32::MAX
        {
            return Err(RingError::Full);
        }
        if !self.next_is_erased {
            self.sectors.erase(self.next.sequence)?;
            self.next_is_erased = true;
        }
        Ok(())
    }

    /// The log as it stands on the flash, for a [`Reader`](crate::Reader).
    pub fn source(&mut self) -> RingSource<'_, F> {
        let newest = self.next.sequence.checked_sub(1).filter(|&newest| newest >= self.next.first);
        let len = match self.place {
            Place::At(len) | Place::Next(len) => len,
            Place::Probe(cell) => cell * Sectors::<F>::CELL,
        };
        let oldest = self.next.first.max(self.next.sequence.saturating_sub(self.sectors.count));
        RingSource::new(&mut self.sectors, oldest, newest.map(|newest| (newest, len)))
    }

    /// The flash.
    pub fn flash(&self) -> &F {
        &self.sectors.flash
    }

    /// Gives the flash back. What has not been flushed is dropped.
    pub fn into_flash(self) -> F {
        self.sectors.flash
    }

    /// Settles where the next bytes go, and returns that offset in the newest sector.
    fn settle(&mut self) -> Result<usize, RingError<F::Error>> {
        let (payload, cell) = (Sectors::<F>::PAYLOAD, Sectors::<F>::CELL);
        let mut failed = false;
        loop {
            self.place = match self.place {
                Place::At(offset) if offset < payload => return Ok(offset),
                Place::At(_) => Place::Next(payload),
                Place::Probe(index) if (index + 1) * cell > payload => Place::Next(payload),
                Place::Probe(index) => {
                    match self.sectors.stamp(self.next.sequence - 1, index, self.next.boot) {
                        Ok(offset) => Place::At(offset),
                        Err(_) => Place::Probe(index + 1),
                    }
                }
                Place::Next(previous_len) => {
                    self.erase_ahead()?;
                    self.next_is_erased = false;
                    match self
                        .sectors
                        .write_mark(&SectorMark { previous_len: previous_len as u32, ..self.next })
                    {
                        Ok(()) => {
                            self.next.sequence += 1;
                            self.next.previous_len = previous_len as u32;
                            Place::At(0)
                        }
                        Err(error) if core::mem::replace(&mut failed, true) => return Err(error),
                        Err(_) => self.place,
                    }
                }
            };
        }
    }

    /// Writes the pending bytes, which are whole words. If the flash will not take them, the sector
    /// ends before them and they go to the next.
    fn program(&mut self) -> Result<(), RingError<F::Error>> {
        let mut failed = false;
        while self.pending_len > 0 {
            let offset = self.settle()?;
            let pending = self.pending.get(..self.pending_len).unwrap_or_default();
            let Err(error) = self.sectors.write_payload(self.next.sequence - 1, offset, pending)
            else {
                (self.place, self.pending_len) = (Place::At(offset + pending.len()), 0);
                break;
            };
            self.place = Place::Next(offset);
            if offset == 0 {
                // The same sector again, or flash that has died would have all the others erased.
                (self.next.sequence, self.next_is_erased) = (self.next.sequence - 1, false);
                self.place = Place::Next(self.next.previous_len as usize);
            }
            if core::mem::replace(&mut failed, true) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// How many bytes may be pending: up to the end of the cell.
    fn room(&mut self) -> Result<usize, RingError<F::Error>> {
        let (offset, cell) = (self.settle()?, Sectors::<F>::CELL);
        Ok((cell - offset % cell).min(Sectors::<F>::PAYLOAD - offset))
    }
}

impl<F: NorFlash> embedded_io::ErrorType for Ring<F> {
    type Error = RingError<F::Error>;
}

impl<F: NorFlash> embedded_io::Write for Ring<F> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        if bytes.is_empty() {
            return Ok(0);
        }
        if self.pending_len >= self.room()? {
            self.program()?;
        }
        let room = self.room()?;
        let taken = copy(bytes, self.pending.get_mut(self.pending_len..room).unwrap_or_default());
        self.pending_len += taken;
        self.ends_blank = bytes.get(taken.wrapping_sub(1)) == Some(&0xff);
        Ok(taken)
    }

    /// Pads to a word with zeros, so call it only between frames, as a commit does.
    fn flush(&mut self) -> Result<(), Self::Error> {
        while self.ends_blank || !self.pending_len.is_multiple_of(Sectors::<F>::WORD) {
            self.write(&[0])?;
        }
        self.program()
    }
}
