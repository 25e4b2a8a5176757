//! Parquet, Arrow and Avro files, which bring their own schemas.

mod avro;
mod panics;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::export::stand_ins;

use crate::terminal;

/// A batch's size. Dictionaries and runs grow when they are spelled out, so its rows are limited too.
const BATCH_LEN: i64 = 8 << 20;
const BATCH_ROWS: usize = 8192;
/// A log repeats its header, so that has to stay small.
const MAX_METADATA_LEN: usize = 16 << 10;
/// The starts of keys that describe the file, and would be wrong for the log.
const FILE_KEYS: [&str; 7] =
    ["ARROW:", "avro.", "parquet.", "pandas", "org.apache.spark.", "writer.model.", "silt."];
/// What follows an Arrow file's footer: its length, and the magic bytes.
const TRAILER_LEN: usize = 10;
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// An open file, and the iterator of its batches.
pub struct Columnar {
    pub schema: SchemaRef,
    /// If the file says.
    pub rows: Option<u64>,
    /// The stream that it was exported from.
    pub stream: Option<String>,
    /// Its keys and values that are about the data.
    pub metadata: Vec<(String, String)>,
    format: &'static str,
    batches: Batches,
    rows_read: u64,
}

/// Opens a file, if its first bytes are those of one of the formats.
pub fn open(path: &Path) -> Result<Option<Columnar>> {
    let mut file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let mut start = Vec::new();
    (&file).take(8).read_to_end(&mut start)?;
    file.rewind()?;
    // A CSV header could start with the same letters, but would go on as text.
    let is_binary = start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let (format, read): (_, fn(File) -> Result<Contents>) = match start[..] {
        [b'P', b'A', b'R', b'1', ..] if is_binary || start.len() == 4 => ("Parquet", parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => ("Arrow", arrow_file),
        [0xff, 0xff, 0xff, 0xff, ..] => ("an Arrow stream", arrow_stream),
        [b'O', b'b', b'j', 1, ..] => ("Avro", avro::read),
        [b'P', b'A', b'R', b'E', ..] if !start.is_ascii() || is_binary => {
            bail!("this is encrypted Parquet, which cannot be imported")
        }
        _ => return Ok(None),
    };
    let Contents { schema, rows, metadata, batches } =
        panics::caught(|| read(file)).with_context(|| unreadable(format))?;
    let stream = metadata.iter().find(|pair| pair.0 == "silt.stream").map(|pair| pair.1.clone());
    let batches = Box::new(batches.flat_map(sliced));
    let metadata = worth_keeping(metadata);
    Ok(Some(Columnar { schema, rows, stream, metadata, format, batches, rows_read: 0 }))
}

impl Columnar {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = panics::caught(|| self.batches.next().transpose())?;
        match (&batch, self.rows) {
            (Some(batch), _) => self.rows_read += batch.num_rows() as u64,
            (None, Some(rows)) => {
                ensure!(rows == self.rows_read, "it has {} of its {rows} rows", self.rows_read)
            }
            (None, None) => {}
        }
        Ok(batch)
    }
}

impl Iterator for Columnar {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch().with_context(|| unreadable(self.format));
        if batch.is_err() {
            (self.batches, self.rows) = (Box::new(std::iter::empty()), None);
        }
        batch.transpose()
    }
}

fn unreadable(format: &str) -> String {
    format!("cannot be read as {format}; it may be cut short or damaged")
}

fn sliced(batch: Result<RecordBatch>) -> Batches {
    let Ok(batch) = batch else { return Box::new(std::iter::once(batch)) };
    let rows = batch.num_rows();
    let slice = move |first| Ok(batch.slice(first, BATCH_ROWS.min(rows - first)));
    Box::new((0..rows).step_by(BATCH_ROWS).map(slice))
}

fn worth_keeping(mut metadata: Vec<(String, String)>) -> Vec<(String, String)> {
    metadata.retain(|(key, _)| !FILE_KEYS.iter().any(|start| key.starts_with(start)));
    let mut room = MAX_METADATA_LEN;
    metadata.retain(|(key, value)| {
        let left = room.checked_sub(key.len() + value.len());
        match left {
            Some(left) => room = left,
            None => terminal::note(format_args!("the metadata {key:?} is too long to keep")),
        }
        left.is_some()
    });
    metadata
}

/// What a format's reader gives.
struct Contents {
    schema: SchemaRef,
    rows: Option<u64>,
    metadata: Vec<(String, String)>,
    batches: Batches,
}

impl Contents {
    fn of(reader: impl RecordBatchReader + 'static) -> Self {
        let schema = reader.schema();
        let metadata = schema.metadata().clone().into_iter().collect();
        Self { schema, rows: None, metadata, batches: Box::new(reader.map(|batch| Ok(batch?))) }
    }
}

fn parquet(file: File) -> Result<Contents> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let groups = builder.metadata().row_groups().iter();
    let row_len = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    let batch_rows = (BATCH_LEN / row_len.unwrap_or(1).max(1)).clamp(1, BATCH_ROWS as i64);
    let rows = builder.metadata().file_metadata().num_rows().try_into()?;
    let schema = stand_ins::with_originals(builder.schema());
    let (metadata, target) = (schema.metadata().clone().into_iter().collect(), schema.clone());
    let batches = builder.with_batch_size(batch_rows as usize).build()?;
    let batches = Box::new(batches.map(move |batch| stand_ins::convert(&batch?, &target)));
    Ok(Contents { schema, rows: Some(rows), metadata, batches })
}

fn arrow_file(mut file: File) -> Result<Contents> {
    // Arrow's reader takes as much memory as the footer says, so a damaged one could ask for all.
    let len = file.metadata()?.len();
    let footer_len = read_footer_length(last_bytes(&mut file, TRAILER_LEN)?[..].try_into()?)?;
    let footer = last_bytes(&mut file, footer_len + TRAILER_LEN)?;
    let footer =
        arrow_ipc::root_as_footer(&footer[..footer_len]).ok().context("its footer is invalid")?;
    let mut blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    let fits = |part: i64| u64::try_from(part).is_ok_and(|part| part <= len);
    ensure!(
        blocks.all(|block| fits(block.bodyLength()) && fits(block.metaDataLength().into())),
        "a batch is longer than the file"
    );
    Ok(Contents::of(FileReader::try_new_buffered(file, None)?))
}

fn arrow_stream(mut file: File) -> Result<Contents> {
    // Arrow's reader takes a cut between two batches for the end.
    let end = last_bytes(&mut file, END_OF_STREAM.len())?;
    ensure!(end == END_OF_STREAM, "the mark of its end is missing");
    Ok(Contents::of(StreamReader::try_new_buffered(file, None)?))
}

/// Leaves the file at its start.
fn last_bytes(file: &mut File, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::End(-i64::try_from(len)?)).ok().context("it is too short")?;
    file.read_to_end(&mut bytes)?;
    file.rewind()?;
    Ok(bytes)
}
