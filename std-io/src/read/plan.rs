//! Which stretches of which files a scan has to read. The index is descended only as far as that takes.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use siltlog_core::content::Part;
use siltlog_core::schema::Shape;

use super::Source;
use super::blocks::Job;
use super::index::{Context, Node};
use super::survey::SchemaId;
use crate::filter::Facts;
use crate::{Result, Tree};

/// Nodes that follow each other are read together, up to this length.
pub const TASK_LEN: u64 = 512 << 10;

/// The stored rows of a file that are wanted, in order.
pub type Windows = BTreeMap<SchemaId, Vec<Range<u64>>>;

/// The windows that reach into some rows.
pub fn within<'a>(windows: &'a [Range<u64>], rows: &Range<u64>) -> &'a [Range<u64>] {
    let from = &windows[windows.partition_point(|window| window.end <= rows.start)..];
    &from[..from.partition_point(|window| window.start < rows.end)]
}

/// Whole frames of one session, and the rows that must be in them.
pub struct Task {
    pub file: usize,
    pub source: Source,
    pub context: Context,
    pub bytes: Range<u64>,
    pub rows: Vec<(u32, Range<u64>)>,
    pub windows: Arc<Windows>,
    /// Only the blocks that start here are wanted.
    pub starts: Range<u64>,
    pub way: Way,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Fetch all of it at once.
    Whole,
    /// Pass over pieces and pages that are not wanted.
    Picking,
    /// It ends in one block in pages: go to its first frame and its directory, and fetch columns from there.
    Paged([u64; 2]),
}

struct Current {
    file: usize,
    source: Source,
    windows: Arc<Windows>,
    starts: Range<u64>,
    has_blobs: bool,
    /// Those still to be looked at, the next last.
    nodes: Vec<Node>,
}

pub struct Plan {
    job: Arc<Job>,
    files: VecDeque<(usize, Windows, Range<u64>)>,
    current: Option<Current>,
    /// A task that may still grow.
    open: Option<Task>,
}

fn has_blobs(tree: &Tree) -> bool {
    tree.shape == Shape::Blob || tree.children.iter().any(has_blobs)
}

impl Plan {
    pub fn new(job: &Arc<Job>) -> Result<Self> {
        let (scan, catalog) = (&job.scan, &job.scan.catalog);
        let mut files = VecDeque::<(usize, Windows, Range<u64>)>::new();
        let (mut ordinal, mut ends) = (
            0u64,
            catalog
                .files
                .iter()
                .scan(0, |end, file| Some(std::mem::replace(end, *end + file.source.len())))
                .enumerate(),
        );
        for kept in scan.kept()? {
            let (span, len) =
                (&catalog.files[kept.file].spans[kept.span], kept.rows.end - kept.rows.start);
            let [first, end] = [scan.rows.start, scan.rows.end]
                .map(|row| kept.rows.start + row.saturating_sub(ordinal).min(len));
            ordinal = ordinal.saturating_add(len);
            let facts = Facts {
                origin: Some(span.origin),
                numbers: Some(span.numbers.clone()),
                ..Facts::of(kept.file, catalog.versions[kept.file][&span.schema].1)
            };
            if first >= end || !job.may_match(&facts) {
                job.effort.rows_skipped.fetch_add(len, Ordering::Relaxed);
                continue;
            }
            if files.back().is_none_or(|last| last.0 != kept.file) {
                let start = ends
                    .find(|file| file.0 == kept.file)
                    .expect("rows are kept in the order of the files")
                    .1;
                files.push_back((
                    kept.file,
                    Windows::new(),
                    scan.bytes.start.saturating_sub(start)..scan.bytes.end.saturating_sub(start),
                ));
            }
            files
                .back_mut()
                .expect("there is one now")
                .1
                .entry(span.schema)
                .or_default()
                .push(first..end);
        }
        files.retain(|(file, _, starts)| {
            starts.start < starts.end.min(catalog.files[*file].source.len())
        });
        Ok(Self { job: job.clone(), files, current: None, open: None })
    }

    /// A plan for some stored rows of one file, be they copies or not.
    pub fn of_rows(job: &Arc<Job>, file: usize, windows: Windows) -> Self {
        Self {
            job: job.clone(),
            files: [(file, windows, 0..u64::MAX)].into(),
            current: None,
            open: None,
        }
    }

    pub fn next(&mut self) -> Result<Option<Task>> {
        while let Some(task) = self.next_node()? {
            match &mut self.open {
                Some(open) if open.can_take(&task) => {
                    open.bytes.end = task.bytes.end;
                    for (schema, rows) in task.rows {
                        match open.rows.iter_mut().find(|own| own.0 == schema) {
                            Some(own) => own.1.end = rows.end,
                            None => open.rows.push((schema, rows)),
                        }
                    }
                }
                Some(_) => return Ok(self.open.replace(task)),
                None => self.open = Some(task),
            }
        }
        Ok(self.open.take())
    }

    fn next_node(&mut self) -> Result<Option<Task>> {
        let catalog = &self.job.scan.catalog;
        loop {
            let Some((current, node)) = self
                .current
                .as_mut()
                .and_then(|current| current.nodes.pop().map(|node| (current, node)))
            else {
                self.current = None;
                let Some((file, windows, starts)) = self.files.pop_front() else { return Ok(None) };
                let (log, has_blobs) = (
                    &catalog.files[file],
                    catalog.versions[file].values().any(|&(stream, version)| {
                        has_blobs(&catalog.streams[stream].versions[version])
                    }),
                );
                let source = log.source.loaded().map_err(|error| catalog.locate(file, error))?;
                self.current = Some(Current {
                    file,
                    source,
                    windows: windows.into(),
                    starts,
                    has_blobs,
                    nodes: log.nodes.iter().rev().cloned().collect(),
                });
                continue;
            };
            if let Some(task) = current
                .judge(&self.job, node)
                .map_err(|error| catalog.locate(current.file, error))?
            {
                return Ok(Some(task));
            }
        }
    }
}

impl Current {
    /// Drops a node, puts its children in its place, or makes a task of it.
    fn judge(&mut self, job: &Job, node: Node) -> Result<Option<Task>> {
        let (catalog, session) = (&job.scan.catalog, node.context.session);
        if node.bytes.end <= self.starts.start || self.starts.end <= node.bytes.start {
            return Ok(None);
        }
        let (mut parts, mut is_all_wanted) = (
            Vec::<Part>::new(),
            self.starts.start <= node.bytes.start && node.bytes.end <= self.starts.end,
        );
        for (part, windows) in node
            .parts
            .iter()
            .filter_map(|part| Some((part, self.windows.get(&(session, part.schema))?)))
        {
            let (rows, version) = (
                part.first_row..part.first_row + part.rows,
                catalog.versions[self.file][&(session, part.schema)].1,
            );
            let (windows, facts) = (
                within(windows, &rows),
                Facts {
                    keys: part.keys,
                    ..Facts::of_rows(
                        catalog,
                        self.file,
                        version,
                        (session, part.schema),
                        rows.clone(),
                    )
                },
            );
            if !windows.is_empty() && job.may_match(&facts) {
                is_all_wanted &= windows[0].start <= rows.start
                    && rows.end <= windows[0].end
                    && job.matches_all(&facts);
                parts.push(*part);
            } else if !windows.is_empty() {
                job.effort.rows_skipped.fetch_add(part.rows, Ordering::Relaxed);
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }

        let is_picky = self.has_blobs
            || node.parts.iter().any(|part| {
                part.has_pages && !(is_all_wanted && job.wants_most_columns && parts.contains(part))
            });
        if (node.len() > TASK_LEN || !is_all_wanted || is_picky)
            && let Some(children) = node.children(&self.source)?
        {
            self.nodes.extend(children.into_iter().rev());
            return Ok(None);
        }
        let way = match (node.leaf, &parts[..]) {
            (Some(back @ [_, 1..=u32::MAX]), [Part { has_pages: true, is_several: false, .. }])
                if is_picky =>
            {
                Way::Paged(back.map(|back| node.bytes.end - u64::from(back)))
            }
            _ if is_picky || node.len() > 8 * TASK_LEN => Way::Picking,
            _ => Way::Whole,
        };
        let rows = parts
            .iter()
            .map(|part| (part.schema, part.first_row..part.first_row + part.rows))
            .collect();
        Ok(Some(Task {
            file: self.file,
            source: self.source.clone(),
            context: node.context,
            bytes: node.bytes,
            rows,
            windows: self.windows.clone(),
            starts: self.starts.clone(),
            way,
        }))
    }
}

impl Task {
    pub fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    fn can_take(&self, next: &Self) -> bool {
        let goes_on = |(schema, rows): &(u32, Range<u64>)| {
            self.rows.iter().all(|own| own.0 != *schema || own.1.end == rows.start)
        };
        (self.file, self.context, self.bytes.end, self.way)
            == (next.file, next.context, next.bytes.start, next.way)
            && !matches!(self.way, Way::Paged(_))
            && self.len() < TASK_LEN
            && next.rows.iter().all(goes_on)
    }
}
