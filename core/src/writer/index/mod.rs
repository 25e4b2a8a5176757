//! The index, statistics and bloom filters. Only firmware that asks for them links this.
//!
//! All of their state lies in the header's lane, after the header: a [`Progress`], the entries of the
//! next index frame, the bloom filters, and a [`Watch`] for each column that is looked at.

mod entries;
mod watch;

use bytemuck::{Pod, Zeroable};

use super::emitter::Emitter;
use super::pool::Pool;
use super::seal::Open;
use super::store::Store;
use super::{Memory, Recorder, Stream, WriteError};
use crate::coding::cursor::shift;
use crate::coding::numeric::NumberType;
use crate::content::ColumnStatistics;
use crate::frame::Kind;
use crate::schema::LeafType;
use watch::Watch;

/// What a stream has in the log's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index<'a> {
    /// Its row numbers. Every stream has those once any has an index.
    Rows,
    /// Also the range of this field, such as a time: a number, a string or bytes.
    Keys(&'a str),
    /// Also a bloom filter of that field for each block, for keys that come in no order.
    Bloom(&'a str),
}

/// A record in a queue that is no frame: it brings the range of a block's keys to the index.
const NOTE: Kind = Kind(0x7f);

/// Room for the entries: at least so much, and more for each stream.
const LEAST_ENTRIES_LEN: usize = 200;
const ENTRIES_LEN_A_STREAM: usize = 24;
const ENTRIES_LEN_A_KEY: usize = 160;
/// A bloom filter's length is a multiple of this, which has many divisors to fold it by.
const BLOOM_STEP: usize = 120;
/// What the frames of a summary take in a queue, beside their columns and bits.
const SUMMARY_OVERHEAD: usize = 32;

pub struct Hooks {
    pub see_numbers: fn(&mut Store, lane: usize, NumberType, is_pushing: bool) -> Option<()>,
    pub see_bytes: fn(&mut Store, lane: usize, &[u8]) -> Option<()>,
    pub summarise: fn(&mut Store, Open) -> Option<()>,
    /// Says whether an index frame is due, or else takes note of the queue's next frame.
    pub before_frame: fn(&mut Emitter, &mut Pool, queue: Option<u16>) -> Option<bool>,
}

static HOOKS: Hooks = Hooks {
    see_numbers: watch::see_numbers,
    see_bytes: watch::see_bytes,
    summarise: watch::summarise,
    before_frame: entries::before_frame,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Progress {
    /// That of the first frame that the index covers.
    first_position: u64,
    /// The ranks of the keys of the block that is leaving.
    ranks: [u64; 2],
    /// One more than their column, or zero.
    key: u32,
    /// Where in the log the open stretch starts, the block that is leaving, and the last directory.
    offsets: [u32; 3],
    /// Whether the open stretch has a directory, and so has to end.
    has_directory: u32,
    /// The room for entries, the bytes of those that are closed, and where in the lane the watches start.
    room: u32,
    closed_len: u32,
    watches: u32,
}

impl Progress {
    pub const LEN: usize = size_of::<Self>();
}

/// The header's lane, from the end of the header on.
fn state<'a>(
    pool: &'a mut Pool,
    header_len: u32,
) -> Option<(&'a mut [u8; Progress::LEN], &'a mut [u8])> {
    let lane = pool.lanes.first()?;
    pool.bytes
        .get_mut((lane.start + header_len) as usize..lane.end as usize)?
        .split_first_chunk_mut()
}

/// Inserts zeros after so many bytes of the header's lane.
fn insert(pool: &mut Pool, at: usize, len: usize) -> Option<()> {
    pool.make_room(0, len)?;
    let lane = pool.lanes.first_mut()?;
    let start = lane.start as usize + at;
    shift(pool.bytes, start, (lane.end as usize).checked_sub(start)?, start + len)?;
    lane.end += len as u32;
    pool.bytes.get_mut(start..start + len).map(|zeros| zeros.fill(0))
}

impl<M: Memory> Recorder<M> {
    /// Has the log say where a stream's rows are, so that readers need not search it. Call it before
    /// the stream's first row, and before any `reserve`. It takes about a sixteenth of the buffer, and a bloom filter an eighth.
    pub fn index<T>(&mut self, stream: Stream<T>, index: Index) -> Result<(), WriteError> {
        let column = match index {
            Index::Rows => None,
            Index::Keys(field) | Index::Bloom(field) => {
                Some(self.schema(stream)?.column_of(field).ok_or(WriteError::BadKey)?)
            }
        };
        let len = self.capacity()?.0;
        let bloom_len = if let Index::Bloom(_) = index {
            (len / 16 / BLOOM_STEP).clamp(2, 512) * BLOOM_STEP
        } else {
            0
        };
        let room = match self.emitter.has_index {
            false => {
                (len / 16).clamp(LEAST_ENTRIES_LEN, 1024)
                    + ENTRIES_LEN_A_STREAM * self.memory.parts().1.len()
            }
            true => column.map_or(ENTRIES_LEN_A_STREAM, |_| ENTRIES_LEN_A_KEY),
        };
        self.watch(
            stream,
            column.map_or(0..0, |column| column..column + 1),
            watch::KEY,
            room,
            bloom_len,
        )?;
        self.emitter.has_index = true;
        Ok(())
    }

    /// Has each large block of a stream say the range and the nulls of its columns outside lists, so
    /// that filters can skip it. Call it once, before the stream's first row.
    pub fn keep_statistics<T>(&mut self, stream: Stream<T>) -> Result<(), WriteError> {
        let columns = self.schema(stream)?.columns().count();
        self.watch(stream, 0..columns, watch::STATISTICS, 0, 0)
    }

    fn watch<T>(
        &mut self,
        stream: Stream<T>,
        columns: core::ops::Range<usize>,
        purpose: u16,
        room: usize,
        bloom_len: usize,
    ) -> Result<(), WriteError> {
        if stream.slot(self.memory.parts().1).map(|slot| slot.rows > 0 || slot.first_row > 0)? {
            return Err(WriteError::BadKey);
        }
        let reserve = 2 * SUMMARY_OVERHEAD + bloom_len + columns.len() * ColumnStatistics::MAX_LEN;
        self.admit(
            Progress::LEN
                + room
                + bloom_len
                + columns.len() * size_of::<Watch>()
                + reserve
                + self.row_cost,
        )?;
        let is_first = self.ledger.hooks.replace(&HOOKS).is_none();
        self.change(|this| {
            let (mut store, slot) = this.store(stream.number.into())?;
            let (pool, header_len) = (&mut store.pool, store.ledger.header_len);
            if is_first {
                insert(pool, header_len as usize, Progress::LEN)?;
            }
            let (mut progress, start) = (
                bytemuck::pod_read_unaligned::<Progress>(state(pool, header_len)?.0),
                header_len as usize + Progress::LEN,
            );
            insert(pool, start + progress.room as usize, room)?;
            insert(pool, start + progress.watches as usize + room, bloom_len)?;
            let bloom = (progress.watches - progress.room, bloom_len as u32);
            (progress.room, progress.watches) =
                (progress.room + room as u32, progress.watches + (room + bloom_len) as u32);
            state(pool, header_len)?.0.copy_from_slice(bytemuck::bytes_of(&progress));

            if purpose == watch::KEY {
                watch::forget_key(pool, header_len, slot.queue.into()..slot.end.into())?;
            }
            for (column, layout) in
                store.layouts.iter().enumerate().filter(|(column, layout)| {
                    columns.contains(column) && layout.max_repetition() == 0
                })
            {
                let lane = layout.values
                    + if let LeafType::Number(_) = layout.ty() {
                        0
                    } else {
                        super::strings::VALUES as u16
                    };
                watch::add(pool, header_len, Watch::new(lane, column as u16, purpose, bloom))?;
            }
            (this.ledger.reserve, this.summary_len) =
                (this.ledger.reserve + reserve, this.summary_len + reserve);
            this.review(0)
        })
    }
}
