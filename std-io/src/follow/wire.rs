//! Finding frames in bytes that come a few at a time, of whichever log is speaking.

use std::sync::Arc;

use siltlog_core::content::Content;
use siltlog_core::frame::{FrameKernels, Head, Key, Kind};
use siltlog_core::scanner::{Event, Gap, Scanner, Step};

use crate::kernels::Host;
use crate::read::walk;
use crate::{Error, Incident, Result};

/// What a verified frame holds, without its envelope.
#[derive(Clone, Debug)]
pub struct Body {
    pub kind: Kind,
    pub bytes: Arc<[u8]>,
}

impl Body {
    pub fn content(&self) -> Content<'_> {
        Content::parse(self.kind, &self.bytes).expect("it was parsed when it came")
    }

    /// The memory that keeping it takes, with a guess at that of the records about it.
    pub fn weight(&self) -> usize {
        self.bytes.len() + 128
    }
}

pub struct Received {
    pub head: Head,
    pub key: Key,
    pub body: Body,
    pub starts_log: bool,
}

pub enum Found {
    Frame(Received),
    Gap(Incident),
}

/// A scanner that counts from some offset of the input.
#[derive(Clone, Default)]
pub struct Cursor {
    pub scanner: Scanner,
    pub base: u64,
}

impl Cursor {
    pub fn offset(&self) -> u64 {
        self.base + self.scanner.offset()
    }

    /// Scans on in `bytes`, which are the input from `start` on.
    pub fn next<'a>(&mut self, start: u64, bytes: &'a [u8], at_end: bool) -> Result<Step<'a>> {
        let input = &bytes[(self.offset() - start) as usize..];
        let step = self.scanner.next(Host::default(), input, at_end);
        step.map_err(|cause| Error::Frame { offset: self.offset(), cause })
    }
}

pub struct Wire {
    /// The input from `start` on.
    bytes: Vec<u8>,
    start: u64,
    has_ended: bool,
    /// Scanning again is of no use before the input is this long, or has a further marker.
    needed: u64,
    log: Option<Cursor>,
    /// Looks for any other log in the bytes that `log` skips, which are kept from `unclaimed` on.
    lookout: Cursor,
    unclaimed: u64,
    /// Whether such a log takes over. In a file it is only what was there before.
    is_live: bool,
    pub limit: usize,
    unescaped: Vec<u8>,
}

impl Wire {
    pub fn new(is_live: bool, limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            start: 0,
            has_ended: false,
            needed: 0,
            log: None,
            lookout: Cursor::default(),
            unclaimed: 0,
            is_live,
            limit,
            unescaped: Vec::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let spent = (self.unclaimed - self.start) as usize;
        // Moving no more than is freed keeps the time linear.
        if spent >= self.bytes.len() / 2 {
            self.bytes.drain(..spent);
            self.start = self.unclaimed;
        }
        let seam = self.bytes.len().saturating_sub(1);
        self.bytes.extend_from_slice(bytes);
        // No frame has a marker inside, so one disproves the length that is being waited for.
        if Host::default().find_marker(&self.bytes[seam..]).is_some() {
            self.needed = 0;
        }
    }

    pub fn end(&mut self) {
        (self.has_ended, self.needed) = (true, 0);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// How many bytes have been passed over, if no log has been found yet.
    pub fn skipped_before_log(&self) -> Option<u64> {
        self.log.is_none().then(|| self.lookout.offset())
    }

    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn next(&mut self) -> Result<Option<Found>> {
        while self.len() >= self.needed {
            let len = self.len();
            let Some(log) = &mut self.log else {
                if self.changes_log(len)? {
                    continue;
                }
                return if self.has_ended && len > 0 {
                    Err(Error::NotALog { len })
                } else {
                    Ok(None)
                };
            };
            match log.next(self.start, &self.bytes, self.has_ended)? {
                Step::Event(Event::Frame { offset, frame, starts_log }) => {
                    // Parsing it here means that a body that is kept cannot fail later.
                    walk::content(Host::default(), &frame, log.base + offset, &mut self.unescaped)?;
                    let bytes = frame
                        .body_with(Host::default(), &mut self.unescaped)
                        .expect("parsing has sized the scratch");
                    let body = Body { kind: frame.head.kind, bytes: bytes.into() };
                    let key = log.scanner.key().expect("a frame belongs to a log");
                    let (head, end) = (frame.head, log.offset());
                    self.claim(end);
                    return Ok(Some(Found::Frame(Received { head, key, body, starts_log })));
                }
                Step::Event(Event::Gap(Gap::Padding, _)) => {}
                Step::Event(Event::Gap(gap, bytes)) => {
                    let bytes = log.base + bytes.start..log.base + bytes.end;
                    // The header of a new generation may vouch for a frame in the gap before it.
                    let mut ahead = log.clone();
                    ahead.next(self.start, &self.bytes, self.has_ended)?;
                    let is_new = ahead.scanner.key() != log.scanner.key();
                    let end = if is_new { ahead.offset() } else { bytes.end };
                    if !(self.is_live && self.changes_log(end)?) {
                        return Ok(Some(Found::Gap(Incident { gap, bytes })));
                    }
                }
                step => {
                    let offset = log.offset();
                    let needed =
                        if let Step::Need(more) = step { offset + more as u64 } else { len };
                    if !self.is_live {
                        self.claim(offset);
                    } else if self.changes_log(len)? {
                        continue;
                    }
                    self.needed = needed;
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Leaves the bytes before `end` to the current log.
    fn claim(&mut self, end: u64) {
        (self.unclaimed, self.lookout) = (end, Cursor { scanner: Scanner::new(), base: end });
    }

    /// Whether the unclaimed bytes before `end` prove a log, which is then followed from their start.
    fn changes_log(&mut self, end: u64) -> Result<bool> {
        let bytes = &self.bytes[..(end.max(self.lookout.offset()) - self.start) as usize];
        let key = loop {
            let step = self.lookout.next(self.start, bytes, self.has_ended)?;
            match (self.lookout.scanner.key(), step) {
                (Some(key), _) => break key,
                (None, Step::Event(_)) => {}
                (None, step) => {
                    let offset = self.lookout.offset();
                    if let (None, Step::Need(more)) = (&self.log, step) {
                        self.needed = offset + more as u64;
                    }
                    let scanned = self.log.as_ref().map_or(offset, |log| log.offset().min(offset));
                    self.unclaimed = self.unclaimed.max(scanned.saturating_sub(self.limit as u64));
                    return Ok(false);
                }
            }
        };
        // A log that starts over has sent its first frames while we listened, so they are missed.
        let is_joined =
            self.is_live && self.log.as_ref().and_then(|log| log.scanner.key()) != Some(key);
        let scanner = if is_joined { Scanner::joining(key, 0) } else { Scanner::for_key(key) };
        self.log = Some(Cursor { scanner, base: self.unclaimed });
        self.claim(self.unclaimed);
        Ok(true)
    }
}
