//! A scan as Rust structs.

use std::marker::PhantomData;

use siltlog_core::coding::numeric::Number;
use siltlog_core::record::{Entries, FromLeaves, Place, Record, Row, RowError};
use siltlog_core::schema::Shape;

use super::blocks::{Blocks, Decoded};
use super::{ColumnData, Scan, Values};
use crate::{Error, Result, Tree};

/// The rows of a scan. It is an iterator unless `T` borrows; then use [`next_row`](Self::next_row).
pub struct Rows<T> {
    blocks: Blocks,
    /// The stored column for each of `T`'s.
    sources: Vec<usize>,
    columns: Vec<ColumnData>,
    cursors: Vec<Cursor>,
    rows_left: usize,
    row: u64,
    failed: bool,
    rows: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    entry: usize,
    value: usize,
}

impl<T: Record> Rows<T> {
    pub(super) fn new(scan: Scan) -> Result<Self> {
        let mut sources = Vec::new();
        match_columns(&Tree::of(T::SCHEMA), &scan.stream().schema, 0, &mut sources)?;
        let mut wanted = vec![false; scan.stream().columns.len()];
        sources.iter().for_each(|&column| wanted[column] = true);
        let blocks = Blocks::new(scan, wanted)?;
        Ok(Self {
            blocks,
            sources,
            columns: Vec::new(),
            cursors: Vec::new(),
            rows_left: 0,
            row: 0,
            failed: false,
            rows: PhantomData,
        })
    }

    /// The next row, whose strings and bytes may borrow from the scan. After an error there are
    /// no more.
    pub fn next_row<'a, R: Row<T> + FromLeaves<'a>>(&'a mut self) -> Result<Option<R>> {
        if self.rows_left == 0
            && !self.failed
            && let Some(Decoded { rows, mut columns }) = self.blocks.next()?
        {
            self.columns =
                self.sources.iter().filter_map(|&column| columns[column].take()).collect();
            (self.cursors, self.rows_left) = (vec![Cursor::default(); self.columns.len()], rows);
        }
        if self.rows_left == 0 || self.failed {
            return Ok(None);
        }
        let row = R::assemble(
            Place::ROW,
            &mut Cursors { columns: &self.columns, cursors: &mut self.cursors },
        );
        (self.rows_left, self.row, self.failed) = (self.rows_left - 1, self.row + 1, row.is_err());
        row.map(Some).map_err(|cause| Error::Row { row: self.row - 1, cause })
    }
}

impl<T: Record + Row<T> + for<'a> FromLeaves<'a>> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_row().transpose()
    }
}

/// Finds the stored column for each column of `wanted`.
fn match_columns(
    wanted: &Tree,
    stored: &Tree,
    first: usize,
    sources: &mut Vec<usize>,
) -> Result<()> {
    let structs = matches!((wanted.shape, stored.shape), (Shape::Struct(_), Shape::Struct(_)));
    if wanted.optional != stored.optional || !structs && wanted.shape != stored.shape {
        return Err(Error::FieldMismatch {
            field: wanted.name.clone(),
            stored: stored.to_string(),
            wanted: wanted.to_string(),
        });
    }
    if !structs {
        sources.extend(wanted.children.is_empty().then_some(first));
        return stored.placed_children().try_for_each(|(column, element)| {
            match_columns(&wanted.children[0], element, first + column, sources)
        });
    }
    wanted.children.iter().try_for_each(|field| {
        match stored.placed_children().find(|(_, other)| other.name == field.name) {
            Some((column, other)) => match_columns(field, other, first + column, sources),
            None => Err(Error::NoSuchColumn {
                name: field.name.clone(),
                available: stored.children.iter().map(|field| field.name.clone()).collect(),
            }),
        }
    })
}

struct Cursors<'a> {
    columns: &'a [ColumnData],
    cursors: &'a mut [Cursor],
}

impl<'a> Cursors<'a> {
    /// Takes an entry that must have these levels.
    #[inline]
    fn take(&mut self, at: Place) -> Result<&mut Cursor, RowError> {
        if self.peek(at.column) != Some((at.repetition, at.definition)) {
            return Err(RowError::Inconsistent(at.column));
        }
        let cursor = &mut self.cursors[at.column];
        cursor.entry += 1;
        Ok(cursor)
    }

    #[inline]
    fn value(&mut self, at: Place) -> Result<(&'a Values, usize), RowError> {
        let cursor = self.take(at)?;
        cursor.value += 1;
        let index = cursor.value - 1;
        Ok((&self.columns[at.column].values, index))
    }
}

impl<'a> Entries<'a> for Cursors<'a> {
    #[inline]
    fn peek(&self, column: usize) -> Option<(u8, u8)> {
        let (data, entry) = (self.columns.get(column)?, self.cursors.get(column)?.entry);
        (entry < data.entries).then(|| data.levels(entry))
    }

    #[inline]
    fn number<T: Number>(&mut self, at: Place) -> Result<T, RowError> {
        let (values, index) = self.value(at)?;
        let bits = match values {
            Values::U8(values) => values.get(index).map(|&value| value.into()),
            Values::U16(values) => values.get(index).map(|&value| value.into()),
            Values::U32(values) => values.get(index).map(|&value| value.into()),
            Values::U64(values) => values.get(index).copied(),
            Values::F32(values) => values.get(index).map(|value| value.to_bits().into()),
            Values::F64(values) => values.get(index).map(|value| value.to_bits()),
            Values::Strings(_) => None,
        };
        bits.map(T::from_low_bits).ok_or(RowError::Inconsistent(at.column))
    }

    #[inline]
    fn bytes(&mut self, at: Place) -> Result<&'a [u8], RowError> {
        match self.value(at)? {
            (Values::Strings(strings), index) => strings.get(index),
            _ => None,
        }
        .ok_or(RowError::Inconsistent(at.column))
    }

    #[inline]
    fn absent(&mut self, at: Place, columns: usize) -> Result<(), RowError> {
        (0..columns).try_for_each(|column| self.take(at.skip(column)).map(drop))
    }
}
