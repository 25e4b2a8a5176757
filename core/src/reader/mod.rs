//! Reading a log on the device, without a heap.
//!
//! ```
//! use siltlog_core::reader::{InMemory, Reader, Rows};
//! use siltlog_core::record::FieldType;
//! # use siltlog_core::{Identity, Record, Writer};
//! # #[derive(Record, Debug, PartialEq)] struct Sample { t: u32, volts: f32 }
//! # let (mut flash, mut buffer) = ([0xff; 512], [0; 512]);
//! # let mut log = Writer::new(&mut buffer, Identity { device: b"d", generation: 0 })?;
//! # let stream = log.stream::<Sample>("power")?;
//! # log.push(stream, &Sample { t: 1, volts: 3.3 })?;
//! # log.commit(&mut &mut flash[..])?;
//! # drop(log);
//!
//! let mut reader = Reader::new(InMemory::new(&flash), "power", Sample::SCHEMA, &mut buffer)?;
//! while let Some(block) = reader.next_block()? {
//!     for row in Rows::<Sample, { Sample::COLUMNS }>::new(&block)? {
//!         assert_eq!(row?, Sample { t: 1, volts: 3.3 });
//!     }
//! }
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

mod cursor;
pub(crate) mod frames;
mod replay;
mod rows;
mod seek;

use frames::{Found, Frames, Spot};
pub use frames::{InMemory, Source};
pub(crate) use replay::{ListDecoder, Replay};
pub use rows::{Rows, RowsError};

use crate::content::{Block, Content, ContentError};
use crate::frame::{Key, Kind};
use crate::scanner::Scanner;
use crate::schema::Schema;

/// Why a [`Reader`] could not go on. Unless the source failed, the next call goes on after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum ReadError<E> {
    /// The source failed.
    #[error("the log cannot be read: {0:?}")]
    Source(E),
    /// Frames are missing. A ring that has wrapped starts so, as does a log that was joined late.
    #[error("the log is damaged at byte {offset}: {frames} frames are missing")]
    Damaged {
        /// Where the damage starts.
        offset: u64,
        /// How many frames are missing, of any stream.
        frames: u64,
    },
    /// The lent buffer cannot hold what starts like a frame.
    #[error("the frame at byte {offset} needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// Where the frame starts.
        offset: u64,
        /// The length that would do.
        needed: usize,
    },
    /// Some boot wrote the stream with another schema. Those blocks are passed over.
    #[error("boot {boot} wrote the stream with another schema")]
    OtherSchema {
        /// Which boot.
        boot: u32,
    },
    /// The block is a large one in pages, as only desktops write.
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

/// A schema within a source: how many logs had started, the boot, and its number.
type SchemaId = (u32, u32, u32);

/// The blocks of one stream that have one schema. Read them as [`Rows`], or decode their
/// [`chunks`](Block::chunks) into slices.
pub struct Reader<'a, S> {
    source: S,
    frames: Frames<'a>,
    stream: &'a str,
    schema: Schema<'a>,
    logs: u32,
    /// What the current boot calls the schema.
    known: Option<SchemaId>,
    other_schema: Option<SchemaId>,
    /// Of the frame that was found last.
    body: core::ops::Range<usize>,
    boot: u32,
    /// The key of the first log, and what its first boot calls the schema.
    key: Option<Key>,
    first_known: Option<SchemaId>,
}

impl<'a, S: Source> Reader<'a, S> {
    /// Opens a stream. `buffer` must hold the largest frame; one as long as the writer's will.
    pub fn new(
        source: S,
        stream: &'a str,
        schema: Schema<'a>,
        buffer: &'a mut [u8],
    ) -> Result<Self, ReadError<S::Error>> {
        let frames = Frames::new(Scanner::new(), buffer);
        let mut reader = Self {
            source,
            frames,
            stream,
            schema,
            logs: 0,
            known: None,
            other_schema: None,
            body: 0..0,
            boot: 0,
            key: None,
            first_known: None,
        };
        // Look ahead, as the first copy of the schema may have been overwritten.
        let mut first_boot = None;
        while reader.known.is_none()
            && let Some(found) = reader.frames.next(&mut reader.source)?
        {
            if let Found::Frame(spot) = found {
                if *first_boot.get_or_insert(spot.head.boot) != spot.head.boot
                    || spot.starts_log && reader.logs > 0
                {
                    break;
                }
                // What is wrong with the frame is reported when it is reached again.
                let _ = reader.inspect(spot);
            }
        }
        (reader.logs, reader.other_schema, reader.key, reader.first_known) =
            (0, None, reader.frames.key(), reader.known);
        reader.frames.restart(Scanner::new());
        reader.source.seek(0).map_err(ReadError::Source)?;
        Ok(reader)
    }

    /// The next block.
    pub fn next_block(&mut self) -> Result<Option<Block<'_>>, ReadError<S::Error>> {
        Ok(self.next_with_boot()?.map(|(_, block)| block))
    }

    fn next_with_boot(&mut self) -> Result<Option<(u32, Block<'_>)>, ReadError<S::Error>> {
        loop {
            match self.frames.next(&mut self.source)? {
                None => return Ok(None),
                Some(Found::Damage { offset, frames }) => {
                    return Err(ReadError::Damaged { offset, frames });
                }
                Some(Found::Oversized { offset, len }) => {
                    return Err(ReadError::BufferTooSmall { offset, needed: len });
                }
                Some(Found::Frame(spot)) if self.inspect(spot)? => {
                    let Content::Block(block) = self.content(spot)? else {
                        return Err(ReadError::Paged { offset: spot.offset });
                    };
                    return Ok(Some((spot.head.boot, block)));
                }
                Some(Found::Frame(_)) => {}
            }
        }
    }

    /// The boot that wrote the last block.
    pub fn boot(&self) -> u32 {
        self.boot
    }

    /// Takes note of the stream's schemas, and says whether the frame is one of its blocks.
    fn inspect(&mut self, spot: Spot) -> Result<bool, ReadError<S::Error>> {
        self.logs += u32::from(spot.starts_log);
        if matches!(spot.head.kind, Kind::PIECE | Kind::PAGE) {
            return Ok(false);
        }
        self.body = self.frames.body(spot);
        self.boot = spot.head.boot;
        let (logs, boot) = (self.logs, self.boot);
        let (number, same) = match self.content(spot)? {
            Content::Block(block) => return Ok(self.known == Some((logs, boot, block.schema))),
            Content::Directory(paged) => {
                return Ok(self.known == Some((logs, boot, paged.block.schema)));
            }
            Content::Schema(found) if found.name == self.stream => {
                (found.number, found.schema == self.schema)
            }
            _ => return Ok(false),
        };
        let id = Some((logs, boot, number));
        if same {
            self.known = id;
        } else if core::mem::replace(&mut self.other_schema, id) != id {
            return Err(ReadError::OtherSchema { boot });
        }
        Ok(false)
    }

    fn content(&self, spot: Spot) -> Result<Content<'_>, ReadError<S::Error>> {
        Content::parse(spot.head.kind, &self.frames.buffer()[self.body.clone()])
            .map_err(|cause| ReadError::Frame { offset: spot.offset, cause })
    }
}
