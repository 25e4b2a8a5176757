//! Parts of a scan that can be sent to other machines.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use siltlog_core::content::{Part, Ranks};
use siltlog_core::frame::Key;
use siltlog_core::schema::Schema;

use super::clock::Anchors;
use super::file::{LogFile, Span};
use super::index::{Context, Node};
use super::overlap::{Distinct, Kept};
use super::survey::{Declared, SchemaId, Session, Tally};
use super::{Catalog, Health, Origin, Scan, Source, TimeColumn};
use crate::store::Entry;
use crate::{Error, Result};

/// The rows of one stream whose blocks start in a range of bytes, with all that is needed to read them:
/// where they are, their schemas and their anchors. Opening it reads nothing.
#[derive(Clone, Debug)]
pub struct Split(Contents);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Contents {
    versions: Vec<Declared>,
    files: Vec<SplitFile>,
    /// Counted through those.
    bytes: Range<u64>,
    kept: Vec<Kept>,
    anchors: Arc<Anchors>,
    skip_damaged: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SplitFile {
    path: Option<PathBuf>,
    entries: Vec<Entry>,
    /// The length of its log, if it is a dump.
    unwound_len: Option<u64>,
    is_compacted: bool,
    is_overwritten: bool,
    /// Each schema's version.
    schemas: Vec<(SchemaId, usize)>,
    origins: Vec<Origin>,
    spans: Vec<Span>,
    nodes: Vec<SplitNode>,
}

/// A [`Node`] in types that can be serialised.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct SplitNode {
    context: (Session, u32, u64),
    bytes: Range<u64>,
    leaf: Option<[u32; 2]>,
    parts: Vec<SplitPart>,
}

type SplitPart = (u32, u64, u64, Option<(u32, u64, u64)>, [bool; 2]);

impl From<&Node> for SplitNode {
    fn from(Node { context, bytes, leaf, parts }: &Node) -> Self {
        let part = |part: &Part| {
            (
                part.schema,
                part.first_row,
                part.rows,
                part.keys.map(|(column, ranks)| (column, ranks.least, ranks.most)),
                [part.has_pages, part.is_several],
            )
        };
        Self {
            context: (context.session, context.key.0, context.start),
            bytes: bytes.clone(),
            leaf: *leaf,
            parts: parts.iter().map(part).collect(),
        }
    }
}

impl From<SplitNode> for Node {
    fn from(SplitNode { context: (session, key, start), bytes, leaf, parts }: SplitNode) -> Self {
        let part = |(schema, first_row, rows, keys, [has_pages, is_several]): SplitPart| Part {
            schema,
            first_row,
            rows,
            keys: keys.map(|(column, least, most)| (column, Ranks { least, most })),
            has_pages,
            is_several,
        };
        Self {
            context: Context { session, key: Key(key), start },
            bytes,
            leaf,
            parts: parts.into_iter().map(part).collect(),
        }
    }
}

impl Scan {
    /// Cuts the stream into splits of about so many bytes of the files: a large file into many, and small
    /// ones together. Between them they have each row once, in order. Of the scan's options they keep
    /// only [`skip_damaged`](Self::skip_damaged), and they cannot be made of logs in memory.
    pub fn splits(&self, len: u64) -> Result<Vec<Split>> {
        let whole = Scan {
            skip_damaged: self.skip_damaged,
            ..Scan::new(self.catalog.clone(), self.stream)
        };
        whole.check_health()?;
        let (catalog, anchors, kept) =
            (&self.catalog, Anchors::of(&whole)?, whole.kept()?.collect::<Vec<_>>());
        let times: Vec<_> = self.stream().versions.iter().flat_map(TimeColumn::of_rows).collect();
        let starts: Vec<_> = catalog
            .files
            .iter()
            .scan(0, |end, file| Some(std::mem::replace(end, *end + file.source.len())))
            .collect();

        let mut splits = Vec::new();
        for start in (0..self.byte_len()).step_by(len.clamp(1, usize::MAX as u64) as usize) {
            let (end, first) =
                (start.saturating_add(len.max(1)), starts.partition_point(|&own| own <= start) - 1);
            let mut split = Contents {
                versions: self.stream().declared.clone(),
                files: Vec::new(),
                bytes: start - starts[first]..end - starts[first],
                kept: Vec::new(),
                anchors: Arc::default(),
                skip_damaged: self.skip_damaged,
            };
            let mut places = Vec::new();
            for file in (first..starts.len()).take_while(|&file| starts[file] < end) {
                let own = &kept[kept.partition_point(|kept| kept.file < file)
                    ..kept.partition_point(|kept| kept.file <= file)];
                let origins = split.add(
                    catalog,
                    self.stream,
                    file,
                    start.saturating_sub(starts[file])..end - starts[file],
                    own,
                )?;
                places.extend(
                    origins
                        .into_iter()
                        .enumerate()
                        .map(|(new, old)| [(file, old), (file - first, new)]),
                );
            }
            split.anchors = anchors.only(&times, &places).into();
            splits.extend((!split.kept.is_empty()).then_some(Split(split)));
        }
        Ok(splits)
    }
}

impl Contents {
    /// Adds what it needs of some bytes of a file, and returns the origins that it has kept.
    fn add(
        &mut self,
        catalog: &Catalog,
        stream: usize,
        file: usize,
        bytes: Range<u64>,
        kept: &[&Kept],
    ) -> Result<Vec<usize>> {
        let (log, versions) = (&catalog.files[file], &catalog.versions[file]);
        let version =
            |id: SchemaId| versions.get(&id).filter(|found| found.0 == stream).map(|found| found.1);
        let (mut nodes, mut spans) = (Vec::new(), BTreeSet::new());
        for node in log.nodes[log.nodes.partition_point(|node| node.bytes.end <= bytes.start)..]
            .iter()
            .take_while(|node| node.bytes.start < bytes.end)
        {
            let own = node
                .parts
                .iter()
                .filter(|part| version((node.context.session, part.schema)).is_some());
            let own: Vec<_> = own
                .flat_map(|part| {
                    log.spans_of(
                        (node.context.session, part.schema),
                        part.first_row..part.first_row + part.rows,
                    )
                })
                .collect();
            nodes.extend((!own.is_empty()).then(|| node.into()));
            spans.extend(own.into_iter().map(|(span, _)| span));
        }
        let spans = Vec::from_iter(spans);
        let origins = Vec::from_iter(
            spans.iter().map(|&span| log.spans[span].origin).collect::<BTreeSet<_>>(),
        );
        self.kept.extend(kept.iter().filter_map(|kept| {
            Some(Kept {
                file: self.files.len(),
                span: spans.binary_search(&kept.span).ok()?,
                rows: kept.rows.clone(),
            })
        }));
        self.files.push(SplitFile {
            path: log.path.clone(),
            entries: log.source.entries().ok_or(Error::InMemory)?,
            unwound_len: matches!(log.source, Source::Dump(_)).then(|| log.source.len()),
            is_compacted: log.is_compacted,
            is_overwritten: log.health.overwritten,
            schemas: Vec::from_iter(
                spans
                    .iter()
                    .map(|&span| log.spans[span].schema)
                    .filter_map(|id| Some((id, version(id)?)))
                    .collect::<BTreeSet<_>>(),
            ),
            origins: origins.iter().map(|&origin| log.origins[origin].clone()).collect(),
            spans: spans
                .iter()
                .map(|&span| Span {
                    origin: origins.partition_point(|&own| own < log.spans[span].origin),
                    ..log.spans[span].clone()
                })
                .collect(),
            nodes,
        });
        Ok(origins)
    }
}

impl Split {
    /// The files that it reads.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.files.iter().flat_map(|file| &file.entries).map(|entry| entry.path.as_path())
    }

    /// Its bytes, which only the same version of siltlog can read.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = postcard::to_extend(&(env!("CARGO_PKG_VERSION"), &self.0), Vec::new())
            .map_err(|_| Error::BadSplit)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// The split that has these bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (bytes, _) = bytes
            .split_last_chunk()
            .filter(|(bytes, check)| crc32fast::hash(bytes).to_le_bytes() == **check)
            .ok_or(Error::BadSplit)?;
        let (_, split): (&str, _) = postcard::from_bytes(bytes)
            .ok()
            .filter(|(version, _)| *version == env!("CARGO_PKG_VERSION"))
            .ok_or(Error::BadSplit)?;
        Ok(Self(split))
    }

    /// Starts to describe a read of its rows. They have the schema that all of the stream has.
    pub fn scan(self) -> Result<Scan> {
        let Contents { versions, files, bytes, kept, anchors, skip_damaged } = self.0;
        versions.iter().try_for_each(|declared| Schema::parse(&declared.1).map(drop))?;
        let files = files.into_iter().map(|file| {
            let stored = Source::chain(file.entries.into_iter().map(Source::of));
            let (len, stored) = (
                stored.len(),
                if let Source::Chain(parts) = &stored
                    && let [(_, only)] = &parts[..]
                {
                    only.clone()
                } else {
                    stored
                },
            );
            Arc::new(LogFile {
                path: file.path,
                source: file.unwound_len.map_or(stored.clone(), |len| Source::dump(stored, len)),
                len,
                schemas: file
                    .schemas
                    .into_iter()
                    .map(|(id, version)| (id, Tally::of(versions[version].clone())))
                    .collect(),
                nodes: file.nodes.into_iter().map(Node::from).collect(),
                origins: file.origins,
                spans: file.spans,
                losses: Vec::new(),
                anchors: Vec::new(),
                is_compacted: file.is_compacted,
                health: Health { overwritten: file.is_overwritten, ..Health::default() },
                ends: None,
            })
        });
        let mut catalog = Catalog::new(files.collect(), &versions);
        (catalog.distinct, catalog.anchors) =
            (vec![Distinct { kept, ..Distinct::default() }.into()], anchors.into());
        Ok(Scan { skip_damaged, ..Scan::new(catalog.into(), 0) }.byte_range(bytes))
    }
}
