//! Sending a ring's log over a link that loses, repeats and reorders.
//!
//! A byte's *address* is its offset in its sector's payload, plus the payloads of the log's sectors
//! before that one. Packets and receipts speak only of addresses, so they know nothing of frames.

use core::ops::Range;

use super::journal::Journal;
use super::mount::MIN_FRAME_LEN;
use super::notebook::{MIN_SCRATCH_LEN, Notebook, Stretch};
use super::ring::Ring;
use super::sectors::Sectors;
use super::source::next_found;
use super::{FlashError, NorFlash, flavor};

use crate::content::{Opening, Packet, Receipt, State};
use crate::frame::Kind;
use crate::reader::frames::Found;

/// A [`Ring`], or a [`Journal`] as of its last [`repack`](Journal::repack).
pub trait Uploadable {
    /// Its flash.
    type Flash: NorFlash;

    /// The ring, and the sequence and offset up to which it may be sent.
    #[doc(hidden)]
    fn parts(&mut self) -> (&mut Ring<Self::Flash>, Option<(u32, usize)>);

    /// Sectors outside the ring that are taken.
    #[doc(hidden)]
    fn taken(&self) -> Range<u32> {
        0..0
    }
}

impl<F: NorFlash> Uploadable for Ring<F> {
    type Flash = F;

    fn parts(&mut self) -> (&mut Ring<F>, Option<(u32, usize)>) {
        let end = self.settled;
        (self, end)
    }
}

impl<F: NorFlash> Uploadable for Journal<'_, F> {
    type Flash = F;

    fn parts(&mut self) -> (&mut Ring<F>, Option<(u32, usize)>) {
        (&mut self.ring, self.end)
    }

    fn taken(&self) -> Range<u32> {
        self.notebook.range::<F>()
    }
}

/// What a device has still to send of its log. Give each call the log that it was mounted with.
pub struct Upload {
    notebook: Notebook,
    /// The last receipt, less what has been sent since.
    cursor: Receipt,
    is_saved: bool,
}

fn address<F: NorFlash>(ring: &Ring<F>, (sequence, offset): (u32, usize)) -> u64 {
    u64::from(sequence.saturating_sub(ring.next.first)) * Sectors::<F>::PAYLOAD as u64
        + offset as u64
}

/// Whether the log can have come so far.
fn is_plausible<F: NorFlash>(ring: &Ring<F>, receipt: &Receipt) -> bool {
    receipt.next <= ring.written().map_or(0, |end| address(ring, end))
}

#[flavor]
impl Upload {
    /// Reads the cursor in `range`, two or more sectors of the log's flash, and tells the ring what
    /// has been confirmed. This writes nothing.
    pub async fn mount<F: NorFlash>(
        log: &mut impl Uploadable<Flash = F>,
        range: Range<u32>,
    ) -> Result<Self, FlashError<F::Error>> {
        let (taken, (ring, _), mut scratch) = (log.taken(), log.parts(), [0; MIN_SCRATCH_LEN]);
        let notebook =
            Notebook::new(&ring.sectors.chip, range, &[ring.sectors.range(), taken], Kind::CURSOR)?;
        let (key, chip) = (ring.next.key, &mut ring.sectors.chip);
        let cursor = match notebook.newest(chip, &mut scratch).await? {
            Some((_, Some(last))) => Receipt::parse(key, &scratch[last]),
            Some((page, None)) => {
                let (mut frames, mut place) = notebook.entries::<F>(&page.opening, &mut scratch);
                let mut cursor = Receipt::parse(key, &page.opening.state);
                while let Some(found) =
                    next_found(&mut frames, &mut Stretch { chip, place: &mut place }).await
                {
                    if let Found::Frame(spot) = found {
                        let body = frames.body(spot);
                        cursor = Receipt::parse(key, &frames.buffer()[body]);
                    }
                }
                cursor
            }
            None => None,
        };
        let cursor = cursor.filter(|cursor| is_plausible(ring, cursor)).unwrap_or_default();
        ring.confirmed = cursor.confirmed;
        Ok(Self { notebook, cursor, is_saved: true })
    }

    /// How many bytes of the log the server has not confirmed.
    pub fn unconfirmed(&self, log: &mut impl Uploadable) -> u64 {
        let (ring, end) = log.parts();
        end.map_or(0, |end| address(ring, end)).saturating_sub(self.cursor.confirmed)
    }

    /// Fills `out` with the next packet, or a start of it: first what the server lacks, and then what
    /// is new. There is none once all that is on the flash has been sent.
    pub async fn next_packet<'a, F: NorFlash>(
        &mut self,
        log: &mut impl Uploadable<Flash = F>,
        out: &'a mut [u8],
    ) -> Result<Option<&'a [u8]>, FlashError<F::Error>> {
        if out.len() < Packet::MIN_LEN.max(Packet::MAX_OVERHEAD + Sectors::<F>::WORD) {
            return Err(FlashError::PacketTooShort);
        }
        let (ring, Some(end)) = log.parts() else { return Ok(None) };
        let wanted = self.cursor.missing.first().cloned().unwrap_or(self.cursor.next..u64::MAX);
        let wanted = wanted.start..wanted.end.min(address(ring, end));
        if wanted.is_empty() {
            return Ok(None);
        }
        if ring.is_doubtful {
            // A ring that is full will open no sector afresh either.
            match ring.settle().await {
                Ok(_) | Err(FlashError::Full) => ring.is_doubtful = false,
                Err(error) => return Err(error),
            }
        }
        ring.sectors.chip.has_failed = false;
        let mut packet = read_packet(ring, end, wanted.clone(), out).await?;
        // Only words that are torn may go out as nonsense, and not those of a flash that was off.
        if ring.sectors.chip.check_alive(ring.sectors.range()).await? {
            packet = read_packet(ring, end, wanted, out).await?;
        }
        let (len, sent) = packet;
        match self.cursor.missing.first_mut() {
            Some(missing) if sent < missing.end => missing.start = sent,
            Some(_) => _ = self.cursor.missing.remove(0),
            None => self.cursor.next = sent,
        }
        self.is_saved = false;
        Ok(Some(&out[..len]))
    }

    /// Takes the server's receipt, and saves the cursor. Packets then go on with what it lacks.
    pub async fn accept<F: NorFlash>(
        &mut self,
        log: &mut impl Uploadable<Flash = F>,
        receipt: &[u8],
    ) -> Result<(), FlashError<F::Error>> {
        let (ring, _) = log.parts();
        let receipt = Receipt::parse(ring.next.key, receipt).ok_or(FlashError::BadReceipt)?;
        if !is_plausible(ring, &receipt) {
            return Err(FlashError::ServerIsAhead);
        }
        (ring.confirmed, self.is_saved) =
            (receipt.confirmed, self.is_saved && receipt == self.cursor);
        self.cursor = receipt;
        self.save(log).await
    }

    /// Has all that is not confirmed sent again, for when no receipt comes.
    pub fn rewind(&mut self) {
        self.is_saved &= self.cursor.next == self.cursor.confirmed;
        self.cursor = Receipt {
            confirmed: self.cursor.confirmed,
            missing: heapless::Vec::new(),
            next: self.cursor.confirmed,
        };
    }

    /// Saves what has been sent, so that it is not sent again after a reset. Call it before a sleep.
    pub async fn save<F: NorFlash>(
        &mut self,
        log: &mut impl Uploadable<Flash = F>,
    ) -> Result<(), FlashError<F::Error>> {
        if self.is_saved {
            return Ok(());
        }
        let ((ring, _), mut scratch, mut state) = (log.parts(), [0; MIN_SCRATCH_LEN], State::new());
        let (key, chip) = (ring.next.key, &mut ring.sectors.chip);
        // Two openings and an entry have to fit in the smallest sector.
        let _ = state.resize_default((F::ERASE_SIZE / 8).min(state.capacity()));
        let len = self.cursor.encode(key, &mut state).map_err(|_| FlashError::Layout)?;
        state.truncate(len);

        let mut page = self.notebook.newest(chip, &mut scratch).await?.map(|found| found.0);
        let is_added = match &mut page {
            Some(page) => {
                self.notebook.append(chip, page, Kind::CURSOR, &state, &mut scratch).await?
            }
            None => false,
        };
        if !is_added {
            let sequence = self.notebook.turn(chip, page.as_mut()).await?;
            let opening = Opening {
                sequence,
                sectors: self.notebook.count,
                first: sequence,
                entries: 0,
                log: key,
                state,
            };
            self.notebook.open(chip, opening, &mut scratch).await?;
        }
        self.is_saved = true;
        Ok(())
    }
}

/// Writes a packet of a start of `wanted`, and returns its length and the address after it.
#[flavor]
async fn read_packet<F: NorFlash>(
    ring: &mut Ring<F>,
    end: (u32, usize),
    wanted: Range<u64>,
    out: &mut [u8],
) -> Result<(usize, u64), FlashError<F::Error>> {
    let (key, payload, oldest) = (ring.next.key, Sectors::<F>::PAYLOAD as u64, ring.oldest(end.0));
    let (sequence, offset) =
        (ring.next.first + (wanted.start / payload) as u32, (wanted.start % payload) as usize);
    let len = if sequence < oldest { 0 } else { ring.sectors.len(sequence, end).await };
    let (packet, sent) = if offset < len {
        let room = Packet::begin(wanted.start, out);
        let mut taken =
            room.len().min(len - offset).min((wanted.end - wanted.start).min(payload) as usize);
        let start = ring.sectors.payload(sequence);
        // A torn word can read differently twice, and so seem to hold a whole frame after a broken one.
        let skew = (offset + taken) % Sectors::<F>::WORD;
        taken -= if Sectors::<F>::WORD > MIN_FRAME_LEN && skew < taken { skew } else { 0 };
        ring.sectors.chip.read_all(start, offset, &mut out[room.start..][..taken]).await;
        (Packet::finish(key, room.start + taken, out), wanted.start + taken as u64)
    } else {
        let sent = address(ring, (oldest.max(sequence + 1), 0)).min(wanted.end);
        (Packet::void(key, wanted.start..sent, out), sent)
    };
    Ok((packet.map_err(|_| FlashError::PacketTooShort)?, sent))
}
