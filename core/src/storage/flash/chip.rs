//! The flash itself: reads that expect torn words, and writes that are read back.

use core::ops::Range;

use super::{FlashError, NorFlash, flavor};
use crate::coding::cursor::copy;

pub const MAX_WORD_LEN: usize = 32;
/// The most that is read back at a time.
const VERIFY_LEN: usize = 64;
/// A word that fails to read alone this often in a row is taken to be torn.
const READ_ATTEMPTS: usize = 3;
/// What a torn word is read as: neither blank nor padding.
const UNREADABLE: u8 = 0x55;

pub struct Chip<F> {
    pub flash: F,
    /// Some word could not be read since this was last cleared.
    pub has_failed: bool,
}

#[flavor]
impl<F: NorFlash> Chip<F> {
    pub const WORD: usize = if F::WRITE_SIZE > F::READ_SIZE { F::WRITE_SIZE } else { F::READ_SIZE };
    pub const CELL: usize = VERIFY_LEN / Self::WORD * Self::WORD;

    /// How many sectors a range is, if it is whole ones of the flash.
    pub fn sectors_in(&self, range: &Range<u32>) -> Option<u32> {
        let len = F::ERASE_SIZE as u32;
        let placed = range.start.is_multiple_of(len)
            && range.end.is_multiple_of(len)
            && range.end as usize <= self.flash.capacity();
        range.end.checked_sub(range.start).filter(|_| placed).map(|bytes| bytes / len)
    }

    /// Reads whole words. One that cannot be read does not keep its neighbours from being read.
    pub async fn read(&mut self, address: u32, out: &mut [u8]) {
        if self.flash.read(address, out).await.is_ok() {
            return;
        }
        'words: for (index, word) in out.chunks_mut(Self::WORD).enumerate() {
            for _ in 0..READ_ATTEMPTS {
                if self.flash.read(address + (index * Self::WORD) as u32, word).await.is_ok() {
                    continue 'words;
                }
            }
            word.fill(UNREADABLE);
            self.has_failed = true;
        }
    }

    /// Reads a start of `out`, from any offset after a word, and returns its length.
    pub async fn read_some(&mut self, start: u32, offset: usize, out: &mut [u8]) -> usize {
        let (skew, words) = (offset % Self::WORD, out.len() / Self::WORD * Self::WORD);
        let address = start + (offset - skew) as u32;
        if out.is_empty() || skew == 0 && words > 0 {
            if words > 0 {
                self.read(address, &mut out[..words]).await;
            }
            return words;
        }
        let word = &mut [0; MAX_WORD_LEN][..Self::WORD];
        self.read(address, word).await;
        copy(&word[skew..], out)
    }

    /// Fills `out` from any offset after a word.
    pub async fn read_all(&mut self, start: u32, offset: usize, out: &mut [u8]) {
        let mut len = 0;
        while len < out.len() {
            len += self.read_some(start, offset + len, &mut out[len..]).await;
        }
    }

    /// Whether up to a cell of whole words reads as erased.
    pub async fn is_blank(&mut self, address: u32, len: usize) -> bool {
        let bytes = &mut [0; VERIFY_LEN][..len.min(Self::CELL)];
        self.read(address, bytes).await;
        is_blank(bytes)
    }

    /// Says whether a word has failed to read. That is an error if no sector of these can be read
    /// either, which is a fault of the flash and not of some words.
    pub async fn check_alive(&mut self, sectors: Range<u32>) -> Result<bool, FlashError<F::Error>> {
        let (failed, mut outcome) = (core::mem::take(&mut self.has_failed), Ok(()));
        for address in sectors.step_by(F::ERASE_SIZE).take_while(|_| failed) {
            outcome = self.flash.read(address, &mut [0; MAX_WORD_LEN][..Self::WORD]).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome.map(|()| failed).map_err(FlashError::Flash)
    }

    pub async fn erase(&mut self, address: u32) -> Result<(), FlashError<F::Error>> {
        self.flash.erase(address, address + F::ERASE_SIZE as u32).await.map_err(FlashError::Flash)
    }

    /// Writes whole words.
    pub async fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), FlashError<F::Error>> {
        self.flash.write(address, bytes).await.map_err(FlashError::Flash)?;
        if self.holds(address, bytes).await? { Ok(()) } else { Err(FlashError::Verify) }
    }

    pub async fn holds(
        &mut self,
        address: u32,
        bytes: &[u8],
    ) -> Result<bool, FlashError<F::Error>> {
        for (index, bytes) in bytes.chunks(Self::CELL).enumerate() {
            let back = &mut [0; VERIFY_LEN][..bytes.len()];
            self.flash
                .read(address + (index * Self::CELL) as u32, back)
                .await
                .map_err(FlashError::Flash)?;
            if back != bytes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes a word of zeros where a torn write may have left no trace. If it takes, whatever is
    /// written after it will not go unseen.
    pub async fn probe(&mut self, address: u32) -> Result<(), FlashError<F::Error>> {
        self.write(address, &[0; MAX_WORD_LEN][..Self::WORD]).await
    }
}

pub fn is_blank(bytes: &[u8]) -> bool {
    let (words, rest) = bytes.as_chunks();
    words.iter().all(|&word| word == [0xff; 4]) && rest.iter().all(|&byte| byte == 0xff)
}
