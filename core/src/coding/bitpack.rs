//! Integers of a fixed width from 0 to 32 bits, least significant bit first, as in Parquet.
//!
//! ```
//! use siltlog_core::coding::bitpack;
//!
//! let mut bytes = [0; bitpack::packed_len(8, 3)];
//! bitpack::pack(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut bytes)?;
//! assert_eq!(bytes, [0x88, 0xc6, 0xfa]);
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

use super::Error;
use super::cursor::{Bits, Sink};

/// The bytes that `count` values of `width` bits take.
#[inline]
pub const fn packed_len(count: usize, width: u32) -> usize {
    count / 8 * width as usize + (count % 8 * width as usize).div_ceil(8)
}

/// The bits needed to hold `max`.
#[inline]
pub const fn width_of(max: u32) -> u32 {
    32 - max.leading_zeros()
}

/// Packs `values` and returns the length written. A value wider than `width` is invalid.
pub fn pack(values: &[u32], width: u32, out: &mut [u8]) -> Result<usize, Error> {
    check_width(values, width)?;
    let mut sink = Sink::new(out);
    sink.pack(values, width);
    sink.finish()
}

/// Fills `out` and returns the length read.
pub fn unpack(input: &[u8], width: u32, out: &mut [u32]) -> Result<usize, Error> {
    check_width(&[], width)?;
    let len = packed_len(out.len(), width);
    let mut bytes = input.get(..len).ok_or(Error::Truncated)?.iter();
    let (mut bits, mut filled) = (0u64, 0);
    for value in out {
        while filled < width {
            bits |= u64::from(bytes.next().copied().unwrap_or(0)) << filled;
            filled += 8;
        }
        *value = bits as u32 & mask(width);
        bits >>= width;
        filled -= width;
    }
    Ok(len)
}

pub(crate) fn check_width(values: &[u32], width: u32) -> Result<(), Error> {
    let fits = width <= 32 && values.iter().all(|&value| value <= mask(width));
    if fits { Ok(()) } else { Err(Error::Invalid) }
}

#[inline]
pub(crate) const fn mask(width: u32) -> u32 {
    !u32::MAX.unbounded_shl(width)
}

impl Sink<'_> {
    /// Packs the low `width` bits of each value.
    #[inline(never)]
    pub fn pack(&mut self, values: &[u32], width: u32) {
        if width == 0 {
            return;
        }
        let (mut bits, mask) = (Bits::default(), mask(width));
        for value in values {
            bits.put(self, value & mask, width);
        }
        bits.flush(self);
    }
}
