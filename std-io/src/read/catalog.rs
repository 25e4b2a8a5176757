//! The surveys of some files, brought together by the names of their streams.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use siltlog_core::content::ContentError;
use siltlog_core::frame::Key;
use siltlog_core::schema::{Column, Schema};

use super::source::{Source, Window};
use super::survey::{SchemaId, Survey};
use super::{Health, LogInfo, dump};
use crate::merge::{Edits, merge};
use crate::{Error, Result, Tree};

#[derive(Debug)]
pub struct LogFile {
    pub path: Option<PathBuf>,
    pub source: Source,
    pub survey: Survey,
    /// If the file is a dump of a ring, `source` is its log in order, and this that log's key.
    pub ring_key: Option<Key>,
    pub len: u64,
}

impl LogFile {
    pub fn new(path: Option<PathBuf>, source: Source, thorough: bool) -> Result<Self> {
        let len = source.len();
        match Survey::of(&source, None, thorough) {
            Err(Error::Frame { cause: ContentError::Ring, .. }) => {
                let (log, layout) = dump::unwind(Window::new(&source).at(0, len as usize)?)
                    .ok_or(Error::NotALog { len })?;
                let (source, ring_key) = (Source::Memory(log.into()), Some(layout.key));
                let mut survey = Survey::of(&source, ring_key, thorough)?;
                layout.restate(&mut survey.health);
                Ok(Self { path, source, survey, ring_key, len })
            }
            survey => Ok(Self { path, survey: survey?, source, ring_key: None, len }),
        }
    }

    /// Whether this file goes on where `before` ends, apart from a frame that lies across both.
    pub fn follows(&self, before: &Self) -> bool {
        let (Some([_, last]), Some([first, _]), None) =
            (&before.survey.ends, &self.survey.ends, self.ring_key.or(before.ring_key))
        else {
            return false;
        };
        first.key == last.key
            && first.head.boot >= last.head.boot
            && matches!(first.head.position.checked_sub(last.head.position), Some(1 | 2))
    }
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
    /// The rows that the writer had no room for.
    pub lost_rows: u64,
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
                        lost_rows: 0,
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
                stream.lost_rows = stream.lost_rows.saturating_add(tally.lost);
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
