//! A block as typed rows, decoded a group at a time.

use core::marker::PhantomData;

use super::cursor::{Cursor, NoInflater};
use crate::coding;
use crate::coding::deflate::Inflate;
use crate::coding::numeric::Number;
use crate::content::{Block, ContentError};
use crate::record::{Entries, FromLeaves, Place, Record, RowError};

/// Why a block cannot be read as rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum RowsError {
    /// The block has strings or bytes, and the scratch cannot hold them.
    #[error("the block's strings need at least {more} more words of scratch")]
    ScratchTooSmall {
        /// How many more it needs, at the least.
        more: usize,
    },
    /// The block cannot be decoded.
    #[error(transparent)]
    Content(#[from] ContentError),
}

impl From<coding::Error> for RowsError {
    fn from(error: coding::Error) -> Self {
        Self::Content(error.into())
    }
}

/// The rows of a block whose schema is `T`'s. `COLUMNS` is [`T::COLUMNS`]; each takes about 400
/// bytes, however many rows there are.
///
/// [`T::COLUMNS`]: crate::record::FieldType::COLUMNS
pub struct Rows<'a, T, const COLUMNS: usize> {
    cursors: heapless::Vec<Cursor<'a>, COLUMNS>,
    left: usize,
    rows: PhantomData<fn() -> T>,
}

impl<'a, T: Record + FromLeaves<'a>, const COLUMNS: usize> Rows<'a, T, COLUMNS> {
    /// The rows of a record that has no strings or bytes.
    pub fn new(block: &Block<'a>) -> Result<Self, RowsError> {
        Self::with_strings(block, &mut [], &mut NoInflater)
    }

    /// The rows of any record. `scratch` takes the block's distinct strings, which rows may borrow,
    /// and six bytes for each of its values.
    pub fn with_strings(
        block: &Block<'a>,
        mut scratch: &'a mut [u32],
        inflater: &mut impl Inflate,
    ) -> Result<Self, RowsError> {
        const { assert!(COLUMNS >= T::COLUMNS, "`COLUMNS` must be the record's `COLUMNS`") };
        let (mut chunks, mut cursors) = (block.chunks(), heapless::Vec::new());
        for column in T::SCHEMA.columns() {
            let _ = cursors.push(Cursor::new(
                chunks.next_chunk(column)?,
                column,
                &mut scratch,
                inflater,
            )?);
        }
        chunks.finish()?;
        Ok(Self { cursors, left: block.rows, rows: PhantomData })
    }
}

impl<'a, T: FromLeaves<'a>, const COLUMNS: usize> Iterator for Rows<'a, T, COLUMNS> {
    type Item = Result<T, RowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(
            T::assemble(Place::ROW, &mut Cursors(&mut self.cursors)).inspect_err(|_| self.left = 0),
        )
    }
}

struct Cursors<'c, 'a>(&'c mut [Cursor<'a>]);

impl<'a> Cursors<'_, 'a> {
    /// Takes an entry that must have the levels of `at`, and reads it.
    fn take<T>(
        &mut self,
        at: Place,
        read: impl FnOnce(&mut Cursor<'a>) -> Option<T>,
    ) -> Result<T, RowError> {
        let cursor = self
            .0
            .get_mut(at.column)
            .filter(|cursor| cursor.next == Some((at.repetition, at.definition)));
        let value = cursor.and_then(|cursor| {
            cursor.advance();
            read(cursor)
        });
        value.ok_or(RowError::Inconsistent(at.column))
    }
}

impl<'a> Entries<'a> for Cursors<'_, 'a> {
    fn peek(&self, column: usize) -> Option<(u8, u8)> {
        self.0.get(column)?.next
    }

    fn number<T: Number>(&mut self, at: Place) -> Result<T, RowError> {
        self.take(at, Cursor::number)
    }

    fn bytes(&mut self, at: Place) -> Result<&'a [u8], RowError> {
        self.take(at, Cursor::bytes)
    }

    fn absent(&mut self, at: Place, columns: usize) -> Result<(), RowError> {
        (0..columns).try_for_each(|column| self.take(at.skip(column), |_| Some(())))
    }
}
