//! Decoding the wanted columns of blocks, one after another, into a batch.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::content::{Block, ContentError, Directory};
use siltlog_core::limits::MAX_DECODED_LEN;
use siltlog_core::schema::{Column, LeafType};

use super::column::{ColumnData, Values};
use super::pieces::{Cursor, Pieces};
use super::share::share;
use super::strings::Scratch;
use super::survey::SchemaId;
use super::{Catalog, Scan};
use crate::kernels::Host;
use crate::{Error, Result};

/// The column that a compacted file has after a schema's own.
const NUMBERS: Column = Column {
    ty: LeafType::Number(NumberType::U64),
    max_definition: 0,
    max_repetition: 0,
    compress: true,
};
/// To guess where a chunk's pages lie: their usual length, what each takes beside its bytes, and by how
/// much that may differ.
const PAGE_LEN: u64 = 64 << 10;
const PAGE_OVERHEAD: u64 = 23;
const PAGE_DOUBT: u64 = 12;

/// A block is worth waking a thread for if it is as much work as so many numbers.
const SHARED_WEIGHT: usize = 25_000;

/// Some stored rows of one of a file's spans.
#[derive(Clone)]
pub struct Segment {
    pub span: usize,
    pub rows: Range<u64>,
}

/// A bit for each row, which takes no memory while all are set.
#[derive(Default)]
pub struct Mask {
    len: usize,
    bits: Option<BooleanBufferBuilder>,
}

impl Mask {
    pub fn add(&mut self, bits: Option<BooleanBuffer>, rows: usize) {
        if let Some(bits) = bits {
            let own = self.bits.get_or_insert_with(|| BooleanBufferBuilder::new(0));
            own.append_n(self.len - own.len(), true);
            own.append_buffer(&bits);
        }
        self.len += rows;
    }

    pub fn is_set(&self, row: usize) -> bool {
        self.bits.as_ref().is_none_or(|bits| row >= bits.len() || bits.get_bit(row))
    }

    /// The bits, unless all are set.
    pub fn finish(&self) -> Option<BooleanBuffer> {
        let (mut bits, own) = (BooleanBufferBuilder::new(self.len), self.bits.as_ref()?);
        bits.append_packed_range(0..own.len(), own.as_slice());
        bits.append_n(self.len - own.len(), true);
        Some(bits.finish())
    }
}

/// Rows of one file and one version of the schema. Columns that are not wanted are `None`.
pub struct Decoded {
    pub file: usize,
    pub version: usize,
    pub rows: usize,
    pub segments: Vec<Segment>,
    pub columns: Vec<Option<ColumnData>>,
    /// In a compacted file: each row's number at its origin.
    numbers: Option<ColumnData>,
    /// Which rows the scan gives, and in one that only marks them, which pass its filter.
    pub kept: Mask,
    pub matches: Mask,
    pub(super) len: usize,
}

/// Where a row is stored, and which it is.
#[derive(Clone, Copy)]
pub struct RowKey {
    pub span: usize,
    pub stored: u64,
    pub number: u64,
}

impl Decoded {
    pub fn row_keys(&self) -> impl Iterator<Item = RowKey> {
        let numbers = if let Some(ColumnData { values: Values::U64(numbers), .. }) = &self.numbers {
            &numbers[..]
        } else {
            &[]
        };
        let stored = self
            .segments
            .iter()
            .flat_map(|segment| segment.rows.clone().map(|row| (segment.span, row)));
        stored.enumerate().map(|(index, (span, stored))| RowKey {
            span,
            stored,
            number: numbers.get(index).copied().unwrap_or(stored),
        })
    }

    /// The origin of each segment, and its rows.
    pub fn origins<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.segments.iter().map(|segment| {
            (
                catalog.files[self.file].spans[segment.span].origin,
                (segment.rows.end - segment.rows.start) as usize,
            )
        })
    }
}

/// A block, where it lies.
pub struct Stored<'a> {
    pub scan: &'a Scan,
    pub file: usize,
    pub version: usize,
    pub id: SchemaId,
    pub offset: u64,
    pub block: Block<'a>,
    pub paged: Option<Directory<'a>>,
    pub pieces: &'a mut Pieces,
}

impl Stored<'_> {
    /// The wanted chunks of a large block, from their pages.
    fn gather(
        &mut self,
        paged: &Directory,
        wanted: impl Iterator<Item = bool>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let pages = |len: usize| 1 + len as u64 / PAGE_LEN;
        let size = |len: usize| (len as u64).saturating_add(pages(len) * PAGE_OVERHEAD);
        let chunks: Vec<_> = paged.chunks().zip(wanted.chain(std::iter::repeat(false))).collect();
        let (mut distance, mut doubt) =
            chunks.iter().fold((0u64, 0u64), |(distance, doubt), &((_, len), _)| {
                (distance.saturating_add(size(len)), doubt.saturating_add(pages(len) * PAGE_DOUBT))
            });
        out.clear();
        for run in chunks.chunk_by(|a, b| a.1 == b.1) {
            let (start, run_doubt) =
                (self.offset.saturating_sub(distance), doubt.saturating_add(PAGE_DOUBT));
            for &((_, len), _) in run {
                (distance, doubt) = (
                    distance.saturating_sub(size(len)),
                    doubt.saturating_sub(pages(len) * PAGE_DOUBT),
                );
            }
            if !run[0].1 {
                continue;
            }
            if run
                .iter()
                .try_fold(out.len(), |sum, chunk| sum.checked_add(chunk.0.1))
                .is_none_or(|len| len > MAX_DECODED_LEN)
            {
                return Err(Error::Frame { offset: self.offset, cause: ContentError::TooLarge });
            }
            // If the guess is wrong, reading goes back for them.
            if run.iter().any(|chunk| !self.pieces.knows(chunk.0.0)) {
                self.pieces.look_in(
                    start.saturating_sub(run_doubt)
                        ..self
                            .offset
                            .saturating_sub(distance)
                            .saturating_add(doubt)
                            .min(self.offset),
                )?;
            }
            run.iter().try_for_each(|&((value, len), _)| {
                self.pieces.read(Cursor::new(value, len), out)
            })?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Decoder {
    /// How many may share the columns of a large block.
    pub threads: usize,
    host: Host,
    scratch: Scratch,
    gathered: Vec<u8>,
}

impl Decoder {
    /// Adds a block to a batch, or starts one with room for so many `more` rows. If a piece is lost,
    /// nothing has changed.
    pub fn append<'a>(
        &mut self,
        batch: &'a mut Option<Decoded>,
        stored: &mut Stored,
        wanted: &[bool],
        numbers: bool,
        more: usize,
    ) -> Result<&'a mut Decoded> {
        let Stored { scan, file, version, offset, mut block, .. } = *stored;
        let (stream, log) = (scan.stream(), &scan.catalog.files[file]);
        let (columns, numbers) = (&stream.columns[version], numbers && log.is_compacted);
        if let Some(paged) = stored.paged {
            stored.gather(&paged, wanted.iter().copied().chain([numbers]), &mut self.gathered)?;
            block = block.with_chunks(&self.gathered);
        }
        // Only a hint, from row counts that no decoder has checked yet.
        let capacity = (block.rows + more).min(MAX_DECODED_LEN / 8 / columns.len());
        let decoded = batch.get_or_insert_with(|| Decoded {
            file,
            version,
            rows: 0,
            segments: Vec::new(),
            columns: columns
                .iter()
                .zip(wanted)
                .map(|(&column, wanted)| {
                    wanted.then(|| ColumnData::new(column, capacity).inspected(scan.inspects))
                })
                .collect(),
            numbers: numbers.then(|| ColumnData::new(NUMBERS, capacity)),
            kept: Mask::default(),
            matches: Mask::default(),
            len: 0,
        });

        let failed = |index: usize, cause| Error::Column {
            offset,
            column: stream.versions[version]
                .column_names()
                .into_iter()
                .nth(index)
                .unwrap_or(crate::ROW.into()),
            cause,
        };
        let (mut chunks, host, mut shared) = (block.chunks(), self.host, Vec::new());
        let is_shared = self.threads > 1
            && block.rows * decoded.columns.iter().flatten().map(ColumnData::weight).sum::<usize>()
                >= SHARED_WEIGHT;
        let all = columns
            .iter()
            .zip(&mut decoded.columns)
            .chain(log.is_compacted.then_some((&NUMBERS, &mut decoded.numbers)));
        for (index, (&column, data)) in
            all.enumerate().filter(|(_, (_, data))| data.is_some() || stored.paged.is_none())
        {
            let chunk = chunks.next_chunk(column).map_err(|cause| failed(index, cause))?;
            let Some(data) = data else { continue };
            if is_shared {
                shared.push((index, chunk, data));
            } else {
                data.append(host, chunk, block.rows, |len| chunks.charge(len), &mut self.scratch)
                    .map_err(|cause| failed(index, cause))?;
            }
        }
        if is_shared {
            shared.sort_by_key(|(_, chunk, data)| Reverse((data.weight(), chunk.stored_len)));
            let chunks = Mutex::new(&mut chunks);
            let charge = |len| chunks.lock().unwrap_or_else(PoisonError::into_inner).charge(len);
            let results = share(
                shared.into_iter(),
                self.threads,
                &mut self.scratch,
                |scratch, (index, chunk, data)| {
                    data.append(host, chunk, block.rows, charge, scratch)
                        .err()
                        .map(|cause| (index, cause))
                },
            );
            if let Some((index, cause)) =
                results.into_iter().flatten().min_by_key(|failure| failure.0)
            {
                return Err(failed(index, cause));
            }
        }
        decoded.len += chunks.finish().map_err(|cause| Error::Frame { offset, cause })?;
        let mut end = block.first_row;
        for (span, rows) in
            log.spans_of(stored.id, block.first_row..block.first_row + block.rows as u64)
        {
            end += rows.end - rows.start;
            decoded.segments.push(Segment { span, rows });
        }
        decoded.rows += block.rows;
        if end == block.first_row + block.rows as u64 { Ok(decoded) } else { Err(Error::Changed) }
    }
}
