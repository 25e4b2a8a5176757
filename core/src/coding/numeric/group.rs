//! One group of values: how it becomes one or two series of 32-bit integers, and back.

use super::decimal::{self, Float};
use super::planner::Habit;
use super::series::Series;
use super::{GROUP, GroupKernels, Number, NumberType, Planner};
use crate::coding::cursor::{Sink, Source, copy, shift};
use crate::coding::{Error, vint};

/// Start afresh from a base value. One more for each exponent, from 0, where floats are decimals.
const RESTART: u8 = 0xe0;
const LAST_RESTART: u8 = RESTART + 1 + decimal::MAX_EXPONENT as u8;
/// Floats that are not decimals, given by position and bits.
const EXCEPTIONS: u8 = 0xf4;
/// The upper halves of 64-bit values.
const HIGH: u8 = 0xf5;
/// The values as they are. The next group restarts.
const PLAIN: u8 = 0xf6;
/// The group before, which was only a header, comes again this many times.
const REPEAT: u8 = 0xfa;

/// What a group leaves for the next. Encoder and decoder keep it in step.
#[derive(Clone, Copy, Default)]

pub struct State {
    low: Series,
    /// The upper half of the last value.
    high: u32,
    /// The last restart code, or zero before the first.
    restart: u8,
    habit: Habit,
    /// The last group that was only a header; and how often an encoder has seen it in a row, or a
    /// decoder is still to repeat it.
    bare: u8,
    run: u8,
}

/// Codes the plain values that lie in `bytes` from an offset up to the last byte, which is spare.
/// The group goes to the front, and its length is returned. Firmware links only the encoders that
/// it refers to.
pub type GroupEncoder = fn(&mut State, NumberType, bytes: &mut [u8], offset: usize) -> usize;

#[inline]
pub const fn encoder(ty: NumberType, planner: Planner) -> GroupEncoder {
    #[inline]
    const fn planned<const THOROUGH: bool>(ty: NumberType) -> GroupEncoder {
        match ty {
            NumberType::F32 => |state, _, bytes, at| {
                in_place::<NARROW>(state, bytes, at, encode_floats::<f32, THOROUGH>)
            },
            NumberType::F64 => |state, _, bytes, at| {
                in_place::<WIDE>(state, bytes, at, encode_floats::<f64, THOROUGH>)
            },
            NumberType::U64 | NumberType::I64 => {
                |state, _, bytes, at| in_place::<WIDE>(state, bytes, at, encode_wide::<THOROUGH>)
            }
            _ => |state, ty, bytes, at| {
                in_place::<NARROW>(state, bytes, at, |state, plain, sink| {
                    encode_narrow::<THOROUGH>(state, ty, plain, sink)
                })
            },
        }
    }
    match planner {
        Planner::Quick => planned::<false>(ty),
        Planner::Thorough => planned::<true>(ty),
    }
}

/// The most that a group of 32-bit and of 64-bit values takes.
const NARROW: usize = 1 + 4 * GROUP;
const WIDE: usize = 1 + 8 * GROUP;

/// Runs an encoder, and keeps the plain values if they are shorter than what it wrote.
#[inline(always)]
fn in_place<const MOST: usize>(
    state: &mut State,
    bytes: &mut [u8],
    offset: usize,
    encode: impl FnOnce(&mut State, &[u8], &mut Sink),
) -> usize {
    let plain = bytes.get(offset..bytes.len().wrapping_sub(1)).unwrap_or_default();
    let (plain_len, mut scratch) = (plain.len(), [0; MOST]);
    let mut sink = Sink::new(&mut scratch);
    encode(state, plain, &mut sink);
    let len = sink.len;
    if let Some(group) = scratch.get(..len).filter(|_| len <= plain_len + 1) {
        return copy(group, bytes);
    }
    *state = State::default();
    shift(bytes, offset, plain_len, 1);
    copy(&[PLAIN], bytes) + plain_len
}

#[inline]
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
    state.low.encode::<THOROUGH>(&mut state.habit, &mut low, count, sink);
}

#[inline]
fn encode_wide<const THOROUGH: bool>(state: &mut State, plain: &[u8], sink: &mut Sink) {
    let (mut low, mut high) = ([0; GROUP], [0; GROUP]);
    let values = plain.as_chunks().0;
    for ((low, high), &bytes) in low.iter_mut().zip(&mut high).zip(values) {
        let value = u64::from_le_bytes(bytes);
        (*low, *high) = (value as u32, (value >> 32) as u32);
    }
    state.restart(RESTART, &low, Some(&high), values.len(), sink);
    state.encode_high::<THOROUGH>(&low, &mut high, values.len(), sink);
    state.low.encode::<THOROUGH>(&mut state.habit, &mut low, values.len(), sink);
}

#[inline]
fn encode_floats<F: Float, const THOROUGH: bool>(state: &mut State, plain: &[u8], sink: &mut Sink) {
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
    state.low.encode::<THOROUGH>(&mut state.habit, &mut low, count, sink);
}

/// A vector that straddles two cache lines is slow to read back.
#[repr(align(32))]
struct Aligned([u32; GROUP]);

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
    pub const LEN: usize = 32;

    // Word by word, as a general copy of unaligned bytes takes several times as long on a device.
    #[inline]
    pub fn from_bytes(bytes: &[u8; Self::LEN]) -> Self {
        let (words, _) = bytes.as_chunks();
        let [origin, factor, last, delta, level, step, high, codes] =
            core::array::from_fn(|index| u32::from_le_bytes(words[index]));
        let [restart, habit, bare, run] = codes.to_le_bytes();
        Self {
            low: Series { origin, factor, last, delta, level, step },
            high,
            restart,
            habit: Habit(habit),
            bare,
            run,
        }
    }

    #[inline]
    pub fn to_bytes(self, bytes: &mut [u8; Self::LEN]) {
        let Series { origin, factor, last, delta, level, step } = self.low;
        let words = [
            origin,
            factor,
            last,
            delta,
            level,
            step,
            self.high,
            u32::from_le_bytes([self.restart, self.habit.0, self.bare, self.run]),
        ];
        for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *bytes = word.to_le_bytes();
        }
    }

    /// Folds the group that ends `coded`, and is `len` long, into a run of like groups before it.
    /// Returns the new length of `coded`.
    #[inline]
    pub fn fold(&mut self, coded: &mut [u8], len: usize) -> usize {
        let header = coded.last().copied().filter(|_| len == 1);
        let goes_on = header == Some(self.bare) && self.run < u8::MAX;
        (self.bare, self.run) =
            (header.unwrap_or(0), if goes_on { self.run + 1 } else { header.is_some().into() });
        match (self.run, &mut *coded) {
            (3, [.., second, third]) => (*second, *third) = (REPEAT, 2),
            (4.., [.., count, _]) => {
                *count = self.run - 1;
                return coded.len() - 1;
            }
            _ => {}
        }
        coded.len()
    }

    fn starting_at(restart: u8, base: u64) -> Self {
        Self {
            low: Series::starting_at(base as u32),
            high: (base >> 32) as u32,
            restart,
            ..Self::default()
        }
    }

    #[inline]
    pub(super) fn exponent(&self) -> Option<u32> {
        self.restart.checked_sub(RESTART + 1).map(u32::from)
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
        if self.restart == code {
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
        // A desktop is faster without the early exit, as the loop is then one of vectors.
        let is_near = |(&low, &high): (&u32, &u32)| nearest(last, low) == join(low, high);
        if !(if THOROUGH {
            low[..count].iter().zip(&*high).fold(true, |all, pair| all & is_near(pair))
        } else {
            values.all(is_near)
        }) {
            sink.byte(HIGH);
            series.encode::<THOROUGH>(&mut Habit::default(), high, count, sink);
        }
    }

    /// The first byte of the next group, which a run may stand for.
    #[inline(always)]
    fn next_code(&mut self, source: &mut Source) -> Result<u8, Error> {
        if self.run == 0 {
            let code = source.byte()?;
            if code != REPEAT {
                self.bare = code;
                return Ok(code);
            }
            self.run = source.byte()?;
            if self.run == 0 || self.bare >> 2 != 0 {
                return Err(Error::Invalid);
            }
        }
        self.run -= 1;
        Ok(self.bare)
    }

    /// Reads a group of as many values as `out` has.
    #[inline(always)]
    pub fn decode<T: Number>(
        &mut self,
        kernels: impl GroupKernels,
        source: &mut Source,
        out: &mut [T],
    ) -> Result<(), Error> {
        let (size, count) = (size_of::<T>(), out.len());
        let mut code = self.next_code(source)?;
        let mut exceptions: &[u8] = &[];
        if code >= RESTART {
            if code == PLAIN {
                for (value, bytes) in
                    out.iter_mut().zip(source.take(count * size)?.chunks_exact(size))
                {
                    *value = T::from_low_bits(Source(bytes).little_endian(size)?);
                }
                self.restart = 0;
                return Ok(());
            }
            if code <= LAST_RESTART {
                *self = Self {
                    bare: code,
                    ..Self::starting_at(code, vint::unzigzag(source.vint()?) as u64)
                };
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

        let (last, Aligned(low)) = (self.last(), &mut Aligned([0; GROUP]));
        if size == 8 && code == HIGH {
            let (code, mut high) = (source.byte()?, [0; GROUP]);
            Series::starting_at(self.high).decode(kernels, code, source, count, &mut high)?;
            self.low.decode(kernels, source.byte()?, source, count, low)?;
            self.high = high[GROUP - 1];
            let integers = low.iter().zip(&high).map(|(&low, &high)| join(low, high));
            decimal::from_integers(self.exponent(), integers, out);
        } else {
            self.low.decode(kernels, code, source, count, low)?;
            if size == 8 {
                self.high = (nearest(last, low[GROUP - 1]) >> 32) as u32;
            }
            let integers =
                low.iter().map(|&low| if size == 8 { nearest(last, low) } else { low.into() });
            decimal::from_integers(self.exponent(), integers, out);
        }

        let mut exceptions = Source(exceptions);
        while let Ok(index) = exceptions.byte() {
            let value = out.get_mut(usize::from(index)).ok_or(Error::Invalid)?;
            *value = T::from_low_bits(exceptions.little_endian(size)?);
        }
        Ok(())
    }
}
