//! Piece, page and directory frames: values and chunks that travel in frames of their own, so that
//! they need not fit in RAM and a reader can pass them by.

use super::{Block, ContentError};
use crate::coding::cursor::{Sink, Source};
use crate::coding::deflate::Inflate;
use crate::coding::{Error, Plain};
use crate::frame::FrameKernels;
use crate::limits::MAX_DECODED_LEN;

/// A part of a blob, or of a chunk of a large block.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    /// The number of the schema that it belongs to.
    pub schema: u32,
    /// Which of the blobs and chunks of its boot it is a part of.
    pub value: u32,
    /// Where in that it starts.
    pub offset: u32,
    /// The length of the bytes once inflated, or zero if they are not deflated.
    inflated_len: usize,
    stored: &'a [u8],
}

impl<'a> Piece<'a> {
    /// The most that comes before a piece's bytes.
    pub const MAX_PREFIX_LEN: usize = 4 * 5 + 4;

    pub(crate) fn write_prefix(
        schema: u32,
        value: u32,
        offset: u32,
        inflated_len: usize,
        sink: &mut Sink,
    ) {
        let start = sink.len;
        [schema, value, offset, inflated_len as u32]
            .into_iter()
            .for_each(|field| sink.vint(field.into()));
        // Readers pass pieces by unverified, so a damaged frame of another kind must not look like one.
        let check = Plain.crc32(0, sink.buffer.get(start..sink.len).unwrap_or_default());
        sink.bytes(&check.to_le_bytes());
    }

    /// Parses the body of a piece or page frame, or only its start.
    pub fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        let (schema, value, offset, inflated_len) =
            (source.vint()?, source.vint()?, source.vint()?, source.vint()?);
        let check = Plain.crc32(0, &body[..body.len() - source.0.len()]);
        if source.take(4)? != check.to_le_bytes() {
            return Err(Error::Invalid.into());
        }
        let piece = Self { schema, value, offset, inflated_len, stored: source.0 };
        if piece.inflated_len > MAX_DECODED_LEN { Err(ContentError::TooLarge) } else { Ok(piece) }
    }

    /// The bytes of the value that the piece holds.
    pub fn decoded_len(&self) -> usize {
        if self.inflated_len > 0 { self.inflated_len } else { self.stored.len() }
    }

    /// Writes those to the start of `out`.
    pub fn decode(&self, inflater: &mut impl Inflate, out: &mut [u8]) -> Result<(), Error> {
        super::chunk::expand(self.stored, self.inflated_len > 0, self.decoded_len(), inflater, out)
    }
}

/// A large block, whose chunks came before it as pages.
#[derive(Clone, Copy, Debug)]
pub struct Directory<'a> {
    /// The block, with no chunks.
    pub block: Block<'static>,
    first_value: u32,
    entries: Source<'a>,
}

impl<'a> Directory<'a> {
    pub(super) fn parse(block: Block<'a>) -> Result<Self, ContentError> {
        let mut entries = block.chunks;
        let first_value = entries.vint()?;
        Ok(Self { block: block.with_chunks(&[]), first_value, entries })
    }

    /// For each column, the value whose pages hold its chunk, and the chunk's length.
    pub fn chunks(&self) -> impl Iterator<Item = (u32, usize)> + use<'a> {
        let (mut entries, first) = (self.entries, self.first_value);
        (0..).map_while(move |column| Some((first.wrapping_add(column), entries.vint().ok()?)))
    }
}
