//! One column of many blocks, decoded: its levels, and its values without the nulls.

use arrow_buffer::bit_chunk_iterator::UnalignedBitChunk;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use siltlog_core::coding::Error;
use siltlog_core::coding::hybrid::Run;
use siltlog_core::coding::numeric::{Number, NumberType};
use siltlog_core::content::{Chunk, Chunks, ContentError, Levels};
use siltlog_core::schema::{Column, LeafType};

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
        Self { column, entries: 0, values, levels }
    }

    pub(super) fn append(
        &mut self,
        host: Host,
        chunk: Chunk,
        rows: usize,
        chunks: &mut Chunks,
        scratch: &mut Scratch,
    ) -> Result<(), ContentError> {
        fn numbers<T: Number>(
            host: Host,
            chunk: &Chunk,
            values: &mut Vec<T>,
            count: usize,
        ) -> Result<(), Error> {
            host.numbers(chunk, grow(values, count))
        }
        let count = self.append_levels(&chunk, rows)?;
        match &mut self.values {
            Values::U8(values) => numbers(host, &chunk, values, count)?,
            Values::U16(values) => numbers(host, &chunk, values, count)?,
            Values::U32(values) => numbers(host, &chunk, values, count)?,
            Values::U64(values) => numbers(host, &chunk, values, count)?,
            Values::F32(values) => numbers(host, &chunk, values, count)?,
            Values::F64(values) => numbers(host, &chunk, values, count)?,
            Values::Strings(strings) => strings.append(host, &chunk, count, chunks, scratch)?,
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
