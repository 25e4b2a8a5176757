//! Stretches of flash as one run of bytes, and the frames in them.

use super::sectors::Sectors;
use super::{NorFlash, flavor};
use crate::reader::frames::{Found, Frames, Progress};

/// Bytes that can always be read.
#[flavor(AFIT)]
pub trait Feed {
    /// Reads the next bytes, and returns how many; none means the end.
    async fn feed(&mut self, out: &mut [u8]) -> usize;
}

/// What comes next in the log whose key `frames` was given. A header of a later version ends it.
#[flavor]
pub async fn next_found(frames: &mut Frames<'_>, bytes: &mut impl Feed) -> Option<Found> {
    loop {
        match frames.step().ok()? {
            Progress::Found(found) => return Some(found),
            Progress::Hungry => {
                let read = bytes.feed(frames.space()).await;
                frames.fill(read);
            }
            Progress::Rewind | Progress::End => return None,
        }
    }
}

/// The bytes of a ring's log, oldest first, for a [`Reader`](crate::Reader).
pub struct RingSource<'a, F> {
    sectors: &'a mut Sectors<F>,
    oldest: u32,
    /// The newest sequence and how much of it to read, unless the log is empty.
    newest: Option<(u32, usize)>,
    sequence: u32,
    /// How much the current sector holds, once that is known, and how much of it has been read.
    len: Option<usize>,
    offset: usize,
    /// The bytes of the sectors before the current one.
    pub(super) passed: u64,
}

impl<'a, F> RingSource<'a, F> {
    pub(super) fn new(
        sectors: &'a mut Sectors<F>,
        oldest: u32,
        newest: Option<(u32, usize)>,
    ) -> Self {
        Self { sectors, oldest, newest, sequence: oldest, len: None, offset: 0, passed: 0 }
    }
}

#[allow(dead_code, reason = "only a blocking flash is read as rows")]
impl<F> RingSource<'_, F> {
    pub(super) fn sectors(&self) -> u64 {
        self.newest.map_or(0, |(newest, _)| u64::from(newest - self.oldest) + 1)
    }

    pub(super) fn go_to(&mut self, sector: u64) {
        let sequence = self.oldest + sector.min(self.sectors().saturating_sub(1)) as u32;
        (self.sequence, self.len, self.offset, self.passed) = (sequence, None, 0, 0);
    }
}

#[flavor(AFIT)]
impl<F: NorFlash> Feed for RingSource<'_, F> {
    async fn feed(&mut self, out: &mut [u8]) -> usize {
        let Some(newest) = self.newest else { return 0 };
        let left = loop {
            let len = match self.len {
                Some(len) => len,
                None => *self.len.insert(self.sectors.len(self.sequence, newest).await),
            };
            if self.offset < len || self.sequence >= newest.0 {
                break (len - self.offset).min(out.len());
            }
            (self.sequence, self.len, self.offset, self.passed) =
                (self.sequence + 1, None, 0, self.passed + len as u64);
        };
        let start = self.sectors.payload(self.sequence);
        let read = self.sectors.chip.read_some(start, self.offset, &mut out[..left]).await;
        self.offset += read;
        read
    }
}
