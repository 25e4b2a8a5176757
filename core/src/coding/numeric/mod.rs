//! Numbers in groups of 32: predicted from their neighbours, with the residuals packed.
//!
//! Floats that are exact decimals are coded as integers, and common factors are divided out.
//! Every value comes back to the bit. `docs/format.md` gives the bytes.
//!
//! ```
//! use siltlog_core::coding::{Plain, numeric};
//!
//! let volts: [f32; 64] = core::array::from_fn(|i| (330 - i / 8) as f32 / 100.0);
//! let mut bytes = [0; numeric::max_encoded_len::<f32>(64)];
//! let len = numeric::encode(numeric::Planner::Quick, &volts, &mut bytes)?;
//! assert!(len < 24);
//!
//! let mut back = [0.0; 64];
//! numeric::decode(Plain, &bytes[..len], &mut back)?;
//! assert_eq!(back, volts);
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

mod decimal;
mod group;
mod inspect;
mod kernels;
mod number;
mod planner;
mod residuals;
mod series;

pub(crate) use group::{GroupEncoder, State};
pub use inspect::{Coding, inspect};
pub use kernels::GroupKernels;
pub use number::{Number, NumberType};
pub use residuals::MAX_UNARY_BITS;
pub use series::{Predictor, Series};

use super::Error;
use super::cursor::{Sink, Source, copy};

/// The values in a group. Only the last group of a sequence may have fewer.
pub const GROUP: usize = 32;

/// How hard an encoder looks for the smallest coding. Every decoder reads the output of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Planner {
    /// Picks a predictor from one pass over the group: for devices.
    Quick,
    /// Tries every predictor: for desktops.
    Thorough,
}

/// The most bytes that `count` values take.
pub const fn max_encoded_len<T: Number>(count: usize) -> usize {
    count * size_of::<T>() + count.div_ceil(GROUP)
}

/// Encodes `values` and returns the length written.
#[inline]
pub fn encode<T: Number>(planner: Planner, values: &[T], out: &mut [u8]) -> Result<usize, Error> {
    let encoder = group::encoder(T::TYPE, planner);
    let (mut state, mut sink) = (State::default(), Sink::new(out));
    // A group is coded after the last two bytes written, as it may add to a run that they end with.
    let mut buffer = [0; 2 + 8 * GROUP + 1];
    for group in values.chunks(GROUP) {
        let kept = sink.len.min(2);
        sink.len -= kept;
        let (before, bytes) = buffer.split_at_mut(kept);
        copy(sink.buffer.get(sink.len..).unwrap_or_default(), before);
        for (value, bytes) in group.iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
            value.write(bytes);
        }
        let len = encoder(
            &mut state,
            T::TYPE,
            bytes.get_mut(..=size_of_val(group)).unwrap_or_default(),
            0,
        );
        let len = state.fold(buffer.get_mut(..kept + len).unwrap_or_default(), len);
        sink.bytes(buffer.get(..len).unwrap_or_default());
    }
    sink.finish()
}

/// Fills `out`, which must be as long as the sequence that was encoded, and returns the length
/// read. Vector kernels run faster when `input` goes on for some bytes after the sequence.
#[inline(always)]
pub fn decode<T: Number>(
    kernels: impl GroupKernels,
    input: &[u8],
    out: &mut [T],
) -> Result<usize, Error> {
    let (mut state, mut source) = (State::default(), Source(input));

    for values in out.chunks_mut(GROUP) {
        state.decode(kernels, &mut source, values)?;
    }
    Ok(input.len() - source.0.len())
}

#[cfg(feature = "log")]
pub(crate) use group::encoder as group_encoder;
