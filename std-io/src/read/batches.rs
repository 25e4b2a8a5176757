//! A scan as Arrow record batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::filter::FilterBuilder;

use siltlog_core::schema::LeafType;

use super::blocks::Job;
use super::parallel::Pool;
use super::pieces::Cursor;
use super::plan::Plan;
use super::{Blocks, Decoded, Effort, Projection, RowRange, Scan};
use crate::arrow::{Adapter, Stop, log_metadata};
use crate::{Error, Result};

const FEW_BLOCKS_LEN: u64 = 2 << 20;

/// The record batches of a scan, in the order of the rows.
pub struct Batches {
    job: Arc<Job>,
    maker: Maker,
    /// The other threads, if there are any.
    pool: Option<Pool>,
}

impl Batches {
    pub(super) fn new(scan: Scan) -> Result<Self> {
        let projection =
            Projection::new(&scan, scan.columns.as_deref(), &scan.leading, scan.timed)?;
        let schema = Schema::new_with_metadata(
            projection.fields.clone(),
            log_metadata(&scan.stream().name, &scan.catalog.logs),
        );
        let (threads, job) = (
            scan.threads,
            Arc::new(Job::new(
                scan,
                projection.wanted.clone(),
                projection.merged.has_blobs,
                projection.wants_numbers(),
            )?),
        );
        let (plan, shape) = (Plan::new(&job)?, Arc::new((projection, Arc::new(schema))));
        // A few large blocks do not divide evenly among threads, and columns of numbers do.
        let mut parts =
            job.scan.catalog.files.iter().flat_map(|file| &file.nodes).flat_map(|node| &node.parts);
        let has_strings = || {
            job.scan
                .stream()
                .columns
                .iter()
                .flatten()
                .any(|column| !matches!(column.ty, LeafType::Number(_)))
        };
        let is_few_blocks = job.scan.byte_len() < FEW_BLOCKS_LEN
            && !has_strings()
            && parts.all(|part| part.has_pages || !part.is_several);
        let (plan, pool) = if threads > 1 && !(is_few_blocks && job.scan.catalog.files.len() == 1) {
            (None, Some(Pool::new(plan, threads)))
        } else {
            (Some(plan), None)
        };
        let mut blocks = Blocks::following(&job, plan);
        blocks.decoder.threads = threads;
        Ok(Self { maker: Maker { blocks, shape, pending: None }, job, pool })
    }

    /// The schema of every batch. The log's metadata and the fields' attributes are in its metadata.
    pub fn schema(&self) -> SchemaRef {
        self.maker.shape.1.clone()
    }

    /// The rows left out so far because their block, or a blob or a page of theirs, turned out to be damaged.
    pub fn skipped(&self) -> &[RowRange] {
        &self.maker.blocks.skipped
    }

    /// What the scan has done so far.
    pub fn effort(&self) -> Effort {
        self.job.effort()
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.pool {
            Some(pool) => pool.next(&self.job, &mut self.maker),
            None => self.maker.next(),
        }
        .inspect_err(|_| self.pool = None)
        .transpose()
    }
}

/// Decoded rows, as they are stored, on their way out.
struct Pending {
    decoded: Decoded,
    /// For each output, the array to make it of, if this version has one. They have only rows that are kept.
    arrays: Vec<Option<ArrayRef>>,
    /// The rows still to go, the last first. Blobs can make one batch into several.
    ranges: Vec<Range<usize>>,
}

/// Makes batches on one thread.
pub struct Maker {
    pub blocks: Blocks,
    shape: Arc<(Projection, SchemaRef)>,
    pending: Option<Pending>,
}

impl Maker {
    /// One for another thread, which is given its tasks.
    pub fn fork(&self, job: &Arc<Job>) -> Self {
        Self { blocks: Blocks::following(job, None), shape: self.shape.clone(), pending: None }
    }

    fn assemble(&self, mut decoded: Decoded) -> Result<Pending> {
        let (mut arrays, mut rows) = (
            self.shape.0.assemble(self.blocks.scan(), &mut decoded, self.blocks.decoder.threads)?,
            decoded.rows,
        );
        if let Some(kept) = decoded.kept.finish() {
            let filter = FilterBuilder::new(&BooleanArray::from(kept)).optimize().build();
            arrays
                .iter_mut()
                .flatten()
                .try_for_each(|array| filter.filter(array).map(|kept| *array = kept))?;
            rows = filter.count();
        }
        Ok(Pending { arrays, ranges: std::iter::once(0..rows).collect(), decoded })
    }

    /// The next batch that `pending` gives, if any.
    fn emit(
        &mut self,
        Pending { decoded, arrays, ranges }: &mut Pending,
    ) -> Result<Option<RecordBatch>> {
        while let Some(rows) = ranges.pop() {
            let pieces = self.blocks.pieces().expect("rows came from a task");
            let mut read = |blob: siltlog_core::Blob, out: &mut Vec<u8>| {
                pieces.read(Cursor::new(blob.number, blob.len as usize), out)
            };
            let sliced = arrays
                .iter()
                .map(|array| array.as_ref().map(|array| array.slice(rows.start, rows.len())));
            match self.shape.0.adapt(
                &mut Adapter::new(&mut read, rows.len() > 1),
                decoded.version,
                sliced,
                rows.len(),
            ) {
                Ok(columns) => {
                    return Ok(Some(RecordBatch::try_new_with_options(
                        self.shape.1.clone(),
                        columns,
                        &RecordBatchOptions::new().with_row_count(Some(rows.len())),
                    )?));
                }
                Err(Stop::Failed(cause))
                    if rows.len() == 1 || !matches!(cause, Error::LostPiece { .. }) =>
                {
                    let mut kept = decoded
                        .row_keys()
                        .enumerate()
                        .filter(|(index, _)| decoded.kept.is_set(*index));
                    let (_, key) = kept.nth(rows.start).expect("the row was decoded");
                    let boot = self.blocks.scan().catalog.files[decoded.file].spans[key.span]
                        .schema
                        .0
                        .boot;
                    self.blocks.skip(boot, key.stored..key.stored + 1, cause)?;
                }
                // Halving finds both the rows that fit in memory together and those that are whole.
                Err(_) => ranges.extend([
                    rows.start + rows.len() / 2..rows.end,
                    rows.start..rows.start + rows.len() / 2,
                ]),
            }
        }
        Ok(None)
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut pending = match self.pending.take() {
                Some(pending) => pending,
                None => {
                    let Some(decoded) = self.blocks.next()? else { return Ok(None) };
                    let file = decoded.file;
                    self.assemble(decoded).map_err(|error| self.blocks.fail(file, error))?
                }
            };
            if let Some(batch) = self
                .emit(&mut pending)
                .map_err(|error| self.blocks.fail(pending.decoded.file, error))?
            {
                self.pending = Some(pending).filter(|pending| !pending.ranges.is_empty());
                return Ok(Some(batch));
            }
        }
    }
}
