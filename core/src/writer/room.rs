//! Who gets the buffer: admitting rows, the streams' reserves, losses, and when to seal a block.

use super::sizes::{MAX_ROW_COST, Needs, buffer_growth};
use super::{Memory, Recorder, Stream, WriteError};
use crate::schema::Schema;

impl<M: Memory> Recorder<M> {
    /// Keeps room for so many more rows of a stream, which it draws on only when the rest of the
    /// buffer is full. `extra` is the most that the strings, bytes and lists of one of them take,
    /// counted as for [`least_buffer`](super::least_buffer).
    pub fn reserve<T>(
        &mut self,
        stream: Stream<T>,
        rows: usize,
        extra: usize,
    ) -> Result<(), WriteError> {
        let needs = Needs::of(self.schema(stream)?);
        let len = extra
            .saturating_add(needs.row_cost + needs.reserve + self.summary_len)
            .saturating_mul(rows)
            .min(i32::MAX as usize);
        self.admit(len + self.row_cost)?;
        self.change(|this| {
            this.memory.parts().1.get_mut(usize::from(stream.number))?.reserved += len as u32;
            this.ledger.reserve += len;
            this.review(0)
        })
    }

    /// Counts rows of a stream that were lost before they reached the writer.
    #[cold]
    pub fn count_lost<T>(&mut self, stream: Stream<T>, rows: u64) -> Result<(), WriteError> {
        let slots = self.memory.parts().1;
        stream.slot(slots)?;
        if let (Some(slot), 1..) = (slots.get_mut(usize::from(stream.number)), rows) {
            (slot.lost, slot.loss_is_news, self.uncommitted) =
                (slot.lost.saturating_add(rows), true, true);
        }
        Ok(())
    }

    /// Finds room for a row, at last in its stream's reserve.
    #[inline(never)]
    pub(super) fn admit_row(&mut self, number: usize, cost: usize) -> Result<(), WriteError> {
        let admitted = self.admit(cost);
        let Some(slot) = self
            .memory
            .parts()
            .1
            .get_mut(number)
            .filter(|slot| admitted.is_err() && slot.reserved > 0)
        else {
            return admitted;
        };
        // A commit may have spent what was kept for sealing the stream's next block.
        let draw = cost
            + self.summary_len
            + Needs::of(Schema::checked_before(slot.schema.as_ref())).reserve;
        if draw > slot.reserved as usize {
            return admitted;
        }
        if draw > (slot.reserved - slot.drawn) as usize {
            (self.wanted, self.has_output) = (slot.drawn as usize, true);
            return Err(WriteError::Full);
        }
        slot.drawn += draw as u32;
        (self.ledger.reserve, self.ledger.credit, self.review_below) =
            (self.ledger.reserve - draw, cost, usize::MAX);
        Ok(())
    }

    /// Gives the streams back what they have drawn, before any other row can have it.
    #[inline(never)]
    fn restock(&mut self) -> Option<usize> {
        let (words, slots) = self.memory.parts();
        let mut credit = self.bounds.split(words)?.0.free().saturating_sub(self.ledger.reserve);
        for slot in slots {
            let back = credit.min(slot.drawn as usize);
            (slot.drawn, self.ledger.reserve, credit) =
                (slot.drawn - back as u32, self.ledger.reserve + back, credit - back);
        }
        self.ledger.credit = credit;
        Some(credit)
    }

    /// The most that a drained pool can take, and how much of it is kept free for the next rows.
    pub(super) fn capacity(&mut self) -> Result<(usize, usize), WriteError> {
        let (pool, _) = self.bounds.split(self.memory.parts().0).ok_or(WriteError::Broken)?;
        let len = pool.bytes.len();
        Ok((
            len.saturating_sub(pool.used(0, 1) + self.ledger.reserve),
            (len / 8).max(self.row_cost),
        ))
    }

    /// Counts the lanes, to see whether `cost` bytes are free after all.
    #[inline(never)]
    pub(super) fn admit(&mut self, cost: usize) -> Result<(), WriteError> {
        let (credit, (most, _)) = (self.restock().ok_or(WriteError::Broken)?, self.capacity()?);
        if cost > most {
            return Err(WriteError::BufferTooSmall { more: buffer_growth(cost - most) });
        }
        if cost > credit {
            (self.wanted, self.has_output) = (cost, true);
            return Err(WriteError::Full);
        }
        // The review is then overdue, and follows this push.
        self.review_below = usize::MAX;
        Ok(())
    }

    /// Seals blocks that are large enough, and then the largest until a drain would leave room for
    /// the next rows, or for `wanted` bytes. While a commit is on its way out, blocks stay open if
    /// they can: on a slow medium, new ones would keep it from ever ending.
    #[inline(never)]
    pub(super) fn review(&mut self, wanted: usize) -> Option<()> {
        let headroom = self.capacity().ok()?.1.max(wanted);
        loop {
            let (words, slots) = self.memory.parts();
            let (pool, _) = self.bounds.split(words)?;
            let (mut queued, mut largest) = (0, None);
            for (number, slot) in slots.iter().enumerate() {
                let queue = usize::from(slot.queue);
                queued += pool.used(queue, queue + 1);
                // Levels that are held back take no bytes, but their rows must be sealed some time.
                let len = if slot.cost as usize >= MAX_ROW_COST {
                    usize::MAX
                } else {
                    pool.used(queue + 1, slot.end.into())
                };
                if slot.rows > 0 && largest.is_none_or(|(_, most)| len > most) {
                    largest = Some((number, len));
                }
            }

            let floor = (headroom + self.ledger.reserve).saturating_sub(queued);
            let (free, committing) = (pool.free(), self.emitter.wants_padding);
            match largest {
                Some((number, len))
                    if len == usize::MAX
                        || !committing && (len >= self.block_len || free < floor) =>
                {
                    self.seal_stream(number)?
                }
                _ => {
                    let growth = self.block_len.saturating_sub(largest.map_or(0, |(_, len)| len));
                    let (floor, credit) =
                        (floor.saturating_sub(self.ledger.reserve), self.restock()?);
                    self.review_below =
                        if committing { 0 } else { floor.max((credit + 1).saturating_sub(growth)) };
                    return Some(());
                }
            }
        }
    }
}
