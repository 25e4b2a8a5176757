//! Writing a log to a file, or to anything else that takes bytes.

use std::fs::OpenOptions;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::path::Path;

use arrow_array::RecordBatch;
use siltlog_core::coding::numeric::Planner;
use siltlog_core::frame::MARKER;
use siltlog_core::record::{Blob, Dynamic, Record, Row};
use siltlog_core::schema::Schema;
use siltlog_core::writer::table::Column;
use siltlog_core::writer::{Index, Memory, Owned};
use siltlog_core::{Config, Identity, Stream, WriteError};

use crate::arrow::{BatchRows, from_schema, take_rows, to_stored_batch, with_columns};
use crate::kernels::Host;
use crate::{Error, Reader, Result, SyncedFile, Tree};

const MAX_TORN_HEADER_LEN: u64 = 64 << 10;
const BLOB_READ_LEN: u64 = 1 << 20;

/// A generation that no other log is likely to have, for writers that do not count their logs.
pub fn unique_generation() -> u32 {
    RandomState::new().hash_one(0) as u32
}

/// How a [`Writer`] writes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WriteOptions<'a> {
    /// The identity, metadata and block size. Default: a nameless device, and a unique generation.
    pub config: Config<'a>,
    /// The bytes that all streams share, which a row must fit in. Default: 24 MiB.
    pub buffer_len: usize,
    /// Default: [`Planner::Thorough`].
    pub planner: Planner,
    /// Whether streams get statistics, and an index of their rows and their time. Default: yes.
    pub indexed: bool,
}

impl Default for WriteOptions<'_> {
    fn default() -> Self {
        let config = Config::new(Identity { device: b"", generation: unique_generation() });
        Self { config, buffer_len: 24 << 20, planner: Planner::Thorough, indexed: true }
    }
}

struct Medium<W>(W);

impl<W> embedded_io::ErrorType for Medium<W> {
    type Error = io::Error;
}

impl<W: io::Write> embedded_io::Write for Medium<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.0.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes a log. Dropping it commits, but only [`finish`](Self::finish) can report an error.
pub struct Writer<W: io::Write = SyncedFile, M: Memory = Owned<Host>> {
    log: siltlog_core::Writer<M>,
    medium: Medium<W>,
    indexed: bool,
    is_desktop: bool,
    finished: bool,
}

impl Writer {
    /// Starts a log in a new file. For other options, give a [`SyncedFile`] to [`new`](Self::new).
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(SyncedFile::create(path)?, WriteOptions::default())
    }

    /// Goes on with the log in a file, in its next boot, or starts one if there is none. What the
    /// file holds stays as it is, even a torn end. An existing log keeps its identity.
    pub fn append(path: impl AsRef<Path>, options: WriteOptions) -> Result<Self> {
        let (path, mut options): (_, WriteOptions) = (path.as_ref(), options);
        let file = SyncedFile::open(path, OpenOptions::new().create(true))?;
        let log = match Reader::open(path) {
            Err(Error::Blank) => return Self::new(file, options),
            // At most the start of a header.
            Err(Error::NotALog { len: 0..MAX_TORN_HEADER_LEN })
                if std::fs::read(path)?
                    .iter()
                    .zip(MARKER)
                    .all(|(&byte, marker)| byte == marker) =>
            {
                return Self::new(file, options);
            }
            opened => opened?,
        };
        let (header, last) = log.end().ok_or(Error::NotAppendable)?;
        let config = &mut options.config;
        config.identity = Identity { device: &header.device, generation: header.generation };
        (config.boot, config.position) =
            (config.boot.max(last.boot.saturating_add(1)), last.position.saturating_add(1));
        Self::new(file, options)
    }
}

impl<W: io::Write> Writer<W> {
    /// Starts a log in `sink`.
    pub fn new(sink: W, options: WriteOptions) -> Result<Self> {
        let WriteOptions { config, buffer_len, planner, indexed } = options;
        let mut writer = Self::from_core(
            siltlog_core::Writer::owned(buffer_len, Host::default(), planner, config)?,
            sink,
        );
        (writer.indexed, writer.is_desktop) = (indexed, planner == Planner::Thorough);
        if writer.is_desktop {
            writer.log.deflate_with::<Host>();
        }
        Ok(writer)
    }

    /// Adds a stream of this schema, for rows of [`Value`](crate::Value)s or record batches.
    pub fn dynamic_stream(&mut self, name: &str, schema: &Tree) -> Result<Stream<Dynamic>> {
        let bytes = schema.encode()?;
        let schema = Schema::parse(&bytes)?;
        self.add(|log| log.dynamic_stream(name, schema))
    }

    /// Adds a stream for record batches of this schema. [`arrow`](crate::arrow) says how each type is kept.
    pub fn arrow_stream(
        &mut self,
        name: &str,
        schema: &arrow_schema::Schema,
    ) -> Result<Stream<Dynamic>> {
        self.dynamic_stream(name, &from_schema(schema)?)
    }

    /// Adds a stream whose rows are `T`.
    pub fn stream<T: Record>(&mut self, name: &str) -> Result<Stream<T>> {
        self.add(|log| log.stream::<T>(name))
    }
}

impl<W: io::Write, M: Memory> Writer<W, M> {
    /// Gives a writer of the core, such as one in a device's worth of RAM, somewhere to write.
    pub fn from_core(log: siltlog_core::Writer<M>, sink: W) -> Self {
        Self { log, medium: Medium(sink), indexed: false, is_desktop: false, finished: false }
    }

    fn add<T>(
        &mut self,
        add: impl Fn(&mut siltlog_core::Writer<M>) -> Result<Stream<T>, WriteError>,
    ) -> Result<Stream<T>> {
        let stream = self.with_room(add)?;
        if self.indexed {
            let tree = Tree::of(self.log.split().0.schema(stream)?);
            self.with_room(|log| log.split().0.keep_statistics(stream))?;
            self.index(
                stream,
                tree.time_field().map_or(Index::Rows, |time| Index::Keys(&time.name)),
            )?;
        }
        Ok(stream)
    }

    fn with_room<T>(
        &mut self,
        work: impl Fn(&mut siltlog_core::Writer<M>) -> Result<T, WriteError>,
    ) -> Result<T> {
        loop {
            match work(&mut self.log) {
                Err(WriteError::Full) => self.log.drain(&mut self.medium)?,
                done => return Ok(done?),
            }
        }
    }

    /// Chooses what a stream has in the index, before its first row.
    pub fn index<T>(&mut self, stream: Stream<T>, index: Index) -> Result<()> {
        self.with_room(|log| log.index(stream, index))
    }

    /// Has the index find a stream's rows by a field: by its ranges if it is the time, else by bloom filters too.
    pub fn index_key<T>(&mut self, stream: Stream<T>, field: &str) -> Result<()> {
        let is_time = Tree::of(self.log.split().0.schema(stream)?)
            .time_field()
            .is_some_and(|time| time.name == field);
        self.index(stream, if is_time { Index::Keys(field) } else { Index::Bloom(field) })
    }

    /// Adds a row. After an error the row is not in the log.
    #[inline]
    pub fn push<T, R: Row<T> + ?Sized>(&mut self, stream: Stream<T>, row: &R) -> Result<()> {
        Ok(self.log.write(stream, row, &mut self.medium)?)
    }

    /// Adds the rows of a batch, whose columns must have the stream's names, in order. An error can
    /// leave the batch's first rows in the log. Where a clock wraps, the values are its readings.
    pub fn push_batch(&mut self, stream: Stream<Dynamic>, batch: &RecordBatch) -> Result<()> {
        let tree = Tree::of(self.log.split().0.schema(stream)?);
        let mut rest = to_stored_batch(batch, &tree)?;
        BatchRows::new(&rest)?.conform(&tree)?;
        while rest.num_rows() > 0 {
            let rows = take_rows(&mut rest, &tree, |field, content| {
                self.write_blob(stream, field, content)
            })?;
            self.push_stored(stream, &tree, &rows)?;
        }
        Ok(())
    }

    fn push_stored(
        &mut self,
        stream: Stream<Dynamic>,
        tree: &Tree,
        batch: &RecordBatch,
    ) -> Result<()> {
        // A device's writer is to give the very bytes of a device, whose blocks can end at other rows.
        let write = |columns: &[Column]| {
            self.log.write_columns(stream, columns, batch.num_rows(), &mut self.medium)
        };
        if let Some(written) = self.is_desktop.then(|| with_columns(batch, tree, write)).flatten() {
            return Ok(written?);
        }
        let mut rows = BatchRows::new(batch)?;
        rows.conform(tree)?;
        rows.iter().try_for_each(|row| self.push(stream, &row))
    }

    /// Writes all of `content` as a value for the [`Blob`] field of this name, a piece at a time.
    /// Push the result in a row of the same stream.
    pub fn write_blob<T>(
        &mut self,
        stream: Stream<T>,
        field: &str,
        mut content: impl io::Read,
    ) -> Result<Blob> {
        let (mut blob, mut piece) = (self.log.begin_blob(stream, field)?, Vec::new());
        while content.by_ref().take(BLOB_READ_LEN).read_to_end(&mut piece)? > 0 {
            self.log.write_blob(&mut blob, &piece, &mut self.medium)?;
            piece.clear();
        }
        Ok(blob.finish())
    }

    /// Makes every row pushed so far durable. If the disk is full, nothing is lost: call it again.
    pub fn commit(&mut self) -> Result<()> {
        Ok(self.log.commit(&mut self.medium)?)
    }

    /// Commits, and marks the log as finished.
    pub fn finish(mut self) -> Result<()> {
        self.finished = true;
        Ok(self.log.finish(&mut self.medium)?)
    }
}

impl<W: io::Write, M: Memory> Drop for Writer<W, M> {
    fn drop(&mut self) {
        if !self.finished {
            let _ = self.commit();
        }
    }
}
