//! `silt schema`.

mod json;
mod names;
mod rust;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use siltlog::{Error, Reader, StreamInfo, Tree};

use crate::import::schema_file;
use crate::input::{Local, only_stream, open_with};
use crate::{Outcome, Usage, terminal};

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A schema file for `silt import`, of the rows as they are exported
    #[default]
    Json,
    /// Records to paste into firmware
    Rust,
}

/// Print a log's schema as a schema file, or as structs to paste into firmware
#[derive(Args)]
#[command(after_help = "Examples:
  silt schema flight.silt --stream imu > imu.json
  silt schema flight.silt --format rust > src/records.rs
  silt schema imu.json --format rust")]
pub struct Schema {
    /// A log, or a schema file that ends in .json
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// What to print
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    /// The stream to describe; JSON needs it if there are several. For a schema file, the name to give it
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Which version of the stream's schema, as `silt info` counts them [default: for JSON all, merged; else the last]
    #[arg(long, value_name = "N")]
    version: Option<usize>,
}

impl Schema {
    pub fn run(self) -> Result<Outcome> {
        let is_json = self.path.extension().is_some_and(|own| own.eq_ignore_ascii_case("json"));
        let text = if is_json { self.of_schema_file() } else { self.of_log() }?;
        io::stdout().write_all(text.as_bytes())?;
        Ok(Outcome::Complete)
    }

    fn of_schema_file(&self) -> Result<String> {
        ensure!(self.version.is_none(), Usage("a schema file has no versions".into()));
        let tree = schema_file::read(&Local::of(&self.path)?.path)
            .with_context(|| self.path.display().to_string())?;
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        match self.format {
            Format::Json => json::print(&tree),
            Format::Rust => rust::print(&[(self.stream.as_deref().unwrap_or(&stem), &tree)]),
        }
    }

    fn of_log(&self) -> Result<String> {
        let log = open_with(Reader::open, &self.path)?;
        if log.health().orphaned_rows > 0 {
            terminal::note("some rows have lost their schema, so a stream may be missing here");
        }
        let only = || only_stream(&log, self.stream.as_deref());
        match self.format {
            Format::Json => json::print(&json::as_exported(self.merged(only()?)?)),
            Format::Rust => {
                let is_all =
                    self.stream.is_none() && self.version.is_none() && !log.streams().is_empty();
                let streams = if is_all { log.streams().iter().collect() } else { vec![only()?] };
                let named =
                    streams.into_iter().map(|stream| Ok((&*stream.name, self.chosen(stream)?)));
                rust::print(&named.collect::<Result<Vec<_>>>()?)
            }
        }
    }

    /// The table that the stream is read as.
    fn merged(&self, stream: &StreamInfo) -> Result<Tree> {
        if self.version.is_some() {
            return self.chosen(stream).cloned();
        }
        stream.schema().map_err(|error| match error {
            Error::Conflict(conflict) => {
                anyhow!("{}; choose one with --version", conflict.summary())
            }
            other => other.into(),
        })
    }

    /// One schema, as some firmware wrote it.
    fn chosen<'a>(&self, stream: &'a StreamInfo) -> Result<&'a Tree> {
        let (name, last) = (&stream.name, stream.versions.len() - 1);
        if self.version.is_none() && last > 0 {
            terminal::note(format_args!(
                "the schema of {name:?} has versions 0 to {last}; this is the last, and --version chooses another"
            ));
        }
        match stream.versions.get(self.version.unwrap_or(last)) {
            Some(version) => Ok(version),
            None => bail!(Usage(format!("the last version of the schema of {name:?} is {last}"))),
        }
    }
}
