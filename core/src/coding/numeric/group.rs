//! One group of values: how it becomes one or two series of 32-bit integers, and back.

use super::decimal::{self, Float};
use super::series::Series;
use super::{GROUP, GroupKernels, Number, NumberType, Planner};
use crate::coding::cursor::{Sink, Source, copy};
use crate::coding::{Error, vint};

/// Start afresh from a base value. One more for each exponent, from 0, where floats are decimals.
const RESTART: u8 = 0xe0;
const LAST_RESTART: u8 = RESTART + 1 + decimal::MAX_EXPONENT as u8;
/// Floats that are not decimals, given by position and bits.
const EXCEPTIONS: u8 = 0xf4;
/// The upper halves of 64-bit values.
const HIGH: u8 = 0xf5;
/// The values as they are.
const PLAIN: u8 = 0xf6;

/// The most bytes that a group takes.
pub const MAX_GROUP_LEN: usize = 1 + 8 * GROUP;

/// What a group leaves for the next. Encoder and decoder keep it in step.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "log", derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct State {
    low: Series,
    /// The upper half of the last value.
    high: u32,
    /// The last restart code, or zero before the first.
    restart: u32,
}

/// Writes the group whose plain bytes are given. Firmware links only those that it refers to.
pub type GroupEncoder = fn(&mut State, NumberType, &[u8], &mut Sink);

#[inline]
pub const fn encoder(ty: NumberType, planner: Planner) -> GroupEncoder {
    #[inline]
    const fn planned<const THOROUGH: bool>(ty: NumberType) -> GroupEncoder {
        match ty {
            NumberType::F32 => encode_floats::<f32, THOROUGH>,
            NumberType::F64 => encode_floats::<f64, THOROUGH>,
            NumberType::U64 | NumberType::I64 => encode_wide::<THOROUGH>,
            _ => encode_narrow::<THOROUGH>,
        }
    }
    match planner {
        Planner::Quick => planned::<false>(ty),
        Planner::Thorough => planned::<true>(ty),
    }
}

/// Encodes a group into `scratch`, in at most one byte more than `plain`.
#[inline]
pub fn encode_group<'a>(
    encoder: GroupEncoder,
    state: &mut State,
    ty: NumberType,
    plain: &[u8],
    scratch: &'a mut [u8; MAX_GROUP_LEN],
) -> &'a [u8] {
    let before = *state;
    let mut sink = Sink::new(scratch);
    encoder(state, ty, plain, &mut sink);
    let mut len = sink.len;
    if len > plain.len() + 1 {
        *state = before;
        scratch[0] = PLAIN;
        len = 1 + copy(plain, &mut scratch[1..]);
    }
    scratch.get(..len).unwrap_or_default()
}

fn encode_narrow<const THOROUGH: bool>(
    state: &mut State,
    ty: NumberType,
    plain: &[u8],
    sink: &mut Sink,
) {
    #[inline(always)]
    fn load<const N: usize>(
        plain: &[u8],
        low: &mut [u32],
        widen: impl Fn([u8; N]) -> u32,
    ) -> usize {
        low.iter_mut().zip(plain.as_chunks().0).map(|(low, &bytes)| *low = widen(bytes)).count()
    }
    let mut low = [0; GROUP];
    let count = match ty {
        NumberType::I8 => load(plain, &mut low, |bytes| i8::from_le_bytes(bytes) as u32),
        NumberType::I16 => load(plain, &mut low, |bytes| i16::from_le_bytes(bytes) as u32),
        NumberType::U16 => load(plain, &mut low, |bytes| u16::from_le_bytes(bytes).into()),
        NumberType::Bool | NumberType::U8 => load(plain, &mut low, |[byte]| byte.into()),
        _ => load(plain, &mut low, u32::from_le_bytes),
    };
    state.restart(RESTART, &low, None, count, sink);
    state.low.encode::<THOROUGH>(&mut low, count, sink);
}

fn encode_wide<const THOROUGH: bool>(
    state: &mut State,
    _: NumberType,
    plain: &[u8],
    sink: &mut Sink,
) {
    let (mut low, mut high) = ([0; GROUP], [0; GROUP]);
    let values = plain.as_chunks().0;
    for ((low, high), &bytes) in low.iter_mut().zip(&mut high).zip(values) {
        let value = u64::from_le_bytes(bytes);
        (*low, *high) = (value as u32, (value >> 32) as u32);
    }
    state.restart(RESTART, &low, Some(&high), values.len(), sink);
    state.encode_high::<THOROUGH>(&low, &mut high, values.len(), sink);
    state.low.encode::<THOROUGH>(&mut low, values.len(), sink);
}

fn encode_floats<F: Float, const THOROUGH: bool>(
    state: &mut State,
    _: NumberType,
    plain: &[u8],
    sink: &mut Sink,
) {
    let (wide, count) = (size_of::<F>() == 8, plain.len() / size_of::<F>());
    let (mut low, mut high) = ([0; GROUP], [0; GROUP]);
    let (exponent, exceptions) =
        decimal::to_integers::<F>(plain, state.exponent(), |i, integer| {
            low[i % GROUP] = integer as u32;
            if wide {
                high[i % GROUP] = (integer >> 32) as u32;
            }
        });
    let restart = RESTART + exponent.map_or(0, |exponent| exponent as u8 + 1);
    state.restart(restart, &low, wide.then_some(&high), count, sink);
    if exceptions != 0 {
        sink.byte(EXCEPTIONS);
        sink.byte(exceptions.count_ones() as u8);
        for (index, bytes) in plain.chunks_exact(size_of::<F>()).enumerate().take(GROUP) {
            if exceptions >> index & 1 == 1 {
                sink.byte(index as u8);
                sink.bytes(bytes);
            }
        }
    }
    if wide {
        state.encode_high::<THOROUGH>(&low, &mut high, count, sink);
    }
    state.low.encode::<THOROUGH>(&mut low, count, sink);
}

#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The 64-bit value nearest to `last` that has these low bits.
#[inline(always)]
fn nearest(last: u64, low: u32) -> u64 {
    last.wrapping_add(low.wrapping_sub(last as u32) as i32 as u64)
}

impl State {
    fn starting_at(restart: u8, base: u64) -> Self {
        Self {
            low: Series::starting_at(base as u32),
            high: (base >> 32) as u32,
            restart: restart.into(),
        }
    }

    #[inline]
    fn exponent(&self) -> Option<u32> {
        self.restart.checked_sub(u32::from(RESTART) + 1)
    }

    #[inline]
    fn last(&self) -> u64 {
        join(self.low.last_value(), self.high)
    }

    #[inline]
    fn restart(
        &mut self,
        code: u8,
        low: &[u32; GROUP],
        high: Option<&[u32; GROUP]>,
        count: usize,
        sink: &mut Sink,
    ) {
        if self.restart == u32::from(code) {
            return;
        }
        let value = |i: usize| high.map_or(low[i] as i32 as u64, |high| join(low[i], high[i]));
        // One step back from the first value, so that the first delta is like those after it.
        let second = if count > 2 { value(1) } else { value(0) };
        let base = value(0).wrapping_mul(2).wrapping_sub(second);
        let base = if high.is_some() { base as i64 } else { (base as i32).into() };
        sink.byte(code);
        sink.vint(vint::zigzag(base));
        *self = Self::starting_at(code, base as u64);
    }

    /// Writes the upper halves, unless all values are near enough to the last to imply them.
    fn encode_high<const THOROUGH: bool>(
        &mut self,
        low: &[u32; GROUP],
        high: &mut [u32; GROUP],
        count: usize,
        sink: &mut Sink,
    ) {
        let (last, mut series) = (self.last(), Series::starting_at(self.high));
        self.high = high[GROUP - 1];
        let mut values = low.iter().zip(&*high).take(count);
        if !values.all(|(&low, &high)| nearest(last, low) == join(low, high)) {
            sink.byte(HIGH);
            series.encode::<THOROUGH>(high, count, sink);
        }
    }

    /// Reads a group of `count` values. The rest of `out` is overwritten too.
    #[inline(always)]
    pub fn decode<T: Number>(
        &mut self,
        kernels: impl GroupKernels,
        source: &mut Source,
        count: usize,
        out: &mut [T; GROUP],
    ) -> Result<(), Error> {
        let size = size_of::<T>();
        let mut code = source.byte()?;
        let mut exceptions: &[u8] = &[];
        if code >= RESTART {
            if code == PLAIN {
                for (value, bytes) in
                    out.iter_mut().zip(source.take(count * size)?.chunks_exact(size))
                {
                    *value = T::from_low_bits(Source(bytes).little_endian(size)?);
                }
                return Ok(());
            }
            if code <= LAST_RESTART {
                *self = Self::starting_at(code, vint::unzigzag(source.vint()?) as u64);
                if self.exponent().is_some_and(|exponent| !decimal::allows(T::TYPE, exponent)) {
                    return Err(Error::Invalid);
                }
                code = source.byte()?;
            }
            if code == EXCEPTIONS && T::TYPE.is_float() {
                let count = usize::from(source.byte()?);
                exceptions = source.take(count * (1 + size))?;
                code = source.byte()?;
            }
        }
        if self.restart == 0 {
            return Err(Error::Invalid);
        }

        let last = self.last();
        if size == 8 && code == HIGH {
            let code = source.byte()?;
            let high = Series::starting_at(self.high).decode(kernels, code, source, count)?;
            let low = self.low.decode(kernels, source.byte()?, source, count)?;
            self.high = high[GROUP - 1];
            decimal::from_integers(self.exponent(), |i| join(low[i], high[i]), out);
        } else {
            let low = self.low.decode(kernels, code, source, count)?;
            self.high = (nearest(last, low[GROUP - 1]) >> 32) as u32;
            let integer = |i: usize| if size == 8 { nearest(last, low[i]) } else { low[i].into() };
            decimal::from_integers(self.exponent(), integer, out);
        }

        let mut exceptions = Source(exceptions);
        while let Ok(index) = exceptions.byte() {
            let value = out[..count].get_mut(usize::from(index)).ok_or(Error::Invalid)?;
            *value = T::from_low_bits(exceptions.little_endian(size)?);
        }
        Ok(())
    }
}
