//! The first pass over a trace: what it can be drawn against, and where its lines will break.

use std::collections::HashSet;

use super::origins::Origin;
use super::steps::{Breaks, Steps};

/// More marks of one kind than this would hide the lines.
const MAX_MARKS: u64 = 200;

/// When a row was logged, in seconds. With `--x`, that column stands in for the reading or the date.
#[derive(Clone, Copy)]
pub struct When {
    pub origin: Origin,
    pub reading: Option<f64>,
    pub date: Option<f64>,
}

#[derive(Default)]
pub struct Survey {
    pub rows: u64,
    has_dates: bool,
    /// The boots, by their order, in which a row has a reading and no date.
    undated: HashSet<usize>,
    reboots: u64,
    within_boots: Steps,
    across_boots: Steps,
    last: Option<(Origin, f64)>,
    last_origin: Option<Origin>,
}

/// What a trace is drawn against.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Dates,
    Readings,
    Rows,
}

/// How to draw a trace.
pub struct Plan {
    pub basis: Basis,
    pub breaks: Breaks,
    /// If there are too many reboots to mark, their number. Lines then run through them.
    pub unmarked_reboots: u64,
    /// Whether rows are drawn by number although they have times.
    pub restarts_too_often: bool,
    /// The narrowest stretch worth thinning by, unless every row can be drawn.
    pub first_width: Option<f64>,
    undated: HashSet<usize>,
}

impl Survey {
    pub fn add(&mut self, When { origin, reading, date }: When) {
        self.rows += 1;
        self.reboots += u64::from(self.last_origin.replace(origin).is_some_and(|o| o != origin));
        let Some(x) = date.or(reading) else { return };
        let last = self.last.replace((origin, x));
        let is_same_boot = last.is_some_and(|last| last.0 == origin);
        self.has_dates |= date.is_some();
        // Hashing every row would be most of the work.
        if date.is_none() && (!is_same_boot || self.has_dates) {
            self.undated.insert(origin.order);
        }
        if let Some((_, last)) = last {
            let steps = if is_same_boot { &mut self.within_boots } else { &mut self.across_boots };
            steps.add(x - last);
        }
    }

    pub fn plan(self, points: u64) -> Plan {
        // Each break costs points of its own.
        let limit = (points / 8).clamp(2, MAX_MARKS);
        let (mut steps, marks_reboots) = (self.within_boots, self.reboots <= limit);
        let restarts_too_often = !self.has_dates && self.across_boots.count_back() > limit;
        if !marks_reboots {
            steps.merge(self.across_boots);
        }
        let basis = match self.last {
            Some(_) if self.has_dates => Basis::Dates,
            Some(_) if !restarts_too_often => Basis::Readings,
            _ => Basis::Rows,
        };
        let least_step = steps.least().filter(|_| basis != Basis::Rows).unwrap_or(1.0);
        let breaks = if basis == Basis::Rows { Breaks::NONE } else { steps.breaks(limit) };
        // Rows that are out of order can lie far closer together than any that follow each other.
        let crowding = if breaks.unmarked_back > 0 { self.rows as f64 } else { 1.0 };
        Plan {
            basis,
            breaks,
            unmarked_reboots: if marks_reboots { 0 } else { self.reboots },
            restarts_too_often,
            first_width: (self.rows > points)
                .then_some((least_step / crowding).max(f64::MIN_POSITIVE)),
            undated: if marks_reboots { self.undated } else { HashSet::new() },
        }
    }
}

impl Plan {
    /// Among dated boots, one that never learnt the date goes by its clock.
    pub fn basis_of(&self, origin: Origin) -> Basis {
        let is_undated = self.basis == Basis::Dates && self.undated.contains(&origin.order);
        if is_undated { Basis::Readings } else { self.basis }
    }
}
