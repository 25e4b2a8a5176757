//! Rows that have arrived, with all the frames that they need: a log in small, for the usual scan.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use siltlog_core::Blob;
use siltlog_core::frame::{self, Head, Key};

use super::wire::Body;
use crate::kernels::Host;
use crate::read::{Blocks, ColumnData, Job, Values};
use crate::{Error, Reader, Result, Scan, Tree};

/// An excerpt takes further blocks until it has this weight.
const FULL_WEIGHT: usize = 1 << 20;

/// A schema frame, and what it says.
#[derive(Debug)]
pub struct Declaration {
    pub name: String,
    pub body: Body,
    tree: Tree,
    /// For each column, whether it is of blobs.
    blobs: Vec<bool>,
}

impl Declaration {
    pub fn new(name: &str, tree: Tree, body: Body) -> Self {
        let blobs = tree.leaves().into_iter().map(|(_, is_blob)| is_blob).collect();
        Self { name: name.into(), body, tree, blobs }
    }
}

/// Consecutive rows of one stream that have arrived, not yet decoded.
#[derive(Debug)]
pub struct Excerpt {
    key: Key,
    boot: u32,
    header: Option<Body>,
    declaration: Arc<Declaration>,
    rows: Range<u64>,
    /// Blocks, each after its pieces and pages.
    frames: Vec<Body>,
    weight: usize,
}

impl Excerpt {
    pub(super) fn new(
        key: Key,
        boot: u32,
        header: Option<Body>,
        declaration: Arc<Declaration>,
        rows: Range<u64>,
        frames: Vec<Body>,
    ) -> Self {
        let weight = frames.iter().map(Body::weight).sum();
        Self { key, boot, header, declaration, rows, frames, weight }
    }

    /// The name of the stream.
    pub fn stream(&self) -> &str {
        &self.declaration.name
    }

    /// The schema that the rows were written with.
    pub fn schema(&self) -> &Tree {
        &self.declaration.tree
    }

    /// The numbers of the rows in their boot.
    pub fn rows(&self) -> Range<u64> {
        self.rows.clone()
    }

    /// Starts to describe a read of the rows. It sees no others, so only their own anchors date them.
    /// One that has lost a blob or a page is an error, unless you [skip it](Scan::skip_damaged).
    pub fn scan(&self) -> Result<Scan> {
        let (mut log, start) = (Vec::new(), self.header.iter().chain([&self.declaration.body]));
        for (position, body) in (0..).zip(start.chain(&self.frames)) {
            let (end, head) = (log.len(), Head { kind: body.kind, position, boot: self.boot });
            log.resize(end + frame::max_encoded_len(body.bytes.len()), 0);
            let key = self.key.for_kind(body.kind);
            let len = frame::encode(Host::default(), key, head, &body.bytes, &mut log[end..])
                .map_err(|cause| Error::Frame { offset: end as u64, cause: cause.into() })?;
            log.truncate(end + len);
        }
        Ok(Reader::from_bytes(log)?.scan(self.stream())?.threads(1))
    }

    /// The numbers of the blobs that the rows have.
    pub(super) fn blobs(&self) -> Result<BTreeSet<u32>> {
        let (mut numbers, wanted) = (BTreeSet::new(), &self.declaration.blobs);
        if !wanted.contains(&true) {
            return Ok(numbers);
        }
        let job = Job::new(self.scan()?.skip_damaged(), vec![wanted.clone()], false, false)?;
        let mut blocks = Blocks::new(job)?;
        while let Some(decoded) = blocks.next()? {
            for column in decoded.columns {
                if let Some(ColumnData { values: Values::U64(bits), .. }) = column {
                    let blobs = bits.into_iter().map(Blob::from_bits);
                    numbers.extend(blobs.filter(|blob| blob.len > 0).map(|blob| blob.number));
                }
            }
        }
        Ok(numbers)
    }

    pub(super) fn prepend(&mut self, pieces: Vec<Body>) {
        self.weight += pieces.iter().map(Body::weight).sum::<usize>();
        self.frames.splice(..0, pieces);
    }

    pub(super) fn has_room(&self) -> bool {
        // Two blocks may have the same blob, whose pieces must not come twice.
        self.weight < FULL_WEIGHT && !self.declaration.blobs.contains(&true)
    }

    pub(super) fn can_take(&self, next: &Self) -> bool {
        self.has_room()
            && Arc::ptr_eq(&self.declaration, &next.declaration)
            && self.rows.end == next.rows.start
    }

    pub(super) fn append(&mut self, next: Self) {
        (self.rows.end, self.weight) = (next.rows.end, self.weight + next.weight);
        self.frames.extend(next.frames);
    }
}
