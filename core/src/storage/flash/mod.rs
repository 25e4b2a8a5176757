//! Logs on raw NOR flash: a [`Ring`] of sectors, a [`Journal`] in front of one for devices that
//! sleep between rows, and the [`Upload`] of either.
//!
//! ```
//! use embedded_storage::nor_flash::NorFlash;
//! use siltlog_core::storage::flash::{Ring, WhenFull};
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
//!
//! The files of this folder are written as async code and compiled twice: as they are for the module
//! `asynch`, and with every `async` and `await` taken out for the types here.

use core::ops::Range;

pub use blocking::{Journal, Ring, RingSource, Upload, Uploadable};
use embedded_io::ErrorKind;

use crate::writer::{IoError, Memory, Writer};

#[path = "."]
mod blocking {
    mod chip;
    mod journal;
    mod mount;
    mod notebook;
    mod repack;
    mod ring;
    mod sectors;
    mod source;
    mod upload;

    pub use journal::Journal;
    pub use ring::Ring;
    pub use source::RingSource;
    pub use upload::{Upload, Uploadable};

    use embedded_io::Write;
    use embedded_storage::nor_flash::NorFlash;
    use maybe_async::must_be_sync as flavor;

    use super::*;

    fn drain<W: Write>(
        log: &mut Writer<impl Memory>,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        log.drain(medium)
    }

    impl<F: NorFlash> Ring<F> {
        /// The log as it stands on the flash, for a [`Reader`](crate::Reader).
        pub fn source(&mut self) -> RingSource<'_, F> {
            self.source_to(self.written())
        }
    }

    impl<F: NorFlash> Journal<'_, F> {
        /// The log as of the last [`repack`](Self::repack), for a [`Reader`](crate::Reader).
        pub fn source(&mut self) -> RingSource<'_, F> {
            self.ring.source_to(self.end)
        }
    }

    impl<F: NorFlash> crate::reader::Source for RingSource<'_, F> {
        type Error = core::convert::Infallible;

        fn read(&mut self, out: &mut [u8]) -> Result<usize, Self::Error> {
            Ok(source::Feed::feed(self, out))
        }

        fn end(&self) -> u64 {
            self.sectors()
        }

        /// A place is a sector.
        fn seek(&mut self, place: u64) -> Result<(), Self::Error> {
            self.go_to(place);
            Ok(())
        }
    }
}

/// The same for `embedded_storage_async`. Any future here may be dropped, and the call made again.
#[cfg(feature = "async")]
#[path = "."]
#[allow(clippy::duplicate_mod, reason = "one source serves both kinds of flash")]
pub mod asynch {
    mod chip;
    mod journal;
    mod mount;
    mod notebook;
    mod repack;
    mod ring;
    mod sectors;
    mod source;
    mod upload;

    pub use journal::Journal;
    pub use ring::Ring;
    pub use upload::{Upload, Uploadable};

    use embedded_io_async::Write;
    use embedded_storage_async::nor_flash::NorFlash;
    use maybe_async::must_be_async as flavor;

    use super::{Clocks, FlashError, IoError, Layout, Memory, WhenFull, Writer};

    async fn drain<W: Write>(
        log: &mut Writer<impl Memory>,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        log.drain_async(medium).await
    }
}

/// Where a [`Journal`] and its ring lie. Changing this needs a new generation, and erased flash.
#[derive(Clone, Debug)]
pub struct Layout {
    /// At least two sectors. All but one hold rows, and the more they hold, the better those compress.
    pub journal: Range<u32>,
    /// At least twice as many.
    pub ring: Range<u32>,
    /// What the ring does when it is full.
    pub when_full: WhenFull,
}

/// What has become of the clocks that date a journal's rows, since it was last mounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clocks {
    /// All of them ran on, as in a sleep. The boot goes on.
    RanOn,
    /// One has started anew, as after a loss of power. The next row begins a boot.
    Restarted,
}

/// What a ring does when every sector is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// Erase the oldest.
    Overwrite,
    /// Erase the oldest once a server has confirmed it to an [`Upload`], and fail until then.
    OverwriteConfirmed,
    /// Fail with [`FlashError::Full`], until it is mounted with another generation.
    Stop,
}

/// Why a ring, a journal or an upload failed. After any of these, no committed row is lost and a write can be retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum FlashError<E> {
    /// The flash failed.
    #[error("the flash failed: {0:?}")]
    Flash(E),
    /// What was written does not read back.
    #[error("the flash does not hold what was written to it")]
    Verify,
    /// The ring is full, and may not overwrite its oldest sector.
    #[error("the ring is full")]
    Full,
    /// The range or the flash cannot hold a ring.
    #[error(
        "a ring needs at least 3 whole sectors of 256 bytes to 1 MiB, and words of at most 32 bytes"
    )]
    Geometry,
    /// The range of a journal or a cursor cannot work.
    #[error(
        "a journal or a cursor needs at least 2 whole sectors outside the ring, and a journal at most half as many as the ring"
    )]
    Layout,
    /// The room for a packet is too small.
    #[error("a packet needs room for at least 24 bytes, and for a word of the flash and 14 more")]
    PacketTooShort,
    /// The receipt is damaged, or is of another log.
    #[error("the receipt is damaged, or is of another log")]
    BadReceipt,
    /// The server has more of the log than was ever written.
    #[error(
        "the server has more of this log than the device: raise the generation after erasing a log"
    )]
    ServerIsAhead,
    /// The range holds one of another size or place.
    #[error(
        "the flash holds a ring, journal or cursor of another size or place: read it out and erase it first"
    )]
    OtherRing,
}

impl<E: core::fmt::Debug> embedded_io::Error for FlashError<E> {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Full) { ErrorKind::OutOfMemory } else { ErrorKind::Other }
    }
}
