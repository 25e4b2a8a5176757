//! The second pass over a trace: its rows in buckets, of which each keeps every line's extremes.
//! Whenever there are too many, buckets become twice as wide, so memory does not grow with the log.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use arrow_array::{Array, Float64Array};

use super::origins::Origin;
use super::survey::{Basis, Plan, When};

/// The plan keeps runs far fewer, unless a boot mixes clocks that have dates with some that do not.
const MAX_RUNS: usize = 2000;

/// Why a run does not go on from the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Start,
    Reboot,
    Gap,
    StepBack,
}

/// Rows that one unbroken line goes through.
pub struct Run {
    pub cause: Cause,
    pub origin: Origin,
    pub basis: Basis,
    pub start: f64,
    pub end: f64,
}

/// The least and the greatest finite value, each with its place on the axis.
#[derive(Clone, Copy)]
struct Extremes {
    low: (f64, f64),
    high: (f64, f64),
}

impl Extremes {
    const NONE: Self = Self { low: (f64::INFINITY, 0.0), high: (f64::NEG_INFINITY, 0.0) };

    #[inline]
    fn merge(&mut self, other: Self) {
        if other.low.0 < self.low.0 {
            self.low = other.low;
        }
        if other.high.0 > self.high.0 {
            self.high = other.high;
        }
    }
}

pub struct Bucket {
    pub run: usize,
    pub start: f64,
    pub end: f64,
    pub rows: u64,
    lines: Box<[Extremes]>,
}

impl Bucket {
    fn merge(&mut self, other: &Self) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        self.rows += other.rows;
        self.lines.iter_mut().zip(&other.lines).for_each(|(own, other)| own.merge(*other));
    }

    /// A line's extremes in the order in which they came, or NaN if it has no value here.
    pub fn extremes(&self, line: usize) -> [f64; 2] {
        match self.lines[line] {
            Extremes { low, high } if low.0 > high.0 => [f64::NAN; 2],
            Extremes { low, high } if low.1 <= high.1 => [low.0, high.0],
            Extremes { low, high } => [high.0, low.0],
        }
    }
}

/// One device's rows of one stream.
pub struct Trace {
    pub device: usize,
    pub plan: Plan,
    pub rows: u64,
    /// The rows that have no place on the axis.
    pub unplaced: u64,
    /// For each line, how many values are NaN or infinite.
    pub not_finite: Vec<u64>,
    pub runs: Vec<Run>,
    /// Of a bucket, unless each row has its own.
    pub width: Option<f64>,
    max_buckets: usize,
    /// By run and cell.
    buckets: BTreeMap<(usize, u64), Bucket>,
    /// The last row's origin, what its boot is drawn against, and the last place on the axis.
    boot: Option<(Origin, Basis)>,
    last: f64,
}

fn cell(x: f64, width: f64) -> u64 {
    // Adding zero makes -0.0 the same as 0.0.
    ((x / width).floor() + 0.0).to_bits()
}

impl Trace {
    pub fn new(device: usize, plan: Plan, lines: usize, points: u64) -> Self {
        Self {
            device,
            width: plan.first_width,
            plan,
            rows: 0,
            unplaced: 0,
            not_finite: vec![0; lines],
            runs: Vec::new(),
            max_buckets: usize::try_from(points / 2).unwrap_or(usize::MAX / 2),
            buckets: BTreeMap::new(),
            boot: None,
            last: 0.0,
        }
    }

    pub fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.buckets.values()
    }

    pub fn add(&mut self, when: When, lines: &[Float64Array], row: usize) {
        let basis = match self.boot {
            Some((origin, basis)) if origin == when.origin => basis,
            _ => self.boot.insert((when.origin, self.plan.basis_of(when.origin))).1,
        };
        let x = match basis {
            Basis::Dates => when.date,
            Basis::Readings => when.reading,
            Basis::Rows => Some(self.rows as f64),
        };
        self.rows += 1;
        let Some(x) = x else { return self.unplaced += 1 };

        let run = self.extend_runs(when.origin, basis, x);
        let key = (run, self.width.map_or(self.rows, |width| cell(x, width)));
        // Rows mostly come in order, and then need no search.
        let bucket = match self.buckets.last_entry().filter(|last| *last.key() == key) {
            Some(last) => last.into_mut(),
            None => self.buckets.entry(key).or_insert_with(|| {
                let lines = vec![Extremes::NONE; lines.len()].into();
                Bucket { run, start: x, end: x, rows: 0, lines }
            }),
        };
        (bucket.start, bucket.end) = (bucket.start.min(x), bucket.end.max(x));
        bucket.rows += 1;
        for (line, values) in lines.iter().enumerate().filter(|line| line.1.is_valid(row)) {
            match values.value(row) {
                y if y.is_finite() => {
                    bucket.lines[line].merge(Extremes { low: (y, x), high: (y, x) })
                }
                _ => self.not_finite[line] += 1,
            }
        }
        // However wide they are, a run can have a bucket on each side of zero.
        while let Some(width) =
            self.width.filter(|_| self.buckets.len() > self.max_buckets.max(2 * self.runs.len()))
        {
            self.widen(2.0 * width);
        }
    }

    /// Gives the run that a row is in.
    fn extend_runs(&mut self, origin: Origin, basis: Basis, x: f64) -> usize {
        let step = x - std::mem::replace(&mut self.last, x);
        let cause = match self.runs.last() {
            None => Some(Cause::Start),
            Some(run) if run.origin != origin && self.plan.unmarked_reboots == 0 => {
                Some(Cause::Reboot)
            }
            _ if self.runs.len() >= MAX_RUNS => None,
            _ if step > self.plan.breaks.gap => Some(Cause::Gap),
            _ if -step > self.plan.breaks.back => Some(Cause::StepBack),
            _ => None,
        };
        self.runs.extend(cause.map(|cause| Run { cause, origin, basis, start: x, end: x }));
        let index = self.runs.len() - 1;
        let run = &mut self.runs[index];
        (run.start, run.end) = (run.start.min(x), run.end.max(x));
        index
    }

    fn widen(&mut self, width: f64) {
        self.width = Some(width);
        for bucket in std::mem::take(&mut self.buckets).into_values() {
            match self.buckets.entry((bucket.run, cell(bucket.start, width))) {
                Entry::Vacant(vacant) => _ = vacant.insert(bucket),
                Entry::Occupied(mut wider) => wider.get_mut().merge(&bucket),
            }
        }
    }
}
