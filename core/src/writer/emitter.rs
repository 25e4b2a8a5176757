//! Turning sealed blocks, the header and the schemas into frames, a window at a time.
//!
//! A frame gets its position and checksum only here, as it leaves. The header and the schemas (the
//! preamble) are sent from where they lie, so repeating them takes no RAM.

use super::pool::Pool;
use super::recorder::Slot;
use super::seal::QUEUE_HEADER_LEN;
use super::{Config, Extent};
use crate::coding::cursor::Sink;
use crate::content::StreamSchema;
use crate::frame::{FrameKernels, Framer, Head, Key, Kind, PADDING};

/// The preamble is repeated after this many times its own length in blocks,
const REPEAT_RATIO: u32 = 128;
/// but no sooner than after this many bytes.
const MIN_REPEAT_INTERVAL: u32 = 32 << 10;

/// Where the body of a frame lies.
#[derive(Clone, Copy)]
enum Origin {
    /// The header for zero, else one more than a stream's number.
    Preamble(u16),
    /// The queue in this lane.
    Queue(u16),
    Tail,
}

pub struct Emitter {
    position: u64,
    key: Key,
    boot: u32,
    /// The frame on its way out, and how much of its body has gone.
    frame: Option<(Framer, Origin, u32)>,
    /// The next item of the preamble to send, and how many have been sent twice.
    next_item: u16,
    repeated: u16,
    /// The stream whose queue is looked at first, so that none waits for ever.
    turn: u16,
    /// The bytes of blocks, and of the preamble, since the preamble last started.
    block_bytes: u32,
    preamble_bytes: u32,
    /// The least and the most bytes of blocks between repeats.
    repeat_range: (u32, u32),
    /// The length of the medium's files, or zero; and whether the next frame needs the next one.
    file_len: u32,
    file_is_full: bool,
    file_is_begun: bool,
    /// The bytes sent, wrapping or from the start of the file, and one less than the alignment.
    offset: u32,
    alignment_mask: u32,
    pub wants_tail: bool,
    pub wants_padding: bool,
}

impl Emitter {
    #[inline]
    pub fn new(config: &Config) -> Self {
        let (file_len, offset, begun) = match config.extent {
            Extent::Files { len, used, begun } => (len, used, begun),
            _ => (0, 0, true),
        };
        let most = config.repeat_len.unwrap_or(u32::MAX).min(config.extent.len() / 8);
        Self {
            position: config.position,
            key: config.identity.key(),
            boot: config.boot,
            repeat_range: (config.repeat_len.unwrap_or(MIN_REPEAT_INTERVAL).min(most), most),
            file_len,
            file_is_full: false,
            file_is_begun: begun,
            frame: None,
            next_item: 0,
            repeated: 0,
            turn: 0,
            block_bytes: 0,
            preamble_bytes: 0,
            offset,
            alignment_mask: config.alignment as u32 - 1,
            wants_tail: false,
            wants_padding: false,
        }
    }

    /// Tells this boot of this log from others.
    pub fn session(&self) -> u32 {
        self.key.0 ^ self.boot
    }

    /// Writes the log's next bytes to `out`; fewer than fit means that there are no more for now.
    pub fn emit<B: AsRef<[u8]>>(
        &mut self,
        kernels: impl FrameKernels,
        pool: &mut Pool,
        slots: &[Slot<B>],
        out: &mut [u8],
    ) -> Option<usize> {
        let mut written = 0;
        while let Some(out @ &mut [_, ..]) = out.get_mut(written..) {
            let len = if self.frame.is_some()
                || !self.file_is_full && self.start(kernels, pool, slots)?
            {
                self.advance(kernels, pool, slots, out)?
            } else if let padding @ 1.. = self.padding() {
                out.iter_mut().take(padding as usize).map(|byte| *byte = PADDING).count()
            } else {
                self.wants_padding = false;
                break;
            };
            self.offset = self.offset.wrapping_add(len as u32);
            written += len;
            if self.file_len > 0 && self.offset >= self.file_len {
                (self.offset, self.file_is_begun) = (self.offset - self.file_len, false);
                (self.file_is_full, self.next_item, self.repeated) = (false, 0, 0);
            }
        }
        Some(written)
    }

    fn padding(&self) -> u32 {
        match (self.file_is_full, self.wants_padding) {
            (true, _) => self.file_len - self.offset,
            (_, true) => self.offset.wrapping_neg() & self.alignment_mask,
            _ => 0,
        }
    }

    /// Starts the next frame, if one is due.
    fn start<B: AsRef<[u8]>>(
        &mut self,
        kernels: impl FrameKernels,
        pool: &mut Pool,
        slots: &[Slot<B>],
    ) -> Option<bool> {
        let mut prefix = [0; StreamSchema::MAX_PREFIX_LEN];
        let (origin, kind, body) = if usize::from(self.next_item) <= slots.len() {
            let kind = match self.next_item {
                0 if !self.file_is_begun && self.position > 0 => Kind::SEQUEL,
                0 => Kind::HEADER,
                _ => Kind::SCHEMA,
            };
            (
                Origin::Preamble(self.next_item),
                kind,
                preamble(self.next_item, pool, slots, &mut prefix)?,
            )
        } else if let Some(queue) = self.next_queue(pool, slots) {
            let (&[a, b, c, d, kind], rest) = pool.lane(queue.into())?.split_first_chunk()?;
            (
                Origin::Queue(queue),
                Kind(kind),
                [rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)?, &[], &[]],
            )
        } else if self.wants_tail {
            (Origin::Tail, Kind::TAIL, [&[][..]; 3])
        } else {
            return Some(false);
        };
        let key = if kind.is_header() { Key::HEADER } else { self.key };
        let head = Head { kind, position: self.position, boot: self.boot };
        let (framer, len) = Framer::new(kernels, key, head, &body)?;
        // A frame of over half a file might never fit after the schemas, so it runs on into the next.
        self.file_is_full =
            len <= self.file_len as usize / 2 && len > (self.file_len - self.offset) as usize;
        if self.file_is_full {
            return Some(false);
        }
        match origin {
            Origin::Queue(queue) => {
                pool.lanes.get_mut(usize::from(queue))?.start += QUEUE_HEADER_LEN as u32
            }
            Origin::Tail => self.wants_tail = false,
            Origin::Preamble(_) => {}
        }
        self.frame = Some((framer, origin, 0));
        (self.position, self.file_is_begun) = (self.position + 1, true);
        Some(true)
    }

    fn next_queue<B>(&mut self, pool: &Pool, slots: &[Slot<B>]) -> Option<u16> {
        for _ in slots {
            self.turn = if usize::from(self.turn) + 1 < slots.len() { self.turn + 1 } else { 0 };
            let queue = slots.get(usize::from(self.turn))?.queue;
            if pool.lanes.get(usize::from(queue))?.len() > 0 {
                return Some(queue);
            }
        }
        None
    }

    /// Writes more of the current frame.
    fn advance<B: AsRef<[u8]>>(
        &mut self,
        kernels: impl FrameKernels,
        pool: &mut Pool,
        slots: &[Slot<B>],
        out: &mut [u8],
    ) -> Option<usize> {
        let (framer, origin, sent) = self.frame.as_mut()?;
        let mut prefix = [0; StreamSchema::MAX_PREFIX_LEN];
        let mut body: &[u8] = &[];
        match *origin {
            Origin::Preamble(item) => {
                let mut skip = *sent as usize;
                for part in preamble(item, pool, slots, &mut prefix)? {
                    if let (Some(rest), []) = (part.get(skip..), body) {
                        body = rest;
                    }
                    skip = skip.saturating_sub(part.len());
                }
            }
            Origin::Queue(queue) => body = pool.lane(queue.into())?,
            Origin::Tail => {}
        }
        let (read, written) = framer.write(kernels, body, out);
        *sent += read as u32;

        let done = framer.is_done();
        match *origin {
            Origin::Preamble(item) => {
                self.preamble_bytes = self.preamble_bytes.saturating_add(written as u32);
                self.next_item = item + u16::from(done);
            }
            Origin::Queue(queue) => {
                // What has left is free at once, so pushes gain room while a long block goes out.
                pool.lanes.get_mut(usize::from(queue))?.start += read as u32;
                self.block_bytes = self.block_bytes.saturating_add(written as u32);
                if done {
                    self.plan_repeat();
                }
            }
            Origin::Tail => {}
        }
        if done {
            self.frame = None;
        }
        Some(written)
    }

    /// After a block: everything again if it is due, else a second copy of what has only one, so
    /// that no log hangs on a single frame.
    fn plan_repeat(&mut self) {
        core::mem::swap(&mut self.next_item, &mut self.repeated);
        if self.block_bytes
            >= self
                .preamble_bytes
                .saturating_mul(REPEAT_RATIO)
                .max(self.repeat_range.0)
                .min(self.repeat_range.1)
        {
            (self.next_item, self.block_bytes, self.preamble_bytes) = (0, 0, 0);
        }
    }
}

/// The parts of the body of the header, or of a schema.
fn preamble<'a, B: AsRef<[u8]>>(
    item: u16,
    pool: &'a Pool,
    slots: &'a [Slot<B>],
    prefix: &'a mut [u8],
) -> Option<[&'a [u8]; 3]> {
    let Some(number) = item.checked_sub(1) else { return Some([pool.lane(0)?, &[], &[]]) };
    let slot = slots.get(usize::from(number))?;
    let mut sink = Sink::new(prefix);
    StreamSchema::write_prefix(number.into(), slot.name.as_ref().len(), &mut sink);
    let len = sink.len;
    Some([prefix.get(..len)?, slot.name.as_ref(), slot.schema.as_ref()])
}
