//! Reading one stream of a log that lies in memory, without a heap.

use crate::coding::Plain;
use crate::content::{Block, Content, ContentError};
use crate::frame::Frame;
use crate::scanner::{Event, Gap, Scanner, Step};
use crate::schema::Schema;

/// Why a [`Reader`] could not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum ReadError {
    /// No schema frame has that name; perhaps the bytes are not a log at all.
    #[error("the log has no stream of that name")]
    NoSuchStream,
    /// Frames are missing. The next call goes on after them.
    #[error("the log is damaged at byte {offset}: {frames} frames are missing")]
    Damaged {
        /// Where the damage starts.
        offset: u64,
        /// How many frames are missing, of any stream.
        frames: u64,
    },
    /// The lent buffer cannot hold the schema and this frame. The next call goes on after it.
    #[error("the frame at byte {offset} needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// Where the frame starts.
        offset: u64,
        /// The length that would do.
        needed: usize,
    },
    /// The block is a large one in pages, as only desktops write. The next call goes on after it.
    #[error("the block at byte {offset} is in pages, which only the `siltlog` crate reads")]
    Paged {
        /// Where its directory starts.
        offset: u64,
    },
    /// An intact frame cannot be read.
    #[error("the frame at byte {offset} cannot be read: {cause}")]
    Frame {
        /// Where the frame starts.
        offset: u64,
        /// What is wrong with it.
        cause: ContentError,
    },
}

/// The blocks of one stream. Their [`chunks`](Block::chunks) decode into the caller's slices.
#[derive(Debug)]
pub struct Reader<'a> {
    log: &'a [u8],
    stream: &'a str,
    scanner: Scanner,
    /// The stream's schema, then room to unescape a frame.
    buffer: &'a mut [u8],
    schema_len: usize,
    /// The log that gave the schema, and its number there.
    schema_number: Option<(u32, u32)>,
    /// How many logs have started so far.
    logs: u32,
}

impl<'a> Reader<'a> {
    /// Opens a stream. `buffer` must hold its schema and the largest frame; the writer's will do.
    pub fn new(log: &'a [u8], stream: &'a str, buffer: &'a mut [u8]) -> Result<Self, ReadError> {
        let mut reader = Self {
            log,
            stream,
            scanner: Scanner::new(),
            buffer,
            schema_len: 0,
            schema_number: None,
            logs: 0,
        };
        // Look ahead, as the first copy of the schema may be damaged.
        while reader.schema_number.is_none() {
            match reader.next_event()?.ok_or(ReadError::NoSuchStream)? {
                Event::Frame { offset, frame, .. } => drop(reader.inspect(offset, &frame)?),
                Event::Gap(..) => {}
            }
        }
        (reader.scanner, reader.logs) = (Scanner::new(), 0);
        Ok(reader)
    }

    /// The next block, with its schema.
    pub fn next_block(&mut self) -> Result<Option<(Schema<'_>, Block<'_>)>, ReadError> {
        while let Some(event) = self.next_event()? {
            match event {
                Event::Gap(Gap::Damaged { frames }, bytes) => {
                    return Err(ReadError::Damaged { offset: bytes.start, frames });
                }
                Event::Gap(..) => {}
                Event::Frame { offset, frame, .. } if self.inspect(offset, &frame)? => {
                    let (schema, scratch) = self.buffer.split_at_mut(self.schema_len);
                    let Content::Block(block) = parse(offset, &frame, schema.len(), scratch)?
                    else {
                        break;
                    };
                    return Ok(Some((Schema::checked_before(schema), block)));
                }
                Event::Frame { .. } => {}
            }
        }
        Ok(None)
    }

    fn next_event(&mut self) -> Result<Option<Event<'a>>, ReadError> {
        loop {
            let step = self.scanner.next(Plain, &self.log[self.scanner.offset() as usize..], true);
            match step.map_err(|cause| ReadError::Frame { offset: self.scanner.offset(), cause })? {
                Step::Event(event) => {
                    if let Event::Frame { starts_log: true, .. } = event {
                        self.logs += 1;
                    }
                    return Ok(Some(event));
                }
                Step::Identified => self.scanner.rewind(),
                Step::Need(_) | Step::End => return Ok(None),
            }
        }
    }

    /// Takes note of the stream's schema, and says whether the frame is one of its blocks.
    fn inspect(&mut self, offset: u64, frame: &Frame) -> Result<bool, ReadError> {
        let scratch = &mut self.buffer[self.schema_len..];
        let (number, len) = match parse(offset, frame, self.schema_len, scratch)? {
            Content::Block(block) => {
                return Ok(Some((self.logs, block.schema)) == self.schema_number);
            }
            Content::Directory(directory)
                if Some((self.logs, directory.block.schema)) == self.schema_number =>
            {
                return Err(ReadError::Paged { offset });
            }
            Content::Schema(found) if found.name == self.stream => {
                (found.number, found.schema.as_bytes().len())
            }
            _ => return Ok(false),
        };
        // The schema is the end of the body, which is in the log or was just unescaped.
        let too_small = ReadError::BufferTooSmall { offset, needed: len.max(frame.scratch_len()) };
        if frame.scratch_len() == 0 {
            let body = frame.body(&mut []).map_err(|_| too_small)?;
            self.buffer.get_mut(..len).ok_or(too_small)?.copy_from_slice(&body[body.len() - len..]);
        } else {
            let end = self.schema_len + frame.scratch_len();
            self.buffer.copy_within(end - len..end, 0);
        }
        (self.schema_number, self.schema_len) = (Some((self.logs, number)), len);
        Ok(false)
    }
}

fn parse<'b>(
    offset: u64,
    frame: &Frame<'b>,
    taken: usize,
    scratch: &'b mut [u8],
) -> Result<Content<'b>, ReadError> {
    let body = frame
        .body(scratch)
        .map_err(|_| ReadError::BufferTooSmall { offset, needed: taken + frame.scratch_len() })?;
    Content::parse(frame.head.kind, body).map_err(|cause| ReadError::Frame { offset, cause })
}
