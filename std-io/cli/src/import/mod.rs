//! `silt import`.

mod cell;
mod columnar;
mod csv;
mod dates;
mod folder;
mod infer;
mod json;
mod numbers;
pub mod schema_file;
mod target;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cell::CellParser;
use clap::Args;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use siltlog::Tree;
use target::{Content, Target, Written};

use crate::input::{Local, note_some};
use crate::progress::Progress;
use crate::{Outcome, Usage, terminal};

/// Make a log of CSV, JSON Lines, Parquet, Arrow, Avro, or the files in a folder
#[derive(Args)]
#[command(after_help = r#"Examples:
  silt import station.csv -o station.silt
  silt import hobo.csv --dates mdy -o hobo.silt
  silt import imu.csv --schema schema.json --ram 8192 -o imu.silt
  silt import flight.parquet -o flight.silt
  silt import photos -o photos.silt

A schema file, as `silt schema` prints one:
  {"columns": [{"name": "t", "type": "u64"},
               {"name": "volts", "type": "f32", "nullable": true, "unit": "V"}],
   "time_column": "t", "time_unit": "us"}"#)]
pub struct Import {
    /// A file or a folder; - is standard input
    input: PathBuf,
    #[command(flatten)]
    target: Target,
    /// For CSV and JSON Lines: a JSON file that gives each column's type [default: what holds all values]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Compress the contents of a folder's files
    #[arg(long)]
    compress: bool,
    #[command(flatten)]
    text: csv::Options,
}

/// A file's text as UTF-8, whatever its byte-order mark says it is.
fn decoded<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

impl Import {
    pub fn run(self) -> Result<Outcome> {
        self.target
            .output
            .check_not_among([self.input.as_path()].into_iter().chain(self.schema.as_deref()))?;
        let read_schema = |path: &PathBuf| {
            schema_file::read(&Local::of(path)?.path).with_context(|| path.display().to_string())
        };
        let (source, schema) =
            (Local::of(&self.input)?, self.schema.as_ref().map(read_schema).transpose()?);
        schema.iter().try_for_each(cell::check_readable)?;
        let stem = std::path::absolute(&self.input)?
            .file_stem()
            .filter(|&stem| stem != "-")
            .map_or("data".into(), |stem| stem.to_string_lossy().into_owned());
        let usage = |message: &str| Err(Usage(message.into()).into());

        let Written { rows, len } = match (source.path.is_dir(), schema) {
            (true, Some(_)) => return usage("a folder takes no --schema"),
            (true, None) => self.folder(&source.path, &stem)?,
            _ if self.compress => {
                return usage(
                    "--compress is for folders; in a schema file, a column takes \"compress\"",
                );
            }
            (false, schema) => self
                .file(&source.path, schema, &stem)
                .with_context(|| self.input.display().to_string())?,
        };
        terminal::note(format_args!(
            "wrote {} in {len} bytes to {}",
            terminal::count(rows, "row"),
            self.target.output.path.display()
        ));
        Ok(Outcome::Complete)
    }

    fn folder(&self, path: &Path, stem: &str) -> Result<Written> {
        let folder = folder::Folder::list(path, &self.target.output.path)?;
        self.target.write(stem, &folder::schema(self.compress), &[], Content::Folder(&folder))
    }

    fn file(&self, path: &Path, schema: Option<Tree>, stem: &str) -> Result<Written> {
        if let Some(mut file) = columnar::open(path)? {
            ensure!(
                schema.is_none(),
                Usage("Parquet, Arrow and Avro files take no --schema".into())
            );
            let (tree, progress) = (
                siltlog::arrow::from_schema(&file.schema)?,
                Progress::rows("importing", file.rows),
            );
            let (name, metadata) = (file.stream.take(), std::mem::take(&mut file.metadata));
            let mut batches = file.inspect(|batch| {
                progress.inc(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64))
            });
            return self.target.write(
                name.as_deref().unwrap_or(stem),
                &tree,
                &metadata,
                Content::Batches(&mut batches),
            );
        }
        let extension = self.input.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        ensure!(extension != "silt", "this is a log already; `silt compact` writes one anew");
        let starts_an_object = || {
            anyhow::Ok(
                BufReader::new(decoded(File::open(path)?))
                    .fill_buf()?
                    .trim_ascii_start()
                    .starts_with(b"{\""),
            )
        };
        if matches!(&*extension, "jsonl" | "ndjson" | "json")
            || extension != "csv" && starts_an_object()?
        {
            return self.json_lines(path, schema, stem);
        }
        let table = csv::Table::open(path, schema.as_ref(), &self.text)?;
        let metadata = Vec::from_iter(
            Some(("title".to_owned(), table.title())).filter(|(_, title)| !title.is_empty()),
        );
        let (written, notes) = table.read(&mut |tree, batches| {
            self.target.write(stem, tree, &metadata, Content::Batches(batches))
        })?;
        note_some(notes.into_iter(), "`silt info` shows what was made of each column");
        Ok(written)
    }

    fn json_lines(&self, path: &Path, schema: Option<Tree>, stem: &str) -> Result<Written> {
        let len = path.metadata()?.len();
        let (tree, objects) = match schema {
            Some(tree) => (tree, None),
            None => infer::schema(
                Progress::bytes("finding the types", len).wrap_read(File::open(path)?),
            )
            .map(|(tree, objects)| (tree, Some(objects)))?,
        };
        let mut parser = CellParser::new(self.text.binary);
        (parser.mark, parser.order) =
            (self.text.decimal.unwrap_or(parser.mark), self.text.dates.unwrap_or(parser.order));
        let (mut converter, progress) = (
            json::Converter { parser, left_out: Default::default() },
            Progress::bytes("importing", len),
        );
        let mut rows = |push: &mut dyn FnMut(&json::Row) -> Result<()>| {
            let rows = json::for_each_object(progress.wrap_read(File::open(path)?), |object| {
                push(&converter.row(&tree, object)?)
            })?;
            ensure!(
                objects.is_none_or(|before| before == rows),
                "the file changed while it was being read"
            );
            Ok(rows)
        };
        self.target.write(stem, &tree, &[], Content::Objects(&mut rows))
    }
}
