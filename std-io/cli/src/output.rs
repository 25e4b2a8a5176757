//! Output files, which appear whole or not at all.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use siltlog::store;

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
    /// Fails if the output is one of these, which are to be left as they are.
    pub fn check_not_among<'a>(&self, mut inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
        let own = self.path.canonicalize().ok();
        ensure!(
            !inputs.any(
                |input| input == self.path || own.is_some() && input.canonicalize().ok() == own
            ),
            "the output must not be the input, which is left as it is"
        );
        Ok(())
    }

    /// Lets `write` fill a temporary file, which then takes the output's name.
    pub fn write<T>(&self, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        let (path, is_remote) = (&self.path, store::is_remote(&self.path));
        ensure!(
            self.force || !(if is_remote { store::Entry::at(path).is_ok() } else { path.exists() }),
            "{} exists; add --force to replace it",
            path.display()
        );
        if is_remote {
            let mut file = tempfile::tempfile()?;
            let result = write(&file)?;
            file.rewind()?;
            store::upload(path, file, self.force)?;
            return Ok(result);
        }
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
