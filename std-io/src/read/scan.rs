//! What to read of a stream, and how.

use std::sync::Arc;

use siltlog_core::Record;
use siltlog_core::schema::LeafType;

use super::catalog::Catalog;
use super::{Batches, Rows, StreamInfo};
use crate::Result;
use crate::merge::{Edits, Rename};

/// What to read of a stream, and how. Fields within others are named with dots: `fix.latitude`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan {
    pub(super) catalog: Arc<Catalog>,
    pub(super) stream: usize,

    pub(super) columns: Option<Vec<String>>,
    pub(super) leading: Vec<String>,
    pub(super) edits: Edits,
    pub(super) batch_rows: usize,
    pub(super) skip_damaged: bool,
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
        }
    }

    /// Decodes only these top-level fields into batches, in this order. [`UTC`](crate::UTC),
    /// [`BOOT`](crate::BOOT) and [`ROW`](crate::ROW) can be among them.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Puts a column such as [`UTC`](crate::UTC) before the others, unless it is among them.
    pub fn with_column(mut self, name: impl Into<String>) -> Self {
        self.leading.push(name.into());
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

    /// Whether the scan takes the blocks of this stream and version.
    pub(super) fn reads(&self, (stream, version): (usize, usize)) -> bool {
        stream == self.stream && self.edits.only.is_none_or(|only| only == version)
    }

    pub(super) fn stream(&self) -> &StreamInfo {
        &self.catalog.streams[self.stream]
    }
}
