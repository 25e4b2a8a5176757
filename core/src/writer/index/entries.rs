//! The entries of the next index frame, kept as that frame has them, and in a fixed room.
//!
//! When the room runs out, the two neighbours that are shortest for their distance from the end become
//! one. So entries grow geometrically toward the start, and a search needs a few steps at any length.

use core::ops::Range;

use bytemuck::{bytes_of, pod_read_unaligned};

use super::{NOTE, Progress, state};
use crate::coding::cursor::{Sink, Source, copy, shift};
use crate::content::{Block, Part, Ranks, Stretch};
use crate::frame::Kind;
use crate::writer::emitter::Emitter;
use crate::writer::pool::Pool;
use crate::writer::seal::{QUEUE_HEADER_LEN, first_record};

/// A stretch ends after so many bytes, and no sooner than after so many times the entries' length.
const LEAST_STRETCH_LEN: u32 = 62 << 10;
const STRETCH_RATIO: u32 = 100;

struct Entries<'a> {
    bytes: &'a mut [u8],
    len: usize,
    /// After these bytes come the parts of the open stretch.
    closed_len: usize,
}

impl Entries<'_> {
    fn from(&self, start: usize) -> Option<Source<'_>> {
        self.bytes.get(start..self.len).map(Source)
    }

    fn replace(&mut self, old: Range<usize>, write: &dyn Fn(&mut Sink)) -> Option<()> {
        let mut new = [0; Part::MAX_LEN];
        let mut sink = Sink::new(&mut new);
        write(&mut sink);
        let len = sink.finish().ok()?;
        shift(self.bytes, old.end, self.len.checked_sub(old.end)?, old.start + len)?;
        copy(new.get(..len)?, self.bytes.get_mut(old.start..)?);
        self.len = self.len + len - old.len();
        if old.start < self.closed_len {
            self.closed_len = self.closed_len + len - old.len();
        }
        Some(())
    }

    fn part(&self, start: usize) -> Option<(Part, Range<usize>)> {
        let mut source = self.from(start)?;
        Some((Part::parse(&mut source).ok()??, start..self.len - source.0.len()))
    }

    /// The extent of the closed entry that starts here, and where that lies.
    fn stretch(&self, start: usize) -> Option<(Stretch, Range<usize>)> {
        let mut source = self.from(start).filter(|_| start < self.closed_len)?;
        let (parts_len, stretch) = Stretch::parse(&mut source).ok()?;
        Some((stretch, start + parts_len..self.len - source.0.len()))
    }

    /// Joins each part from `later` on to the one of its stream, among those from `start` to there.
    fn join_parts(&mut self, start: usize, mut later: usize) -> Option<()> {
        while let Some((part, place)) = self.part(later) {
            let mut earlier =
                core::iter::successors(self.part(start), |(_, place)| self.part(place.end))
                    .take_while(|(_, own)| own.start < later);
            later = match earlier.find(|(other, _)| other.schema == part.schema) {
                Some((other, other_place)) => {
                    let after = self.len - place.end;
                    self.replace(place, &|_| ())?;
                    self.replace(other_place, &|sink| other.join(part).write(sink))
                        .map(|()| self.len - after)?
                }
                None => place.end,
            };
        }
        Some(())
    }

    fn add(&mut self, part: Part) -> Option<()> {
        self.make_room()?;
        let end = self.len;
        self.replace(end..end, &|sink| part.write(sink))?;
        self.join_parts(self.closed_len, end)
    }

    fn close(&mut self, stretch: Stretch) -> Option<()> {
        // A stretch with no block has had no room made for it.
        if self.len == self.closed_len {
            self.make_room()?;
        }
        self.replace(self.len..self.len, &|sink| stretch.write(sink))
            .map(|()| self.closed_len = self.len)
    }

    /// Joins two closed entries, unless there are fewer.
    fn shrink(&mut self) -> Option<()> {
        let all = || core::iter::successors(self.stretch(0), |(_, place)| self.stretch(place.end));
        let (mut distance, mut start, mut best) =
            (all().map(|(stretch, _)| stretch.len).sum::<u64>(), 0, None::<(usize, u64, u64)>);
        for ((first, place), (second, _)) in all().zip(all().skip(1)) {
            // In units that keep the products within 64 bits.
            let (len, after) =
                ((first.len + second.len) >> 14, ((distance - first.len - second.len) >> 14) + 1);
            if best.is_none_or(|(_, best_len, best_after)| {
                len.saturating_mul(best_after) < best_len.saturating_mul(after)
            }) {
                best = Some((start, len, after));
            }
            (distance, start) = (distance - first.len, place.end);
        }
        let (first, first_place) = self.stretch(best?.0)?;
        let (second, second_place) = self.stretch(first_place.end)?;
        let (start, later) = (best?.0, first_place.start);
        self.replace(second_place, &|sink| {
            Stretch { len: first.len + second.len, leaf: None }.write(sink)
        })?;
        self.replace(first_place, &|_| ())?;
        self.join_parts(start, later)
    }

    /// Keeps room for one more part, and for the end of the open stretch.
    fn make_room(&mut self) -> Option<()> {
        while self.len + Part::MAX_LEN + Stretch::MAX_LEN > self.bytes.len() {
            self.shrink()?;
        }
        Some(())
    }
}

pub fn before_frame(emitter: &mut Emitter, pool: &mut Pool, queue: Option<u16>) -> Option<bool> {
    let mut progress: Progress = pod_read_unaligned(state(pool, emitter.header_len)?.0);
    if emitter.index_len.is_none() {
        progress = Progress {
            first_position: emitter.position,
            offsets: [emitter.offset; 3],
            key: 0,
            has_directory: 0,
            closed_len: 0,
            ..progress
        };
    }
    let (len, back) = (
        emitter.index_len.unwrap_or(0),
        progress.offsets.map(|offset| emitter.offset.wrapping_sub(offset)),
    );
    let is_last = queue.is_none()
        && emitter.wants_tail
        && progress.closed_len > 0
        && len > progress.closed_len;
    let is_long = back[0] >= LEAST_STRETCH_LEN.max(STRETCH_RATIO * progress.closed_len);
    let is_due = emitter.writes_index()
        && !emitter.is_in_block
        && (is_last || is_long || progress.has_directory > 0);

    let mut part = None;
    if let Some(queue) = queue.filter(|_| !is_due) {
        if !emitter.is_in_block {
            (progress.offsets[1], progress.key) = (emitter.offset, 0);
        }
        if let (NOTE, note) = first_record(pool.lane(queue.into())?)? {
            let (mut fields, len) = (Source(note), QUEUE_HEADER_LEN + note.len());
            (progress.key, progress.ranks) =
                (fields.vint::<u32>().ok()? + 1, [fields.vint().ok()?, fields.vint().ok()?]);
            pool.lanes.get_mut(usize::from(queue))?.start += len as u32;
        }
        if let (kind @ (Kind::BLOCK | Kind::ROW | Kind::DIRECTORY), body) =
            first_record(pool.lane(queue.into())?)?
        {
            let (Block { schema, first_row, rows, .. }, has_pages) =
                (Block::parse(kind, body).ok()?, kind == Kind::DIRECTORY);
            let keys = progress.key.checked_sub(1).map(|column| {
                (column, Ranks { least: progress.ranks[0], most: progress.ranks[1] })
            });
            part = Some(Part {
                schema,
                first_row,
                rows: rows as u64,
                keys,
                has_pages,
                is_several: false,
            });
            (progress.offsets[2], progress.has_directory) = (emitter.offset, has_pages.into());
        }
    }

    let (stored, rest) = state(pool, emitter.header_len)?;
    let mut entries = Entries {
        bytes: rest.get_mut(..progress.room as usize)?,
        len: len as usize,
        closed_len: progress.closed_len as usize,
    };
    let mut is_kept = Some(());
    if is_due {
        let stretch = Stretch {
            len: back[0].into(),
            leaf: Some(if progress.has_directory > 0 { [back[1], back[2]] } else { [0; 2] }),
        };
        is_kept = entries.close(stretch);
        (progress.offsets, progress.has_directory) = ([emitter.offset; 3], 0);
        emitter.count = emitter.position - progress.first_position;
    } else if let Some(part) = part.filter(|_| emitter.writes_index()) {
        is_kept = entries.add(part);
    }
    // If even one entry is too long for the room, the index starts anew, and readers search what it left out.
    (emitter.index_len, progress.closed_len) =
        (is_kept.map(|()| entries.len as u32), entries.closed_len as u32);
    stored.copy_from_slice(bytes_of(&progress));
    Some(is_due && is_kept.is_some())
}
