//! A raw dump of a flash ring, put in order. Its marks give the geometry.

use std::collections::BTreeMap;

use siltlog_core::content::SectorMark;
use siltlog_core::frame::{FrameKernels, Key};
use siltlog_core::scanner::Gap;

use super::{Health, Incident};
use crate::kernels::Host;

/// Where the log of a dump came from.
#[derive(Debug)]
pub struct Layout {
    pub key: Key,
    /// For each sector: where its bytes start in the log, and in the dump.
    starts: Vec<(u64, u64)>,
    /// Damage that starts at or before this offset of the log is the ring's own overwriting.
    overwritten_to: Option<u64>,
    /// Sectors of other logs.
    stale: Vec<Incident>,
}

/// The bytes of the newest log in a dump, oldest first.
pub fn unwind(dump: &[u8]) -> Option<(Vec<u8>, Layout)> {
    let (mut marks, mut from) = (Vec::new(), 0);
    while let Some(at) = Host::default().find_marker(&dump[from..]).map(|found| from + found) {
        marks.extend(SectorMark::parse(&dump[at..]).map(|mark| (at, mark)));
        from = at + 1;
    }
    let payload = |at: usize, mark: &SectorMark| {
        let rest = dump.get(at + mark.payload_start as usize..).unwrap_or_default();
        &rest[..rest.len().min(mark.payload_len() as usize)]
    };
    // A mark with nothing after it may be torn, and what it says of the sector before out of date.
    let in_use =
        marks.iter().filter(|(at, mark)| payload(*at, mark).iter().any(|&byte| byte != 0xff));
    let &(marked_at, marked) = in_use.max_by_key(|(_, mark)| mark.sequence).or(marks.first())?;
    let place = |sequence: u32| {
        let sectors_on =
            i64::from(sequence % marked.sectors) - i64::from(marked.sequence % marked.sectors);
        usize::try_from(marked_at as i64 + sectors_on * i64::from(marked.sector_len)).ok()
    };
    // A further sector may have lost its mark, and still show by its proof whose it is.
    let is_opened = |&sequence: &u32| {
        let (at, proof) = (place(sequence).unwrap_or(dump.len()), SectorMark::proof(sequence));
        let start = dump.get(at..at + marked.payload_start as usize).unwrap_or_default();
        start.windows(proof.len()).any(|bytes| bytes == proof)
            && payload(at, &marked).iter().any(|&byte| byte != 0xff)
    };
    let newest = SectorMark {
        sequence: marked.sequence.checked_add(1).filter(is_opened).unwrap_or(marked.sequence),
        ..marked
    };

    let (mut ours, mut stale) = (BTreeMap::new(), Vec::new());
    for &(at, mark) in &marks {
        if mark.key == newest.key
            && mark.sequence >= newest.oldest()
            && place(mark.sequence) == Some(at)
        {
            ours.extend((mark.sequence <= newest.sequence).then_some((mark.sequence, mark)));
        } else {
            let bytes = at as u64..(at + mark.sector_len as usize).min(dump.len()) as u64;
            match stale.last_mut() {
                Some(Incident { bytes: before, .. }) if before.end == bytes.start => {
                    before.end = bytes.end
                }
                _ => stale.push(Incident { gap: Gap::Stale, bytes }),
            }
        }
    }

    // A sector without its mark is read too, unless it is the oldest and may have been erased.
    let full = newest.overwrites && newest.sequence - newest.oldest() == newest.sectors - 1;
    let oldest = newest.oldest() + u32::from(full && !ours.contains_key(&newest.oldest()));
    let (mut log, mut starts) = (Vec::new(), Vec::new());
    for (sequence, at) in
        (oldest..=newest.sequence).filter_map(|sequence| Some((sequence, place(sequence)?)))
    {
        let bytes = payload(at, &newest);
        let len = sequence
            .checked_add(1)
            .and_then(|next| ours.get(&next))
            .map_or(bytes.len(), |next| bytes.len().min(next.previous_len as usize));
        starts.push((log.len() as u64, (at + newest.payload_start as usize) as u64));
        log.extend_from_slice(&bytes[..len]);
    }
    let overwritten_to = match starts.get(1) {
        Some(&(second, _)) if full && oldest == newest.oldest() => Some(second),
        _ => (oldest > newest.first).then_some(0),
    };
    Some((log, Layout { key: newest.key, starts, overwritten_to, stale }))
}

impl Layout {
    /// Where in the dump a byte of the log lies.
    pub fn locate(&self, offset: u64) -> u64 {
        let sector = self.starts.partition_point(|start| start.0 <= offset).checked_sub(1);
        sector.map_or(offset, |sector| self.starts[sector].1 + offset - self.starts[sector].0)
    }

    /// Restates the health of the log as that of the dump.
    pub fn restate(&self, health: &mut Health) {
        let overwritten = |incident: &Incident| {
            matches!(incident.gap, Gap::Damaged { .. })
                && Some(incident.bytes.start) <= self.overwritten_to
        };
        health.overwritten = health.incidents.iter().any(overwritten);
        health.incidents.retain(|incident| !overwritten(incident));
        let ranges = health
            .incidents
            .iter_mut()
            .map(|incident| &mut incident.bytes)
            .chain(health.intact.iter_mut().map(|intact| &mut intact.bytes));
        for bytes in ranges {
            let start = self.locate(bytes.start);
            *bytes = start..if bytes.is_empty() { start } else { self.locate(bytes.end - 1) + 1 };
        }
        health.incidents.extend_from_slice(&self.stale);
    }
}
