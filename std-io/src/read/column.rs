//! One column of many blocks, decoded: its levels, and its values without the nulls.

use arrow_buffer::bit_chunk_iterator::UnalignedBitChunk;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use siltlog_core::coding::Error;
use siltlog_core::coding::hybrid::Run;
use siltlog_core::coding::numeric::{Number, NumberType};
use siltlog_core::content::{Chunk, ContentError, Levels};
use siltlog_core::record::{Leaves, Place};
use siltlog_core::schema::{Column, LeafType};

use super::Usage;
use super::strings::{Scratch, StringData};
use crate::kernels::Host;

/// Integers are kept unsigned, which halves the decoders that are compiled.
pub enum Values {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Strings(StringData),
}

impl Values {
    /// The bits of a number.
    #[inline]
    pub fn bits(&self, index: usize) -> Option<u64> {
        match self {
            Self::U8(values) => values.get(index).map(|&value| value.into()),
            Self::U16(values) => values.get(index).map(|&value| value.into()),
            Self::U32(values) => values.get(index).map(|&value| value.into()),
            Self::U64(values) => values.get(index).copied(),
            Self::F32(values) => values.get(index).map(|value| value.to_bits().into()),
            Self::F64(values) => values.get(index).map(|value| value.to_bits()),
            Self::Strings(_) => None,
        }
    }
}

enum LevelData {
    Required,
    /// One optional field and no list: the levels are Arrow's validity bits as they stand.
    Bits(BooleanBufferBuilder),
    /// The repetition levels are empty if the column is in no list.
    Nested {
        repetitions: Vec<u8>,
        definitions: Vec<u8>,
    },
}

pub struct ColumnData {
    pub column: Column,
    pub entries: usize,
    pub values: Values,
    levels: LevelData,
    /// If that is being looked into.
    pub usage: Option<Box<Usage>>,
}

impl ColumnData {
    pub(super) fn new(column: Column, capacity: usize) -> Self {
        let values = match column.ty {
            LeafType::Number(NumberType::F32) => Values::F32(Vec::with_capacity(capacity)),
            LeafType::Number(NumberType::F64) => Values::F64(Vec::with_capacity(capacity)),
            LeafType::Number(ty) => match ty.size() {
                1 => Values::U8(Vec::with_capacity(capacity)),
                2 => Values::U16(Vec::with_capacity(capacity)),
                4 => Values::U32(Vec::with_capacity(capacity)),
                _ => Values::U64(Vec::with_capacity(capacity)),
            },
            LeafType::Text | LeafType::Bytes => Values::Strings(StringData::new(capacity)),
        };
        let levels = match (column.max_repetition, column.max_definition) {
            (0, 0) => LevelData::Required,
            (0, 1) => LevelData::Bits(BooleanBufferBuilder::new(capacity)),
            _ => LevelData::Nested {
                repetitions: Vec::new(),
                definitions: Vec::with_capacity(capacity),
            },
        };
        Self { column, entries: 0, values, levels, usage: None }
    }

    /// About how many numbers take as long to decode as one of its values.
    pub(super) fn weight(&self) -> usize {
        if let Values::Strings(_) = self.values { 8 } else { 1 }
    }

    pub(super) fn inspected(self, is_wanted: bool) -> Self {
        Self { usage: is_wanted.then(Box::default), ..self }
    }

    pub(super) fn append(
        &mut self,
        host: Host,
        chunk: Chunk,
        rows: usize,
        charge: impl FnMut(usize) -> Result<(), ContentError>,
        scratch: &mut Scratch,
    ) -> Result<(), ContentError> {
        fn numbers<T: Number>(
            host: Host,
            chunk: &Chunk,
            values: &mut Vec<T>,
            count: usize,
            usage: Option<&mut Usage>,
        ) -> Result<(), Error> {
            host.numbers(chunk, grow(values, count))?;
            usage.map_or(Ok(()), |usage| usage.add_numbers::<T>(chunk, count))
        }
        let count = self.append_levels(&chunk, rows)?;
        let mut usage = self.usage.as_deref_mut();
        if let Some(usage) = &mut usage {
            (usage.bytes, usage.values) =
                (usage.bytes + chunk.stored_len as u64, usage.values + count as u64);
        }
        match &mut self.values {
            Values::U8(values) => numbers(host, &chunk, values, count, usage)?,
            Values::U16(values) => numbers(host, &chunk, values, count, usage)?,
            Values::U32(values) => numbers(host, &chunk, values, count, usage)?,
            Values::U64(values) => numbers(host, &chunk, values, count, usage)?,
            Values::F32(values) => numbers(host, &chunk, values, count, usage)?,
            Values::F64(values) => numbers(host, &chunk, values, count, usage)?,
            Values::Strings(strings) => {
                let new = strings.append(host, &chunk, count, charge, scratch)?;
                usage.into_iter().for_each(|usage| usage.add_strings(new, count))
            }
        }
        self.entries += chunk.entries;
        Ok(())
    }

    /// Returns how many of the chunk's entries have a value.
    fn append_levels(&mut self, chunk: &Chunk, rows: usize) -> Result<usize, Error> {
        match &mut self.levels {
            LevelData::Required => Ok(chunk.entries),
            LevelData::Bits(bits) => append_bits(bits, chunk.definitions.clone()),
            LevelData::Nested { repetitions, definitions } => {
                if self.column.max_repetition > 0 {
                    let added = grow(repetitions, chunk.entries);
                    if chunk.repetitions.clone().decode(0, added)? != rows || added[0] != 0 {
                        return Err(Error::Invalid);
                    }
                }
                chunk
                    .definitions
                    .clone()
                    .decode(self.column.max_definition, grow(definitions, chunk.entries))
            }
        }
    }

    /// The repetition and definition level of an entry.
    #[inline]
    pub fn levels(&self, entry: usize) -> (u8, u8) {
        match &self.levels {
            LevelData::Required => (0, 0),
            LevelData::Bits(bits) => (0, bits.get_bit(entry).into()),
            LevelData::Nested { repetitions, definitions } => {
                (repetitions.get(entry).copied().unwrap_or(0), definitions[entry])
            }
        }
    }

    /// A bit for each entry that `counts`, set if it is defined at least to the level `defined`.
    pub fn mask(&self, counts: impl Fn(u8, u8) -> bool, defined: u8) -> BooleanBuffer {
        match &self.levels {
            LevelData::Bits(bits) if defined == 1 => bits.finish_cloned(),
            LevelData::Required | LevelData::Bits(_) => BooleanBuffer::new_set(self.entries),
            LevelData::Nested { .. } => {
                let levels = (0..self.entries).map(|entry| self.levels(entry));
                levels
                    .filter(|&(repetition, definition)| counts(repetition, definition))
                    .map(|(_, definition)| definition >= defined)
                    .collect()
            }
        }
    }
}

/// A column's entries, row by row.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub data: &'a ColumnData,
    pub entry: usize,
    pub value: usize,
}

impl<'a> Entries<'a> {
    pub fn new(data: &'a ColumnData) -> Self {
        Self { data, entry: 0, value: 0 }
    }

    /// Those of the next row: their levels, and which value each has. Take them all.
    #[inline]
    pub fn row(&mut self) -> impl Iterator<Item = ((u8, u8), Option<usize>)> {
        let first = self.entry;
        std::iter::from_fn(move || {
            let levels = (self.entry < self.data.entries)
                .then(|| self.data.levels(self.entry))
                .filter(|levels| self.entry == first || levels.0 > 0)?;
            let value = (levels.1 == self.data.column.max_definition).then_some(self.value);
            (self.entry, self.value) = (self.entry + 1, self.value + usize::from(value.is_some()));
            Some((levels, value))
        })
    }
}

/// Collects rows in columns, as if they had been decoded.
pub struct Collector(pub Vec<ColumnData>);

impl Collector {
    fn entry(&mut self, at: Place) -> &mut Values {
        let data = &mut self.0[at.column];
        match &mut data.levels {
            LevelData::Required => {}
            LevelData::Bits(bits) => bits.append(at.definition > 0),
            LevelData::Nested { repetitions, definitions } => {
                repetitions.push(at.repetition);
                definitions.push(at.definition);
            }
        }
        data.entries += 1;
        &mut data.values
    }
}

impl Leaves for Collector {
    fn number<T: Number>(&mut self, at: Place, value: T) {
        fn push<T: Number>(values: &mut Vec<T>, bytes: [u8; 8]) {
            values.push(T::from_low_bits(u64::from_le_bytes(bytes)));
        }
        let mut bytes = [0; 8];
        value.write(&mut bytes);
        match self.entry(at) {
            Values::U8(values) => push(values, bytes),
            Values::U16(values) => push(values, bytes),
            Values::U32(values) => push(values, bytes),
            Values::U64(values) => push(values, bytes),
            Values::F32(values) => push(values, bytes),
            Values::F64(values) => push(values, bytes),
            Values::Strings(_) => {}
        }
    }

    fn text(&mut self, at: Place, value: &str) {
        self.bytes(at, value.as_bytes());
    }

    fn bytes(&mut self, at: Place, value: &[u8]) {
        if let Values::Strings(strings) = self.entry(at) {
            strings.bytes.extend_from_slice(value);
            strings.offsets.push(strings.bytes.len() as i32);
        }
    }

    fn absent(&mut self, at: Place, columns: usize) {
        for column in 0..columns {
            self.entry(at.skip(column));
        }
    }
}

/// Lengthens a vector, and returns the new part.
#[inline]
pub fn grow<T: Clone + Default>(vector: &mut Vec<T>, more: usize) -> &mut [T] {
    let len = vector.len();
    vector.resize(len + more, T::default());
    &mut vector[len..]
}

fn append_bits(bits: &mut BooleanBufferBuilder, mut levels: Levels) -> Result<usize, Error> {
    let mut set = 0;
    while let Some(run) = levels.next_run()? {
        match run {
            Run::Repeated { value, count } => {
                bits.append_n(count, value == 1);
                set += count * value as usize;
            }
            Run::Packed { bytes, count } => {
                bits.append_packed_range(0..count, bytes);
                set += UnalignedBitChunk::new(bytes, 0, count).count_ones();
            }
        }
    }
    Ok(set)
}
