//! The one scanner: it finds a log's frames in any bytes, and says what lies between them.
//!
//! It does no I/O. Give it the input from [`Scanner::offset`] on, and it yields an [`Event`] or
//! asks for more.

use core::ops::Range;

use crate::coding::cursor::Source;
use crate::content::{ContentError, Identity};
use crate::frame::{Frame, FrameError, FrameKernels, Head, Key, Kind, MARKER, PADDING};

/// What lies between two frames of a log, or after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum Gap {
    /// Zeros or erased flash, with no frame missing.
    Padding,
    /// Invalid bytes with no frame missing after them: a write that was cut short.
    Torn,
    /// Intact frames of another log, or of an earlier pass over the medium.
    Stale,
    /// Frames of the log are missing.
    Damaged {
        /// How many.
        frames: u64,
    },
}

/// A stretch of the input.
#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// A verified frame of the log.
    Frame {
        /// Where it starts.
        offset: u64,
        /// The frame.
        frame: Frame<'a>,
        /// Whether it is the first of a log, so that earlier schemas no longer apply.
        starts_log: bool,
    },
    /// Anything else. Damage may have no bytes, where frames were dropped whole.
    Gap(Gap, Range<u64>),
}

/// The outcome of [`Scanner::next`].
#[derive(Clone, Debug)]
pub enum Step<'a> {
    /// The next stretch of the input.
    Event(Event<'a>),
    /// Call again with at least this many bytes from the new offset on, or with all that is left.
    Need(usize),
    /// The input did not start with a header, and the log's key has only now become known.
    /// A caller that can go back should [`rewind`](Scanner::rewind), to get the frames before.
    Identified,
    /// The input is used up.
    End,
}

/// The log whose frames are being yielded.
#[derive(Clone, Copy, Debug)]
struct Log {
    key: Key,
    /// A hash of the device and the generation, once a header has given them.
    identity: Option<(Key, u32)>,
    /// The boot and position of the last frame.
    last: Option<(u32, u64)>,
}

/// Finds the frames of a log.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    offset: u64,
    log: Option<Log>,
    /// The key and position of the last frame that could not be verified for want of a header.
    unverified: Option<(Key, u64)>,
    /// Where the bytes skipped since the last frame start, and the most that they show.
    skipped: Option<(u64, Gap)>,
    /// The damage before the frame at `offset` has been yielded.
    reported: bool,
    is_joining: bool,
}

impl Scanner {
    /// A scanner at offset zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// A scanner for the log that has this key.
    pub fn for_key(key: Key) -> Self {
        Self { log: Some(Log { key, identity: None, last: None }), ..Self::default() }
    }

    /// A scanner that joins a log at an offset, and so takes no frame before that to be missing.
    pub fn joining(key: Key, offset: u64) -> Self {
        Self { offset, is_joining: true, ..Self::for_key(key) }
    }

    /// Where the input to the next call must start.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes back to offset zero, after [`Step::Identified`].
    pub fn rewind(&mut self) {
        *self = Self { log: self.log, ..Self::default() };
    }

    /// The key of the log that is being scanned, once it is known.
    pub fn key(&self) -> Option<Key> {
        self.log.map(|log| log.key)
    }

    /// Whether the bytes at the offset directly follow a frame, and `head` would follow that one.
    pub fn expects(&self, head: Head) -> bool {
        let last = self.log.and_then(|log| log.last).filter(|_| self.skipped.is_none());
        last.is_some_and(|(boot, position)| {
            head.boot == boot && position.checked_add(1) == Some(head.position)
        })
    }

    /// Passes over frames unread, from one that it [`expects`](Self::expects) to that of `head`: as the
    /// next frame's start bears out their length, or an index does. Verify them before using any.
    pub fn pass(&mut self, head: Head, len: u64) {
        self.offset += len;
        self.log = self.log.map(|log| Log { last: Some((head.boot, head.position)), ..log });
    }

    /// Scans on. `input` starts at [`offset`](Self::offset); `at_end` says that nothing follows it.
    /// The only errors are the header of a log that this version cannot read, and a ring's mark.
    pub fn next<'a>(
        &mut self,
        kernels: impl FrameKernels,
        mut input: &'a [u8],
        at_end: bool,
    ) -> Result<Step<'a>, ContentError> {
        loop {
            let skip = match Frame::with_key(kernels, input) {
                Ok((frame, key)) => match self.judge(kernels, &frame, key)? {
                    Verdict::Next(log) => return Ok(Step::Event(self.accept(frame, log))),
                    Verdict::Identified => return Ok(Step::Identified),
                    Verdict::Stale => Some(frame.len),
                    Verdict::Invalid => None,
                },
                Err(FrameError::Incomplete { needed }) if !at_end => return Ok(Step::Need(needed)),
                Err(_) if input.is_empty() => {
                    return Ok(self.gap(0).map_or(Step::End, Step::Event));
                }
                Err(_) => None,
            };
            let len = self
                .skip(skip.map_or_else(|| Self::invalid(kernels, input), |len| (len, Gap::Stale)));
            input = &input[len..];
        }
    }

    /// Takes the start of `input` for invalid, after a [`Step::Need`] that cannot be met.
    pub(crate) fn give_up(&mut self, kernels: impl FrameKernels, input: &[u8]) {
        self.skip(Self::invalid(kernels, input));
    }

    fn skip(&mut self, (len, gap): (usize, Gap)) -> usize {
        let (_, worst) = self.skipped.get_or_insert((self.offset, gap));
        *worst = gap.max(*worst);
        self.offset += len as u64;
        len
    }

    /// Measures the bytes before the next thing that could be a frame.
    fn invalid(kernels: impl FrameKernels, input: &[u8]) -> (usize, Gap) {
        let rest = &input[1..];
        let open = usize::from(rest.last() == Some(&MARKER[0]));
        let len = 1 + kernels.find_marker(rest).unwrap_or(rest.len() - open);
        let blank = input[..len].iter().all(|&byte| byte == PADDING || byte == 0);
        (len, if blank { Gap::Padding } else { Gap::Torn })
    }

    fn judge(
        &mut self,
        kernels: impl FrameKernels,
        frame: &Frame,
        key: Key,
    ) -> Result<Verdict, ContentError> {
        let Head { kind, position, boot } = frame.head;
        let follows = |log: Log| match log.last < Some((boot, position)) {
            true => Verdict::Next(log),
            false => Verdict::Stale,
        };
        if kind == Kind::SECTOR && key == Key::HEADER {
            return Err(ContentError::Ring);
        }
        if !kind.is_header() {
            if let Some(log) = self.log {
                return Ok(if log.key == key { follows(log) } else { Verdict::Invalid });
            }
            // A dump may have a journal or a cursor before its ring.
            if matches!(kind, Kind::JOURNAL | Kind::ENTRY | Kind::CURSOR) {
                return Ok(Verdict::Invalid);
            }
            // Two frames in a row whose checksums imply the same key prove that key.
            let before = self.unverified.replace((key, position));
            if before.is_none_or(|before| before != (key, position.wrapping_sub(1))) {
                return Ok(Verdict::Invalid);
            }
            self.log = Some(Log { key, identity: None, last: None });
            return Ok(Verdict::Identified);
        }
        if key != Key::HEADER {
            return Ok(Verdict::Invalid);
        }

        let mut scratch = [0; 16 + Identity::MAX_LEN];
        let identity = match Identity::parse(&mut Source(frame.body_start(kernels, &mut scratch))) {
            Ok(identity) => identity,
            Err(_) if self.log.is_some() && position > 0 => return Ok(Verdict::Stale),
            Err(error) => return Err(error),
        };
        let (device, generation) = (Key::of(identity.device, 0), identity.generation);
        let found = Log { key: identity.key(), identity: Some((device, generation)), last: None };
        let Some(log) = self.log else {
            self.log = Some(found);
            return Ok(if self.unverified.is_some() {
                Verdict::Identified
            } else {
                Verdict::Next(found)
            });
        };
        let successor = match log.identity {
            Some(old) => {
                old.0 == device && (old.1 < generation || old.1 == generation && position == 0)
            }
            None => position == 0,
        };
        Ok(match successor {
            true => Verdict::Next(found),
            false if found.key == log.key => follows(Log { last: log.last, ..found }),
            false => Verdict::Stale,
        })
    }

    /// Yields the gap before `frame` if there is one, and the frame itself on the next call.
    fn accept<'a>(&mut self, frame: Frame<'a>, log: Log) -> Event<'a> {
        let first = if frame.head.kind == Kind::SEQUEL || self.is_joining {
            frame.head.position
        } else {
            0
        };
        let expected = log.last.map_or(first, |(_, position)| position.saturating_add(1));
        if !self.reported
            && let Some(gap) = self.gap(frame.head.position.saturating_sub(expected))
        {
            self.reported = true;
            return gap;
        }
        let offset = self.offset;
        self.offset += frame.len as u64;
        (self.reported, self.is_joining) = (false, false);
        self.log = Some(Log { last: Some((frame.head.boot, frame.head.position)), ..log });
        Event::Frame { offset, frame, starts_log: log.last.is_none() }
    }

    fn gap(&mut self, missing: u64) -> Option<Event<'static>> {
        let (start, gap) = match (self.skipped.take(), missing) {
            (skipped, 0) => skipped?,
            (skipped, frames) => {
                (skipped.map_or(self.offset, |(start, _)| start), Gap::Damaged { frames })
            }
        };
        Some(Event::Gap(gap, start..self.offset))
    }
}

enum Verdict {
    /// The frame comes next in this log.
    Next(Log),
    Identified,
    Stale,
    Invalid,
}
