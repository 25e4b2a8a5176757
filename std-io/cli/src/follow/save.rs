//! The copy of all bytes that are followed. It grows as they come, with no buffer to lose.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

#[derive(Args)]
pub struct SaveOptions {
    /// Write every byte to this file as it arrives, whichever rows are printed
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "save")]
    force: bool,
}

pub struct Save(Option<(File, PathBuf)>);

impl SaveOptions {
    /// Fails if the file is not to be replaced. It can be asked before waiting for the source.
    pub fn check(&self, source: &Path) -> Result<()> {
        let Some(path) = &self.save else { return Ok(()) };
        let own = path.canonicalize().ok();
        ensure!(
            path != source && (own.is_none() || own != source.canonicalize().ok()),
            "--save must not name the source, which is left as it is"
        );
        ensure!(
            self.force || !path.exists(),
            "{} exists; add --force to replace it",
            path.display()
        );
        Ok(())
    }

    pub fn create(&self) -> Result<Save> {
        let Some(path) = &self.save else { return Ok(Save(None)) };
        let file = if self.force { File::create(path) } else { File::create_new(path) };
        Ok(Save(Some((file.with_context(|| cannot_write(path))?, path.clone()))))
    }
}

impl Save {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some((file, path)) = &mut self.0 else { return Ok(()) };
        file.write_all(bytes).with_context(|| cannot_write(path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
