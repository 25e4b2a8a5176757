//! Choosing a group's predictor, and its level or step. Decoders know nothing of this.

use super::GROUP;
use super::residuals::{Plan, Tally};
use super::series::{Predictor, Series, distance, zigzag};
use crate::coding::vint;

/// The quick planner's last choice, and how many more groups simply follow it. A choice is
/// followed only once it has been made twice running, so a signal that changes is watched closely.
#[derive(Clone, Copy, Default)]
pub struct Habit(pub u8);

impl Habit {
    const CHOICE: u8 = 0b111;
    const CHOSEN: u8 = 0b100;
    const ONE_GROUP: u8 = 0b1000;
    const GROUPS: u8 = 3;

    /// Whether the next group gets a fresh look.
    #[inline]
    pub fn is_spent(self) -> bool {
        self.0 < Self::ONE_GROUP
    }

    #[inline]
    pub fn choose(&mut self, series: &Series, next: &mut Series, terms: &[u32]) -> Predictor {
        if self.is_spent() {
            let choice = Self::CHOSEN | likeliest(series, next, terms) as u8;
            self.0 = choice
                + if choice == self.0 & Self::CHOICE { Self::GROUPS * Self::ONE_GROUP } else { 0 };
        } else {
            self.0 -= Self::ONE_GROUP;
        }
        Predictor::ALL[usize::from(self.0 & 3)]
    }
}

/// The mean, unless the group seems to rest on one term.
#[inline]
fn likely_level(terms: &[u32]) -> u32 {
    let sample = |quarter: usize| terms.get(terms.len() * quarter / 4).copied().unwrap_or(0);
    let middle = sample(2);
    if sample(0) == middle && sample(1) == middle && sample(3) == middle {
        return middle;
    }
    let shift = (terms.len() | 1).ilog2();
    let sum: i64 =
        terms.iter().take(1 << shift).map(|term| i64::from(term.wrapping_sub(middle) as i32)).sum();
    middle.wrapping_add(((4 * sum + (3 << shift)) >> (shift + 2)) as u32)
}

/// The median of three differences, or the present step if it is among them; and how far apart
/// they lie.
#[inline]
fn likely_step(terms: &[u32], step: u32) -> (u32, u32) {
    let sample = |quarter: usize| match terms.get((terms.len() - 1) * quarter / 4..) {
        Some(&[a, b, ..]) => b.wrapping_sub(a) as i32,
        _ => 0,
    };
    let (a, b, c) = (sample(1), sample(2), sample(3));
    let (least, median) = (a.min(b).min(c), a.min(b).max(a.max(b).min(c)));
    let spread = median.abs_diff(least).min(median.abs_diff(a.max(b).max(c)));
    (if [a, b, c].contains(&(step as i32)) && step != 0 { step } else { median as u32 }, spread)
}

/// The predictor whose residuals have the fewest significant bits. A group that seems to drift is
/// tried with a step, and any other with a level.
#[inline]
fn likeliest(series: &Series, next: &mut Series, terms: &[u32]) -> Predictor {
    let (step, spread) = likely_step(terms, series.step);
    let (first, last) = (terms.first().copied().unwrap_or(0), terms.last().copied().unwrap_or(0));
    let drifts = distance(step, 0) / 2 >= spread
        && distance(first, last) / 8 >= distance(step, 0)
        && step != 0;
    let (third, usual, old) = match drifts {
        true => (Predictor::Step, step, series.step),
        false => (Predictor::Level, likely_level(terms), series.level),
    };

    let mut zeros = [0; 3];
    let (mut last, mut delta) = (series.last, series.delta);
    for &term in terms {
        let now = term.wrapping_sub(last);
        let residuals =
            [now, now.wrapping_sub(delta), if drifts { now } else { term }.wrapping_sub(usual)];
        for (zeros, residual) in zeros.iter_mut().zip(residuals) {
            *zeros += zigzag(residual).leading_zeros();
        }
        (last, delta) = (term, now);
    }

    // A level or step that is off by a fraction of the noise is not worth correcting.
    let count = terms.len() as u32;
    if distance(usual, old).leading_zeros() * count < zeros[2] + count * 3 / 2 {
        *if drifts { &mut next.step } else { &mut next.level } = usual;
        zeros[2] = zeros[2].saturating_sub(if usual == old { 0 } else { 12 });
    }
    match zeros {
        [delta, second, other] if other > delta && other >= second => third,
        [delta, second, _] if second > delta + 1 => Predictor::DeltaOfDelta,
        _ => Predictor::Delta,
    }
}

/// The predictor that takes the fewest bytes, with a new level or step or with the old.
pub fn smallest(series: &Series, next: &mut Series, terms: &[u32]) -> Predictor {
    // With the length known, the loops become vectors.
    match terms.first_chunk::<GROUP>() {
        Some(group) => try_each(series, next, group),
        None => try_each(series, next, terms),
    }
}

#[inline(always)]
fn try_each(series: &Series, next: &mut Series, terms: &[u32]) -> Predictor {
    (next.level, next.step) = (likely_level(terms), likely_step(terms, series.step).0);
    // Each predictor's residuals are the terms, or their first or second differences, less a constant.
    let mut differences = [[0; GROUP]; 2];
    let [first, second] = differences.each_mut().map(|all| &mut all[..terms.len()]);
    differentiate(series.last, terms, first);
    differentiate(series.delta, first, second);

    let mut best = (Predictor::Delta, *series, u32::MAX);
    for predictor in Predictor::ALL {
        let change = series.change(next, predictor);
        let change_bits = change.map(|(_, value)| 8 * vint::encoded_len(value.into()) as u32);
        for (series, extra) in [(series, Some(0)), (&*next, change_bits)] {
            let Some(extra) = extra.filter(|&extra| extra < best.2) else { continue };
            let (values, constant) = match predictor {
                Predictor::Level => (terms, series.level),
                Predictor::Delta => (&*first, 0),
                Predictor::Step if series.step == 0 => continue,
                Predictor::Step => (&*first, series.step),
                Predictor::DeltaOfDelta => (&*second, 0),
            };
            let mut scratch = [0; GROUP];
            let residuals = &mut scratch[..terms.len()];
            residuals
                .iter_mut()
                .zip(values)
                .for_each(|(residual, value)| *residual = zigzag(value.wrapping_sub(constant)));
            let bits = Plan::new(residuals, Tally::of(residuals)).bits + extra;
            if bits < best.2 {
                best = (predictor, *series, bits);
            }
        }
    }
    *next = best.1;
    best.0
}

#[inline(always)]
fn differentiate(before: u32, values: &[u32], out: &mut [u32]) {
    let (Some((first, out)), [value, rest @ ..]) = (out.split_first_mut(), values) else { return };
    *first = value.wrapping_sub(before);
    out.iter_mut()
        .zip(rest.iter().zip(values))
        .for_each(|(out, (value, last))| *out = value.wrapping_sub(*last));
}
