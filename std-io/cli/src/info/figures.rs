//! What reading all of a stream shows of it.

use std::collections::BTreeMap;

use anyhow::Result;
use siltlog::core::coding::numeric::{Coding, Predictor};
use siltlog::{Moments, Reader, RowRange, StreamInfo, Usage};

use crate::progress::Progress;

/// The least and the greatest of some nanoseconds.
pub type Span = Option<(i64, i64)>;

pub struct Figures {
    /// The rows, with copies counted once.
    pub distinct_rows: u64,
    pub clashes: Vec<String>,
    /// The clock's readings in each boot that has rows.
    pub boots: BTreeMap<u32, Span>,
    pub dates: Span,
    /// For each version of the schema, and each of its leaves.
    pub usage: Vec<Vec<Usage>>,
    pub skipped: Vec<RowRange>,
}

pub fn join(span: Span, other: Span) -> Span {
    span.zip(other)
        .map(|(span, other)| (span.0.min(other.0), span.1.max(other.1)))
        .or(span)
        .or(other)
}

impl Figures {
    pub fn of(log: &Reader, stream: &StreamInfo) -> Result<Self> {
        let (scan, _progress) = (
            log.scan(&stream.name)?.skip_damaged(),
            Progress::busy(&format!("reading {}", stream.name)),
        );
        let (mut boots, mut dates) = (BTreeMap::new(), None);
        let mut batches = scan.clone().columns([""; 0]).timed().batches()?;
        for batch in &mut batches {
            let moments = Moments::take(&mut batch?).expect("the scan is timed");
            let (mut times, span) =
                (moments.times.iter(), |span, time: Option<i64>| join(span, time.zip(time)));
            for run in moments.boots.values().chunk_by(u32::eq) {
                let own = boots.entry(run[0]).or_default();
                *own = times.by_ref().take(run.len()).fold(*own, span);
            }
            dates = moments.dates.iter().fold(dates, span);
        }
        let clashes = scan.clashes()?.iter().map(ToString::to_string).collect();
        Ok(Self {
            distinct_rows: scan.count()?,
            clashes,
            boots,
            dates,
            skipped: batches.skipped().into(),
            usage: scan.usage()?,
        })
    }

    /// The readings of all boots.
    pub fn readings(&self) -> Span {
        self.boots.values().copied().fold(None, join)
    }

    /// How long the stream was logged for, without the time between boots.
    pub fn seconds(&self) -> f64 {
        self.boots.values().flatten().map(|(first, last)| last.abs_diff(*first) as f64 / 1e9).sum()
    }
}

/// How most of a column's values are coded.
pub fn coding(usage: &Usage) -> String {
    let mut kinds = BTreeMap::<_, u64>::new();
    usage
        .codings
        .iter()
        .for_each(|&(coding, values)| *kinds.entry(describe(coding)).or_default() += values);
    match kinds.into_iter().max_by_key(|kind| kind.1) {
        Some((kind, _)) => kind,
        None if usage.values == 0 => "no values".into(),
        None => match [usage.repeats, usage.deflated].map(|values| 4 * values > usage.values) {
            [true, true] => "dictionary, DEFLATE",
            [true, false] => "dictionary",
            [false, true] => "DEFLATE",
            [false, false] => "plain",
        }
        .into(),
    }
}

fn describe(Coding { predictor, is_rice, is_exact, decimals, .. }: Coding) -> String {
    let Some(predictor) = predictor else { return "plain".into() };
    let prediction = match (predictor, is_exact) {
        (Predictor::Level | Predictor::Delta, true) => return "constant".into(),
        (_, true) => return "even steps".into(),
        (Predictor::Level, _) => "level",
        (Predictor::Delta, _) => "delta",
        (Predictor::Step, _) => "step",
        (Predictor::DeltaOfDelta, _) => "delta of delta",
    };
    format!(
        "{}{prediction}, {}",
        if decimals.is_some() { "decimal, " } else { "" },
        if is_rice { "Rice" } else { "packed" }
    )
}
