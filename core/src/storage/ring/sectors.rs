//! A ring's sectors on the flash: where things lie in them, and reads that expect torn words.
//!
//! A sector holds its mark, then the proof of its erase, then the log's bytes in *cells*. No write
//! spans two cells, which bounds what a torn one can have touched.

use core::ops::Range;

use embedded_storage::nor_flash::NorFlash;

use super::RingError;
use crate::coding::Plain;
use crate::content::SectorMark;
use crate::frame::FrameKernels;

pub const MAX_CELL_LEN: usize = 64;
const MAX_WORD_LEN: usize = 32;
const MARK_ROOM: usize = SectorMark::MAX_LEN + MAX_WORD_LEN;
const PROOF_LEN: usize = 8;
const STAMP_LEN: usize = 16;
const MIN_SECTORS: u32 = 3;
/// A word that fails to read this often in a row is taken to be torn.
const READ_ATTEMPTS: usize = 3;
/// What a torn word is read as: neither blank nor padding.
const UNREADABLE: u8 = 0x55;

pub struct Sectors<F> {
    pub flash: F,
    start: u32,
    pub count: u32,
    /// Whether any read has worked.
    any_read: bool,
}

impl<F: NorFlash> Sectors<F> {
    pub const WORD: usize = if F::WRITE_SIZE > F::READ_SIZE { F::WRITE_SIZE } else { F::READ_SIZE };
    pub const CELL: usize = MAX_CELL_LEN / Self::WORD * Self::WORD;
    const MARK: usize = SectorMark::MAX_LEN.next_multiple_of(Self::WORD);
    pub const PAYLOAD_START: usize = Self::MARK + PROOF_LEN.next_multiple_of(Self::WORD);
    pub const PAYLOAD: usize = F::ERASE_SIZE.saturating_sub(Self::PAYLOAD_START);

    pub fn new(flash: F, range: Range<u32>) -> Result<Self, RingError<F::Error>> {
        let words = Self::WORD <= MAX_WORD_LEN
            && [F::WRITE_SIZE, F::READ_SIZE].iter().all(|&size| Self::WORD.is_multiple_of(size));
        let sectors = F::ERASE_SIZE.is_multiple_of(Self::WORD)
            && Self::PAYLOAD >= 2 * Self::CELL
            && F::ERASE_SIZE < 1 << 21;
        let sector_len = F::ERASE_SIZE as u32;
        let count = range.end.saturating_sub(range.start) / sector_len;
        let placed = range.start.is_multiple_of(sector_len)
            && range.end.is_multiple_of(sector_len)
            && range.end as usize <= flash.capacity();
        if words && sectors && placed && (MIN_SECTORS..1 << 21).contains(&count) {
            Ok(Self { flash, start: range.start, count, any_read: false })
        } else {
            Err(RingError::Geometry)
        }
    }

    fn address(&self, sequence: u32, offset: usize) -> u32 {
        self.start
            + sequence.checked_rem(self.count).unwrap_or(0) * F::ERASE_SIZE as u32
            + offset as u32
    }

    /// Reads whole words. One that cannot be read does not keep its neighbours from being read.
    fn read(&mut self, address: u32, out: &mut [u8]) {
        if self.flash.read(address, out).is_ok() {
            self.any_read = true;
            return;
        }
        for (index, word) in out.chunks_mut(Self::WORD).enumerate() {
            if !(0..READ_ATTEMPTS)
                .any(|_| self.flash.read(address + (index * Self::WORD) as u32, word).is_ok())
            {
                word.fill(UNREADABLE);
            }
        }
    }

    /// Fails if nothing could be read, which is a fault of the flash and not of some words.
    pub fn check_alive(&mut self) -> Result<(), F::Error> {
        if self.any_read {
            Ok(())
        } else {
            self.flash.read(self.start, &mut [0; MAX_WORD_LEN][..Self::WORD])
        }
    }

    /// Reads a sector's payload from the start of a word.
    pub fn read_payload(&mut self, sequence: u32, offset: usize, out: &mut [u8]) {
        self.read(self.address(sequence, Self::PAYLOAD_START + offset), out);
    }

    /// The intact mark of the sector at an index, whatever ring it is of.
    pub fn mark_at(&mut self, index: u32) -> Option<SectorMark> {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        self.read(self.address(index, 0), bytes);
        SectorMark::parse(bytes)
    }

    /// The mark of a sequence, if its sector still has it.
    pub fn mark(&mut self, sequence: u32) -> Option<SectorMark> {
        self.mark_at(sequence).filter(|mark| mark.sequence == sequence)
    }

    /// How many cells there are up to the last that is not blank.
    pub fn used_cells(&mut self, sequence: u32) -> usize {
        let is_used = |&cell: &usize| {
            let bytes = &mut [0; MAX_CELL_LEN][..Self::CELL.min(Self::PAYLOAD - cell * Self::CELL)];
            self.read_payload(sequence, cell * Self::CELL, bytes);
            !is_blank(bytes)
        };
        (0..Self::PAYLOAD.div_ceil(Self::CELL)).rev().find(is_used).map_or(0, |cell| cell + 1)
    }

    /// Erases a sector, and then writes the proof that the erase was completed.
    pub fn erase(&mut self, sequence: u32) -> Result<(), RingError<F::Error>> {
        let start = self.address(sequence, 0);
        self.flash.erase(start, start + F::ERASE_SIZE as u32).map_err(RingError::Flash)?;
        let mut proof = [0; MAX_WORD_LEN];
        proof[..PROOF_LEN].copy_from_slice(&SectorMark::proof(sequence));
        self.write(self.address(sequence, Self::MARK), &proof[..Self::PAYLOAD_START - Self::MARK])
    }

    /// Whether the sector was erased for this sequence.
    pub fn has_proof(&mut self, sequence: u32) -> bool {
        let bytes = &mut [0; MAX_WORD_LEN][..Self::PAYLOAD_START - Self::MARK];
        self.read(self.address(sequence, Self::MARK), bytes);
        bytes.starts_with(&SectorMark::proof(sequence))
    }

    /// Whether it was, and shows no mark.
    pub fn is_erased_for(&mut self, sequence: u32) -> bool {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        self.read(self.address(sequence, 0), bytes);
        is_blank(bytes) && self.has_proof(sequence)
    }

    pub fn write_mark(&mut self, mark: &SectorMark) -> Result<(), RingError<F::Error>> {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        let len = mark.encode(bytes).map_err(|_| RingError::Geometry)?;
        self.write(
            self.address(mark.sequence, 0),
            bytes.get(..len.next_multiple_of(Self::WORD)).unwrap_or_default(),
        )
    }

    /// Begins a boot in a cell, and returns the offset at which its frames start.
    ///
    /// An earlier boot may have torn this very write without a trace, so the first word is zeros,
    /// and may fail. The stamp after it keeps the next mount from counting a lower boot, should
    /// this one's first frame be torn and read as whole only at times.
    pub fn stamp(
        &mut self,
        sequence: u32,
        cell: usize,
        boot: u32,
    ) -> Result<usize, RingError<F::Error>> {
        let (offset, len) =
            (cell * Self::CELL + Self::WORD, STAMP_LEN.next_multiple_of(Self::WORD));
        self.write_payload(sequence, offset - Self::WORD, &[0; MAX_WORD_LEN][..Self::WORD])?;
        self.write_payload(sequence, offset, &stamp(boot)[..len]).map(|()| offset + len)
    }

    /// The boot that a cell is stamped with, if that is a little after `known`; or else `known`.
    pub fn stamped_boot(&mut self, sequence: u32, cell: usize, known: u32) -> u32 {
        let bytes = &mut [0; MAX_CELL_LEN][..Self::CELL];
        if (cell + 1) * Self::CELL <= Self::PAYLOAD {
            self.read_payload(sequence, cell * Self::CELL, bytes);
        }
        (known..known.saturating_add(128))
            .find(|&boot| bytes[Self::WORD..].starts_with(&stamp(boot)[..STAMP_LEN]))
            .unwrap_or(known)
    }

    /// Writes within one cell. Blank bytes are left unwritten, so that what reads as blank is.
    ///
    /// Frames share no write, but for that of a single word. If a cut tore one frame and left the
    /// next whole, that would read as damage.
    pub fn write_payload(
        &mut self,
        sequence: u32,
        offset: usize,
        mut bytes: &[u8],
    ) -> Result<(), RingError<F::Error>> {
        let mut address = self.address(sequence, Self::PAYLOAD_START + offset);
        while let [_, after_first @ ..] = bytes {
            let next_frame = Plain
                .find_marker(after_first)
                .map(|at| ((at + 1) / Self::WORD).max(1) * Self::WORD);
            let (now, later) =
                next_frame.and_then(|len| bytes.split_at_checked(len)).unwrap_or((bytes, &[]));
            if !is_blank(now) {
                self.write(address, now)?;
            }
            (address, bytes) = (address + now.len() as u32, later);
        }
        Ok(())
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), RingError<F::Error>> {
        self.flash.write(address, bytes).map_err(RingError::Flash)?;
        let mut back = [0; MARK_ROOM];
        let back = back.get_mut(..bytes.len()).unwrap_or_default();
        self.flash.read(address, back).map_err(RingError::Flash)?;
        if back == bytes { Ok(()) } else { Err(RingError::Verify) }
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0xff)
}

/// The low byte of a boot, in bytes that readers take for padding: two for each bit, then zeros.
fn stamp(boot: u32) -> [u8; MAX_WORD_LEN] {
    core::array::from_fn(|index| {
        if index < STAMP_LEN && (boot >> (index / 2) & 1) as usize == index % 2 { 0xff } else { 0 }
    })
}
