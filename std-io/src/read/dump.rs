//! A raw dump of a flash ring, put in order. Its marks give the geometry.

use std::collections::BTreeMap;

use siltlog_core::content::SectorMark;
use siltlog_core::frame::Key;
use siltlog_core::scanner::Gap;

use super::journal::{Journal, markers};
use super::{Health, Incident};

/// Where the log of a dump came from.
#[derive(Debug)]
pub struct Layout {
    pub key: Key,
    /// For each sector, and each row of a journal: where its bytes start in the log, and in the dump.
    starts: Vec<(u64, u64)>,
    /// Damage that starts at or before this offset of the log is the ring's own overwriting.
    overwritten_to: Option<u64>,
    /// Sectors of other logs.
    stale: Vec<Incident>,
}

/// The bytes of the newest log in a dump, oldest first.
pub fn unwind(dump: &[u8]) -> Option<(Vec<u8>, Layout)> {
    let marks: Vec<_> =
        markers(dump).filter_map(|at| Some((at, SectorMark::parse(&dump[at..])?))).collect();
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
    let has_proof = |sequence: u32| {
        let (at, proof) = (place(sequence).unwrap_or(dump.len()), SectorMark::proof(sequence));
        let start = dump.get(at..at + marked.payload_start as usize).unwrap_or_default();
        start.windows(proof.len()).any(|bytes| bytes == proof)
    };
    // A further sector may have lost its mark, and still show by its proof whose it is.
    let is_opened = |&sequence: &u32| {
        has_proof(sequence)
            && place(sequence)
                .is_some_and(|at| payload(at, &marked).iter().any(|&byte| byte != 0xff))
    };
    let journal = Journal::find(dump, marked.key);
    let newest = match &journal {
        Some(Journal { checkpoint, .. }) => {
            SectorMark { sequence: checkpoint.newest, first: checkpoint.first, ..marked }
        }
        None => SectorMark {
            sequence: marked.sequence.checked_add(1).filter(is_opened).unwrap_or(marked.sequence),
            ..marked
        },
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

    // A sector without its mark is read too, unless it is among the oldest and may have been erased:
    // ahead of its use, or by a repacking that was cut short.
    let reach = journal.as_ref().map_or(1, |journal| journal.sectors.saturating_mul(2));
    let is_exposed = |sequence: u32| {
        newest.overwrites
            && (newest.sequence - sequence).saturating_add(reach) >= newest.sectors
            && sequence < newest.sequence
    };
    let is_gone = |&sequence: &u32| {
        is_exposed(sequence)
            && !ours.contains_key(&sequence)
            && !(journal.is_some() && has_proof(sequence))
    };
    let oldest = newest.oldest() + (newest.oldest()..).take_while(is_gone).count() as u32;
    let (mut log, mut starts) = (Vec::new(), Vec::new());
    for (sequence, at) in
        (oldest..=newest.sequence).filter_map(|sequence| Some((sequence, place(sequence)?)))
    {
        let bytes = payload(at, &newest);
        let len = sequence
            .checked_add(1)
            .and_then(|next| ours.get(&next))
            .map(|next| next.previous_len)
            .or(journal
                .as_ref()
                .filter(|_| sequence == newest.sequence)
                .map(|journal| journal.checkpoint.len))
            .map_or(bytes.len(), |len| bytes.len().min(len as usize));
        starts.push((log.len() as u64, (at + newest.payload_start as usize) as u64));
        log.extend_from_slice(&bytes[..len]);
    }
    let overwritten_to = match starts.get(1) {
        Some(&(second, _)) if is_exposed(oldest) => Some(second),
        _ => (oldest > newest.first).then_some(0),
    };
    for (at, frame) in journal.into_iter().flat_map(|journal| journal.frames) {
        starts.push((log.len() as u64, at as u64));
        log.extend(frame);
    }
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
