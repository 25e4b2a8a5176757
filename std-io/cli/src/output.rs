//! Output files, which appear whole or not at all.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

#[derive(Args)]
pub struct Output {
    /// The file to write
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub path: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Output {
    /// Lets `write` fill a temporary file, which then takes the output's name.
    pub fn write<T>(&self, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let path = &self.path;
        ensure!(
            self.force || !path.exists(),
            "{} exists; add --force to replace it",
            path.display()
        );
        ensure!(!path.exists() || path.is_file(), "{} is not a regular file", path.display());
        let failed = || format!("cannot write {}", path.display());
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = tempfile::Builder::new()
            .prefix(".silt-")
            .make_in(folder, |path| File::create_new(path))
            .with_context(failed)?;
        let result = write(file.as_file())?;
        file.as_file().sync_all().with_context(failed)?;
        let persisted = if self.force { file.persist(path) } else { file.persist_noclobber(path) };
        persisted.map_err(|error| error.error).with_context(failed)?;
        Ok(result)
    }
}
