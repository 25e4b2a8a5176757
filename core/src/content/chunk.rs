//! One column of one block: its levels, then its values.

use crate::coding::cursor::{Sink, Source, copy};
use crate::coding::deflate::Inflate;
use crate::coding::hybrid::{Run, Runs};
use crate::coding::numeric::{self, GroupKernels, Number};
use crate::coding::{Error, bitpack};
use crate::schema::{Column, LeafType};

/// How the new strings of a chunk are stored.
pub(crate) const VERBATIM: u8 = 0;
pub(crate) const DEFLATED: u8 = 1;

/// Where a chunk's definition levels are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LevelsMode {
    /// Nowhere: every entry has a value or, if the chunk is empty, every level is zero.
    Implied,
    /// Before its values.
    Stored,
    /// In the last chunk that stored any.
    Shared,
}

impl LevelsMode {
    pub const MAX_ENTRY_LEN: usize = 4;

    /// Writes what comes before a chunk of `len` bytes.
    pub fn write_entry(self, len: usize, sink: &mut Sink) {
        sink.vint((len as u64) << 2 | self as u64);
    }
}

/// The levels that later chunks of a block may refer to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Shared<'a> {
    definitions: &'a [u8],
    repetitions: &'a [u8],
    entries: usize,
}

/// The repetition or definition levels of a chunk.
#[derive(Clone, Debug)]
pub struct Levels<'a> {
    uniform: Option<Run<'a>>,
    runs: Runs<'a>,
    max: u8,
}

impl<'a> Levels<'a> {
    #[inline]
    fn uniform(level: u8, count: usize) -> Self {
        let run = Run::Repeated { value: level.into(), count };
        Self { uniform: Some(run), runs: Runs::new(&[], 0, 0), max: level }
    }

    #[inline]
    fn coded(bytes: &'a [u8], max: u8, count: usize) -> Self {
        Self { uniform: None, runs: Runs::new(bytes, bitpack::width_of(max.into()), count), max }
    }

    /// Reads levels, and leaves `source` after them.
    #[inline]
    fn take(source: &mut Source<'a>, max: u8, count: usize) -> Result<&'a [u8], Error> {
        let mut runs = Self::coded(source.0, max, count).runs;
        while runs.next_run()?.is_some() {}
        source.take(source.0.len() - runs.rest().len())
    }

    /// The next run. Packed runs have as many bits to a level as the column's maximum needs.
    #[inline]
    pub fn next_run(&mut self) -> Result<Option<Run<'a>>, Error> {
        self.uniform.take().map_or_else(|| self.runs.next_run(), |run| Ok(Some(run)))
    }

    /// Fills `out`, which has a place for each entry, and counts the levels that equal `level`.
    pub fn decode(mut self, level: u8, mut out: &mut [u8]) -> Result<usize, Error> {
        let (width, mut count) = (bitpack::width_of(self.max.into()), 0);
        while let Some(run) = self.next_run()? {
            let levels = out.split_off_mut(..run.count()).ok_or(Error::OutputFull)?;
            match run {
                Run::Repeated { value, .. } => levels.fill(value as u8),
                Run::Packed { bytes, .. } => {
                    for (levels, bytes) in
                        levels.chunks_mut(8).zip(bytes.chunks(width.max(1) as usize))
                    {
                        let octet = Source(bytes).little_endian(bytes.len())?;
                        for (index, level) in levels.iter_mut().enumerate() {
                            *level = (octet >> (index as u32 * width)) as u8
                                & bitpack::mask(width) as u8;
                        }
                    }
                }
            }
            if levels.iter().copied().max() > Some(self.max) {
                return Err(Error::Invalid);
            }
            count += levels.iter().filter(|&&found| found == level).count();
        }
        Ok(count)
    }
}

/// One column of one block.
///
/// An entry has a value when its definition level is the column's maximum, so count those first;
/// then decode that many [`numbers`](Self::numbers) or [`strings`](Self::strings).
#[derive(Clone, Debug)]
pub struct Chunk<'a> {
    /// The number of entries: the block's rows, or more in a list.
    pub entries: usize,
    /// The bytes that the chunk takes in the block.
    pub stored_len: usize,
    /// The repetition level of each entry.
    pub repetitions: Levels<'a>,
    /// The definition level of each entry.
    pub definitions: Levels<'a>,
    ty: LeafType,
    /// The values and the rest of the block, as vector kernels like to read ahead.
    values: &'a [u8],
    values_len: usize,
    plain: bool,
}

impl<'a> Chunk<'a> {
    #[inline]
    pub(super) fn parse(
        source: &mut Source<'a>,
        column: Column,
        rows: usize,
        shared: &mut Shared<'a>,
    ) -> Result<Self, Error> {
        let Column { ty, max_definition, max_repetition, .. } = column;
        let (start, plain) = (source.0, rows == 1 && max_repetition == 0);
        let (mut entries, mut repetitions) = (rows, Levels::uniform(0, rows));
        let (definitions, values_len);
        if plain {
            let level = if max_definition > 0 { source.byte()? } else { 0 };
            definitions = Levels::uniform(level, 1);
            values_len = match ty {
                _ if level > max_definition => return Err(Error::Invalid),
                _ if level < max_definition => 0,
                LeafType::Number(number) => number.size(),
                LeafType::Text | LeafType::Bytes => source.vint()?,
            };
            source.take(values_len)?;
        } else {
            let entry: usize = source.vint()?;
            let mut body = Source(source.take(entry >> 2)?);
            if max_repetition > 0 && entry > 0 {
                if let count @ 1.. = body.vint()? {
                    shared.entries = count;
                    shared.repetitions = Levels::take(&mut body, max_repetition, count)?;
                }
                entries = shared.entries;
                repetitions = Levels::coded(shared.repetitions, max_repetition, entries);
            }
            definitions = match (entry, entry & 3, max_definition) {
                _ if entries < rows => return Err(Error::Invalid),
                (0, _, 1..) => Levels::uniform(0, entries),
                (_, 0, _) => Levels::uniform(max_definition, entries),
                (_, mode @ (1 | 2), 1..) => {
                    if mode == LevelsMode::Stored as usize {
                        shared.definitions = Levels::take(&mut body, max_definition, entries)?;
                    }
                    Levels::coded(shared.definitions, max_definition, entries)
                }
                _ => return Err(Error::Invalid),
            };
            values_len = body.0.len();
        }
        let stored_len = start.len() - source.0.len();
        let values = &start[stored_len - values_len..];
        Ok(Self { entries, stored_len, repetitions, definitions, ty, values, values_len, plain })
    }

    /// The bytes of the values, and whether they are one plain value.
    pub(crate) fn stored_values(&self) -> (&'a [u8], bool) {
        (&self.values[..self.values_len], self.plain)
    }

    /// In a row frame, outside any list: the definition level, and the bytes of the value.
    #[inline]
    pub(crate) fn plain_entry(&self) -> Option<(u8, &'a [u8])> {
        self.plain.then_some((self.definitions.max, self.values.get(..self.values_len)?))
    }

    /// What an entry counts toward the limit on a block's decoded size.
    #[inline]
    pub(super) fn entry_size(&self) -> usize {
        if let LeafType::Number(number) = self.ty { number.size() } else { 4 }
    }

    /// Decodes the values of a column of numbers. Signed and unsigned integers of one size may
    /// stand in for each other, and `u8` for `bool`.
    #[inline(always)]
    pub fn numbers<T: Number>(
        &self,
        kernels: impl GroupKernels,
        out: &mut [T],
    ) -> Result<(), Error> {
        let alike = |ty: numeric::NumberType| {
            ty.size() == size_of::<T>() && ty.is_float() == T::TYPE.is_float()
        };
        let len = match (self.ty, out) {
            (LeafType::Number(ty), _) if !alike(ty) => return Err(Error::Invalid),
            (LeafType::Number(_), [value]) if self.plain => {
                *value = T::from_low_bits(Source(self.values).little_endian(size_of::<T>())?);
                size_of::<T>()
            }
            (LeafType::Number(_), out) => numeric::decode(kernels, self.values, out)?,
            _ => return Err(Error::Invalid),
        };
        if len == self.values_len { Ok(()) } else { Err(Error::Invalid) }
    }

    /// Tells `visit` how the `count` [`numbers`](Self::numbers) are coded, a group at a time.
    pub fn inspect<T: Number>(
        &self,
        kernels: impl GroupKernels,
        count: usize,
        mut visit: impl FnMut(numeric::Coding, usize),
    ) -> Result<(), Error> {
        if self.plain {
            (0..count).for_each(|_| visit(numeric::Coding::default(), 1));
            return Ok(());
        }
        numeric::inspect::<T>(kernels, self.values, count, visit)
    }

    /// Starts to decode the values of a column of text or bytes.
    ///
    /// A chunk stores each *new* string once. For each value, this writes to `references` either 0,
    /// for the next new string, or one more than the number of an earlier new string. `lengths` is
    /// as long as `references`, and gets the length of each new string.
    #[inline(always)]
    pub fn strings(
        &self,
        kernels: impl GroupKernels,
        references: &mut [u16],
        lengths: &mut [u32],
    ) -> Result<Strings<'a>, Error> {
        let mut source = Source(&self.values[..self.values_len]);
        if lengths.len() < references.len() {
            return Err(Error::OutputFull);
        }
        if let ([reference], true) = (&mut *references, self.plain) {
            (*reference, lengths[0]) = (0, self.values_len as u32);
            return Ok(Strings {
                count: 1,
                len: self.values_len,
                stored: source.0,
                deflated: false,
            });
        }
        if references.is_empty() && self.values_len == 0 {
            return Ok(Strings { count: 0, len: 0, stored: &[], deflated: false });
        }

        let references_len = numeric::decode(kernels, self.values, references)?;
        source.take(references_len)?;
        let mut count = 0;
        for &reference in &*references {
            if u32::from(reference) > count {
                return Err(Error::Invalid);
            }
            count += u32::from(reference == 0);
        }
        let lengths = &mut lengths[..count as usize];
        source.take(numeric::decode(kernels, &self.values[references_len..], lengths)?)?;
        let len: u64 = lengths.iter().copied().map(u64::from).sum();
        let len = usize::try_from(len).map_err(|_| Error::Invalid)?;
        match source.byte()? {
            VERBATIM if source.0.len() == len => Ok(false),
            DEFLATED => Ok(true),
            _ => Err(Error::Invalid),
        }
        .map(|deflated| Strings { count: count as usize, len, stored: source.0, deflated })
    }
}

/// The new strings of a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Strings<'a> {
    /// How many there are.
    pub count: usize,
    /// Their total length.
    pub len: usize,
    stored: &'a [u8],
    deflated: bool,
}

impl Strings<'_> {
    /// Whether they are compressed.
    pub fn is_deflated(&self) -> bool {
        self.deflated
    }

    /// Writes the strings, back to back, to the first [`len`](Self::len) bytes of `out`.
    pub fn decode(&self, inflater: &mut impl Inflate, out: &mut [u8]) -> Result<(), Error> {
        expand(self.stored, self.deflated, self.len, inflater, out)
    }
}

/// Writes the `len` bytes that `stored` stands for to the start of `out`.
pub(super) fn expand(
    stored: &[u8],
    deflated: bool,
    len: usize,
    inflater: &mut impl Inflate,
    out: &mut [u8],
) -> Result<(), Error> {
    let out = out.get_mut(..len).ok_or(Error::OutputFull)?;
    let written = if deflated { inflater.inflate(stored, out) } else { Ok(copy(stored, out)) };
    if written == Ok(len) { Ok(()) } else { Err(Error::Invalid) }
}
