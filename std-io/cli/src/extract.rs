//! `silt extract`.

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::fs::{Dir, OpenOptions};
use clap::Args;
use siltlog::{Blob, Error, Record, store};

use crate::{Outcome, input, terminal};

/// Write back the files that `silt import FOLDER` packed
#[derive(Args)]
#[command(after_help = "Example:\n  silt extract photos.silt -o photos")]
pub struct Extract {
    /// The log, with the columns `name` and `content`
    file: PathBuf,
    /// The stream to read, if there are several
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// The folder to write to; nothing is written outside it
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

#[derive(Record)]
struct Packed {
    name: String,
    content: Blob,
}

impl Extract {
    pub fn run(self) -> Result<Outcome> {
        let log = input::Logs { paths: vec![self.file.clone()], skip_bad: false }.open()?;
        let stream = input::only_stream(&log, self.stream.as_deref())?;
        let mut rows = log
            .scan(&stream.name)?
            .skip_damaged()
            .rows::<Packed>()
            .context("the stream does not hold packed files")?;
        let failed = || format!("cannot write to {}", self.output.display());
        // Paths are resolved within this handle, so not even a link leads out of the folder.
        let open = || {
            std::fs::create_dir_all(&self.output)
                .and_then(|()| Dir::open_ambient_dir(&self.output, cap_std::ambient_authority()))
        };
        let folder =
            (!store::is_remote(&self.output)).then(open).transpose().with_context(failed)?;

        let (mut written, mut lost) = (0, 0);
        while let Some(Packed { name, content }) = rows.next().transpose()? {
            let Err(error) = self.write(folder.as_ref(), Path::new(&name), rows.blob(content)?)
            else {
                written += 1;
                continue;
            };
            let cause =
                error.downcast_ref::<io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
            let Some(cause @ Error::LostPiece { .. }) = cause else {
                return Err(error.context(format!("cannot write {name:?}")));
            };
            terminal::note(format_args!("{name:?} was skipped: {cause}"));
            lost += 1;
        }
        terminal::note(format_args!("wrote {written} files to {}", self.output.display()));
        let outcome = input::outcome(&log, rows.skipped());
        Ok(if lost > 0 { Outcome::SkippedDamage } else { outcome })
    }

    /// Writes a file whole, or not at all.
    fn write(&self, folder: Option<&Dir>, name: &Path, mut content: impl io::Read) -> Result<()> {
        let inside = name.file_name().is_some()
            && name
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(inside, "the name is not that of a file within the folder");
        let Some(folder) = folder else {
            let key: PathBuf =
                name.components().filter(|part| *part != Component::CurDir).collect();
            return store::upload(&self.output.join(key), content, self.force).map_err(|error| {
                match error {
                    Error::Upload { cause, .. } => cause.into(),
                    other => other.into(),
                }
            });
        };
        ensure!(
            self.force || folder.symlink_metadata(name).is_err(),
            "it exists; add --force to replace it"
        );
        folder.create_dir_all(name.parent().unwrap_or(Path::new("")))?;

        let partial = name.with_file_name(format!(".silt-{:08x}", siltlog::unique_generation()));
        let mut file =
            folder.open_with(&partial, OpenOptions::new().write(true).create_new(true))?;
        let result =
            io::copy(&mut content, &mut file).and_then(|_| folder.rename(&partial, folder, name));
        if result.is_err() {
            folder.remove_file(&partial)?;
        }
        Ok(result?)
    }
}
