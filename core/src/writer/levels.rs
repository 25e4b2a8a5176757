//! Lanes of levels. They hold finished runs; `hot` has the levels of an unfinished octet, and
//! `cold` the run that is held back.

use super::columns::Layout;
use super::store::Store;
use crate::coding::bitpack;
use crate::coding::hybrid::{self, Encoder, OCTET};

/// `hot + 1` is a one, followed by four bits for each level. From here on there are seven.
const SEVEN_LEVELS: u32 = (1 << 28) - 1;
/// In `cold`: the octets that are held back, above the open octets (6 bits) and the value (4).
const HELD_ONE: u32 = 1 << 10;
const EACH_NIBBLE: u32 = 0x1111_1111;

fn pack(encoder: &Encoder) -> u32 {
    (encoder.held * HELD_ONE) | encoder.open << 4 | encoder.value
}

fn unpack(cold: u32) -> Encoder {
    Encoder { value: cold & 15, open: cold >> 4 & 63, held: cold / HELD_ONE }
}

/// The levels in `hot`, the last of them lowest, and how many there are.
fn unfinished(hot: u32) -> (u32, u32) {
    let bits = ((hot + 1) | 1).ilog2();
    ((hot + 1) & bitpack::mask(bits), bits / 4)
}

impl<const TYPED: bool> Store<'_, TYPED> {
    #[inline]
    pub(super) fn level(&mut self, index: usize, max: u8, level: u8) {
        let Some(lane) = self.pool.lanes.get_mut(index) else { return };
        if lane.hot < SEVEN_LEVELS {
            lane.hot = (lane.hot << 4) + 15 + u32::from(level);
        } else {
            self.aside(|store| store.end_octet(index, max, level));
        }
    }
}

impl Store<'_> {
    #[inline(never)]
    pub(super) fn repetition(&mut self, layout: Layout, level: u8) -> Option<()> {
        self.pool.lanes.get_mut(layout.count())?.hot += 1;
        self.level(layout.repetitions(), layout.max_repetition(), level);
        Some(())
    }

    /// Adds a level so many times.
    #[cfg(feature = "alloc")]
    #[inline]
    pub(super) fn repeat_level(
        &mut self,
        index: usize,
        max: u8,
        level: u8,
        mut count: usize,
    ) -> Option<()> {
        while count > 0 {
            let lane = self.pool.lanes.get_mut(index)?;
            if count >= OCTET && lane.hot == 0 && lane.cold & 15 == level.into() {
                lane.cold += HELD_ONE * (count / OCTET) as u32;
                count %= OCTET;
            } else {
                self.level(index, max, level);
                count -= 1;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn end_octet(&mut self, index: usize, max: u8, last: u8) -> Option<()> {
        let lane = self.pool.lanes.get_mut(index)?;
        let nibbles = (core::mem::take(&mut lane.hot) + 1) << 4 | u32::from(last);
        if nibbles == (lane.cold & 15) * EACH_NIBBLE {
            lane.cold += HELD_ONE;
            return Some(());
        }
        self.code_levels(index, max, nibbles, OCTET as u32)
    }

    /// Writes all that a lane is holding back.
    pub(super) fn finish_levels(&mut self, index: usize, max: u8) -> Option<()> {
        let (nibbles, count) =
            unfinished(core::mem::take(&mut self.pool.lanes.get_mut(index)?.hot));
        self.code_levels(index, max, nibbles.unbounded_shl(32 - 4 * count), count)
    }

    /// Codes an octet whose first level is highest. One that is not full ends the lane.
    #[inline(never)]
    fn code_levels(&mut self, index: usize, max: u8, nibbles: u32, count: u32) -> Option<()> {
        let mut encoder = unpack(self.pool.lanes.get(index)?.cold);
        let octet: [u32; OCTET] = core::array::from_fn(|index| nibbles >> (28 - 4 * index) & 15);
        let width = bitpack::width_of(max.into());
        let room = self.pool.room_up_to(index, hybrid::max_step_len(width))?;
        self.pool.write(index, room, |sink| match octet.get(..count as usize) {
            Some(rest) if rest.len() < OCTET => encoder.finish(rest, width, sink),
            _ => encoder.push(&octet, width, sink),
        })?;
        self.pool.lanes.get_mut(index)?.cold = pack(&encoder);
        Some(())
    }

    /// The one level that every entry of a lane has, if they all have the same.
    pub(super) fn uniform_level(&self, index: usize) -> Option<u8> {
        let lane = self.pool.lanes.get(index)?;
        let ((nibbles, count), encoder) = (unfinished(lane.hot), unpack(lane.cold));
        let level = if encoder.held > 0 { encoder.value } else { nibbles & 15 };
        let same = nibbles == (level * EACH_NIBBLE) & bitpack::mask(4 * count);
        (same && lane.len() == 0).then_some(level as u8)
    }
}
