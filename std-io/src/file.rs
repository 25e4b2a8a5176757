//! Files that a log can rely on: locked against a second writer, and synced when flushed.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::path::Path;

use crate::{Error, Result};

/// A file that only one writer has, and whose `flush` waits until its bytes are on the disk.
#[derive(Debug)]
pub struct SyncedFile {
    file: File,
    /// After a failed sync the system may have dropped the bytes, and would call a retry a success.
    sync_failed: bool,
}

impl SyncedFile {
    /// Creates a file. One that exists is never replaced.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref(), OpenOptions::new().create_new(true))
    }

    pub(crate) fn open(path: &Path, options: &mut OpenOptions) -> Result<Self> {
        let failed = |cause| Error::Open { path: path.into(), cause };
        let file = options.append(true).open(path).map_err(failed)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::Locked(path.into())),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            Ok(()) => {}
        }
        sync_folder(path).map_err(failed)?;
        Ok(Self { file, sync_failed: false })
    }

    pub(crate) fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }
}

/// Has a file's name survive a power cut.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match std::path::absolute(path)?.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

impl Drop for SyncedFile {
    /// Closing is not enough while a process that another thread is starting shares the file.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

impl io::Write for SyncedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.sync_failed {
            return Err(io::Error::other(
                "an earlier sync of the file failed; open it again to go on",
            ));
        }
        self.file.sync_data().inspect_err(|_| self.sync_failed = true)
    }
}
