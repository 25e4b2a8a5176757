//! The first walk of a push: does the row fit the schema, and what can it cost?

use super::WriteError;
use super::columns::Layout;
use crate::coding::numeric::Number;
use crate::record::{Blob, Leaves, Place};
use crate::schema::LeafType;

pub struct Measure<'a> {
    layouts: &'a [Layout],
    cost: usize,
    /// The columns that have had the row's first entry. They get it in order.
    started: usize,
    mismatch: Option<usize>,
    /// The stream's, and whether a blob had another.
    fingerprint: u32,
    foreign_blob: bool,
}

impl<'a> Measure<'a> {
    #[inline]
    pub fn new(layouts: &'a [Layout], fingerprint: u32) -> Self {
        Self { layouts, cost: 0, started: 0, mismatch: None, fingerprint, foreign_blob: false }
    }

    /// The row's cost, if it matches.
    #[inline]
    pub fn finish(self) -> Result<usize, WriteError> {
        match self.mismatch {
            Some(column) => Err(WriteError::Mismatch { column }),
            None if self.started < self.layouts.len() => {
                Err(WriteError::Mismatch { column: self.started })
            }
            None if self.foreign_blob => Err(WriteError::ForeignBlob),
            None => Ok(self.cost),
        }
    }

    /// An entry with a value of this type, or with none.
    #[inline]
    fn entry(&mut self, at: Place, ty: Option<LeafType>, len: usize) {
        let fits = |layout: &&Layout| {
            let in_turn = match at.repetition {
                0 => at.column == self.started,
                repetition => at.column < self.started && repetition <= layout.max_repetition(),
            };
            in_turn
                && ty.map_or(at.definition < layout.max_definition(), |ty| {
                    ty.code() == layout.type_code()
                })
        };
        match self.layouts.get(at.column).filter(fits) {
            Some(layout) => self.cost = self.cost.saturating_add(len + layout.entry_cost()),
            None => self.mismatch = self.mismatch.or(Some(at.column.min(self.started))),
        }
        self.started += usize::from(at.repetition == 0);
    }
}

impl Leaves for Measure<'_> {
    #[inline]
    fn number<T: Number>(&mut self, at: Place, _: T) {
        self.entry(at, Some(LeafType::Number(T::TYPE)), 0);
    }

    #[inline]
    fn blob(&mut self, at: Place, blob: Blob) {
        self.foreign_blob |= blob.len > 0 && blob.owner != self.fingerprint;
        self.number(at, blob.to_bits());
    }

    #[inline]
    fn text(&mut self, at: Place, value: &str) {
        self.entry(at, Some(LeafType::Text), value.len());
    }

    #[inline]
    fn bytes(&mut self, at: Place, value: &[u8]) {
        self.entry(at, Some(LeafType::Bytes), value.len());
    }

    #[inline]
    fn absent(&mut self, at: Place, columns: usize) {
        (0..columns).for_each(|column| self.entry(at.skip(column), None, 0));
    }
}
