//! How fast one thread of a desktop reads and writes, from and to memory.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use siltlog::{Reader, WriteOptions, Writer};

use crate::corpus::Table;
use crate::report::Cell::{Amount, Ratio};
use crate::report::Report;

/// Parquet is read with each of these, and its best time counts.
const PARQUET_BATCH_ROWS: [usize; 3] = [1 << 10, 8 << 10, 64 << 10];
const TIME_EACH: Duration = Duration::from_millis(150);

pub fn report(tables: &[Table]) -> Result<()> {
    let logs = tables
        .iter()
        .map(|table| Ok([table.import(Some(8192))?, table.import(None)?]))
        .collect::<Result<Vec<_>>>()?;
    let headings =
        ["table", "Parquet", "device's log", "times faster", "desktop's log", "times faster"];
    let mut report = Report::new("Milliseconds to read into Arrow", &headings);
    for (table, [device, desktop]) in tables.iter().zip(logs) {
        let (rows, parquet) = (table.batch.num_rows(), Bytes::from(write_parquet(&table.batch)?));
        let mut peer = f64::MAX;
        for batch_rows in PARQUET_BATCH_ROWS {
            let read = || {
                count(
                    rows,
                    ParquetRecordBatchReaderBuilder::try_new(parquet.clone())?
                        .with_batch_size(batch_rows)
                        .build()?,
                )
            };
            peer = peer.min(fastest(read)?);
        }
        let read = |log: &Bytes| {
            fastest(|| {
                count(rows, Reader::from_bytes(log.clone())?.scan("data")?.threads(1).batches()?)
            })
        };
        let (device, desktop) = (read(&device)?, read(&desktop)?);
        report.row(
            &table.name,
            [
                Amount(peer),
                Amount(device),
                Ratio(peer / device),
                Amount(desktop),
                Ratio(peer / desktop),
            ],
        );
    }
    report.print_means();

    let mut report = Report::new(
        "Milliseconds to write from Arrow",
        &["table", "Parquet", "siltlog", "times faster"],
    );
    for table in tables {
        let (peer, ours) =
            (fastest(|| write_parquet(&table.batch))?, fastest(|| write_log(&table.batch))?);
        report.row(&table.name, [Amount(peer), Amount(ours), Ratio(peer / ours)]);
    }
    report.print_means();
    Ok(())
}

pub fn count<E: Into<anyhow::Error>>(
    rows: usize,
    batches: impl Iterator<Item = Result<RecordBatch, E>>,
) -> Result<()> {
    let read: Result<usize, E> = batches.map(|batch| Ok(black_box(batch?).num_rows())).sum();
    ensure!(read.map_err(Into::into)? == rows, "rows are missing");
    Ok(())
}

pub fn write_parquet(batch: &RecordBatch) -> Result<Vec<u8>> {
    let properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(Default::default()));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

fn write_log(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut log = Writer::new(&mut bytes, WriteOptions::default())?;
    let stream = log.arrow_stream("data", &batch.schema())?;
    log.push_batch(stream, batch)?;
    log.finish()?;
    Ok(bytes)
}

/// The best time of at least five runs, in milliseconds.
pub fn fastest<T>(mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || started.elapsed() < TIME_EACH {
        let start = Instant::now();
        black_box(work()?);
        times.push(start.elapsed());
    }
    Ok(times.into_iter().min().unwrap_or_default().as_secs_f64() * 1e3)
}
