//! `silt import`.

mod cell;
mod columnar;
mod csv;
mod folder;
mod infer;
mod json;
mod records;
mod schema_file;

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use cell::{CellParser, DecimalMark};
use clap::Args;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
pub use schema_file::ColumnSpec;
use siltlog::core::limits::MAX_DEVICE_LEN;
use siltlog::core::schema::Schema;
use siltlog::core::writer::{Memory, WRITER_LEN, least_buffer};
use siltlog::core::{self as core, WriteError};
use siltlog::{Config, Dynamic, Identity, Index, Stream, Tree, WriteOptions, Writer};

use crate::binary::Binary;
use crate::input::Local;
use crate::output::Output;
use crate::{Outcome, Usage, terminal};

/// Make a log of a CSV, JSON Lines, Parquet, Arrow or Avro file, or the files in a folder
#[derive(Args)]
#[command(after_help = r#"Examples:
  silt import imu.csv --schema schema.json --ram 8192 -o imu.silt
  silt import events.jsonl -o events.silt
  silt import trips.parquet --key id -o trips.silt
  silt import photos -o photos.silt

A schema file:
  {"columns": [{"name": "t", "type": "u64"}, {"name": "volts", "type": "f32", "nullable": true, "unit": "V"}],
   "time_column": "t", "time_unit": "us"}"#)]
pub struct Import {
    /// A folder, a Parquet, Arrow, Avro or .jsonl file, or CSV with a header row
    input: PathBuf,
    /// A JSON file that gives each column's type; CSV needs one
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Write as a device would, with no heap and this many bytes for all of the writer's state
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(..=1 << 30))]
    ram: Option<u32>,
    /// The stream's name [default: the input's]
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
    /// How bytes are spelled
    #[arg(long, value_enum, default_value_t)]
    binary: Binary,
    /// The field to look rows up by; it gets bloom filters, unless it is the time [default: the time, and with --ram no index]
    #[arg(long, value_name = "FIELD")]
    key: Option<String>,
    /// Compress the contents of a folder's files
    #[arg(long)]
    compress: bool,
    #[command(flatten)]
    output: Output,
}

enum Input {
    Csv,
    /// With the number of objects, if they have been read once already.
    Json(Option<u64>),
    Folder(folder::Folder),
    Columnar(columnar::Columnar),
}

/// A file's text as UTF-8, whatever its byte-order mark says it is.
fn decoded<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

impl Import {
    pub fn run(mut self) -> Result<Outcome> {
        let (source, schema) =
            (Local::of(&self.input)?, self.schema.as_deref().map(Local::of).transpose()?);
        (self.input, self.schema) =
            (source.path.clone(), schema.as_ref().map(|schema| schema.path.clone()));
        self.output.check_not_among([self.input.as_path()].into_iter())?;
        let (mut input, tree) = self.examine()?;
        let (exported, metadata) = match &input {
            Input::Columnar(file) => (file.stream.clone(), file.metadata.clone()),
            _ => Default::default(),
        };
        let metadata: Vec<_> = metadata.iter().map(|(key, value)| (&**key, &**value)).collect();
        let stem = std::path::absolute(&self.input)?
            .file_stem()
            .map_or("data".into(), |stem| stem.to_string_lossy().into_owned());
        let name = self.stream.clone().or(exported).unwrap_or(stem);
        let device =
            self.device.as_deref().unwrap_or(&name[..name.floor_char_boundary(MAX_DEVICE_LEN)]);
        let generation = self.generation.unwrap_or_else(siltlog::unique_generation);
        let config = Config::new(Identity { device: device.as_bytes(), generation });

        let (rows, len) = self.output.write(|file| {
            let sink = BufWriter::new(file);
            let Some(ram) = self.ram else {
                let mut options = WriteOptions::default();
                options.config = config;
                options.config.metadata = &metadata;
                let mut log = Writer::new(sink, options)?;
                let stream = log.dynamic_stream(&name, &tree)?;
                return Ok((self.copy(&mut input, &tree, log, stream)?, file.metadata()?.len()));
            };
            let bytes = tree.encode()?;
            let schema = Schema::parse(&bytes)?;
            let explain = |error| match error {
                WriteError::BufferTooSmall { .. } => anyhow!(
                    "--ram {ram} is too little for this schema: {} is enough for one row",
                    WRITER_LEN + least_buffer(&[schema], 0)
                ),
                other => other.into(),
            };
            let mut buffer = vec![0; (ram as usize).saturating_sub(WRITER_LEN)];
            let mut log = core::Writer::with_streams::<1>(&mut buffer, config).map_err(explain)?;
            let stream = log.dynamic_stream(&name, schema).map_err(explain)?;
            Ok((
                self.copy(&mut input, &tree, Writer::from_core(log, sink), stream)?,
                file.metadata()?.len(),
            ))
        })?;
        terminal::note(format_args!(
            "wrote {rows} rows in {len} bytes to {}",
            self.output.path.display()
        ));
        Ok(Outcome::Complete)
    }

    fn open(&self) -> Result<File> {
        File::open(&self.input).with_context(|| format!("cannot open {}", self.input.display()))
    }

    /// What the input is, and its schema.
    fn examine(&self) -> Result<(Input, Tree)> {
        let extension = self.input.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_json = matches!(&*extension, "jsonl" | "ndjson" | "json");
        let usage = |message: &str| Err(Usage(message.into()).into());
        if let Some(file) = columnar::open(&self.input)? {
            if self.schema.is_some() || self.compress {
                return usage("Parquet, Arrow and Avro files take no --schema or --compress");
            }
            let tree = siltlog::arrow::from_schema(&file.schema)?;
            return Ok((Input::Columnar(file), tree));
        }
        match (&self.schema, self.input.is_dir()) {
            (None, true) => Ok((
                Input::Folder(folder::Folder::list(&self.input, &self.output.path)?),
                folder::schema(self.compress),
            )),
            (Some(_), true) => usage("a folder takes no --schema"),
            _ if self.compress => {
                usage("--compress is for folders; in a schema file, a column takes \"compress\"")
            }
            (Some(path), _) => Ok((
                if is_json { Input::Json(None) } else { Input::Csv },
                schema_file::read(path).with_context(|| path.display().to_string())?,
            )),
            (None, _) if is_json => {
                let (tree, objects) = infer::schema(self.open()?)
                    .with_context(|| self.input.display().to_string())?;
                Ok((Input::Json(Some(objects)), tree))
            }
            (None, _) => self
                .open()
                .and_then(|_| usage("CSV needs --schema; `silt import --help` shows one")),
        }
    }

    fn copy(
        &self,
        input: &mut Input,
        tree: &Tree,
        mut log: Writer<impl Write, impl Memory>,
        stream: Stream<Dynamic>,
    ) -> Result<u64> {
        if let Some(key) = &self.key {
            let is_time = tree.time_field().is_some_and(|time| time.name == *key);
            log.index(stream, if is_time { Index::Keys(key) } else { Index::Bloom(key) })
                .with_context(|| format!("--key {key}"))?;
        }
        let rows = match input {
            Input::Folder(folder) => folder.copy(&mut log, stream),
            Input::Columnar(file) => file.copy(&mut log, stream),
            Input::Csv => csv::Table::open(self.open()?, tree, self.decimal, self.binary)
                .and_then(|mut table| table.for_each_row(|row| Ok(log.push(stream, row)?))),
            Input::Json(_) => {
                let mut converter = json::Converter {
                    parser: CellParser::new(b',', self.decimal, self.binary),
                    left_out: Default::default(),
                };
                json::for_each_object(self.open()?, |object| {
                    Ok(log.push(stream, &converter.row(tree, object)?)?)
                })
            }
        };
        let rows = rows.with_context(|| self.input.display().to_string())?;
        ensure!(
            !matches!(input, Input::Json(Some(before)) if *before != rows),
            "the file changed while it was being read"
        );
        log.finish()?;
        Ok(rows)
    }
}
