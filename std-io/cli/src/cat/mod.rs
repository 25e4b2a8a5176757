//! `silt cat`.

mod cells;
mod csv;
mod table;

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use siltlog::Batches;

use crate::Outcome;
use crate::binary::Binary;
use crate::input::{Selection, outcome};
use cells::Cells;

/// Print the rows of a log
#[derive(Args)]
#[command(
    after_help = "Examples:\n  silt cat flight.silt\n  silt cat flight.silt --stream imu --columns t,accel > imu.csv"
)]
pub struct Cat {
    #[command(flatten)]
    selection: Selection,
    /// Default: a table on a terminal, else CSV
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// How to spell bytes
    #[arg(long, value_enum, default_value_t)]
    binary: Binary,
    /// In CSV, do not put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Table,
}

impl Cat {
    pub fn run(self) -> Result<Outcome> {
        let log = self.selection.open()?;
        let terminal = io::stdout().is_terminal();
        let format = self.format.unwrap_or(if terminal { Format::Table } else { Format::Csv });
        let streams = if format == Format::Csv {
            vec![self.selection.only_stream(&log)?]
        } else {
            self.selection.streams(&log)?
        };
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let (binary, mut skipped) = (self.binary, Vec::new());
        for (index, stream) in streams.iter().enumerate() {
            let batches = &mut self.selection.batches(&log, stream)?;
            let label = (streams.len() > 1).then_some(stream.name.as_str());
            match format {
                Format::Csv => csv::write(
                    batches,
                    binary,
                    csv::Style { guard_formulas: !self.verbatim, terminal },
                    &mut out,
                )?,
                Format::Jsonl => write_lines(batches, binary, label, &mut out)?,
                Format::Table => {
                    out.write_all(if index > 0 { b"\n" } else { b"" })?;
                    table::write(batches, binary, label, &mut out)?;
                }
            }
            skipped.extend_from_slice(batches.skipped());
        }
        out.flush()?;
        Ok(outcome(&log, &skipped))
    }
}

/// JSON Lines. Where several streams share the output, each row is wrapped with its stream's name.
fn write_lines(
    batches: &mut Batches,
    binary: Binary,
    label: Option<&str>,
    out: &mut impl Write,
) -> Result<()> {
    let (before, after) = match label {
        Some(name) => (format!("{{\"stream\":{},\"row\":", serde_json::to_string(name)?), "}\n"),
        None => (String::new(), "\n"),
    };
    let mut line = Vec::new();
    for batch in batches {
        let batch = batch?;
        let cells = Cells::of_batch(&batch, binary);
        for row in 0..batch.num_rows() {
            line.clear();
            line.extend_from_slice(before.as_bytes());
            cells.json(row, &mut line);
            line.extend_from_slice(after.as_bytes());
            out.write_all(&line)?;
        }
    }
    Ok(())
}
