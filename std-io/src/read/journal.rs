//! The journal in a dump of flash: where its ring's log ends, and the rows that come after.

use std::collections::BTreeMap;

use siltlog_core::content::{Checkpoint, Opening};
use siltlog_core::frame::{Frame, FrameKernels, Key, Kind};

use crate::kernels::Host;

pub struct Journal {
    pub checkpoint: Checkpoint,
    pub sectors: u32,
    /// The frames that its entries stand for, each with where the entry lies in the dump.
    pub frames: Vec<(usize, Vec<u8>)>,
}

/// Where each marker in some bytes starts.
pub fn markers(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let from =
        |start: usize| Host::default().find_marker(&bytes[start..]).map(|found| start + found);
    std::iter::successors(from(0), move |&last| from(last + 1))
}

impl Journal {
    /// The journal of this log, if the dump has one.
    pub fn find(dump: &[u8], log: Key) -> Option<Self> {
        let frames = |kind: Kind, key: Key| {
            markers(dump).filter_map(move |at| {
                let frame = Frame::parse(Host::default(), &dump[at..], key)
                    .ok()
                    .filter(|frame| frame.head.kind == kind)?;
                Some((at, frame.head, frame.body(&mut vec![0; frame.scratch_len()]).ok()?.to_vec()))
            })
        };
        let openings = frames(Kind::JOURNAL, Key::HEADER)
            .filter_map(|(_, head, body)| Opening::parse(head, &body));
        let opening =
            openings.filter(|opening| opening.log == log).max_by_key(|opening| opening.sequence)?;
        let checkpoint = opening.checkpoint()?;

        let entries: BTreeMap<_, _> = frames(Kind::ENTRY, opening.entry_key())
            .map(|(at, head, body)| (head.position, (at, body)))
            .collect();
        let (mut end, mut next) = (checkpoint.clone(), 0);
        let unfolded = entries.into_iter().filter_map(|(number, (at, body))| {
            let frame = end
                .unfold(
                    log,
                    number - next,
                    &body,
                    &mut vec![0; Checkpoint::unfolded_len(body.len())],
                )
                .ok()?
                .to_vec();
            next = number.saturating_add(1);
            Some((at, frame))
        });
        Some(Self { frames: unfolded.collect(), checkpoint, sectors: opening.sectors })
    }
}
