//! The first pass through a log: its streams, their sizes, and its health.

use std::collections::{BTreeMap, HashMap};
use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Block, Content, StreamSchema};
use siltlog_core::scanner::Gap;
use siltlog_core::schema::Column;

use super::source::{Item, Source, Walk};
use super::{Health, Incident, MissingRows};
use crate::{Error, Result, Tree};

/// What a log's header says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogInfo {
    /// The device's name or serial number.
    pub device: Vec<u8>,
    /// Which of the device's logs this is.
    pub generation: u32,
    /// The writer's keys and values.
    pub metadata: Vec<(String, String)>,
}

/// A stream of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its name.
    pub name: String,
    /// Its fields.
    pub schema: Tree,
    /// The rows that can be read.
    pub rows: u64,
    /// The blocks that hold them.
    pub blocks: u64,
    /// The bytes that those take.
    pub bytes: u64,
    pub(super) columns: Vec<Column>,
}

/// A log within the file, and a schema's number in it.
pub type SchemaId = (usize, u32);

#[derive(Debug, Default)]
pub struct Survey {
    pub logs: Vec<LogInfo>,
    pub streams: Vec<StreamInfo>,
    pub health: Health,
    /// The stream of each schema.
    pub schemas: BTreeMap<SchemaId, usize>,
}

/// The blocks of one schema, which may come before any intact copy of it.
#[derive(Default)]
struct Tally {
    rows: u64,
    blocks: u64,
    bytes: u64,
    boot: u32,
    next_row: u64,
    missing: Vec<(u32, Range<u64>)>,
}

impl Tally {
    fn add(&mut self, boot: u32, block: &Block, bytes: u64) {
        if self.boot != boot {
            (self.boot, self.next_row) = (boot, 0);
        }
        if block.first_row > self.next_row {
            self.missing.push((boot, self.next_row..block.first_row));
        }
        self.next_row = block.first_row + block.rows as u64;
        (self.rows, self.blocks, self.bytes) =
            (self.rows + block.rows as u64, self.blocks + 1, self.bytes + bytes);
    }
}

impl Survey {
    pub fn of(source: &Source) -> Result<Self> {
        let mut survey = Self::default();
        let mut tallies = BTreeMap::<SchemaId, Tally>::new();
        let mut known = HashMap::<String, (usize, Vec<u8>)>::new();
        let (mut any_frame, mut last_header) = (false, None);
        Walk::new(source).run(|item| {
            match item {
                Item::Gap(Gap::Padding, _) => {}
                Item::Gap(gap, bytes) => survey.health.incidents.push(Incident { gap, bytes }),
                Item::Frame { bytes, head, log, content } => {
                    (any_frame, survey.health.finished) = (true, matches!(content, Content::Tail));
                    match content {
                        Content::Header(header) if last_header.replace(log) != Some(log) => {
                            survey.logs.push(LogInfo {
                                device: header.identity.device.into(),
                                generation: header.identity.generation,
                                metadata: header
                                    .metadata()
                                    .map(|(key, value)| (key.into(), value.into()))
                                    .collect(),
                            })
                        }
                        Content::Schema(found) => {
                            survey.add_schema(bytes.start, log, found, &mut known)?
                        }
                        Content::Block(block) => tallies
                            .entry((log, block.schema))
                            .or_default()
                            .add(head.boot, &block, bytes.end - bytes.start),
                        _ => {}
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if !any_frame {
            return Err(Error::NotALog { len: source.len() });
        }

        for (id, tally) in tallies {
            let Some(&stream) = survey.schemas.get(&id) else {
                survey.health.orphaned_rows += tally.rows;
                continue;
            };
            let stream = &mut survey.streams[stream];
            stream.rows += tally.rows;
            stream.blocks += tally.blocks;
            stream.bytes += tally.bytes;
            let missing = tally.missing.into_iter().map(|(boot, rows)| MissingRows {
                stream: stream.name.clone(),
                boot,
                rows,
            });
            survey.health.missing_rows.extend(missing);
        }
        Ok(survey)
    }

    fn add_schema(
        &mut self,
        offset: u64,
        log: usize,
        found: StreamSchema,
        known: &mut HashMap<String, (usize, Vec<u8>)>,
    ) -> Result<()> {
        let StreamSchema { number, name, schema } = found;
        let (stream, bytes) = known.entry(name.into()).or_insert_with(|| {
            let columns = schema.columns().collect();
            self.streams.push(StreamInfo {
                name: name.into(),
                schema: Tree::of(schema),
                rows: 0,
                blocks: 0,
                bytes: 0,
                columns,
            });
            (self.streams.len() - 1, schema.as_bytes().into())
        });
        if bytes == schema.as_bytes()
            && self.schemas.entry((log, number)).or_insert(*stream) == stream
        {
            Ok(())
        } else {
            Err(Error::SchemaClash { offset, number })
        }
    }
}
