//! Looking at a column's values as they come, and putting what was seen before their block.

use core::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};

use super::{NOTE, Progress, SUMMARY_OVERHEAD, insert, state};
use crate::coding::cursor::{Sink, copy};
use crate::coding::numeric::{GROUP, NumberType};
use crate::content::{Bloom, ColumnStatistics, Ranks};
use crate::frame::Kind;
use crate::writer::pool::Pool;
use crate::writer::seal::{Open, QUEUE_HEADER_LEN, close_record};
use crate::writer::store::{CROWDED, Store};

pub const KEY: u16 = 1;
pub const STATISTICS: u16 = 2;

/// A block has statistics if it takes this many bytes for each of their columns.
const LEAST_LEN_A_COLUMN: usize = 1024;

/// What has been seen of a column in its stream's open block. Watches lie in the order of their lanes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Watch {
    ranks: [u64; 2],
    lane: u16,
    column: u16,
    purpose: u16,
    unused: u16,
    values: u32,
    /// Where its bloom filter lies among all of them, the length of that, and the keys in it.
    bloom_start: u32,
    bloom_len: u32,
    keys: u32,
}

type Stored = [u8; size_of::<Watch>()];

impl Watch {
    pub fn new(lane: u16, column: u16, purpose: u16, (bloom_start, bloom_len): (u32, u32)) -> Self {
        Self {
            ranks: [Ranks::NONE.least, Ranks::NONE.most],
            lane,
            column,
            purpose,
            unused: 0,
            values: 0,
            bloom_start,
            bloom_len,
            keys: 0,
        }
    }

    fn ranks(&self) -> Ranks {
        Ranks { least: self.ranks[0], most: self.ranks[1] }
    }

    fn bloom(&self) -> Range<usize> {
        self.bloom_start as usize..(self.bloom_start + self.bloom_len) as usize
    }

    #[inline(always)]
    fn add(&mut self, rank: u64, hash: impl FnOnce() -> u64, blooms: &mut [u8]) {
        self.ranks = [self.ranks[0].min(rank), self.ranks[1].max(rank)];
        if self.bloom_len > 0 {
            self.keys +=
                u32::from(Bloom::insert(blooms.get_mut(self.bloom()).unwrap_or_default(), hash()));
        }
    }
}

/// The bloom filters and the watches, and the bytes of the pool after the header's lane.
#[inline]
fn split<'a>(
    pool: &'a mut Pool,
    header_len: u32,
) -> Option<(&'a mut [u8], &'a mut [Stored], &'a mut [u8])> {
    let lane = pool.lanes.first()?;
    let (own, others) = pool.bytes.split_at_mut_checked(lane.end as usize)?;
    let (progress, rest) = own
        .get_mut((lane.start + header_len) as usize..)?
        .split_first_chunk_mut::<{ Progress::LEN }>()?;
    let Progress { room, watches, .. } = pod_read_unaligned(progress);
    let (before, watches) = rest.split_at_mut_checked(watches as usize)?;
    Some((before.get_mut(room as usize..)?, watches.as_chunks_mut().0, others))
}

/// The first watch from this lane on.
#[inline]
fn find(watches: &[Stored], lane: usize) -> usize {
    watches.partition_point(|watch| usize::from(pod_read_unaligned::<Watch>(watch).lane) < lane)
}

pub fn add(pool: &mut Pool, header_len: u32, mut watch: Watch) -> Option<()> {
    let watches = split(pool, header_len)?.1;
    let index = find(watches, watch.lane.into());
    match watches
        .get(index)
        .map(|known| pod_read_unaligned::<Watch>(known))
        .filter(|known| known.lane == watch.lane)
    {
        Some(known) => {
            watch = Watch {
                purpose: known.purpose | watch.purpose,
                ..if watch.bloom_len > 0 { watch } else { known }
            }
        }
        None => {
            let start = pod_read_unaligned::<Progress>(state(pool, header_len)?.0).watches as usize;
            insert(
                pool,
                header_len as usize + Progress::LEN + start + index * size_of::<Watch>(),
                size_of::<Watch>(),
            )?
        }
    }
    split(pool, header_len)?.1.get_mut(index)?.copy_from_slice(bytes_of(&watch));
    Some(())
}

/// Has these lanes hold no key.
pub fn forget_key(pool: &mut Pool, header_len: u32, lanes: Range<usize>) -> Option<()> {
    let watches = split(pool, header_len)?.1;
    let own = find(watches, lanes.start)..find(watches, lanes.end);
    for stored in watches.get_mut(own)? {
        let watch: Watch = pod_read_unaligned(stored);
        stored.copy_from_slice(bytes_of(&Watch::new(
            watch.lane,
            watch.column,
            watch.purpose & !KEY,
            (0, 0),
        )));
    }
    Some(())
}

/// Lets `look` update the watch of a lane, if it has one.
#[inline(always)]
fn see(
    store: &mut Store,
    lane: usize,
    is_pushing: bool,
    look: impl FnOnce(&mut Watch, &mut [u8], &[u8]) -> Option<()>,
) -> Option<()> {
    let (blooms, watches, others) = split(&mut store.pool, store.ledger.header_len)?;
    let Some(stored) = watches.get_mut(find(watches, lane)) else { return Some(()) };
    let mut watch: Watch = pod_read_unaligned(stored);
    if usize::from(watch.lane) == lane {
        look(&mut watch, blooms, others)?;
        stored.copy_from_slice(bytes_of(&watch));
        if is_pushing
            && watch.bloom_len > 0
            && watch.keys as usize + GROUP > Bloom::capacity(watch.bloom_len as usize)
        {
            store.ledger.alarms |= CROWDED;
        }
    }
    Some(())
}

/// Looks at the plain values that a lane has.
pub fn see_numbers(store: &mut Store, lane: usize, ty: NumberType, is_pushing: bool) -> Option<()> {
    #[inline(always)]
    fn each<const SIZE: usize>(
        ty: NumberType,
        values: &[u8],
        watch: &mut Watch,
        blooms: &mut [u8],
    ) {
        // On a copy, which can stay in registers.
        let (mut own, values) = (*watch, values.as_chunks::<SIZE>().0);
        own.values += values.len() as u32;
        for value in values {
            let mut bytes = [0; 8];
            copy(value, &mut bytes);
            if let Some(rank) = Ranks::of_number(ty, u64::from_le_bytes(bytes)) {
                own.add(rank, || Bloom::hash_rank(rank), blooms);
            }
        }
        *watch = own;
    }
    let (plain, skipped) =
        (store.pool.lanes.get(lane)?.plain(), store.pool.lanes.first()?.end as usize);
    see(store, lane, is_pushing, |watch, blooms, others| {
        let values =
            others.get(plain.start.checked_sub(skipped)?..plain.end.checked_sub(skipped)?)?;
        match ty.size() {
            1 => each::<1>(ty, values, watch, blooms),
            2 => each::<2>(ty, values, watch, blooms),
            4 => each::<4>(ty, values, watch, blooms),
            _ => each::<8>(ty, values, watch, blooms),
        }
        Some(())
    })
}

pub fn see_bytes(store: &mut Store, lane: usize, value: &[u8]) -> Option<()> {
    see(store, lane, true, |watch, blooms, _| {
        watch.values += 1;
        watch.add(Ranks::of_bytes(value), || Bloom::hash_bytes(value), blooms);
        Some(())
    })
}

/// Queues the note, the statistics and the bloom filter of a block, and starts the watches afresh.
pub fn summarise(store: &mut Store, open: Open) -> Option<()> {
    let (pool, header_len) = (&mut store.pool, store.ledger.header_len);
    let watches = split(pool, header_len)?.1;
    let own = find(watches, open.queue)..find(watches, open.end);
    let each = |watches: &[Stored], purpose: u16| {
        watches
            .get(own.clone())
            .unwrap_or_default()
            .iter()
            .map(|watch| pod_read_unaligned::<Watch>(watch))
            .filter(move |watch| watch.purpose & purpose != 0)
            .fold((0, None), |(count, _), watch| (count + 1, Some(watch)))
    };
    let ((_, key), (columns, _)) = (each(watches, KEY), each(watches, STATISTICS));
    let columns = if pool.used(open.queue + 1, open.end) >= columns * LEAST_LEN_A_COLUMN {
        columns
    } else {
        0
    };
    let room = key.map_or(0, |key| 2 * SUMMARY_OVERHEAD + key.bloom_len as usize)
        + if columns > 0 { SUMMARY_OVERHEAD + columns * ColumnStatistics::MAX_LEN } else { 0 };
    pool.make_room(open.queue, room)?;

    let start = (pool.lanes.get(open.queue)?.end - pool.lanes.first()?.end) as usize;
    let (blooms, watches, others) = split(pool, header_len)?;
    let (watches, mut sink) =
        (watches.get_mut(own)?, Sink::new(others.get_mut(start..)?.get_mut(..room)?));
    let mut record = |kind: Kind, write: &mut dyn FnMut(&mut Sink)| {
        let start = sink.len;
        sink.len += QUEUE_HEADER_LEN;
        if kind != NOTE {
            sink.vint(open.schema.into());
            sink.vint(open.first_row);
        }
        write(&mut sink);
        close_record(&mut sink, start, kind)
    };
    if let Some(key) = key {
        record(NOTE, &mut |sink| {
            [key.column.into(), key.ranks[0], key.ranks[1]]
                .into_iter()
                .for_each(|field| sink.vint(field))
        })?;
    }
    if columns > 0 {
        record(Kind::STATISTICS, &mut |sink| {
            for watch in watches
                .iter()
                .map(|watch| pod_read_unaligned::<Watch>(watch))
                .filter(|watch| watch.purpose & STATISTICS != 0)
            {
                ColumnStatistics {
                    column: watch.column.into(),
                    values: watch.values.into(),
                    ranks: watch.ranks(),
                }
                .write(sink);
            }
        })?;
    }
    if let Some(key @ Watch { bloom_len: 1.., .. }) = key {
        let bits = blooms.get_mut(key.bloom())?;
        // Folded to the least length that is enough for its keys.
        let len = (1..=bits.len())
            .find(|&len| {
                bits.len().is_multiple_of(len) && Bloom::capacity(len) >= key.keys as usize
            })
            .unwrap_or(bits.len());
        record(Kind::BLOOM, &mut |sink| {
            sink.vint(key.column.into());
            (0..len).for_each(|byte| {
                sink.byte(bits.iter().skip(byte).step_by(len).fold(0, |all, bits| all | bits))
            });
        })?;
        bits.fill(0);
    }
    for stored in watches {
        let watch: Watch = pod_read_unaligned(stored);
        stored.copy_from_slice(bytes_of(&Watch::new(
            watch.lane,
            watch.column,
            watch.purpose,
            (watch.bloom_start, watch.bloom_len),
        )));
    }
    let len = sink.finish().ok()?;
    pool.lanes.get_mut(open.queue)?.end += len as u32;
    Some(())
}
