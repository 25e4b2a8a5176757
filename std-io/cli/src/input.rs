//! Opening logs, and choosing what to read of them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use siltlog::core::schema::LeafType;
use siltlog::{Batches, Cure, Error, Reader, RowRange, StreamInfo};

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

/// Opens logs as one, and says what is amiss with them. Files that a card has not reached yet are
/// passed over.
pub fn open(paths: &[PathBuf]) -> Result<Reader> {
    let is_blank = |opened: &Result<Reader>| {
        paths.len() > 1
            && opened
                .as_ref()
                .is_err_and(|error| matches!(error.downcast_ref(), Some(Error::Blank)))
    };
    let logs =
        paths.iter().map(|path| open_with(Reader::open, path)).filter(|opened| !is_blank(opened));
    let log = Reader::concat(logs.collect::<Result<Vec<_>>>()?)?;
    for (path, health) in log.files() {
        let file = path.unwrap_or(Path::new("")).display();
        for note in health.notes().take(MAX_NOTES) {
            terminal::note(format_args!("{file}: {note}"));
        }
        if health.notes().nth(MAX_NOTES).is_some() {
            terminal::note(format_args!("{file}: there is more; `silt verify` lists it all"));
        }
        if !health.finished {
            terminal::note(format_args!(
                "{file}: the log is unfinished: it is still being written, or its writer was cut off"
            ));
        }
    }
    Ok(log)
}

/// How a read ended, given the rows that it found it had to skip.
pub fn outcome(log: &Reader, skipped: &[RowRange]) -> Outcome {
    skipped.iter().for_each(|rows| {
        terminal::note(format_args!("{rows} were skipped, as a piece of a blob or a page is lost"))
    });
    if log.health().is_damaged() || !skipped.is_empty() {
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

/// Some logs, and the part of them to read.
#[derive(Args)]
pub struct Selection {
    /// The logs; streams of one name are read as one table
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The stream to read, if there are several
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Only these columns, in this order; _utc, _boot and _row can be among them
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Add each row's date, where its clock has an anchor
    #[arg(long)]
    utc: bool,
    /// Add the number of the boot that wrote each row
    #[arg(long)]
    boot: bool,
    /// Multiply each field by its scale
    #[arg(long)]
    scaled: bool,
    /// Convert a field, such as to join versions that differ in type
    #[arg(long, value_name = "FIELD=TYPE", value_parser = cast)]
    cast: Vec<(String, LeafType)>,
    /// Rename a field, in every version of the schema or only in version N
    #[arg(long, value_name = "FIELD[@N]=NAME", value_parser = rename)]
    rename: Vec<(String, Option<usize>, String)>,
}

fn cast(text: &str) -> Result<(String, LeafType)> {
    let (field, ty) = text.rsplit_once('=').context("expected FIELD=TYPE")?;
    Ok((
        field.into(),
        LeafType::from_name(ty)
            .context("a type is bool, u8 to u64, i8 to i64, f32, f64, string or bytes")?,
    ))
}

fn rename(text: &str) -> Result<(String, Option<usize>, String)> {
    let (field, name) = text.split_once('=').context("expected FIELD=NAME or FIELD@N=NAME")?;
    let versioned = field
        .rsplit_once('@')
        .and_then(|(field, version)| Some((field, Some(version.parse().ok()?))));
    let (field, version) = versioned.unwrap_or((field, None));
    Ok((field.into(), version, name.into()))
}

impl Selection {
    pub fn open(&self) -> Result<Reader> {
        open(&self.files)
    }

    /// The stream that was asked for, or all of them if no option is about one.
    pub fn streams<'a>(&self, log: &'a Reader) -> Result<Vec<&'a StreamInfo>> {
        let all = self.stream.is_none()
            && self.columns.is_none()
            && self.cast.is_empty()
            && self.rename.is_empty();
        Ok(if all && !log.streams().is_empty() {
            log.streams().iter().collect()
        } else {
            vec![self.only_stream(log)?]
        })
    }

    pub fn only_stream<'a>(&self, log: &'a Reader) -> Result<&'a StreamInfo> {
        only_stream(log, self.stream.as_deref())
    }

    pub fn batches(&self, log: &Reader, stream: &StreamInfo) -> Result<Batches> {
        let mut scan = log.scan(&stream.name)?.skip_damaged();
        scan = self.columns.iter().fold(scan, |scan, columns| scan.columns(columns));
        scan = [(self.utc, siltlog::UTC), (self.boot, siltlog::BOOT)]
            .into_iter()
            .filter(|option| option.0)
            .fold(scan, |scan, (_, name)| scan.with_column(name));
        scan = self.cast.iter().fold(scan, |scan, (field, ty)| scan.cast(field, *ty));
        scan = self
            .rename
            .iter()
            .fold(scan, |scan, (field, version, name)| scan.rename(field, *version, name));
        (if self.scaled { scan.scaled() } else { scan }).batches().map_err(|error| match error {
            Error::Conflict(conflict) => {
                let (field, version) = (&conflict.field, conflict.versions[0].0);
                let cures = conflict.cures.iter().map(|cure| {
                    if *cure == Cure::Scaled {
                        "add --scaled, or ".into()
                    } else {
                        format!("convert both with --cast {field}=TYPE, or ")
                    }
                });
                anyhow!(
                    "{}; {}keep them apart with --rename {field}@{version}=NAME",
                    conflict.summary(),
                    cures.collect::<String>()
                )
            }
            other => other.into(),
        })
    }
}
