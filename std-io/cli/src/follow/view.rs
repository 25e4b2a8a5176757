//! Choosing and printing rows, of streams that become known only as they come.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::Args;
use siltlog::{Batches, Error, Excerpt, Filter, RowRange, Tree};
use unicode_width::UnicodeWidthStr;

use crate::Usage;
use crate::cat::messages::{Firmware, is_of_messages};
use crate::print::{Format, Printer, Printing, Style};
use crate::terminal::{note, printable};

#[derive(Args)]
pub struct ViewOptions {
    /// The stream to print; CSV, --columns and --where need it if there are several
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Only these columns, in this order; _boot, _row, _device, _generation and _meta.KEY can be among them
    #[arg(short, long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Only the rows for which this is true, such as "t >= 1000 and id == 291"
    #[arg(short = 'w', long = "where", value_name = "FILTER")]
    filter: Option<Filter>,
    /// Multiply each field by its scale
    #[arg(long)]
    scaled: bool,
    /// Spell out the defmt messages with the firmware that logs them; repeat it for several builds
    #[arg(long, value_name = "FILE", conflicts_with = "columns")]
    elf: Vec<PathBuf>,
    #[command(flatten)]
    printing: Printing,
}

/// How one stream is being printed.
struct Shown {
    version: Tree,
    /// Unless the options do not fit this version.
    printer: Option<Printer>,
}

pub struct View {
    options: ViewOptions,
    style: Style,
    firmware: Option<Firmware>,
    /// The names of all streams so far.
    streams: Vec<String>,
    shown: BTreeMap<String, Shown>,
    csv_header: Option<Vec<u8>>,
    has_passed_rows: bool,
    has_noted_waiting: bool,
    missing_build: Option<u64>,
}

impl View {
    pub fn new(options: ViewOptions) -> Result<Self> {
        if options.columns.iter().flatten().any(|column| column == siltlog::UTC) {
            bail!(Usage(
                "_utc needs anchors that may come later; use --save, and `silt cat`".into()
            ));
        }
        Ok(Self {
            style: options.printing.style(),
            firmware: (!options.elf.is_empty())
                .then(|| Firmware::load_unchecked(&options.elf))
                .transpose()?,
            options,
            streams: Vec::new(),
            shown: BTreeMap::new(),
            csv_header: None,
            has_passed_rows: false,
            has_noted_waiting: false,
            missing_build: None,
        })
    }

    pub fn add_stream(&mut self, name: String) {
        if !self.streams.contains(&name) {
            self.streams.push(name);
        }
    }

    /// The stream that was asked for, if others have come and it has not.
    fn awaited_stream(&self) -> Option<&String> {
        let has_others = !self.streams.is_empty();
        self.options.stream.as_ref().filter(|name| has_others && !self.streams.contains(name))
    }

    pub fn note_if_waiting(&mut self) {
        if let Some(name) = self.awaited_stream()
            && self.has_passed_rows
            && !self.has_noted_waiting
        {
            note(format_args!(
                "waiting for the stream {name:?}; so far there are {:?}",
                self.streams
            ));
            self.has_noted_waiting = true;
        }
    }

    pub fn finish(&self) -> Result<()> {
        match self.awaited_stream() {
            Some(name) => {
                bail!(Error::NoSuchStream { name: name.clone(), available: self.streams.clone() })
            }
            None => Ok(()),
        }
    }

    /// What takes the output to be of one stream, if anything does.
    fn needs_one_stream(&self) -> Option<&'static str> {
        let ViewOptions { columns, filter, .. } = &self.options;
        [
            (columns.is_some(), "--columns"),
            (filter.is_some(), "--where"),
            (self.style.format == Format::Csv, "CSV"),
        ]
        .into_iter()
        .find_map(|(is_used, name)| is_used.then_some(name))
    }

    fn wants(&self, excerpt: &Excerpt) -> Result<bool> {
        match (&self.options.stream, self.needs_one_stream()) {
            (Some(name), _) => Ok(name == excerpt.stream()),
            (None, Some(_)) if self.firmware.is_some() => Ok(is_of_messages(excerpt.schema())),
            (None, Some(what)) if self.streams.len() > 1 => bail!(Usage(format!(
                "{what} needs one stream, and the log has several; choose one with --stream: {}",
                self.streams.join(", ")
            ))),
            (None, _) => Ok(true),
        }
    }

    /// Prints those of the rows that are wanted, and gives those that have lost a blob or a page.
    pub fn show(&mut self, excerpt: &Excerpt) -> Result<Vec<RowRange>> {
        if !self.wants(excerpt)? {
            self.has_passed_rows = true;
            return Ok(Vec::new());
        }
        if self.shown.get(excerpt.stream()).is_none_or(|shown| shown.version != *excerpt.schema()) {
            let shown = Shown { version: excerpt.schema().clone(), printer: self.start(excerpt)? };
            self.shown.insert(excerpt.stream().into(), shown);
        }
        let Some(Shown { printer: Some(printer), .. }) = self.shown.get_mut(excerpt.stream())
        else {
            return Ok(Vec::new());
        };
        let firmware = self.firmware.as_ref().filter(|_| is_of_messages(excerpt.schema()));
        let mut batches = self.options.batches(excerpt)?;
        for batch in &mut batches {
            let (mut batch, mut text) = (batch?, Vec::new());
            if let Some(firmware) = firmware {
                if let Some(build) = firmware.missing_build(&batch)
                    && self.missing_build.replace(build) != Some(build)
                {
                    note(format_args!(
                        "some messages are not spelled out: add --elf for the build {build:016x}"
                    ));
                }
                batch = firmware.spell(&batch)?;
            }
            printer.print(&batch, &mut text);
            write(&text)?;
        }
        Ok(batches.skipped().into())
    }

    /// The printer for a version of a stream's schema.
    fn start(&mut self, excerpt: &Excerpt) -> Result<Option<Printer>> {
        let (name, is_change) = (excerpt.stream(), self.shown.contains_key(excerpt.stream()));
        let mut schema = match self.options.batches(excerpt) {
            Ok(batches) => batches.schema(),
            Err(error @ (Error::NoSuchColumn { .. } | Error::Filter(_))) if is_change => {
                note(format_args!(
                    "the schema of {name:?} has changed, and its rows are left out: {error}"
                ));
                return Ok(None);
            }
            Err(error @ Error::Filter(_)) => bail!(Usage(error.to_string())),
            Err(error) => return Err(error.into()),
        };
        if is_change {
            note(format_args!("the schema of {name:?} has changed"));
        }
        if self.firmware.is_some() && is_of_messages(excerpt.schema()) {
            schema = Firmware::schema(&schema);
        }
        Ok(Some(if self.style.format == Format::Csv {
            self.start_csv(name, schema)?
        } else if self.options.stream.is_some() || self.needs_one_stream().is_some() {
            Printer::alone(self.style, &schema)
        } else {
            let width = self.streams.iter().map(|name| printable(name).width()).max();
            Printer::among(self.style, name, width.unwrap_or(0))
        }))
    }

    /// Prints the header, unless it is there already.
    fn start_csv(&mut self, name: &str, schema: SchemaRef) -> Result<Printer> {
        let (mut printer, mut header) = (Printer::alone(self.style, &schema), Vec::new());
        printer.print(&RecordBatch::new_empty(schema), &mut header);
        match &self.csv_header {
            None => write(self.csv_header.insert(header))?,
            Some(first) if *first == header => {}
            Some(_) => bail!(
                "CSV needs fixed columns, and those of {name:?} have changed; choose some with --columns, or use --format jsonl"
            ),
        }
        Ok(printer)
    }
}

impl ViewOptions {
    fn batches(&self, excerpt: &Excerpt) -> siltlog::Result<Batches> {
        let mut scan = excerpt.scan()?.skip_damaged();
        scan = self.columns.iter().fold(scan, |scan, columns| scan.columns(columns));
        scan = self.filter.iter().cloned().fold(scan, siltlog::Scan::filter);
        if self.scaled { scan.scaled() } else { scan }.batches()
    }
}

fn write(text: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text).and_then(|()| out.flush())
}
