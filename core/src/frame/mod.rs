//! The envelope around everything in a log: a sync marker, a length, a place and a checksum.
//!
//! The marker never occurs inside a frame, so a reader can start anywhere.
//!
//! ```
//! use siltlog_core::coding::Plain;
//! use siltlog_core::frame::{self, Frame, Head, Key, Kind};
//!
//! let key = Key::of(b"probe-7", 1);
//! let head = Head { kind: Kind(0x70), position: 12, boot: 3 };
//! let mut bytes = [0; frame::max_encoded_len(5)];
//! let len = frame::encode(Plain, key, head, b"hello", &mut bytes)?;
//!
//! let frame = Frame::parse(Plain, &bytes[..len], key).expect("an intact frame");
//! assert_eq!((frame.head, frame.body(&mut [0; 32])?), (head, &b"hello"[..]));
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

mod escape;
mod kernels;
mod parse;
mod write;

pub use kernels::FrameKernels;
pub(crate) use kernels::checksum;
pub use parse::{Frame, FrameError, glance};
#[cfg(feature = "log")]
pub(crate) use write::Framer;
pub use write::{encode, max_encoded_len};

use crate::coding::Plain;

/// The first bytes of every frame. The second is not valid UTF-8, so text never needs an escape.
pub const MARKER: [u8; 2] = [0x1e, 0xc0];

/// What writers put between frames: erased flash. Readers take zeros as padding too.
pub const PADDING: u8 = 0xff;

const CHECK_LEN: usize = 4;
const MAX_HEAD_LEN: usize = 1 + 10 + 5;

/// What a frame holds. Kinds are below 0x80.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub struct Kind(pub u8);

impl Kind {
    /// The log's version, identity and metadata.
    pub const HEADER: Self = Self(0x01);
    /// A stream's name and fields.
    pub const SCHEMA: Self = Self(0x02);
    /// Consecutive rows of one stream, column by column.
    pub const BLOCK: Self = Self(0x03);
    /// A block of one row, with plain values.
    pub const ROW: Self = Self(0x04);
    /// A part of a blob.
    pub const PIECE: Self = Self(0x05);
    /// A part of a chunk of a large block.
    pub const PAGE: Self = Self(0x06);
    /// A large block, after its pages.
    pub const DIRECTORY: Self = Self(0x07);
    /// A header at the start of a file that goes on from another.
    pub const SEQUEL: Self = Self(0x08);
    /// The mark of a sector of a flash ring. It is not a frame of the log.
    pub const SECTOR: Self = Self(0x09);
    /// The start of a sector of a journal. Like the next two, it is not a frame of the log.
    pub const JOURNAL: Self = Self(0x0a);
    /// A row in a journal.
    pub const ENTRY: Self = Self(0x0b);
    /// How far a device has uploaded its log.
    pub const CURSOR: Self = Self(0x0c);
    /// The mark of a log that was finished.
    pub const TAIL: Self = Self(0x40);
    /// A count of rows that there was no room for.
    pub const LOSS: Self = Self(0x41);
    /// What the stretches before it hold.
    pub const INDEX: Self = Self(0x42);
    /// The ranges of a block's columns.
    pub const STATISTICS: Self = Self(0x43);
    /// A filter of a block's keys.
    pub const BLOOM: Self = Self(0x44);

    /// Whether the body is a header's, which verifies with [`Key::HEADER`].
    pub const fn is_header(self) -> bool {
        matches!(self, Self::HEADER | Self::SEQUEL)
    }

    /// Whether a reader that does not know this kind may skip it.
    pub const fn is_optional(self) -> bool {
        self.0 & 0x40 != 0
    }
}

/// What a frame says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// What the body holds.
    pub kind: Kind,
    /// The number of frames before this one in its log.
    pub position: u64,
    /// Which run of the writer wrote it.
    pub boot: u32,
}

/// Mixed into each checksum, so that the frames of one log never pass as another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u32);

impl Key {
    /// The key of header frames, which must verify before anything is known.
    pub const HEADER: Self = Self(0);

    /// The key that a frame of this log is checked with.
    pub const fn for_kind(self, kind: Kind) -> Self {
        if kind.is_header() || matches!(kind, Kind::SECTOR) { Self::HEADER } else { self }
    }

    /// The key of a log. Two generations of one device never share it.
    pub fn of(device: &[u8], generation: u32) -> Self {
        Self(Plain.crc32(Plain.crc32(0, device), &generation.to_le_bytes()))
    }
}
