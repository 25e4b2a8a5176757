//! Sealing: a stream's lanes become the body of a frame, in the stream's queue.
//!
//! The queue is the stream's first lane. It holds each body after its length and kind.

use super::columns::Layout;
use super::store::Store;
use crate::coding::cursor::{Sink, copy, shift};
use crate::content::{Block, LevelsMode};
use crate::schema::LeafType;

/// What precedes a body in a queue: its length in four bytes, and its kind.
pub const QUEUE_HEADER_LEN: usize = 5;

/// What a block takes beside its columns.
pub const BLOCK_RESERVE: usize = QUEUE_HEADER_LEN + Block::MAX_PREFIX_LEN;

/// The lanes of the last levels that the block stores, which later columns may share.
#[derive(Default)]
struct Stored {
    definitions: Option<usize>,
    repetitions: Option<usize>,
    entries: u32,
}

impl Store<'_> {
    #[inline(never)]
    pub(super) fn seal(
        &mut self,
        queue: usize,
        schema: u32,
        first_row: u64,
        rows: u32,
    ) -> Option<()> {
        let mut stored = Stored::default();
        for &layout in self.layouts {
            self.finish_column(layout, rows, &mut stored)?;
        }

        // With this room, no byte has to move up on its way to the queue.
        let room = BLOCK_RESERVE + LevelsMode::MAX_ENTRY_LEN * self.layouts.len();
        self.pool.make_room(queue, room)?;
        let header = self.pool.lanes.get(queue)?.end as usize;
        let mut sink = Sink { buffer: self.pool.bytes, len: header + QUEUE_HEADER_LEN };
        Block::write_prefix(schema, first_row, rows, &mut sink);
        let mut end = queue;
        for &layout in self.layouts {
            end = layout.first_lane() + layout.lanes();
            let lanes = self.pool.lanes.get(layout.first_lane()..end)?;
            if rows > 1 || layout.max_repetition() > 0 {
                let mode = match self.pool.lanes.get(layout.definitions())? {
                    _ if layout.max_definition() == 0 => LevelsMode::Implied,
                    lane if lane.len() > 0 => LevelsMode::Stored,
                    lane if lane.hot == SHARES => LevelsMode::Shared,
                    _ => LevelsMode::Implied,
                };
                mode.write_entry(lanes.iter().map(|lane| lane.len()).sum(), &mut sink);
            }
            for lane in lanes {
                shift(sink.buffer, lane.start as usize, lane.len(), sink.len)?;
                sink.len += lane.len();
            }
        }

        let [a, b, c, d] = ((sink.len - header - QUEUE_HEADER_LEN) as u32).to_le_bytes();
        copy(&[a, b, c, d, Block::kind(rows).0], sink.buffer.get_mut(header..)?);
        let (queue, lanes) = self.pool.lanes.get_mut(queue..end)?.split_first_mut()?;
        queue.end = sink.len as u32;
        for lane in lanes {
            *lane = super::pool::Lane { start: queue.end, end: queue.end, hot: 0, cold: 0 };
        }
        Some(())
    }

    /// Leaves a column's lanes holding its chunk.
    fn finish_column(&mut self, layout: Layout, rows: u32, stored: &mut Stored) -> Option<()> {
        let (max, repeated) = (layout.max_definition(), layout.max_repetition() > 0);
        let plain = rows == 1 && !repeated;
        match layout.ty() {
            LeafType::Number(_) if plain => {}
            LeafType::Number(ty) => self.code_group(layout.values.into(), ty, false)?,
            _ => (self.ledger.codecs.strings?.0)(self, layout.values.into(), plain)?,
        }
        if max == 0 {
            return Some(());
        }

        let lane = layout.definitions();
        let uniform = self.uniform_level(lane);
        if plain {
            return self.pool.append(lane, &[uniform?]);
        }
        if uniform == Some(0) {
            return Some(());
        }
        if repeated {
            self.finish_repetitions(layout, stored)?;
        }
        if uniform == Some(max) {
            return self.pool.clear(lane);
        }
        self.finish_levels(lane, max)?;
        if self.share(lane, &mut stored.definitions)? {
            self.pool.lanes.get_mut(lane)?.hot = SHARES;
        }
        Some(())
    }

    fn finish_repetitions(&mut self, layout: Layout, stored: &mut Stored) -> Option<()> {
        let entries = self.pool.lanes.get(layout.count())?.hot;
        if core::mem::replace(&mut stored.entries, entries) != entries {
            stored.repetitions = None;
        }
        self.finish_levels(layout.repetitions(), layout.max_repetition())?;
        let count =
            if self.share(layout.repetitions(), &mut stored.repetitions)? { 0 } else { entries };
        self.pool.write(layout.count(), 4, |sink| sink.vint(count.into()))
    }

    /// Empties a lane of levels if the last that was stored is the same, or else makes it that one.
    fn share(&mut self, lane: usize, last: &mut Option<usize>) -> Option<bool> {
        let same = last.is_some_and(|last| self.pool.lane(last) == self.pool.lane(lane));
        if same {
            self.pool.clear(lane)?
        } else {
            *last = Some(lane)
        }
        Some(same)
    }
}

/// The `hot` of a lane of definition levels that was emptied because another has the same.
const SHARES: u32 = u32::MAX;
