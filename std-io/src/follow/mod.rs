//! Reading a log while it is being written: frames are found as their bytes come, and rows are
//! handed on as little logs of their own, which the usual scan reads.

mod boot;
mod excerpt;
mod file;
mod values;
mod wire;

use std::collections::VecDeque;

use siltlog_core::frame::Kind;

use crate::{Error, Incident, LogInfo, Result, RowRange};
use boot::Boot;
pub use excerpt::Excerpt;
pub use file::{GrowingFile, Growth};
use wire::{Found, Wire};

const DEFAULT_LIMIT: usize = 16 << 20;

/// What a [`Follower`] has found.
#[derive(Debug)]
pub enum Arrival {
    /// A log has been found past its start, after so many frames.
    Joined(u64),
    /// The first header to come of a boot.
    Header {
        /// What it says.
        log: LogInfo,
        /// The boot's number.
        boot: u32,
    },
    /// The name of a stream, once in each boot and before its rows.
    Stream(String),
    /// Rows of one stream.
    Rows(Excerpt),
    /// Bytes that are not frames of the log, or frames that are missing. Offsets count all bytes given.
    Incident(Incident),
    /// Rows that damage took, as a later block shows.
    Missing(RowRange),
    /// So many rows were given up, as their schema did not come in time.
    Orphaned(u64),
    /// The writer had no room for further rows. This is no damage.
    Lost {
        /// Their stream.
        stream: String,
        /// How many.
        rows: u64,
    },
}

/// What has to come before a [`Follower`] can give rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A header, or two frames in a row.
    Log {
        /// The bytes so far that are no part of one.
        skipped: u64,
    },
    /// The next copy of a schema, whose rows are being kept.
    Schema,
}

/// Takes a log's bytes in pieces of any length, and gives each row as soon as its frame is whole.
/// It does no I/O.
///
/// ```
/// use siltlog::{Arrival, Follower, Record, WriteOptions, Writer};
///
/// #[derive(Record)]
/// struct Sample {
///     volts: f32,
/// }
///
/// let mut wire = Vec::new();
/// let mut log = Writer::new(&mut wire, WriteOptions::default())?;
/// let power = log.stream::<Sample>("power")?;
/// log.push(power, &Sample { volts: 3.31 })?;
/// log.finish()?;
///
/// let (mut follower, mut rows) = (Follower::new(), 0);
/// for bytes in wire.chunks(7) {
///     follower.push(bytes);
///     while let Some(arrival) = follower.poll()? {
///         if let Arrival::Rows(excerpt) = arrival {
///             for batch in excerpt.scan()?.batches()? {
///                 rows += batch?.num_rows();
///             }
///         }
///     }
/// }
/// assert_eq!(rows, 1);
/// # Ok::<(), siltlog::Error>(())
/// ```
pub struct Follower {
    wire: Wire,
    boot: Option<Boot>,
    arrivals: VecDeque<Arrival>,
    /// It comes after the arrivals.
    failure: Option<Error>,
    is_finished: bool,
}

impl Default for Follower {
    fn default() -> Self {
        Self::new()
    }
}

impl Follower {
    /// For a wire. It may be joined at any byte, and whichever log comes next takes over: that of a
    /// device that was reset, or of another device.
    pub fn new() -> Self {
        Self::of(Wire::new(true, DEFAULT_LIMIT))
    }

    /// For a file from its start. As for a [`Reader`](crate::Reader), frames missing there are damage,
    /// and what an older log has left is not read.
    pub fn of_file() -> Self {
        Self::of(Wire::new(false, DEFAULT_LIMIT))
    }

    fn of(wire: Wire) -> Self {
        Self { wire, boot: None, arrivals: VecDeque::new(), failure: None, is_finished: false }
    }

    /// Keeps at most so many bytes of blocks that wait for their schema, and 16 times as many of blobs
    /// and pages that wait for their rows. The oldest go first. Default: 16 MiB.
    pub fn with_limit(mut self, bytes: usize) -> Self {
        self.wire.limit = bytes;
        self
    }

    /// Takes the next bytes. [`poll`](Self::poll) until there is nothing, before giving more.
    pub fn push(&mut self, bytes: &[u8]) {
        self.wire.push(bytes);
    }

    /// Says that no more bytes come, so that [`poll`](Self::poll) reports what is left unfinished.
    pub fn end(&mut self) {
        self.wire.end();
    }

    /// The next thing that the bytes so far hold. Damage is an arrival; an error is an intact frame
    /// that cannot be read, or an input that has ended without any.
    pub fn poll(&mut self) -> Result<Option<Arrival>> {
        if self.failure.is_none() {
            self.failure = self.gather().err();
        }
        match self.arrivals.pop_front() {
            None => self.failure.take().map_or(Ok(None), Err),
            arrival => Ok(arrival),
        }
    }

    fn gather(&mut self) -> Result<()> {
        // An excerpt waits for the blocks that are here already, as they can share its scan.
        while self.arrivals.len() < 2 && self.arrivals.front().is_none_or(Arrival::can_grow) {
            match self.wire.next()? {
                Some(Found::Gap(incident)) => self.arrivals.push_back(Arrival::Incident(incident)),
                Some(Found::Frame(frame)) => {
                    if frame.starts_log || self.boot.as_ref().is_some_and(|boot| !boot.has(&frame))
                    {
                        self.end_boot();
                    }
                    if frame.starts_log && frame.head.position > 0 {
                        self.arrivals.push_back(Arrival::Joined(frame.head.position));
                    }
                    self.is_finished = frame.head.kind == Kind::TAIL;
                    self.boot
                        .get_or_insert_with(|| Boot::new(&frame, self.wire.limit))
                        .add(frame, &mut self.arrivals)?;
                }
                None => {
                    if self.wire.has_ended() {
                        self.end_boot();
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    fn end_boot(&mut self) {
        self.arrivals.extend(self.boot.take().and_then(Boot::orphans));
    }

    /// What rows are waiting for, if anything.
    pub fn awaited(&self) -> Option<Awaited> {
        match self.wire.skipped_before_log() {
            Some(skipped) => Some(Awaited::Log { skipped }),
            None => self.boot.as_ref().is_some_and(Boot::is_holding).then_some(Awaited::Schema),
        }
    }

    /// Whether the last frame so far is the mark of a finished log.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }
}

impl Arrival {
    fn can_grow(&self) -> bool {
        matches!(self, Self::Rows(excerpt) if excerpt.has_room())
    }
}
