//! Reading logs: a survey to learn what they hold, then for each question a plan, and a scan by it.

mod batches;
mod blocks;
mod catalog;
pub(crate) mod clock;
mod column;
mod decoder;
pub(crate) mod dump;
mod file;
mod health;
mod index;
mod journal;
mod moments;
mod open;
pub(crate) mod overlap;
mod parallel;
mod pieces;
mod plan;
mod projection;
pub(crate) mod provenance;
mod rows;
mod scan;
pub(crate) mod share;
mod source;
mod split;
mod strings;
mod survey;
mod usage;
pub(crate) mod walk;

use std::path::Path;
use std::sync::Arc;

pub use batches::Batches;
pub use blocks::Effort;
pub(crate) use blocks::{Blocks, Decoded, Job};
pub(crate) use catalog::Catalog;
pub use catalog::StreamInfo;
use clock::TimeColumn;
pub(crate) use column::{ColumnData, Entries, Values};
pub(crate) use decoder::RowKey;
pub use health::{Health, Incident, Intact, RowRange};
pub use moments::{Boot, Moments};
pub use open::OpenOptions;
pub use overlap::Clash;
pub use pieces::BlobReader;
pub(crate) use pieces::Cursor;
pub use projection::{BOOT, DEVICE, FILE, GENERATION, METADATA, ROW, UTC};
pub(crate) use projection::{Output, Projection};
pub use rows::Rows;
pub use scan::Scan;
use siltlog_core::frame::{Head, Key};
pub use source::Traffic;
pub(crate) use source::{Source, Window};
pub use split::Split;
pub use survey::LogInfo;
pub(crate) use survey::{Origin, SchemaId};
pub use usage::Usage;

use crate::{Error, Result};

/// One or more open logs. It is cheap to clone, and any number of scans can run at once.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) catalog: Arc<Catalog>,
    bad_files: Arc<[Error]>,
}

impl Reader {
    /// The path and health of each file. Files that were joined go by the first, and count their
    /// bytes from its start.
    pub fn files(&self) -> impl Iterator<Item = (Option<&Path>, &Health)> {
        self.catalog.files.iter().map(|file| (file.path.as_deref(), &file.health))
    }

    /// For each version of a stream's schema, how many files have it.
    pub fn files_by_version(&self, stream: &str) -> Result<Vec<usize>> {
        let (index, mut counts) =
            (self.stream_index(stream)?, vec![0; self.stream(stream)?.versions.len()]);
        for own in &self.catalog.versions {
            let versions: std::collections::BTreeSet<_> =
                own.values().filter(|found| found.0 == index).collect();
            versions.into_iter().for_each(|found| counts[found.1] += 1);
        }
        Ok(counts)
    }

    /// Why each file could not be opened that [`OpenOptions::skip_bad_files`] has left out.
    pub fn bad_files(&self) -> &[Error] {
        &self.bad_files
    }

    /// The length of the files.
    pub fn byte_len(&self) -> u64 {
        self.catalog.files.iter().map(|file| file.len).sum()
    }

    /// The header and the last frame of the log that the file ends with, if a writer can go on with it.
    pub(crate) fn end(&self) -> Option<(&LogInfo, Head)> {
        let [file] = &self.catalog.files[..] else { return None };
        let (log, [_, last]) = (file.origins.last()?.log.as_deref()?, file.ends.as_ref()?);
        (last.key == Key::of(&log.device, log.generation)).then_some((log, last.head))
    }

    /// What has been read from the files so far, by opening and by every scan.
    pub fn traffic(&self) -> Traffic {
        self.catalog.traffic()
    }

    /// The headers: one for each log, and more where its metadata changed.
    pub fn logs(&self) -> &[LogInfo] {
        &self.catalog.logs
    }

    /// The streams, in the order in which they were added.
    pub fn streams(&self) -> &[StreamInfo] {
        &self.catalog.streams
    }

    /// What opening found not to be intact frames, and which rows are missing.
    pub fn health(&self) -> &Health {
        &self.catalog.health
    }

    /// The stream of this name.
    pub fn stream(&self, name: &str) -> Result<&StreamInfo> {
        Ok(&self.streams()[self.stream_index(name)?])
    }

    /// Starts to describe a read of one stream.
    pub fn scan(&self, stream: &str) -> Result<Scan> {
        Ok(Scan::new(self.catalog.clone(), self.stream_index(stream)?))
    }

    fn stream_index(&self, name: &str) -> Result<usize> {
        let names = self.streams().iter().map(|stream| &stream.name);
        let found = names.clone().position(|other| other == name);
        found.ok_or_else(|| Error::NoSuchStream {
            name: name.into(),
            available: names.cloned().collect(),
        })
    }
}
