//! A strict NOR flash, as one with error correction behaves.

use embedded_storage::nor_flash::{
    ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash, check_erase, check_read, check_write,
};
use fastrand::Rng;

use crate::power::{Power, Tear};

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Erased,
    Written,
    Unstable,
    Unreadable,
}

/// What has been done to a flash.
#[derive(Clone, Debug, Default)]
pub struct Wear {
    /// Bytes programmed.
    pub programmed: u64,
    /// Erases of each sector.
    pub erases: Vec<u64>,
    /// Reads of each sector.
    pub reads: Vec<u64>,
    /// Writes refused because a word had been touched.
    pub refused: u64,
    /// Refused writes that were not all zeros.
    pub refused_data: u64,
}

/// Flash with words of `WORD` bytes. It refuses a second write to a word, even one that a cut has
/// left looking blank, and panics at misalignment.
#[derive(Clone)]
pub struct Flash<const WORD: usize, const SECTOR: usize> {
    bytes: Vec<u8>,
    words: Vec<Word>,
    /// Sectors whose erase was cut. Words that look erased there take a write, but do not keep it.
    half_erased: Vec<bool>,
    /// Decides what torn words hold.
    pub rng: Rng,
    /// The supply.
    pub power: Power,
    /// The counts.
    pub wear: Wear,
}

impl<const WORD: usize, const SECTOR: usize> Flash<WORD, SECTOR> {
    /// Flash as it comes: it looks blank, but has to be erased.
    pub fn new(sectors: usize) -> Self {
        Self {
            bytes: vec![0xff; sectors * SECTOR],
            words: vec![Word::Written; sectors * SECTOR / WORD],
            half_erased: vec![false; sectors],
            rng: Rng::with_seed(0),
            power: Power::default(),
            wear: Wear { erases: vec![0; sectors], reads: vec![0; sectors], ..Wear::default() },
        }
    }

    /// All of it, as a debugger would read it out.
    pub fn dump(&mut self) -> Vec<u8> {
        let mut dump = self.bytes.clone();
        self.distort(0, &mut dump);
        dump
    }

    /// Flips a bit, as age might.
    pub fn flip(&mut self, offset: usize) {
        self.bytes[offset] ^= 1;
    }

    /// Makes the word at `offset` refuse the next write, as a worn one might.
    pub fn spoil(&mut self, offset: usize) {
        self.words[offset / WORD] = Word::Written;
    }

    /// Applies what torn words do to a read, and says whether all could be read.
    fn distort(&mut self, offset: usize, bytes: &mut [u8]) -> bool {
        let mut readable = true;
        for (bytes, word) in bytes.chunks_mut(WORD).zip(&self.words[offset / WORD..]) {
            match word {
                Word::Unstable if self.rng.bool() => {}
                Word::Unstable if self.rng.bool() => bytes.fill(0xff),
                Word::Unstable | Word::Unreadable => {
                    bytes.iter_mut().for_each(|byte| *byte |= self.rng.u8(..))
                }
                Word::Erased | Word::Written => {}
            }
            readable &= *word != Word::Unreadable;
        }
        readable
    }

    fn tear(&mut self, word: usize, tear: Tear) {
        let bytes = &mut self.bytes[word * WORD..][..WORD];
        self.words[word] = match tear {
            Tear::Garbage => {
                self.rng.fill(bytes);
                Word::Written
            }
            Tear::Blank => {
                bytes.fill(0xff);
                Word::Written
            }
            Tear::Unstable => Word::Unstable,
            Tear::Unreadable => Word::Unreadable,
        };
    }
}

impl<const WORD: usize, const SECTOR: usize> ErrorType for Flash<WORD, SECTOR> {
    type Error = NorFlashErrorKind;
}

impl<const WORD: usize, const SECTOR: usize> ReadNorFlash for Flash<WORD, SECTOR> {
    const READ_SIZE: usize = WORD;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), NorFlashErrorKind> {
        check_read(self, offset, bytes.len()).unwrap();
        self.wear.reads[offset as usize / SECTOR] += 1;
        bytes.copy_from_slice(&self.bytes[offset as usize..][..bytes.len()]);
        if self.distort(offset as usize, bytes) && !self.power.is_off() {
            Ok(())
        } else {
            Err(NorFlashErrorKind::Other)
        }
    }

    fn capacity(&self) -> usize {
        self.bytes.len()
    }
}

impl<const WORD: usize, const SECTOR: usize> NorFlash for Flash<WORD, SECTOR> {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = SECTOR;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), NorFlashErrorKind> {
        check_erase(self, from, to).unwrap();
        for sector in from as usize / SECTOR..to as usize / SECTOR {
            if self.power.is_off() {
                return Err(NorFlashErrorKind::Other);
            }
            let (tear, progress) = (self.power.step(), [0.02, 0.5, 0.98, 1.0][self.rng.usize(..4)]);
            self.wear.erases[sector] += 1;
            self.half_erased[sector] = tear.is_some();
            for word in sector * SECTOR / WORD..(sector + 1) * SECTOR / WORD {
                match tear {
                    Some(_) if self.rng.f32() >= progress => {}
                    Some(tear) if tear != Tear::Blank => self.tear(word, tear),
                    _ => {
                        self.bytes[word * WORD..][..WORD].fill(0xff);
                        self.words[word] = Word::Erased;
                    }
                }
            }
        }
        if self.power.is_off() { Err(NorFlashErrorKind::Other) } else { Ok(()) }
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        check_write(self, offset, bytes.len()).unwrap();
        let words = offset as usize / WORD..(offset as usize + bytes.len()) / WORD;
        if self.power.is_off() {
            return Err(NorFlashErrorKind::Other);
        }
        if self.words[words.clone()].iter().any(|&word| word != Word::Erased) {
            self.wear.refused += 1;
            self.wear.refused_data += u64::from(bytes.iter().any(|&byte| byte != 0));
            return Err(NorFlashErrorKind::Other);
        }
        self.wear.programmed += bytes.len() as u64;
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        self.words[words.clone()].fill(if self.half_erased[offset as usize / SECTOR] {
            Word::Unstable
        } else {
            Word::Written
        });
        let Some(tear) = self.power.step() else { return Ok(()) };
        // All of the words, the rest from some point on, or only one.
        let first = if self.rng.bool() { words.start } else { self.rng.usize(words.clone()) };
        let end = if self.rng.u8(..3) == 0 { first + 1 } else { words.end };
        (first..end).for_each(|word| self.tear(word, tear));
        Err(NorFlashErrorKind::Other)
    }
}

/// A flash whose every operation has to wait before it starts, and again before it returns.
pub struct Slow<F>(pub F);

impl<F: ErrorType> ErrorType for Slow<F> {
    type Error = F::Error;
}

async fn slowly<T>(operation: impl FnOnce() -> T) -> T {
    embassy_futures::yield_now().await;
    let outcome = operation();
    embassy_futures::yield_now().await;
    outcome
}

impl<F: ReadNorFlash> embedded_storage_async::nor_flash::ReadNorFlash for Slow<F> {
    const READ_SIZE: usize = F::READ_SIZE;

    async fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), F::Error> {
        slowly(|| self.0.read(offset, bytes)).await
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }
}

impl<F: NorFlash> embedded_storage_async::nor_flash::NorFlash for Slow<F> {
    const WRITE_SIZE: usize = F::WRITE_SIZE;
    const ERASE_SIZE: usize = F::ERASE_SIZE;

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
        slowly(|| self.0.erase(from, to)).await
    }

    /// In two parts, as drivers write across the edge of a page.
    async fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), F::Error> {
        let (first, second) = bytes.split_at(bytes.len() / F::WRITE_SIZE / 2 * F::WRITE_SIZE);
        slowly(|| self.0.write(offset, first)).await?;
        slowly(|| self.0.write(offset + first.len() as u32, second)).await
    }
}
