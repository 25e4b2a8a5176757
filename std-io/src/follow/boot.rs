//! What has come of one boot: its header and schemas, and the blocks that wait for those.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use siltlog_core::content::{Block, Content, StreamSchema};
use siltlog_core::frame::Key;

use super::Arrival;
use super::excerpt::{Declaration, Excerpt};
use super::values::Values;
use super::wire::{Body, Received};
use crate::read::provenance::{ANCHORS, ORIGINS, RUNS};
use crate::{Error, LogInfo, Result, RowRange, Tree};

/// A block's frame, and what it says of itself.
struct Rows {
    schema: u32,
    numbers: Range<u64>,
    body: Body,
}

struct Stream {
    declaration: Arc<Declaration>,
    /// Unless no block has come yet.
    next_row: Option<u64>,
    lost: u64,
}

pub struct Boot {
    key: Key,
    number: u32,
    header: Option<Body>,
    streams: BTreeMap<u32, Stream>,
    values: Values,
    /// Blocks whose schema has not come, the oldest first.
    held: VecDeque<Rows>,
    held_weight: usize,
    limit: usize,
    /// The rows of those that there was no room for.
    dropped: u64,
}

impl Boot {
    pub fn new(first: &Received, limit: usize) -> Self {
        Self {
            key: first.key,
            number: first.head.boot,
            header: None,
            streams: BTreeMap::new(),
            values: Values::new(limit),
            held: VecDeque::new(),
            held_weight: 0,
            limit,
            dropped: 0,
        }
    }

    pub fn has(&self, frame: &Received) -> bool {
        (frame.key, frame.head.boot) == (self.key, self.number)
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Ends the boot, and gives up the rows that still wait.
    pub fn orphans(mut self) -> Option<Arrival> {
        self.drop_down_to(0);
        self.take_dropped()
    }

    pub fn add(
        &mut self,
        Received { body, .. }: Received,
        out: &mut VecDeque<Arrival>,
    ) -> Result<()> {
        let rows = |block: Block| Rows {
            schema: block.schema,
            numbers: block.first_row..block.first_row + block.rows as u64,
            body: body.clone(),
        };
        match body.content() {
            Content::Header(header) if self.header.is_none() => {
                out.push_back(Arrival::Header { log: LogInfo::of(&header), boot: self.number });
                self.header = Some(body.clone());
            }
            Content::Schema(schema) => self.declare(schema, &body, out)?,
            Content::Block(block) => self.offer(rows(block), out)?,
            Content::Directory(paged) => self.offer(rows(paged.block), out)?,
            Content::Piece(piece) => self.values.add(piece.value, body.clone()),
            Content::Loss(loss) => {
                if let Some(stream) = self.streams.get_mut(&loss.schema)
                    && loss.rows > stream.lost
                {
                    let rows = loss.rows - std::mem::replace(&mut stream.lost, loss.rows);
                    out.push_back(Arrival::Lost { stream: stream.declaration.name.clone(), rows });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn declare(
        &mut self,
        StreamSchema { number, name, schema }: StreamSchema,
        body: &Body,
        out: &mut VecDeque<Arrival>,
    ) -> Result<()> {
        if self.streams.get(&number).is_some_and(|known| known.declaration.body.bytes == body.bytes)
        {
            return Ok(());
        }
        // Its rows mean what they should only with the record of their origins, which comes last.
        if [ORIGINS, RUNS, ANCHORS].contains(&name) {
            return Err(Error::Compacted);
        }
        let declaration = Arc::new(Declaration::new(name, Tree::of(schema), body.clone()));
        self.streams.insert(number, Stream { declaration, next_row: None, lost: 0 });
        out.extend(self.take_dropped().into_iter().chain([Arrival::Stream(name.into())]));

        self.held_weight = 0;
        std::mem::take(&mut self.held).into_iter().try_for_each(|rows| self.offer(rows, out))
    }

    /// Hands rows on if their schema is known, and else holds them.
    fn offer(&mut self, rows: Rows, out: &mut VecDeque<Arrival>) -> Result<()> {
        let Some(stream) = self.streams.get_mut(&rows.schema) else {
            self.held_weight += rows.body.weight();
            self.held.push_back(rows);
            self.drop_down_to(self.limit);
            return Ok(());
        };
        let Rows { numbers, body, .. } = rows;
        if let Some(next) =
            stream.next_row.replace(numbers.end).filter(|&next| next < numbers.start)
        {
            out.push_back(Arrival::Missing(RowRange {
                stream: stream.declaration.name.clone(),
                boot: self.number,
                rows: next..numbers.start,
            }));
        }

        let mut frames = match body.content() {
            Content::Directory(paged) => {
                paged.chunks().flat_map(|(value, _)| self.values.take(value)).collect()
            }
            _ => Vec::new(),
        };
        frames.push(body);
        let (header, declaration) = (self.header.clone(), stream.declaration.clone());
        let mut excerpt = Excerpt::new(self.key, self.number, header, declaration, numbers, frames);
        let blobs = excerpt.blobs()?;
        excerpt.prepend(blobs.into_iter().flat_map(|value| self.values.share(value)).collect());
        match out.back_mut() {
            Some(Arrival::Rows(last)) if last.can_take(&excerpt) => last.append(excerpt),
            _ => out.push_back(Arrival::Rows(excerpt)),
        }
        Ok(())
    }

    fn drop_down_to(&mut self, weight: usize) {
        while let Some(oldest) = self.held.pop_front_if(|_| self.held_weight > weight) {
            self.held_weight -= oldest.body.weight();
            self.dropped = self.dropped.saturating_add(oldest.numbers.end - oldest.numbers.start);
        }
    }

    fn take_dropped(&mut self) -> Option<Arrival> {
        Some(std::mem::take(&mut self.dropped)).filter(|&rows| rows > 0).map(Arrival::Orphaned)
    }
}
