//! Reads and writes siltlog files, as Rust structs or as Arrow record batches.
//!
//! ```
//! use siltlog::{Reader, Record, Writer};
//!
//! #[derive(Record, Debug, PartialEq)]
//! struct Sample {
//!     #[silt(time = "ms")]
//!     t: u32,
//!     #[silt(unit = "V")]
//!     volts: f32,
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("bench.silt");
//! let mut log = Writer::create(&path)?;
//! let power = log.stream::<Sample>("power")?;
//! log.push(power, &Sample { t: 0, volts: 3.31 })?;
//! log.finish()?;
//!
//! let log = Reader::open(&path)?;
//! let rows: Vec<Sample> = log.scan("power")?.rows()?.collect::<Result<_, _>>()?;
//! assert_eq!(rows, [Sample { t: 0, volts: 3.31 }]);
//! for batch in log.scan("power")?.columns(["volts"]).batches()? {
//!     assert_eq!(batch?.num_columns(), 1);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod arrow;
mod compact;
mod error;
mod file;
mod filter;
mod follow;
pub mod kernels;
mod merge;
mod read;
mod recover;
pub mod store;
mod tree;
mod upload;
mod write;

pub use compact::{Compacted, Compaction, Edit};
pub use error::{Conflict, Cure, Error, Result};
pub use file::SyncedFile;
pub use filter::{Comparison, Filter};
pub use follow::{Arrival, Awaited, Excerpt, Follower, GrowingFile, Growth};
pub use read::{
    BOOT, Batches, BlobReader, Boot, Clash, DEVICE, Effort, FILE, GENERATION, Health, Incident,
    Intact, LogInfo, METADATA, Moments, OpenOptions, ROW, Reader, RowRange, Rows, Scan, Split,
    StreamInfo, Traffic, UTC, Usage,
};
pub use recover::{Recovered, Salvage};
pub use siltlog_core as core;
pub use siltlog_core::record::{Blob, Dynamic, KeyValue, Record, Value};
pub use siltlog_core::writer::Index;
pub use siltlog_core::{Config, Identity, Stream};
pub use siltlog_derive::HostRecord as Record;
pub use tree::Tree;
pub use upload::Receiver;
pub use write::{WriteOptions, Writer, unique_generation};
