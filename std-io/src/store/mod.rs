//! Paths: files, folders, globs, and with the feature `s3` the same after `s3://`.

#[cfg(feature = "s3")]
mod s3;
mod whole;

use std::io;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};
pub use whole::{check_writable, write_whole};

/// In a folder, the files whose names end so are logs.
const EXTENSIONS: [&str; 2] = ["silt", "slt"];
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// A file or an object, and its length.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Where it is.
    pub path: PathBuf,
    /// Its bytes.
    pub len: u64,
}

/// Whether a path is that of an object in a store.
pub fn is_remote(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

#[cfg(not(feature = "s3"))]
mod s3 {
    use super::*;

    fn unsupported<T>(_: &Path) -> io::Result<T> {
        Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "this siltlog was built without the feature `s3`",
        ))
    }

    pub fn len(path: &Path) -> io::Result<u64> {
        unsupported(path)
    }

    pub fn list(path: &Path) -> io::Result<Vec<Entry>> {
        unsupported(path)
    }

    pub fn read(path: &Path, _: std::ops::Range<u64>) -> io::Result<bytes::Bytes> {
        unsupported(path)
    }

    pub fn write(path: &Path, _: impl io::Read, _: bool) -> io::Result<()> {
        unsupported(path)
    }
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Open { path: path.into(), cause }
}

pub(crate) fn read_remote(path: &Path, range: std::ops::Range<u64>) -> Result<bytes::Bytes> {
    s3::read(path, range).map_err(failed(path))
}

/// Stores all of `content` as an object, which appears whole or not at all. Unless `replace` is set,
/// one that exists is an error.
pub fn upload(path: &Path, content: impl io::Read, replace: bool) -> Result<()> {
    s3::write(path, content, replace).map_err(|cause| Error::Upload { path: path.into(), cause })
}

/// Copies an object, or all under a prefix, to a file or folder of this machine.
pub fn download(path: &Path, to: &Path) -> Result<()> {
    const STEP: u64 = 8 << 20;
    let entries = match Entry::at(path) {
        Err(error) if is_missing(&error) => Some(s3::list(path).map_err(failed(path))?)
            .filter(|all| !all.is_empty())
            .ok_or(error)?,
        entry => vec![entry?],
    };
    for Entry { path: object, len } in entries {
        // A key has no empty part and no `..`, so it stays within the folder.
        let copy: PathBuf = to
            .components()
            .chain(object.strip_prefix(path).map_err(io::Error::other)?.components())
            .collect();
        std::fs::create_dir_all(copy.parent().unwrap_or(to))?;
        let mut file = std::fs::File::create_new(copy)?;
        (0..len).step_by(STEP as usize).try_for_each(|start| {
            Ok::<_, Error>(io::Write::write_all(
                &mut file,
                &read_remote(&object, start..len.min(start + STEP))?,
            )?)
        })?;
    }
    Ok(())
}

fn is_missing(error: &Error) -> bool {
    matches!(error, Error::Open { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
}

impl Entry {
    /// The file or object at a path.
    pub fn at(path: &Path) -> Result<Self> {
        let len = if is_remote(path) {
            s3::len(path)
        } else {
            path.metadata().map(|metadata| metadata.len())
        };
        Ok(Self { path: path.into(), len: len.map_err(failed(path))? })
    }

    /// An empty object is how some programs make a folder.
    fn is_folder_marker(&self) -> bool {
        self.len == 0 && is_remote(&self.path)
    }
}

/// Whether a file of this name is among the logs of its folder.
pub fn is_log(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden
        && path.extension().is_some_and(|own| {
            EXTENSIONS.iter().any(|extension| own.eq_ignore_ascii_case(extension))
        })
}

/// What a path stands for, by name: a file, the logs at any depth of a folder, or what a glob matches.
pub fn list(path: &Path) -> Result<Vec<Entry>> {
    let text = path.to_string_lossy();
    let pattern = text.find(['*', '?', '[']).zip(Pattern::new(&text).ok());
    let mut entries = match (Entry::at(path), pattern) {
        (Ok(_), _) if path.is_dir() => logs_in(path)?,
        (Err(error), Some((at, pattern))) if is_missing(&error) && is_remote(path) => {
            let all = s3::list(Path::new(&text[..text[..at].rfind('/').unwrap_or(at)]))
                .map_err(failed(path))?;
            all.into_iter()
                .filter(|entry| pattern.matches_path_with(&entry.path, MATCHING))
                .collect()
        }
        (Err(error), Some(_)) if is_missing(&error) => {
            let found = glob::glob_with(&text, MATCHING)
                .into_iter()
                .flatten()
                .map(|found| found.map_err(|error| failed(path)(error.into())));
            found
                .map(|found| {
                    found.and_then(|found| {
                        if found.is_dir() {
                            logs_in(&found)
                        } else {
                            Entry::at(&found).map(|entry| vec![entry])
                        }
                    })
                })
                .collect::<Result<Vec<_>>>()?
                .concat()
        }
        (Err(error), None) if is_missing(&error) && is_remote(path) => s3::list(path)
            .map_err(failed(path))?
            .into_iter()
            .filter(|entry| is_log(&entry.path))
            .collect(),
        (entry, _) => vec![entry?],
    };
    entries.retain(|entry| !entry.is_folder_marker());
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    entries.dedup_by(|a, b| a.path == b.path);
    if entries.is_empty() { Err(Error::NoFiles(path.into())) } else { Ok(entries) }
}

fn logs_in(folder: &Path) -> Result<Vec<Entry>> {
    let mut logs = Vec::new();
    for found in walkdir::WalkDir::new(folder).follow_links(true) {
        let found = found.map_err(|error| failed(folder)(error.into()))?;
        if found.file_type().is_file() {
            logs.extend(Some(Entry::at(found.path())?).filter(|entry| is_log(&entry.path)));
        }
    }
    Ok(logs)
}
