//! Where a log's bytes come from, and the loop that feeds them to the core's scanner.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use siltlog_core::content::{Content, ContentError, Header};
use siltlog_core::frame::Head;
use siltlog_core::scanner::{Event, Gap, Scanner, Step};

use crate::kernels::Host;
use crate::{Error, Result};

const READ_LEN: usize = 256 << 10;

#[derive(Clone, Debug)]
pub enum Source {
    Memory(Bytes),
    File { file: Arc<Mutex<File>>, len: u64 },
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return Ok(Self::File { file: Arc::new(file.into()), len: metadata.len() });
        }
        // A pipe can be read only once.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Memory(bytes.into()))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File { len, .. } => *len,
        }
    }
}

/// A stretch of a log, parsed.
pub enum Item<'a> {
    Frame { bytes: Range<u64>, head: Head, log: usize, content: Content<'a> },
    Gap(Gap, Range<u64>),
}

/// A pass through a source.
pub struct Walk {
    source: Source,
    scanner: Scanner,
    pub host: Host,
    /// How many logs have started.
    logs: usize,
    /// The part of a file that is in memory, and where it starts.
    window: Vec<u8>,
    window_start: u64,
    unescaped: Vec<u8>,
}

impl Walk {
    pub fn new(source: &Source) -> Self {
        let (scanner, host) = (Scanner::new(), Host::default());
        Self {
            source: source.clone(),
            scanner,
            host,
            logs: 0,
            window: Vec::new(),
            window_start: 0,
            unescaped: Vec::new(),
        }
    }

    /// Hands each item to `visit`, until that breaks or the source ends.
    pub fn run(&mut self, mut visit: impl FnMut(Item) -> Result<ControlFlow<()>>) -> Result<()> {
        loop {
            let offset = self.scanner.offset();
            let input = match &self.source {
                Source::Memory(bytes) => &bytes[offset as usize..],
                Source::File { .. } => &self.window[(offset - self.window_start) as usize..],
            };
            let at_end = offset + input.len() as u64 == self.source.len();
            let step = self.scanner.next(self.host, input, at_end);
            let item = match step
                .map_err(|cause| Error::Frame { offset: self.scanner.offset(), cause })?
            {
                Step::End => return Ok(()),
                Step::Need(_) => {
                    self.read_more()?;
                    continue;
                }
                Step::Identified => {
                    self.scanner.rewind();
                    (self.window, self.window_start) = (Vec::new(), 0);
                    continue;
                }
                Step::Event(Event::Gap(gap, bytes)) => Item::Gap(gap, bytes),
                Step::Event(Event::Frame { offset, frame, starts_log }) => {
                    self.logs += usize::from(starts_log);
                    if self.unescaped.len() < frame.scratch_len() {
                        self.unescaped.resize(frame.scratch_len(), 0);
                    }
                    let body = frame
                        .body_with(self.host, &mut self.unescaped)
                        .expect("the scratch was sized");
                    let content =
                        Content::parse(frame.head.kind, body).map_err(|cause| {
                            match (cause, Header::required_feature(body)) {
                                (ContentError::UnknownFeature, Some(name)) => {
                                    Error::Feature { offset, name: name.into() }
                                }
                                _ => Error::Frame { offset, cause },
                            }
                        })?;
                    Item::Frame {
                        bytes: offset..offset + frame.len as u64,
                        head: frame.head,
                        log: self.logs - 1,
                        content,
                    }
                }
            };
            if visit(item)?.is_break() {
                return Ok(());
            }
        }
    }

    /// Doubles what is unread. The length that a frame claims is unchecked, so it is not used.
    fn read_more(&mut self) -> Result<()> {
        let Source::File { file, len } = &self.source else { return Ok(()) };
        self.window.drain(..(self.scanner.offset() - self.window_start) as usize);
        self.window_start = self.scanner.offset();
        let end = self.window_start + self.window.len() as u64;
        let more = (len - end).min(self.window.len().max(READ_LEN) as u64);
        self.window.reserve(more as usize);
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(end))?;
        if (&mut *file).take(more).read_to_end(&mut self.window)? as u64 == more {
            Ok(())
        } else {
            Err(Error::Changed)
        }
    }
}
