//! `silt cat`.

mod cells;
mod csv;
mod messages;
mod table;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use clap::{Args, ValueEnum};

use crate::Outcome;
use crate::binary::Binary;
use crate::input::outcome;
use crate::selection::{Selection, after};
use cells::Cells;
use messages::{Firmware, has_messages};

/// Print the rows of a log
#[derive(Args)]
#[command(
    after_help = "Examples:\n  silt cat flight.silt\n  silt cat flight.silt --stream imu --columns t,accel > imu.csv\n  silt cat fleet/ --where \"id == 291 and _device == 'van-7'\" --from 2026-05-01\n  silt cat flight.silt --stream messages --elf firmware.elf"
)]
pub struct Cat {
    #[command(flatten)]
    pub selection: Selection,
    /// Default: a table on a terminal, else CSV
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// How to spell bytes
    #[arg(long, value_enum, default_value_t)]
    binary: Binary,
    /// In CSV, do not put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    verbatim: bool,
    /// Print the defmt messages, spelled out with the firmware that logged them; repeat it for several builds
    #[arg(long, value_name = "FILE", conflicts_with_all = ["columns", "cast", "rename"])]
    elf: Vec<PathBuf>,
}

/// What is to be printed of one stream.
struct Rows<'a> {
    schema: SchemaRef,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>,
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
        let firmware =
            (!self.elf.is_empty()).then(|| Firmware::load(&self.elf, &log)).transpose()?;
        let mut streams = self.selection.streams(&log)?;
        if firmware.is_some() && streams.len() > 1 {
            streams.retain(|stream| has_messages(stream));
        }
        if format == Format::Csv && streams.len() > 1 {
            streams = vec![self.selection.only_stream(&log)?];
        }
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        let (binary, mut skipped) = (self.binary, Vec::new());
        for (index, stream) in streams.iter().enumerate() {
            let (mut batches, passed) = self.selection.batches(&log, stream)?;
            let rows = match firmware.as_ref().filter(|_| has_messages(stream)) {
                Some(firmware) => Rows {
                    schema: Firmware::schema(&batches.schema()),
                    batches: Box::new(
                        after(&mut batches, passed).map(|batch| firmware.spell(&batch?)),
                    ),
                },
                None => Rows {
                    schema: batches.schema(),
                    batches: Box::new(after(&mut batches, passed)),
                },
            };
            let label = (streams.len() > 1).then_some(stream.name.as_str());
            match format {
                Format::Csv => csv::write(
                    rows,
                    binary,
                    csv::Style { guard_formulas: !self.verbatim, terminal },
                    &mut out,
                )?,
                Format::Jsonl => write_lines(rows, binary, label, &mut out)?,
                Format::Table => {
                    out.write_all(if index > 0 { b"\n" } else { b"" })?;
                    table::write(rows, binary, label, &mut out)?;
                }
            }
            skipped.extend_from_slice(batches.skipped());
            self.selection.report(&log, stream, &batches);
        }
        out.flush()?;
        Ok(outcome(&log, &skipped))
    }
}

/// JSON Lines. Where several streams share the output, each row is wrapped with its stream's name.
fn write_lines(
    rows: Rows,
    binary: Binary,
    label: Option<&str>,
    out: &mut impl Write,
) -> Result<()> {
    let (before, after) = match label {
        Some(name) => (format!("{{\"stream\":{},\"row\":", serde_json::to_string(name)?), "}\n"),
        None => (String::new(), "\n"),
    };
    let mut line = Vec::new();
    for batch in rows.batches {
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
