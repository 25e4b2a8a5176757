//! Where a log's bytes come from.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use bytes::Bytes;

use super::dump;
use super::index::LEAST_INDEXED_LEN;
use crate::store::{Entry, is_remote, read_remote};
use crate::{Error, Result};

/// Reads start at this length after a jump, and double while they follow each other.
const FIRST_READ_LEN: usize = 512;
const MAX_READ_AHEAD: usize = 256 << 10;
/// Each request to a store takes as long as reading this much.
const MAX_REMOTE_READ_AHEAD: usize = 2 << 20;

/// What has been fetched from files or a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The reads, or requests.
    pub reads: u64,
    /// Their bytes.
    pub bytes: u64,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            reads: sum.reads + one.reads,
            bytes: sum.bytes + one.bytes,
        })
    }
}

#[derive(Debug)]
pub struct Stored {
    path: PathBuf,
    /// Without one, each read opens the file: there may be more files than a process can have open.
    handle: Option<Mutex<File>>,
    /// All of a file that is so small that opening reads all of it anyway.
    whole: OnceLock<Bytes>,
    len: u64,
    traffic: [AtomicU64; 2],
}

#[derive(Debug)]
pub struct Dump {
    raw: Source,
    len: u64,
    unwound: Mutex<Weak<Vec<u8>>>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Memory(Bytes),
    Stored(Arc<Stored>),
    /// Sources one after another, each with where it ends.
    Chain(Arc<[(u64, Source)]>),
    /// The log in a dump of flash. It is in memory only while it is [`loaded`](Self::loaded).
    Dump(Arc<Dump>),
}

struct Unwound(Arc<Vec<u8>>);

impl AsRef<[u8]> for Unwound {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if is_remote(path) {
            return Ok(Self::of(Entry::at(path)?));
        }
        let open = || {
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_file() {
                return Ok(Self::stored(std::path::absolute(path)?, Some(file), metadata.len()));
            }
            // A pipe can be read only once.
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| Self::Memory(bytes.into()))
        };
        let source = open().map_err(|cause: io::Error| Error::Open { path: path.into(), cause })?;
        if let Self::Stored(file) = &source
            && file.len < LEAST_INDEXED_LEN
        {
            let mut bytes = Vec::with_capacity(file.len as usize);
            file.read(0, file.len, &mut bytes)?;
            file.whole.get_or_init(|| bytes.into());
        }
        Ok(source)
    }

    pub fn of(Entry { path, len }: Entry) -> Self {
        Self::stored(
            std::path::absolute(&path).ok().filter(|_| !is_remote(&path)).unwrap_or(path),
            None,
            len,
        )
    }

    fn stored(path: PathBuf, handle: Option<File>, len: u64) -> Self {
        Self::Stored(Arc::new(Stored {
            path,
            handle: handle.map(Mutex::new),
            whole: OnceLock::new(),
            len,
            traffic: Default::default(),
        }))
    }

    pub fn chain(sources: impl Iterator<Item = Self>) -> Self {
        let ends = sources.scan(0, |end, source| {
            *end += source.len();
            Some((*end, source))
        });
        Self::Chain(ends.collect())
    }

    pub fn dump(raw: Self, len: u64) -> Self {
        Self::Dump(Arc::new(Dump { raw, len, unwound: Mutex::default() }))
    }

    /// A source that can be read a little at a time.
    pub fn loaded(&self) -> Result<Self> {
        let Self::Dump(dump) = self else { return Ok(self.clone()) };
        let mut cached = dump.unwound.lock().unwrap_or_else(PoisonError::into_inner);
        let log = match cached.upgrade() {
            Some(log) => log,
            None => dump::unwind(&dump.raw.fetch(0..dump.raw.len())?)
                .filter(|(log, _)| log.len() as u64 == dump.len)
                .ok_or(Error::Changed)?
                .0
                .into(),
        };
        *cached = Arc::downgrade(&log);
        Ok(Self::Memory(Bytes::from_owner(Unwound(log))))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Stored(file) => file.len,
            Self::Chain(parts) => parts.last().map_or(0, |part| part.0),
            Self::Dump(dump) => dump.len,
        }
    }

    /// The files that it is made of, unless some of it is only in memory.
    pub fn entries(&self) -> Option<Vec<Entry>> {
        match self {
            Self::Memory(_) => None,
            Self::Stored(file) => Some(vec![Entry { path: file.path.clone(), len: file.len }]),
            Self::Chain(parts) => parts
                .iter()
                .map(|part| part.1.entries())
                .collect::<Option<Vec<_>>>()
                .map(|all| all.concat()),
            Self::Dump(dump) => dump.raw.entries(),
        }
    }

    pub fn traffic(&self) -> Traffic {
        match self {
            Self::Memory(_) => Traffic::default(),
            Self::Stored(file) => Traffic {
                reads: file.traffic[0].load(Ordering::Relaxed),
                bytes: file.traffic[1].load(Ordering::Relaxed),
            },
            Self::Chain(parts) => parts.iter().map(|part| part.1.traffic()).sum(),
            Self::Dump(dump) => dump.raw.traffic(),
        }
    }

    pub fn in_memory(&self) -> Option<&Bytes> {
        match self {
            Self::Memory(bytes) => Some(bytes),
            Self::Stored(file) => file.whole.get(),
            _ => None,
        }
    }

    /// What the source has of a range, in one read.
    pub fn fetch(&self, range: std::ops::Range<u64>) -> Result<Bytes> {
        let (start, end) = (range.start.min(self.len()), range.end.min(self.len()));
        if let Some(bytes) = self.in_memory() {
            return Ok(bytes.slice(start as usize..end as usize));
        }
        let mut bytes = Vec::with_capacity((end - start) as usize);
        self.read(start, end - start, &mut bytes).map(|()| bytes.into())
    }

    /// Appends `len` bytes from `offset` on, which the source had when it was opened.
    fn read(&self, offset: u64, len: u64, out: &mut Vec<u8>) -> Result<()> {
        match self {
            _ if len == 0 => {}
            Self::Memory(bytes) => out.extend_from_slice(&bytes[offset as usize..][..len as usize]),
            Self::Stored(file) => file.read(offset, len, out)?,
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
            Self::Dump(_) => self.loaded()?.read(offset, len, out)?,
        }
        Ok(())
    }
}

impl Stored {
    fn read(&self, offset: u64, len: u64, out: &mut Vec<u8>) -> Result<()> {
        self.traffic
            .iter()
            .zip([1, len])
            .for_each(|(count, more)| _ = count.fetch_add(more, Ordering::Relaxed));
        let before = out.len();
        let mut read = |file: &mut File| {
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(len).read_to_end(out))
        };
        match &self.handle {
            Some(handle) => _ = read(&mut handle.lock().unwrap_or_else(PoisonError::into_inner))?,
            None if is_remote(&self.path) => {
                out.extend_from_slice(&read_remote(&self.path, offset..offset + len)?)
            }
            None => {
                _ = read(
                    &mut File::open(&self.path)
                        .map_err(|cause| Error::Open { path: self.path.clone(), cause })?,
                )?
            }
        }
        if (out.len() - before) as u64 == len { Ok(()) } else { Err(Error::Changed) }
    }
}

/// The part of a source that is in memory.
#[derive(Clone)]
pub struct Window {
    pub source: Source,
    /// A stretch that was fetched whole, and where it starts.
    fetched: (u64, Bytes),
    bytes: Vec<u8>,
    start: u64,
    read_ahead: usize,
    /// The length of the next read after a jump.
    first_read_len: usize,
}

impl Window {
    pub fn new(source: &Source) -> Self {
        let fetched = source.in_memory().cloned().unwrap_or_default();
        Self {
            source: source.clone(),
            fetched: (0, fetched),
            bytes: Vec::new(),
            start: u64::MAX,
            read_ahead: 0,
            first_read_len: FIRST_READ_LEN,
        }
    }

    /// A window that has all of a range, and shares it with its clones.
    pub fn over(source: &Source, range: std::ops::Range<u64>) -> Result<Self> {
        Ok(Self { fetched: (range.start, source.fetch(range)?), ..Self::new(source) })
    }

    /// Takes bytes of the source that have been read already.
    pub fn keep(&mut self, start: u64, bytes: Vec<u8>) {
        if self.source.in_memory().is_none() {
            self.fetched = (start, bytes.into());
        }
    }

    /// Has the next read after a jump take so many bytes.
    pub fn expect(&mut self, len: u64) {
        self.first_read_len = (len.min(MAX_READ_AHEAD as u64) as usize).max(FIRST_READ_LEN);
    }

    /// The bytes from `offset` on: at least `least` of them, unless the source ends first.
    #[inline]
    pub fn at(&mut self, offset: u64, least: usize) -> Result<&[u8]> {
        let (len, (start, fetched)) = (self.source.len(), &self.fetched);
        let (offset, wanted_end) = (offset.min(len), len.min(offset.saturating_add(least as u64)));
        if *start <= offset && wanted_end <= start + fetched.len() as u64 {
            return Ok(&self.fetched.1[(offset - start) as usize..]);
        }
        if offset < self.start || offset > self.start + self.bytes.len() as u64 {
            self.bytes.clear();
            (self.start, self.read_ahead) =
                (offset, std::mem::replace(&mut self.first_read_len, FIRST_READ_LEN));
        }
        let end = self.start + self.bytes.len() as u64;
        if end < wanted_end {
            self.bytes.drain(..(offset - self.start) as usize);
            let more = (len - end).min((least - self.bytes.len()).max(self.read_ahead) as u64);
            let is_remote = matches!(&self.source, Source::Stored(file) if is_remote(&file.path));
            (self.start, self.read_ahead) = (
                offset,
                (2 * self.read_ahead).min(if is_remote {
                    MAX_REMOTE_READ_AHEAD
                } else {
                    MAX_READ_AHEAD
                }),
            );
            self.bytes.reserve(more as usize);
            self.source.read(end, more, &mut self.bytes)?;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }
}
