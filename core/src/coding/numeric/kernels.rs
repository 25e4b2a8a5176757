//! The decoder's hot loops, in their plain form.

use super::series::unzigzag;
use super::{GROUP, MAX_UNARY_BITS, Predictor, Series};
use crate::coding::{Error, Plain, bitpack};

/// The hot loops of the numeric decoder. The provided methods define what each must do; a host
/// overrides them with vector twins. Whatever a kernel leaves past `count` is ignored.
pub trait GroupKernels: Copy {
    /// Unpacks `count` values of 1 to 32 bits. `input` holds at least those.
    #[inline]
    fn unpack(self, input: &[u8], width: u32, count: usize, out: &mut [u32; GROUP]) {
        let unpacked = bitpack::unpack(input, width, &mut out[..count]);
        debug_assert!(unpacked.is_ok());
    }

    /// Reads `count` unary codes (zeros ended by a one), adds each to a value above its `low`
    /// bits, and returns the bytes read. `count` is at least 1.
    #[inline]
    fn add_unary(
        self,
        input: &[u8],
        low: u32,
        count: usize,
        values: &mut [u32; GROUP],
    ) -> Result<usize, Error> {
        let mut at = 0;
        for value in &mut values[..count] {
            let start = at;
            while at < MAX_UNARY_BITS
                && input.get(at as usize / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 0)
            {
                at += 1;
            }
            if at == MAX_UNARY_BITS || at as usize / 8 == input.len() {
                return Err(Error::Invalid);
            }
            *value |= (at - start) << low;
            at += 1;
        }
        Ok(at.div_ceil(8) as usize)
    }

    /// Turns zigzagged residuals into values, and updates the last term and delta of `series`.
    #[inline]
    fn rebuild(self, series: &mut Series, predictor: Predictor, values: &mut [u32; GROUP]) {
        for value in values {
            let expected = match predictor {
                Predictor::Level => series.level,
                Predictor::Delta => series.last,
                Predictor::Step => series.last.wrapping_add(series.step),
                Predictor::DeltaOfDelta => series.last.wrapping_add(series.delta),
            };
            let term = expected.wrapping_add(unzigzag(*value));
            (series.last, series.delta) = (term, term.wrapping_sub(series.last));
            *value = series.last_value();
        }
    }
}

impl GroupKernels for Plain {}
