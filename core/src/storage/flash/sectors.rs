//! A ring's sectors on the flash: where things lie in them.
//!
//! A sector holds its mark, then the proof of its erase, then the log's bytes in *cells*. No write
//! spans two cells, which bounds what a torn one can have touched.

use core::ops::Range;

use super::chip::{Chip, MAX_WORD_LEN, is_blank};
use super::{FlashError, NorFlash, flavor};
use crate::coding::Plain;
use crate::content::SectorMark;
use crate::frame::FrameKernels;

pub const MAX_CELL_LEN: usize = 64;

const MARK_ROOM: usize = SectorMark::MAX_LEN + MAX_WORD_LEN;
const PROOF_LEN: usize = 8;
const STAMP_LEN: usize = 16;
const MIN_SECTORS: u32 = 3;

pub struct Sectors<F> {
    pub chip: Chip<F>,
    start: u32,
    pub count: u32,
}

#[flavor]
impl<F: NorFlash> Sectors<F> {
    pub const WORD: usize = Chip::<F>::WORD;
    pub const CELL: usize = Chip::<F>::CELL;
    const MARK: usize = SectorMark::MAX_LEN.next_multiple_of(Self::WORD);
    pub const PAYLOAD_START: usize = Self::MARK + PROOF_LEN.next_multiple_of(Self::WORD);
    pub const PAYLOAD: usize = F::ERASE_SIZE.saturating_sub(Self::PAYLOAD_START);

    pub fn new(flash: F, range: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let words = Self::WORD <= MAX_WORD_LEN
            && [F::WRITE_SIZE, F::READ_SIZE].iter().all(|&size| Self::WORD.is_multiple_of(size));
        let sectors = F::ERASE_SIZE.is_multiple_of(Self::WORD)
            && Self::PAYLOAD >= 2 * Self::CELL
            && F::ERASE_SIZE < 1 << 21;
        let chip = Chip { flash, has_failed: false };
        match chip.sectors_in(&range) {
            Some(count @ MIN_SECTORS..0x20_0000) if words && sectors => {
                Ok(Self { chip, start: range.start, count })
            }
            _ => Err(FlashError::Geometry),
        }
    }

    pub fn range(&self) -> Range<u32> {
        self.start..self.start + self.count * F::ERASE_SIZE as u32
    }

    /// Where the log's bytes start in a sector.
    pub fn payload(&self, sequence: u32) -> u32 {
        self.address(sequence, Self::PAYLOAD_START)
    }

    fn address(&self, sequence: u32, offset: usize) -> u32 {
        self.start
            + sequence.checked_rem(self.count).unwrap_or(0) * F::ERASE_SIZE as u32
            + offset as u32
    }

    /// The intact mark of the sector at an index, whatever ring it is of.
    pub async fn mark_at(&mut self, index: u32) -> Option<SectorMark> {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        self.chip.read(self.address(index, 0), bytes).await;
        SectorMark::parse(bytes)
    }

    /// The mark of a sequence, if its sector still has it.
    pub async fn mark(&mut self, sequence: u32) -> Option<SectorMark> {
        self.mark_at(sequence).await.filter(|mark| mark.sequence == sequence)
    }

    /// How many cells there are up to the last that is not blank.
    pub async fn used_cells(&mut self, sequence: u32) -> usize {
        for cell in (0..Self::PAYLOAD.div_ceil(Self::CELL)).rev() {
            let offset = cell * Self::CELL;
            if !self
                .chip
                .is_blank(self.payload(sequence) + offset as u32, Self::PAYLOAD - offset)
                .await
            {
                return cell + 1;
            }
        }
        0
    }

    /// How many of the log's bytes a sector holds, given the newest and its length. One whose mark and proof
    /// are gone has been erased, or is being.
    pub async fn len(&mut self, sequence: u32, newest: (u32, usize)) -> usize {
        let len = match self.mark(sequence).await {
            None if !self.has_proof(sequence).await => 0,
            _ if sequence == newest.0 => newest.1,
            _ => self
                .mark(sequence + 1)
                .await
                .map_or(Self::PAYLOAD, |next| next.previous_len as usize),
        };
        len.min(Self::PAYLOAD)
    }

    /// Erases a sector, and then writes the proof that the erase was completed.
    pub async fn erase(&mut self, sequence: u32) -> Result<(), FlashError<F::Error>> {
        self.chip.erase(self.address(sequence, 0)).await?;
        let mut proof = [0; MAX_WORD_LEN];
        proof[..PROOF_LEN].copy_from_slice(&SectorMark::proof(sequence));
        self.chip
            .write(self.address(sequence, Self::MARK), &proof[..Self::PAYLOAD_START - Self::MARK])
            .await
    }

    /// Whether the sector was erased for this sequence.
    pub async fn has_proof(&mut self, sequence: u32) -> bool {
        let bytes = &mut [0; MAX_WORD_LEN][..Self::PAYLOAD_START - Self::MARK];
        self.chip.read(self.address(sequence, Self::MARK), bytes).await;
        bytes.starts_with(&SectorMark::proof(sequence))
    }

    /// Whether it was, and shows no mark.
    pub async fn is_erased_for(&mut self, sequence: u32) -> bool {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        self.chip.read(self.address(sequence, 0), bytes).await;
        is_blank(bytes) && self.has_proof(sequence).await
    }

    pub async fn write_mark(&mut self, mark: &SectorMark) -> Result<(), FlashError<F::Error>> {
        let bytes = &mut [0; MARK_ROOM][..Self::MARK];
        let len = mark.encode(bytes).map_err(|_| FlashError::Geometry)?;
        self.chip
            .write(
                self.address(mark.sequence, 0),
                bytes.get(..len.next_multiple_of(Self::WORD)).unwrap_or_default(),
            )
            .await
    }

    /// Begins a boot in a cell, and returns the offset at which its frames start.
    ///
    /// An earlier boot may have torn this very write without a trace, so the first word is zeros,
    /// and may fail. The stamp after it keeps the next mount from counting a lower boot, should
    /// this one's first frame be torn and read as whole only at times.
    pub async fn stamp(
        &mut self,
        sequence: u32,
        cell: usize,
        boot: u32,
    ) -> Result<usize, FlashError<F::Error>> {
        let (offset, len) =
            (cell * Self::CELL + Self::WORD, STAMP_LEN.next_multiple_of(Self::WORD));
        self.chip.probe(self.payload(sequence) + (offset - Self::WORD) as u32).await?;
        self.write_payload(sequence, offset, &stamp(boot)[..len], false)
            .await
            .map(|()| offset + len)
    }

    /// The boot that a cell is stamped with, if that is a little after `known`; or else `known`.
    pub async fn stamped_boot(&mut self, sequence: u32, cell: usize, known: u32) -> u32 {
        let bytes = &mut [0; MAX_CELL_LEN][..Self::CELL];
        if (cell + 1) * Self::CELL <= Self::PAYLOAD {
            self.chip.read(self.payload(sequence) + (cell * Self::CELL) as u32, bytes).await;
        }
        (known..known.saturating_add(128))
            .find(|&boot| bytes[Self::WORD..].starts_with(&stamp(boot)[..STAMP_LEN]))
            .unwrap_or(known)
    }

    /// Writes within one cell. Blank bytes are left unwritten, so that what reads as blank is.
    ///
    /// Frames share no write, but for that of a single word. If a cut tore one frame and left the
    /// next whole, that would read as damage. `again` says that a dropped future may have written some.
    pub async fn write_payload(
        &mut self,
        sequence: u32,
        offset: usize,
        mut bytes: &[u8],
        again: bool,
    ) -> Result<(), FlashError<F::Error>> {
        let mut address = self.address(sequence, Self::PAYLOAD_START + offset);
        while let [_, after_first @ ..] = bytes {
            let next_frame = Plain
                .find_marker(after_first)
                .map(|at| ((at + 1) / Self::WORD).max(1) * Self::WORD);
            let (now, later) =
                next_frame.and_then(|len| bytes.split_at_checked(len)).unwrap_or((bytes, &[]));
            let is_done = is_blank(now) || again && self.chip.holds(address, now).await?;
            if !is_done {
                if again && !self.chip.is_blank(address, now.len()).await {
                    return Err(FlashError::Verify);
                }
                self.chip.write(address, now).await?;
            }
            (address, bytes) = (address + now.len() as u32, later);
        }
        Ok(())
    }
}

/// The low byte of a boot, in bytes that readers take for padding: two for each bit, then zeros.
fn stamp(boot: u32) -> [u8; MAX_WORD_LEN] {
    core::array::from_fn(|index| {
        if index < STAMP_LEN && (boot >> (index / 2) & 1) as usize == index % 2 { 0xff } else { 0 }
    })
}
