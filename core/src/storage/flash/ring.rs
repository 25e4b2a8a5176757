//! A log in a ring of sectors.

use core::ops::Range;

use super::chip::is_blank;
use super::sectors::{MAX_CELL_LEN, Sectors};
use super::source::RingSource;
use super::{FlashError, NorFlash, WhenFull, Write, flavor};
use crate::coding::cursor::copy;
use crate::content::{Identity, SectorMark};
use crate::frame::Key;
use crate::writer::{Config, Extent};

/// Where the next bytes go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// To this offset of the newest sector.
    At(usize),
    /// To the first cell from this one that takes a write, after a reset.
    Probe(usize),
    /// To this offset, if nothing has been written there since a checkpoint; else as `Next`, which
    /// drops what has.
    Resume(usize),
    /// To the next sector. The newest holds this many bytes.
    Next(usize),
}

/// A ring that is mounted. Give it to the writer as its medium.
pub struct Ring<F> {
    pub(super) sectors: Sectors<F>,
    /// The mark that the next sector gets, but for `previous_len`.
    pub(super) next: SectorMark,
    pub(super) next_is_erased: bool,
    pub(super) place: Place,
    /// Bytes that wait for their cell to fill, or for a flush.
    pending: [u8; MAX_CELL_LEN],
    pending_len: usize,
    /// The last byte taken could be mistaken for blank flash.
    ends_blank: bool,
    /// The pending bytes were being written when a future was dropped.
    is_programming: bool,
    when_full: WhenFull,
    /// The sequence and offset before which no later boot will write, so that an upload may go so far.
    pub(super) settled: Option<(u32, usize)>,
    /// That holds only once something more has been written to the sector.
    pub(super) is_doubtful: bool,
    /// The address below which a server has the log.
    pub(super) confirmed: u64,
}

#[flavor]
impl<F: NorFlash> Ring<F> {
    /// Mounts the ring in `range`, and returns it with the configuration that goes on with its log,
    /// in the next boot. A ring of another identity is left to be overwritten by a new log.
    ///
    /// This writes nothing. `scratch` is needed only during the call, to verify the last frames:
    /// lend it the buffer that the writer is about to get.
    pub async fn mount<'a>(
        flash: F,
        range: Range<u32>,
        when_full: WhenFull,
        identity: Identity<'a>,
        scratch: &mut [u8],
    ) -> Result<(Self, Config<'a>), FlashError<F::Error>> {
        let (mut ring, mut config) =
            (Self::new(flash, range, when_full, identity.key())?, Config::new(identity));
        (config.boot, config.position) = ring.find_end(scratch).await?;
        config.extent = Extent::Ring { len: ring.kept_len() };
        Ok((ring, config))
    }

    /// A ring that does not know yet where its log ends.
    pub(super) fn new(
        flash: F,
        range: Range<u32>,
        when_full: WhenFull,
        key: Key,
    ) -> Result<Self, FlashError<F::Error>> {
        let sectors = Sectors::new(flash, range)?;
        let next = SectorMark {
            sequence: 0,
            first: 0,
            boot: 0,
            key,
            sectors: sectors.count,
            sector_len: F::ERASE_SIZE as u32,
            payload_start: Sectors::<F>::PAYLOAD_START as u32,
            previous_len: 0,
            overwrites: when_full != WhenFull::Stop,
        };
        Ok(Self {
            sectors,
            next,
            next_is_erased: false,
            place: Place::Next(Sectors::<F>::PAYLOAD),
            pending: [0; _],
            pending_len: 0,
            ends_blank: false,
            is_programming: false,
            when_full,
            settled: None,
            is_doubtful: false,
            confirmed: 0,
        })
    }

    /// Forgets what was under way. The next sector to be opened has this `sequence`.
    pub(super) fn restart(&mut self, first: u32, sequence: u32, place: Place, boot: u32) {
        (self.next.first, self.next.sequence, self.next.boot, self.place) =
            (first, sequence, boot, place);
        (self.next_is_erased, self.pending_len, self.ends_blank, self.is_programming) =
            (false, 0, false, false);
        self.is_doubtful = false;
    }

    /// The bytes that the ring is sure to keep: one sector may be erased ahead, and the newest barely begun.
    pub(super) fn kept_len(&self) -> u32 {
        (self.sectors.count - 2).saturating_mul(Sectors::<F>::PAYLOAD as u32)
    }

    /// The first sequence that may not be opened.
    pub(super) fn limit(&self) -> u32 {
        let confirmed = match self.when_full {
            WhenFull::Overwrite => u32::MAX,
            WhenFull::OverwriteConfirmed => (self.confirmed / Sectors::<F>::PAYLOAD as u64) as u32,
            WhenFull::Stop => 0,
        };
        self.next.first.saturating_add(confirmed).saturating_add(self.sectors.count)
    }

    /// Erases the next sector now, unless that has been done, so that no write has to wait for it.
    /// Call it when the pause does no harm. Until it is used, the ring holds one sector less.
    pub async fn erase_ahead(&mut self) -> Result<(), FlashError<F::Error>> {
        if self.next.sequence >= self.limit() {
            return Err(FlashError::Full);
        }
        if !self.next_is_erased {
            self.sectors.erase(self.next.sequence).await?;
            self.next_is_erased = true;
        }
        Ok(())
    }

    /// The newest sequence, and how much of it may have been written.
    pub(super) fn written(&self) -> Option<(u32, usize)> {
        let len = match self.place {
            Place::At(len) | Place::Resume(len) | Place::Next(len) => len,
            Place::Probe(cell) => cell * Sectors::<F>::CELL,
        };
        self.next
            .sequence
            .checked_sub(1)
            .filter(|&newest| newest >= self.next.first)
            .map(|newest| (newest, len))
    }

    /// The oldest sequence that a log which ends in `newest` can still have.
    pub(super) fn oldest(&self, newest: u32) -> u32 {
        self.next.first.max(newest.saturating_sub(self.sectors.count - 1))
    }

    #[allow(dead_code, reason = "only a blocking flash is read as rows")]
    pub(super) fn source_to(&mut self, end: Option<(u32, usize)>) -> RingSource<'_, F> {
        let oldest = self.oldest(end.unwrap_or_default().0);
        RingSource::new(&mut self.sectors, oldest, end)
    }

    /// The flash.
    pub fn flash(&self) -> &F {
        &self.sectors.chip.flash
    }

    /// Gives the flash back. What has not been flushed is dropped.
    pub fn into_flash(self) -> F {
        self.sectors.chip.flash
    }

    /// Settles where the next bytes go, and returns that offset in the newest sector. Here and below,
    /// each write is taken to fail until it has returned, in case its future is dropped.
    pub(super) async fn settle(&mut self) -> Result<usize, FlashError<F::Error>> {
        let (payload, cell) = (Sectors::<F>::PAYLOAD, Sectors::<F>::CELL);
        let mut failed = false;
        loop {
            self.place = match self.place {
                Place::At(offset) if offset < payload => return Ok(offset),
                Place::At(_) => Place::Next(payload),
                Place::Probe(index) if (index + 1) * cell > payload => Place::Next(payload),
                Place::Probe(index) => {
                    self.place = Place::Probe(index + 1);
                    self.sectors
                        .stamp(self.next.sequence - 1, index, self.next.boot)
                        .await
                        .map_or(self.place, Place::At)
                }
                Place::Resume(offset) => {
                    self.place = Place::Next(offset);
                    let (address, word) = (
                        self.sectors.payload(self.next.sequence - 1) + offset as u32,
                        Sectors::<F>::WORD,
                    );
                    let is_untouched = self.can_resume(offset).await
                        && self.sectors.chip.probe(address).await.is_ok();
                    if is_untouched { Place::At(offset + word) } else { self.place }
                }
                Place::Next(previous_len) => {
                    self.erase_ahead().await?;
                    self.next_is_erased = false;
                    match self
                        .sectors
                        .write_mark(&SectorMark { previous_len: previous_len as u32, ..self.next })
                        .await
                    {
                        Ok(()) => {
                            self.next.sequence += 1;
                            self.next.previous_len = previous_len as u32;
                            Place::At(0)
                        }
                        Err(error) if core::mem::replace(&mut failed, true) => return Err(error),
                        Err(_) => self.place,
                    }
                }
            };
        }
    }

    /// Whether the newest sector has a word at `offset`, and it reads as blank.
    pub(super) async fn can_resume(&mut self, offset: usize) -> bool {
        let address = self.sectors.payload(self.next.sequence - 1) + offset as u32;
        offset < Sectors::<F>::PAYLOAD
            && self.sectors.chip.is_blank(address, Sectors::<F>::WORD).await
    }

    /// Writes the pending bytes, which are whole words. If the flash will not take them, the sector
    /// ends before them and they go to the next.
    async fn program(&mut self) -> Result<(), FlashError<F::Error>> {
        let mut failed = false;
        while self.pending_len > 0 {
            let offset = self.settle().await?;
            let pending = self.pending.get(..self.pending_len).unwrap_or_default();
            let again = core::mem::replace(&mut self.is_programming, true);
            let written =
                self.sectors.write_payload(self.next.sequence - 1, offset, pending, again).await;
            self.is_programming = false;
            let Err(error) = written else {
                let shows = !is_blank(pending);
                (self.place, self.pending_len) = (Place::At(offset + pending.len()), 0);
                if shows {
                    self.settled = self.written();
                }
                break;
            };
            self.place = Place::Next(offset);
            if offset == 0 {
                // The same sector again, or flash that has died would have all the others erased.
                (self.next.sequence, self.next_is_erased) = (self.next.sequence - 1, false);
                self.place = Place::Next(self.next.previous_len as usize);
            }
            if core::mem::replace(&mut failed, true) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// How many bytes may be pending: up to the end of the cell.
    async fn room(&mut self) -> Result<usize, FlashError<F::Error>> {
        let (offset, cell) = (self.settle().await?, Sectors::<F>::CELL);
        Ok((cell - offset % cell).min(Sectors::<F>::PAYLOAD - offset))
    }
}

impl<F: NorFlash> embedded_io::ErrorType for Ring<F> {
    type Error = FlashError<F::Error>;
}

#[flavor(AFIT)]
impl<F: NorFlash> Write for Ring<F> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        if bytes.is_empty() {
            return Ok(0);
        }
        if self.is_programming || self.pending_len >= self.room().await? {
            self.program().await?;
        }
        let room = self.room().await?;
        let taken = copy(bytes, self.pending.get_mut(self.pending_len..room).unwrap_or_default());
        self.pending_len += taken;
        self.ends_blank = bytes.get(taken.wrapping_sub(1)) == Some(&0xff);
        Ok(taken)
    }

    /// Pads to a word with zeros, so call it only between frames, as a commit does.
    async fn flush(&mut self) -> Result<(), Self::Error> {
        while self.ends_blank || !self.pending_len.is_multiple_of(Sectors::<F>::WORD) {
            self.write(&[0]).await?;
        }
        self.program().await
    }
}
