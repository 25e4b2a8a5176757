//! The frames that a device keeps beside its ring: a journal's, and an upload's cursor.

use heapless::Vec;

use super::Block;
use crate::coding::cursor::{Sink, Source};
use crate::coding::{Error, Plain};
use crate::frame::{self, FrameKernels, Head, Key, Kind};
use crate::limits::MAX_JOURNAL_STREAMS;

/// What an [`Opening`] carries: a [`Checkpoint`] or a [`Receipt`](super::Receipt).
pub(crate) type State = Vec<u8, 128>;

/// The frame that starts a sector of a journal or of a cursor. Entries follow it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opening {
    /// How many sectors were opened before this one. It lies at this index, modulo `sectors`.
    pub sequence: u32,
    /// The number of sectors that take turns.
    pub sectors: u32,
    /// The sequence of the first sector whose entries still count.
    pub first: u32,
    /// How many of those come before this sector.
    pub entries: u32,
    /// The key of its log.
    pub log: Key,
    pub(crate) state: State,
}

impl Opening {
    pub(crate) fn encode(&self, kind: Kind, out: &mut [u8]) -> Result<usize, Error> {
        let mut body = [0; 3 * 5 + 4 + size_of::<State>()];
        let mut sink = Sink::new(&mut body);
        [self.sectors, self.first, self.entries]
            .into_iter()
            .for_each(|field| sink.vint(field.into()));
        sink.bytes(&self.log.0.to_le_bytes());
        sink.bytes(&self.state);
        let head = Head { kind, position: self.sequence.into(), boot: 0 };
        frame::encode(
            Plain,
            Key::HEADER,
            head,
            sink.buffer.get(..sink.len).unwrap_or_default(),
            out,
        )
    }

    /// Parses a frame that verifies with [`Key::HEADER`].
    pub fn parse(head: Head, body: &[u8]) -> Option<Self> {
        let mut source = Source(body);
        let opening = Self {
            sequence: head.position.try_into().ok()?,
            sectors: source.vint().ok()?,
            first: source.vint().ok()?,
            entries: source.vint().ok()?,
            log: Key(source.little_endian(4).ok()? as u32),
            state: State::from_slice(source.0).ok()?,
        };
        (opening.sequence.checked_sub(opening.first)? < opening.sectors).then_some(opening)
    }

    /// The key of the entries that count. Their positions number them from zero.
    pub fn entry_key(&self) -> Key {
        Key(Plain.crc32(Plain.crc32(self.log.0, &self.first.to_le_bytes()), &self.state))
    }

    /// The checkpoint, if this is a journal's.
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        let mut source = Source(&self.state);
        let mut fields = [0; 7];
        for field in &mut fields {
            *field = source.vint().ok()?;
        }
        let [fingerprint, row_len, boot, block_bytes, first, newest, len] = fields;
        let (position, mut rows) = (source.vint().ok()?, Vec::new());
        while !source.0.is_empty() {
            rows.push(source.vint().ok()?).ok()?;
        }
        (first <= newest && newest < u32::MAX).then_some(Checkpoint {
            first,
            newest,
            len,
            fingerprint,
            row_len,
            boot,
            position,
            block_bytes,
            rows,
        })
    }
}

/// Where a ring's log ended when a journal was last repacked. The entries go on from there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// The sequence of the ring's sector at which the log began.
    pub first: u32,
    /// That of the last sector. Any later one is of a repacking that was cut short.
    pub newest: u32,
    /// How many of the log's bytes it holds.
    pub len: u32,
    /// Tells the firmware's metadata, streams and buffer from another's.
    pub(crate) fingerprint: u32,
    /// The longest that an entry can be.
    pub(crate) row_len: u32,
    pub(crate) boot: u32,
    /// The next frame's.
    pub(crate) position: u64,
    /// The bytes of blocks since the schemas were repeated.
    pub(crate) block_bytes: u32,
    /// The number of each stream's next row.
    pub(crate) rows: Vec<u64, MAX_JOURNAL_STREAMS>,
}

impl Checkpoint {
    pub(crate) fn to_state(&self) -> State {
        const _: () = assert!(7 * 5 + (1 + MAX_JOURNAL_STREAMS) * 10 <= 128);
        let mut bytes = [0; 128];
        let mut sink = Sink::new(&mut bytes);
        let fields = [
            self.fingerprint,
            self.row_len,
            self.boot,
            self.block_bytes,
            self.first,
            self.newest,
            self.len,
        ]
        .map(u64::from);
        fields.iter().chain([&self.position]).chain(&self.rows).for_each(|&field| sink.vint(field));
        State::from_slice(sink.buffer.get(..sink.len).unwrap_or_default()).unwrap_or_default()
    }

    /// The row in the body of an entry, as the next of its stream.
    pub(crate) fn row<'a>(&self, entry: &'a [u8]) -> Result<Block<'a>, Error> {
        let (&stream, chunks) = entry.split_first().ok_or(Error::Truncated)?;
        let first_row = *self.rows.get(usize::from(stream)).ok_or(Error::Invalid)?;
        Ok(Block { schema: stream.into(), first_row, rows: 1, chunks: Source(chunks) })
    }

    /// The scratch that [`unfold`](Self::unfold) may need for an entry's body of this length.
    pub const fn unfolded_len(len: usize) -> usize {
        Block::MAX_PREFIX_LEN + len + frame::max_encoded_len(Block::MAX_PREFIX_LEN + len)
    }

    /// The frame that an entry stands for in the log, if `missing` entries come before it.
    pub fn unfold<'a>(
        &mut self,
        log: Key,
        missing: u64,
        entry: &[u8],
        scratch: &'a mut [u8],
    ) -> Result<&'a [u8], Error> {
        let (row, mut sink) = (self.row(entry)?, Sink::new(scratch));
        Block::write_prefix(row.schema, row.first_row, 1, &mut sink);
        sink.bytes(row.chunks.0);
        let len = sink.finish()?;
        let (body, out) = scratch.split_at_mut(len);
        let position = self.position.saturating_add(missing);
        let len = frame::encode(
            Plain,
            log,
            Head { kind: Kind::ROW, position, boot: self.boot },
            body,
            out,
        )?;
        (self.position, self.rows[row.schema as usize]) =
            (position.saturating_add(1), row.first_row.saturating_add(1));
        Ok(&out[..len])
    }
}
