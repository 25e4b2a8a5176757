//! The second walk of a push: entries go into their lanes.
//!
//! The common case of each entry is inlined into the row's walk. Everything else runs on a copy of
//! the store's references, so that the originals can stay in registers.

use super::codecs::Codecs;
use super::columns::Layout;
use super::index::Hooks;
use super::pool::Pool;
use crate::coding::numeric::Number;
use crate::record::{Leaves, Place};

/// Something did not fit after all.
const FAILED: u8 = 1;
/// A bloom filter is full, so its block has to end.
pub const CROWDED: u8 = 2;

/// What a store shares with its recorder.
pub struct Ledger {
    pub codecs: Codecs,
    /// At least this much is free beyond the reserve. Optional state may be paid for out of it.
    pub credit: usize,
    /// The bytes kept free so that every open block can be sealed.
    pub reserve: usize,
    pub page_len: usize,
    /// The number of the next blob, or chunk in pages.
    pub next_value: u32,
    /// During a push: the bits at which the stream's clock wraps, and its last tick, extended.
    pub tick_bits: u8,
    pub tick: u64,
    pub alarms: u8,
    /// Those of the index, whose state follows so many bytes of the header's lane.
    pub hooks: Option<&'static Hooks>,
    pub header_len: u32,
}

impl Ledger {
    /// Hands out the numbers of `count` values, and returns the first.
    pub fn take_values(&mut self, count: u32) -> u32 {
        let first = self.next_value;
        self.next_value = first.wrapping_add(count);
        first
    }

    /// Extends the reading of a counter that wraps. A reading up to an eighth of a period before
    /// the last is taken as a step back, and any other as a step forward. A step back past zero
    /// cannot be told, so it is logged as it was read and the next is measured from the last.
    #[inline]
    fn extend(&mut self, reading: u64) -> u64 {
        let Some(mask) = u64::MAX.checked_shr(64 - u32::from(self.tick_bits)) else {
            return reading;
        };
        let back = self.tick.wrapping_sub(reading) & mask;
        let forward = self.tick.wrapping_add(reading.wrapping_sub(self.tick) & mask);
        self.tick = match self.tick.checked_sub(back) {
            _ if back > mask / 8 || self.tick == 0 => forward,
            Some(earlier) => earlier,
            None => return forward,
        };
        self.tick
    }
}

/// The lanes of one stream. `TYPED` says that places are exact, as they are in derived records,
/// so that it is known at compile time which columns have levels.
pub struct Store<'a, const TYPED: bool = false> {
    pub(super) pool: Pool<'a>,
    pub(super) layouts: &'a [Layout],
    pub(super) ledger: &'a mut Ledger,
    /// If each column is just one lane of numbers: the first of those lanes.
    pub(super) dense_from: Option<usize>,
}

impl<'a> Store<'a> {
    /// The store for a derived record; `queue` is given if each of its columns is one lane. With
    /// the bounds checked here, the compiler drops a check for each column.
    #[inline(always)]
    pub(super) fn typed(self, columns: usize, queue: Option<u16>) -> Option<Store<'a, true>> {
        let dense_from = queue.map(|queue| usize::from(queue) + 1);
        if dense_from.is_some_and(|first| {
            self.pool.lanes.get(first..).is_none_or(|lanes| lanes.len() < columns)
        }) {
            return None;
        }
        Some(Store {
            pool: self.pool,
            layouts: if queue.is_some() { &[] } else { self.layouts.get(..columns)? },
            ledger: self.ledger,
            dense_from,
        })
    }
}

impl<const TYPED: bool> Store<'_, TYPED> {
    /// Runs something that is not the common case.
    #[inline(always)]
    pub(super) fn aside(&mut self, work: impl FnOnce(&mut Store) -> Option<()>) {
        let pool = Pool { bytes: self.pool.bytes, lanes: self.pool.lanes };
        if work(&mut Store { pool, layouts: self.layouts, ledger: self.ledger, dense_from: None })
            .is_none()
        {
            self.ledger.alarms |= FAILED;
        }
    }

    /// Takes `len` bytes out of the credit, if it has them.
    #[inline]
    pub(super) fn afford(&mut self, len: usize) -> bool {
        self.ledger.credit.checked_sub(len).map(|left| self.ledger.credit = left).is_some()
    }

    #[inline(always)]
    fn levels(&mut self, at: Place, layout: Layout, repeated: bool, definition: u8) {
        if repeated {
            self.aside(|store| store.repetition(layout, at.repetition));
        }
        self.level(layout.definitions(), layout.max_definition(), definition);
    }

    /// The lane for a column's value, once its levels are stored.
    #[inline(always)]
    fn values(&mut self, at: Place) -> Option<usize> {
        let layout = *self.layouts.get(at.column)?;
        let (repeated, definition) = match TYPED {
            true => (at.in_list(), at.definition),
            false => (layout.max_repetition() > 0, layout.max_definition()),
        };
        if definition > 0 {
            self.levels(at, layout, repeated, definition);
        }
        Some(layout.values.into())
    }
}

impl<const TYPED: bool> Leaves for Store<'_, TYPED> {
    #[inline(always)]
    fn number<T: Number>(&mut self, at: Place, value: T) {
        if let Some(first) = self.dense_from {
            self.stage(first, at.column, value);
        } else if let Some(lane) = self.values(at) {
            self.stage(lane, 0, value);
        }
    }

    #[inline(always)]
    fn tick(&mut self, at: Place, reading: u64) {
        let tick = self.ledger.extend(reading);
        self.number(at, tick);
    }

    #[inline(always)]
    fn text(&mut self, at: Place, value: &str) {
        self.bytes(at, value.as_bytes());
    }

    #[inline(always)]
    fn bytes(&mut self, at: Place, value: &[u8]) {
        if let (Some(_), Some(&layout)) = (self.values(at), self.layouts.get(at.column)) {
            self.aside(|store| super::strings::store(store, layout, value));
        }
    }

    #[inline(always)]
    fn absent(&mut self, at: Place, columns: usize) {
        for &layout in self.layouts.get(at.column..at.column + columns).unwrap_or_default() {
            self.levels(at, layout, layout.max_repetition() > 0, at.definition);
        }
    }
}
