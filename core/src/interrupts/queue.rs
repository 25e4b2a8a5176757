//! Rows on their way from an interrupt to the writer.

use core::cell::RefCell;

use critical_section::Mutex;
use heapless::Deque;

use crate::record::Row;
use crate::writer::{Access, Memory, Recorder, Stream, WriteError};

/// Up to `N` rows of one stream. Any interrupt or task may push, at a cost that is always the same.
///
/// ```
/// # use siltlog_core::{Identity, Record, Writer};
/// use siltlog_core::interrupts::Queue;
///
/// #[derive(Record, Clone)]
/// struct Edge { t: u32, rising: bool }
///
/// static EDGES: Queue<Edge, 64> = Queue::new();
///
/// // In the interrupt. If the queue is full, the log will say so.
/// let _ = EDGES.push(Edge { t: 17, rising: true });
///
/// // In the main loop.
/// # let mut buffer = [0; 1024];
/// # let mut log = Writer::new(&mut buffer, Identity { device: b"d", generation: 0 })?;
/// # let edges = log.stream::<Edge>("edges")?;
/// EDGES.transfer(&mut log, edges)?;
/// # Ok::<(), siltlog_core::WriteError>(())
/// ```
pub struct Queue<T, const N: usize>(Mutex<RefCell<Waiting<T, N>>>);

struct Waiting<T, const N: usize> {
    rows: Deque<T, N>,
    lost: u64,
}

impl<T, const N: usize> Default for Queue<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, const N: usize> Queue<T, N> {
    /// An empty queue.
    pub const fn new() -> Self {
        Self(Mutex::new(RefCell::new(Waiting { rows: Deque::new(), lost: 0 })))
    }

    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&mut Waiting<T, N>) -> R) -> Result<R, WriteError> {
        critical_section::with(|section| {
            Ok(work(&mut *self.0.borrow(section).try_borrow_mut().map_err(|_| WriteError::Busy)?))
        })
    }

    /// Takes a row. One that there is no room for is lost, and counted in the log.
    #[inline]
    pub fn push(&self, row: T) -> Result<(), WriteError> {
        self.with(|waiting| {
            waiting.rows.push_back(row).map_err(|_| {
                waiting.lost += 1;
                WriteError::Full
            })
        })?
    }

    /// Moves the rows that are waiting to the writer, and says whether it had room for all. The rest
    /// stay for the next call. After an error, a row that the writer can never take is counted as lost.
    pub fn transfer<S>(&self, mut log: impl Access, stream: Stream<S>) -> Result<bool, WriteError>
    where
        T: Row<S> + Clone,
    {
        log.access(|recorder| {
            recorder.count_lost(stream, 0)?;
            let (len, lost) =
                self.with(|waiting| (waiting.rows.len(), core::mem::take(&mut waiting.lost)))?;
            recorder.count_lost(stream, lost)?;
            for _ in 0..len {
                let Some(row) = self.with(|waiting| waiting.rows.front().cloned())? else { break };
                if !hand_over(recorder, stream, &row, || {
                    self.with(|waiting| waiting.rows.pop_front()).map(drop)
                })? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }
}

/// Offers the first row of a queue, and calls `pop` unless it has to wait for room.
#[inline]
pub(super) fn hand_over<S>(
    recorder: &mut Recorder<impl Memory>,
    stream: Stream<S>,
    row: &impl Row<S>,
    pop: impl FnOnce() -> Result<(), WriteError>,
) -> Result<bool, WriteError> {
    match recorder.try_push(stream, row) {
        Ok(()) => pop().map(|()| true),
        Err(WriteError::Full) => Ok(false),
        Err(error) => pop().and_then(|()| recorder.count_lost(stream, 1)).and(Err(error)),
    }
}
