//! What travels in an upload: packets of a log's bytes one way, and receipts the other.

use core::ops::Range;

use heapless::Vec;

use crate::coding::cursor::{Sink, Source};
use crate::coding::{Error, Plain};
use crate::frame::{FrameKernels, Key};

const CHECK_LEN: usize = 4;
/// The checks start from these, so that neither kind passes for the other.
const PACKET: u32 = 0;
const RECEIPT: u32 = 1;

/// Ends what `sink` has with its check, and returns the length.
fn close(mut sink: Sink, seed: u32, log: Key) -> Result<usize, Error> {
    let crc = Plain.crc32(seed, sink.buffer.get(..sink.len).unwrap_or_default());
    sink.bytes(&(crc ^ log.0).to_le_bytes());
    sink.finish()
}

/// What comes before the check, and the key under which that holds.
fn open(bytes: &[u8], seed: u32) -> Option<(Source<'_>, Key)> {
    let (content, &check) = bytes.split_last_chunk()?;
    Some((Source(content), Key(Plain.crc32(seed, content) ^ u32::from_le_bytes(check))))
}

/// A stretch of a log that says where it belongs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The key of its log, if it is intact. A damaged packet gives a key that no log has.
    pub log: Key,
    /// The addresses that it covers.
    pub addresses: Range<u64>,
    /// Their bytes, or none if the device has nothing there: unused, or overwritten.
    pub bytes: &'a [u8],
}

impl<'a> Packet<'a> {
    /// The most that a packet takes beside its bytes.
    pub const MAX_OVERHEAD: usize = 10 + CHECK_LEN;
    /// The least room that is enough for any void packet, and for any receipt.
    pub const MIN_LEN: usize = 24;

    /// Reads a packet.
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (mut source, log) = open(packet, PACKET)?;
        let place = source.wide_vint().ok()?;
        let (start, is_void) = (place >> 1, place & 1 == 1);
        let len = if is_void { source.wide_vint().ok()? } else { source.0.len() as u64 };
        let addresses = start..start.checked_add(len)?;
        (len > 0 && is_void == source.0.is_empty()).then_some(Self {
            log,
            addresses,
            bytes: source.0,
        })
    }

    /// Starts a packet of bytes, and returns where in `out` they may go.
    pub(crate) fn begin(address: u64, out: &mut [u8]) -> Range<usize> {
        let mut sink = Sink::new(out);
        sink.vint(address << 1);
        sink.len..sink.buffer.len().saturating_sub(CHECK_LEN)
    }

    /// Ends one whose bytes reach to `end` of `out`.
    pub(crate) fn finish(log: Key, end: usize, out: &mut [u8]) -> Result<usize, Error> {
        close(Sink { buffer: out, len: end }, PACKET, log)
    }

    /// Writes a packet with no bytes.
    pub(crate) fn void(log: Key, addresses: Range<u64>, out: &mut [u8]) -> Result<usize, Error> {
        let mut sink = Sink::new(out);
        sink.vint(addresses.start << 1 | 1);
        sink.vint(addresses.end - addresses.start);
        close(sink, PACKET, log)
    }
}

/// What a server has of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt {
    /// It has stored everything below this address.
    pub confirmed: u64,
    /// The first stretches above that which it lacks, in order.
    pub missing: Vec<Range<u64>, 24>,
    /// It has seen nothing from this address on.
    pub next: u64,
}

impl Receipt {
    /// Writes a receipt, with as many of the missing stretches as fit, and returns its length.
    pub fn encode(&self, log: Key, out: &mut [u8]) -> Result<usize, Error> {
        let (most, mut sink) = (out.len().saturating_sub(CHECK_LEN), Sink::new(out));
        sink.vint(self.confirmed);
        sink.vint(self.next.checked_sub(self.confirmed).ok_or(Error::Invalid)?);
        let mut end = self.confirmed;
        for stretch in &self.missing {
            let before = sink.len;
            sink.vint(stretch.start.checked_sub(end).ok_or(Error::Invalid)?);
            sink.vint(stretch.end.saturating_sub(stretch.start));
            end = stretch.end;
            if sink.len > most {
                sink.len = before;
                break;
            }
        }
        close(sink, RECEIPT, log)
    }

    /// Reads a receipt, if it is an intact one of this log.
    pub fn parse(log: Key, receipt: &[u8]) -> Option<Self> {
        let (mut source, _) = open(receipt, RECEIPT).filter(|opened| opened.1 == log)?;
        let confirmed = source.wide_vint().ok()?;
        let (next, mut missing, mut end) =
            (confirmed.checked_add(source.wide_vint().ok()?)?, Vec::new(), confirmed);
        while !source.0.is_empty() {
            let start = end.checked_add(source.wide_vint().ok()?)?;
            end = start
                .checked_add(source.wide_vint().ok()?)
                .filter(|&end| start < end && end <= next)?;
            missing.push(start..end).ok()?;
        }
        Some(Self { confirmed, missing, next })
    }
}
