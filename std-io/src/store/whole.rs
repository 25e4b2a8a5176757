//! Files and objects that appear whole or not at all.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use super::{Entry, is_remote, upload};
use crate::{Error, Result};

/// Fails if something is at a path that may not be replaced: anything, or with `replace` all but a file.
pub fn check_writable(path: &Path, replace: bool) -> Result<()> {
    if !is_remote(path) && path.exists() && !path.is_file() {
        return Err(Error::Upload {
            path: path.into(),
            cause: io::Error::other("it is not a regular file"),
        });
    }
    let exists =
        || if is_remote(path) { Entry::at(path).is_ok() } else { path.symlink_metadata().is_ok() };
    if !replace && exists() { Err(Error::Exists(path.into())) } else { Ok(()) }
}

/// Lets `write` fill a temporary file, which then takes the path's name or is uploaded there.
pub fn write_whole<T, E: From<Error>>(
    path: &Path,
    replace: bool,
    write: impl FnOnce(&File) -> Result<T, E>,
) -> Result<T, E> {
    check_writable(path, replace)?;
    let failed = |cause| Error::Upload { path: path.into(), cause };
    if is_remote(path) {
        let mut file = tempfile::tempfile().map_err(failed)?;
        let result = write(&file)?;
        file.rewind().map_err(failed)?;
        return Ok(upload(path, file, replace).map(|()| result)?);
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let file = tempfile::Builder::new()
        .prefix(".silt-")
        .make_in(folder, |path| File::create_new(path))
        .map_err(failed)?;
    let result = write(file.as_file())?;
    file.as_file().sync_all().map_err(failed)?;
    let persisted = if replace { file.persist(path) } else { file.persist_noclobber(path) };
    Ok(persisted.map(|_| result).map_err(|error| failed(error.error))?)
}
