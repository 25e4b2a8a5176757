//! Statistics and bloom frames: what a reader can learn of a block's values without decoding it.

use super::ContentError;
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source};
use crate::coding::numeric::NumberType;

const SIGN: u64 = 1 << 63;

fn infinity(ty: NumberType) -> u64 {
    if ty == NumberType::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() }
}

/// The least and the greatest *rank* of some values. Ranks are in the order of their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranks {
    /// The least.
    pub least: u64,
    /// The greatest. If it is below the least, there are no values.
    pub most: u64,
}

impl Ranks {
    /// Those of no values.
    pub const NONE: Self = Self { least: u64::MAX, most: 0 };

    /// The rank of the number with these bits. NaN has none, and the two zeros have the same.
    #[inline]
    pub fn of_number(ty: NumberType, bits: u64) -> Option<u64> {
        let sign = SIGN >> (64 - 8 * ty.size());
        if !ty.is_float() {
            return Some(if ty.is_signed() { bits ^ sign } else { bits });
        }
        let (size, infinity) = (bits & !sign, infinity(ty));
        (size <= infinity).then(|| if bits & sign == 0 { sign + size } else { sign - size })
    }

    /// The bits of the number that has a rank, or for one below all floats, of the least.
    pub fn to_bits(ty: NumberType, rank: u64) -> u64 {
        let sign = SIGN >> (64 - 8 * ty.size());
        match (ty.is_float(), rank.checked_sub(sign)) {
            (true, Some(size)) => size,
            (true, None) => (sign - rank).min(infinity(ty)) | sign,
            _ => rank ^ if ty.is_signed() { sign } else { 0 },
        }
    }

    /// The rank of a string or bytes, which all that start with the same eight bytes share.
    pub fn of_bytes(bytes: &[u8]) -> u64 {
        (0..8).fold(0, |rank, index| rank << 8 | u64::from(bytes.get(index).copied().unwrap_or(0)))
    }

    /// The ranks of the values of both.
    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// No values are written as the one rank zero, which only makes a reader look.
    pub(crate) fn write(self, sink: &mut Sink) {
        sink.vint(self.least.min(self.most));
        sink.vint(self.most.saturating_sub(self.least));
    }

    pub(super) fn parse(source: &mut Source) -> Result<Self, Error> {
        let least = source.wide_vint()?;
        Ok(Self { least, most: least.checked_add(source.wide_vint()?).ok_or(Error::Invalid)? })
    }
}

/// What one column of a block holds.
#[derive(Clone, Copy, Debug)]
pub struct ColumnStatistics {
    /// Which column.
    pub column: usize,
    /// How many of the rows are not null there.
    pub values: u64,
    /// Their ranks.
    pub ranks: Ranks,
}

impl ColumnStatistics {
    pub(crate) const MAX_LEN: usize = 2 + 5 + 20;

    pub(crate) fn write(&self, sink: &mut Sink) {
        sink.vint(self.column as u64);
        sink.vint(self.values);
        self.ranks.write(sink);
    }
}

/// The statistics of the block that comes next in its stream.
#[derive(Clone, Copy, Debug)]
pub struct Statistics<'a> {
    /// The number of its schema.
    pub schema: u32,
    /// Its first row.
    pub first_row: u64,
    columns: Source<'a>,
}

impl<'a> Statistics<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        Ok(Self { schema: source.vint()?, first_row: source.vint()?, columns: source })
    }

    /// The columns that have any.
    pub fn columns(&self) -> impl Iterator<Item = ColumnStatistics> + use<'a> {
        let mut source = self.columns;
        core::iter::from_fn(move || {
            Some(ColumnStatistics {
                column: source.vint().ok()?,
                values: source.vint().ok()?,
                ranks: Ranks::parse(&mut source).ok()?,
            })
        })
    }
}

/// A filter of the keys of the block that comes next in its stream.
#[derive(Clone, Copy, Debug)]
pub struct Bloom<'a> {
    /// The number of its schema.
    pub schema: u32,
    /// Its first row.
    pub first_row: u64,
    /// The column of the keys.
    pub column: usize,
    /// The filter, for [`may_hold`](Self::may_hold).
    pub bits: &'a [u8],
}

impl<'a> Bloom<'a> {
    /// With this many bits set for each key, five keys in six bytes give 1% false hits.
    const PROBES: u32 = 7;

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        Ok(Self {
            schema: source.vint()?,
            first_row: source.vint()?,
            column: source.vint()?,
            bits: source.0,
        })
    }

    /// How many keys a filter of so many bytes is for.
    pub(crate) const fn capacity(len: usize) -> usize {
        len * 5 / 6
    }

    /// The hash of a number that has this rank.
    #[inline]
    pub fn hash_rank(rank: u64) -> u64 {
        let mixed = rank.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// The hash of a string or bytes.
    pub fn hash_bytes(bytes: &[u8]) -> u64 {
        bytes.chunks(8).fold(Self::hash_rank(bytes.len() as u64), |hash, chunk| {
            Self::hash_rank(hash ^ Ranks::of_bytes(chunk))
        })
    }

    /// The byte and the bit of each probe. A filter can be folded to any length that divides its own.
    #[inline]
    fn probes(len: usize, hash: u64) -> impl Iterator<Item = (usize, u8)> {
        (0..Self::PROBES).map(move |probe| {
            let bit = (hash as u32).wrapping_add(probe.wrapping_mul((hash >> 32) as u32));
            (((bit >> 3) as usize).checked_rem(len).unwrap_or(0), 1 << (bit & 7))
        })
    }

    /// Adds a key, and says whether that changed the filter.
    pub(crate) fn insert(bits: &mut [u8], hash: u64) -> bool {
        Self::probes(bits.len(), hash).fold(false, |is_new, (byte, bit)| {
            bits.get_mut(byte).is_some_and(|byte| core::mem::replace(byte, *byte | bit) & bit == 0)
                | is_new
        })
    }

    /// Whether the key of this hash may have been added.
    pub fn may_hold(bits: &[u8], hash: u64) -> bool {
        Self::probes(bits.len(), hash)
            .all(|(byte, bit)| bits.get(byte).is_none_or(|byte| byte & bit != 0))
    }
}
