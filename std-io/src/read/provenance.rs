//! What a compacted log says of where its rows came from: three streams, and a column in each other.

use std::sync::Arc;

use siltlog_core::Record;
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::record::{FromLeaves, Row};
use siltlog_core::schema::{LeafType, Schema, Shape};

use super::clock::Anchor;
use super::file::{LogFile, Span};
use super::{LogInfo, Origin, Reader};
use crate::{Result, Tree};

pub const ORIGINS: &str = "_silt.origins";
pub const RUNS: &str = "_silt.runs";
pub const ANCHORS: &str = "_silt.anchors";
const STREAMS: [&str; 3] = [ORIGINS, RUNS, ANCHORS];
const NUMBER: &str = "_silt.row";

/// A row of [`ORIGINS`].
#[derive(Record)]
pub struct StoredOrigin {
    log: Option<StoredLog>,
    boot: u32,
    surviving_clocks: Vec<String>,
}

#[derive(Record)]
struct StoredLog {
    device: Vec<u8>,
    generation: u32,
    metadata: Vec<(String, String)>,
}

impl From<&Origin> for StoredOrigin {
    fn from(Origin { log, boot, surviving_clocks }: &Origin) -> Self {
        let log = log.as_deref().cloned().map(|LogInfo { device, generation, metadata }| {
            StoredLog { device, generation, metadata }
        });
        Self { log, boot: *boot, surviving_clocks: surviving_clocks.clone() }
    }
}

/// A row of [`RUNS`]: the next rows of a schema, which stand for some numbers of an origin.
#[derive(Record, Clone, Copy, Default)]
pub struct Run {
    pub schema: u32,
    pub rows: u64,
    pub origin: u32,
    pub first_number: u64,
    pub numbers: u64,
    /// The rows that the origin had no room for.
    pub lost: u64,
}

/// The field that ends each schema.
pub fn number_field() -> Tree {
    Tree::new(NUMBER, Shape::Leaf(LeafType::Number(NumberType::U64)))
}

/// All the rows of a stream, unless some are lost.
fn whole<T: Record + Row<T> + for<'a> FromLeaves<'a>>(
    reader: &Reader,
    name: &str,
) -> Result<Option<Vec<T>>> {
    let Ok(stream) = reader.stream(name) else { return Ok(None) };
    let rows: Vec<T> = reader.scan(name)?.skip_damaged().rows()?.collect::<Result<_>>()?;
    Ok((rows.len() as u64 == stream.rows
        && reader.health().missing_rows.iter().all(|rows| rows.stream != name))
    .then_some(rows))
}

impl LogFile {
    /// The file as its sources had it, if it is a compacted one. If its provenance is not intact, that
    /// is damage, and its streams are read as they are stored.
    pub(super) fn with_provenance(self) -> Result<Self> {
        if !self
            .schemas
            .values()
            .filter_map(|tally| tally.declared.as_ref())
            .any(|declared| STREAMS.contains(&declared.0.as_str()))
        {
            return Ok(self);
        }
        let reader = Reader::of_file(self)?;
        let stored =
            whole(&reader, ORIGINS)?.zip(whole(&reader, RUNS)?).zip(whole(&reader, ANCHORS)?);
        let catalog = Arc::into_inner(reader.catalog).expect("the scans have ended");
        let mut file =
            catalog.files.into_iter().find_map(Arc::into_inner).expect("only the catalog had it");
        file.health.lost_provenance = stored
            .and_then(|((origins, runs), anchors)| file.adopt(origins, runs, anchors))
            .is_none();
        Ok(file)
    }

    fn adopt(
        &mut self,
        origins: Vec<StoredOrigin>,
        mut runs: Vec<Run>,
        anchors: Vec<Anchor>,
    ) -> Option<()> {
        (self.origins.len() == 1
            && anchors.iter().all(|anchor| (anchor.origin as usize) < origins.len()))
        .then_some(())?;
        let mut stripped = Vec::new();
        for (&id, declared) in self
            .schemas
            .iter()
            .filter_map(|(id, tally)| Some((id, tally.declared.as_ref()?)))
            .filter(|(_, declared)| !STREAMS.contains(&declared.0.as_str()))
        {
            let mut fields = Tree::of(Schema::parse(&declared.1).ok()?).children;
            fields.pop().filter(|last| *last == number_field())?;
            stripped.push((
                id,
                Arc::new((declared.0.clone(), Tree::structure("", fields).encode().ok()?)),
            ));
        }
        let (session, mut spans, mut losses) =
            (self.schemas.first_key_value()?.0.0, Vec::<Span>::new(), Vec::new());
        runs.sort_by_key(|run| run.schema);
        for run in runs {
            let (schema, origin) = (
                (session, run.schema),
                Some(run.origin as usize).filter(|&origin| origin < origins.len())?,
            );
            let start =
                spans.last().filter(|last| last.schema == schema).map_or(0, |last| last.rows.end);
            let span = Span {
                schema,
                rows: start..start.checked_add(run.rows)?,
                origin,
                numbers: run.first_number..run.first_number.checked_add(run.numbers)?,
            };
            spans.extend((run.numbers > 0).then_some(span));
            losses.extend((run.lost > 0).then_some((schema, origin, run.lost)));
        }
        let is_told = |id, rows: u64| {
            spans.iter().rfind(|span| span.schema == id).map_or(0, |span| span.rows.end) >= rows
        };
        stripped.iter().all(|(id, _)| is_told(*id, self.schemas[id].rows)).then_some(())?;

        self.schemas.retain(|id, _| stripped.binary_search_by_key(id, |own| own.0).is_ok());
        self.schemas
            .values_mut()
            .zip(stripped)
            .for_each(|(tally, (_, declared))| tally.declared = Some(declared));
        let origin = |StoredOrigin { log, boot, surviving_clocks }| Origin {
            log: log.map(|StoredLog { device, generation, metadata }| {
                LogInfo { device, generation, metadata }.into()
            }),
            boot,
            surviving_clocks,
        };
        (self.origins, self.spans, self.losses) =
            (origins.into_iter().map(origin).collect(), spans, losses);
        (self.is_compacted, self.ends, self.anchors) = (true, None, anchors);
        Some(())
    }
}
