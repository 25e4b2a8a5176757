//! A few sectors that take turns to hold small records, and are cheap to go on with after a reset.
//!
//! A sector starts with an opening, written twice, and goes on with entries. Each record is a probe,
//! a frame and a trailer, written one after another. The probe makes a torn frame visible, and the
//! trailer shows that the frame was completed and leads back to it. Nothing is ever added to a
//! sector that does not end in a trailer.

use core::ops::Range;

use super::chip::{Chip, MAX_WORD_LEN};
use super::source::{Feed, next_found};
use super::{FlashError, NorFlash, flavor};
use crate::coding::{Error, Plain};
use crate::content::Opening;
use crate::frame::{self, Frame, Head, Key, Kind, PADDING};
use crate::reader::frames::{Found, Frames};
use crate::scanner::Scanner;

/// Both copies of an opening end within this many bytes.
const OPENINGS_LEN: usize = 640;
/// Enough scratch for an opening, with escapes and padding.
pub const MIN_SCRATCH_LEN: usize = 256;
/// A trailer holds the padded length of its frame, which leaves its second byte short of blank.
pub const MAX_FRAME_LEN: usize = 0x7f00;

pub struct Notebook {
    start: u32,
    pub count: u32,
    /// That of its openings.
    kind: Kind,
}

/// The newest sector.
#[derive(Clone)]
pub struct Page {
    pub opening: Opening,
    /// Where its blank words start.
    end: usize,
    /// The number of the next entry, unless none may be added here.
    pub next_entry: Option<u32>,
}

/// A page, and where in the scratch the body of its last record is, if that is an entry.
type Newest = (Page, Option<Range<usize>>);

/// Some bytes of consecutive sectors.
pub struct Stretch<'a, F> {
    pub chip: &'a mut Chip<F>,
    pub place: &'a mut Bookmark,
}

/// How far a [`Stretch`] has been read.
pub struct Bookmark {
    start: u32,
    count: u32,
    sequences: Range<u32>,
    offset: usize,
    len: usize,
    /// The most to read at a time.
    step: usize,
}

#[flavor(AFIT)]
impl<F: NorFlash> Feed for Stretch<'_, F> {
    async fn feed(&mut self, out: &mut [u8]) -> usize {
        let place = &mut *self.place;
        if place.offset == place.len {
            (place.sequences.start, place.offset) = (place.sequences.start + 1, 0);
        }
        let left = if place.sequences.is_empty() {
            0
        } else {
            (place.len - place.offset).min(place.step).min(out.len())
        };
        let start = place.start + place.sequences.start % place.count * F::ERASE_SIZE as u32;
        let read = self.chip.read_some(start, place.offset, &mut out[..left]).await;
        place.offset += read;
        read
    }
}

const fn trailer_len<F: NorFlash>() -> usize {
    2usize.next_multiple_of(Chip::<F>::WORD)
}

#[flavor]
impl Notebook {
    pub fn new<F: NorFlash>(
        chip: &Chip<F>,
        range: Range<u32>,
        taken: &[Range<u32>],
        kind: Kind,
    ) -> Result<Self, FlashError<F::Error>> {
        match chip.sectors_in(&range) {
            Some(count @ 2..)
                if taken
                    .iter()
                    .all(|taken| range.end <= taken.start || taken.end <= range.start) =>
            {
                Ok(Self { start: range.start, count, kind })
            }
            _ => Err(FlashError::Layout),
        }
    }

    pub fn range<F: NorFlash>(&self) -> Range<u32> {
        self.start..self.start + self.count * F::ERASE_SIZE as u32
    }

    fn address<F: NorFlash>(&self, sequence: u32, offset: usize) -> u32 {
        self.start + sequence % self.count * F::ERASE_SIZE as u32 + offset as u32
    }

    fn bookmark(&self, sequences: Range<u32>, len: usize, step: usize) -> Bookmark {
        Bookmark { start: self.start, count: self.count, sequences, offset: 0, len, step }
    }

    /// A walk through the entries that count.
    pub fn entries<'a, F: NorFlash>(
        &self,
        opening: &Opening,
        scratch: &'a mut [u8],
    ) -> (Frames<'a>, Bookmark) {
        let frames = Frames::new(Scanner::for_key(opening.entry_key()), scratch);
        (frames, self.bookmark(opening.first..opening.sequence + 1, F::ERASE_SIZE, usize::MAX))
    }

    pub async fn newest<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        scratch: &mut [u8],
    ) -> Result<Option<Newest>, FlashError<F::Error>> {
        chip.has_failed = false;
        let found = self.search(chip, scratch).await?;
        // The flash may only have come back just now.
        if chip.check_alive(self.range::<F>()).await? {
            self.search(chip, scratch).await
        } else {
            Ok(found)
        }
    }

    async fn search<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        scratch: &mut [u8],
    ) -> Result<Option<Newest>, FlashError<F::Error>> {
        let (mut newest, mut doubtful) = (None::<Opening>, None);
        for index in 0..self.count {
            let Some((opening, end)) = self.opening(chip, index, scratch).await else { continue };
            if (opening.sectors, opening.sequence % opening.sectors) != (self.count, index) {
                return Err(FlashError::OtherRing);
            }
            if newest.as_ref().is_none_or(|newest| newest.sequence < opening.sequence) {
                // An opening with nothing after it may be torn. Its sector is opened afresh.
                match chip.is_blank(self.address::<F>(index, end), F::ERASE_SIZE - end).await {
                    true => doubtful = doubtful.max(Some(opening.sequence)),
                    false => newest = Some(opening),
                }
            }
        }
        let Some(opening) = newest else { return Ok(None) };
        let (is_left, mut page) =
            (doubtful > Some(opening.sequence), Page { opening, end: 0, next_entry: None });
        // A row can have blank bytes that mislead the bisection, though never to a trailer.
        for bisect in [true, false] {
            page.end = self.used_len(chip, page.opening.sequence, bisect).await;
            if let Some((next_entry, body)) =
                self.last_record(chip, &page, scratch).await.filter(|_| !is_left)
            {
                return Ok(Some((Page { next_entry: Some(next_entry), ..page }, body)));
            }
        }
        Ok(Some((page, None)))
    }

    /// The first intact copy of a sector's opening, and the word after it.
    async fn opening<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        index: u32,
        scratch: &mut [u8],
    ) -> Option<(Opening, usize)> {
        let place =
            &mut self.bookmark(index..index + 1, F::ERASE_SIZE.min(OPENINGS_LEN), Chip::<F>::CELL);
        let mut frames = Frames::new(Scanner::for_key(Key::HEADER), scratch);
        loop {
            if let Found::Frame(spot) =
                next_found(&mut frames, &mut Stretch { chip, place }).await?
            {
                let (body, end) = (
                    frames.body(spot),
                    (spot.offset as usize + spot.len).next_multiple_of(Chip::<F>::WORD),
                );
                return Opening::parse(spot.head, &frames.buffer()[body])
                    .filter(|opening| {
                        spot.head.kind == self.kind && opening.sequence < u32::MAX - 1
                    })
                    .zip(Some(end));
            }
        }
    }

    async fn used_len<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        sequence: u32,
        bisect: bool,
    ) -> usize {
        let (cell, start) = (Chip::<F>::CELL, self.address::<F>(sequence, 0));
        let (mut low, mut high) = (0, F::ERASE_SIZE.div_ceil(cell));
        while low + 1 < high {
            let tried = if bisect { low.midpoint(high) } else { high - 1 };
            match chip.is_blank(start + (tried * cell) as u32, F::ERASE_SIZE - tried * cell).await {
                true => high = tried,
                false => low = tried,
            }
        }
        let bytes = &mut [0; 2 * MAX_WORD_LEN][..cell.min(F::ERASE_SIZE - low * cell)];
        chip.read(start + (low * cell) as u32, bytes).await;
        (low * cell + bytes.iter().rposition(|&byte| byte != PADDING).map_or(0, |at| at + 1))
            .next_multiple_of(Chip::<F>::WORD)
    }

    /// If the page ends in a whole record: the number of the next entry, and this one's body.
    async fn last_record<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        page: &Page,
        scratch: &mut [u8],
    ) -> Option<(u32, Option<Range<usize>>)> {
        let (start, trailer) = (
            self.address::<F>(page.opening.sequence, 0),
            &mut [0; MAX_WORD_LEN][..trailer_len::<F>()],
        );
        let end = page.end.checked_sub(trailer.len())?;
        chip.read(start + end as u32, trailer).await;
        let len = usize::from(u16::from_le_bytes([trailer[0], trailer[1]]));
        // The first opening alone may be what is left of a sector whose erase was cut short.
        let offset = end.checked_sub(len).filter(|&offset| {
            offset > Chip::<F>::WORD && len > 0 && len.is_multiple_of(Chip::<F>::WORD)
        })?;
        let bytes = scratch.get_mut(..len)?;
        chip.read(start + offset as u32, bytes).await;
        match Frame::with_key(Plain, bytes).ok().map(|(frame, key)| (frame.head, frame.len, key))? {
            (_, frame_len, _) if frame_len.next_multiple_of(Chip::<F>::WORD) != len => None,
            (_, _, Key::HEADER) => Some((page.opening.entries, None)),
            (head, len, key) if key == page.opening.entry_key() => {
                Some((head.position as u32 + 1, Some(Frame::unescape_in_place(&mut bytes[..len]))))
            }
            _ => None,
        }
    }

    /// Adds an entry, and says whether the page took it. After an error it may be there or not.
    pub async fn append<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        page: &mut Page,
        kind: Kind,
        body: &[u8],
        scratch: &mut [u8],
    ) -> Result<bool, FlashError<F::Error>> {
        let Some(number) = page.next_entry else { return Ok(false) };
        let head = Head { kind, position: number.into(), boot: 0 };
        let record = padded::<F>(scratch, |out| {
            frame::encode(Plain, page.opening.entry_key(), head, body, out)
        })?;
        self.write(chip, page, record, number + 1).await
    }

    async fn write<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        page: &mut Page,
        frame: &[u8],
        next_entry: u32,
    ) -> Result<bool, FlashError<F::Error>> {
        let (word, address) = (Chip::<F>::WORD, self.address::<F>(page.opening.sequence, page.end));
        let end = page.end + word + frame.len() + trailer_len::<F>();
        // The last word is kept for closing.
        if end + word > F::ERASE_SIZE {
            return Ok(false);
        }
        page.next_entry = None;
        if chip.probe(address).await.is_err() {
            return Ok(false);
        }
        // A frame that does not read back is not there, and the next sector can take it.
        if let Err(error) = chip.write(address + word as u32, frame).await {
            return if chip.holds(address + word as u32, frame).await? {
                Err(error)
            } else {
                Ok(false)
            };
        }
        let mut trailer = [0; MAX_WORD_LEN];
        trailer[..2].copy_from_slice(&(frame.len() as u16).to_le_bytes());
        if chip
            .write(address + (word + frame.len()) as u32, &trailer[..trailer_len::<F>()])
            .await
            .is_err()
        {
            page.end = end;
            return chip.holds(address + word as u32, frame).await;
        }
        (page.end, page.next_entry) = (end, Some(next_entry));
        Ok(true)
    }

    /// Sees to it that after a reset no entry is added to the page, and its opening is not doubted.
    pub async fn close<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        page: &mut Page,
    ) -> Result<(), FlashError<F::Error>> {
        page.next_entry = None;
        // A torn trailer may read as blank now, and take no write.
        for offset in (page.end..F::ERASE_SIZE.min(page.end + trailer_len::<F>() + 1))
            .step_by(Chip::<F>::WORD)
        {
            if chip.probe(self.address::<F>(page.opening.sequence, offset)).await.is_ok() {
                return Ok(());
            }
        }
        // Words that take no probe now will take no entry either, unless the flash is off.
        chip.has_failed = true;
        chip.check_alive(self.range::<F>()).await.map(drop)
    }

    /// Closes the newest sector, erases the next, and returns that one's sequence.
    pub async fn turn<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        page: Option<&mut Page>,
    ) -> Result<u32, FlashError<F::Error>> {
        let sequence = page.as_ref().map_or(0, |page| page.opening.sequence + 1);
        if let Some(page) = page {
            self.close(chip, page).await?;
        }
        chip.erase(self.address::<F>(sequence, 0)).await.map(|()| sequence)
    }

    /// Begins the sector that was just [`turn`](Self::turn)ed to.
    pub async fn open<F: NorFlash>(
        &self,
        chip: &mut Chip<F>,
        opening: Opening,
        scratch: &mut [u8],
    ) -> Result<Page, FlashError<F::Error>> {
        let (frame, entries) =
            (padded::<F>(scratch, |out| opening.encode(self.kind, out))?, opening.entries);
        let mut page = Page { opening, end: 0, next_entry: Some(entries) };
        for _ in 0..2 {
            if !self.write(chip, &mut page, frame, entries).await? || page.next_entry.is_none() {
                return Err(if page.next_entry.is_some() {
                    FlashError::Layout
                } else {
                    FlashError::Verify
                });
            }
        }
        Ok(page)
    }
}

/// The frame that `encode` writes to `scratch`, padded to a word.
fn padded<F: NorFlash>(
    scratch: &mut [u8],
    encode: impl FnOnce(&mut [u8]) -> Result<usize, Error>,
) -> Result<&[u8], FlashError<F::Error>> {
    let len = encode(scratch).map_err(|_| FlashError::Layout)?;
    let frame =
        scratch.get_mut(..len.next_multiple_of(Chip::<F>::WORD)).ok_or(FlashError::Layout)?;
    frame[len..].fill(PADDING);
    Ok(frame)
}
