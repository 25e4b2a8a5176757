//! Sealing: a stream's lanes become the body of a frame, in the stream's queue.
//!
//! The queue is the stream's first lane. It holds each body after its length and kind.

use super::columns::{Layout, SHARES};
use super::pool::Lane;
use super::store::Store;
use crate::coding::cursor::{Sink, shift};
use crate::content::{Block, LevelsMode};
use crate::frame::Kind;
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

/// The block that a stream has open.
#[derive(Clone, Copy)]
pub struct Open {
    /// The stream's first lane, and one past its last.
    pub queue: usize,
    pub end: usize,
    pub schema: u32,
    pub first_row: u64,
    pub rows: u32,
}

/// Fills in the header of the record of a queue that starts at `record` and ends where `sink` is.
pub fn close_record(sink: &mut Sink, record: usize, kind: Kind) -> Option<()> {
    let [a, b, c, d] = ((sink.len - record - QUEUE_HEADER_LEN) as u32).to_le_bytes();
    *sink.buffer.get_mut(record..)?.first_chunk_mut()? = [a, b, c, d, kind.0];
    Some(())
}

/// The kind and the body of the record that a queue starts with.
#[inline]
pub fn first_record(queue: &[u8]) -> Option<(Kind, &[u8])> {
    let (&[a, b, c, d, kind], rest) = queue.split_first_chunk()?;
    Some((Kind(kind), rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)?))
}

impl Store<'_> {
    #[inline(never)]
    pub(super) fn seal(&mut self, open: Open) -> Option<()> {
        if self.ledger.codecs.pager.map_or(Some(false), |seal| seal(self, open))? {
            return Some(());
        }
        self.finish_columns(open, true)?;

        // With this room, no byte has to move up on its way to the queue.
        self.pool.make_room(
            open.queue,
            BLOCK_RESERVE + LevelsMode::MAX_ENTRY_LEN * self.layouts.len(),
        )?;
        let record = self.pool.lanes.get(open.queue)?.end as usize;
        let mut sink = Sink { buffer: self.pool.bytes, len: record + QUEUE_HEADER_LEN };
        Block::write_prefix(open.schema, open.first_row, open.rows, &mut sink);
        for layout in self.layouts {
            let lanes = self.pool.lanes.get(layout.first_lane()..layout.end_lane())?;
            if open.rows > 1 || layout.max_repetition() > 0 {
                layout.write_entry(lanes, &mut sink);
            }
            for lane in lanes {
                shift(sink.buffer, lane.start as usize, lane.len(), sink.len)?;
                sink.len += lane.len();
            }
        }
        close_record(&mut sink, record, Block::kind(open.rows))?;
        let end = sink.len;
        self.hand_to_queue(open, end)
    }

    /// Extends the queue to `end`, and empties the stream's other lanes.
    pub(super) fn hand_to_queue(&mut self, open: Open, end: usize) -> Option<()> {
        let (queue, lanes) = self.pool.lanes.get_mut(open.queue..open.end)?.split_first_mut()?;
        queue.end = end as u32;
        lanes.fill(Lane { start: queue.end, end: queue.end, hot: 0, cold: 0 });
        Some(())
    }

    /// Leaves each column's lanes holding its chunk, which may `share` the levels of others, and
    /// queues what comes before the block.
    pub(super) fn finish_columns(&mut self, open: Open, share: bool) -> Option<()> {
        let mut stored = Stored::default();
        for &layout in self.layouts {
            if !share {
                stored = Stored::default();
            }
            self.finish_column(layout, open.rows, &mut stored)?;
        }
        self.ledger.hooks.map_or(Some(()), |hooks| (hooks.summarise)(self, open))
    }

    fn finish_column(&mut self, layout: Layout, rows: u32, stored: &mut Stored) -> Option<()> {
        let (max, repeated) = (layout.max_definition(), layout.max_repetition() > 0);
        let plain = rows == 1 && !repeated;
        match layout.ty() {
            LeafType::Number(ty) if plain => self.see_numbers(layout.values.into(), ty, false)?,
            LeafType::Number(ty) => self.code_group(layout.values.into(), ty, false)?,
            _ => (self.ledger.codecs.strings?)(self, layout.values.into(), plain)?,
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
