//! One file, as opening has found it.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use siltlog_core::content::ContentError;

use super::clock::Anchor;
use super::index::Node;
use super::source::Source;
use super::survey::{Declared, Origin, SchemaId, Survey, Tally};
use super::walk::Place;
use super::{Health, dump};
use crate::{Error, Result};

/// Consecutive rows of a schema that have one origin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub schema: SchemaId,
    pub rows: Range<u64>,
    pub origin: usize,
    /// The numbers that they had there. If these are more, the others were deleted.
    pub numbers: Range<u64>,
}

impl Span {
    pub fn has_holes(&self) -> bool {
        self.rows.end - self.rows.start != self.numbers.end - self.numbers.start
    }
}

#[derive(Debug)]
pub struct LogFile {
    pub path: Option<PathBuf>,
    /// If the file is a dump of a ring, this is its log in order.
    pub source: Source,
    pub len: u64,
    pub schemas: BTreeMap<SchemaId, Tally>,
    pub nodes: Vec<Node>,
    pub origins: Vec<Origin>,
    /// In the order of their schemas and rows.
    pub spans: Vec<Span>,
    /// A schema, an origin, and the rows that were lost there.
    pub losses: Vec<(SchemaId, usize, u64)>,
    /// Those whose rows or fields compacting has left out.
    pub anchors: Vec<Anchor>,
    /// Its blocks have a further column, of the number that each row had at its origin.
    pub is_compacted: bool,
    pub health: Health,
    /// The first frame and the last.
    pub ends: Option<[Place; 2]>,
}

impl LogFile {
    pub fn new(path: Option<PathBuf>, mut source: Source, thorough: bool) -> Result<Self> {
        let len = source.len();
        let survey = match Survey::of(&source, None, thorough) {
            Err(Error::Frame { cause: ContentError::Ring, .. }) => {
                let (log, layout) =
                    dump::unwind(&source.fetch(0..len)?).ok_or(Error::NotALog { len })?;
                source = Source::dump(source, log.len() as u64);
                let mut survey =
                    Survey::of(&Source::Memory(log.into()), Some(layout.key), thorough)?;
                layout.restate(&mut survey.health);
                survey.ends = None;
                survey
            }
            survey => survey?,
        };
        let Survey { sessions, schemas, nodes, health, ends, .. } = survey;
        let (sessions, origins): (Vec<_>, Vec<_>) = sessions.into_iter().unzip();
        let origin = |id: SchemaId| sessions.partition_point(|session| *session < id.0);

        let parts = nodes.iter().flat_map(|node| {
            node.parts.iter().map(|part| {
                ((node.context.session, part.schema), part.first_row..part.first_row + part.rows)
            })
        });
        let mut spans: Vec<_> = parts
            .map(|(schema, rows)| Span {
                schema,
                origin: origin(schema),
                numbers: rows.clone(),
                rows,
            })
            .collect();
        spans.sort_by_key(|span| (span.schema, span.rows.start));
        spans.dedup_by(|next, span| {
            let joins = next.schema == span.schema && next.rows.start <= span.rows.end;
            if joins {
                span.rows.end = next.rows.end.max(span.rows.end);
                span.numbers = span.rows.clone();
            }
            joins
        });
        spans.shrink_to_fit();
        let losses = schemas
            .iter()
            .filter(|(_, tally)| tally.lost > 0)
            .map(|(&id, tally)| (id, origin(id), tally.lost))
            .collect();
        let mut file = Self {
            path,
            source,
            len,
            schemas,
            nodes,
            origins,
            spans,
            losses,
            anchors: Vec::new(),
            is_compacted: false,
            health,
            ends,
        }
        .with_provenance()?;
        file.health.lost_rows = file.losses.iter().map(|loss| loss.2).fold(0, u64::saturating_add);
        Ok(file)
    }

    /// Has it use the copies of its schemas that other files have.
    pub fn share_schemas(&mut self, known: &mut HashSet<Declared>) {
        for declared in self.schemas.values_mut().filter_map(|tally| tally.declared.as_mut()) {
            match known.get(declared) {
                Some(shared) => *declared = shared.clone(),
                None => _ = known.insert(declared.clone()),
            }
        }
    }

    /// The spans that some stored rows lie in, each with its index and its share of them.
    pub fn spans_of(
        &self,
        schema: SchemaId,
        rows: Range<u64>,
    ) -> impl Iterator<Item = (usize, Range<u64>)> {
        let first =
            self.spans.partition_point(|span| (span.schema, span.rows.end) <= (schema, rows.start));
        let spans = (first..)
            .zip(&self.spans[first..])
            .take_while(move |(_, span)| span.schema == schema && span.rows.start < rows.end);
        spans
            .map(move |(index, span)| {
                (index, span.rows.start.max(rows.start)..span.rows.end.min(rows.end))
            })
            .filter(|(_, rows)| !rows.is_empty())
    }

    /// Whether this file goes on where `before` ends, apart from a frame that lies across both.
    pub fn follows(&self, before: &Self) -> bool {
        let (Some([_, last]), Some([first, _])) = (&before.ends, &self.ends) else { return false };
        first.key == last.key
            && first.head.boot >= last.head.boot
            && matches!(first.head.position.checked_sub(last.head.position), Some(1 | 2))
    }
}
