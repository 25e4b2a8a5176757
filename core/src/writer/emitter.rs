//! Turning sealed blocks, the header and the schemas into frames, a window at a time.
//!
//! A frame gets its position and checksum only here, as it leaves. The header and the schemas (the
//! preamble) are sent from where they lie, so repeating them takes no RAM.

use super::index::{Hooks, Progress};
use super::pool::Pool;
use super::seal::{QUEUE_HEADER_LEN, first_record};
use super::streams::Slot;
use super::{Config, Extent};
use crate::coding::cursor::Sink;
use crate::content::{Loss, StreamSchema};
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
    /// The count in `Emitter::count`, of the stream of this number.
    Loss(u16),
    Index,
    Tail,
}

pub struct Emitter {
    pub position: u64,
    key: Key,
    boot: u32,
    /// The frame on its way out, and how much of its body has gone.
    frame: Option<(Framer, Origin, u32)>,
    /// The next item of the preamble to send, and how many have been sent twice.
    next_item: u16,
    repeated: u16,
    /// How many have been sent at all.
    introduced: u16,
    /// The stream whose queue is looked at first, so that none waits for ever.
    turn: u16,
    /// The next stream whose losses are looked at.
    next_loss: u16,
    /// The number in the loss or index frame that is on its way out.
    pub count: u64,
    /// The bytes of the header's lane that are the header.
    pub header_len: u32,
    /// The frames of one block leave together.
    pub is_in_block: bool,
    pub has_index: bool,
    is_ring: bool,
    /// The bytes of the index's entries, unless it has to start anew.
    pub index_len: Option<u32>,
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
    pub offset: u32,
    alignment_mask: u32,
    pub wants_tail: bool,
    pub wants_padding: bool,
}

impl Emitter {
    #[inline]
    pub fn new(config: &Config, header_len: u32) -> Self {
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
            introduced: 0,
            turn: 0,
            next_loss: 0,
            count: 0,
            header_len,
            is_in_block: false,
            has_index: false,
            is_ring: matches!(config.extent, Extent::Ring { .. }),
            index_len: None,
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

    /// A ring pads as it likes, so offsets would mean nothing there.
    pub fn writes_index(&self) -> bool {
        self.has_index && !self.is_ring
    }

    /// Ends what is queued with the losses so far, and with padding.
    pub fn commit(&mut self) {
        (self.wants_padding, self.next_loss) = (true, 0);
    }

    /// Writes the log's next bytes to `out`; fewer than fit means that there are no more for now.
    pub fn emit<B: AsRef<[u8]>>(
        &mut self,
        kernels: impl FrameKernels,
        pool: &mut Pool,
        slots: &mut [Slot<B>],
        hooks: Option<&Hooks>,
        out: &mut [u8],
    ) -> Option<usize> {
        let mut written = 0;
        while let Some(out @ &mut [_, ..]) = out.get_mut(written..) {
            let len = if self.frame.is_some()
                || !self.file_is_full && self.start(kernels, pool, slots, hooks)?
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
                (self.file_is_full, self.next_item, self.repeated, self.index_len) =
                    (false, 0, 0, None);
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
        slots: &mut [Slot<B>],
        hooks: Option<&Hooks>,
    ) -> Option<bool> {
        let mut prefix = [0; Loss::MAX_LEN];
        let (origin, mut kind) = if usize::from(self.next_item) <= slots.len() {
            let kind = match self.next_item {
                0 if !self.file_is_begun && self.position > 0 => Kind::SEQUEL,
                0 => Kind::HEADER,
                _ => Kind::SCHEMA,
            };
            (Origin::Preamble(self.next_item), kind)
        } else if let Some(origin) = self.next_loss(slots) {
            (origin, Kind::LOSS)
        } else {
            match self.next_queue(pool, slots) {
                queue
                    if hooks
                        .map_or(Some(false), |hooks| (hooks.before_frame)(self, pool, queue))? =>
                {
                    (Origin::Index, Kind::INDEX)
                }
                Some(queue) => (Origin::Queue(queue), Kind::BLOCK),
                None if self.wants_tail => (Origin::Tail, Kind::TAIL),
                None => return Some(false),
            }
        };
        let mut body = self.parts(origin, pool, slots, &mut prefix)?;
        if let Origin::Queue(_) = origin {
            (kind, body[1]) = first_record(body[1])?;
        }
        let head = Head { kind, position: self.position, boot: self.boot };
        let (framer, len) = Framer::new(kernels, self.key.for_kind(kind), head, &body)?;
        // A frame of over half a file might never fit after the schemas, so it runs on into the next.
        self.file_is_full =
            len <= self.file_len as usize / 2 && len > (self.file_len - self.offset) as usize;
        if self.file_is_full {
            return Some(false);
        }
        match origin {
            Origin::Queue(queue) => {
                self.is_in_block = matches!(kind, Kind::PAGE | Kind::STATISTICS | Kind::BLOOM);
                pool.lanes.get_mut(usize::from(queue))?.start += QUEUE_HEADER_LEN as u32
            }
            // Readers that go by the index see only what follows its last frame.
            Origin::Index => {
                slots.iter_mut().for_each(|slot| slot.loss_is_news = slot.lost > 0);
                self.next_loss = 0;
            }
            Origin::Tail => self.wants_tail = false,
            Origin::Loss(number) => {
                (slots.get_mut(usize::from(number))?.loss_is_news, self.next_loss) =
                    (false, number + 1)
            }
            // A stream's losses are repeated with its schema.
            Origin::Preamble(item) => {
                // The first copy of a schema must lie outside what an index covers.
                if item >= self.introduced {
                    (self.introduced, self.index_len) = (item + 1, None);
                }
                if let Some(slot) = slots.get_mut(usize::from(item).wrapping_sub(1)) {
                    (slot.loss_is_news, self.next_loss) = (slot.lost > 0, 0);
                }
            }
        }
        self.frame = Some((framer, origin, 0));
        (self.position, self.file_is_begun) = (self.position + 1, true);
        Some(true)
    }

    /// Each stream gets one look after each block, so that counts never crowd out rows.
    fn next_loss<B>(&mut self, slots: &[Slot<B>]) -> Option<Origin> {
        loop {
            let slot = slots.get(usize::from(self.next_loss))?;
            if slot.loss_is_news {
                self.count = slot.lost;
                return Some(Origin::Loss(self.next_loss));
            }
            self.next_loss += 1;
        }
    }

    fn next_queue<B>(&mut self, pool: &Pool, slots: &[Slot<B>]) -> Option<u16> {
        for _ in slots {
            if !self.is_in_block {
                self.turn =
                    if usize::from(self.turn) + 1 < slots.len() { self.turn + 1 } else { 0 };
            }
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
        slots: &mut [Slot<B>],
        out: &mut [u8],
    ) -> Option<usize> {
        let (origin, mut skip) = self.frame.as_ref().map(|frame| (frame.1, frame.2 as usize))?;
        let mut prefix = [0; Loss::MAX_LEN];
        let mut body: &[u8] = &[];
        for part in self.parts(origin, pool, slots, &mut prefix)? {
            if let (Some(rest), []) = (part.get(skip..), body) {
                body = rest;
            }
            skip = skip.saturating_sub(part.len());
        }
        let (framer, _, sent) = self.frame.as_mut()?;
        let (read, written) = framer.write(kernels, body, out);
        let done = framer.is_done();
        match origin {
            Origin::Preamble(item) => {
                *sent += read as u32;
                self.preamble_bytes = self.preamble_bytes.saturating_add(written as u32);
                self.next_item = item + u16::from(done);
            }
            Origin::Queue(queue) => {
                // What has left is free at once, so pushes gain room while a long block goes out.
                pool.lanes.get_mut(usize::from(queue))?.start += read as u32;
                self.block_bytes = self.block_bytes.saturating_add(written as u32);
                if done && !self.is_in_block {
                    self.next_loss = 0;
                    self.plan_repeat();
                }
            }
            Origin::Loss(_) | Origin::Index => *sent += read as u32,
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

    /// The parts of a frame's body. Of a queue's, it is what has not left yet, and what follows that.
    #[inline(never)]
    fn parts<'a, B: AsRef<[u8]>>(
        &self,
        origin: Origin,
        pool: &'a Pool,
        slots: &'a [Slot<B>],
        prefix: &'a mut [u8],
    ) -> Option<[&'a [u8]; 3]> {
        let (mut sink, mut rest) = (Sink::new(prefix), [&[][..]; 2]);
        match origin {
            Origin::Preamble(0) => rest[0] = pool.lane(0)?.get(..self.header_len as usize)?,
            Origin::Queue(queue) => rest[0] = pool.lane(queue.into())?,
            Origin::Index => {
                sink.vint(self.count);
                rest[0] = pool
                    .lane(0)?
                    .get(self.header_len as usize + Progress::LEN..)?
                    .get(..self.index_len? as usize)?;
            }
            Origin::Preamble(item) => {
                let slot = slots.get(usize::from(item) - 1)?;
                rest = [slot.name.as_ref(), slot.schema.as_ref()];
                StreamSchema::write_prefix(u32::from(item) - 1, rest[0].len(), &mut sink);
            }
            Origin::Loss(number) => {
                Loss { schema: number.into(), rows: self.count }.write(&mut sink)
            }
            Origin::Tail => {}
        }
        let len = sink.len;
        Some([prefix.get(..len)?, rest[0], rest[1]])
    }

    /// Goes on as in a new file that has no end. The frame on its way out is dropped.
    pub fn divert<B: AsRef<[u8]>>(
        &mut self,
        kernels: impl FrameKernels,
        pool: &mut Pool,
        slots: &mut [Slot<B>],
    ) -> Option<()> {
        while self.frame.is_some() {
            self.advance(kernels, pool, slots, &mut [0; 32])?;
        }
        (self.file_len, self.file_is_full, self.file_is_begun) = (0, false, false);
        (self.offset, self.next_item, self.repeated, self.index_len) = (0, 0, 0, None);
        Some(())
    }

    /// Where the log stands, once all that was sealed has left: the next position, and the bytes of
    /// blocks that count toward the next repeat of the preamble.
    pub fn progress(&self) -> (u64, u32) {
        (self.position, if self.repeated == 0 { u32::MAX } else { self.block_bytes })
    }

    /// Goes on after a preamble of so many items that an earlier writer has sent.
    pub fn resume(&mut self, items: u16, block_bytes: u32) {
        (self.next_item, self.repeated, self.block_bytes) = (items, items, block_bytes);
    }

    /// Leaves positions out, so that readers are told of frames that were damaged on their way here.
    pub fn skip(&mut self, frames: u64) {
        self.position = self.position.saturating_add(frames);
    }
}
