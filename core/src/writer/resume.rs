//! What a journal needs of a writer: single rows packed, and a boot that goes on after a reset.

use super::codecs::Codecs;
use super::seal::QUEUE_HEADER_LEN;
use super::{Memory, Recorder, WriteError};
use crate::content::Checkpoint;

impl<M: Memory> Recorder<M> {
    /// Seals the one row of the one stream, and returns its cost and the body of its frame.
    pub(crate) fn pack(&mut self) -> Result<(usize, &mut [u8]), WriteError> {
        // Inflating takes more RAM than a device that reads the row back can be asked for.
        self.ledger.codecs.compressor = Codecs::NEVER_COMPRESS;
        let (cost, queue) = self.change(|this| {
            let slot = this.memory.parts().1.first().map(|slot| (slot.cost, slot.queue))?;
            this.seal_stream(0).map(|()| slot)
        })?;
        let (pool, _) = self.bounds.split(self.memory.parts().0).ok_or(WriteError::Broken)?;
        let lane = pool.lanes.get(usize::from(queue)).ok_or(WriteError::Broken)?;
        let body = pool.bytes.get_mut(lane.start as usize + QUEUE_HEADER_LEN..lane.end as usize);
        // A row that filled the buffer was sealed as it was pushed, and its cost forgotten.
        Ok((if cost == 0 { usize::MAX } else { cost as usize }, body.ok_or(WriteError::Broken)?))
    }

    /// Fails unless a row of this cost can be pushed.
    pub(crate) fn check_room(&mut self, cost: usize) -> Result<(), WriteError> {
        self.admit(cost)
    }

    /// Goes on with a boot that had the same header and streams, without writing those again.
    pub(crate) fn resume(&mut self, from: &Checkpoint) {
        let slots = self.memory.parts().1;
        slots.iter_mut().zip(&from.rows).for_each(|(slot, &rows)| slot.first_row = rows);
        self.emitter.resume(slots.len() as u16 + 1, from.block_bytes);
    }

    /// Notes where the boot stands after a commit.
    pub(crate) fn suspend(&mut self, to: &mut Checkpoint) {
        (to.position, to.block_bytes) = self.emitter.progress();
        to.rows.clear();
        self.memory.parts().1.iter().for_each(|slot| _ = to.rows.push(slot.first_row));
    }

    /// Has the log say that frames are missing. It must be drained.
    pub(crate) fn skip(&mut self, frames: u64) {
        self.emitter.skip(frames);
    }
}
