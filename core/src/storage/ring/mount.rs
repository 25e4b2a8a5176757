//! Finding where a ring's log ends, after a reset at any moment.

use embedded_storage::nor_flash::NorFlash;

use super::RingError;
use super::sectors::Sectors;
use super::source::RingSource;
use crate::content::SectorMark;
use crate::frame::Head;
use crate::reader::frames::Spot;
use crate::storage::last_frame;

/// The search steps over fewer than this many sectors in a row that have lost their marks.
const LOOK_AHEAD: u32 = 4;
/// A marker, four fields of a byte each, and a checksum.
const MIN_FRAME_LEN: usize = 10;

/// The mark of the newest sector. Sequences rise by one from sector to sector up to there.
pub fn newest<F: NorFlash>(
    sectors: &mut Sectors<F>,
) -> Result<Option<SectorMark>, RingError<F::Error>> {
    let count = sectors.count;
    let Some((start, mut newest)) =
        (0..count).find_map(|index| Some((index, sectors.mark_at(index)?)))
    else {
        return sectors.check_alive().map(|()| None).map_err(RingError::Flash);
    };
    let geometry = (count, start, F::ERASE_SIZE as u32, Sectors::<F>::PAYLOAD_START as u32);
    if (newest.sectors, newest.sequence % newest.sectors, newest.sector_len, newest.payload_start)
        != geometry
    {
        return Err(RingError::OtherRing);
    }
    let lap = newest.sequence - start;
    let (mut low, mut high) = (start, count);
    while low + 1 < high {
        let middle = low.midpoint(high);
        match (middle..count.min(middle + LOOK_AHEAD))
            .find_map(|index| sectors.mark(lap.checked_add(index)?))
        {
            Some(mark) => (low, newest) = (mark.sequence - lap, mark),
            None => high = middle,
        }
    }
    // Bytes are written only after a mark, so a sector that has some has lost its own since.
    let next = newest
        .sequence
        .checked_add(1)
        .filter(|&next| sectors.has_proof(next) && sectors.used_cells(next) > 0);
    Ok(Some(SectorMark { sequence: next.unwrap_or(newest.sequence), ..newest }))
}

/// The log's last intact frame, and where it ends in the newest sector, or zero. The position is
/// that of the first frame that may end in the same word, and so be torn with it.
pub fn last_head<F: NorFlash>(
    sectors: &mut Sectors<F>,
    newest: &SectorMark,
    len: usize,
    scratch: &mut [u8],
) -> Option<(Head, usize)> {
    let mut back = 0;
    loop {
        let start = newest.sequence.saturating_sub(back).max(newest.oldest());
        let Ok((last, source)) = last_frame(
            RingSource::new(sectors, start, Some((newest.sequence, len))),
            newest.key,
            scratch,
        );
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
pub fn position<F: NorFlash>(last: Head, boot: u32) -> u64 {
    let boots_between = boot.saturating_sub(last.boot).saturating_sub(1);
    last.position.saturating_sub(
        u64::from(boots_between) * Sectors::<F>::WORD.div_ceil(MIN_FRAME_LEN) as u64,
    )
}
