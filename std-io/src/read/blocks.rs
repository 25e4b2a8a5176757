//! The second pass: going through a plan's tasks, and choosing the blocks to decode.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_buffer::BooleanBuffer;
use siltlog_core::content::{Block, ColumnStatistics, Content, Directory};
use siltlog_core::frame::Kind;
use siltlog_core::limits::MAX_DECODED_LEN;

pub use super::decoder::Decoded;
use super::decoder::{Decoder, Stored};
use super::pieces::Pieces;
use super::plan::{Plan, Task, Way, within};
use super::walk::{GLANCE_LEN, Item, Place, Walk};
use super::{RowRange, Scan, Window};
use crate::filter::{Facts, Sieve};
use crate::{Error, Result};

/// What a scan has done so far, and what it has been spared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effort {
    /// The blocks that had rows to give.
    pub blocks_read: u64,
    /// The blocks that their statistics, bloom filter or the filter's own columns ruled out.
    pub blocks_skipped: u64,
    /// The rows that an index or their origin ruled out, with none of their blocks looked at.
    pub rows_skipped: u64,
}

#[derive(Default)]
pub struct Counters {
    blocks_read: AtomicU64,
    blocks_skipped: AtomicU64,
    pub rows_skipped: AtomicU64,
}

/// What the threads of a scan share.
pub struct Job {
    pub scan: Scan,
    /// For each version, which columns to decode.
    wanted: Vec<Vec<bool>>,
    pub wants_most_columns: bool,
    /// Blobs are wanted. Their pieces are known task by task, so a batch then has only one.
    blobs: bool,
    /// The numbers that rows had at their origins are wanted.
    numbers: bool,
    sieve: Option<Sieve>,
    /// Rows that do not pass the sieve are not left out, but only marked.
    marks: bool,
    pub effort: Counters,
}

impl Job {
    pub fn new(scan: Scan, wanted: Vec<Vec<bool>>, blobs: bool, numbers: bool) -> Result<Self> {
        scan.check_health()?;
        let wants_most_columns = 2 * wanted.iter().flatten().filter(|&&wanted| wanted).count()
            > wanted.iter().map(Vec::len).sum();
        let sieve = scan.filter.as_ref().map(|filter| Sieve::new(&scan, filter)).transpose()?;
        Ok(Self {
            scan,
            wanted,
            wants_most_columns,
            blobs,
            numbers,
            sieve,
            marks: false,
            effort: Counters::default(),
        })
    }

    /// All of every row, with its blobs and its number.
    pub fn whole(scan: Scan) -> Result<Self> {
        let wanted =
            scan.stream().columns.iter().map(|columns| vec![true; columns.len()]).collect();
        Ok(Self { marks: true, ..Self::new(scan, wanted, true, true)? })
    }

    fn sifting(&self) -> Option<&Sieve> {
        self.sieve.as_ref().filter(|_| !self.marks)
    }

    pub fn may_match(&self, facts: &Facts) -> bool {
        self.sifting().is_none_or(|sieve| sieve.may_match(facts))
    }

    pub fn matches_all(&self, facts: &Facts) -> bool {
        self.sifting().is_none_or(|sieve| sieve.matches_all(facts))
    }

    pub fn effort(&self) -> Effort {
        let Counters { blocks_read, blocks_skipped, rows_skipped } = &self.effort;
        let [blocks_read, blocks_skipped, rows_skipped] =
            [blocks_read, blocks_skipped, rows_skipped].map(|count| count.load(Ordering::Relaxed));
        Effort { blocks_read, blocks_skipped, rows_skipped }
    }
}

/// What has come before a block, and tells of it.
#[derive(Default)]
struct Summary {
    block: (u32, u64),
    statistics: Vec<ColumnStatistics>,
    bloom: Option<(usize, Vec<u8>)>,
}

impl Summary {
    /// Takes in a frame, if it is one of a summary.
    fn add(&mut self, content: &Content) -> bool {
        let block = match content {
            Content::Statistics(found) => (found.schema, found.first_row),
            Content::Bloom(found) => (found.schema, found.first_row),
            _ => return false,
        };
        if self.block != block {
            *self = Self { block, ..Self::default() };
        }
        match content {
            Content::Statistics(found) => self.statistics = found.columns().collect(),
            Content::Bloom(found) => self.bloom = Some((found.column, found.bits.into())),
            _ => {}
        }
        true
    }
}

/// The pass through one task.
struct Pass {
    task: Task,
    pieces: Pieces,
    summary: Summary,
}

pub struct Blocks {
    job: Arc<Job>,
    /// Where further tasks come from, unless they are given one by one.
    plan: Option<Plan>,
    pass: Option<(Pass, Walk)>,
    /// The next task, if the last batch could not take it.
    waiting: Option<Task>,
    /// The start of the next batch, likewise.
    held: Option<Decoded>,
    pub(super) decoder: Decoder,
    pub skipped: Vec<RowRange>,
}

impl Blocks {
    pub fn new(job: Job) -> Result<Self> {
        let job = Arc::new(job);
        Ok(Self::following(&job, Some(Plan::new(&job)?)))
    }

    pub(super) fn following(job: &Arc<Job>, plan: Option<Plan>) -> Self {
        Self {
            job: job.clone(),
            plan,
            pass: None,
            waiting: None,
            held: None,
            decoder: Decoder::default(),
            skipped: Vec::new(),
        }
    }

    /// Has [`next`](Self::next) go through a task, once it has ended.
    pub(super) fn give(&mut self, task: Task) {
        self.waiting = Some(task);
    }

    pub fn scan(&self) -> &Scan {
        &self.job.scan
    }

    /// The pieces of the task that the last rows came from.
    pub fn pieces(&mut self) -> Option<&mut Pieces> {
        self.pass.as_mut().map(|(pass, _)| &mut pass.pieces)
    }

    /// Leaves out rows that have lost a piece, or fails if that was not asked for.
    pub fn skip(&mut self, boot: u32, rows: Range<u64>, cause: Error) -> Result<()> {
        skip(&self.job.scan, &mut self.skipped, boot, rows, cause)
    }

    /// Ends the scan with an error about a file.
    pub fn fail(&mut self, file: usize, error: Error) -> Error {
        (self.plan, self.pass, self.waiting, self.held) = (None, None, None, None);
        self.scan().catalog.locate(file, error)
    }

    /// The next batch of rows. After an error there are no more.
    pub fn next(&mut self) -> Result<Option<Decoded>> {
        let mut batch = self.held.take();
        loop {
            if let Some(file) = self.pass.as_ref().map(|(pass, _)| pass.task.file) {
                self.fill(&mut batch).map_err(|error| self.fail(file, error))?;
            }
            if batch.as_ref().is_some_and(|batch| {
                self.held.is_some() || self.job.blobs || is_full(&self.job, batch)
            }) {
                return Ok(batch);
            }
            let task = match (self.waiting.take(), &mut self.plan) {
                (None, Some(plan)) => plan.next().inspect_err(|_| self.plan = None)?,
                (task, _) => task,
            };
            match task {
                Some(task) if batch.as_ref().is_none_or(|batch| batch.file == task.file) => {
                    let file = task.file;
                    self.pass =
                        Some(Pass::begin(&self.job, task).map_err(|error| self.fail(file, error))?);
                }
                task => {
                    self.waiting = task;
                    return Ok(batch);
                }
            }
        }
    }

    /// Decodes blocks until there is a batch, or the task has no more.
    fn fill(&mut self, batch: &mut Option<Decoded>) -> Result<()> {
        let Self { job, pass: Some((pass, walk)), held, decoder, skipped, .. } = self else {
            return Ok(());
        };
        let (session, is_done) = (pass.task.context.session, |pass: &Pass| {
            pass.task.rows.iter().all(|(_, rows)| rows.is_empty())
        });
        if is_done(pass) || batch.as_ref().is_some_and(|batch| is_full(job, batch)) {
            return Ok(());
        }
        let has_ended = walk.run(|item| {
            let Item::Frame(place, content) = item else { return Ok(ControlFlow::Continue(())) };
            let (block, paged) = match content {
                _ if place.head.boot != session.boot
                    || job.sifting().is_some() && pass.summary.add(&content) =>
                {
                    return Ok(ControlFlow::Continue(()));
                }
                Content::Block(block) => (block, None),
                Content::Directory(paged) => (paged.block, Some(paged)),
                Content::Piece(piece)
                    if (job.blobs || place.head.kind == Kind::PAGE)
                        && pass.task.rows.iter().any(|own| own.0 == piece.schema) =>
                {
                    pass.pieces.note(place.bytes, &piece);
                    return Ok(ControlFlow::Continue(()));
                }
                _ => return Ok(ControlFlow::Continue(())),
            };
            let rows = block.first_row..block.first_row + block.rows as u64;
            let Some((_, expected)) =
                pass.task.rows.iter_mut().find(|own| own.0 == block.schema && !own.1.is_empty())
            else {
                return Ok(ControlFlow::Continue(()));
            };
            if rows.start < expected.start || rows.end > expected.end {
                return Err(Error::Changed);
            }
            let missing = std::mem::replace(&mut expected.start, rows.end)..rows.start;
            pass.miss(job, skipped, block.schema, missing)?;

            let version = job.scan.catalog.versions[pass.task.file][&(session, block.schema)].1;
            let target = if batch.as_ref().is_none_or(|batch| batch.version == version) {
                &mut *batch
            } else {
                &mut *held
            };
            if let Err(cause) = pass.take(job, decoder, &place, block, paged, version, target) {
                skip(&job.scan, skipped, session.boot, rows, cause)?;
            }
            paged
                .iter()
                .flat_map(Directory::chunks)
                .for_each(|(value, _)| pass.pieces.forget(value));
            let stops = is_done(pass)
                || held.is_some()
                || batch.as_ref().is_some_and(|batch| is_full(job, batch));
            Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if has_ended {
            std::mem::take(&mut pass.task.rows)
                .into_iter()
                .try_for_each(|(schema, rows)| pass.miss(job, skipped, schema, rows))?;
        }
        Ok(())
    }
}

fn is_full(job: &Job, batch: &Decoded) -> bool {
    batch.rows >= job.scan.batch_rows || batch.len >= MAX_DECODED_LEN / 8
}

fn skip(
    scan: &Scan,
    skipped: &mut Vec<RowRange>,
    boot: u32,
    rows: Range<u64>,
    cause: Error,
) -> Result<()> {
    let missing = RowRange { stream: scan.stream().name.clone(), boot, rows };
    match cause {
        Error::LostPiece { .. } | Error::LostBlock if scan.skip_damaged => skipped.push(missing),
        // A ring overwrites the start of a value before the row that has it.
        Error::LostPiece { within: 0, .. } if scan.catalog.health.overwritten => {
            skipped.push(missing)
        }
        Error::LostPiece { .. } | Error::LostBlock => {
            return Err(Error::Damaged(format!("{missing} are lost, as {cause}")));
        }
        other => return Err(other),
    }
    Ok(())
}

impl Pass {
    fn begin(job: &Job, task: Task) -> Result<(Self, Walk)> {
        let (window, start) = match task.way {
            Way::Whole => (
                Window::over(
                    &task.source,
                    task.bytes.start..task.bytes.end + 2 * GLANCE_LEN as u64,
                )?,
                task.bytes.start,
            ),
            Way::Picking => (Window::new(&task.source), task.bytes.start),
            Way::Paged([_, directory]) => (
                Window::over(&task.source, directory..task.bytes.end + GLANCE_LEN as u64)?,
                directory,
            ),
        };
        let walk = Walk::within(window.clone(), task.context.key, start..task.bytes.end);
        let mut pass = Self {
            pieces: Pieces::new(window, task.context, start),
            task,
            summary: Summary::default(),
        };
        if let (Way::Paged([first, directory]), Some(sieve)) = (pass.task.way, job.sifting()) {
            let mut window = Window::new(&pass.task.source);
            let kind_at = |window: &mut Window, offset| {
                window.at(offset, GLANCE_LEN).map(|bytes| {
                    siltlog_core::frame::glance(bytes, &mut [0; GLANCE_LEN])
                        .map(|(head, len, _)| (head.kind, offset + len as u64))
                })
            };
            // Only the frames that may help are read.
            let mut end = first;
            while let Some((_, next)) = kind_at(&mut window, end)?.filter(|&(kind, _)| {
                kind == Kind::STATISTICS || kind == Kind::BLOOM && sieve.seeks_keys
            }) {
                end = next;
            }
            Walk::within(window, pass.task.context.key, first..end.min(directory)).run(|item| {
                if let Item::Frame(_, content) = item {
                    pass.summary.add(&content);
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok((pass, walk))
    }

    /// Reports those that are wanted of some rows that are not where they should be.
    fn miss(
        &self,
        job: &Job,
        skipped: &mut Vec<RowRange>,
        schema: u32,
        rows: Range<u64>,
    ) -> Result<()> {
        let session = self.task.context.session;
        let is_wanted =
            !rows.is_empty() && !within(&self.task.windows[&(session, schema)], &rows).is_empty();
        if is_wanted {
            skip(&job.scan, skipped, session.boot, rows, Error::LostBlock)
        } else {
            Ok(())
        }
    }

    /// Adds a block to a batch, if it has any rows that are wanted.
    #[allow(clippy::too_many_arguments, reason = "they are borrowed apart from the walk")]
    fn take(
        &mut self,
        job: &Job,
        decoder: &mut Decoder,
        place: &Place,
        block: Block,
        paged: Option<Directory>,
        version: usize,
        batch: &mut Option<Decoded>,
    ) -> Result<()> {
        let (catalog, file, id) =
            (&job.scan.catalog, self.task.file, (self.task.context.session, block.schema));
        let rows = block.first_row..block.first_row + block.rows as u64;
        let windows = within(&self.task.windows[&id], &rows);
        if windows.is_empty() || !self.task.starts.contains(&place.bytes.start) {
            return Ok(());
        }
        let is_whole = windows[0].start <= rows.start && rows.end <= windows[0].end;
        let mut kept = (!is_whole).then(|| {
            let mut kept = arrow_buffer::BooleanBufferBuilder::new(block.rows);
            for window in windows {
                kept.append_n(
                    (window.start.max(rows.start) - rows.start) as usize - kept.len(),
                    false,
                );
                kept.append_n((window.end.min(rows.end) - rows.start) as usize - kept.len(), true);
            }
            kept.resize(block.rows);
            kept.finish()
        });

        let mut stored = Stored {
            scan: &job.scan,
            file,
            version,
            id,
            offset: place.bytes.start,
            block,
            paged,
            pieces: &mut self.pieces,
        };
        let mut matches = None;
        if let Some(sieve) = &job.sieve {
            let summary = Some(&self.summary)
                .filter(|summary| summary.block == (block.schema, block.first_row));
            let facts = Facts {
                statistics: summary.map_or(&[], |summary| &summary.statistics),
                bloom: summary
                    .and_then(|summary| summary.bloom.as_ref())
                    .map(|(column, bits)| (*column, &bits[..])),
                ..Facts::of_rows(catalog, file, version, id, rows)
            };
            matches = match (sieve.may_match(&facts), sieve.matches_all(&facts)) {
                (false, _) => Some(BooleanBuffer::new_unset(block.rows)),
                (_, true) => None,
                _ => {
                    let mut own = None;
                    decoder.append(
                        &mut own,
                        &mut stored,
                        &sieve.projection.wanted[version],
                        sieve.projection.wants_numbers(),
                        0,
                    )?;
                    Some(sieve.evaluate(&job.scan, own.expect("it has just been started"))?)
                }
            };
            if let Some(matches) = matches.take_if(|_| !job.marks) {
                kept = Some(kept.map_or(matches.clone(), |kept| &kept & &matches));
            }
        }
        if kept.as_ref().is_some_and(|kept| kept.count_set_bits() == 0) {
            job.effort.blocks_skipped.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }

        let rows_left = self
            .task
            .rows
            .iter()
            .map(|(_, rows)| rows.end - rows.start)
            .fold(0, u64::saturating_add);
        let more = if block.rows >= job.scan.batch_rows || job.blobs {
            0
        } else {
            rows_left.min(job.scan.batch_rows as u64) as usize
        };
        let batch = decoder.append(batch, &mut stored, &job.wanted[version], job.numbers, more)?;
        batch.kept.add(kept, block.rows);
        batch.matches.add(matches, block.rows);
        job.effort.blocks_read.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
