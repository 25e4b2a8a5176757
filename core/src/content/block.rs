//! Block and row frames: consecutive rows of one stream, a chunk for each column.

use super::ContentError;
use super::chunk::{Chunk, Shared};
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source};
use crate::frame::Kind;
use crate::limits::MAX_DECODED_LEN;
use crate::schema::Column;

/// Consecutive rows of one stream.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The number of its schema.
    pub schema: u32,
    /// The number of its first row, counted by stream from the start of the boot.
    pub first_row: u64,
    /// How many rows it holds, at least one.
    pub rows: usize,
    pub(super) chunks: Source<'a>,
}

impl<'a> Block<'a> {
    pub(crate) const MAX_PREFIX_LEN: usize = 5 + 10 + 4;

    /// The kind of frame that holds this many rows.
    pub(crate) fn kind(rows: u32) -> Kind {
        if rows == 1 { Kind::ROW } else { Kind::BLOCK }
    }

    /// Writes what comes before the chunks.
    pub(crate) fn write_prefix(schema: u32, first_row: u64, rows: u32, sink: &mut Sink) {
        sink.vint(schema.into());
        sink.vint(first_row);
        if rows > 1 {
            sink.vint(rows.into());
        }
    }

    pub(crate) fn parse(kind: Kind, body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        let (schema, first_row): (u32, u64) = (source.vint()?, source.vint()?);
        let rows = if kind == Kind::ROW { 1 } else { source.wide_vint()? };
        if rows > MAX_DECODED_LEN as u64 {
            return Err(ContentError::TooLarge);
        }
        if kind != Kind::ROW && rows < 2 || first_row.checked_add(rows).is_none() {
            return Err(Error::Invalid.into());
        }
        Ok(Self { schema, first_row, rows: rows as usize, chunks: source })
    }

    /// The same rows with these chunks, such as some that were gathered from pages.
    pub fn with_chunks<'b>(&self, chunks: &'b [u8]) -> Block<'b> {
        Block {
            schema: self.schema,
            first_row: self.first_row,
            rows: self.rows,
            chunks: Source(chunks),
        }
    }

    /// Starts a walk through the block's chunks.
    #[inline]
    pub fn chunks(&self) -> Chunks<'a> {
        Chunks {
            source: self.chunks,
            rows: self.rows,
            shared: Shared::default(),
            budget: MAX_DECODED_LEN,
        }
    }
}

/// A walk through a block, which skips a column without decoding it.
#[derive(Clone, Debug)]
pub struct Chunks<'a> {
    source: Source<'a>,
    rows: usize,
    shared: Shared<'a>,
    budget: usize,
}

impl<'a> Chunks<'a> {
    /// The next chunk, which holds `column`: call this with each column of the schema in turn.
    #[inline]
    pub fn next_chunk(&mut self, column: Column) -> Result<Chunk<'a>, ContentError> {
        let chunk = Chunk::parse(&mut self.source, column, self.rows, &mut self.shared)?;
        self.charge(chunk.entries.saturating_mul(chunk.entry_size()))?;
        Ok(chunk)
    }

    /// Counts decoded bytes toward the block's limit. Call it before taking memory for strings.
    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<(), ContentError> {
        self.budget = self.budget.checked_sub(bytes).ok_or(ContentError::TooLarge)?;
        Ok(())
    }

    /// Checks that nothing follows the last chunk, and returns the decoded size that was counted.
    #[inline]
    pub fn finish(self) -> Result<usize, ContentError> {
        if self.source.0.is_empty() {
            Ok(MAX_DECODED_LEN - self.budget)
        } else {
            Err(Error::Invalid.into())
        }
    }
}
