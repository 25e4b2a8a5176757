//! Reading logs: one pass to learn what they hold, then a scan for each question.

mod batches;
mod blocks;
mod catalog;
mod clock;
mod column;
pub(crate) mod dump;
mod health;
mod journal;
mod pieces;
mod rows;
mod scan;
mod source;
mod strings;
mod survey;
pub(crate) mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use batches::{BOOT, Batches, ROW, UTC};
pub use catalog::StreamInfo;
use catalog::{Catalog, LogFile};
pub(crate) use column::{ColumnData, Values};
pub use health::{Health, Incident, Intact, RowRange};
pub use pieces::BlobReader;
pub use rows::Rows;
pub use scan::Scan;
pub(crate) use source::{Source, Window};
pub use survey::LogInfo;

use siltlog_core::frame::{Head, Key};

use crate::{Error, Result};

/// One or more open logs. It is cheap to clone, and any number of scans can run at once.
#[derive(Clone, Debug)]
pub struct Reader(Arc<Catalog>);

impl Reader {
    /// Opens a file, or a dump of a flash ring, and verifies its blocks. Blobs and the pages of large blocks are passed over,
    /// and verified only when they are read. Rows that are added to the file later are not read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), false)
    }

    /// Opens a file and verifies every byte, so that [`health`](Self::health) is complete.
    pub fn open_verified(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), true)
    }

    /// Opens a log that is in memory.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::new(None, Source::Memory(bytes.into()), false)
    }

    fn open_with(path: &Path, thorough: bool) -> Result<Self> {
        let source =
            Source::open(path).map_err(|cause| Error::Open { path: path.into(), cause })?;
        Self::new(Some(path.into()), source, thorough)
    }

    fn new(path: Option<PathBuf>, source: Source, thorough: bool) -> Result<Self> {
        let file = LogFile::new(path, source, thorough)?;
        Ok(Self(Arc::new(Catalog::new(vec![Arc::new(file)]))))
    }

    /// Several logs as one, in this order. Streams of one name become one table.
    /// Files that go on from each other, as those of a card do, are joined into one log.
    pub fn concat(readers: impl IntoIterator<Item = Self>) -> Result<Self> {
        let files: Vec<_> = readers.into_iter().flat_map(|reader| reader.0.files.clone()).collect();
        let joined = files.chunk_by(|before, next| next.follows(before)).map(|run| match run {
            [file] => Ok(file.clone()),
            _ => LogFile::new(
                run[0].path.clone(),
                Source::chain(run.iter().map(|file| file.source.clone())),
                false,
            )
            .map(Arc::new),
        });
        Ok(Self(Arc::new(Catalog::new(joined.collect::<Result<_>>()?))))
    }

    /// The path and health of each file. Files that were joined go by the first, and count their
    /// bytes from its start.
    pub fn files(&self) -> impl Iterator<Item = (Option<&Path>, &Health)> {
        self.0.files.iter().map(|file| (file.path.as_deref(), &file.survey.health))
    }

    /// The length of the files.
    pub fn byte_len(&self) -> u64 {
        self.0.files.iter().map(|file| file.len).sum()
    }

    /// The header and the last frame of the log that the file ends with, if a writer can go on with it.
    pub(crate) fn end(&self) -> Option<(&LogInfo, Head)> {
        let [file] = &self.0.files[..] else { return None };
        let (log, [_, last]) = (file.survey.logs.last()?, file.survey.ends.as_ref()?);
        (file.ring_key.is_none() && last.key == Key::of(&log.device, log.generation))
            .then_some((log, last.head))
    }

    /// The bytes read from the files so far, by opening and by every scan.
    pub fn bytes_read(&self) -> u64 {
        self.0.files.iter().map(|file| file.source.bytes_read()).sum()
    }

    /// The headers: one for each log, and more where its metadata changed.
    pub fn logs(&self) -> &[LogInfo] {
        &self.0.logs
    }

    /// The streams, in the order in which they were added.
    pub fn streams(&self) -> &[StreamInfo] {
        &self.0.streams
    }

    /// What opening found not to be intact frames, and which rows are missing.
    pub fn health(&self) -> &Health {
        &self.0.health
    }

    /// The stream of this name.
    pub fn stream(&self, name: &str) -> Result<&StreamInfo> {
        Ok(&self.streams()[self.stream_index(name)?])
    }

    /// Starts to describe a read of one stream.
    pub fn scan(&self, stream: &str) -> Result<Scan> {
        Ok(Scan::new(self.0.clone(), self.stream_index(stream)?))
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
