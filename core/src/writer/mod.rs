//! Writing a log.
//!
//! A [`Writer`] has two halves. The [`Recorder`] codes rows and seals them into blocks, with no
//! I/O. The [`Outbox`] offers the log's bytes to a medium until they are acknowledged.
//! [`Writer::drain`] and [`Writer::commit`] run both against an [`embedded_io::Write`]; for DMA or
//! async I/O, [`split`](Writer::split) them.

mod access;
mod blobs;
mod codecs;
mod columns;
mod deadline;
mod emitter;
mod error;
mod index;
mod levels;
mod measure;
mod memory;
mod numbers;
mod outbox;
#[cfg(feature = "alloc")]
mod pages;
mod pool;
mod recorder;
mod resume;
mod room;
mod seal;
mod sizes;
mod store;
mod streams;
mod strings;
#[cfg(feature = "alloc")]
pub mod table;

pub use access::Access;
pub use blobs::BlobWriter;
#[cfg(feature = "alloc")]
pub use codecs::Deflate;
pub use deadline::Deadline;
pub use error::{IoError, WriteError};
pub use index::Index;
#[cfg(feature = "alloc")]
pub use memory::Owned;
pub use memory::{Lent, Memory};
pub use outbox::{Job, Outbox};
pub use recorder::Recorder;
pub use sizes::{STREAM_LEN, WRITER_LEN, least_buffer};
pub(crate) use streams::Equipment;
pub use streams::Stream;

use embedded_io::Write;

use crate::content::Identity;
use crate::record::{Dynamic, Record, Row};
use crate::schema::Schema;

/// How far a medium reaches. Those in [`storage`](crate::storage) say so when they are mounted.
///
/// In a ring or file, a block and the stretch between repeats of the schemas each take at most an
/// eighth, and schemas that would take more than a quarter are refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It takes all that comes.
    Endless,
    /// It keeps only the last bytes.
    Ring {
        /// How many it is sure to keep.
        len: u32,
    },
    /// It starts a new file after so many bytes. The writer pads, so that no frame spans two, and
    /// starts each with the header and schemas.
    Files {
        /// The length of each.
        len: u32,
        /// How much of the current one is taken.
        used: u32,
        /// Whether that includes an intact frame.
        begun: bool,
    },
}

impl Extent {
    fn len(self) -> u32 {
        match self {
            Self::Endless => u32::MAX,
            Self::Ring { len } | Self::Files { len, .. } => len,
        }
    }
}

/// How a log starts. An [`Identity`] converts to one with the defaults.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Config<'a> {
    /// Which log this is.
    pub identity: Identity<'a>,
    /// Which run of the firmware this is, if it counts them. Default: 0.
    pub boot: u32,
    /// The position of the first frame, for a log that goes on. Default: 0.
    pub position: u64,
    /// How far the medium reaches. Default: without end.
    pub extent: Extent,
    /// The header and schemas are repeated after this many bytes of blocks. A receiver that joins
    /// late waits at most so long. Default: 32 KiB, or 128 times their length if that is more.
    pub repeat_len: Option<u32>,
    /// The clocks that ran on through the reset before this boot, such as a real-time clock, so
    /// that the anchors of other boots date its rows too. The unnamed clock is `""`.
    pub surviving_clocks: &'a [&'a str],
    /// Keys and values for the header, such as the firmware's version.
    pub metadata: &'a [(&'a str, &'a str)],
    /// A block is sealed when it holds this many bytes, or when the buffer is 7/8 full. Set it to
    /// half the buffer or less to ride out a medium that stalls. Default: 256 KiB.
    pub block_len: usize,
    /// The most bytes in a piece of a blob. A writer with a heap also cuts blocks of twice this
    /// into pages, so that readers can fetch single columns. Default: 64 KiB.
    pub page_len: usize,
    /// A commit pads the log to a multiple of this, a power of two. Default: 1.
    pub alignment: usize,
}

impl<'a> Config<'a> {
    /// The defaults.
    pub const fn new(identity: Identity<'a>) -> Self {
        Self {
            identity,
            boot: 0,
            position: 0,
            extent: Extent::Endless,
            repeat_len: None,
            surviving_clocks: &[],
            metadata: &[],
            page_len: 64 << 10,
            block_len: 256 << 10,
            alignment: 1,
        }
    }
}

impl<'a> From<Identity<'a>> for Config<'a> {
    fn from(identity: Identity<'a>) -> Self {
        Self::new(identity)
    }
}

/// Writes a log of several streams.
///
/// Dropping a writer writes nothing: [`commit`](Self::commit) or [`finish`](Self::finish) first.
pub struct Writer<M: Memory> {
    recorder: Recorder<M>,
    outbox: Outbox<M::Window>,
}

impl<'a> Writer<Lent<'a>> {
    /// A writer of up to four streams, which share `buffer`. See [`least_buffer`] for its size.
    pub fn new<'c>(
        buffer: &'a mut [u8],
        config: impl Into<Config<'c>>,
    ) -> Result<Self, WriteError> {
        Writer::with_streams(buffer, config)
    }

    /// A writer of up to `STREAMS` streams.
    pub fn with_streams<'c, const STREAMS: usize>(
        buffer: &'a mut [u8],
        config: impl Into<Config<'c>>,
    ) -> Result<Writer<Lent<'a, STREAMS>>, WriteError> {
        Writer::with_memory(Lent::new(buffer), &config.into())
    }
}

#[cfg(feature = "alloc")]
impl<K: crate::frame::FrameKernels> Writer<Owned<K>> {
    /// A writer of any number of streams, with a buffer of `len` bytes on the heap. It writes the
    /// same bytes as one that is lent such a buffer, given the quick planner and no pages.
    pub fn owned<'c>(
        len: usize,
        kernels: K,
        planner: crate::coding::numeric::Planner,
        config: impl Into<Config<'c>>,
    ) -> Result<Self, WriteError> {
        Self::with_memory(Owned::new(len, kernels, planner), &config.into())
    }

    /// Compresses with another encoder from now on, such as a faster one.
    pub fn deflate_with<D: Deflate>(&mut self) {
        self.recorder.ledger.codecs.compressor = Some(codecs::compress_on_heap::<D>);
    }
}

impl<M: Memory> Writer<M> {
    #[inline]
    fn with_memory((memory, window): (M, M::Window), config: &Config) -> Result<Self, WriteError> {
        Ok(Self { recorder: Recorder::new(memory, config)?, outbox: Outbox::new(window) })
    }

    /// Adds a stream whose rows are `T`.
    #[inline]
    pub fn stream<'s, T: Record>(&mut self, name: &'s str) -> Result<Stream<T>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        self.recorder.stream::<T>(name)
    }

    /// Adds a stream whose schema was built at run time. This links the coding of every type.
    pub fn dynamic_stream<'s>(
        &mut self,
        name: &'s str,
        schema: Schema<'s>,
    ) -> Result<Stream<Dynamic>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        self.recorder.dynamic_stream(name, schema)
    }

    /// Has the log say where a stream's rows are: see [`Recorder::index`].
    pub fn index<T>(&mut self, stream: Stream<T>, index: Index) -> Result<(), WriteError> {
        self.recorder.index(stream, index)
    }

    /// Keeps room that other streams cannot take: see [`Recorder::reserve`].
    pub fn reserve<T>(
        &mut self,
        stream: Stream<T>,
        rows: usize,
        extra: usize,
    ) -> Result<(), WriteError> {
        self.recorder.reserve(stream, rows, extra)
    }

    /// Takes a row that the caller can offer again. One that is refused leaves the log as it was.
    #[inline]
    pub fn try_push<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), WriteError> {
        self.recorder.try_push(stream, row)
    }

    /// Takes a row, with no I/O. One that there is no room for is lost, and counted in the log.
    #[inline]
    pub fn push<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), WriteError> {
        self.recorder.push(stream, row)
    }

    /// Drains, then pushes a row, making room for it if need be. After an error the row is not in
    /// the log, and the call can be retried.
    #[inline]
    pub fn write<T, R: Row<T> + ?Sized, W: Write>(
        &mut self,
        stream: Stream<T>,
        row: &R,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        let cost = loop {
            self.drain(medium)?;
            match self.recorder.find_room(stream, row) {
                Err(WriteError::Full) => {}
                found => break found?,
            }
        };
        Ok(self.recorder.take(stream, row, cost)?)
    }

    /// Starts a large value for the [`Blob`](crate::Blob) field of this name.
    pub fn begin_blob<T>(
        &mut self,
        stream: Stream<T>,
        field: &str,
    ) -> Result<BlobWriter, WriteError> {
        self.recorder.begin_blob(stream, field)
    }

    /// Adds bytes to a large value, draining as it goes. Rows of any stream may be pushed between
    /// calls. After an error, [`BlobWriter::written`] says where to go on from.
    pub fn write_blob<W: Write>(
        &mut self,
        blob: &mut BlobWriter,
        mut bytes: &[u8],
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        while !bytes.is_empty() {
            self.drain(medium)?;
            match self.recorder.append_blob(blob, bytes) {
                Err(WriteError::Full) => {}
                taken => bytes = bytes.get(taken?..).unwrap_or_default(),
            }
        }
        Ok(())
    }

    /// Writes the blocks that are ready. After an error nothing is lost, and it can be retried.
    #[inline]
    pub fn drain<W: Write>(&mut self, medium: &mut W) -> Result<(), IoError<W::Error>> {
        if self.recorder.has_output() || self.outbox.has_job() {
            self.outbox.drain(&mut self.recorder, medium)
        } else {
            Ok(())
        }
    }

    /// Writes every row pushed so far and flushes the medium. It can be retried.
    pub fn commit<W: Write>(&mut self, medium: &mut W) -> Result<(), IoError<W::Error>> {
        self.recorder.seal()?;
        self.drain(medium)
    }

    /// Commits, and marks the log as finished. A log is whole without the mark, but with it a
    /// reader knows that nothing was cut off the end.
    pub fn finish<W: Write>(&mut self, medium: &mut W) -> Result<(), IoError<W::Error>> {
        self.recorder.finish()?;
        self.commit(medium)
    }

    /// [`drain`](Self::drain) for an async medium: see [`Outbox::drain_async`].
    #[cfg(feature = "async")]
    pub async fn drain_async<W: embedded_io_async::Write>(
        &mut self,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        self.outbox.drain_async(&mut self.recorder, medium).await
    }

    /// [`commit`](Self::commit) for an async medium.
    #[cfg(feature = "async")]
    pub async fn commit_async<W: embedded_io_async::Write>(
        &mut self,
        medium: &mut W,
    ) -> Result<(), IoError<W::Error>> {
        self.outbox.commit_async(&mut self.recorder, medium).await
    }

    /// The two halves, for tasks to own. Share the recorder through any [`Access`].
    pub fn into_parts(self) -> (Recorder<M>, Outbox<M::Window>) {
        (self.recorder, self.outbox)
    }

    /// The two halves, so that rows can be pushed while the outbox's bytes are being written.
    pub fn split(&mut self) -> (&mut Recorder<M>, &mut Outbox<M::Window>) {
        (&mut self.recorder, &mut self.outbox)
    }
}
