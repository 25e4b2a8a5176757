//! The surveys of some files, brought together by the names of their streams.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use siltlog_core::schema::{Column, Schema};

use super::clock::Anchors;
use super::file::LogFile;
use super::moments::Boots;
use super::overlap::Distinct;
use super::survey::{Declared, SchemaId};
use super::{Health, LogInfo, Traffic};
use crate::merge::{Edits, merge};
use crate::{Error, Result, Tree};

/// All that has one name, in any of the files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The name.
    pub name: String,
    /// Each schema that it has had, in the order in which they appear.
    pub versions: Vec<Tree>,
    /// The rows in its blocks. One that several files hold counts for each: see [`Scan::count`](super::Scan::count).
    pub rows: u64,
    /// The blocks, but for those that opening passed over by an index.
    pub blocks: u64,
    /// The bytes that those take, with their blobs.
    pub bytes: u64,
    /// The rows that the writer had no room for.
    pub lost_rows: u64,
    /// The field that an index has the keys of.
    pub key: Option<String>,
    pub(crate) columns: Vec<Vec<Column>>,
    pub(super) declared: Vec<Declared>,
}

impl StreamInfo {
    /// The one schema that all versions are read as, unless they are in conflict.
    pub fn schema(&self) -> Result<Tree> {
        Ok(merge(&self.versions, &Edits::default(), |_| true)?.tree)
    }
}

#[derive(Debug)]
pub struct Catalog {
    pub files: Vec<Arc<LogFile>>,
    pub streams: Vec<StreamInfo>,
    /// For each file: the stream of each schema, and which version of it that is.
    pub versions: Vec<BTreeMap<SchemaId, (usize, usize)>>,
    pub logs: Vec<LogInfo>,
    pub health: Health,
    /// What is worked out when a scan first needs it: for each stream, and for all.
    pub distinct: Vec<OnceLock<Distinct>>,
    pub anchors: OnceLock<Arc<Anchors>>,
    pub boots: OnceLock<Boots>,
}

#[derive(Default)]
struct Streams {
    all: Vec<StreamInfo>,
    by_name: HashMap<String, usize>,
    by_schema: HashMap<Declared, (usize, usize)>,
}

impl Streams {
    /// The stream and the version that a schema is.
    fn add(&mut self, declared: &Declared) -> (usize, usize) {
        *self.by_schema.entry(declared.clone()).or_insert_with(|| {
            let index = *self.by_name.entry(declared.0.clone()).or_insert(self.all.len());
            if index == self.all.len() {
                self.all.push(StreamInfo {
                    name: declared.0.clone(),
                    versions: Vec::new(),
                    rows: 0,
                    blocks: 0,
                    bytes: 0,
                    lost_rows: 0,
                    key: None,
                    columns: Vec::new(),
                    declared: Vec::new(),
                });
            }
            let (stream, schema) = (
                &mut self.all[index],
                Schema::parse(&declared.1).expect("it has been parsed before"),
            );
            stream.versions.push(Tree::of(schema));
            stream.columns.push(schema.columns().collect());
            stream.declared.push(declared.clone());
            (index, stream.versions.len() - 1)
        })
    }
}

impl Catalog {
    /// `known` are versions to come first, whether the files have them or not.
    pub fn new(files: Vec<Arc<LogFile>>, known: &[Declared]) -> Self {
        let (mut streams, mut versions, mut logs) = (Streams::default(), Vec::new(), Vec::new());
        known.iter().for_each(|declared| _ = streams.add(declared));
        let (mut health, mut losses) =
            (Health { finished: true, ..Health::default() }, HashMap::new());
        for (index, file) in files.iter().enumerate() {
            let mut own = BTreeMap::new();
            for (&id, tally, declared) in file
                .schemas
                .iter()
                .filter_map(|(id, tally)| Some((id, tally, tally.declared.as_ref()?)))
            {
                let (stream, version) = *own.entry(id).or_insert(streams.add(declared));
                let stream = &mut streams.all[stream];
                (stream.rows, stream.blocks, stream.bytes) = (
                    stream.rows.saturating_add(tally.rows),
                    stream.blocks + tally.blocks,
                    stream.bytes + tally.bytes,
                );
                if let (None, Some(column)) = (&stream.key, tally.key) {
                    stream.key = stream.versions[version].column_names().into_iter().nth(column);
                }
            }
            // Each copy of a boot has the count so far.
            let mut sums = HashMap::<_, u64>::new();
            for &(id, origin, rows) in &file.losses {
                let (origin, stream) = (&file.origins[origin], own.get(&id).map(|found| found.0));
                let sum = sums
                    .entry((origin.log.as_ref().ok_or(index), origin.boot, stream))
                    .or_default();
                *sum = sum.saturating_add(rows);
            }
            for (key, rows) in sums {
                let most: &mut u64 = losses.entry(key).or_default();
                *most = rows.max(*most);
            }
            versions.push(own);
            let mut own_logs: Vec<_> =
                file.origins.iter().filter_map(|origin| origin.log.as_deref()).collect();
            own_logs.dedup();
            logs.extend(own_logs.into_iter().cloned());
            health.add(&file.health);
        }
        for ((.., stream), rows) in losses {
            let totals = stream
                .map(|stream| &mut streams.all[stream].lost_rows)
                .into_iter()
                .chain([&mut health.lost_rows]);
            totals.for_each(|total| *total = total.saturating_add(rows));
        }
        if let [file] = &files[..] {
            health.intact = file.health.intact.clone();
        }
        let distinct = streams.all.iter().map(|_| OnceLock::new()).collect();
        Self {
            files,
            streams: streams.all,
            versions,
            logs,
            health,
            distinct,
            anchors: OnceLock::new(),
            boots: OnceLock::new(),
        }
    }

    pub fn traffic(&self) -> Traffic {
        self.files.iter().map(|file| file.source.traffic()).sum()
    }

    /// Names the file that an error is about, if there are several.
    pub fn locate(&self, file: usize, error: Error) -> Error {
        match self.files.get(file).and_then(|file| file.path.clone()) {
            Some(path) if self.files.len() > 1 => Error::InFile { path, cause: Box::new(error) },
            _ => error,
        }
    }
}
