//! A series of 32-bit integers: its common factor, and the prediction of each from the last.

use super::planner::{self, Habit};
use super::residuals::{self, Plan, Tally};
use super::{GROUP, GroupKernels};
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source};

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
pub(super) fn zigzag(value: u32) -> u32 {
    value << 1 ^ (value as i32 >> 31) as u32
}

#[inline(always)]
pub(super) fn unzigzag(value: u32) -> u32 {
    value >> 1 ^ (value & 1).wrapping_neg()
}

#[inline(always)]
pub(super) fn distance(a: u32, b: u32) -> u32 {
    (a.wrapping_sub(b) as i32).unsigned_abs()
}

impl Series {
    #[inline]
    pub(super) fn starting_at(value: u32) -> Self {
        // The terms are then the values themselves, which saves the encoder a pass.
        Self { factor: 1, last: value, level: value, ..Self::default() }
    }

    #[inline]
    pub(super) fn last_value(&self) -> u32 {
        self.origin.wrapping_add(self.factor.wrapping_mul(self.last))
    }

    #[inline]
    fn set_factor(&mut self, factor: u32) {
        let origin = self.last_value();
        *self = if factor == 1 {
            Self::starting_at(origin)
        } else {
            Self { origin, factor, ..Self::default() }
        };
    }

    /// Reads a group whose first byte is `code`. Values past `count` are arbitrary.
    #[inline(always)]
    pub(super) fn decode(
        &mut self,
        kernels: impl GroupKernels,
        mut code: u8,
        source: &mut Source,
        count: usize,
        values: &mut [u32; GROUP],
    ) -> Result<(), Error> {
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

        residuals::decode(kernels, code >> 2, source, count, values)?;
        kernels.rebuild(self, Predictor::ALL[usize::from(code & 3)], values);
        Ok(())
    }

    /// Writes the first `count` values, and leaves scratch in their place.
    #[inline(never)]
    pub(super) fn encode<const THOROUGH: bool>(
        &mut self,
        habit: &mut Habit,
        values: &mut [u32; GROUP],
        count: usize,
        sink: &mut Sink,
    ) {
        let Some(terms) = values.get_mut(..count) else { return };
        let restless = THOROUGH || habit.is_spent();
        if (restless || self.factor > 1) && self.divide(terms, restless, sink) {
            *habit = Habit::default();
        }
        let mut next = *self;
        let predictor = if THOROUGH {
            planner::smallest(self, &mut next, terms)
        } else {
            habit.choose(self, &mut next, terms)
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
    pub(super) fn change(&self, next: &Self, predictor: Predictor) -> Option<(u8, u32)> {
        match predictor {
            Predictor::Level if next.level != self.level => {
                Some((LEVEL, zigzag(next.level.wrapping_sub(self.last))))
            }
            Predictor::Step if next.step != self.step => Some((STEP, zigzag(next.step))),
            _ => None,
        }
    }

    /// Turns values into terms. Changes the factor if it must or, on a `search`, if that pays, and
    /// says whether it did.
    #[inline]
    fn divide(&mut self, values: &mut [u32], search: bool, sink: &mut Sink) -> bool {
        let last = self.last_value();
        let common = common_factor(values, last, if search { 0 } else { self.factor });
        let fits = common.checked_rem(self.factor) == Some(0);
        let mut changed = false;
        if !fits || common > self.factor {
            // Values that merely rise by a constant share a factor too, to no gain.
            let bends = values
                .windows(3)
                .filter(|v| matches!(v, &&[a, b, c] if b.wrapping_mul(2) != a.wrapping_add(c)));
            let factor = if common < 1 << 31 && bends.take(GROUP / 4).count() == GROUP / 4 {
                common
            } else {
                1
            };
            changed = !fits || factor > self.factor;
            if changed {
                sink.byte(FACTOR);
                sink.vint(factor.into());
                self.set_factor(factor);
            }
        }
        if let factor @ 2.. = self.factor as i32 {
            for value in values {
                *value = self.last.wrapping_add((value.wrapping_sub(last) as i32 / factor) as u32);
            }
        }
        changed
    }

    /// Turns terms into residuals.
    #[inline]
    pub(super) fn subtract(&self, predictor: Predictor, terms: &mut [u32]) -> Tally {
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

/// The greatest common divisor of `common` and each value's distance from `base`.
#[inline]
fn common_factor(values: &[u32], base: u32, mut common: u32) -> u32 {
    for &value in values {
        let mut other = distance(value, base);
        while let rest @ 1.. = other.checked_rem(common).unwrap_or(other) {
            (other, common) = (common, rest);
            if common == 1 {
                return 1;
            }
        }
    }
    common
}
