//! The first pass through a file: its schemas, their sizes, and its health.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Block, Content, Header, StreamSchema};
use siltlog_core::scanner::Gap;

use super::source::Source;
use super::walk::{Item, Place, Walk};
use super::{Health, Incident, MissingRows};
use crate::{Error, Result};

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

impl LogInfo {
    /// The device's name or, if that is not printable, its bytes in hex.
    pub fn device_name(&self) -> String {
        let name =
            str::from_utf8(&self.device).ok().filter(|name| !name.contains(char::is_control));
        name.map_or_else(
            || self.device.iter().map(|byte| format!("{byte:02x}")).collect(),
            Into::into,
        )
    }
}

/// One boot of one of a file's logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Session {
    pub log: usize,
    pub boot: u32,
}

/// What the header of a session says of it.
#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    pub device: Option<Vec<u8>>,
    pub surviving_clocks: Vec<String>,
}

/// A log within the file, and a schema's number in it.
pub type SchemaId = (usize, u32);

/// A schema of one log and its blocks, which may come before any intact copy of it.
#[derive(Debug, Default)]
pub struct Tally {
    /// The stream's name, and the schema's bytes.
    pub declared: Option<(String, Vec<u8>)>,
    pub rows: u64,
    pub blocks: u64,
    pub bytes: u64,
    boot: u32,
    next_row: u64,
    missing: Vec<(u32, Range<u64>)>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub logs: Vec<LogInfo>,
    pub sessions: BTreeMap<Session, SessionInfo>,
    pub schemas: BTreeMap<SchemaId, Tally>,
    pub health: Health,
}

impl Survey {
    pub fn of(source: &Source, thorough: bool) -> Result<Self> {
        let mut survey = Self::default();
        Walk::new(source, thorough).run(|item| {
            match item {
                Item::Gap(Gap::Padding, _) => {}
                Item::Gap(gap, bytes) => survey.health.incidents.push(Incident { gap, bytes }),
                Item::Frame(place, content) => survey.add(&place, content)?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if survey.sessions.is_empty() {
            return Err(Error::NotALog { len: source.len() });
        }
        for tally in survey.schemas.values_mut() {
            let Some((stream, _)) = &tally.declared else {
                survey.health.orphaned_rows += tally.rows;
                continue;
            };
            let missing = tally.missing.drain(..).map(|(boot, rows)| MissingRows {
                stream: stream.clone(),
                boot,
                rows,
            });
            survey.health.missing_rows.extend(missing);
        }
        Ok(survey)
    }

    fn add(&mut self, place: &Place, content: Content) -> Result<()> {
        let session = Session { log: place.log, boot: place.head.boot };
        let is_new = self.sessions.last_key_value().is_none_or(|(last, _)| *last != session);
        if is_new {
            self.sessions.insert(session, SessionInfo::default());
        }
        self.health.finished = matches!(content, Content::Tail);
        let len = place.bytes.end - place.bytes.start;
        match content {
            Content::Header(header) => self.add_header(session, header),
            Content::Schema(found) => {
                self.tally(place, found.number).declare(found, place.bytes.start)?
            }
            Content::Block(block) => self.tally(place, block.schema).add(session.boot, &block, len),
            Content::Directory(paged) => {
                self.tally(place, paged.block.schema).add(session.boot, &paged.block, len)
            }
            Content::Piece(piece) => self.tally(place, piece.schema).bytes += len,
            Content::Tail | Content::Unknown => {}
        }
        Ok(())
    }

    fn tally(&mut self, place: &Place, schema: u32) -> &mut Tally {
        self.schemas.entry((place.log, schema)).or_default()
    }

    fn add_header(&mut self, session: Session, header: Header) {
        let info = self.sessions.entry(session).or_default();
        if info.device.replace(header.identity.device.into()).is_some() {
            return;
        }
        info.surviving_clocks = header.surviving_clocks().map(Into::into).collect();
        let metadata = header.metadata().map(|(key, value)| (key.into(), value.into())).collect();
        let log = LogInfo {
            device: header.identity.device.into(),
            generation: header.identity.generation,
            metadata,
        };
        if self.logs.last() != Some(&log) {
            self.logs.push(log);
        }
    }
}

impl Tally {
    fn declare(
        &mut self,
        StreamSchema { number, name, schema }: StreamSchema,
        offset: u64,
    ) -> Result<()> {
        let known = self.declared.get_or_insert_with(|| (name.into(), schema.as_bytes().into()));
        if known.0 == name && known.1 == schema.as_bytes() {
            Ok(())
        } else {
            Err(Error::SchemaClash { offset, number })
        }
    }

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
