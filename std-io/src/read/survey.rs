//! The first pass through a file: its schemas, their sizes, and its health.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Block, Content, Header, StreamSchema};
use siltlog_core::frame::Key;
use siltlog_core::scanner::Gap;

use super::source::Source;
use super::walk::{Item, Place, Walk};
use super::{Health, Incident, Intact, RowRange};
use crate::{Error, Result};

type RowsBySchema = BTreeMap<SchemaId, Range<u64>>;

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
    pub(crate) fn of(header: &Header) -> Self {
        let metadata = header.metadata().map(|(key, value)| (key.into(), value.into())).collect();
        Self {
            device: header.identity.device.into(),
            generation: header.identity.generation,
            metadata,
        }
    }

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

/// A session, and a schema's number in it.
pub type SchemaId = (Session, u32);

/// A schema of one session and its blocks, which may come before any intact copy of it.
#[derive(Debug, Default)]
pub struct Tally {
    /// The stream's name, and the schema's bytes.
    pub declared: Option<(String, Vec<u8>)>,
    pub rows: u64,
    pub blocks: u64,
    pub bytes: u64,
    pub lost: u64,
    next_row: u64,
    missing: Vec<Range<u64>>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub logs: Vec<LogInfo>,
    pub sessions: BTreeMap<Session, SessionInfo>,
    pub schemas: BTreeMap<SchemaId, Tally>,
    pub health: Health,
    /// The first frame and the last.
    pub ends: Option<[Place; 2]>,
    /// The intact stretches, with the rows of each schema; and whether the last may grow.
    stretches: Vec<(Range<u64>, RowsBySchema)>,
    stretch_is_open: bool,
}

impl Survey {
    pub fn of(source: &Source, key: Option<Key>, thorough: bool) -> Result<Self> {
        let mut survey = Self::default();
        Walk::new(source, key, thorough).run(|item| {
            match item {
                Item::Gap(Gap::Padding, _) => {}
                Item::Gap(gap, bytes) => {
                    survey.stretch_is_open = false;
                    survey.health.incidents.push(Incident { gap, bytes });
                }
                Item::Frame(place, content) => survey.add(&place, content)?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if survey.sessions.is_empty() && key.is_none() {
            return Err(if survey.health.incidents.is_empty() && source.len() > 0 {
                Error::Blank
            } else {
                Error::NotALog { len: source.len() }
            });
        }
        let named = |(id, rows): (SchemaId, Range<u64>)| {
            Some(RowRange {
                stream: survey.schemas[&id].declared.as_ref()?.0.clone(),
                boot: id.0.boot,
                rows,
            })
        };
        let missing = survey
            .schemas
            .iter()
            .flat_map(|(&id, tally)| tally.missing.iter().map(move |rows| (id, rows.clone())));
        survey.health.missing_rows = missing.filter_map(named).collect();
        survey.health.intact = survey
            .stretches
            .drain(..)
            .map(|(bytes, rows)| Intact {
                bytes,
                rows: rows.into_iter().filter_map(named).collect(),
            })
            .collect();
        survey.health.lost_rows =
            survey.schemas.values().map(|tally| tally.lost).fold(0, u64::saturating_add);
        survey.health.orphaned_rows = survey
            .schemas
            .values()
            .filter(|tally| tally.declared.is_none())
            .map(|tally| tally.rows)
            .sum();
        Ok(survey)
    }

    fn add(&mut self, place: &Place, content: Content) -> Result<()> {
        let session = place.session();
        let is_new = self.sessions.last_key_value().is_none_or(|(last, _)| *last != session);
        if is_new {
            self.sessions.insert(session, SessionInfo::default());
        }
        if !std::mem::replace(&mut self.stretch_is_open, true) || is_new {
            self.stretches.push((place.bytes.clone(), BTreeMap::new()));
        }
        self.stretches.last_mut().expect("there is one now").0.end = place.bytes.end;
        self.ends.get_or_insert_with(|| [place.clone(), place.clone()])[1] = place.clone();
        self.health.finished = matches!(content, Content::Tail);

        match content {
            Content::Header(header) => self.add_header(session, header),
            Content::Schema(found) => {
                self.tally(place, found.number).declare(found, place.bytes.start)?
            }
            Content::Block(block) => self.add_block(place, &block),
            Content::Directory(paged) => self.add_block(place, &paged.block),
            Content::Piece(piece) => {
                self.tally(place, piece.schema).bytes += place.bytes.end - place.bytes.start
            }
            Content::Loss(loss) => self.tally(place, loss.schema).lost = loss.rows,
            Content::Tail | Content::Unknown => {}
        }
        Ok(())
    }

    fn tally(&mut self, place: &Place, schema: u32) -> &mut Tally {
        self.schemas.entry((place.session(), schema)).or_default()
    }

    fn add_block(&mut self, place: &Place, block: &Block) {
        let (tally, rows) =
            (self.tally(place, block.schema), block.first_row..block.first_row + block.rows as u64);
        if rows.start > tally.next_row {
            tally.missing.push(tally.next_row..rows.start);
        }
        (tally.next_row, tally.rows, tally.blocks) =
            (rows.end, tally.rows + block.rows as u64, tally.blocks + 1);
        tally.bytes += place.bytes.end - place.bytes.start;
        if let Some((_, stretch)) = self.stretches.last_mut() {
            stretch.entry((place.session(), block.schema)).or_insert(rows.clone()).end = rows.end;
        }
    }

    fn add_header(&mut self, session: Session, header: Header) {
        let info = self.sessions.entry(session).or_default();
        if info.device.replace(header.identity.device.into()).is_some() {
            return;
        }
        info.surviving_clocks = header.surviving_clocks().map(Into::into).collect();
        let log = LogInfo::of(&header);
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
}
