//! Laying traces along an axis. Where time starts again, the axis does too: it is a row of pieces,
//! each labelled with its own times.

use std::collections::BTreeMap;

use serde::Serialize;

use super::survey::Basis;
use super::thin::{Bucket, Cause, Run, Trace};

/// Runs that overlap by less of the longer one are late rows, and are sorted into place.
const LATE_SHARE: f64 = 0.02;
/// The share of an axis that the space between its pieces takes.
const SPACING: f64 = 0.02;

/// What a piece is of: dates or readings, which boot, and how often time has started again in it.
type Key = (Basis, Option<usize>, usize);

/// A stretch of an axis, which shows the times from `start` to `end`, and begins `at` that far along.
#[derive(Clone, Copy, Serialize)]
pub struct Piece {
    at: f64,
    start: f64,
    end: f64,
    dated: bool,
}

impl Piece {
    fn place(&self, x: f64) -> f64 {
        self.at + (x - self.start)
    }
}

pub struct Axis {
    pieces: BTreeMap<Key, Piece>,
    /// Whether a reading means something only in its own boot.
    is_clock: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mark {
    Reboot { at: f64, boot: u32 },
    StepBack { at: f64 },
    Gap { at: f64, end: f64 },
}

/// A trace on its axis.
pub struct Laid<'a> {
    /// In order: each point's place, and its bucket and which of the extremes, unless it is a break.
    pub points: Vec<(f64, Option<(&'a Bucket, usize)>)>,
    pub marks: Vec<Mark>,
}

fn collide(a: &Run, b: &Run) -> bool {
    a.end.min(b.end) - a.start.max(b.start) > LATE_SHARE * (a.end - a.start).max(b.end - b.start)
}

impl Axis {
    pub fn new(traces: &[&Trace], is_clock: bool) -> Self {
        let mut axis = Self { pieces: BTreeMap::new(), is_clock };
        for trace in traces {
            for (key, &Run { start, end, basis, .. }) in
                axis.keys(trace).into_iter().zip(&trace.runs)
            {
                let dated = basis == Basis::Dates;
                let piece = axis.pieces.entry(key).or_insert(Piece { at: 0.0, start, end, dated });
                (piece.start, piece.end) = (piece.start.min(start), piece.end.max(end));
            }
        }
        let length: f64 = axis.pieces.values().map(|piece| piece.end - piece.start).sum();
        let space = if length > 0.0 { SPACING * length / axis.pieces.len() as f64 } else { 1.0 };
        let mut at = 0.0;
        for piece in axis.pieces.values_mut() {
            piece.at = at;
            at = piece.place(piece.end) + space;
        }
        axis
    }

    pub fn pieces(&self) -> Vec<Piece> {
        self.pieces.values().copied().collect()
    }

    /// The piece of each run.
    fn keys(&self, trace: &Trace) -> Vec<Key> {
        let by_boot = self.is_clock && trace.plan.unmarked_reboots == 0;
        let mut laps = BTreeMap::<_, (usize, Vec<&Run>)>::new();
        let mut keys = Vec::new();
        for run in &trace.runs {
            let boot = (by_boot && run.basis == Basis::Readings).then_some(run.origin.order);
            let (lap, earlier) = laps.entry((run.basis, boot)).or_default();
            if earlier.iter().any(|other| collide(run, other)) {
                *lap += 1;
                earlier.clear();
            }
            earlier.push(run);
            keys.push((run.basis, boot, *lap));
        }
        keys
    }

    pub fn lay<'a>(&self, trace: &'a Trace) -> Laid<'a> {
        let keys = self.keys(trace);
        let place = |run: usize, x| self.pieces[&keys[run]].place(x);
        let (mut points, mut marks) = (Vec::new(), Vec::new());
        for bucket in trace.buckets() {
            let ends = [bucket.start, bucket.end].into_iter().take(bucket.rows.min(2) as usize);
            points
                .extend(ends.zip(0..).map(|(x, end)| (place(bucket.run, x), Some((bucket, end)))));
        }

        let mut runs: Vec<_> = trace.runs.iter().enumerate().collect();
        runs.sort_by(|a, b| place(a.0, a.1.start).total_cmp(&place(b.0, b.1.start)));
        let mut reached: Option<(Key, f64)> = None;
        for (index, run) in runs {
            let (start, end) = (place(index, run.start), place(index, run.end));
            if let Some((key, at)) = reached.filter(|reached| reached.1 < start) {
                points.push((at.midpoint(start), None));
                if key == keys[index] && start - at > trace.plan.breaks.gap {
                    marks.push(Mark::Gap { at, end: start });
                }
            }
            // Files can come in any order, so the first boot that is read need not be the earliest.
            match run.cause {
                Cause::Start | Cause::Reboot if reached.is_some() => {
                    marks.push(Mark::Reboot { at: start, boot: run.origin.boot })
                }
                Cause::StepBack => marks.push(Mark::StepBack { at: start }),
                _ => {}
            }
            reached = Some((keys[index], reached.map_or(end, |reached| reached.1.max(end))));
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        Laid { points, marks }
    }
}
