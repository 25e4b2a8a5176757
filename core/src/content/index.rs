//! The index frame: what lies in the stretches of the log before it.
//!
//! Its entries cover, without a gap, all from the start of the index up to the frame itself. Each ends
//! where an earlier index frame starts, which tells of that stretch in more detail; so the frames
//! form a tree, and need no pointers.

use super::{ContentError, Ranks};
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source};

const HAS_KEYS: u64 = 1;
const HAS_PAGES: u64 = 2;
const IS_SEVERAL: u64 = 4;

/// The blocks that one stream has in a stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The number of its schema.
    pub schema: u32,
    /// The first of its rows there.
    pub first_row: u64,
    /// How many there are.
    pub rows: u64,
    /// The column of its keys, and their ranks, if they are known.
    pub keys: Option<(u32, Ranks)>,
    /// Whether any block is in pages.
    pub has_pages: bool,
    /// Whether there is more than one block.
    pub is_several: bool,
}

impl Part {
    pub(crate) const MAX_LEN: usize = 3 + 10 + 10 + 2 + 20;

    /// This and the blocks that follow it.
    pub fn join(self, later: Self) -> Self {
        let keys = self
            .keys
            .zip(later.keys)
            .filter(|(own, other)| own.0 == other.0)
            .map(|(own, other)| (own.0, own.1.join(other.1)));
        Self {
            rows: self.rows.saturating_add(later.rows),
            keys,
            has_pages: self.has_pages || later.has_pages,
            is_several: true,
            ..self
        }
    }

    pub(crate) fn write(&self, sink: &mut Sink) {
        let flags = u64::from(self.keys.is_some()) * HAS_KEYS
            + u64::from(self.has_pages) * HAS_PAGES
            + u64::from(self.is_several) * IS_SEVERAL;
        [(u64::from(self.schema) + 1) << 3 | flags, self.first_row, self.rows]
            .into_iter()
            .for_each(|field| sink.vint(field));
        if let Some((column, ranks)) = self.keys {
            sink.vint(column.into());
            ranks.write(sink);
        }
    }

    /// The next part, unless the entry has no more.
    pub(crate) fn parse(source: &mut Source) -> Result<Option<Self>, Error> {
        let (Some(1..), mut rest) = (source.0.first(), *source) else { return Ok(None) };
        let (head, first_row, rows) = (rest.wide_vint()?, rest.wide_vint()?, rest.wide_vint()?);
        let schema = (head >> 3)
            .checked_sub(1)
            .and_then(|schema| schema.try_into().ok())
            .filter(|_| first_row.checked_add(rows).is_some())
            .ok_or(Error::Invalid)?;
        let keys = if head & HAS_KEYS == 0 {
            None
        } else {
            Some((rest.vint()?, Ranks::parse(&mut rest)?))
        };
        *source = rest;
        Ok(Some(Self {
            schema,
            first_row,
            rows,
            keys,
            has_pages: head & HAS_PAGES != 0,
            is_several: head & IS_SEVERAL != 0,
        }))
    }
}

/// The extent of a stretch, which ends an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// Its bytes.
    pub len: u64,
    /// Set unless the index frame at its end tells more. If its last block is in pages, these are how
    /// far before its end that block's first frame and its directory start; else they are zero.
    pub leaf: Option<[u32; 2]>,
}

impl Stretch {
    pub(crate) const MAX_LEN: usize = 1 + 10 + 2 * 5;

    pub(crate) fn write(&self, sink: &mut Sink) {
        sink.byte(0);
        sink.vint(self.len << 1 | u64::from(self.leaf.is_some()));
        self.leaf.into_iter().flatten().for_each(|back| sink.vint(back.into()));
    }

    /// Passes over an entry's parts, and returns how many bytes they take, and its extent.
    pub(crate) fn parse(source: &mut Source) -> Result<(usize, Self), Error> {
        let before = source.0.len();
        while Part::parse(source)?.is_some() {}
        let (parts_len, _, len) = (before - source.0.len(), source.byte()?, source.wide_vint()?);
        let leaf = if len & 1 == 0 { None } else { Some([source.vint()?, source.vint()?]) };
        Ok((parts_len, Self { len: len >> 1, leaf }))
    }
}

/// The body of an index frame.
#[derive(Clone, Copy, Debug)]
pub struct IndexFrame<'a> {
    /// How many frames its entries cover.
    pub frames: u64,
    entries: Source<'a>,
}

impl<'a> IndexFrame<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut entries = Source(body);
        Ok(Self { frames: entries.vint()?, entries })
    }

    /// The stretches in the order of the log, each with its parts.
    pub fn entries(
        &self,
    ) -> impl Iterator<Item = (Stretch, impl Iterator<Item = Part> + use<'a>)> + use<'a> {
        let mut source = self.entries;
        core::iter::from_fn(move || {
            let mut parts = source;
            let (_, stretch) = Stretch::parse(&mut source).ok()?;
            Some((stretch, core::iter::from_fn(move || Part::parse(&mut parts).ok()?)))
        })
    }
}
