//! Opening a log, and choosing what to read of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;
use siltlog::{Batches, Error, Reader, StreamInfo};

use crate::{Outcome, Usage, terminal};

const MAX_NOTES: usize = 20;

pub fn open(path: &Path) -> Result<Reader> {
    match Reader::open(path) {
        Err(error @ Error::Open { .. }) => Err(error.into()),
        opened => opened.with_context(|| path.display().to_string()),
    }
}

pub fn outcome(log: &Reader) -> Outcome {
    if log.health().is_damaged() { Outcome::SkippedDamage } else { Outcome::Complete }
}

/// A log, and the part of it to read.
#[derive(Args)]
pub struct Selection {
    /// The log
    file: PathBuf,
    /// The stream to read, if the log has several
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Only these columns, in this order
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
}

impl Selection {
    /// Opens the log, and says what is amiss with it.
    pub fn open(&self) -> Result<Reader> {
        let log = open(&self.file)?;
        let (file, health) = (self.file.display(), log.health());
        for note in health.notes().take(MAX_NOTES) {
            terminal::note(format_args!("{file}: {note}"));
        }
        if health.notes().nth(MAX_NOTES).is_some() {
            terminal::note(format_args!("{file}: there is more; `silt info` lists it all"));
        }
        if !health.finished {
            terminal::note(format_args!(
                "{file}: the log is unfinished: it is still being written, or its writer was cut off"
            ));
        }
        Ok(log)
    }

    /// The stream that was asked for, or all of them.
    pub fn streams<'a>(&self, log: &'a Reader) -> Result<Vec<&'a StreamInfo>> {
        match &self.stream {
            Some(name) => Ok(vec![log.stream(name)?]),
            None if log.streams().is_empty() => bail!("the log has no streams"),
            None if self.columns.is_some() => Ok(vec![self.only_stream(log)?]),
            None => Ok(log.streams().iter().collect()),
        }
    }

    /// The stream that was asked for, or the only one.
    pub fn only_stream<'a>(&self, log: &'a Reader) -> Result<&'a StreamInfo> {
        match (&self.stream, log.streams()) {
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

    pub fn batches(&self, log: &Reader, stream: &StreamInfo) -> Result<Batches> {
        let scan = log.scan(&stream.name)?.skip_damaged();
        Ok(self.columns.iter().fold(scan, |scan, columns| scan.columns(columns)).batches()?)
    }
}
