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
    /// An intact frame that cannot be read, such as the header of a newer format.
    #[error("at byte {offset}: {cause}")]
    Frame { offset: u64, cause: ContentError },
    #[error("at byte {offset}: the log requires the feature {name:?}, which needs a newer siltlog")]
    Feature { offset: u64, name: String },
    #[error(
        "at byte {offset}: schema {number} differs from its earlier copy; each new log needs a new generation"
    )]
    SchemaClash { offset: u64, number: u32 },
    #[error("at byte {offset}: column {column:?} cannot be decoded: {cause}")]
    Column { offset: u64, column: String, cause: ContentError },
    /// Frames are missing. [`Scan::skip_damaged`](crate::Scan::skip_damaged) reads the rest.
    #[error("the log is damaged: {0}; use `skip_damaged` to read the rest")]
    Damaged(String),
    #[error("the file changed while it was being read")]
    Changed,
    #[error("the log has no stream {name:?}; it has {available:?}")]
    NoSuchStream { name: String, available: Vec<String> },
    #[error("the stream has no column {name:?}; it has {available:?}")]
    NoSuchColumn { name: String, available: Vec<String> },
    #[error("field {field:?} is {stored} in the log, and cannot be read as {wanted}")]
    FieldMismatch { field: String, stored: String, wanted: String },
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

impl From<IoError<io::Error>> for Error {
    fn from(error: IoError<io::Error>) -> Self {
        match error {
            IoError::Writer(error) => error.into(),
            IoError::Medium(error) => error.into(),
            IoError::WriteZero => io::Error::from(io::ErrorKind::WriteZero).into(),
        }
    }
}
