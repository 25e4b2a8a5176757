//! The shapes that a group's residuals are stored in, and the choice among them.

use super::{GROUP, GroupKernels};
use crate::coding::cursor::{Bits, Sink, Source};
use crate::coding::{Error, bitpack};

/// Shapes up to this one are bit-packed at that width.
const MAX_PACKED: u8 = 24;
const PACKED_32: u8 = 25;
/// Rice codes; one more for each low bit.
const RICE: u8 = 26;
const LAST_RICE: u8 = 53;
/// A bit for each residual that is not zero, then those alone, less one, in another shape.
const MASKED: u8 = 54;
/// A list of outliers by position, then the group with zeros in their place, in another shape.
const PATCHED: u8 = 55;

/// The longest that the unary part of a group of Rice codes may be.
pub const MAX_UNARY_BITS: u32 = 96;

/// Sums over residuals, from which the size of each shape follows.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    sum: u64,
    union: u32,
    nonzero: u32,
}

impl Tally {
    /// That of a group, summed in 32-bit lanes.
    #[inline(always)]
    pub fn of(residuals: &[u32]) -> Self {
        let (mut low, mut high, mut union, mut zeros) = (0u32, 0u32, 0, 0);
        for &residual in residuals {
            (low, high) = (low.wrapping_add(residual), high.wrapping_add(residual >> 16));
            (union, zeros) = (union | residual, zeros + u32::from(residual == 0));
        }
        Self {
            sum: (u64::from(high) << 16) + u64::from(low.wrapping_sub(high << 16)),
            union,
            nonzero: residuals.len() as u32 - zeros,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, residual: u32) {
        self.sum += u64::from(residual);
        self.union |= residual;
        self.nonzero += u32::from(residual != 0);
    }

    /// The floor of the logarithm of the mean.
    #[inline]
    fn mean_bits(&self, count: u32) -> u32 {
        // In 32 bits, which devices divide in one instruction.
        let (sum, shift) =
            u32::try_from(self.sum).map_or(((self.sum >> 5) as u32, 5), |sum| (sum, 0));
        (sum.checked_div(count).unwrap_or(0) | 1).ilog2() + shift
    }

    /// The better of packing and Rice codes for `count` residuals, and about how many bits it takes.
    #[inline(never)]
    fn dense(&self, count: u32) -> (u8, u32) {
        let width = bitpack::width_of(self.union);
        let (shape, bits) = if width <= MAX_PACKED.into() {
            (width as u8, width * count)
        } else {
            (PACKED_32, 32 * count)
        };
        // No unary code is longer than 16 bits, and all together stay under 96.
        let low = self.mean_bits(count).max(width.saturating_sub(4));
        let rounding = if low == 0 { 0 } else { count * 3 / 8 };
        let rice_bits = count * (low + 1) + (self.sum >> (low & 31)) as u32 - rounding + 4;
        if rice_bits < bits && low <= (LAST_RICE - RICE).into() {
            (RICE + low as u8, rice_bits)
        } else {
            (shape, bits)
        }
    }
}

enum Form {
    Dense,
    Masked,
    /// Residuals from this one up are outliers.
    Patched(u32),
}

/// How a group's residuals will be stored.
pub struct Plan {
    form: Form,
    shape: u8,
    /// An estimate of the size.
    pub bits: u32,
}

impl Plan {
    #[inline]
    pub fn new(residuals: &[u32], tally: Tally) -> Self {
        let count = residuals.len() as u32;
        let (shape, bits) = tally.dense(count);
        let mut best = Self { form: Form::Dense, shape, bits };
        if tally.nonzero == 0 {
            return best;
        }
        let mut consider = |form, (shape, bits): (u8, u32), extra: u32| {
            if bits + extra < best.bits {
                best = Self { form, shape, bits: bits + extra };
            }
        };
        if tally.nonzero <= count * 3 / 4 {
            let sum = tally.sum - u64::from(tally.nonzero);
            consider(Form::Masked, Tally { sum, ..tally }.dense(tally.nonzero), 12 + count);
        }
        let mean_bits = tally.mean_bits(count);
        let few = tally.nonzero <= 4;
        if few || bitpack::width_of(tally.union) > mean_bits + 3 {
            let least = if few { 1 } else { 2 << mean_bits };
            let (mut rest, mut extra) = (Tally::default(), 8);
            for &residual in residuals {
                if residual < least {
                    rest.add(residual);
                } else {
                    extra += (bitpack::width_of(residual - 1) + 12) * 37 / 256 * 8
                        + 8 * u32::from(residual == 1);
                }
            }
            consider(Form::Patched(least), rest.dense(count), extra);
        }
        best
    }

    /// Writes the group's header and its residuals, and leaves scratch in their place.
    #[inline]
    pub fn write(&self, predictor: u8, mut residuals: &mut [u32], sink: &mut Sink) {
        match self.form {
            Form::Dense => sink.byte(self.shape << 2 | predictor),
            Form::Masked => {
                sink.byte(MASKED << 2 | predictor);
                let (mut mask, mut kept) = (0u32, 0);
                for index in 0..residuals.len() {
                    if let (Some(less), Some(slot)) =
                        (residuals[index].checked_sub(1), residuals.get_mut(kept))
                    {
                        *slot = less;
                        mask |= 1 << index;
                        kept += 1;
                    }
                }
                sink.little_endian(mask.into(), residuals.len().div_ceil(8));
                sink.byte(self.shape);
                residuals = residuals.get_mut(..kept).unwrap_or_default();
            }
            Form::Patched(least) => {
                sink.byte(PATCHED << 2 | predictor);
                let last = residuals.iter().rposition(|&residual| residual >= least);
                for (index, residual) in residuals.iter_mut().enumerate() {
                    if *residual >= least {
                        let more = u64::from(Some(index) != last);
                        sink.vint(u64::from(*residual - 1) << 6 | more << 5 | index as u64);
                        *residual = 0;
                    }
                }
                sink.byte(self.shape);
            }
        }
        match self.shape {
            ..=MAX_PACKED => sink.pack(residuals, self.shape.into()),
            PACKED_32 => sink.pack(residuals, 32),
            rice => {
                let low = u32::from(rice - RICE);
                sink.pack(residuals, low);
                let mut bits = Bits::default();
                let (pairs, odd) = residuals.as_chunks();
                for [first, second] in pairs {
                    let (first, second) = (first >> low, second >> low);
                    bits.put(sink, (2 << second | 1) << first, first + second + 2);
                }
                if let [last] = odd {
                    bits.put(sink, 1 << (last >> low), (last >> low) + 1);
                }
                bits.flush(sink);
            }
        }
    }
}

/// Reads `count` residuals into `out`, which holds zeros. Those past `count` are arbitrary.
#[inline(always)]
pub fn decode(
    kernels: impl GroupKernels,
    mut shape: u8,
    source: &mut Source,
    mut count: usize,
    out: &mut [u32; GROUP],
) -> Result<(), Error> {
    let (form, mut patches, mut mask) = (shape, *source, 0);
    if form == MASKED {
        mask = source.little_endian(count.div_ceil(8))? as u32;
        if mask > bitpack::mask(count as u32) || mask == 0 {
            return Err(Error::Invalid);
        }
        count = mask.count_ones() as usize;
        shape = source.byte()?;
    } else if form == PATCHED {
        while source.vint::<u64>()? & 1 << 5 != 0 {}
        shape = source.byte()?;
    }

    let width = match shape {
        ..=MAX_PACKED => shape,
        PACKED_32 => 32,
        RICE..=LAST_RICE => shape - RICE,
        _ => return Err(Error::Invalid),
    };
    if width > 0 {
        let packed = source.0;
        source.take(bitpack::packed_len(count, width.into()))?;
        kernels.unpack(packed, width.into(), count, out);
    }
    if shape >= RICE {
        let len = kernels.add_unary(source.0, width.into(), count, out)?;
        source.take(len)?;
    }

    if form == MASKED {
        let kept = core::mem::replace(out, [0; GROUP]);
        for less in &kept[..count] {
            out[mask.trailing_zeros() as usize % GROUP] = less.wrapping_add(1);
            mask &= mask - 1;
        }
    } else if form == PATCHED {
        loop {
            let patch: u64 = patches.vint()?;
            let residual = u32::try_from((patch >> 6) + 1).map_err(|_| Error::Invalid)?;
            *out[..count].get_mut(patch as usize % GROUP).ok_or(Error::Invalid)? = residual;
            if patch & 1 << 5 == 0 {
                break;
            }
        }
    }
    Ok(())
}
