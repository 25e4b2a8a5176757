//! Everything that can go wrong.

use std::io;
use std::path::PathBuf;

use arrow_schema::{ArrowError, DataType};
use siltlog_core::WriteError;
use siltlog_core::content::ContentError;
use siltlog_core::record::RowError;
use siltlog_core::schema::SchemaError;
use siltlog_core::writer::IoError;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a log could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot open {}: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a siltlog file: its {len} bytes hold no intact frame")]
    NotALog { len: u64 },
    #[error("nothing has been logged to it: it is all padding")]
    Blank,
    #[error("no intact header of a log was found")]
    NoHeader,
    #[error("another writer has {} open", .0.display())]
    Locked(PathBuf),
    #[error("only a plain log with an intact header can be appended to; `silt recover` makes one")]
    NotAppendable,
    #[error("a compacted log cannot be followed, only read as a whole")]
    Compacted,
    #[error("{} is not the upload of this log that its .upload file describes; a new generation needs a new file", .0.display())]
    NotThisUpload(PathBuf),
    #[error("the packet is damaged, or is of another log")]
    BadPacket,
    #[error("a receipt needs room for at least {} bytes", siltlog_core::content::Packet::MIN_LEN)]
    ReceiptTooShort,
    /// An intact frame that cannot be read, such as the header of a newer format.
    #[error("at byte {offset}: {cause}")]
    Frame { offset: u64, cause: ContentError },
    #[error("at byte {offset}: the log requires the feature {name:?}, which needs a newer siltlog")]
    Feature { offset: u64, name: String },
    #[error("at byte {offset}: schema {number} differs from its earlier copy")]
    SchemaClash { offset: u64, number: u32 },
    #[error("at byte {offset}: column {column:?} cannot be decoded: {cause}")]
    Column { offset: u64, column: String, cause: ContentError },
    /// Frames are missing. [`Scan::skip_damaged`](crate::Scan::skip_damaged) reads the rest.
    #[error("the log is damaged: {0}; use `skip_damaged` to read the rest")]
    Damaged(String),
    #[error("a piece is damaged or missing {within} bytes into a value{}", offset.map_or(String::new(), |offset| format!(", at or before byte {offset} of the file")))]
    LostPiece { offset: Option<u64>, within: usize },
    #[error("their block is damaged or missing")]
    LostBlock,
    #[error("there are no logs in {}", .0.display())]
    NoFiles(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Upload { path: PathBuf, cause: io::Error },
    #[error("{} exists", .0.display())]
    Exists(PathBuf),
    #[error("the filter is wrong: {0}")]
    Filter(String),
    #[error("cannot compact: {0}")]
    Edit(String),
    #[error("a log that is only in memory cannot be split; use `byte_range`")]
    InMemory,
    #[error("the bytes are not those of a split, or of one by another version of siltlog")]
    BadSplit,
    #[error("a thread of the scan could not be started, or has panicked")]
    Thread,
    #[error("{}: {cause}", path.display())]
    InFile { path: PathBuf, cause: Box<Error> },
    /// Two versions of a schema give a field different meanings.
    #[error("{0}")]
    Conflict(Box<Conflict>),
    #[error(
        "field {0:?} is null or missing in some of the log, so it has to be read as an `Option`"
    )]
    NotOptional(String),
    #[error("field {field:?} holds the variant {variant}, which the enum does not have")]
    UnknownVariant { field: String, variant: String },
    #[error("field {field:?} cannot be converted: {cause}")]
    Cast { field: String, cause: ArrowError },
    #[error("the file changed while it was being read")]
    Changed,
    #[error("the log has no stream {name:?}; it has {available:?}")]
    NoSuchStream { name: String, available: Vec<String> },
    #[error("the stream has no column {name:?}; it has {available:?}")]
    NoSuchColumn { name: String, available: Vec<String> },
    #[error("field {field:?} is {stored} in the log, and cannot be read as {wanted}")]
    FieldMismatch { field: String, stored: String, wanted: String },
    #[error("the batch does not fit the stream: {0}")]
    BatchMismatch(String),
    #[error("field {field:?} has the Arrow type {data_type}, which a log cannot hold")]
    UnsupportedType { field: String, data_type: DataType },
    #[error("field {field:?} has the invalid {key} {value:?}")]
    BadMetadata { field: String, key: &'static str, value: String },
    #[error("two fields are named {0:?}")]
    DuplicateField(String),
    #[error("row {row}: {cause}")]
    Row { row: u64, cause: RowError },
    #[error(transparent)]
    Schema(#[from] SchemaError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

/// A way to read two versions of a field as one. Renaming one of them always works, too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    /// [`Scan::scaled`](crate::Scan::scaled).
    Scaled,
    /// [`Scan::cast`](crate::Scan::cast).
    Cast,
}

/// A field that two versions of a schema give different meanings.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// The field's path.
    pub field: String,
    /// The two versions, counted from 0, and what it is in each.
    pub versions: [(usize, String); 2],
    /// The ways out.
    pub cures: Vec<Cure>,
}

impl Conflict {
    /// The conflict without the ways out.
    pub fn summary(&self) -> String {
        let [(older, was), (newer, is)] = &self.versions;
        format!(
            "field {:?} is {was} in version {older} of the schema and {is} in version {newer}",
            self.field
        )
    }
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let cures = self
            .cures
            .iter()
            .map(|cure| if *cure == Cure::Scaled { "`scaled`, or " } else { "a `cast`, or " });
        write!(
            out,
            "{}; read it with {}a `rename` of one version",
            self.summary(),
            cures.collect::<String>()
        )
    }
}

impl From<IoError<io::Error>> for Error {
    fn from(error: IoError<io::Error>) -> Self {
        match error {
            IoError::Writer(error) => error.into(),
            IoError::Medium(error) => error.into(),
            IoError::WriteZero => io::Error::from(io::ErrorKind::WriteZero).into(),
        }
    }
}
