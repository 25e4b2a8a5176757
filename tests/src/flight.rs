//! A flight logger in simulated time: tasks push while an SD card stalls in every commit.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use embedded_io::{ErrorType, Write};
use embedded_sdmmc::Block;
use siltlog::Reader;
use siltlog_core::record::Shred;
use siltlog_core::schema::Schema;
use siltlog_core::storage::card::{Card, Files};
use siltlog_core::writer::{Deadline, STREAM_LEN, WRITER_LEN};
use siltlog_core::{WriteError, Writer};

use crate::card::{Noon, SdCard};
use crate::sweep::IDENTITY;

/// The streams of a flight.
pub const STREAMS: usize = 31;
const STALL_MS: u64 = 500;
/// While it does not stall, the card takes a sector each millisecond.
const BYTES_A_MS: usize = Block::LEN;

/// A stream, and the rows that it pushes in turn.
pub struct Source<'a, R> {
    /// Its schema.
    pub schema: Schema<'a>,
    /// Enough for the whole flight.
    pub rows: Vec<R>,
    /// The milliseconds between two.
    pub period: u64,
    /// For how many it reserves room.
    pub reserve: usize,
}

/// What came of a flight.
pub struct Flight {
    /// The log on the card. Its streams are named by their index.
    pub log: Reader,
    /// The bytes that it takes there, with padding.
    pub len: u64,
    /// For each stream, whether each row was taken.
    pub taken: Vec<Vec<bool>>,
    /// The longest that a row waited to be durable, in milliseconds.
    pub longest_wait: u64,
}

struct Stalling<'a, W> {
    card: W,
    now: &'a Cell<u64>,
    /// The millisecond of the last write, and the bytes taken in it.
    taken: (u64, usize),
    flushed: &'a Cell<bool>,
}

impl<W: ErrorType> ErrorType for Stalling<'_, W> {
    type Error = W::Error;
}

impl<W: Write> embedded_io_async::Write for Stalling<'_, W> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, W::Error> {
        let is_ready = |now: u64| now % 1000 >= STALL_MS && self.taken != (now, BYTES_A_MS);
        poll_fn(|_| if is_ready(self.now.get()) { Poll::Ready(()) } else { Poll::Pending }).await;
        let before = if self.taken.0 == self.now.get() { self.taken.1 } else { 0 };
        let len = self.card.write(&bytes[..bytes.len().min(BYTES_A_MS - before)])?;
        self.taken = (self.now.get(), before + len);
        Ok(len)
    }

    async fn flush(&mut self) -> Result<(), W::Error> {
        self.flushed.set(true);
        self.card.flush()
    }
}

/// Logs for so long, committing each second, to a card that is busy for the first half of each second.
/// `ram` is for the writer, its buffer and the card's stage, as on a 32-bit target.
pub fn fly<R: Shred>(sources: &[Source<R>], seconds: u64, ram: usize) -> Flight {
    let (sd, files, mut stage) = (
        SdCard::formatted(24, 2048),
        Files { prefix: "LOG", len: 16 << 20, count: 1 },
        [Block::new()],
    );
    let mut buffer = vec![0; ram - WRITER_LEN - (STREAMS - 1) * STREAM_LEN - Block::LEN];
    let (card, config) = Card::mount(&sd, Noon, files, IDENTITY, &mut stage, &mut buffer).unwrap();
    let names: Vec<_> = (0..sources.len()).map(|index| index.to_string()).collect();
    let mut log = Writer::with_streams::<STREAMS>(&mut buffer, config).unwrap();
    let streams: Vec<_> = sources
        .iter()
        .zip(&names)
        .map(|(source, name)| log.dynamic_stream(name, source.schema).unwrap())
        .collect();
    sources
        .iter()
        .zip(&streams)
        .for_each(|(source, &stream)| log.reserve(stream, source.reserve, 0).unwrap());

    let ((recorder, mut outbox), now, flushed) = (log.into_parts(), Cell::new(0), Cell::new(false));
    let (recorder, mut medium) =
        (RefCell::new(recorder), Stalling { card, now: &now, taken: (0, 0), flushed: &flushed });
    let (mut deadline, mut taken) = (Deadline::new(1000), vec![Vec::new(); sources.len()]);
    let (mut longest_wait, mut oldest_open, mut oldest_sealed) = (0, 0, 0);
    while now.get() < 1000 * seconds
        || recorder.borrow_mut().has_uncommitted()
        || now.get() % 1000 > 0
    {
        if deadline.check(&recorder, now.get()).unwrap() {
            (oldest_sealed, oldest_open) = (oldest_open, now.get());
        }
        for ((source, &stream), taken) in sources.iter().zip(&streams).zip(&mut taken) {
            if now.get() < 1000 * seconds && now.get().is_multiple_of(source.period) {
                let pushed = recorder.borrow_mut().push(stream, &source.rows[taken.len()]);
                assert!(matches!(pushed, Ok(()) | Err(WriteError::Full)), "{pushed:?}");
                taken.push(pushed.is_ok());
            }
        }
        // The future is dropped whenever it has to wait.
        if let Poll::Ready(drained) = pin!(outbox.drain_async(&recorder, &mut medium))
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            drained.unwrap();
        }
        if flushed.take() {
            longest_wait = longest_wait.max(now.get() - oldest_sealed);
        }
        now.set(now.get() + 1);
    }
    let len = u64::from(files.len) - medium.card.room();
    let log = Reader::from_bytes(sd.files().unwrap().remove(0).1).unwrap();
    Flight { log, len, taken, longest_wait }
}
