//! The half of a writer that takes rows: it admits them, and decides when to seal a block.

use core::marker::PhantomData;

use super::codecs::Codecs;
use super::columns::Layout;
use super::emitter::Emitter;
use super::measure::Measure;
use super::pool::Bounds;
use super::seal::Open;
use super::sizes::{MAX_ROW_COST, Needs, buffer_growth};
use super::store::{Ledger, Store};
use super::{Config, Extent, Memory, WriteError};
use crate::coding::Plain;
use crate::coding::cursor::Sink;
use crate::content::Header;
use crate::frame::FrameKernels;
use crate::limits::MAX_DEVICE_LEN;
use crate::record::{Dynamic, Place, Record, Row};
use crate::schema::Schema;

/// What a frame takes beside its body, unless it has escapes.
const USUAL_ENVELOPE_LEN: usize = 16;

/// A stream of a writer, whose rows are `T`.
#[derive(Debug)]
pub struct Stream<T> {
    pub(super) number: u16,
    /// Tells this stream from another writer's of the same number.
    pub(super) fingerprint: u32,
    rows: PhantomData<fn(T)>,
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stream<T> {}

impl<T> Stream<T> {
    pub(super) fn untyped(self) -> Stream<()> {
        Stream { number: self.number, fingerprint: self.fingerprint, rows: PhantomData }
    }

    #[inline(always)]
    pub(super) fn slot<B>(self, slots: &[Slot<B>]) -> Result<&Slot<B>, WriteError> {
        slots
            .get(usize::from(self.number))
            .filter(|slot| slot.fingerprint == self.fingerprint)
            .ok_or(WriteError::ForeignStream)
    }
}

/// What a stream needs beside its schema. For a derived record it is worked out at compile time.
struct Equipment {
    codecs: Codecs,
    wrapping_clock: Option<(u32, u8)>,
}

/// What a writer keeps for each stream.
pub struct Slot<B> {
    pub(super) name: B,
    pub(super) schema: B,
    /// The first of its lanes, and one past the last.
    pub(super) queue: u16,
    end: u16,
    /// Likewise for its layouts.
    columns: (u16, u16),
    fingerprint: u32,
    row_cost: u32,
    /// The open block, and the cost of its rows.
    first_row: u64,
    rows: u32,
    cost: u32,
    /// A clock that wraps: its hash, its bits (zero if there is none), and the first stream that
    /// has it, whose `tick` is the last of them all.
    clock: u32,
    tick_bits: u8,
    timekeeper: u16,
    tick: u64,
}

/// Takes rows and seals them into blocks, with no I/O. See [`Writer`](super::Writer) for the calls.
pub struct Recorder<M> {
    pub(super) memory: M,
    bounds: Bounds,
    pub(super) ledger: Ledger,
    emitter: Emitter,
    block_len: usize,
    extent_len: u32,

    /// The most that a row costs without its strings and lists.
    row_cost: usize,
    /// Rows are charged their worst case, and the lanes are counted again only when the ledger's
    /// credit falls below this.
    review_below: usize,
    /// The cost of what was last refused as `Full`, which the next drain makes room for.
    wanted: usize,
    pub(super) has_output: bool,
    /// The lanes are being changed. If this outlasts a call, they cannot be trusted.
    busy: bool,
}

impl<M: Memory> Recorder<M> {
    #[inline]
    pub(super) fn new(mut memory: M, config: &Config) -> Result<Self, WriteError> {
        if config.identity.device.len() > MAX_DEVICE_LEN
            || !config.alignment.is_power_of_two()
            || config.alignment > 1 << 30
            || matches!(config.extent, Extent::Files { len, used, .. } if used >= len)
        {
            return Err(WriteError::Config);
        }
        let eighth = config.extent.len() as usize / 8;
        let bounds = write_header(memory.parts().0, config)?;
        Ok(Self {
            bounds,
            ledger: Ledger {
                codecs: memory.codecs(),
                credit: 0,
                reserve: 0,
                page_len: config.page_len.min(eighth).max(1),
                next_value: 0,
                tick_bits: 0,
                tick: 0,
                failed: false,
            },
            memory,
            emitter: Emitter::new(config),
            block_len: config.block_len.min(eighth),
            extent_len: config.extent.len(),
            row_cost: 0,
            review_below: 0,
            wanted: 0,
            has_output: true,
            busy: false,
        })
    }

    /// Adds a stream whose rows are `T`.
    #[inline]
    pub fn stream<'s, T: Record>(&mut self, name: &'s str) -> Result<Stream<T>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        self.add(
            name,
            T::SCHEMA,
            &const {
                Equipment {
                    codecs: Codecs::for_schema(T::SCHEMA),
                    wrapping_clock: T::SCHEMA.wrapping_clock(),
                }
            },
        )
    }

    /// Adds a stream whose schema was built at run time.
    pub fn dynamic_stream<'s>(
        &mut self,
        name: &'s str,
        schema: Schema<'s>,
    ) -> Result<Stream<Dynamic>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        self.add(
            name,
            schema,
            &Equipment { codecs: Codecs::QUICK, wrapping_clock: schema.wrapping_clock() },
        )
    }

    #[inline]
    fn add<'s, T>(
        &mut self,
        name: &'s str,
        schema: Schema<'s>,
        equipment: &Equipment,
    ) -> Result<Stream<T>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        let (number, fingerprint) = self.add_slot(name.as_bytes(), schema, equipment)?;
        Ok(Stream { number, fingerprint, rows: PhantomData })
    }

    #[inline(never)]
    fn add_slot<'s>(
        &mut self,
        name: &'s [u8],
        schema: Schema<'s>,
        equipment: &Equipment,
    ) -> Result<(u16, u32), WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        let needs = Needs::of(schema);
        let fingerprint = Plain.crc32(Plain.crc32(self.emitter.session(), name), schema.as_bytes());
        let slots = self.memory.parts().1;
        let (clock, tick_bits) = equipment.wrapping_clock.unwrap_or_default();
        let timekeeper = slots.iter().take_while(|slot| slot.clock != clock).count() as u16;
        let (number, (queue, column)) =
            (slots.len(), slots.last().map_or((1, 0), |slot| (slot.end, slot.columns.1)));
        if !(1..256).contains(&name.len())
            || slots.iter().any(|slot| slot.fingerprint == fingerprint)
        {
            return Err(WriteError::StreamName);
        }
        let end =
            u16::try_from(usize::from(queue) + needs.lanes).ok().filter(|_| !self.memory.is_full());
        let end = end.ok_or(WriteError::TooManyStreams)?;
        let (words, slots) = self.memory.parts();
        let header = self.bounds.split(words).map_or(0, |(pool, _)| pool.used(0, 1));
        let bodies = slots
            .iter()
            .map(|slot| slot.name.as_ref().len() + slot.schema.as_ref().len())
            .chain([header, name.len() + schema.as_bytes().len()]);
        let needed = 4 * bodies.map(|len| len + USUAL_ENVELOPE_LEN).sum::<usize>();
        if needed > self.extent_len as usize {
            return Err(WriteError::MediumTooSmall { needed });
        }
        let row_cost = self.row_cost.max(needs.row_cost);
        self.admit(needs.tables() + needs.reserve + row_cost)?;

        self.change(|this| {
            let words = this.memory.parts().0;
            this.bounds.grow(words, needs.lanes, needs.columns)?;
            let mut lane = usize::from(queue) + 1;
            for (layout, column) in this
                .bounds
                .split(words)?
                .1
                .get_mut(column.into()..)?
                .iter_mut()
                .zip(schema.columns())
            {
                *layout = Layout::new(column, lane);
                lane += layout.lanes();
            }
            this.memory.add(Slot {
                name: name.into(),
                schema: schema.as_bytes().into(),
                queue,
                end,
                columns: (column, column + needs.columns as u16),
                fingerprint,
                row_cost: needs.row_cost as u32,
                first_row: 0,
                rows: 0,
                cost: 0,
                clock,
                tick_bits,
                timekeeper,
                tick: 0,
            });
            this.ledger.codecs.extend(&equipment.codecs);
            (this.ledger.reserve, this.row_cost, this.has_output) =
                (this.ledger.reserve + needs.reserve, row_cost, true);
            this.review(0)
        })?;
        Ok((number as u16, fingerprint))
    }

    /// The schema of a stream.
    pub fn schema<T>(&mut self, stream: Stream<T>) -> Result<Schema<'_>, WriteError> {
        Ok(Schema::checked_before(stream.slot(self.memory.parts().1)?.schema.as_ref()))
    }

    /// Takes a row. A row that is refused leaves the log as it was.
    #[inline]
    pub fn push<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), WriteError> {
        let number = usize::from(stream.number);
        let (words, slots) = self.memory.parts();
        let slot = stream.slot(slots)?;
        let cost = if const { matches!(R::TYPED, Some(row) if row.has_fixed_size(true)) } {
            slot.row_cost as usize
        } else {
            let layouts = self.bounds.split(words).and_then(|(_, layouts)| slot.layouts(layouts));
            let mut measure = Measure::new(layouts.unwrap_or_default(), stream.fingerprint);
            row.shred(Place::ROW, &mut measure);
            let cost = measure.finish()?;
            if cost > MAX_ROW_COST {
                return Err(WriteError::RowTooLarge);
            }
            cost
        };
        if cost > self.ledger.credit {
            self.admit(cost)?;
        }

        self.change(|this| {
            this.ledger.credit -= cost;
            let timekeeper = this.lend_clock::<T, R>(number);
            let (mut store, slot) = this.store(number)?;
            let typed = const {
                match R::TYPED {
                    Some(row) => Some((row.columns(), row.has_fixed_size(false))),
                    None => None,
                }
            };
            match typed {
                Some((columns, dense)) => {
                    row.shred(Place::ROW, &mut store.typed(columns, dense.then_some(slot.queue))?)
                }
                None => row.shred(Place::ROW, &mut store),
            }
            slot.rows += 1;
            slot.cost += cost as u32;
            let due = slot.cost as usize >= MAX_ROW_COST || this.ledger.credit < this.review_below;
            if let Some(keeper) =
                timekeeper.and_then(|keeper| this.memory.parts().1.get_mut(keeper))
            {
                keeper.tick = this.ledger.tick;
            }
            match this.ledger.failed {
                true => None,
                false if due => this.review(0),
                false => Some(()),
            }
        })
    }

    /// Puts the stream's clock in the ledger, and returns the stream that keeps it.
    #[inline(always)]
    fn lend_clock<T, R: Row<T> + ?Sized>(&mut self, number: usize) -> Option<usize> {
        if const { matches!(R::TYPED, Some(row) if !row.has_wrapping_clock()) } {
            return None;
        }
        let slots = self.memory.parts().1;
        let slot = slots.get(number)?;
        (self.ledger.tick_bits, self.ledger.tick) =
            (slot.tick_bits, slots.get(usize::from(slot.timekeeper))?.tick);
        Some(slot.timekeeper.into())
    }

    /// Seals every open block and pads the log to the alignment. Once the outbox has nothing more
    /// to offer and the medium is flushed, every row pushed before this call is durable.
    pub fn seal(&mut self) -> Result<(), WriteError> {
        self.change(|this| {
            (0..this.memory.parts().1.len()).try_for_each(|number| this.seal_stream(number))?;
            (this.emitter.wants_padding, this.has_output) = (true, true);
            this.review(0)
        })
    }

    /// Like [`seal`](Self::seal), and marks the log as finished.
    pub fn finish(&mut self) -> Result<(), WriteError> {
        self.seal()?;
        self.emitter.wants_tail = true;
        Ok(())
    }

    /// Whether [`Outbox::refill`](super::Outbox::refill) may find something to write.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.has_output
    }

    #[inline(never)]
    pub(super) fn emit(&mut self, out: &mut [u8]) -> Result<usize, WriteError> {
        self.change(|this| {
            if this.wanted > 0 {
                let wanted = core::mem::take(&mut this.wanted);
                this.review(wanted)?;
            }
            let kernels = this.memory.kernels();
            let (words, slots) = this.memory.parts();
            let len = this.emitter.emit(kernels, &mut this.bounds.split(words)?.0, slots, out)?;
            this.has_output = len == out.len();
            Some(len)
        })
    }

    /// Runs something that changes the lanes. `None` or a panic leaves the writer broken.
    #[inline(always)]
    pub(super) fn change<T>(
        &mut self,
        change: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Result<T, WriteError> {
        if core::mem::replace(&mut self.busy, true) {
            return Err(WriteError::Broken);
        }
        let result = change(self).ok_or(WriteError::Broken)?;
        self.busy = false;
        Ok(result)
    }

    #[inline(always)]
    pub(super) fn store(&mut self, number: usize) -> Option<(Store<'_>, &mut Slot<M::Bytes>)> {
        let (words, slots) = self.memory.parts();
        let (slot, (pool, layouts)) = (slots.get_mut(number)?, self.bounds.split(words)?);
        Some((
            Store {
                pool,
                layouts: slot.layouts(layouts)?,
                ledger: &mut self.ledger,
                dense_from: None,
            },
            slot,
        ))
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
        let (most, _) = self.capacity()?;
        let (pool, _) = self.bounds.split(self.memory.parts().0).ok_or(WriteError::Broken)?;
        if cost > most {
            return Err(WriteError::BufferTooSmall { more: buffer_growth(cost - most) });
        }
        let credit = pool.free().saturating_sub(self.ledger.reserve);
        if cost > credit {
            (self.wanted, self.has_output) = (cost, true);
            return Err(WriteError::Full);
        }
        // The review is then overdue, and follows this push.
        (self.ledger.credit, self.review_below) = (credit, usize::MAX);
        Ok(())
    }

    /// Seals blocks that are large enough, and then the largest until a drain would leave room for
    /// the next rows, or for `wanted` bytes.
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
            let free = pool.free();
            match largest {
                Some((number, len)) if len >= self.block_len || free < floor => {
                    self.seal_stream(number)?
                }
                _ => {
                    let growth = self.block_len.saturating_sub(largest.map_or(0, |(_, len)| len));
                    self.ledger.credit = free.saturating_sub(self.ledger.reserve);
                    self.review_below = floor
                        .saturating_sub(self.ledger.reserve)
                        .max((self.ledger.credit + 1).saturating_sub(growth));
                    return Some(());
                }
            }
        }
    }

    #[inline(never)]
    fn seal_stream(&mut self, number: usize) -> Option<()> {
        let (mut store, slot) = self.store(number)?;
        if slot.rows > 0 {
            let Slot { queue, end, first_row, rows, .. } = *slot;
            store.seal(Open {
                queue: queue.into(),
                end: end.into(),
                schema: number as u32,
                first_row,
                rows,
            })?;
            (slot.first_row, slot.rows, slot.cost) = (slot.first_row + u64::from(slot.rows), 0, 0);
            self.has_output = true;
        }
        Some(())
    }
}

impl<B> Slot<B> {
    #[inline(always)]
    fn layouts<'a>(&self, all: &'a [Layout]) -> Option<&'a [Layout]> {
        all.get(self.columns.0.into()..self.columns.1.into())
    }
}

/// Lays out an empty pool, with the body of the header in its first lane.
fn write_header(words: &mut [u32], config: &Config) -> Result<Bounds, WriteError> {
    let write = |sink: &mut Sink| {
        Header::write(config.identity, config.surviving_clocks, config.metadata, sink)
    };
    let mut count = Sink::new(&mut []);
    write(&mut count);
    let more = buffer_growth((count.len + Bounds::OVERHEAD).saturating_sub(size_of_val(words)));
    let bounds = Bounds::new(words).filter(|bounds| {
        bounds.split(words).and_then(|(mut pool, _)| pool.write(0, count.len, write)).is_some()
    });
    bounds.ok_or(WriteError::BufferTooSmall { more })
}
