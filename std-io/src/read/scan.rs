//! What to read of a stream, and how.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use siltlog_core::Record;
use siltlog_core::schema::LeafType;

use super::catalog::Catalog;
use super::{Batches, Clash, Rows, StreamInfo, Traffic, overlap};
use crate::merge::{Edits, Rename};
use crate::{Filter, Result};

/// What to read of a stream, and how. Fields within others are named with dots: `fix.latitude`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    pub(crate) catalog: Arc<Catalog>,
    pub(super) stream: usize,

    pub(super) columns: Option<Vec<String>>,
    pub(super) leading: Vec<String>,
    pub(crate) edits: Edits,
    pub(super) batch_rows: usize,
    pub(super) skip_damaged: bool,
    pub(super) timed: bool,
    /// Decoding also notes what each column takes.
    pub(super) inspects: bool,
    pub(super) filter: Option<Filter>,
    pub(super) rows: Range<u64>,
    pub(super) bytes: Range<u64>,
    pub(super) threads: usize,
    /// The one version to take rows of, while a filter sees the fields of all.
    pub(crate) only_rows_of: Option<usize>,
}

impl Scan {
    pub(super) fn new(catalog: Arc<Catalog>, stream: usize) -> Self {
        Self {
            catalog,
            stream,
            columns: None,
            leading: Vec::new(),
            edits: Edits::default(),
            batch_rows: 16 << 10,
            skip_damaged: false,
            timed: false,
            inspects: false,
            filter: None,
            only_rows_of: None,
            rows: 0..u64::MAX,
            bytes: 0..u64::MAX,
            threads: super::parallel::cores(),
        }
    }

    /// Decodes only these top-level fields into batches, in this order. [`UTC`](crate::UTC),
    /// [`DEVICE`](crate::DEVICE) and the like can be among them.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Puts a column such as [`UTC`](crate::UTC) before the others, unless it is among them.
    pub fn with_column(mut self, name: impl Into<String>) -> Self {
        self.leading.push(name.into());
        self
    }

    /// Ends each batch with a column of when its rows were logged, for [`Moments::take`](crate::Moments::take).
    pub fn timed(mut self) -> Self {
        self.timed = true;
        self
    }

    /// Multiplies each number that has a scale by it, which makes it an `f64`.
    pub fn scaled(mut self) -> Self {
        self.edits.scaled = true;
        self
    }

    /// Converts a field to a type, in every version. A value that the type cannot hold is an error,
    /// but a float that is cast to an integer loses its fraction.
    pub fn cast(mut self, field: impl Into<String>, ty: LeafType) -> Self {
        self.edits.casts.push((field.into(), ty));
        self
    }

    /// Renames a field, in every version or in one, counted from 0 as in
    /// [`StreamInfo::versions`]. This joins fields that are the same, and parts those that are not.
    pub fn rename(
        mut self,
        field: impl Into<String>,
        version: Option<usize>,
        name: impl Into<String>,
    ) -> Self {
        self.edits.renames.push(Rename { path: field.into(), version, name: name.into() });
        self
    }

    /// Reads only the rows of one of the [`StreamInfo::versions`], as that version has them.
    pub fn version(mut self, version: usize) -> Self {
        self.edits.only = Some(version);
        self
    }

    /// Gives only the rows for which a filter is true, as well as any earlier one. It sees fields as the
    /// scan gives them, scaled, cast and renamed. Blocks that cannot match are not decoded.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = Some(self.filter.take().into_iter().fold(filter, Filter::and));
        self
    }

    /// Gives only these of the stream's rows, counted from 0 before any filter.
    pub fn row_range(mut self, rows: impl RangeBounds<u64>) -> Self {
        self.rows = half_open(rows);
        self
    }

    /// Gives only the rows of the blocks that start in these bytes, counted through all files. Ranges
    /// that cover those give each row once. [`splits`](Self::splits) are such ranges that can travel.
    pub fn byte_range(mut self, bytes: impl RangeBounds<u64>) -> Self {
        self.bytes = half_open(bytes);
        self
    }

    /// The bytes that a [`byte_range`](Self::byte_range) is of. A dump of a ring counts with its log's.
    pub fn byte_len(&self) -> u64 {
        self.catalog.files.iter().map(|file| file.source.len()).sum()
    }

    /// Makes batches on so many threads. They come in order all the same. Default: one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The rows of the stream, each counted once and with no regard to a filter or a range. Only rows
    /// that several files hold are read for it.
    pub fn count(&self) -> Result<u64> {
        Ok(self.kept()?.map(|kept| kept.rows.end - kept.rows.start).fold(0, u64::saturating_add))
    }

    /// The rows that have the same key in two files, and differ.
    pub fn clashes(&self) -> Result<&[Clash]> {
        Ok(&overlap::distinct(&self.catalog, self.stream)?.clashes)
    }

    /// The stored rows of the versions that the scan reads, each once.
    pub(super) fn kept(&self) -> Result<impl Iterator<Item = &overlap::Kept>> {
        let all = overlap::distinct(&self.catalog, self.stream)?.kept.iter();
        Ok(all.filter(|kept| {
            self.reads(
                self.catalog.versions[kept.file]
                    [&self.catalog.files[kept.file].spans[kept.span].schema],
            )
        }))
    }

    /// A batch takes whole blocks until it has this many rows. Default: 16,384.
    pub fn batch_rows(mut self, rows: usize) -> Self {
        self.batch_rows = rows.max(1);
        self
    }

    /// Reads the intact rows of a damaged log, instead of failing.
    /// [`Reader::health`](super::Reader::health) and [`Batches::skipped`] say what is missing.
    pub fn skip_damaged(mut self) -> Self {
        self.skip_damaged = true;
        self
    }

    /// The rows as Arrow record batches.
    pub fn batches(self) -> Result<Batches> {
        Batches::new(self)
    }

    /// The rows as structs. Fields and variants are matched by name. `T` may leave any field out,
    /// and may have wider numbers, and `Option`s where the log has nothing.
    pub fn rows<T: Record>(self) -> Result<Rows<T>> {
        Rows::new(self)
    }

    pub(super) fn check_health(&self) -> Result<()> {
        let health = &self.catalog.health;
        if self.skip_damaged || !health.is_damaged() {
            return Ok(());
        }
        Err(crate::Error::Damaged(health.notes().take(4).collect::<Vec<_>>().join("; ")))
    }

    /// Whether the scan takes the blocks of this stream and version.
    pub(super) fn reads(&self, (stream, version): (usize, usize)) -> bool {
        stream == self.stream
            && self.edits.only.or(self.only_rows_of).is_none_or(|only| only == version)
    }

    /// What has been read from its files so far, by this scan or any other.
    pub fn traffic(&self) -> Traffic {
        self.catalog.traffic()
    }

    /// The stream that it reads.
    pub fn stream(&self) -> &StreamInfo {
        &self.catalog.streams[self.stream]
    }
}

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let edge = |bound: Bound<&u64>, is_after: bool, open: u64| match bound {
        Bound::Included(at) => at.saturating_add(is_after.into()),
        Bound::Excluded(at) => at.saturating_add((!is_after).into()),
        Bound::Unbounded => open,
    };
    edge(range.start_bound(), false, 0)..edge(range.end_bound(), true, u64::MAX)
}
