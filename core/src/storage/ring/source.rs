//! A ring's log as one run of bytes.

use core::convert::Infallible;

use embedded_storage::nor_flash::NorFlash;

use super::sectors::{MAX_CELL_LEN, Sectors};
use crate::coding::cursor::copy;
use crate::reader::Source;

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

impl<'a, F: NorFlash> RingSource<'a, F> {
    pub(super) fn new(
        sectors: &'a mut Sectors<F>,
        oldest: u32,
        newest: Option<(u32, usize)>,
    ) -> Self {
        Self { sectors, oldest, newest, sequence: oldest, len: None, offset: 0, passed: 0 }
    }

    /// A sector whose mark and proof are gone has been erased, or is being.
    fn measure(&mut self, (newest, newest_len): (u32, usize)) -> usize {
        match self.sectors.mark(self.sequence) {
            None if !self.sectors.has_proof(self.sequence) => 0,
            _ if self.sequence == newest => newest_len,
            _ => self
                .sectors
                .mark(self.sequence + 1)
                .map_or(Sectors::<F>::PAYLOAD, |next| next.previous_len as usize),
        }
    }
}

impl<F: NorFlash> Source for RingSource<'_, F> {
    type Error = Infallible;

    fn read(&mut self, out: &mut [u8]) -> Result<usize, Infallible> {
        let Some(newest) = self.newest else { return Ok(0) };
        let left = loop {
            let len = self.len.unwrap_or_else(|| self.measure(newest)).min(Sectors::<F>::PAYLOAD);
            self.len = Some(len);
            if self.offset < len || self.sequence >= newest.0 {
                break len - self.offset;
            }
            (self.sequence, self.len, self.offset, self.passed) =
                (self.sequence + 1, None, 0, self.passed + len as u64);
        };

        let word = Sectors::<F>::WORD;
        let (skew, words) = (self.offset % word, left.min(out.len()) / word * word);
        let read = if let (0, Some(out @ [_, ..])) = (skew, out.get_mut(..words)) {
            self.sectors.read_payload(self.sequence, self.offset, out);
            words
        } else if left > 0 {
            let bytes = &mut [0; MAX_CELL_LEN][..word];
            self.sectors.read_payload(self.sequence, self.offset - skew, bytes);
            copy(&bytes[skew..word.min(skew + left)], out)
        } else {
            0
        };
        self.offset += read;
        Ok(read)
    }

    fn rewind(&mut self) -> Result<(), Infallible> {
        (self.sequence, self.len, self.offset, self.passed) = (self.oldest, None, 0, 0);
        Ok(())
    }
}
