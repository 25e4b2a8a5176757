//! Rows as text: CSV, JSON Lines, or a table.

pub mod cells;
mod csv;
pub mod dates;
mod digits;
mod interleave;
mod record;
mod table;

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::{Args, ValueEnum};
use pariter::IteratorExt;

use crate::binary::Binary;
use cells::Cells;
pub use csv::is_formula;
pub use interleave::interleave;
pub use table::pad;

/// Rows become text in slices of about this size in memory, which keeps the text in the cache.
const SLICE_LEN: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
    Table,
}

/// How values are spelled.
#[derive(Args, Clone, Copy, Default)]
pub struct Spelling {
    /// How to spell bytes
    #[arg(long, value_enum, default_value_t)]
    pub binary: Binary,
    /// In CSV, do not put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub verbatim: bool,
}

/// The options of a command that prints rows.
#[derive(Args)]
pub struct Printing {
    /// [default: on a terminal, a table of the columns that fit; else CSV]
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    spelling: Spelling,
}

impl Printing {
    /// The style for standard output.
    pub fn style(&self) -> Style {
        let terminal = io::stdout().is_terminal();
        let width = console::Term::stdout()
            .size_checked()
            .filter(|_| self.format.is_none())
            .map(|(_, columns)| columns.into());
        Style {
            terminal,
            width,
            ..Style::of_file(
                self.format.unwrap_or(if terminal { Format::Table } else { Format::Csv }),
                self.spelling,
            )
        }
    }
}

#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    spelling: Spelling,
    terminal: bool,
    /// What a table has to fit in.
    width: Option<usize>,
}

impl Style {
    pub fn of_file(format: Format, spelling: Spelling) -> Self {
        Self { format, spelling, terminal: false, width: None }
    }
}

/// What is to be printed of one stream.
pub struct Rows<'a> {
    pub stream: String,
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>,
}

/// Turns the batches of one stream and one schema into lines.
#[derive(Clone)]
pub struct Printer {
    style: Style,
    layout: Layout,
}

#[derive(Clone)]
enum Layout {
    /// With the header, until that is printed.
    Csv(Vec<u8>),
    /// With what comes before and after each object.
    Json(String, &'static str),
    Table(table::Table),
    Records(record::Records),
}

impl Printer {
    /// For a stream that has the output to itself.
    pub fn alone(style: Style, schema: &SchemaRef) -> Self {
        let layout = match style.format {
            Format::Csv => Layout::Csv(csv::header(schema, style)),
            Format::Jsonl => Layout::Json(String::new(), "\n"),
            Format::Table => Layout::Table(table::Table::new(schema)),
        };
        Self { style, layout }
    }

    /// For a stream among others, whose longest name takes `width`. Each row is one line, which
    /// names the stream. CSV cannot do that, so this takes it for a table.
    pub fn among(style: Style, stream: &str, width: usize) -> Self {
        let layout = match style.format {
            Format::Jsonl => Layout::Json(
                format!("{{\"stream\":{},\"row\":", serde_json::Value::from(stream)),
                "}\n",
            ),
            Format::Table | Format::Csv => Layout::Records(record::Records::new(stream, width)),
        };
        Self { style, layout }
    }

    /// Appends a line for each row, after the header if that is still due.
    pub fn print(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) {
        let (style, start) = (self.style, out.len());
        match &mut self.layout {
            Layout::Csv(header) => {
                out.append(header);
                csv::print(batch, style, out);
            }
            Layout::Json(before, after) => {
                let cells = Cells::of_batch(batch, style.spelling.binary);
                for row in 0..batch.num_rows() {
                    out.extend_from_slice(before.as_bytes());
                    cells.json(row, out);
                    out.extend_from_slice(after.as_bytes());
                }
                if style.terminal {
                    let text = out.split_off(start);
                    crate::terminal::printable_json(&String::from_utf8_lossy(&text), out);
                }
            }
            Layout::Table(table) => table.print(batch, style, out),
            Layout::Records(records) => records.print(batch, style, out),
        }
    }
}

/// The same rows, in batches whose text takes little memory.
fn sliced<'a>(
    batches: impl Iterator<Item = Result<RecordBatch>> + 'a,
) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
    batches.flat_map(|batch| match batch {
        Ok(batch) => {
            let (rows, slices) = (batch.num_rows(), batch.get_array_memory_size() / SLICE_LEN + 1);
            let step = rows.div_ceil(slices).max(1);
            (0..rows)
                .step_by(step)
                .map(|first| Ok(batch.slice(first, step.min(rows - first))))
                .collect()
        }
        Err(error) => vec![Err(error)],
    })
}

/// Prints one stream, on so many threads.
pub fn one_stream(rows: Rows, style: Style, threads: usize, out: &mut impl Write) -> Result<()> {
    let (mut printer, mut text) = (Printer::alone(style, &rows.schema), Vec::new());
    let mut slices = sliced(rows.batches).peekable();
    let first = slices.next().unwrap_or(Ok(RecordBatch::new_empty(rows.schema)))?;
    printer.print(&first, &mut text);
    out.write_all(&text)?;

    let mut len = 0;
    let print = move |slice: Result<RecordBatch>| {
        let mut text = Vec::with_capacity(len + len / 8);
        printer.print(&slice?, &mut text);
        len = text.len();
        Ok(text)
    };
    let write = |text: Result<Vec<u8>>| Ok(out.write_all(&text?)?);
    // A table's widths depend on the rows before.
    if style.format == Format::Table || threads == 1 || slices.peek().is_none() {
        slices.map(print).try_for_each(write)
    } else {
        slices.parallel_map_custom(|pool| pool.threads(threads), print).try_for_each(write)
    }
}
