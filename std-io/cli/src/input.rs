//! Opening logs and other inputs, and saying what is amiss with them.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use siltlog::{Error, OpenOptions, Reader, RowRange, StreamInfo, store};
use tempfile::TempDir;

use crate::progress::Progress;
use crate::{Outcome, Usage, terminal};

const MAX_NOTES: usize = 20;

/// Opens a log with `open`, and names the file in any error.
pub fn open_with<'a>(
    open: impl FnOnce(&'a Path) -> siltlog::Result<Reader>,
    path: &'a Path,
) -> Result<Reader> {
    match open(path) {
        Err(error @ Error::Open { .. }) => Err(error.into()),
        opened => opened.with_context(|| path.display().to_string()),
    }
}

/// An input that is not a log, where it can be read more than once: as it is, or as a copy of a
/// pipe, of standard input, or of a store's object.
pub struct Local {
    pub path: PathBuf,
    _copy: Option<TempDir>,
}

impl Local {
    pub fn of(path: &Path) -> Result<Self> {
        if path.is_file() || path.is_dir() {
            return Ok(Self { path: path.into(), _copy: None });
        }
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join("input");
        if store::is_remote(path) {
            store::download(path, &copy)?;
        } else if path == "-" {
            io::copy(&mut io::stdin(), &mut File::create(&copy)?)?;
        } else {
            io::copy(
                &mut File::open(path).with_context(|| format!("cannot open {}", path.display()))?,
                &mut File::create(&copy)?,
            )?;
        }
        Ok(Self { path: copy, _copy: Some(folder) })
    }
}

/// Logs to be read as one.
#[derive(Args)]
pub struct Logs {
    /// Files, folders or globs, here or after s3://; streams of one name are read as one table
    #[arg(required = true, value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// List a file that cannot be opened and go on, instead of failing
    #[arg(long)]
    pub skip_bad: bool,
}

impl Logs {
    /// Opens them, and says what is amiss. Files that a card has not reached yet are passed over.
    pub fn open(&self) -> Result<Reader> {
        let options = OpenOptions { verified: false, skip_bad_files: self.skip_bad };
        let log = Progress::during("opening", || Reader::open_all(&self.paths, options)).map_err(
            |error| match error {
                Error::InFile { .. } if self.paths.len() > 1 || !self.paths[0].is_file() => {
                    anyhow::anyhow!("{error}; --skip-bad reads the other files")
                }
                other => other.into(),
            },
        )?;
        log.bad_files().iter().for_each(|error| terminal::note(format_args!("skipped: {error}")));
        let is_alone = log.files().nth(1).is_none();
        let notes = log.files().flat_map(|(path, health)| {
            let unfinished = (is_alone && !health.finished).then(|| {
                "the log is unfinished: it is still being written, or its writer was cut off".into()
            });
            health
                .notes()
                .chain(unfinished)
                .map(move |note| format!("{}: {note}", path.unwrap_or(Path::new("")).display()))
        });
        note_some(notes, "`silt info` and `silt verify` list it all");
        Ok(log)
    }
}

pub fn note_some(mut notes: impl Iterator<Item = String>, rest: &str) {
    notes.by_ref().take(MAX_NOTES).for_each(|note| terminal::note(format_args!("{note}")));
    if notes.next().is_some() {
        terminal::note(format_args!("there is more; {rest}"));
    }
}

pub fn note_skipped(skipped: &[RowRange]) {
    skipped.iter().for_each(|rows| {
        terminal::note(format_args!(
            "{rows} were skipped, as their block, a page or a piece of a blob is lost"
        ))
    });
}

/// How a read ended, given the rows that it found it had to skip.
pub fn outcome(log: &Reader, skipped: &[RowRange]) -> Outcome {
    note_skipped(skipped);
    if log.health().is_damaged() || !skipped.is_empty() || !log.bad_files().is_empty() {
        Outcome::SkippedDamage
    } else {
        Outcome::Complete
    }
}

/// The stream of that name, or the only one.
pub fn only_stream<'a>(log: &'a Reader, name: Option<&str>) -> Result<&'a StreamInfo> {
    match (name, log.streams()) {
        (Some(name), _) => Ok(log.stream(name)?),
        (None, []) => bail!("the log has no streams"),
        (None, [stream]) => Ok(stream),
        (None, streams) => {
            let names: Vec<_> = streams.iter().map(|stream| stream.name.as_str()).collect();
            Err(Usage(format!(
                "the log has several streams; choose one with --stream: {}",
                names.join(", ")
            ))
            .into())
        }
    }
}
