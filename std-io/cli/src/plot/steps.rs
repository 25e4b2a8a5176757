//! How far apart rows are, which says what counts as a gap.

use std::collections::BTreeMap;

/// A gap is more than this many usual steps.
const GAP_STEPS: f64 = 5.0;
/// The usual step is one that this share do not exceed, so that the pauses of bursts are no gaps.
const USUAL_SHARE: f64 = 0.9;
/// Leaves a float its exponent and three bits, which makes eight classes to each power of two.
const CLASS_SHIFT: u32 = 49;

/// Counts of the steps from each row to the next, by class of size.
#[derive(Default)]
pub struct Steps {
    forward: BTreeMap<u64, u64>,
    back: BTreeMap<u64, u64>,
}

/// The steps beyond which a line is broken.
#[derive(Clone, Copy)]
pub struct Breaks {
    pub gap: f64,
    pub back: f64,
    /// The gaps and the steps back that are too many to break at.
    pub unmarked_gaps: u64,
    pub unmarked_back: u64,
}

impl Breaks {
    pub const NONE: Self =
        Self { gap: f64::INFINITY, back: f64::INFINITY, unmarked_gaps: 0, unmarked_back: 0 };
}

fn end_of(class: u64) -> f64 {
    f64::from_bits((class + 1) << CLASS_SHIFT).min(f64::MAX)
}

fn count_beyond(classes: &BTreeMap<u64, u64>, size: f64) -> u64 {
    classes.range(size.to_bits() >> CLASS_SHIFT..).map(|class| class.1).sum()
}

impl Steps {
    pub fn add(&mut self, step: f64) {
        if step != 0.0 {
            let classes = if step > 0.0 { &mut self.forward } else { &mut self.back };
            *classes.entry(step.abs().to_bits() >> CLASS_SHIFT).or_default() += 1;
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (own, other) in [(&mut self.forward, other.forward), (&mut self.back, other.back)] {
            other.into_iter().for_each(|(class, count)| *own.entry(class).or_default() += count);
        }
    }

    pub fn count_back(&self) -> u64 {
        self.back.values().sum()
    }

    pub fn least(&self) -> Option<f64> {
        self.forward.keys().chain(self.back.keys()).min().copied().map(end_of)
    }

    /// Breaks that come at most `limit` times in each direction.
    pub fn breaks(&self, limit: u64) -> Breaks {
        let (forward, back) = (self.forward.values().sum::<u64>(), self.count_back());
        // Such rows are in no order, so the step to the next says nothing.
        if back > 1 && back * 3 > forward {
            return Breaks { unmarked_back: back, ..Breaks::NONE };
        }
        let (rank, mut seen) = ((forward as f64 * USUAL_SHARE) as u64, 0);
        let usual = self.forward.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        let least_gap = usual.map_or(f64::INFINITY, |(class, _)| end_of(*class) * GAP_STEPS);
        let few = |classes, size| count_beyond(classes, size) <= limit;
        let longer = self.forward.keys().copied().map(end_of).filter(|size| *size > least_gap);
        let gap = [least_gap].into_iter().chain(longer).find(|size| few(&self.forward, *size));
        let step_back = [0.0, least_gap].into_iter().find(|size| few(&self.back, *size));
        let [gap, step_back] = [gap, step_back].map(|size| size.unwrap_or(f64::INFINITY));
        Breaks {
            gap,
            back: step_back,
            unmarked_gaps: count_beyond(&self.forward, least_gap)
                - count_beyond(&self.forward, gap),
            unmarked_back: back - count_beyond(&self.back, step_back),
        }
    }
}
