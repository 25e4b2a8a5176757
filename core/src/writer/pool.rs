//! The writer's RAM: lanes of bytes that grow side by side and share the free space.
//!
//! Each lane is contiguous, so the codings work on plain slices and nothing is lost to links or
//! half-filled pages. When a lane meets its neighbour, the free space is dealt out again in
//! proportion to the lanes' lengths, which happens a few times in a block.
//!
//! The words of the pool hold the lanes' bytes, then the table of lanes, then the columns' layouts.

use super::columns::Layout;
use crate::coding::cursor::{Sink, copy, shift};

/// A stretch of the pool, and two words for whoever fills it.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Lane {
    pub start: u32,
    pub end: u32,
    /// Changes with every entry.
    pub hot: u32,
    /// Changes rarely.
    pub cold: u32,
}

impl Lane {
    /// The `cold` of the header's lane, of each stream's first, and of the one that ends the table.
    pub const BOUNDARY: u32 = u32::MAX;
    /// Set in `cold` where `hot` is an offset in the pool, which is void once lanes move.
    pub const HAS_LIMIT: u32 = 1 << 31;

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.end.wrapping_sub(self.start) as usize
    }

    /// Its claim on free space. Sealed blocks only shrink.
    fn weight(&self) -> usize {
        if self.cold == Self::BOUNDARY { 0 } else { self.len() + 16 }
    }
}

const LANE_WORDS: usize = size_of::<Lane>() / size_of::<u32>();

/// Where the pool's three parts meet, in words.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub lanes: usize,
    pub layouts: usize,
}

pub struct Pool<'a> {
    pub bytes: &'a mut [u8],
    pub lanes: &'a mut [Lane],
}

impl Bounds {
    /// The bytes that an empty pool spends on itself.
    pub const OVERHEAD: usize = 2 * size_of::<Lane>();

    #[inline(always)]
    pub fn split(self, words: &mut [u32]) -> Option<(Pool<'_>, &mut [Layout])> {
        let (words, layouts) = words.split_at_mut_checked(self.layouts)?;
        let (bytes, lanes) = words.split_at_mut_checked(self.lanes)?;
        let lanes = bytemuck::try_cast_slice_mut(lanes.as_chunks_mut::<LANE_WORDS>().0).ok()?;
        let pool = Pool { bytes: bytemuck::try_cast_slice_mut(bytes).ok()?, lanes };
        Some((pool, bytemuck::try_cast_slice_mut(layouts).ok()?))
    }

    /// A pool with no bytes used, and the two lanes that enclose all others.
    pub fn new(words: &mut [u32]) -> Option<Self> {
        let bounds = Self { lanes: words.len().checked_sub(2 * LANE_WORDS)?, layouts: words.len() };
        let (Pool { bytes, lanes: [header, last] }, _) = bounds.split(words)? else { return None };
        *header = Lane { cold: Lane::BOUNDARY, ..Lane::default() };
        *last = Lane { start: bytes.len() as u32, end: bytes.len() as u32, ..*header };
        Some(bounds)
    }

    /// Adds empty lanes and layouts at the end of their tables. There must be room.
    pub fn grow(&mut self, words: &mut [u32], lanes: usize, layouts: usize) -> Option<()> {
        let (old, taken) = (*self, lanes * LANE_WORDS + layouts);
        let (mut pool, _) = old.split(words)?;
        let boundary = pool.lanes.len() - 1;
        pool.deal(0, boundary, boundary - 1, taken * size_of::<u32>())?;

        *self = Self { lanes: old.lanes.checked_sub(taken)?, layouts: old.layouts - layouts };
        let bytes = bytemuck::try_cast_slice_mut(words).ok()?;
        shift(bytes, 4 * old.lanes, 4 * (old.layouts - old.lanes), 4 * self.lanes)?;
        shift(bytes, 4 * old.layouts, bytes.len() - 4 * old.layouts, 4 * self.layouts)?;

        let (pool, _) = self.split(words)?;
        let end = pool.bytes.len() as u32;
        for (index, lane) in pool.lanes.get_mut(boundary..)?.iter_mut().enumerate() {
            let cold = if index == 0 || index == lanes { Lane::BOUNDARY } else { 0 };
            *lane = Lane { start: end, end, hot: 0, cold };
        }
        Some(())
    }
}

impl Pool<'_> {
    /// The bytes in these lanes.
    #[inline(never)]
    pub fn used(&self, first: usize, end: usize) -> usize {
        self.lanes.get(first..end).unwrap_or_default().iter().map(Lane::len).sum()
    }

    /// The bytes in no lane.
    pub fn free(&self) -> usize {
        self.bytes.len().saturating_sub(self.used(0, self.lanes.len()))
    }

    #[inline]
    pub fn lane(&self, index: usize) -> Option<&[u8]> {
        let lane = self.lanes.get(index)?;
        self.bytes.get(lane.start as usize..lane.end as usize)
    }

    /// Empties a lane and forgets its state.
    #[inline]
    pub fn clear(&mut self, index: usize) -> Option<()> {
        let lane = self.lanes.get_mut(index)?;
        *lane = Lane { end: lane.start, hot: 0, cold: 0, ..*lane };
        Some(())
    }

    #[inline(never)]
    pub fn append(&mut self, index: usize, bytes: &[u8]) -> Option<()> {
        self.write(index, bytes.len(), |sink| {
            sink.len += copy(bytes, sink.buffer.get_mut(sink.len..).unwrap_or_default())
        })
    }

    /// Lets `write` add up to `len` bytes, through a sink that starts where the lane does.
    #[inline(always)]
    pub fn write(&mut self, index: usize, len: usize, write: impl FnOnce(&mut Sink)) -> Option<()> {
        self.make_room(index, len)?;
        let lane = self.lanes.get_mut(index)?;
        let buffer = self.bytes.get_mut(lane.start as usize..lane.end as usize + len)?;
        let mut sink = Sink { buffer, len: lane.len() };
        write(&mut sink);
        lane.end = lane.start + sink.finish().ok()? as u32;
        Some(())
    }

    /// How much of `len` bytes a lane could be given.
    pub fn room_up_to(&self, index: usize, len: usize) -> Option<usize> {
        let [lane, next, ..] = self.lanes.get(index..)? else { return None };
        Some(if (next.start - lane.end) as usize >= len { len } else { self.free().min(len) })
    }

    /// Makes sure that `len` bytes after a lane are free.
    #[inline]
    pub fn make_room(&mut self, index: usize, len: usize) -> Option<()> {
        let [lane, next, ..] = self.lanes.get(index..)? else { return None };
        if (next.start - lane.end) as usize >= len { Some(()) } else { self.find_room(index, len) }
    }

    /// Deals within one stream if it has room to spare, so that the others need not move.
    #[cold]
    #[inline(never)]
    fn find_room(&mut self, index: usize, len: usize) -> Option<()> {
        let is_boundary = |lane: &Lane| lane.cold == Lane::BOUNDARY;
        let first = self.lanes.get(..index + 1)?.iter().rposition(is_boundary)?;
        let end = index + 1 + self.lanes.get(index + 1..)?.iter().position(is_boundary)?;
        let span = (self.lanes.get(end)?.start - self.lanes.get(first)?.start) as usize;
        let roomy = self.used(first, end) + len + span / 4 < span;
        let (first, end) = if roomy { (first, end) } else { (0, self.lanes.len() - 1) };
        self.deal(first, end, index, len)
    }

    /// Deals the free space among lanes `first..end`, with `len` bytes extra for lane `needy`.
    #[inline(never)]
    fn deal(&mut self, first: usize, end: usize, needy: usize, len: usize) -> Option<()> {
        /// Enough for one entry, so that a row does not cause a deal for each of its columns.
        const FLOOR: usize = 8;
        let (start, limit) =
            (self.lanes.get(first)?.start as usize, self.lanes.get(end)?.start as usize);
        let spare = (limit - start).checked_sub(self.used(first, end) + len)?;
        let lanes = self.lanes.get_mut(first..end)?;
        let floor = spare.checked_div(lanes.len())?.min(FLOOR);
        let spare = (spare - floor * lanes.len()).min(1 << 23);
        let per_256 = (spare << 8) / lanes.iter().map(Lane::weight).sum::<usize>().max(1);
        let span = |index: usize, lane: &Lane| {
            lane.len()
                + floor
                + lane.weight() * per_256 / 256
                + if first + index == needy { len } else { 0 }
        };

        // Moving by whole words is several times as fast on a device, and the floor pays for it.
        let skew = if floor >= 3 { 3 } else { 0 };
        let target = |at: usize, lane: &Lane| at + ((lane.start as usize).wrapping_sub(at) & skew);

        // Lanes that go down move first, from the bottom; then those that go up, from the top.
        let mut at = start;
        for (index, lane) in lanes.iter_mut().enumerate() {
            if target(at, lane) < lane.start as usize {
                relocate(self.bytes, lane, target(at, lane))?;
            }
            at += span(index, lane);
        }
        for (index, lane) in lanes.iter_mut().enumerate().rev() {
            at -= span(index, lane);
            if lane.cold & Lane::HAS_LIMIT != 0 {
                lane.hot = 0;
            }
            if target(at, lane) > lane.start as usize {
                relocate(self.bytes, lane, target(at, lane))?;
            }
        }
        Some(())
    }
}

fn relocate(bytes: &mut [u8], lane: &mut Lane, to: usize) -> Option<()> {
    let len = lane.len();
    if len > 0 {
        shift(bytes, lane.start as usize, len, to)?;
    }
    (lane.start, lane.end) = (to as u32, (to + len) as u32);
    Some(())
}
