//! Rows that lie column by column already, as a desktop's tables do. They fill the same lanes as
//! pushes would, a run at a time.

use core::ops::Range;

use embedded_io::Write;

use super::columns::Layout;
use super::sizes::MAX_ROW_COST;
use super::store::Store;
use super::{IoError, Memory, Recorder, Stream, WriteError, Writer};
use crate::coding::numeric::NumberType;
use crate::record::{Dynamic, Leaves, Place, Shred, Value};
use crate::schema::LeafType;

/// The rows of a step stay in the cache, and are few beside the keys that a bloom filter holds.
const MAX_STEP_ROWS: usize = 512;

/// A column that is in no list, and within no optional field.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// A value for each row, whether that has it or not.
    pub values: Values<'a>,
    /// A bit for each row, from this one on, that is set if it has a value. Without them, all have.
    pub present: Option<(&'a [u8], usize)>,
}

/// The values of a [`Column`].
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Values<'a> {
    /// Little-endian, and back to back.
    Numbers(NumberType, &'a [u8]),
    Text(&'a dyn Strings<str>),
    Bytes(&'a dyn Strings<[u8]>),
}

/// Strings or bytes, one for each row.
pub trait Strings<T: ?Sized> {
    /// That of a row.
    fn get(&self, row: usize) -> &T;
}

impl<'a> Column<'a> {
    #[inline]
    fn has(&self, row: usize) -> bool {
        self.present.is_none_or(|(bits, first)| {
            bits.get((first + row) / 8).is_some_and(|byte| byte >> ((first + row) % 8) & 1 == 1)
        })
    }

    #[inline]
    fn string(&self, row: usize) -> &'a [u8] {
        match self.values {
            Values::Numbers(..) => &[],
            Values::Text(strings) => strings.get(row).as_bytes(),
            Values::Bytes(strings) => strings.get(row),
        }
    }

    fn fits(&self, layout: Layout, rows: usize) -> bool {
        let (ty, is_whole) = match self.values {
            Values::Numbers(ty, bytes) => (
                LeafType::Number(ty),
                bytes.len() == rows * ty.size()
                    && (ty != NumberType::Bool || bytes.iter().all(|&byte| byte < 2)),
            ),
            Values::Text(_) => (LeafType::Text, true),
            Values::Bytes(_) => (LeafType::Bytes, true),
        };
        is_whole
            && ty == layout.ty()
            && layout.max_repetition() == 0
            && (u8::from(self.present.is_some())..=1).contains(&layout.max_definition())
    }

    /// The bytes of the strings in some rows.
    fn strings_len(&self, rows: Range<usize>) -> usize {
        if let Values::Numbers(..) = self.values {
            0
        } else {
            rows.filter(|&row| self.has(row))
                .fold(0, |len, row| len.saturating_add(self.string(row).len()))
        }
    }

    /// The end of the rows from `rows.start` on that all have a value, or all have none.
    #[inline]
    fn run_end(&self, rows: Range<usize>) -> usize {
        let Some((bits, first)) = self.present else { return rows.end };
        let (flip, mut row) = (if self.has(rows.start) { 0xff } else { 0 }, first + rows.start);
        while row < first + rows.end {
            match (bits.get(row / 8).copied().unwrap_or(0) ^ flip) >> (row % 8) {
                0 => row += 8 - row % 8,
                changes => return (row - first + changes.trailing_zeros() as usize).min(rows.end),
            }
        }
        rows.end
    }

    fn store(&self, store: &mut Store, layout: Layout, mut rows: Range<usize>) -> Option<()> {
        while !rows.is_empty() {
            let (run, has_values) = (rows.start..self.run_end(rows.clone()), self.has(rows.start));
            if layout.max_definition() > 0 {
                store.repeat_level(layout.definitions(), 1, has_values.into(), run.len())?;
            }
            rows.start = run.end;
            match self.values {
                _ if !has_values => {}
                Values::Numbers(ty, bytes) => store.stage_all(
                    layout.values.into(),
                    ty,
                    bytes.get(run.start * ty.size()..run.end * ty.size())?,
                )?,
                _ => run
                    .into_iter()
                    .try_for_each(|row| super::strings::store(store, layout, self.string(row)))?,
            }
        }
        Some(())
    }
}

struct Row<'a>(&'a [Column<'a>], usize);

impl Shred for Row<'_> {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        for (index, column) in self.0.iter().enumerate() {
            let value = match column.values {
                _ if !column.has(self.1) => Value::Null,
                Values::Numbers(ty, bytes) => Value::from_bits(
                    ty,
                    bytes
                        .iter()
                        .skip(self.1 * ty.size())
                        .take(ty.size())
                        .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                ),
                Values::Text(strings) => Value::Text(strings.get(self.1)),
                Values::Bytes(strings) => Value::Bytes(strings.get(self.1)),
            };
            value.shred(at.skip(index), leaves);
        }
    }
}

impl<M: Memory> Recorder<M> {
    fn check_columns(
        &mut self,
        stream: Stream<Dynamic>,
        columns: &[Column],
        rows: usize,
    ) -> Result<(), WriteError> {
        let (words, slots) = self.memory.parts();
        let slot = stream.slot(slots)?;
        let layouts = self
            .bounds
            .split(words)
            .and_then(|(_, layouts)| slot.layouts(layouts))
            .ok_or(WriteError::Broken)?;
        let fitting = columns
            .iter()
            .zip(layouts)
            .take_while(|(column, layout)| column.fits(**layout, rows))
            .count();
        if fitting < columns.len().max(layouts.len()) {
            Err(WriteError::Mismatch { column: fitting })
        } else {
            Ok(())
        }
    }

    /// Takes some of the first rows, if they fit in before the next review, and says how many.
    fn take_columns(
        &mut self,
        number: usize,
        columns: &[Column],
        rows: Range<usize>,
    ) -> Result<usize, WriteError> {
        self.change(|this| {
            let budget = this.ledger.credit.saturating_sub(this.review_below);
            let (mut store, slot) = this.store(number)?;
            let (budget, row_cost) = (
                budget.min((MAX_ROW_COST - 1).saturating_sub(slot.cost as usize)),
                store.layouts.iter().map(|layout| layout.entry_cost()).sum::<usize>(),
            );
            let mut count = rows.len().min(MAX_STEP_ROWS).min(budget.checked_div(row_cost)?);
            let cost = loop {
                match columns.iter().fold(count * row_cost, |cost, column| {
                    cost.saturating_add(column.strings_len(rows.start..rows.start + count))
                }) {
                    cost if cost <= budget => break cost,
                    _ => count /= 2,
                }
            };
            store.ledger.credit -= cost;
            for (column, &layout) in columns.iter().zip(store.layouts).filter(|_| count > 0) {
                column.store(&mut store, layout, rows.start..rows.start + count)?;
            }
            (slot.rows, slot.cost) = (slot.rows + count as u32, slot.cost + cost as u32);
            if this.ledger.alarms != 0 {
                this.heed_alarms(number)?;
            }
            Some(count)
        })
    }
}

impl<M: Memory> Writer<M> {
    /// Writes so many rows of a stream that has no lists, no optional field within another, and no clock
    /// that wraps. This is several times as fast as writing each. An error can leave the first in the log.
    pub fn write_columns<W: Write>(
        &mut self,
        stream: Stream<Dynamic>,
        columns: &[Column],
        rows: usize,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        self.recorder.check_columns(stream, columns, rows)?;
        let mut next = 0;
        while next < rows {
            self.drain(medium)?;
            next += match self.recorder.take_columns(stream.number.into(), columns, next..rows)? {
                // One row on its own finds room, and brings the review.
                0 => self.write(stream, &Row(columns, next), medium).map(|()| 1)?,
                taken => taken,
            };
        }
        Ok(())
    }
}
