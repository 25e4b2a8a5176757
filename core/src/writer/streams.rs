//! The streams of a writer: what it keeps for each, and adding one.

use core::marker::PhantomData;

use super::codecs::Codecs;
use super::columns::Layout;
use super::sizes::Needs;
use super::{Memory, Recorder, WriteError};
use crate::coding::Plain;
use crate::frame::{FrameKernels, checksum};
use crate::record::{Dynamic, Record};
use crate::schema::Schema;

/// What a frame takes beside its body, unless it has escapes.
const USUAL_ENVELOPE_LEN: usize = 16;

/// A stream of a writer, whose rows are `T`.
#[derive(Debug)]
pub struct Stream<T> {
    pub(crate) number: u16,
    /// Tells this stream from another writer's of the same number.
    pub(crate) fingerprint: u32,
    rows: PhantomData<fn(T)>,
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stream<T> {}

impl<T> Stream<T> {
    /// The number that its schema has in this boot.
    pub fn number(self) -> u16 {
        self.number
    }

    pub(crate) fn new(number: u16, fingerprint: u32) -> Self {
        Self { number, fingerprint, rows: PhantomData }
    }

    pub(super) fn untyped(self) -> Stream<()> {
        Stream::new(self.number, self.fingerprint)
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
pub(crate) struct Equipment {
    codecs: Codecs,
    needs: Needs,
    pub checksum: u32,
    pub wrapping_clock: Option<(u32, u8)>,
}

impl Equipment {
    pub const fn of(schema: Schema) -> Self {
        Self { codecs: Codecs::for_schema(schema), ..Self::any(schema) }
    }

    /// For a schema that is known only at run time.
    pub const fn any(schema: Schema) -> Self {
        Self {
            codecs: Codecs::QUICK,
            needs: Needs::of(schema),
            checksum: checksum(schema.as_bytes()),
            wrapping_clock: schema.wrapping_clock(),
        }
    }
}

/// What a writer keeps for each stream.
pub struct Slot<B> {
    pub(super) name: B,
    pub(super) schema: B,
    /// The first of its lanes, and one past the last.
    pub(super) queue: u16,
    pub(super) end: u16,
    /// Likewise for its layouts.
    columns: (u16, u16),
    fingerprint: u32,
    pub(super) row_cost: u32,
    /// The open block, and the cost of its rows.
    pub(super) first_row: u64,
    pub(super) rows: u32,
    pub(super) cost: u32,
    /// A clock that wraps: its hash, its bits (zero if there is none), and the first stream that
    /// has it, whose `tick` is the last of them all.
    clock: u32,
    pub(super) tick_bits: u8,
    pub(super) timekeeper: u16,
    pub(super) tick: u64,
    /// The rows that there was no room for, and whether the log has yet to say so.
    pub(super) lost: u64,
    pub(super) loss_is_news: bool,
    /// The bytes kept free for it alone, and how many of those it has drawn and not yet got back.
    pub(super) reserved: u32,
    pub(super) drawn: u32,
}

impl<B> Slot<B> {
    #[inline(always)]
    pub(super) fn layouts<'a>(&self, all: &'a [Layout]) -> Option<&'a [Layout]> {
        all.get(self.columns.0.into()..self.columns.1.into())
    }
}

impl<M: Memory> Recorder<M> {
    /// Adds a stream whose rows are `T`.
    #[inline]
    pub fn stream<'s, T: Record>(&mut self, name: &'s str) -> Result<Stream<T>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        self.add(name, T::SCHEMA, &const { Equipment::of(T::SCHEMA) })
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
        self.add(name, schema, &Equipment::any(schema))
    }

    #[inline]
    pub(crate) fn add<'s, T>(
        &mut self,
        name: &'s str,
        schema: Schema<'s>,
        equipment: &Equipment,
    ) -> Result<Stream<T>, WriteError>
    where
        M::Bytes: From<&'s [u8]>,
    {
        let (number, fingerprint) = self.add_slot(name.as_bytes(), schema, equipment)?;
        Ok(Stream::new(number, fingerprint))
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
        let needs = &equipment.needs;
        let fingerprint = Plain.crc32(self.emitter.session() ^ equipment.checksum, name);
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
        let slots = self.memory.parts().1;
        let header = self.ledger.header_len as usize;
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
                lost: 0,
                loss_is_news: false,
                reserved: 0,
                drawn: 0,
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
}
