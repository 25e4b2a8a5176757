//! Output files and folders, which appear whole or not at all.

use std::fs::{self, File};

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

    /// Whether the path is that of a folder: one exists there, or it ends in a slash.
    pub fn is_folder(&self) -> bool {
        self.path.is_dir() || self.path.to_string_lossy().ends_with(std::path::is_separator)
    }

    /// Lets `write` fill a file for each name, given its index, and only then puts them in the output
    /// folder. A new folder appears at once. Of one that exists, only files of these names are touched.
    pub fn write_folder<T>(
        &self,
        names: &[String],
        inputs: &[&Path],
        mut write: impl FnMut(usize, &File) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (path, is_remote) = (&self.path, store::is_remote(&self.path));
        let exists = !is_remote && path.components().as_path().symlink_metadata().is_ok();
        ensure!(!exists || path.is_dir(), "{} is not a folder", path.display());
        for name in names {
            let file = Self { path: path.join(name), force: self.force };
            file.check_not_among(inputs.iter().copied())?;
            store::check_writable(&file.path, self.force)
                .map_err(|error| with_cure(error.into()))?;
        }

        let failed = || format!("cannot write {}", path.display());
        let place = match (is_remote, exists) {
            (true, _) => std::env::temp_dir(),
            (_, true) => path.clone(),
            _ => path.parent().unwrap_or(Path::new("")).into(),
        };
        let temporary =
            tempfile::Builder::new().prefix(".silt-").tempdir_in(place).with_context(failed)?;
        // Unlike the temporary folder, this one has the usual permissions.
        let staged = temporary.path().join("staged");
        fs::create_dir(&staged).with_context(failed)?;
        let fill = |(index, name): (usize, &String)| {
            let file = File::create_new(staged.join(name)).with_context(failed)?;
            let result = write(index, &file)?;
            file.sync_all().with_context(failed).map(|()| result)
        };
        let results = names.iter().enumerate().map(fill).collect::<Result<_>>()?;

        if !is_remote && !exists {
            return fs::rename(staged, path).with_context(failed).map(|()| results);
        }
        for name in names {
            let (from, to) = (staged.join(name), path.join(name));
            if is_remote {
                store::upload(&to, File::open(from)?, self.force)?;
            } else {
                fs::rename(from, to).with_context(failed)?;
            }
        }
        Ok(results)
    }

    /// Lets `write` fill a temporary file, which then takes the output's name.
    pub fn write<T>(&self, write: impl FnOnce(&File) -> Result<T>) -> Result<T> {
        store::write_whole(&self.path, self.force, write).map_err(with_cure)
    }
}

fn with_cure(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(siltlog::Error::Exists(_)) => anyhow::anyhow!("{error}; add --force to replace it"),
        _ => error,
    }
}
