//! What can go wrong in a writer.

use crate::limits::MAX_DEVICE_LEN;

/// Why a writer refused something. Except after `Broken`, the log has the rows that it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum WriteError {
    /// There is no room now; there will be after a drain. `push` has counted the row as lost.
    #[error("the writer's buffer is full until it is drained")]
    Full,
    /// The header, the stream or the row would not fit even if the buffer were drained.
    #[error("the writer's buffer is too small: it needs at least {more} more bytes")]
    BufferTooSmall {
        /// How many more bytes the buffer needs, at the least.
        more: usize,
    },
    /// No buffer would hold this row.
    #[error("the row is larger than the limit of {} MiB", super::sizes::MAX_ROW_COST >> 20)]
    RowTooLarge,
    /// The stream's schema has no blob field of that name.
    #[error("the stream has no blob field of that name")]
    NoSuchBlob,
    /// The index cannot be made.
    #[error(
        "a key must be one of the record's own fields, a number, a string or bytes, and be named before the first row"
    )]
    BadKey,
    /// The blob would pass its limit.
    #[error("a blob must be smaller than 2 GiB")]
    BlobTooLarge,
    /// The row does not fit its stream's schema.
    #[error("the row does not match the schema at column {column}")]
    Mismatch {
        /// The first column with a wrong, extra or missing entry.
        column: usize,
    },
    /// The writer has no place for another stream.
    #[error(
        "the writer has no room for more streams or columns: see `Writer::with_streams`, and a journal has 8"
    )]
    TooManyStreams,
    /// A stream's name is empty or too long, or the same stream was added before.
    #[error("a stream's name must be 1 to 255 bytes long, and a stream can be added only once")]
    StreamName,
    /// The ring, or each file, is too small to hold the schemas and a fair share of rows; or a
    /// journal's sector for a row.
    #[error(
        "the ring, file or sector is too small for these schemas or this row: it needs {needed} bytes"
    )]
    MediumTooSmall {
        /// How many of the log's bytes it has to hold.
        needed: usize,
    },
    /// A journal cannot keep the count of a clock's wraps while the device sleeps.
    #[error("a stream of a journal cannot have a clock that wraps: log a wider one")]
    WrappingClock,
    /// The stream belongs to another writer.
    #[error("the stream belongs to another writer")]
    ForeignStream,
    /// The row has a blob that was not written for its stream, in this boot of this log.
    #[error("the row has a blob of another stream or log")]
    ForeignBlob,
    /// The device's name is too long, or the alignment is not a power of two.
    #[error(
        "a device's name may be {MAX_DEVICE_LEN} bytes long, and the alignment must be a power of two"
    )]
    Config,
    /// Another task has the writer, or the code that this has interrupted.
    #[error("the writer is in use")]
    Busy,
    /// A push was cut short by a panic, its row changed between the two walks, or the log was
    /// rescued. What was
    /// written before is intact, but the writer writes no more.
    #[error("the writer has stopped, after a push that did not complete or a rescue")]
    Broken,
}

/// Why writing to a medium failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum IoError<E> {
    /// The writer refused.
    #[error(transparent)]
    Writer(#[from] WriteError),
    /// The medium failed.
    #[error("the medium failed: {0}")]
    Medium(E),
    /// The medium took no bytes and gave no error.
    #[error("the medium takes no more bytes")]
    WriteZero,
}
