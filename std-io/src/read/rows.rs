//! A scan as Rust structs.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::{Schema, SchemaRef};
use siltlog_core::coding::numeric::Number;
use siltlog_core::record::{Blob, Entries, FromLeaves, Place, Record, Row, RowError, Shred};

use super::blocks::Job;
use super::column::Collector;
use super::decoder::Mask;

use super::{BlobReader, Blocks, ColumnData, Decoded, RowRange, Scan, Values, pieces};
use crate::arrow::{Adapter, BatchRows, Stop, assemble_fields, to_stored_field};
use crate::merge::{Merged, Step, merge_onto};
use crate::{Error, Result, Tree};

/// The rows of a scan. It is an iterator unless `T` borrows; then use [`next_row`](Self::next_row).
pub struct Rows<T> {
    blocks: Blocks,
    merged: Merged,
    /// `T` in Arrow, for versions that have to be converted to it.
    schema: SchemaRef,
    columns: Vec<ColumnData>,
    cursors: Vec<Cursor>,
    kept: Mask,
    /// The rows of `columns` that have been passed.
    passed: usize,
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
        let (versions, target) = (&scan.stream().versions, Tree::of(T::SCHEMA));
        let merged = merge_onto(versions, &scan.edits, &target)?;
        let wanted = merged.wanted_columns(versions);
        Ok(Self {
            blocks: Blocks::new(Job::new(scan, wanted, merged.has_blobs, false)?)?,
            merged,
            schema: Arc::new(Schema::new(
                target.children.iter().map(to_stored_field).collect::<Vec<_>>(),
            )),
            columns: Vec::new(),
            cursors: Vec::new(),
            kept: Mask::default(),
            passed: 0,
            rows_left: 0,
            row: 0,
            failed: false,
            rows: PhantomData,
        })
    }

    /// The next row, whose strings and bytes may borrow from the scan. After an error there are
    /// no more.
    pub fn next_row<'a, R: Row<T> + FromLeaves<'a>>(&'a mut self) -> Result<Option<R>> {
        if !self.advance()? {
            return Ok(None);
        }
        self.passed += 1;
        let row = R::assemble(
            Place::ROW,
            &mut Cursors { columns: &self.columns, cursors: &mut self.cursors },
        );
        (self.rows_left, self.row, self.failed) = (self.rows_left - 1, self.row + 1, row.is_err());
        row.map(Some).map_err(|cause| Error::Row { row: self.row - 1, cause })
    }

    /// Goes to the next row that is kept, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        while !self.failed && (self.rows_left == 0 || !self.kept.is_set(self.passed)) {
            if self.rows_left > 0 {
                for (data, cursor) in self.columns.iter().zip(&mut self.cursors) {
                    let mut entries =
                        super::Entries { data, entry: cursor.entry, value: cursor.value };
                    entries.row().for_each(drop);
                    *cursor = Cursor { entry: entries.entry, value: entries.value };
                }
                (self.rows_left, self.passed) = (self.rows_left - 1, self.passed + 1);
                continue;
            }
            let Some(mut decoded) = self.blocks.next()? else { return Ok(false) };
            let (file, rows, kept) =
                (decoded.file, decoded.rows, std::mem::take(&mut decoded.kept));
            self.columns =
                self.columns_of(decoded).map_err(|error| self.blocks.fail(file, error))?;
            (self.cursors, self.rows_left, self.kept, self.passed) =
                (vec![Cursor::default(); self.columns.len()], rows, kept, 0);
        }
        Ok(!self.failed)
    }

    /// The bytes of a blob of the row that was read last.
    pub fn blob(&mut self, blob: Blob) -> Result<BlobReader<'_>> {
        let pieces = self.blocks.pieces().ok_or(Error::LostPiece { offset: None, within: 0 })?;
        Ok(BlobReader::new(pieces, pieces::Cursor::new(blob.number, blob.len as usize)))
    }

    /// The rows left out so far because their block or a page of theirs turned out to be damaged.
    pub fn skipped(&self) -> &[RowRange] {
        &self.blocks.skipped
    }

    /// The columns of `T`: the stored ones if they are just that, or else converted through Arrow.
    fn columns_of(&mut self, mut decoded: Decoded) -> Result<Vec<ColumnData>> {
        let (tree, steps) = (
            &self.blocks.scan().stream().versions[decoded.version],
            &self.merged.steps[decoded.version],
        );
        if steps.iter().all(|step| matches!(step, (Some(_), Step::Keep))) {
            let fields: Vec<_> = tree
                .placed_children()
                .map(|(first, field)| first..first + field.columns())
                .collect();
            let sources =
                steps.iter().filter_map(|step| step.0).flat_map(|field| fields[field].clone());
            return Ok(sources.filter_map(|column| decoded.columns[column].take()).collect());
        }

        let stored = assemble_fields(tree, steps, &mut decoded.columns, 1)?;
        let mut no_blobs = |_, _: &mut Vec<u8>| Err(Error::LostPiece { offset: None, within: 0 });
        let mut adapter = Adapter::new(&mut no_blobs, false);
        let arrays = stored.into_iter().zip(steps).zip(self.schema.fields()).map(
            |((array, (_, step)), field)| match array {
                Some(array) => adapter.adapt(array, step, field).map_err(Stop::into_error),
                None => Ok(new_null_array(field.data_type(), decoded.rows)),
            },
        );
        let batch = RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?)?;
        let mut collector = Collector(
            T::SCHEMA.columns().map(|column| ColumnData::new(column, decoded.rows)).collect(),
        );
        BatchRows::new(&batch)?.iter().for_each(|row| row.shred(Place::ROW, &mut collector));
        Ok(collector.0)
    }
}

impl<T: Record + Row<T> + for<'a> FromLeaves<'a>> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_row().transpose()
    }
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
        values.bits(index).map(T::from_low_bits).ok_or(RowError::Inconsistent(at.column))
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
