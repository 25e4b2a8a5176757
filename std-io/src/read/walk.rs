//! The loop that feeds a source to the core's scanner.

use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Content, ContentError, Header, Piece};
use siltlog_core::frame::{Frame, Head, Key, Kind, glance};
use siltlog_core::scanner::{Event, Gap, Scanner, Step};

use super::source::{Source, Window};
use super::survey::Session;
use crate::kernels::Host;
use crate::{Error, Result};

/// Enough for a frame's length and head, and a piece's prefix, with every escape that they can have.
pub const GLANCE_LEN: usize = 64;

/// Where a frame is.
#[derive(Clone, Debug)]
pub struct Place {
    pub bytes: Range<u64>,
    pub head: Head,
    /// Which of the file's logs it is in, and that log's key.
    pub log: usize,
    pub key: Key,
}

impl Place {
    pub fn session(&self) -> Session {
        Session { log: self.log, boot: self.head.boot }
    }
}

/// A stretch of a log, parsed. Of a piece, only what comes before its bytes can be relied on.
pub enum Item<'a> {
    Frame(Place, Content<'a>),
    Gap(Gap, Range<u64>),
}

/// A pass through a source.
pub struct Walk {
    pub window: Window,
    /// Frames that start from here on are left alone.
    end: u64,
    scanner: Scanner,
    host: Host,
    /// Whether pieces and pages are verified, rather than passed over.
    thorough: bool,
    /// How many logs have started.
    logs: usize,
    unescaped: Vec<u8>,
}

impl Walk {
    /// `key` is that of the log, where something other than its header has given it.
    pub fn new(source: &Source, key: Option<Key>, thorough: bool) -> Self {
        Self {
            window: Window::new(source),
            end: u64::MAX,
            scanner: key.map_or_else(Scanner::new, Scanner::for_key),
            host: Host::default(),
            thorough,
            logs: 0,
            unescaped: Vec::new(),
        }
    }

    /// A pass through the frames of a known log that start in a range.
    pub fn within(window: Window, key: Key, bytes: Range<u64>) -> Self {
        let source = window.source.clone();
        Self {
            window,
            end: bytes.end,
            scanner: Scanner::joining(key, bytes.start),
            ..Self::new(&source, None, false)
        }
    }

    /// Passes over so many bytes of frames, if the next is `first`. The last of them is `last`.
    pub fn jump(&mut self, first: Head, last: Head, len: u64) -> bool {
        self.scanner.expects(first).then(|| self.scanner.pass(last, len)).is_some()
    }

    /// Hands each item to `visit` until that breaks, and says whether the frames ended first.
    pub fn run(&mut self, mut visit: impl FnMut(Item) -> Result<ControlFlow<()>>) -> Result<bool> {
        let (len, mut least, mut scratch) = (self.window.source.len(), GLANCE_LEN, [0; GLANCE_LEN]);
        loop {
            let offset = self.scanner.offset();
            if offset >= self.end {
                return Ok(true);
            }
            let item = if let Some((head, frame_len, piece)) = self.passable(&mut scratch)? {
                self.scanner.pass(head, frame_len as u64);
                Item::Frame(place(&self.scanner, self.logs, offset, head), Content::Piece(piece))
            } else {
                let input = self.window.at(offset, std::mem::replace(&mut least, GLANCE_LEN))?;
                let end = offset + input.len() as u64;
                let step = self.scanner.next(self.host, input, end == len);
                match step.map_err(|cause| Error::Frame { offset: self.scanner.offset(), cause })? {
                    Step::End => return Ok(true),
                    // The length that a frame claims is unchecked, so memory grows by doubling.
                    Step::Need(needed) => {
                        least =
                            needed.min(2 * (end - self.scanner.offset()) as usize).max(GLANCE_LEN);
                        continue;
                    }
                    Step::Identified => {
                        self.scanner.rewind();
                        continue;
                    }
                    Step::Event(Event::Gap(gap, bytes)) => Item::Gap(gap, bytes),
                    Step::Event(Event::Frame { offset, frame, starts_log }) => {
                        if offset >= self.end {
                            return Ok(true);
                        }
                        self.logs += usize::from(starts_log);
                        let content = content(self.host, &frame, offset, &mut self.unescaped)?;
                        Item::Frame(place(&self.scanner, self.logs, offset, frame.head), content)
                    }
                }
            };
            if visit(item)?.is_break() {
                return Ok(false);
            }
        }
    }

    /// The next frame, if it is a piece or page that the frame after it shows to be where it says.
    #[inline]
    fn passable<'a>(&mut self, scratch: &'a mut [u8]) -> Result<Option<(Head, usize, Piece<'a>)>> {
        let offset = self.scanner.offset();
        let Some((head, len, body)) = glance(self.window.at(offset, GLANCE_LEN)?, scratch) else {
            return Ok(None);
        };
        if self.thorough
            || !matches!(head.kind, Kind::PIECE | Kind::PAGE)
            || !self.scanner.expects(head)
        {
            return Ok(None);
        }
        let next = glance(self.window.at(offset + len as u64, GLANCE_LEN)?, &mut [0; GLANCE_LEN])
            .map(|(next, ..)| next);
        let borne_out = next.is_some_and(|next| {
            next.boot == head.boot && next.position.wrapping_sub(head.position) == 1
        });
        Ok(Piece::parse(body).ok().filter(|_| borne_out).map(|piece| (head, len, piece)))
    }
}

/// The place of the frame that the scanner has just left.
fn place(scanner: &Scanner, logs: usize, offset: u64, head: Head) -> Place {
    Place {
        bytes: offset..scanner.offset(),
        head,
        log: logs - 1,
        key: scanner.key().expect("a frame belongs to a log"),
    }
}

/// Parses a frame's body, unescaping it into `scratch` if need be.
pub fn content<'a>(
    host: Host,
    frame: &Frame<'a>,
    offset: u64,
    scratch: &'a mut Vec<u8>,
) -> Result<Content<'a>> {
    if scratch.len() < frame.scratch_len() {
        scratch.resize(frame.scratch_len(), 0);
    }
    let body = frame.body_with(host, scratch).expect("the scratch was sized");
    Content::parse(frame.head.kind, body).map_err(|cause| {
        match (cause, Header::required_feature(body)) {
            (ContentError::UnknownFeature, Some(name)) => {
                Error::Feature { offset, name: name.into() }
            }
            _ => Error::Frame { offset, cause },
        }
    })
}
