//! `silt export`.

mod mcap;
mod names;
mod parquet;
mod protobuf;
pub mod stand_ins;

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use siltlog::{Reader, RowRange, StreamInfo};

use crate::input::outcome;
use crate::output::Output;
use crate::print::{self, Rows, Spelling, Style};
use crate::selection::{Selected, Selection};
use crate::timeline::Axis;
use crate::{Outcome, Usage, terminal};

/// Convert logs to CSV, JSON Lines, Parquet, Arrow or MCAP
#[derive(Args)]
#[command(
    mut_arg("path", |path| path.value_name("PATH").help("The file to write, or a folder for a file of each stream")),
    after_help = "Examples:
  silt export flight.silt --stream imu -o imu.parquet
  silt export flight.silt --stream imu --scaled --utc -o imu.csv
  silt export flight.silt --format csv -o flight/    a file for each stream
  silt export flight.silt -o flight.mcap             for Foxglove, PlotJuggler or Rerun"
)]
pub struct Export {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
    /// [default: as the output's name says]
    #[arg(short, long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    spelling: Spelling,
}

/// Each is named as its files end.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    #[value(aliases = ["feather", "ipc"])]
    Arrow,
    Mcap,
}

impl Export {
    pub fn run(self) -> Result<Outcome> {
        let usage = |message: &str| Usage(message.into());
        let is_folder = self.output.is_folder();
        let extension = self.output.path.extension().filter(|_| !is_folder);
        let named = extension.and_then(|name| Format::from_str(name.to_str()?, true).ok());
        let format = self.format.or(named).ok_or_else(|| {
            usage(
                "add --format, or name a file that ends in .csv, .jsonl, .mcap, .arrow or .parquet",
            )
        })?;
        if format == Format::Mcap && is_folder {
            return Err(usage("MCAP holds all streams in one file, so name a file").into());
        }

        let log = self.selection.open()?;
        let streams = self.selection.streams(&log)?;
        let given = self.selection.logs.paths.iter().map(AsRef::as_ref);
        let inputs = given.chain(log.files().filter_map(|file| file.0));
        let inputs: Vec<_> = inputs.collect();
        let skipped = if format != Format::Mcap && (is_folder || streams.len() > 1) {
            if named.is_some() {
                let all: Vec<_> = streams.iter().map(|stream| stream.name.as_str()).collect();
                return Err(Usage(format!(
                    "the log has several streams; export them to a folder, with --format {} -o FOLDER, or choose one with --stream: {}",
                    format.extension(),
                    all.join(", ")
                ))
                .into());
            }
            let names = file_names(&streams, format);
            let write =
                |index: usize, file: &File| self.write(&log, &streams[index..=index], format, file);
            self.output.write_folder(&names, &inputs, write)?.concat()
        } else {
            self.output.check_not_among(inputs.into_iter())?;
            self.output.write(|file| self.write(&log, &streams, format, file))?
        };
        Ok(outcome(&log, &skipped))
    }

    /// Fills a file, and gives the rows that were found damaged. Only MCAP takes several streams.
    fn write(
        &self,
        log: &Reader,
        streams: &[&StreamInfo],
        format: Format,
        file: &File,
    ) -> Result<Vec<RowRange>> {
        let select = |stream: &&StreamInfo| {
            let timed =
                |scan: siltlog::Scan| if format == Format::Mcap { scan.timed() } else { scan };
            Ok(self.selection.rows(log, stream, timed)?.with_progress())
        };
        let mut selected = streams.iter().map(select).collect::<Result<Vec<_>>>()?;
        let mut all = streams.iter().zip(&mut selected).map(|(stream, rows)| Rows {
            stream: stream.name.clone(),
            schema: rows.schema(),
            batches: Box::new(rows),
        });
        let mut out = BufWriter::with_capacity(64 << 10, file);
        let mut print = |rows, format| {
            let style = Style::of_file(format, self.spelling);
            print::one_stream(rows, style, self.selection.threads(), &mut out)
        };
        match format {
            Format::Csv => all.try_for_each(|rows| print(rows, print::Format::Csv)),
            Format::Jsonl => all.try_for_each(|rows| print(rows, print::Format::Jsonl)),
            Format::Parquet => all.try_for_each(|rows| parquet::write(rows, &mut out)),
            Format::Arrow => all.try_for_each(|rows| write_arrow(rows, &mut out)),
            Format::Mcap => mcap::write(log, all.collect(), Axis::of_streams(streams), &mut out),
        }?;
        out.flush()?;
        Ok(selected.into_iter().flat_map(Selected::finish).collect())
    }
}

impl Format {
    fn extension(self) -> String {
        self.to_possible_value().expect("none is hidden").get_name().into()
    }
}

fn file_names(streams: &[&StreamInfo], format: Format) -> Vec<String> {
    let stems = names::file_stems(streams.iter().map(|stream| stream.name.as_str()));
    let name = |(stem, stream): (String, &&StreamInfo)| {
        let name = format!("{stem}.{}", format.extension());
        if stem != stream.name {
            terminal::note(format_args!("the stream {:?} goes to {name}", stream.name));
        }
        name
    };
    stems.into_iter().zip(streams).map(name).collect()
}

fn write_arrow(rows: Rows, out: impl Write) -> Result<()> {
    let mut writer = arrow_ipc::writer::FileWriter::try_new(out, &rows.schema)?;
    for batch in rows.batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?)
}
