//! Finding where a ring's log ends, after a reset at any moment.

use super::ring::{Place, Ring};
use super::sectors::Sectors;
use super::source::{RingSource, next_found};
use super::{FlashError, NorFlash, flavor};
use crate::content::SectorMark;
use crate::frame::Head;
use crate::reader::frames::{Found, Frames, Spot};
use crate::scanner::Scanner;

/// After a reset, writing goes on this many cells past the last that reads as used: that one may be
/// full, and a write to the next torn so that it still reads as blank.
const TORN_CELLS: usize = 1;
/// With fewer cells than this left in the newest sector, an earlier boot may have moved on from it.
const LEAVING_CELLS: usize = 4;
/// The search steps over fewer than this many sectors in a row that have lost their marks.
const LOOK_AHEAD: u32 = 4;
/// A marker, four fields of a byte each, and a checksum.
pub const MIN_FRAME_LEN: usize = 10;

#[flavor]
impl<F: NorFlash> Ring<F> {
    /// Gets ready to go on with the log, or to start it, and returns the boot and the position to use.
    pub(super) async fn find_end(
        &mut self,
        scratch: &mut [u8],
    ) -> Result<(u32, u64), FlashError<F::Error>> {
        let (payload, cell) = (Sectors::<F>::PAYLOAD, Sectors::<F>::CELL);
        self.restart(0, 0, Place::Next(payload), 0);
        let Self { sectors, next, .. } = self;
        let Some(opened) = newest(sectors).await? else { return Ok((0, 0)) };
        // A mark with nothing after it may be torn. Its sector is opened afresh, and the log ends
        // in the one before.
        let opened_cells = sectors.used_cells(opened.sequence).await;
        let (mut newest, mut used, reopen) = (opened, opened_cells, opened_cells == 0);
        let before = opened.sequence.checked_sub(1);
        if reopen
            && let Some(before) = before
            && let Some(before) = sectors.mark(before).await
        {
            (newest, used) = (before, payload.div_ceil(cell));
        }
        next.sequence = opened.sequence.saturating_add((!reopen).into());
        next.first = next.sequence;
        if newest.key != next.key {
            return Ok((0, 0));
        }

        next.first = newest.first;
        let last = last_head(sectors, &newest, (used * cell).min(payload), scratch).await;
        let (known, end) =
            last.map_or((opened.boot, 0), |(head, end)| (head.boot.max(opened.boot), end));
        for cell in end.div_ceil(cell)..used {
            next.boot = next.boot.max(sectors.stamped_boot(newest.sequence, cell, known).await);
        }
        next.boot = next.boot.max(known).saturating_add(1);

        // Only a frame shows that the sector's erase and mark were both completed.
        if !reopen && end > 0 {
            self.place = Place::Probe(used + TORN_CELLS);
            self.next_is_erased = (used + TORN_CELLS + LEAVING_CELLS) * cell <= payload
                && sectors.is_erased_for(next.sequence).await;
        }
        // A first cell that is torn may read as blank next time, and its sector be opened afresh.
        self.is_doubtful = opened_cells == 1 && end > 0;
        // A cell after the last frame's may be a torn stamp, which reads as blank next time and is used again.
        let framed = (end.div_ceil(cell) * cell).min(payload);
        self.settled = match before.filter(|&before| before >= newest.first) {
            _ if opened_cells > 1 || self.is_doubtful => Some((opened.sequence, framed)),
            Some(before) => {
                let len = if reopen { framed } else { sectors.used_cells(before).await * cell };
                Some((before, len.min(opened.previous_len as usize)))
            }
            None => None,
        };
        Ok((next.boot, last.map_or(0, |(head, _)| position::<F>(head, next.boot))))
    }
}

/// The mark of the newest sector. Sequences rise by one from sector to sector up to there.
#[flavor]
async fn newest<F: NorFlash>(
    sectors: &mut Sectors<F>,
) -> Result<Option<SectorMark>, FlashError<F::Error>> {
    let (count, mut start) = (sectors.count, 0);
    let mut newest = loop {
        if start == count {
            return sectors.chip.check_alive(sectors.range()).await.map(|_| None);
        }
        match sectors.mark_at(start).await {
            Some(mark) => break mark,
            None => start += 1,
        }
    };
    let geometry = (count, start, F::ERASE_SIZE as u32, Sectors::<F>::PAYLOAD_START as u32);
    if (newest.sectors, newest.sequence % newest.sectors, newest.sector_len, newest.payload_start)
        != geometry
    {
        return Err(FlashError::OtherRing);
    }
    let lap = newest.sequence - start;
    let (mut low, mut high) = (start, count);
    while low + 1 < high {
        let middle = low.midpoint(high);
        let mut found = None;
        for sequence in
            (middle..count.min(middle + LOOK_AHEAD)).filter_map(|index| lap.checked_add(index))
        {
            found = sectors.mark(sequence).await;
            if found.is_some() {
                break;
            }
        }
        match found {
            Some(mark) => (low, newest) = (mark.sequence - lap, mark),
            None => high = middle,
        }
    }
    // Bytes are written only after a mark, so a sector that has some has lost its own since.
    if let Some(next) = newest.sequence.checked_add(1)
        && sectors.has_proof(next).await
        && sectors.used_cells(next).await > 0
    {
        newest.sequence = next;
    }
    Ok(Some(newest))
}

/// The log's last intact frame, and where it ends in the newest sector, or zero. The position is
/// that of the first frame that may end in the same word, and so be torn with it.
#[flavor]
async fn last_head<F: NorFlash>(
    sectors: &mut Sectors<F>,
    newest: &SectorMark,
    len: usize,
    scratch: &mut [u8],
) -> Option<(Head, usize)> {
    let mut back = 0;
    loop {
        let start = newest.sequence.saturating_sub(back).max(newest.oldest());
        let mut source = RingSource::new(sectors, start, Some((newest.sequence, len)));
        let (mut frames, mut last) = (Frames::new(Scanner::for_key(newest.key), scratch), None);
        while let Some(found) = next_found(&mut frames, &mut source).await {
            if let (Found::Frame(spot), true) = (found, frames.key() == Some(newest.key)) {
                last = Some(spot);
            }
        }
        if last.is_some() || start == newest.oldest() {
            return last.map(|Spot { head, offset, len, .. }| {
                let before = offset as usize % Sectors::<F>::WORD;
                let sharing = if before + len <= Sectors::<F>::WORD {
                    before.div_ceil(MIN_FRAME_LEN)
                } else {
                    0
                };
                (
                    Head { position: head.position.saturating_sub(sharing as u64), ..head },
                    (offset + len as u64).saturating_sub(source.passed) as usize,
                )
            });
        }
        back = back.saturating_mul(2).max(1);
    }
}

/// Where a boot's positions start. The last frame may be torn, and read otherwise next time, so its
/// position is used again. A boot in between may have seen a word of frames less, and left a torn
/// header with that lower position.
fn position<F: NorFlash>(last: Head, boot: u32) -> u64 {
    let boots_between = boot.saturating_sub(last.boot).saturating_sub(1);
    last.position.saturating_sub(
        u64::from(boots_between) * Sectors::<F>::WORD.div_ceil(MIN_FRAME_LEN) as u64,
    )
}
