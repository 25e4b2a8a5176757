//! Columns of text and bytes: each new value is stored once, and later ones refer to it.

use super::columns::Layout;
use super::store::Store;
use crate::coding::cursor::shift;
use crate::coding::deflate;
use crate::coding::dictionary::{Dictionary, Lookup, index_len};
use crate::coding::numeric::NumberType;
use crate::content::{DEFLATED, VERBATIM};

/// For each value, zero if it is new, else one more than its entry.
const REFERENCES: usize = 0;
/// The length of each new value.
const LENGTHS: usize = 1;
/// The dictionary: `hot` counts its entries and `cold` its buckets.
const INDEX: usize = 2;
/// The new values: `hot` counts the references to them, and `cold` is set once there are any.
pub const VALUES: usize = 3;
pub const LANES: usize = 4;

const COMPRESSED: u32 = 1;
const UNCOMPRESSED: u32 = 2;

/// A reference and a length, each with its share of a group's header, and an entry.
pub const VALUE_COST: usize = (2 + 1) + (4 + 1) + index_len(0, 1);
/// Two unfinished groups, the byte that says how the values are stored, and DEFLATE's worst case.
pub const RESERVE: usize = 2 + 1 + deflate::MAX_IN_PLACE_GROWTH;

const ENTRIES_PER_BUCKET: usize = 16;
const MAX_BUCKETS: usize = 2048;
/// Fewer bytes than this are not worth the reader's time to inflate.
const MIN_DEFLATE_LEN: usize = 64;

#[inline(never)]
pub fn store(store: &mut Store, layout: Layout, value: &[u8]) -> Option<()> {
    let first = usize::from(layout.values);
    store.ledger.hooks.map_or(Some(()), |hooks| (hooks.see_bytes)(store, first + VALUES, value))?;
    let reference = match look_up(store, first, layout.compress(), value)? {
        Lookup::Known(entry) => entry + 1,
        Lookup::Added(_) | Lookup::Full => {
            store.pool.append(first + VALUES, value)?;
            store.stage(first, LENGTHS, value.len() as u32);
            0
        }
    };
    store.stage(first, REFERENCES, reference);
    Some(())
}

fn look_up(store: &mut Store, first: usize, compress: bool, value: &[u8]) -> Option<Lookup> {
    let started = if compress { COMPRESSED } else { UNCOMPRESSED };
    if core::mem::replace(&mut store.pool.lanes.get_mut(first + VALUES)?.cold, started) == 0
        && compress
    {
        let buckets =
            (store.pool.bytes.len() / 32 / store.layouts.len().max(1)).clamp(1, MAX_BUCKETS);
        if store.afford(index_len(buckets, 0)) {
            store.pool.write(first + INDEX, index_len(buckets, 0), |sink| {
                sink.little_endian(0, index_len(buckets, 0))
            })?;
            store.pool.lanes.get_mut(first + INDEX)?.cold = buckets as u32;
        }
    }
    let index = store.pool.lanes.get(first + INDEX)?;
    let (entries, buckets) = (index.hot as usize, index.cold as usize);
    if buckets == 0 {
        return Some(Lookup::Full);
    }

    let room = if entries < buckets * ENTRIES_PER_BUCKET { index_len(0, 1) } else { 0 };
    store.pool.make_room(first + INDEX, room)?;
    let Some([index, values]) = store.pool.lanes.get_mut(first + INDEX..first + VALUES + 1) else {
        return None;
    };
    let (before, stored) = store
        .pool
        .bytes
        .get_mut(..values.end as usize)?
        .split_at_mut_checked(values.start as usize)?;
    let table = before.get_mut(index.start as usize..index.end as usize + room)?;
    let found = Dictionary::resume(table, buckets, entries as u16)?.intern(stored, value);
    match found {
        Lookup::Known(_) => values.hot += 1,
        // Values that seldom repeat are better off with the RAM that the index takes.
        Lookup::Added(_)
            if entries == buckets * ENTRIES_PER_BUCKET / 2 && values.hot < index.hot / 8 =>
        {
            store.pool.clear(first + INDEX)?
        }
        Lookup::Added(_) => (index.hot, index.end) = (index.hot + 1, index.end + room as u32),
        Lookup::Full => {}
    }
    Some(found)
}

/// Leaves the lanes holding the column's values as a block stores them.
pub fn seal(store: &mut Store, first: usize, plain: bool) -> Option<()> {
    let values = *store.pool.lanes.get(first + VALUES)?;
    store.pool.clear(first + INDEX)?;
    if values.cold == 0 {
        return Some(());
    }
    if plain {
        store.pool.clear(first + REFERENCES)?;
        store.pool.clear(first + LENGTHS)?;
        return store.pool.write(first + LENGTHS, 4, |sink| sink.vint(values.len() as u64));
    }
    store.code_group(first + REFERENCES, NumberType::U16, false)?;
    store.code_group(first + LENGTHS, NumberType::U32, false)?;
    let deflated = values.cold == COMPRESSED
        && values.len() >= MIN_DEFLATE_LEN
        && compress(store, first, values.len())?;
    store.pool.append(first + LENGTHS, &[if deflated { DEFLATED } else { VERBATIM }])
}

/// Compresses the values into the index's lane, with what is free as scratch.
fn compress(store: &mut Store, first: usize, len: usize) -> Option<bool> {
    // Exactly this much, wherever the lanes lie, so that the bytes depend only on the sizes.
    let scratch = store.pool.free().min(2 * len + 256);
    store.pool.make_room(first + INDEX, scratch)?;
    let Some([index, values]) = store.pool.lanes.get_mut(first + INDEX..first + VALUES + 1) else {
        return None;
    };
    let buffer = store
        .pool
        .bytes
        .get_mut((values.start as usize).checked_sub(scratch)?..values.end as usize)?;
    let Some((start, len)) = (store.ledger.codecs.compressor?)(buffer, scratch) else {
        return Some(false);
    };
    shift(buffer, start, len, 0)?;
    (index.start, values.start) = (values.start - scratch as u32, values.end);
    index.end = index.start + len as u32;
    Some(true)
}
