//! Finding out how numbers were coded, for those who wonder what fills their flash.

use core::cell::Cell;

use super::{GROUP, GroupKernels, Number, Predictor, Series, State};
use crate::coding::Error;
use crate::coding::cursor::Source;

/// How a group of numbers is coded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coding {
    /// Unless the values are stored as they are.
    pub predictor: Option<Predictor>,
    /// Whether the residuals are Rice codes, rather than bit-packed.
    pub is_rice: bool,
    /// Whether the predictor leaves no residuals at all.
    pub is_exact: bool,
    /// The decimal places, of floats that are coded as integers.
    pub decimals: Option<u32>,
}

/// Kernels that note which of them are called.
#[derive(Clone, Copy)]
struct Watching<'a, K>(K, &'a Cell<Coding>);

impl<K: GroupKernels> GroupKernels for Watching<'_, K> {
    fn unpack(self, input: &[u8], width: u32, count: usize, out: &mut [u32; GROUP]) {
        self.0.unpack(input, width, count, out)
    }

    fn add_unary(
        self,
        input: &[u8],
        low: u32,
        count: usize,
        values: &mut [u32; GROUP],
    ) -> Result<usize, Error> {
        self.1.set(Coding { is_rice: true, ..self.1.get() });
        self.0.add_unary(input, low, count, values)
    }

    fn rebuild(self, series: &mut Series, predictor: Predictor, values: &mut [u32; GROUP]) {
        self.1.set(Coding {
            predictor: Some(predictor),
            is_exact: *values == [0; GROUP],
            ..self.1.get()
        });
        self.0.rebuild(series, predictor, values)
    }
}

/// Tells `visit` the coding of each group in a sequence of `count` values, and how many it has.
pub fn inspect<T: Number>(
    kernels: impl GroupKernels,
    input: &[u8],
    count: usize,
    mut visit: impl FnMut(Coding, usize),
) -> Result<(), Error> {
    let (mut state, mut source, mut values) =
        (State::default(), Source(input), [T::from_low_bits(0); GROUP]);
    for first in (0..count).step_by(GROUP) {
        let (coding, len) = (Cell::default(), GROUP.min(count - first));
        state.decode(Watching(kernels, &coding), &mut source, &mut values[..len])?;
        visit(Coding { decimals: state.exponent(), ..coding.get() }, len);
    }
    Ok(())
}
