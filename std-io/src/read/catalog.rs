//! The surveys of some files, brought together by the names of their streams.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use siltlog_core::schema::{Column, Schema};

use super::source::Source;
use super::survey::{SchemaId, Survey};
use super::{Health, LogInfo};
use crate::merge::{Edits, merge};
use crate::{Error, Result, Tree};

#[derive(Debug)]
pub struct LogFile {
    pub path: Option<PathBuf>,
    pub source: Source,
    pub survey: Survey,
}

/// All that has one name, in any of the files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The name.
    pub name: String,
    /// Each schema that it has had, in the order in which they appear.
    pub versions: Vec<Tree>,
    /// The rows in its blocks.
    pub rows: u64,
    /// The blocks.
    pub blocks: u64,
    /// The bytes that those take, with their blobs.
    pub bytes: u64,
    pub(super) columns: Vec<Vec<Column>>,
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
}

impl Catalog {
    pub fn new(files: Vec<Arc<LogFile>>) -> Self {
        let (mut streams, mut versions, mut logs) =
            (Vec::<StreamInfo>::new(), Vec::new(), Vec::new());
        let (mut by_name, mut by_schema) = (HashMap::new(), HashMap::new());
        let mut health = Health { finished: true, ..Health::default() };
        for LogFile { survey, .. } in files.iter().map(Arc::as_ref) {
            let mut own = BTreeMap::new();
            for (&id, tally) in &survey.schemas {
                let Some(declared @ (name, bytes)) = &tally.declared else { continue };
                let index = *by_name.entry(name).or_insert_with(|| {
                    streams.push(StreamInfo {
                        name: name.clone(),
                        versions: Vec::new(),
                        rows: 0,
                        blocks: 0,
                        bytes: 0,
                        columns: Vec::new(),
                    });
                    streams.len() - 1
                });
                let stream = &mut streams[index];
                let version = *by_schema.entry(declared).or_insert_with(|| {
                    let schema = Schema::parse(bytes).expect("the survey has parsed it");
                    stream.versions.push(Tree::of(schema));
                    stream.columns.push(schema.columns().collect());
                    stream.versions.len() - 1
                });
                (stream.rows, stream.blocks, stream.bytes) = (
                    stream.rows + tally.rows,
                    stream.blocks + tally.blocks,
                    stream.bytes + tally.bytes,
                );
                own.insert(id, (index, version));
            }
            versions.push(own);
            logs.extend(survey.logs.iter().cloned());
            health.add(&survey.health);
        }
        Self { files, streams, versions, logs, health }
    }

    /// Names the file that an error is about, if there are several.
    pub fn locate(&self, file: usize, error: Error) -> Error {
        match self.files.get(file).and_then(|file| file.path.clone()) {
            Some(path) if self.files.len() > 1 => Error::InFile { path, cause: Box::new(error) },
            _ => error,
        }
    }
}
