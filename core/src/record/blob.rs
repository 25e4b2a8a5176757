//! Values that need not fit in RAM.

use super::{Entries, FieldType, FromLeaves, Leaves, Place, RowError, Shred};
use crate::schema::Field;

/// A field that stands for a large binary value, which travels in pieces outside the row's block.
/// Get one from [`BlobWriter::finish`](crate::writer::BlobWriter::finish).
#[derive(Clone, Copy, Debug)]
pub struct Blob {
    /// Which of the values of its boot this is.
    pub number: u32,
    /// The value's length.
    pub len: u32,
    /// The fingerprint of the stream that it was written for. One that is read back has none.
    pub(crate) owner: u32,
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.to_bits() == other.to_bits()
    }
}

impl Eq for Blob {}

impl Blob {
    /// The blob that a column's number stands for.
    pub const fn from_bits(bits: u64) -> Self {
        Self { number: (bits >> 32) as u32, len: bits as u32, owner: 0 }
    }

    /// The number that a column holds for the blob.
    pub const fn to_bits(self) -> u64 {
        (self.number as u64) << 32 | self.len as u64
    }
}

impl Shred for Blob {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        leaves.blob(at, *self);
    }
}

impl FieldType for Blob {
    const FIELD: Field<'static> = Field::blob("");
}

impl<'a> FromLeaves<'a> for Blob {
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        entries.number(at).map(Self::from_bits)
    }
}
