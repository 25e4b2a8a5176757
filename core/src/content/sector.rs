//! The mark that a flash ring writes at the start of each sector, below the log's own bytes.

use crate::coding::cursor::{Sink, Source};
use crate::coding::{Error, Plain};
use crate::frame::{self, Frame, FrameKernels, Head, Key, Kind};

/// A sector's place in its ring, and all that a reader of a dump needs to know of the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SectorMark {
    /// How many sectors were opened before this one. It lies at this index, modulo `sectors`.
    pub sequence: u32,
    /// The sequence at which its log began.
    pub first: u32,
    /// The boot that opened it.
    pub boot: u32,
    /// The key of its log.
    pub key: Key,
    /// The number of sectors in the ring.
    pub sectors: u32,
    /// The length of each sector.
    pub sector_len: u32,
    /// Where in a sector the log's bytes start.
    pub payload_start: u32,
    /// How many of the log's bytes the sector before holds.
    pub previous_len: u32,
    /// Whether the ring erases its oldest sector when it is full.
    pub overwrites: bool,
}

impl SectorMark {
    /// The most bytes that a mark takes, with the escapes that its fields can need.
    pub const MAX_LEN: usize = 48;

    pub(crate) fn encode(&self, out: &mut [u8]) -> Result<usize, Error> {
        let mut body = [0; Self::MAX_LEN];
        let mut sink = Sink::new(&mut body);
        for field in [
            self.first,
            self.sectors,
            self.sector_len,
            self.payload_start << 1 | u32::from(self.overwrites),
            self.previous_len,
        ] {
            sink.vint(field.into());
        }
        sink.bytes(&self.key.0.to_le_bytes());
        let head = Head { kind: Kind::SECTOR, position: self.sequence.into(), boot: self.boot };
        frame::encode(
            Plain,
            Key::HEADER,
            head,
            sink.buffer.get(..sink.len).unwrap_or_default(),
            out,
        )
    }

    /// The mark that `input` starts with, if it starts with an intact one.
    pub fn parse(input: &[u8]) -> Option<Self> {
        let input = input.get(..Self::MAX_LEN).unwrap_or(input);
        let frame = Frame::parse(Plain, input, Key::HEADER)
            .ok()
            .filter(|frame| frame.head.kind == Kind::SECTOR)?;
        let mut scratch = [0; Self::MAX_LEN];
        let mut source = Source(frame.body(&mut scratch).ok()?);
        let mut fields = [0; 5];
        for field in &mut fields {
            *field = source.vint().ok()?;
        }
        let [first, sectors, sector_len, start, previous_len] = fields;
        let mark = Self {
            sequence: frame.head.position.try_into().ok()?,
            first,
            boot: frame.head.boot,
            key: Key(source.little_endian(4).ok()? as u32),
            sectors,
            sector_len,
            payload_start: start >> 1,
            previous_len,
            overwrites: start & 1 == 1,
        };
        ((3..1 << 21).contains(&sectors)
            && sector_len < 1 << 21
            && first <= mark.sequence
            && mark.payload_start < sector_len.min(128)
            && previous_len <= mark.payload_len())
        .then_some(mark)
    }

    /// What follows the mark of a sector once it has been erased for a sequence.
    pub fn proof(sequence: u32) -> [u8; 8] {
        (u64::from(Plain.crc32(1, &sequence.to_le_bytes())) << 32 | u64::from(sequence))
            .to_le_bytes()
    }

    /// How many of the log's bytes a sector can hold.
    pub fn payload_len(&self) -> u32 {
        self.sector_len - self.payload_start
    }

    /// The oldest sequence of its log that the ring can still hold, if this is the newest.
    pub fn oldest(&self) -> u32 {
        self.first.max(self.sequence.saturating_sub(self.sectors - 1))
    }
}
