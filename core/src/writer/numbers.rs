//! Lanes of numbers: coded groups, then perhaps the coding's state, then plain values.
//!
//! `cold` has the length of the coded groups, and flags. `hot` is a limit: while the lane ends below
//! it, a value can be added with no further thought.

use super::pool::Lane;
use super::store::Store;
use crate::coding::numeric::{GROUP, Number, NumberType, State};

const HAS_STATE: u32 = 1 << 29;
const OFFSET_BITS: u32 = HAS_STATE - 1;

impl Lane {
    /// Where in the pool its plain values lie.
    pub fn plain(&self) -> core::ops::Range<usize> {
        self.coded_end() + self.state_len()..self.end as usize
    }

    #[inline(always)]
    fn state_len(&self) -> usize {
        if self.cold & HAS_STATE == 0 { 0 } else { State::LEN }
    }

    /// Where its plain values end once they are a group.
    #[inline(always)]
    fn group_end(&self, size: usize) -> usize {
        self.coded_end() + self.state_len() + GROUP * size
    }

    #[inline(always)]
    fn coded_end(&self) -> usize {
        (self.start + (self.cold & OFFSET_BITS)) as usize
    }
}

impl<const TYPED: bool> Store<'_, TYPED> {
    /// Adds a value to the lane `first + offset`. Kept apart, the two let a row's lanes share a base.
    #[inline]
    pub(super) fn stage<T: Number>(&mut self, first: usize, offset: usize, value: T) {
        if let Some(lane) = self.pool.lanes.get_mut(first..).and_then(|lanes| lanes.get_mut(offset))
            && lane.end < lane.hot
            // The mask changes nothing, but shows the compiler that the sum cannot overflow.
            && let start = (lane.end & OFFSET_BITS) as usize
            && let Some(bytes) = self.pool.bytes.get_mut(start..start + size_of::<T>())
        {
            value.write(bytes);
            lane.end = (start + size_of::<T>()) as u32;
        } else {
            let mut bytes = [0; 8];
            value.write(&mut bytes);
            self.aside(|store| {
                store.stage_slowly(first + offset, T::TYPE, u64::from_le_bytes(bytes))
            });
        }
    }
}

impl Store<'_> {
    /// Adds a value, codes the group if that fills it, and sets the lane's limit anew.
    #[cold]
    #[inline(never)]
    fn stage_slowly(&mut self, index: usize, ty: NumberType, bits: u64) -> Option<()> {
        let size = ty.size();
        self.pool.write(index, size, |sink| sink.little_endian(bits, size))?;
        let group_end = |lane: &Lane| lane.group_end(size);
        let lane = self.pool.lanes.get(index)?;
        if lane.end as usize == group_end(lane) {
            self.code_group(index, ty, true)?;
        }
        let [lane, next, ..] = self.pool.lanes.get_mut(index..)? else { return None };
        lane.hot = (group_end(lane) - 1).min(next.start as usize).saturating_sub(size - 1) as u32;
        lane.cold |= Lane::HAS_LIMIT;
        Some(())
    }

    /// Adds plain values, and codes each group that they fill.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn stage_all(
        &mut self,
        index: usize,
        ty: NumberType,
        mut plain: &[u8],
    ) -> Option<()> {
        while !plain.is_empty() {
            let lane = self.pool.lanes.get_mut(index)?;
            let room = lane.group_end(ty.size()) - lane.end as usize;
            lane.hot = 0;
            let part = plain.split_off(..room.min(plain.len()))?;
            self.pool.append(index, part)?;
            if part.len() == room {
                self.code_group(index, ty, true)?;
            }
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn see_numbers(&mut self, index: usize, ty: NumberType, more: bool) -> Option<()> {
        self.ledger.hooks.map_or(Some(()), |hooks| (hooks.see_numbers)(self, index, ty, more))
    }

    /// Codes the plain values of a lane. Unless `more` follow, the state goes too.
    #[inline(never)]
    pub(super) fn code_group(&mut self, index: usize, ty: NumberType, more: bool) -> Option<()> {
        self.see_numbers(index, ty, more)?;
        // A group can be a byte longer than its plain values.
        self.pool.make_room(index, 1)?;
        let lane = self.pool.lanes.get_mut(index)?;
        let (start, old_len) =
            (lane.coded_end(), (lane.end as usize).checked_sub(lane.coded_end())?);
        let tail = self.pool.bytes.get_mut(start..=lane.end as usize)?;
        let mut state = tail
            .first_chunk()
            .filter(|_| lane.state_len() > 0)
            .map(State::from_bytes)
            .unwrap_or_default();
        let len = if old_len > lane.state_len() {
            (self.ledger.codecs.group(ty)?)(&mut state, ty, tail, lane.state_len())
        } else {
            0
        };
        lane.cold =
            state.fold(self.pool.bytes.get_mut(lane.start as usize..start + len)?, len) as u32;
        lane.end = lane.start + lane.cold;

        // Without its state, the next group merely starts afresh.
        if more && self.afford((len + State::LEN).saturating_sub(old_len + 1)) {
            self.pool.write(index, State::LEN, |sink| {
                if let Some(bytes) =
                    sink.buffer.get_mut(sink.len..).and_then(<[u8]>::first_chunk_mut)
                {
                    state.to_bytes(bytes);
                }
                sink.len += State::LEN;
            })?;
            self.pool.lanes.get_mut(index)?.cold |= HAS_STATE;
        }
        Some(())
    }
}
