//! A series of 32-bit integers: its common factor, and the prediction of each from the last.

use super::residuals::{self, Plan, Tally};
use super::{GROUP, GroupKernels};
use crate::coding::cursor::{Sink, Source};
use crate::coding::{Error, vint};

/// Count in multiples of a new factor from the last value on.
const FACTOR: u8 = 0xf7;
/// Set the level, relative to the last term.
const LEVEL: u8 = 0xf8;
/// Set the usual step.
const STEP: u8 = 0xf9;

/// What each term of a group is expected to be. All arithmetic wraps at 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predictor {
    /// The level.
    Level,
    /// The term before.
    Delta,
    /// The term before plus the usual step.
    Step,
    /// The term before plus the difference before that.
    DeltaOfDelta,
}

impl Predictor {
    /// Every predictor, in the order of their codes.
    pub const ALL: [Self; 4] = [Self::Level, Self::Delta, Self::Step, Self::DeltaOfDelta];
}

/// The state of a series between groups. A value is `origin + factor * term`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "log", derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Series {
    /// The value of the term zero.
    pub origin: u32,
    /// The distance between the values of two successive terms.
    pub factor: u32,
    /// The last term.
    pub last: u32,
    /// The last term minus the one before it.
    pub delta: u32,
    /// For [`Predictor::Level`].
    pub level: u32,
    /// For [`Predictor::Step`].
    pub step: u32,
}

#[inline(always)]
fn zigzag(value: u32) -> u32 {
    value << 1 ^ (value as i32 >> 31) as u32
}

#[inline(always)]
pub(super) fn unzigzag(value: u32) -> u32 {
    value >> 1 ^ (value & 1).wrapping_neg()
}

#[inline(always)]
fn distance(a: u32, b: u32) -> u32 {
    (a.wrapping_sub(b) as i32).unsigned_abs()
}

impl Series {
    #[inline]
    pub(super) fn starting_at(origin: u32) -> Self {
        Self { origin, factor: 1, ..Self::default() }
    }

    #[inline]
    pub(super) fn last_value(&self) -> u32 {
        self.origin.wrapping_add(self.factor.wrapping_mul(self.last))
    }

    #[inline]
    fn set_factor(&mut self, factor: u32) {
        *self = Self { factor, ..Self::starting_at(self.last_value()) };
    }

    /// Reads a group whose first byte is `code`. Values past `count` are arbitrary.
    #[inline(always)]
    pub(super) fn decode(
        &mut self,
        kernels: impl GroupKernels,
        mut code: u8,
        source: &mut Source,
        count: usize,
    ) -> Result<[u32; GROUP], Error> {
        if code >= FACTOR {
            if code == FACTOR {
                self.set_factor(source.vint()?);
                code = source.byte()?;
            }
            if code == LEVEL {
                self.level = self.last.wrapping_add(unzigzag(source.vint()?));
                code = source.byte()?;
            } else if code == STEP {
                self.step = unzigzag(source.vint()?);
                code = source.byte()?;
            }
        }
        let mut values = [0; GROUP];
        residuals::decode(kernels, code >> 2, source, count, &mut values)?;
        kernels.rebuild(self, Predictor::ALL[usize::from(code & 3)], &mut values);
        Ok(values)
    }

    /// Writes the first `count` values, and leaves scratch in their place.
    #[inline(never)]
    pub(super) fn encode<const THOROUGH: bool>(
        &mut self,
        values: &mut [u32; GROUP],
        count: usize,
        sink: &mut Sink,
    ) {
        let Some(terms) = values.get_mut(..count) else { return };
        self.divide(terms, sink);
        let mut next =
            Self { level: self.likely_level(terms), step: self.likely_step(terms), ..*self };
        let predictor = if THOROUGH {
            self.smallest(&mut next, terms)
        } else {
            self.likeliest(&mut next, terms)
        };

        if let Some((code, value)) = self.change(&next, predictor) {
            sink.byte(code);
            sink.vint(value.into());
            if code == LEVEL { self.level = next.level } else { self.step = next.step }
        }
        let before = *self;
        if let [.., second_last, last] = *terms {
            (self.last, self.delta) = (last, last.wrapping_sub(second_last));
        }
        let tally = before.subtract(predictor, terms);
        Plan::new(terms, tally).write(predictor as u8, terms, sink);
    }

    /// The code and operand that `predictor` needs to go from `self` to `next`.
    #[inline]
    fn change(&self, next: &Self, predictor: Predictor) -> Option<(u8, u32)> {
        match predictor {
            Predictor::Level if next.level != self.level => {
                Some((LEVEL, zigzag(next.level.wrapping_sub(self.last))))
            }
            Predictor::Step if next.step != self.step => Some((STEP, zigzag(next.step))),
            _ => None,
        }
    }

    /// Turns values into terms, changing the factor if it must or if that pays.
    #[inline]
    fn divide(&mut self, values: &mut [u32], sink: &mut Sink) {
        let last = self.last_value();
        let mut common = 0;
        for &value in &*values {
            let mut other = distance(value, last);
            while let Some(rest) =
                other.checked_rem(common).or(Some(other)).filter(|&rest| rest != 0)
            {
                (other, common) = (common, rest);
            }
            if common == 1 {
                break;
            }
        }
        let fits = common.checked_rem(self.factor) == Some(0);
        if !fits || common > self.factor {
            // Values that merely rise by a constant share a factor too, to no gain.
            let bends = values
                .windows(3)
                .filter(|v| matches!(v, &&[a, b, c] if b.wrapping_mul(2) != a.wrapping_add(c)));
            let factor = if bends.count() >= GROUP / 4 && common < 1 << 31 { common } else { 1 };
            if !fits || factor > self.factor {
                sink.byte(FACTOR);
                sink.vint(factor.into());
                self.set_factor(factor);
            }
        }

        let (origin, factor) = (self.origin, self.factor as i32);
        if factor <= 1 {
            values.iter_mut().for_each(|value| *value = value.wrapping_sub(origin));
        } else {
            for value in values {
                *value = self.last.wrapping_add((value.wrapping_sub(last) as i32 / factor) as u32);
            }
        }
    }

    /// The mean, unless the group seems to rest on one term.
    #[inline]
    fn likely_level(&self, terms: &[u32]) -> u32 {
        let sample = |quarter: usize| terms.get(terms.len() * quarter / 4).copied().unwrap_or(0);
        let middle = sample(2);
        if sample(0) == middle && sample(1) == middle && sample(3) == middle {
            return middle;
        }
        let shift = (terms.len() | 1).ilog2();
        let sum: i64 = terms
            .iter()
            .take(1 << shift)
            .map(|term| i64::from(term.wrapping_sub(middle) as i32))
            .sum();
        middle.wrapping_add(((4 * sum + (3 << shift)) >> (shift + 2)) as u32)
    }

    /// The median of three differences.
    #[inline]
    fn likely_step(&self, terms: &[u32]) -> u32 {
        let sample = |quarter: usize| match terms.get((terms.len() - 1) * quarter / 4..) {
            Some(&[a, b, ..]) => b.wrapping_sub(a) as i32,
            _ => 0,
        };
        let (a, b, c) = (sample(1), sample(2), sample(3));
        if [a, b, c].contains(&(self.step as i32)) && self.step != 0 {
            return self.step;
        }
        a.min(b).max(a.max(b).min(c)) as u32
    }

    /// The predictor whose residuals have the fewest significant bits.
    #[inline]
    fn likeliest(&self, next: &mut Self, terms: &[u32]) -> Predictor {
        let mut zeros = [0; 4];
        let (mut last, mut delta) = (self.last, self.delta);
        for &term in terms {
            let now = term.wrapping_sub(last);
            let residuals = [
                term.wrapping_sub(next.level),
                now,
                now.wrapping_sub(next.step),
                now.wrapping_sub(delta),
            ];
            for (zeros, residual) in zeros.iter_mut().zip(residuals) {
                *zeros += zigzag(residual).leading_zeros();
            }
            (last, delta) = (term, now);
        }
        // A level or step that is off by a fraction of the noise is not worth correcting.
        let count = terms.len() as u32;
        let near =
            |a, b, zeros: u32| (distance(a, b).leading_zeros() * count) >= zeros + count * 3 / 2;
        if near(next.level, self.level, zeros[0]) {
            next.level = self.level;
        }
        if near(next.step, self.step, zeros[2]) {
            next.step = self.step;
        }
        let mut best = (Predictor::Delta, zeros[1] + 1);
        for (predictor, zeros) in Predictor::ALL.into_iter().zip(zeros) {
            let zeros = zeros.saturating_sub(self.change(next, predictor).map_or(0, |_| 12));
            if zeros > best.1 {
                best = (predictor, zeros);
            }
        }
        best.0
    }

    /// The predictor that takes the fewest bytes, with the new level or step or with the old.
    fn smallest(&self, next: &mut Self, terms: &[u32]) -> Predictor {
        let mut best = (Predictor::Delta, *self, u32::MAX);
        for predictor in Predictor::ALL {
            let change = self.change(next, predictor);
            let change_bits = change.map(|(_, value)| 8 * vint::encoded_len(value.into()) as u32);
            for (series, extra) in
                [(*self, 0)].into_iter().chain(change_bits.map(|bits| (*next, bits)))
            {
                let mut scratch = [0; GROUP];
                let residuals = &mut scratch[..terms.len()];
                residuals.copy_from_slice(terms);
                let tally = series.subtract(predictor, residuals);
                let bits = Plan::new(residuals, tally).bits + extra;
                if bits < best.2 {
                    best = (predictor, series, bits);
                }
            }
        }
        *next = best.1;
        best.0
    }

    /// Turns terms into residuals.
    #[inline]
    fn subtract(&self, predictor: Predictor, terms: &mut [u32]) -> Tally {
        #[inline(always)]
        fn each(terms: &mut [u32], mut residual: impl FnMut(u32) -> u32) -> Tally {
            let mut tally = Tally::default();
            for term in terms {
                *term = zigzag(residual(*term));
                tally.add(*term);
            }
            tally
        }
        let Self { mut last, mut delta, level, step, .. } = *self;
        let mut difference = |term: u32| term.wrapping_sub(core::mem::replace(&mut last, term));
        let step = if predictor == Predictor::Step { step } else { 0 };
        match predictor {
            Predictor::Level => each(terms, |term| term.wrapping_sub(level)),
            Predictor::Delta | Predictor::Step => {
                each(terms, |term| difference(term).wrapping_sub(step))
            }
            Predictor::DeltaOfDelta => each(terms, |term| {
                let now = difference(term);
                now.wrapping_sub(core::mem::replace(&mut delta, now))
            }),
        }
    }
}
