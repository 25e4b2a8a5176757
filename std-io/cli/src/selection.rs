//! Choosing what to read of some logs.

use anyhow::{Context, Result, anyhow};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::Args;
use siltlog::core::schema::LeafType;
use siltlog::{Batches, Comparison, Cure, Error, Filter, Reader, RowRange, Scan, StreamInfo};

use crate::input::{Logs, note_some, only_stream};
use crate::progress::Progress;
use crate::{Usage, terminal};

/// Some logs, and the part of them to read.
#[derive(Args)]
pub struct Selection {
    #[command(flatten)]
    pub logs: Logs,
    /// The stream to read, if there are several
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Only these columns, in this order; _utc, _boot, _row, _file, _device, _generation and _meta.KEY can be among them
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
    pub scaled: bool,
    /// Convert a field, such as to join versions that differ in type
    #[arg(long, value_name = "FIELD=TYPE", value_parser = typed)]
    cast: Vec<(String, LeafType)>,
    /// Rename a field, in every version of the schema or only in version N
    #[arg(long, value_name = "FIELD[@N]=NAME", value_parser = rename)]
    rename: Vec<(String, Option<usize>, String)>,
    /// Only the rows for which this is true, such as "t >= 1000 and id == 291"
    #[arg(short = 'w', long = "where", value_name = "FILTER")]
    filter: Option<Filter>,
    /// Only rows from this time on: ticks of the time field, or a date
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    from: Option<String>,
    /// Only rows before this time
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    to: Option<String>,
    /// Only the stream's rows from A up to but not B, counted from 0; either may be left out
    #[arg(long, value_name = "A..B", value_parser = rows)]
    rows: Option<std::ops::Range<u64>>,
    /// Only the last N rows, of those that match
    #[arg(long, value_name = "N", conflicts_with_all = ["rows", "split"])]
    tail: Option<u64>,
    /// Only the blocks that start in part I of N equal parts of the bytes, with I from 0
    #[arg(long, value_name = "I/N", value_parser = split)]
    split: Option<(u64, u64)>,
    /// Read on so many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    /// Say how many bytes were read and how many blocks skipped
    #[arg(long)]
    stats: bool,
    /// A field, if it is not the stream's own key, and the value to look up.
    #[arg(skip)]
    pub key: Option<(Option<String>, String)>,
}

fn rows(text: &str) -> Result<std::ops::Range<u64>> {
    let (start, end) = text.split_once("..").context("expected A..B")?;
    let edge = |text: &str, open| if text.is_empty() { Ok(open) } else { text.parse() };
    Some(edge(start, 0)?..edge(end, u64::MAX)?)
        .filter(|rows| rows.start <= rows.end)
        .context("A is past B")
}

fn split(text: &str) -> Result<(u64, u64)> {
    let (part, parts) = text.split_once('/').context("expected I/N")?;
    Some((part.parse()?, parts.parse()?))
        .filter(|(part, parts)| part < parts)
        .context("I counts from 0, and must be below N")
}

/// Puts names back together that were parted at commas of their own.
fn rejoined(mut parts: &[String], stream: &StreamInfo) -> Vec<String> {
    let is_field = |name: &String| {
        stream.versions.iter().flat_map(|schema| &schema.children).any(|field| field.name == *name)
    };
    let mut names = Vec::new();
    while !parts.is_empty() {
        let len =
            (1..=parts.len().min(8)).find(|&len| is_field(&parts[..len].join(","))).unwrap_or(1);
        names.extend(parts.split_off(..len).map(|own| own.join(",")));
    }
    names
}

pub fn typed(text: &str) -> Result<(String, LeafType)> {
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
        self.logs.open()
    }

    pub fn threads(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, Into::into)
    }

    /// The stream that was asked for, or all of them if no option is about one.
    pub fn streams<'a>(&self, log: &'a Reader) -> Result<Vec<&'a StreamInfo>> {
        let all = self.stream.is_none()
            && self.columns.is_none()
            && self.cast.is_empty()
            && self.rename.is_empty()
            && self.filter.is_none()
            && self.key.is_none();
        Ok(if all && !log.streams().is_empty() {
            log.streams().iter().collect()
        } else {
            vec![self.only_stream(log)?]
        })
    }

    pub fn only_stream<'a>(&self, log: &'a Reader) -> Result<&'a StreamInfo> {
        only_stream(log, self.stream.as_deref())
    }

    fn filters(&self, scan: &Scan) -> Result<Vec<Filter>> {
        let filters = [
            self.filter.clone().map(Ok),
            self.from.as_ref().map(|time| scan.time_filter(Comparison::AtLeast, time)),
            self.to.as_ref().map(|time| scan.time_filter(Comparison::Less, time)),
            self.key.as_ref().map(|(field, key)| scan.key_filter(field.as_deref(), key)),
        ];
        filters.into_iter().flatten().map(|filter| filter.map_err(explained)).collect()
    }

    /// Starts to read a stream. `adjust` has the last word on the scan.
    pub fn rows(
        &self,
        log: &Reader,
        stream: &StreamInfo,
        adjust: impl FnOnce(Scan) -> Scan,
    ) -> Result<Selected> {
        let (mut scan, mut passed) = (self.edited(log.scan(&stream.name)?.skip_damaged()), 0);
        let filters = self.filters(&scan)?;
        scan = filters.iter().cloned().fold(scan, Scan::filter);
        scan = self.threads.into_iter().fold(scan, |scan, threads| scan.threads(threads.into()));
        scan = self.rows.iter().cloned().fold(scan, Scan::row_range);
        if let Some((part, parts)) = self.split {
            let [start, end] = [part, part + 1].map(|part| {
                (u128::from(scan.byte_len()) * u128::from(part) / u128::from(parts)) as u64
            });
            scan = scan.byte_range(start..end);
        }
        note_some(scan.clashes()?.iter().map(ToString::to_string), "other rows clash too");
        match self.tail {
            Some(rows) if filters.is_empty() => {
                scan = scan.clone().row_range(scan.count()?.saturating_sub(rows)..)
            }
            Some(rows) => {
                let matches =
                    start(scan.clone().columns([""; 0]))?.map(|batch| Ok(batch?.num_rows() as u64));
                passed = matches.sum::<Result<u64>>()?.saturating_sub(rows);
            }
            None => {}
        }
        scan =
            self.columns.iter().fold(scan, |scan, columns| scan.columns(rejoined(columns, stream)));
        scan = [(self.utc, siltlog::UTC), (self.boot, siltlog::BOOT)]
            .into_iter()
            .filter(|option| option.0)
            .fold(scan, |scan, (_, name)| scan.with_column(name));
        let is_whole = filters.is_empty()
            && self.rows.is_none()
            && self.split.is_none()
            && self.tail.is_none();
        let expected = is_whole.then(|| scan.count()).transpose()?;
        Ok(Selected {
            batches: start(adjust(scan))?,
            passed,
            expected,
            progress: None,
            log: log.clone(),
            stream: stream.name.clone(),
            stats: self.stats,
        })
    }

    fn edited(&self, mut scan: Scan) -> Scan {
        scan = self.cast.iter().fold(scan, |scan, (field, ty)| scan.cast(field, *ty));
        scan = self
            .rename
            .iter()
            .fold(scan, |scan, (field, version, name)| scan.rename(field, *version, name));
        if self.scaled { scan.scaled() } else { scan }
    }
}

/// The chosen rows of one stream.
pub struct Selected {
    stream: String,
    log: Reader,
    batches: Batches,
    /// How many of the first rows are still to be left out.
    passed: u64,
    /// How many rows there are, if that is known beforehand.
    expected: Option<u64>,
    progress: Option<Progress>,
    stats: bool,
}

impl Selected {
    pub fn schema(&self) -> SchemaRef {
        self.batches.schema()
    }

    /// Shows how far reading has come, if it takes long.
    pub fn with_progress(self) -> Self {
        Self { progress: Some(Progress::rows(&self.stream, self.expected)), ..self }
    }

    /// Says what reading has cost, if that was asked for, and gives the rows that were found damaged.
    pub fn finish(self) -> Vec<RowRange> {
        let (traffic, effort) = (self.log.traffic(), self.batches.effort());
        if self.stats {
            terminal::note(format_args!(
                "{}: read {} of {} bytes in {} reads; {} blocks read, {} blocks skipped, and {} rows skipped without a look at their blocks",
                self.stream,
                traffic.bytes,
                self.log.byte_len(),
                traffic.reads,
                effort.blocks_read,
                effort.blocks_skipped,
                effort.rows_skipped
            ));
        }
        self.batches.skipped().into()
    }
}

impl Iterator for Selected {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.batches.next()?.map_err(Into::into).map(|batch| {
            let own = self.passed.min(batch.num_rows() as u64) as usize;
            self.passed -= own as u64;
            self.progress.iter().for_each(|progress| progress.inc(batch.num_rows() as u64));
            if own > 0 { batch.slice(own, batch.num_rows() - own) } else { batch }
        }))
    }
}

fn start(scan: Scan) -> Result<Batches> {
    scan.batches().map_err(explained)
}

fn explained(error: Error) -> anyhow::Error {
    match error {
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
        Error::Filter(_) => Usage(error.to_string()).into(),
        other => other.into(),
    }
}
