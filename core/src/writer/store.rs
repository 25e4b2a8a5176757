//! The second walk of a push: entries go into their lanes, and full groups are coded there.
//!
//! A lane of numbers holds coded groups, then the coding's state if `cold` is 1, then `hot` plain
//! values. A lane of levels holds finished runs; `hot` has the levels of an unfinished octet and
//! `cold` the run that is held back.

use super::codecs::Codecs;
use super::columns::Layout;
use super::pool::Pool;
use super::strings;
use crate::coding::bitpack;
use crate::coding::hybrid::{self, OCTET};
use crate::coding::numeric::{GROUP, MAX_GROUP_LEN, Number, NumberType, State, encode_group};
use crate::record::{Leaves, Place};

/// Above the levels in `hot`, which take four bits each: how many there are.
const LEVEL_COUNT_SHIFT: u32 = 28;

pub struct Store<'a> {
    pub(super) pool: Pool<'a>,
    pub(super) layouts: &'a [Layout],
    pub(super) codecs: &'a Codecs,
    /// Free bytes that nothing has reserved, from which optional state may be paid for.
    pub(super) credit: usize,
    /// Something did not fit after all.
    pub(super) failed: bool,
}

impl Store<'_> {
    /// Takes `len` bytes out of the credit, if it has them.
    #[inline]
    pub(super) fn afford(&mut self, len: usize) -> bool {
        self.credit.checked_sub(len).map(|left| self.credit = left).is_some()
    }

    #[inline(always)]
    pub(super) fn stage<T: Number>(&mut self, index: usize, value: T) {
        if let Some([lane, next]) = self.pool.lanes.get_mut(index..index + 2)
            && let end = lane.end + size_of::<T>() as u32
            && end <= next.start
            && lane.hot < GROUP as u32 - 1
            && let Some(bytes) = self.pool.bytes.get_mut(lane.end as usize..end as usize)
        {
            value.write(bytes);
            (lane.end, lane.hot) = (end, lane.hot + 1);
        } else {
            let mut bytes = [0; 8];
            value.write(&mut bytes);
            self.failed |= self.stage_slowly(index, T::TYPE, &bytes[..size_of::<T>()]).is_none();
        }
    }

    #[cold]
    #[inline(never)]
    fn stage_slowly(&mut self, index: usize, ty: NumberType, bytes: &[u8]) -> Option<()> {
        self.pool.append(index, bytes)?;
        let lane = self.pool.lanes.get_mut(index)?;
        lane.hot += 1;
        if lane.hot == GROUP as u32 { self.code_group(index, ty, true) } else { Some(()) }
    }

    /// Codes the plain values of a lane. Unless `more` follow, the state goes too.
    #[inline(never)]
    pub(super) fn code_group(&mut self, index: usize, ty: NumberType, more: bool) -> Option<()> {
        let lane = self.pool.lanes.get_mut(index)?;
        let state_len = lane.cold as usize * size_of::<State>();
        let old_len = state_len + lane.hot as usize * ty.size();
        let old =
            self.pool.bytes.get((lane.end as usize).checked_sub(old_len)?..lane.end as usize)?;
        let (saved, plain) = old.split_at_checked(state_len)?;
        let mut state = bytemuck::try_pod_read_unaligned(saved).unwrap_or_default();
        (lane.end, lane.hot, lane.cold) = (lane.end - old_len as u32, 0, 0);
        if plain.is_empty() {
            return Some(());
        }

        let mut scratch = [0; MAX_GROUP_LEN];
        let coded = encode_group(self.codecs.group(ty)?, &mut state, ty, plain, &mut scratch);
        self.pool.append(index, coded)?;
        // Without its state, the next group merely starts afresh.
        if more && self.afford((coded.len() + size_of::<State>()).saturating_sub(old_len + 1)) {
            self.pool.append(index, bytemuck::bytes_of(&state))?;
            self.pool.lanes.get_mut(index)?.cold = 1;
        }
        Some(())
    }

    #[inline(always)]
    fn levels(&mut self, layout: Layout, repetition: u8, definition: u8) {
        if layout.max_repetition() > 0 {
            self.repetition(layout, repetition);
        }
        self.level(layout.definitions(), layout.max_definition(), definition);
    }

    #[inline(never)]
    fn repetition(&mut self, layout: Layout, repetition: u8) {
        if let Some(count) = self.pool.lanes.get_mut(layout.count()) {
            count.hot += 1;
        }
        self.level(layout.repetitions(), layout.max_repetition(), repetition);
    }

    #[inline(always)]
    fn level(&mut self, index: usize, max: u8, level: u8) {
        let Some(lane) = self.pool.lanes.get_mut(index) else { return };
        let count = lane.hot >> LEVEL_COUNT_SHIFT;
        if count < OCTET as u32 - 1 {
            lane.hot += 1 << LEVEL_COUNT_SHIFT | u32::from(level) << (4 * count);
        } else {
            self.failed |= self.code_levels(index, max, Some(level)).is_none();
        }
    }

    /// Codes a lane's octet, given its last level; or, given none, finishes the lane.
    #[inline(never)]
    pub(super) fn code_levels(&mut self, index: usize, max: u8, last: Option<u8>) -> Option<()> {
        let lane = self.pool.lanes.get_mut(index)?;
        let (count, mut encoder) = (lane.hot >> LEVEL_COUNT_SHIFT, unpack_encoder(lane.cold));
        let nibbles = lane.hot << 4 >> 4 | u32::from(last.unwrap_or(0)) << LEVEL_COUNT_SHIFT;
        lane.hot = 0;
        if last.is_some() && nibbles == encoder.value * 0x1111_1111 {
            lane.cold += HELD_ONE;
            return Some(());
        }

        let octet: [u32; OCTET] = core::array::from_fn(|index| nibbles >> (4 * index) & 15);
        let width = bitpack::width_of(max.into());
        let room = self.pool.room_up_to(index, hybrid::max_step_len(width))?;
        self.pool.write(index, room, |sink| match last {
            Some(_) => encoder.push(&octet, width, sink),
            None => encoder.finish(octet.get(..count as usize).unwrap_or_default(), width, sink),
        })?;
        self.pool.lanes.get_mut(index)?.cold = pack_encoder(&encoder);
        Some(())
    }

    /// The one level that every entry of a lane has, if they all have the same.
    pub(super) fn uniform_level(&self, index: usize) -> Option<u8> {
        let lane = self.pool.lanes.get(index)?;
        let (count, encoder) = (lane.hot >> LEVEL_COUNT_SHIFT, unpack_encoder(lane.cold));
        let level = if encoder.held > 0 { encoder.value } else { lane.hot & 15 };
        let same = (lane.hot ^ (level * 0x1111_1111)) & bitpack::mask(4 * count) == 0;
        (same && lane.len() == 0).then_some(level as u8)
    }

    /// The lane for the column's value, after its levels.
    #[inline(always)]
    fn values(&mut self, at: Place) -> Option<usize> {
        let layout = *self.layouts.get(at.column)?;
        if layout.levels != 0 {
            self.present(layout, at.repetition);
        }
        Some(layout.values.into())
    }

    #[inline(never)]
    fn present(&mut self, layout: Layout, repetition: u8) {
        self.levels(layout, repetition, layout.max_definition());
    }
}

/// In `cold`: the octets that are held back, above the open octets (6 bits) and the value (4).
const HELD_ONE: u32 = 1 << 10;

fn pack_encoder(encoder: &hybrid::Encoder) -> u32 {
    (encoder.held * HELD_ONE) | encoder.open << 4 | encoder.value
}

fn unpack_encoder(cold: u32) -> hybrid::Encoder {
    hybrid::Encoder { value: cold & 15, open: cold >> 4 & 63, held: cold / HELD_ONE }
}

impl Leaves for Store<'_> {
    #[inline(always)]
    fn number<T: Number>(&mut self, at: Place, value: T) {
        if let Some(lane) = self.values(at) {
            self.stage(lane, value);
        }
    }

    #[inline]
    fn text(&mut self, at: Place, value: &str) {
        self.bytes(at, value.as_bytes());
    }

    #[inline]
    fn bytes(&mut self, at: Place, value: &[u8]) {
        self.failed |= self.values(at).and_then(|lane| strings::store(self, lane, value)).is_none();
    }

    #[inline(never)]
    fn absent(&mut self, at: Place, columns: usize) {
        for &layout in self.layouts.iter().skip(at.column).take(columns) {
            self.levels(layout, at.repetition, at.definition);
        }
    }
}
