//! The half of a writer that takes rows.

use super::emitter::Emitter;
use super::measure::Measure;
use super::pool::Bounds;
use super::seal::Open;
use super::sizes::{MAX_ROW_COST, buffer_growth};
use super::store::{CROWDED, Ledger, Store};
use super::streams::Slot;
use super::{Config, Extent, Memory, Stream, WriteError};
use crate::coding::cursor::Sink;
use crate::content::Header;
use crate::limits::MAX_DEVICE_LEN;
use crate::record::{Place, Row};

/// Takes rows and seals them into blocks, with no I/O. See [`Writer`](super::Writer) for the calls.
pub struct Recorder<M> {
    pub(super) memory: M,
    pub(super) bounds: Bounds,
    pub(super) ledger: Ledger,
    pub(super) emitter: Emitter,
    pub(super) block_len: usize,
    pub(super) extent_len: u32,

    /// The most that a row costs without its strings and lists.
    pub(super) row_cost: usize,
    /// The most that goes into the queues before the blocks of all streams.
    pub(super) summary_len: usize,
    /// Rows are charged their worst case, and the lanes are counted again only when the ledger's
    /// credit falls below this.
    pub(super) review_below: usize,
    /// The cost of what was last refused as `Full`, which the next drain makes room for.
    pub(super) wanted: usize,
    pub(super) has_output: bool,
    /// A block was sealed, or a row lost, since the last commit began.
    pub(super) uncommitted: bool,
    /// The lanes are being changed. If this outlasts a call, they cannot be trusted.
    pub(super) busy: bool,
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
        let (bounds, header_len) = write_header(memory.parts().0, config)?;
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
                alarms: 0,
                hooks: None,
                header_len,
            },
            memory,
            emitter: Emitter::new(config, header_len),
            block_len: config.block_len.min(eighth),
            extent_len: config.extent.len(),
            row_cost: 0,
            summary_len: 0,
            review_below: 0,
            wanted: 0,
            has_output: true,
            uncommitted: false,
            busy: false,
        })
    }

    /// Takes a row. One that there is no room for is lost, and counted in the log.
    #[inline]
    pub fn push<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), WriteError> {
        let pushed = self.try_push(stream, row);
        if let Err(WriteError::Full | WriteError::BufferTooSmall { .. } | WriteError::RowTooLarge) =
            pushed
        {
            self.count_lost(stream, 1)?;
        }
        pushed
    }

    /// Takes a row that the caller can offer again. One that is refused leaves the log as it was.
    #[inline]
    pub fn try_push<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), WriteError> {
        let cost = self.find_room(stream, row)?;
        self.take(stream, row, cost)
    }

    /// The first half of a push: checks the row, and returns its cost if that is free.
    #[inline(always)]
    pub(super) fn find_room<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<usize, WriteError> {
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
            self.admit_row(stream.number.into(), cost)?;
        }
        Ok(cost)
    }

    /// The second half, which stores it.
    #[inline(always)]
    pub(super) fn take<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
        cost: usize,
    ) -> Result<(), WriteError> {
        let number = usize::from(stream.number);

        self.change(|this| {
            this.ledger.credit -= cost;
            let timekeeper = this.lend_clock::<T, R>(number);
            let typed = const {
                match R::TYPED {
                    Some(row) => Some((row.columns(), row.has_fixed_size(false))),
                    None => None,
                }
            };
            let (mut store, slot) = this.store_with(number, !matches!(typed, Some((_, true))))?;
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
            match this.ledger.alarms {
                0 if due => this.review(0),
                0 => Some(()),
                _ => this.heed_alarms(number),
            }
        })
    }

    #[cold]
    pub(super) fn heed_alarms(&mut self, number: usize) -> Option<()> {
        (core::mem::take(&mut self.ledger.alarms) == CROWDED)
            .then(|| self.seal_stream(number))??;
        self.review(0)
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

    /// Begins a commit, which the next drain completes: it writes every row pushed before this call,
    /// pads the log to the alignment, and flushes the medium.
    pub fn seal(&mut self) -> Result<(), WriteError> {
        self.change(|this| {
            (0..this.memory.parts().1.len()).try_for_each(|number| this.seal_stream(number))?;
            this.emitter.commit();
            (this.has_output, this.uncommitted) = (true, false);
            this.review(0)
        })
    }

    /// Whether there are rows or losses that no commit has been begun for.
    pub fn has_uncommitted(&mut self) -> bool {
        self.uncommitted || self.memory.parts().1.iter().any(|slot| slot.rows > 0)
    }

    /// Like [`seal`](Self::seal), and marks the log as finished.
    pub fn finish(&mut self) -> Result<(), WriteError> {
        self.seal()?;
        self.emitter.wants_tail = true;
        Ok(())
    }

    /// Whether [`Outbox::next_job`](super::Outbox::next_job) may find something to write.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.has_output
    }

    /// Writes the log's next bytes to `out`. Returns how many, and whether they end a commit.
    #[inline(never)]
    pub(super) fn emit(&mut self, out: &mut [u8]) -> Result<(usize, bool), WriteError> {
        self.change(|this| {
            let committing = this.emitter.wants_padding;
            if this.wanted > 0 && !committing {
                let wanted = core::mem::take(&mut this.wanted);
                this.review(wanted)?;
            }
            let kernels = this.memory.kernels();
            let (words, slots) = this.memory.parts();
            let len = this.emitter.emit(
                kernels,
                &mut this.bounds.split(words)?.0,
                slots,
                this.ledger.hooks,
                out,
            )?;
            let committed = committing && !this.emitter.wants_padding;
            this.has_output = len == out.len();
            if committed {
                this.review(0)?;
                this.has_output |= this.wanted > 0;
            }
            Some((len, committed))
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
        self.store_with(number, true)
    }

    /// A row whose every column is one lane of numbers needs no `layouts`.
    #[inline(always)]
    fn store_with(
        &mut self,
        number: usize,
        layouts: bool,
    ) -> Option<(Store<'_>, &mut Slot<M::Bytes>)> {
        let (words, slots) = self.memory.parts();
        let (slot, (pool, all)) = (slots.get_mut(number)?, self.bounds.split(words)?);
        Some((
            Store {
                pool,
                layouts: if layouts { slot.layouts(all)? } else { &[] },
                ledger: &mut self.ledger,
                dense_from: None,
            },
            slot,
        ))
    }

    #[inline(never)]
    pub(super) fn seal_stream(&mut self, number: usize) -> Option<()> {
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
            (self.has_output, self.uncommitted) = (true, true);
        }
        Some(())
    }
}

/// Lays out an empty pool, with the body of the header in its first lane, and gives its length.
fn write_header(words: &mut [u32], config: &Config) -> Result<(Bounds, u32), WriteError> {
    let write = |sink: &mut Sink| {
        Header::write(config.identity, config.surviving_clocks, config.metadata, sink)
    };
    let mut count = Sink::new(&mut []);
    write(&mut count);
    let more = buffer_growth((count.len + Bounds::OVERHEAD).saturating_sub(size_of_val(words)));
    let bounds = Bounds::new(words).filter(|bounds| {
        bounds.split(words).and_then(|(mut pool, _)| pool.write(0, count.len, write)).is_some()
    });
    bounds.zip(Some(count.len as u32)).ok_or(WriteError::BufferTooSmall { more })
}
