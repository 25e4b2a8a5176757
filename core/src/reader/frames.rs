//! Feeding the scanner from a source, through a lent buffer.

use super::ReadError;
use crate::coding::Plain;
use crate::content::ContentError;
use crate::frame::{Frame, Key};
use crate::scanner::{Event, Gap, Scanner, Step};

/// Bytes that can be read from any place.
pub trait Source {
    /// Why reading failed.
    type Error;

    /// Reads the next bytes, and returns how many; none means the end.
    fn read(&mut self, out: &mut [u8]) -> Result<usize, Self::Error>;

    /// How far [`seek`](Self::seek) can go.
    fn end(&self) -> u64;

    /// Goes to a place. Zero is the start, and a greater place is never before a lesser one.
    fn seek(&mut self, place: u64) -> Result<(), Self::Error>;
}

/// A log in memory, or in flash that is mapped to memory.
#[derive(Clone, Debug)]
pub struct InMemory<'a> {
    log: &'a [u8],
    read: usize,
}

impl<'a> InMemory<'a> {
    /// A source of these bytes.
    pub fn new(log: &'a [u8]) -> Self {
        Self { log, read: 0 }
    }
}

impl Source for InMemory<'_> {
    type Error = core::convert::Infallible;

    fn read(&mut self, out: &mut [u8]) -> Result<usize, Self::Error> {
        let len = crate::coding::cursor::copy(&self.log[self.read..], out);
        self.read += len;
        Ok(len)
    }

    fn end(&self) -> u64 {
        self.log.len() as u64
    }

    fn seek(&mut self, place: u64) -> Result<(), Self::Error> {
        self.read = place.min(self.end()) as usize;
        Ok(())
    }
}

/// What [`Frames::next`] found.
pub enum Found {
    Frame(Spot),
    Damage {
        offset: u64,
        frames: u64,
    },
    /// Something that may be a frame, and that the buffer cannot hold. It is passed over next.
    Oversized {
        offset: u64,
        len: usize,
    },
}

/// A frame that is in the buffer until the next call.
#[derive(Clone, Copy)]
pub struct Spot {
    pub head: crate::frame::Head,
    pub offset: u64,
    pub len: usize,
    pub starts_log: bool,
}

/// What [`Frames::step`] came to.
pub enum Progress {
    Found(Found),
    /// Read into [`Frames::space`].
    Hungry,
    /// Take the source back to its start.
    Rewind,
    End,
}

pub struct Frames<'a> {
    scanner: Scanner,
    buffer: &'a mut [u8],
    /// The offset of the buffer's first byte, and how many it holds.
    start: u64,
    filled: usize,
    ended: bool,
    /// The next scan is to give up on the frame that it is at.
    give_up: bool,
}

impl<'a> Frames<'a> {
    pub fn new(scanner: Scanner, buffer: &'a mut [u8]) -> Self {
        Self { scanner, buffer, start: 0, filled: 0, ended: false, give_up: false }
    }

    pub fn key(&self) -> Option<Key> {
        self.scanner.key()
    }

    /// Starts over, for a source that is at its start again.
    pub fn restart(&mut self, scanner: Scanner) {
        (self.scanner, self.start, self.filled, self.ended, self.give_up) =
            (scanner, 0, 0, false, false);
    }

    pub fn next<S: Source>(
        &mut self,
        source: &mut S,
    ) -> Result<Option<Found>, ReadError<S::Error>> {
        loop {
            match self
                .step()
                .map_err(|cause| ReadError::Frame { offset: self.scanner.offset(), cause })?
            {
                Progress::Found(found) => return Ok(Some(found)),
                Progress::Hungry => {
                    let read = source.read(self.space()).map_err(ReadError::Source)?;
                    self.fill(read);
                }
                Progress::Rewind => source.seek(0).map_err(ReadError::Source)?,
                Progress::End => return Ok(None),
            }
        }
    }

    pub fn space(&mut self) -> &mut [u8] {
        &mut self.buffer[self.filled..]
    }

    /// Takes so many bytes of the space. None means that the source has ended.
    pub fn fill(&mut self, len: usize) {
        (self.filled, self.ended) = (self.filled + len, len == 0);
    }

    pub fn step(&mut self) -> Result<Progress, ContentError> {
        loop {
            let mut input =
                &self.buffer[(self.scanner.offset() - self.start) as usize..self.filled];
            if core::mem::take(&mut self.give_up) {
                self.scanner.give_up(Plain, input);
                input = &self.buffer[(self.scanner.offset() - self.start) as usize..self.filled];
            }
            let step = self.scanner.next(Plain, input, self.ended);
            self.give_up = step.is_err();
            match step? {
                Step::Event(Event::Frame { offset, frame, starts_log }) => {
                    return Ok(Progress::Found(Found::Frame(Spot {
                        head: frame.head,
                        offset,
                        len: frame.len,
                        starts_log,
                    })));
                }
                Step::Event(Event::Gap(Gap::Damaged { frames }, bytes)) => {
                    return Ok(Progress::Found(Found::Damage { offset: bytes.start, frames }));
                }
                Step::Event(Event::Gap(..)) => {}
                Step::End => return Ok(Progress::End),
                Step::Identified => {
                    let mut scanner = self.scanner.clone();
                    scanner.rewind();
                    self.restart(scanner);
                    return Ok(Progress::Rewind);
                }
                Step::Need(len) => {
                    let used = (self.scanner.offset() - self.start) as usize;
                    self.buffer.copy_within(used..self.filled, 0);
                    (self.start, self.filled) = (self.scanner.offset(), self.filled - used);
                    if self.filled == self.buffer.len() {
                        (self.give_up, self.ended) = (self.filled > 1, self.filled <= 1);
                        return Ok(Progress::Found(Found::Oversized { offset: self.start, len }));
                    }
                    return Ok(Progress::Hungry);
                }
            }
        }
    }

    /// The body of the frame that was found last. Ask for it once, as it is unescaped in place.
    pub fn body(&mut self, spot: Spot) -> core::ops::Range<usize> {
        let start = (spot.offset - self.start) as usize;
        let body = Frame::unescape_in_place(&mut self.buffer[start..start + spot.len]);
        start + body.start..start + body.end
    }

    pub fn buffer(&self) -> &[u8] {
        self.buffer
    }
}
