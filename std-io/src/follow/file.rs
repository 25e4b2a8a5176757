//! Watching a file that a log is being written to, at its end or in place.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use siltlog_core::scanner::{Event, Step};

use super::wire::Cursor;
use crate::{Error, Result};

const READ_LEN: usize = 64 << 10;
/// A writer that fills a file in place goes on within so many bytes of its last frame. These are
/// looked at again and again, and those further on only once.
const NEAR_LEN: u64 = 128 << 10;
/// How much of those further on is searched before the near ones get their next look.
const FAR_LEN: u64 = 4 << 20;
/// So many of the first and the last bytes given tell whether the file is still the same. They
/// hold the log's identity, and a checksum.
const MARK_LEN: usize = 128;

/// What has become of a [`GrowingFile`].
#[derive(Debug, PartialEq, Eq)]
pub enum Growth {
    /// Its next bytes.
    Bytes(Vec<u8>),
    /// Nothing follows the last frame closely, and the rest of the file has yet to be searched.
    Searching,
    /// Nothing is new. Ask again in a while.
    Idle,
    /// It was cut short, overwritten or replaced. The next bytes are from its start.
    Replaced,
}

/// The bytes of a log's file, for [`Follower::of_file`](crate::Follower::of_file). They are given
/// only up to the last intact frame: what lies after that may yet be overwritten, as in a file that
/// was filled beforehand.
pub struct GrowingFile {
    path: PathBuf,
    file: File,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    /// At the end of the last frame that has been found.
    settled: Cursor,
    given: u64,
    /// No further frame starts before this, unless it is near.
    searched: u64,
    first: Vec<u8>,
    last: Vec<u8>,
}

impl GrowingFile {
    /// Opens a file, to give it from its start.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        match File::open(&path) {
            Ok(file) => Ok(Self { path, file, progress: Progress::default() }),
            Err(cause) => Err(Error::Open { path, cause }),
        }
    }

    /// Looks at the file, without waiting.
    pub fn poll(&mut self) -> Result<Growth> {
        let given = self.progress.given;
        let is_searched = given < self.progress.settled.offset() || self.search()?;
        // They are read anew, as the search may have passed some just before they were written.
        let len = (self.progress.settled.offset() - given).min(READ_LEN as u64) as usize;
        let bytes = self.read(given, len)?;
        if bytes.len() < len || !self.is_same()? {
            self.progress = Progress::default();
            return Ok(Growth::Replaced);
        }
        if bytes.is_empty() {
            // Only now, so that a file that was renamed is read to its end first.
            if self.path.is_file()
                && let Ok(file) = File::open(&self.path)
            {
                self.file = file;
            }
            return Ok(if is_searched { Growth::Idle } else { Growth::Searching });
        }
        let Progress { given, first, last, .. } = &mut self.progress;
        first.extend(bytes.iter().take(MARK_LEN - first.len()));
        last.extend_from_slice(&bytes[len.saturating_sub(MARK_LEN)..]);
        last.drain(..last.len().saturating_sub(MARK_LEN));
        *given += len as u64;
        Ok(Growth::Bytes(bytes))
    }

    fn is_same(&self) -> io::Result<bool> {
        let Progress { given, first, last, .. } = &self.progress;
        Ok(self.read(0, first.len())? == *first
            && self.read(given - last.len() as u64, last.len())? == *last)
    }

    /// Looks for further frames. It is false if it has found none, and stopped short of the end.
    fn search(&mut self) -> Result<bool> {
        if self.file.metadata()?.len() < self.progress.searched {
            self.progress.searched = 0;
        }
        let (mut cursor, start) = (self.progress.settled.clone(), self.progress.settled.offset());
        let (mut len, stop) = (READ_LEN, self.progress.searched.max(start) + FAR_LEN);
        loop {
            if cursor.offset() >= start + NEAR_LEN {
                cursor.base += self.progress.searched.saturating_sub(cursor.offset());
                self.progress.searched = cursor.offset();
                if cursor.offset() >= stop {
                    return Ok(false);
                }
            }
            let offset = cursor.offset();
            let bytes = self.read(offset, len)?;
            let needed = loop {
                match cursor.next(offset, &bytes, false)? {
                    Step::Event(Event::Frame { .. }) => self.progress.settled = cursor.clone(),
                    Step::Event(Event::Gap(..)) | Step::Identified => {}
                    Step::Need(needed) => break needed,
                    Step::End => break 0,
                }
            };
            if self.progress.settled.offset() > start || bytes.len() < len {
                return Ok(true);
            }
            // The length that a frame claims is unchecked, so memory grows by doubling.
            len = needed.min(2 * len).max(READ_LEN);
        }
    }

    /// What the file has of so many bytes.
    fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (&self.file, Vec::with_capacity(len));
        file.seek(SeekFrom::Start(offset))?;
        file.take(len as u64).read_to_end(&mut bytes).map(|_| bytes)
    }
}
