//! The entries of one chunk, one at a time.

use super::RowsError;
use crate::coding::cursor::Source;
use crate::coding::deflate::Inflate;
use crate::coding::hybrid::Run;
use crate::coding::numeric::{GROUP, Number, State};
use crate::coding::{self, Plain, bitpack};
use crate::content::{Chunk, Levels};
use crate::schema::{Column, LeafType};

/// For chunks that are known not to be compressed.
pub struct NoInflater;

impl Inflate for NoInflater {
    fn inflate(&mut self, _: &[u8], _: &mut [u8]) -> Result<usize, coding::Error> {
        Err(coding::Error::Invalid)
    }
}

/// Levels, one at a time.
struct LevelCursor<'a> {
    levels: Levels<'a>,
    width: u32,
    run: Run<'a>,
    taken: usize,
}

impl<'a> LevelCursor<'a> {
    fn new(levels: Levels<'a>, max: u8) -> Self {
        Self {
            levels,
            width: bitpack::width_of(max.into()),
            run: Run::Repeated { value: 0, count: 0 },
            taken: 0,
        }
    }
}

impl Iterator for LevelCursor<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        if self.taken == self.run.count() {
            (self.run, self.taken) = (self.levels.next_run().ok()??, 0);
        }
        let bit = self.taken * self.width as usize;
        self.taken += 1;
        Some(match self.run {
            Run::Repeated { value, .. } => value as u8,
            Run::Packed { bytes, .. } => {
                let pair = [0, 1].map(|next| bytes.get(bit / 8 + next).copied().unwrap_or(0));
                (u16::from_le_bytes(pair) >> (bit % 8)) as u8 & bitpack::mask(self.width) as u8
            }
        })
    }
}

#[allow(clippy::large_enum_variant, reason = "there is no heap to put a group on")]
enum Values<'a> {
    Numbers { coded: Source<'a>, plain: bool, state: State, group: [[u8; 8]; GROUP] },
    Strings { references: &'a [u16], ends: &'a [u32], bytes: &'a [u8], seen: usize },
}

pub struct Cursor<'a> {
    repetitions: LevelCursor<'a>,
    definitions: LevelCursor<'a>,
    /// The repetition and definition level of the next entry.
    pub next: Option<(u8, u8)>,
    values: Values<'a>,
    /// How many values there are, and how many have been taken.
    count: usize,
    taken: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(
        chunk: Chunk<'a>,
        column: Column,
        scratch: &mut &'a mut [u32],
        inflater: &mut impl Inflate,
    ) -> Result<Self, RowsError> {
        let definitions = || LevelCursor::new(chunk.definitions.clone(), column.max_definition);
        let count = definitions().filter(|&level| level == column.max_definition).count();
        let mut take = |words: usize| {
            let more = words.saturating_sub(scratch.len());
            scratch.split_off_mut(..words).ok_or(RowsError::ScratchTooSmall { more })
        };
        let values = if let LeafType::Number(_) = column.ty {
            let (coded, plain) = chunk.stored_values();
            Values::Numbers {
                coded: Source(coded),
                plain,
                state: State::default(),
                group: [[0; 8]; GROUP],
            }
        } else {
            let (references, ends) =
                (&mut bytemuck::cast_slice_mut(take(count.div_ceil(2))?)[..count], take(count)?);
            let strings = chunk.strings(Plain, references, ends)?;
            let bytes = bytemuck::cast_slice_mut(take(strings.len.div_ceil(4))?);
            strings.decode(inflater, bytes)?;
            (1..strings.count).for_each(|index| ends[index] += ends[index - 1]);
            Values::Strings { references, ends, bytes, seen: 0 }
        };
        let repetitions = LevelCursor::new(chunk.repetitions.clone(), column.max_repetition);
        let mut cursor =
            Self { repetitions, definitions: definitions(), next: None, values, count, taken: 0 };
        cursor.advance();
        Ok(cursor)
    }

    pub fn advance(&mut self) {
        self.next = self.repetitions.next().zip(self.definitions.next());
    }

    pub fn number<T: Number>(&mut self) -> Option<T> {
        let Values::Numbers { coded, plain, state, group } = &mut self.values else { return None };
        if *plain {
            return coded.little_endian(size_of::<T>()).ok().map(T::from_low_bits);
        }
        if self.taken.is_multiple_of(GROUP) {
            let mut values = [T::default(); GROUP];
            state
                .decode(Plain, coded, &mut values[..self.count.checked_sub(self.taken)?.min(GROUP)])
                .ok()?;
            values.into_iter().zip(&mut *group).for_each(|(value, bytes)| value.write(bytes));
        }
        self.taken += 1;
        Some(T::from_low_bits(u64::from_le_bytes(group[(self.taken - 1) % GROUP])))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let Values::Strings { references, ends, bytes, seen } = &mut self.values else {
            return None;
        };
        let reference = usize::from(*references.split_off_first()?);
        *seen += usize::from(reference == 0);
        let string = if reference == 0 { *seen } else { reference } - 1;
        bytes.get(
            string.checked_sub(1).map_or(0, |before| ends[before]) as usize..ends[string] as usize,
        )
    }
}
