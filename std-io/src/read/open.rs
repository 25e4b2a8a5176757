//! Opening one file, or a fleet's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::file::LogFile;
use super::{Catalog, Reader, Source};
use crate::store::{self, Entry, is_remote};
use crate::{Error, Result};

/// Opening a store's objects is mostly waiting.
const REMOTE_THREADS: usize = 16;

/// How [`Reader::open_all`] opens.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenOptions {
    /// Verify every byte, as [`Reader::open_verified`] does.
    pub verified: bool,
    /// Leave out a file that cannot be opened, and list it in [`Reader::bad_files`], instead of failing.
    pub skip_bad_files: bool,
}

impl Reader {
    /// Opens a file, an object or a dump of a flash ring. It verifies the blocks that no index covers;
    /// all else is verified when it is read. Rows that are added to the file later are not read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::of_file(LogFile::new(
            Some(path.as_ref().into()),
            Source::open(path.as_ref())?,
            false,
        )?)
    }

    /// Opens a file and verifies every byte, so that [`health`](Self::health) is complete.
    pub fn open_verified(path: impl AsRef<Path>) -> Result<Self> {
        Self::of_file(LogFile::new(Some(path.as_ref().into()), Source::open(path.as_ref())?, true)?)
    }

    /// Opens a log that is in memory.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::of_file(LogFile::new(None, Source::Memory(bytes.into()), false)?)
    }

    /// Likewise, and verifies every byte.
    pub fn from_bytes_verified(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::of_file(LogFile::new(None, Source::Memory(bytes.into()), true)?)
    }

    pub(super) fn of_file(file: LogFile) -> Result<Self> {
        Self::of_files(vec![file.into()], Vec::new(), false)
    }

    /// Opens files, folders and globs as one, in this order and then by name. Of a folder it takes the
    /// files that end in `.silt` or `.slt`, at any depth. Among several, a file that is still blank is
    /// passed over. Errors name their file.
    pub fn open_all(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: OpenOptions,
    ) -> Result<Self> {
        let entries = paths
            .into_iter()
            .map(|path| store::list(path.as_ref()))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let (next, schemas) = (AtomicUsize::new(0), Mutex::new(HashSet::new()));
        let open = |entry: &Entry| {
            let is_plain = is_remote(&entry.path) || entries.len() > 1 && entry.path.is_file();
            let source =
                if is_plain { Source::of(entry.clone()) } else { Source::open(&entry.path)? };
            let mut file = LogFile::new(Some(entry.path.clone()), source, options.verified)?;
            file.share_schemas(&mut schemas.lock().unwrap_or_else(PoisonError::into_inner));
            if entries.len() > 1 {
                file.health.intact = Vec::new();
            }
            Ok(Arc::new(file))
        };
        let work = || {
            std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::Relaxed)))
                .map_while(|index| Some((index, open(entries.get(index)?))))
                .collect::<Vec<_>>()
        };
        let threads = if entries.iter().any(|entry| is_remote(&entry.path)) {
            REMOTE_THREADS
        } else {
            super::parallel::cores()
        };
        let mut opened = std::thread::scope(|scope| {
            let helpers: Vec<_> =
                (1..threads.min(entries.len())).map(|_| scope.spawn(work)).collect();
            let mut opened = work();
            opened.extend(helpers.into_iter().flat_map(|helper| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }));
            opened
        });
        opened.sort_by_key(|file| file.0);

        let (mut files, mut bad_files) = (Vec::new(), Vec::new());
        for (index, file) in opened {
            match file.map_err(|error| in_file(entries[index].path.clone(), error)) {
                Ok(file) => files.push(file),
                Err(Error::InFile { cause, .. })
                    if entries.len() > 1 && matches!(*cause, Error::Blank) => {}
                Err(error) if options.skip_bad_files => bad_files.push(error),
                Err(error) => return Err(error),
            }
        }
        Self::of_files(files, bad_files, options.verified)
    }

    /// Several logs as one, in this order. Streams of one name become one table, in which rows that
    /// several files hold come once. Files that go on from each other, as those of a card do, are
    /// joined into one log.
    pub fn concat(readers: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::of_files(
            readers.into_iter().flat_map(|reader| reader.catalog.files.clone()).collect(),
            Vec::new(),
            false,
        )
    }

    fn of_files(files: Vec<Arc<LogFile>>, bad_files: Vec<Error>, verified: bool) -> Result<Self> {
        let joined = files.chunk_by(|before, next| next.follows(before)).map(|run| match run {
            [file] => Ok(file.clone()),
            _ => LogFile::new(
                run[0].path.clone(),
                Source::chain(run.iter().map(|file| file.source.clone())),
                verified,
            )
            .map(Arc::new),
        });
        Ok(Self {
            catalog: Arc::new(Catalog::new(joined.collect::<Result<_>>()?, &[])),
            bad_files: bad_files.into(),
        })
    }
}

fn in_file(path: PathBuf, error: Error) -> Error {
    if let Error::Open { .. } = error { error } else { Error::InFile { path, cause: error.into() } }
}
