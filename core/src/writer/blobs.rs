//! Large values, which go into their stream's queue a piece at a time.

use super::codecs::Codecs;

use super::seal::{QUEUE_HEADER_LEN, close_record};
use super::store::Store;
use super::{Memory, Recorder, Stream, WriteError};
use crate::coding::cursor::{Sink, copy, shift};
use crate::content::Piece;
use crate::frame::Kind;
use crate::limits::MAX_BLOB_LEN;
use crate::record::Blob;
use crate::schema::Shape;

/// What a piece takes in a queue beside its bytes.
pub const PIECE_OVERHEAD: usize = QUEUE_HEADER_LEN + Piece::MAX_PREFIX_LEN;

/// A large value that is being written. If it is dropped, or the power fails, no row has it.
#[derive(Debug)]
pub struct BlobWriter {
    stream: Stream<()>,
    blob: Blob,
    compress: bool,
}

impl BlobWriter {
    /// The bytes taken so far.
    pub fn written(&self) -> usize {
        self.blob.len as usize
    }

    /// Ends the value. Push the result in a row of the stream that it was begun for.
    pub fn finish(self) -> Blob {
        self.blob
    }
}

impl<M: Memory> Recorder<M> {
    /// Starts a large value for the [`Blob`] field of this name.
    pub fn begin_blob<T>(
        &mut self,
        stream: Stream<T>,
        field: &str,
    ) -> Result<BlobWriter, WriteError> {
        let stream = stream.untyped();
        // The element of a list has no name, and may leave the choice of compression to the list.
        let (mut name, mut compress) = ("", None);
        let found = self.schema(stream)?.nodes().any(|node| {
            (name, compress) = if node.name.is_empty() {
                (name, node.attributes.compress.or(compress))
            } else {
                (node.name, node.attributes.compress)
            };
            node.shape == Shape::Blob && name == field
        });
        if !found {
            return Err(WriteError::NoSuchBlob);
        }
        self.ledger.codecs.extend(&Codecs::COMPRESSOR);
        let number = self.ledger.take_values(1);
        Ok(BlobWriter {
            stream,
            blob: Blob { number, len: 0, owner: stream.fingerprint },
            compress: compress == Some(true),
        })
    }

    /// Takes a start of `bytes` as one piece, and returns its length. A piece is at most a page and
    /// a quarter of the buffer, and leaves room for the rows of other streams.
    pub fn append_blob(
        &mut self,
        writer: &mut BlobWriter,
        bytes: &[u8],
    ) -> Result<usize, WriteError> {
        let queue = writer.stream.slot(self.memory.parts().1)?.queue;
        if writer.written().saturating_add(bytes.len()) > MAX_BLOB_LEN {
            return Err(WriteError::BlobTooLarge);
        }
        let (most, headroom) = self.capacity()?;
        let room = most.saturating_sub(PIECE_OVERHEAD);
        let Some(bytes @ [_, ..]) =
            bytes.chunks((room / 4).min(self.ledger.page_len).max(1)).next()
        else {
            return Ok(0);
        };
        self.admit(PIECE_OVERHEAD + bytes.len() + headroom.min(room.saturating_sub(bytes.len())))?;
        self.change(|this| {
            this.store(writer.stream.number.into())?.0.queue_piece(queue.into(), writer, bytes)?;
            this.has_output = true;
            this.review(0)
        })?;
        writer.blob.len += bytes.len() as u32;
        Ok(bytes.len())
    }
}

impl Store<'_> {
    fn queue_piece(&mut self, queue: usize, writer: &BlobWriter, bytes: &[u8]) -> Option<()> {
        let spare = self.ledger.credit.checked_sub(PIECE_OVERHEAD + bytes.len())?;
        let scratch = if writer.compress { spare.min(2 * bytes.len() + 256) } else { 0 };
        let room = PIECE_OVERHEAD + scratch + bytes.len();
        self.pool.make_room(queue, room)?;
        let lane = self.pool.lanes.get_mut(queue)?;
        let record = self.pool.bytes.get_mut(lane.end as usize..)?.get_mut(..room)?;

        let work = record.get_mut(PIECE_OVERHEAD..)?;
        copy(bytes, work.get_mut(scratch..)?);
        let deflated = self
            .ledger
            .codecs
            .compressor
            .filter(|_| writer.compress)
            .and_then(|compress| compress(work, scratch));
        let (start, len) = deflated.unwrap_or((scratch, bytes.len()));

        let mut sink = Sink { buffer: record, len: QUEUE_HEADER_LEN };
        let Blob { number, len: offset, .. } = writer.blob;
        Piece::write_prefix(
            writer.stream.number.into(),
            number,
            offset,
            deflated.map_or(0, |_| bytes.len()),
            &mut sink,
        );
        shift(sink.buffer, PIECE_OVERHEAD + start, len, sink.len)?;
        sink.len += len;
        close_record(&mut sink, 0, Kind::PIECE)?;
        lane.end += sink.len as u32;
        Some(())
    }
}
