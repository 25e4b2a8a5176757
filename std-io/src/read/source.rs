//! Where a log's bytes come from.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;

use crate::{Error, Result};

/// Reads start at this length after a jump, and double while they follow each other.
const FIRST_READ_LEN: usize = 512;
const MAX_READ_AHEAD: usize = 256 << 10;

#[derive(Debug)]
pub struct OpenFile {
    file: Mutex<File>,
    len: u64,
    bytes_read: AtomicU64,
}

#[derive(Clone, Debug)]
pub enum Source {
    Memory(Bytes),
    File(Arc<OpenFile>),
    /// Sources one after another, each with where it ends.
    Chain(Arc<[(u64, Source)]>),
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() {
            return Ok(Self::File(Arc::new(OpenFile {
                file: file.into(),
                len: metadata.len(),
                bytes_read: 0.into(),
            })));
        }
        // A pipe can be read only once.
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Memory(bytes.into()))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::File(file) => file.len,
            Self::Chain(parts) => parts.last().map_or(0, |part| part.0),
        }
    }

    pub fn bytes_read(&self) -> u64 {
        match self {
            Self::Memory(_) => 0,
            Self::File(file) => file.bytes_read.load(Ordering::Relaxed),
            Self::Chain(parts) => parts.iter().map(|part| part.1.bytes_read()).sum(),
        }
    }

    pub fn chain(sources: impl Iterator<Item = Self>) -> Self {
        let ends = sources.scan(0, |end, source| {
            *end += source.len();
            Some((*end, source))
        });
        Self::Chain(ends.collect())
    }

    /// Appends `len` bytes from `offset` on, which the source had when it was opened.
    fn read(&self, offset: u64, len: u64, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Memory(bytes) => out.extend_from_slice(&bytes[offset as usize..][..len as usize]),
            Self::File(file) => {
                file.bytes_read.fetch_add(len, Ordering::Relaxed);
                let mut handle = file.file.lock().unwrap_or_else(PoisonError::into_inner);
                handle.seek(SeekFrom::Start(offset))?;
                if (&mut *handle).take(len).read_to_end(out)? as u64 != len {
                    return Err(Error::Changed);
                }
            }
            Self::Chain(parts) => {
                for (end, part) in &parts[parts.partition_point(|part| part.0 <= offset)..] {
                    let start = end - part.len();
                    let Some(wanted @ 1..) =
                        (offset + len).min(*end).checked_sub(offset.max(start))
                    else {
                        break;
                    };
                    part.read(offset.saturating_sub(start), wanted, out)?;
                }
            }
        }
        Ok(())
    }
}

/// The part of a source that is in memory.
pub struct Window {
    pub source: Source,
    bytes: Vec<u8>,
    start: u64,
    read_ahead: usize,
}

impl Window {
    pub fn new(source: &Source) -> Self {
        Self { source: source.clone(), bytes: Vec::new(), start: 0, read_ahead: FIRST_READ_LEN }
    }

    /// The bytes from `offset` on: at least `least` of them, unless the source ends first.
    #[inline]
    pub fn at(&mut self, offset: u64, least: usize) -> Result<&[u8]> {
        let offset = offset.min(self.source.len());
        if let Source::Memory(bytes) = &self.source {
            return Ok(&bytes[offset as usize..]);
        }
        let len = self.source.len();
        if !(self.start..=self.start + self.bytes.len() as u64).contains(&offset) {
            self.bytes.clear();
            (self.start, self.read_ahead) = (offset, FIRST_READ_LEN);
        }
        let end = self.start + self.bytes.len() as u64;
        if end < len.min(offset + least as u64) {
            self.bytes.drain(..(offset - self.start) as usize);
            let more = (len - end).min((least - self.bytes.len()).max(self.read_ahead) as u64);
            (self.start, self.read_ahead) = (offset, MAX_READ_AHEAD.min(2 * self.read_ahead));
            self.bytes.reserve(more as usize);
            self.source.read(end, more, &mut self.bytes)?;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }
}
