//! `silt import`.

mod cell;
mod csv;
mod records;
mod schema_file;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
pub use schema_file::ColumnSpec;
use siltlog::core::limits::MAX_DEVICE_LEN;
use siltlog::core::schema::Schema;
use siltlog::core::writer::{Memory, WRITER_LEN, least_buffer};
use siltlog::core::{self as core, WriteError};
use siltlog::{Config, Dynamic, Identity, Stream, WriteOptions, Writer};

use crate::output::Output;
use crate::{Outcome, terminal};
use cell::DecimalMark;

/// Make a log of a CSV file
#[derive(Args)]
#[command(after_help = r#"Example:
  silt import imu.csv --schema schema.json --ram 8192 -o imu.silt

A schema file:
  {"columns": [{"name": "t", "type": "u64"}, {"name": "volts", "type": "f32", "nullable": true, "unit": "V"}],
   "time_column": "t", "time_unit": "us"}"#)]
pub struct Import {
    /// The CSV file, with a header row; an empty cell is null, and bytes are hex
    file: PathBuf,
    /// A JSON file that gives each column's type
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    /// Write as a device would, with no heap and this many bytes for all of the writer's state
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(..=1 << 30))]
    ram: Option<u32>,
    /// The stream's name [default: the file's]
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// The device's name [default: the stream's]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Which of the device's logs this is [default: a random number]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
    /// The decimal mark, where the file does not make it plain
    #[arg(long, value_enum)]
    decimal: Option<DecimalMark>,
    #[command(flatten)]
    output: Output,
}

impl Import {
    pub fn run(self) -> Result<Outcome> {
        let tree =
            schema_file::read(&self.schema).with_context(|| self.schema.display().to_string())?;
        let input = File::open(&self.file)
            .with_context(|| format!("cannot open {}", self.file.display()))?;
        let name = self
            .stream
            .clone()
            .unwrap_or_else(|| self.file.file_stem().unwrap_or_default().to_string_lossy().into());
        let device =
            self.device.as_deref().unwrap_or(&name[..name.floor_char_boundary(MAX_DEVICE_LEN)]);
        let generation = self.generation.unwrap_or_else(siltlog::unique_generation);
        let config = Config::new(Identity { device: device.as_bytes(), generation });

        let (rows, len) = self.output.write(|file| {
            let mut table = csv::Table::open(input, &tree, self.decimal).with_context(|| self.file.display().to_string())?;
            let sink = BufWriter::new(file);
            let rows = match self.ram {
                None => {
                    let mut options = WriteOptions::default();
                    options.config = config;
                    let mut log = Writer::new(sink, options)?;
                    let stream = log.dynamic_stream(&name, &tree)?;
                    self.copy(&mut table, log, stream)?
                }
                Some(ram) => {
                    let bytes = tree.encode()?;
                    let schema = Schema::parse(&bytes)?;
                    let explain = |error| match error {
                        WriteError::BufferTooSmall { .. } => {
                            anyhow!("--ram {ram} is too little for this schema: {} is enough for one row", WRITER_LEN + least_buffer(&[schema], 0))
                        }
                        other => other.into(),
                    };
                    let mut buffer = vec![0; (ram as usize).saturating_sub(WRITER_LEN)];
                    let mut log = core::Writer::with_streams::<1>(&mut buffer, config).map_err(explain)?;
                    let stream = log.dynamic_stream(&name, schema).map_err(explain)?;
                    self.copy(&mut table, Writer::from_core(log, sink), stream)?
                }
            };
            Ok((rows, file.metadata()?.len()))
        })?;
        terminal::note(format_args!(
            "wrote {rows} rows in {len} bytes to {}",
            self.output.path.display()
        ));
        Ok(Outcome::Complete)
    }

    fn copy(
        &self,
        table: &mut csv::Table<impl io::Read>,
        mut log: Writer<impl Write, impl Memory>,
        stream: Stream<Dynamic>,
    ) -> Result<u64> {
        let rows = table
            .for_each_row(|row| Ok(log.push(stream, row)?))
            .with_context(|| self.file.display().to_string())?;
        log.finish()?;
        Ok(rows)
    }
}
