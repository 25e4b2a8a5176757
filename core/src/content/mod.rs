//! What frames hold: one file for each kind, with both directions together.

mod block;
mod chunk;
mod header;
mod index;
mod journal;
mod loss;
mod packet;
mod piece;
mod sector;
mod stream;
mod summary;

pub use block::{Block, Chunks};
pub use chunk::{Chunk, Levels, Strings};
pub(crate) use chunk::{DEFLATED, LevelsMode, VERBATIM};
pub use header::{Header, Identity, VERSION};
pub use index::{IndexFrame, Part, Stretch};
pub(crate) use journal::State;
pub use journal::{Checkpoint, Opening};
pub use loss::Loss;
pub use packet::{Packet, Receipt};
pub use piece::{Directory, Piece};
pub use sector::SectorMark;
pub use stream::StreamSchema;
pub use summary::{Bloom, ColumnStatistics, Ranks, Statistics};

use crate::coding;
use crate::frame::Kind;
use crate::limits::MAX_DECODED_LEN;
use crate::schema::SchemaError;

/// Why an intact frame cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum ContentError {
    /// The log was written in a later format.
    #[error("the log is in format {0}, and this siltlog reads format {VERSION}: upgrade siltlog")]
    Version(u32),
    /// A frame that may not be skipped is of a kind from a later version.
    #[error("the log has a frame of kind {:#04x}, which needs a newer siltlog", .0.0)]
    UnknownKind(Kind),
    /// The header names a feature that this version lacks; see [`Header::required_feature`].
    #[error("the log requires a feature that needs a newer siltlog")]
    UnknownFeature,
    /// The bytes are a dump of a flash ring, whose sectors have to be put in order first.
    #[error("the bytes are a flash ring's, and have to be read through it")]
    Ring,
    /// A block claims to be larger than any writer makes one.
    #[error("the block would decode to more than the limit of {MAX_DECODED_LEN} bytes")]
    TooLarge,
    /// The frame's schema is not valid.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// The frame's bytes break a rule of the format.
    #[error(transparent)]
    Coding(#[from] coding::Error),
}

/// The body of a frame, parsed.
#[derive(Clone, Copy, Debug)]
pub enum Content<'a> {
    /// The log's identity and metadata.
    Header(Header<'a>),
    /// A stream's name and schema.
    Schema(StreamSchema<'a>),
    /// Rows.
    Block(Block<'a>),
    /// A part of a blob, or of a chunk of a large block.
    Piece(Piece<'a>),
    /// Rows whose chunks came before as pages.
    Directory(Directory<'a>),
    /// What the stretches before it hold.
    Index(IndexFrame<'a>),
    /// The ranges of a block's columns.
    Statistics(Statistics<'a>),
    /// A filter of a block's keys.
    Bloom(Bloom<'a>),
    /// Rows that were never written.
    Loss(Loss),
    /// The log was finished here.
    Tail,
    /// A frame from a later version that may be skipped.
    Unknown,
}

impl<'a> Content<'a> {
    /// Parses the body of a frame of this kind.
    pub fn parse(kind: Kind, body: &'a [u8]) -> Result<Self, ContentError> {
        Ok(match kind {
            Kind::HEADER | Kind::SEQUEL => Self::Header(Header::parse(body)?),
            Kind::SCHEMA => Self::Schema(StreamSchema::parse(body)?),
            Kind::BLOCK | Kind::ROW => Self::Block(Block::parse(kind, body)?),
            Kind::PIECE | Kind::PAGE => Self::Piece(Piece::parse(body)?),
            Kind::DIRECTORY => Self::Directory(Directory::parse(Block::parse(kind, body)?)?),
            Kind::INDEX => Self::Index(IndexFrame::parse(body)?),
            Kind::STATISTICS => Self::Statistics(Statistics::parse(body)?),
            Kind::BLOOM => Self::Bloom(Bloom::parse(body)?),
            Kind::LOSS => Self::Loss(Loss::parse(body)?),
            Kind::TAIL => Self::Tail,
            _ if kind.is_optional() => Self::Unknown,
            _ => return Err(ContentError::UnknownKind(kind)),
        })
    }
}
