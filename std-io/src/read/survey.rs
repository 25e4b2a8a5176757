//! The first pass through a file: its schemas, where its rows are, and its health. It jumps over
//! what an index covers, unless it is to be thorough.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use siltlog_core::content::{Block, Content, Header, Part, StreamSchema};
use siltlog_core::frame::{Key, Kind};
use siltlog_core::scanner::Gap;

use super::index::{self, Context, Node, Root};
use super::source::Source;
use super::walk::{Item, Place, Walk};
use super::{Health, Incident, Intact, RowRange};
use crate::{Error, Result};

/// A node ends with the first block past this length.
const NODE_LEN: u64 = 128 << 10;
/// Enough for the usual header and schemas.
const HEAD_LEN: u64 = 4 << 10;

type RowsBySchema = BTreeMap<SchemaId, Range<u64>>;

/// What a log's header says.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Session {
    pub log: usize,
    pub boot: u32,
}

/// The boot of a device's log that some rows were first written in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// Unless no header survives.
    pub log: Option<Arc<LogInfo>>,
    pub boot: u32,
    pub surviving_clocks: Vec<String>,
}

/// A stream's name, and the bytes of a schema.
pub type Declared = Arc<(String, Vec<u8>)>;

/// A session, and a schema's number in it.
pub type SchemaId = (Session, u32);

/// A schema of one session and its blocks, which may come before any intact copy of it.
#[derive(Debug, Default)]
pub struct Tally {
    pub declared: Option<Declared>,
    pub rows: u64,
    pub blocks: u64,
    pub bytes: u64,
    pub lost: u64,
    /// The column that the index has keys of.
    pub key: Option<usize>,
    next_row: u64,
    missing: Vec<Range<u64>>,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub sessions: BTreeMap<Session, Origin>,
    pub schemas: BTreeMap<SchemaId, Tally>,
    pub nodes: Vec<Node>,
    pub health: Health,
    /// The first frame and the last.
    pub ends: Option<[Place; 2]>,
    /// If it is thorough: the intact stretches, with the rows of each schema.
    stretches: Option<Vec<(Range<u64>, RowsBySchema)>>,
    /// That of the last frame, unless something else has come since.
    context: Option<Context>,
    session_start: u64,
    /// Where the next node starts, and whether that is the last of `nodes`.
    node_start: u64,
    is_node_open: bool,
    /// The first frame of a block that has several.
    block_start: Option<u64>,
}

impl Survey {
    pub fn of(source: &Source, key: Option<Key>, thorough: bool) -> Result<Self> {
        let (mut survey, mut walk) = (
            Self { stretches: thorough.then(Vec::new), ..Self::default() },
            Walk::new(source, key, thorough),
        );
        let mut roots = (thorough || key.is_some()).then(Vec::<Root>::new);
        walk.window.expect(HEAD_LEN);
        while !walk.run(|item| survey.visit(item, roots.as_mut()))? {
            let (context, offset) = survey
                .context
                .zip(survey.ends.as_ref().map(|ends| ends[1].bytes.end))
                .expect("only a frame stops the walk");
            let roots = match &mut roots {
                Some(roots) => roots,
                None => roots.insert(index::roots(source, context, &mut walk.window)?),
            };
            if let Some(root) = roots.pop_if(|root| root.bytes.start == offset)
                && root.nodes[0].context.key == context.key
                && walk.jump(root.ends[0], root.ends[1], root.bytes.end - offset)
            {
                walk.window.expect(HEAD_LEN);
                survey.add_root(root, context);
            }
        }
        survey.fill_in_origins();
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
            .take()
            .into_iter()
            .flatten()
            .map(|(bytes, rows)| Intact {
                bytes,
                rows: rows.into_iter().filter_map(named).collect(),
            })
            .collect();
        survey.health.orphaned_rows = survey
            .schemas
            .values()
            .filter(|tally| tally.declared.is_none())
            .map(|tally| tally.rows)
            .fold(0, u64::saturating_add);
        Ok(survey)
    }

    /// Breaks after the first frame, and where the next root starts.
    fn visit(&mut self, item: Item, roots: Option<&mut Vec<Root>>) -> Result<ControlFlow<()>> {
        match item {
            Item::Gap(Gap::Padding, _) => {}
            Item::Gap(gap, bytes) => {
                self.context = None;
                self.health.incidents.push(Incident { gap, bytes });
            }
            Item::Frame(place, content) => {
                self.add(&place, content)?;
                let Some(roots) = roots else { return Ok(ControlFlow::Break(())) };
                while roots.pop_if(|root| root.bytes.start < place.bytes.end).is_some() {}
                if roots.last().is_some_and(|root| root.bytes.start == place.bytes.end) {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn add(&mut self, place: &Place, content: Content) -> Result<()> {
        let session = place.session();
        if self.sessions.last_key_value().is_none_or(|(last, _)| *last != session) {
            self.sessions.insert(
                session,
                Origin { log: None, boot: session.boot, surviving_clocks: Vec::new() },
            );
            self.session_start = place.bytes.start;
        }
        let context = Context { session, key: place.key, start: self.session_start };
        if self.context.replace(context) != Some(context) {
            self.stretches
                .iter_mut()
                .for_each(|stretches| stretches.push((place.bytes.clone(), BTreeMap::new())));
            (self.node_start, self.is_node_open, self.block_start) =
                (place.bytes.start, false, None);
        }
        if let Some([.., (bytes, _)]) = self.stretches.as_deref_mut() {
            bytes.end = place.bytes.end;
        }
        self.ends.get_or_insert_with(|| [place.clone(), place.clone()])[1] = place.clone();
        self.health.finished = matches!(content, Content::Tail);
        let block_start = self.block_start.take().unwrap_or(place.bytes.start);
        if matches!(place.head.kind, Kind::STATISTICS | Kind::BLOOM | Kind::PAGE) {
            self.block_start = Some(block_start);
        }

        let len = place.bytes.end - place.bytes.start;
        match content {
            Content::Header(header) => self.add_header(session, header),
            Content::Schema(found) => {
                self.tally(place, found.number).declare(found, place.bytes.start)?
            }
            Content::Block(block) => self.add_block(place, context, &block, None),
            Content::Directory(paged) => {
                self.add_block(place, context, &paged.block, Some(block_start))
            }
            Content::Piece(piece) => self.tally(place, piece.schema).bytes += len,
            Content::Statistics(statistics) => self.tally(place, statistics.schema).bytes += len,
            Content::Bloom(bloom) => {
                let tally = self.tally(place, bloom.schema);
                (tally.bytes, tally.key) = (tally.bytes + len, Some(bloom.column));
            }
            Content::Loss(loss) => self.tally(place, loss.schema).lost = loss.rows,
            Content::Index(_) | Content::Tail | Content::Unknown => {}
        }
        Ok(())
    }

    fn add_root(&mut self, Root { bytes, nodes, .. }: Root, context: Context) {
        for part in nodes.iter().flat_map(|node| &node.parts) {
            let tally = self.schemas.entry((context.session, part.schema)).or_default();
            tally.add_rows(part.first_row..part.first_row + part.rows);
            tally.key = tally.key.or(part.keys.map(|(column, _)| column as usize));
        }
        self.nodes.extend(nodes.into_iter().map(|node| Node { context, ..node }));
        (self.node_start, self.is_node_open, self.block_start) = (bytes.end, false, None);
        self.health.unchecked_bytes += bytes.end - bytes.start;
    }

    /// A boot that has lost its header is of the same device as the others of its log.
    fn fill_in_origins(&mut self) {
        let known: BTreeMap<_, _> = self
            .sessions
            .iter()
            .filter_map(|(session, origin)| Some((session.log, origin.log.clone()?)))
            .collect();
        for (session, origin) in self.sessions.iter_mut().filter(|(_, origin)| origin.log.is_none())
        {
            origin.log = known
                .get(&session.log)
                .map(|log| Arc::new(LogInfo { metadata: Vec::new(), ..LogInfo::clone(log) }));
        }
    }

    fn tally(&mut self, place: &Place, schema: u32) -> &mut Tally {
        self.schemas.entry((place.session(), schema)).or_default()
    }

    /// `first_frame` is given for a block in pages.
    fn add_block(
        &mut self,
        place: &Place,
        context: Context,
        block: &Block,
        first_frame: Option<u64>,
    ) {
        let (tally, rows) =
            (self.tally(place, block.schema), block.first_row..block.first_row + block.rows as u64);
        let is_next = tally.next_row == rows.start;
        tally.add_rows(rows.clone());
        (tally.blocks, tally.bytes) =
            (tally.blocks + 1, tally.bytes + place.bytes.end - place.bytes.start);
        if let Some([.., (_, stretch)]) = self.stretches.as_deref_mut() {
            stretch.entry((place.session(), block.schema)).or_insert(rows.clone()).end = rows.end;
        }

        if !(self.is_node_open && is_next) {
            self.nodes.push(Node {
                context,
                bytes: self.node_start..self.node_start,
                leaf: None,
                parts: Vec::new(),
            });
        }
        let node = self.nodes.last_mut().expect("there is one now");
        let part = Part {
            schema: block.schema,
            first_row: rows.start,
            rows: block.rows as u64,
            keys: None,
            has_pages: first_frame.is_some(),
            is_several: false,
        };
        match node.parts.iter_mut().find(|own| own.schema == part.schema) {
            Some(own) => *own = own.join(part),
            None => node.parts.push(part),
        }
        let back = first_frame.and_then(|first| {
            Some([
                (place.bytes.end - first).try_into().ok()?,
                (place.bytes.end - place.bytes.start) as u32,
            ])
        });
        (node.bytes.end, node.leaf) = (place.bytes.end, Some(back.unwrap_or_default()));
        (self.node_start, self.is_node_open) =
            (place.bytes.end, first_frame.is_none() && node.len() < NODE_LEN);
    }

    fn add_header(&mut self, session: Session, header: Header) {
        let before =
            self.sessions.range(..session).next_back().and_then(|(_, origin)| origin.log.clone());
        if let Some(origin @ Origin { log: None, .. }) = self.sessions.get_mut(&session) {
            let log = LogInfo::of(&header);
            origin.log = before.filter(|before| **before == log).or_else(|| Some(log.into()));
            origin.surviving_clocks = header.surviving_clocks().map(Into::into).collect();
        }
    }
}

impl Tally {
    pub fn of(declared: Declared) -> Self {
        Self { declared: Some(declared), ..Self::default() }
    }

    fn add_rows(&mut self, rows: Range<u64>) {
        if rows.start > self.next_row {
            self.missing.push(self.next_row..rows.start);
        }
        (self.next_row, self.rows) = (rows.end, self.rows.saturating_add(rows.end - rows.start));
    }

    fn declare(
        &mut self,
        StreamSchema { number, name, schema }: StreamSchema,
        offset: u64,
    ) -> Result<()> {
        let known =
            self.declared.get_or_insert_with(|| Arc::new((name.into(), schema.as_bytes().into())));
        if known.0 == name && known.1 == schema.as_bytes() {
            Ok(())
        } else {
            Err(Error::SchemaClash { offset, number })
        }
    }
}
