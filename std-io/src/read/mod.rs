//! Reading a log: one pass to learn what it holds, then a scan for each question.

mod batches;
mod blocks;
mod column;
mod health;
mod rows;
mod source;
mod strings;
mod survey;

use std::path::Path;
use std::sync::Arc;

pub use batches::Batches;
pub(crate) use column::{ColumnData, Values};
pub use health::{Health, Incident, MissingRows};
pub use rows::Rows;
use siltlog_core::Record;
use source::Source;
use survey::Survey;
pub use survey::{LogInfo, StreamInfo};

use crate::{Error, Result};

/// An open log. It is cheap to clone, and any number of scans can run at once.
#[derive(Clone, Debug)]
pub struct Reader {
    source: Source,
    survey: Arc<Survey>,
}

impl Reader {
    /// Opens a file and checks all of it. Rows that are added to it later are not read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::new(Source::open(path).map_err(|cause| Error::Open { path: path.into(), cause })?)
    }

    /// Opens a log that is in memory.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::new(Source::Memory(bytes.into()))
    }

    fn new(source: Source) -> Result<Self> {
        Ok(Self { survey: Arc::new(Survey::of(&source)?), source })
    }

    /// The length of the file.
    pub fn byte_len(&self) -> u64 {
        self.source.len()
    }

    /// Who wrote the log. There are several if a device started anew within the file.
    pub fn logs(&self) -> &[LogInfo] {
        &self.survey.logs
    }

    /// The streams, in the order in which they were added.
    pub fn streams(&self) -> &[StreamInfo] {
        &self.survey.streams
    }

    /// What in the file is not an intact frame, and which rows are missing.
    pub fn health(&self) -> &Health {
        &self.survey.health
    }

    /// The stream of this name.
    pub fn stream(&self, name: &str) -> Result<&StreamInfo> {
        Ok(&self.streams()[self.stream_index(name)?])
    }

    /// Starts to describe a read of one stream.
    pub fn scan(&self, stream: &str) -> Result<Scan> {
        let stream = self.stream_index(stream)?;
        Ok(Scan {
            reader: self.clone(),
            stream,
            columns: None,
            batch_rows: 16 << 10,
            skip_damaged: false,
        })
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

/// What to read of a stream, and how.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    reader: Reader,
    stream: usize,
    columns: Option<Vec<String>>,
    batch_rows: usize,
    skip_damaged: bool,
}

impl Scan {
    /// Decodes only these top-level fields into batches, in this order.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// A batch takes whole blocks until it has this many rows. Default: 16,384.
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.batch_rows = rows.max(1);
        self
    }

    /// Reads the intact blocks of a damaged log, instead of failing. [`Reader::health`] says what
    /// is missing.
    pub fn skip_damaged(mut self) -> Self {
        self.skip_damaged = true;
        self
    }

    /// The rows as Arrow record batches.
    pub fn batches(self) -> Result<Batches> {
        Batches::new(self)
    }

    /// The rows as structs. Fields are matched by name, and `T` may leave any out.
    pub fn rows<T: Record>(self) -> Result<Rows<T>> {
        Rows::new(self)
    }

    fn stream(&self) -> &StreamInfo {
        &self.reader.streams()[self.stream]
    }
}
