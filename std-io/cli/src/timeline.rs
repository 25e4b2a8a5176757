//! Bringing the rows of several streams into the order of time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fmt;

use anyhow::Result;
use arrow_array::Array;
use siltlog::{Moments, StreamInfo, Tree};

/// What the times of some streams can be compared by.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    /// They share a clock. Unlike dates, its readings do not jump where it is anchored anew.
    Readings,
    /// They have several clocks, or one that counts from 1970. A row with no date goes by its reading.
    Dates,
}

impl Axis {
    pub fn of_streams(streams: &[&StreamInfo]) -> Self {
        fn add<'a>(field: &'a Tree, clocks: &mut HashSet<(Option<&'a str>, Option<u8>)>) {
            clocks.extend(
                field
                    .attributes
                    .time
                    .map(|_| (field.attributes.clock.as_deref(), field.attributes.wraps)),
            );
            field.children.iter().for_each(|child| add(child, clocks));
        }
        let mut clocks = HashSet::new();
        streams
            .iter()
            .flat_map(|stream| &stream.versions)
            .for_each(|schema| add(schema, &mut clocks));
        if clocks.len() > 1 || clocks.contains(&(Some("utc"), None)) {
            Self::Dates
        } else {
            Self::Readings
        }
    }

    /// A row's nanoseconds, and whether they are a date.
    pub fn of(self, moments: &Moments, row: usize) -> Option<(i64, bool)> {
        if self == Self::Dates && moments.dates.is_valid(row) {
            return Some((moments.dates.value(row), true));
        }
        moments.times.is_valid(row).then(|| (moments.times.value(row), false))
    }
}

/// Nanoseconds, shown as seconds to the microsecond.
pub struct Seconds(pub i64);

impl fmt::Display for Seconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let microseconds = self.0.unsigned_abs() / 1000;
        write!(
            out,
            "{}{}.{:06}",
            if self.0 < 0 { "-" } else { "" },
            microseconds / 1_000_000,
            microseconds % 1_000_000
        )
    }
}

/// A row's boot and time. One with no time comes as soon as it is its stream's turn.
type Key = (u32, Option<i64>);

struct Cursor<I, T> {
    batches: I,
    batch: Option<(Moments, T)>,
    row: usize,
}

/// Takes each stream's rows in their own order, and among the streams always the earliest.
pub struct Merge<I, T> {
    axis: Axis,
    cursors: Vec<Cursor<I, T>>,
    next: BinaryHeap<Reverse<(Key, usize)>>,
}

impl<T, I: Iterator<Item = Result<(Moments, T)>>> Merge<I, T> {
    /// Each stream gives, for each batch, its moments and whatever stands for its rows.
    pub fn new(streams: impl Iterator<Item = I>, axis: Axis) -> Result<Self> {
        let mut merge = Self {
            axis,
            cursors: streams.map(|batches| Cursor { batches, batch: None, row: 0 }).collect(),
            next: BinaryHeap::new(),
        };
        (0..merge.cursors.len()).try_for_each(|stream| merge.enqueue(stream))?;
        Ok(merge)
    }

    fn enqueue(&mut self, stream: usize) -> Result<()> {
        let cursor = &mut self.cursors[stream];
        loop {
            if let Some((moments, _)) =
                cursor.batch.as_ref().filter(|(moments, _)| cursor.row < moments.boots.len())
            {
                self.next.push(Reverse((
                    (
                        moments.boots.value(cursor.row),
                        self.axis.of(moments, cursor.row).map(|time| time.0),
                    ),
                    stream,
                )));
                return Ok(());
            }
            (cursor.batch, cursor.row) = (cursor.batches.next().transpose()?, 0);
            if cursor.batch.is_none() {
                return Ok(());
            }
        }
    }

    /// Hands `take` each row's stream, its batch, and its place in that.
    pub fn for_each(mut self, mut take: impl FnMut(usize, &T, usize) -> Result<()>) -> Result<()> {
        while let Some(Reverse((_, stream))) = self.next.pop() {
            let cursor = &mut self.cursors[stream];
            take(stream, &cursor.batch.as_ref().expect("its row was queued").1, cursor.row)?;
            cursor.row += 1;
            self.enqueue(stream)?;
        }
        Ok(())
    }
}
