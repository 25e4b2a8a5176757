//! Finding a little in much: one row of a gigabyte, a window of time beside Parquet, and a column.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::Compression;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::WriterProperties;
use siltlog::arrow::{TIME_UNIT, from_schema};
use siltlog::core::writer::WRITER_LEN;
use siltlog::{Comparison, Filter, Identity, Index, Reader, Traffic, Writer};

use crate::corpus::Table;
use crate::report::Cell::{Amount, Count, Ratio};
use crate::report::Report;
use crate::speed::{count, fastest};

const TIME: &str = "rising_time";
/// The time starts here, in microseconds, and rises by about so much a row.
const EPOCH: u64 = 1_800_000_000_000_000;
const STEP: u64 = 1000;
const WINDOW_TABLES: [&str; 4] =
    ["imu_nilspod", "px4_sensor_combined", "gps_fit_wahoo", "can_toyota_highway"];
const WINDOW_ROWS: usize = 10_000_000;

pub fn find<'a>(tables: &'a [Table], name: &str) -> Result<&'a Table> {
    tables
        .iter()
        .find(|table| table.name == name)
        .with_context(|| format!("this benchmark needs the table {name}"))
}

fn time(row: u64) -> u64 {
    EPOCH + STEP * row + (row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60)
}

/// A table over and over, with a time that rises.
pub fn repeated(table: &Table) -> Result<(Arc<Schema>, impl Iterator<Item = Result<RecordBatch>>)> {
    let field = Field::new(TIME, DataType::UInt64, false)
        .with_metadata(std::collections::HashMap::from([(TIME_UNIT.to_owned(), "us".to_owned())]));
    let schema = Arc::new(Schema::new(
        [field.into()]
            .into_iter()
            .chain(table.batch.schema().fields().iter().cloned())
            .collect::<Vec<_>>(),
    ));
    let (rows, own) = (table.batch.num_rows() as u64, schema.clone());
    let batch = move |pass: u64| {
        let times =
            Arc::new(UInt64Array::from_iter_values((pass * rows..(pass + 1) * rows).map(time)))
                as ArrayRef;
        Ok(RecordBatch::try_new(own.clone(), [&[times], table.batch.columns()].concat())?)
    };
    Ok((schema, (0..).map(batch)))
}

/// Writes as a device with 8 KiB does, until `is_enough` for the rows and the bytes so far.
pub fn write_as_device(
    table: &Table,
    path: &Path,
    generation: u32,
    indexed: bool,
    is_enough: impl Fn(usize, u64) -> bool,
) -> Result<usize> {
    let ((schema, batches), file, mut buffer) =
        (repeated(table)?, File::create(path)?, [0; 8192 - WRITER_LEN]);
    let (bytes, mut log) = (
        from_schema(&schema)?.encode()?,
        siltlog::core::Writer::with_streams::<1>(
            &mut buffer,
            Identity { device: b"bench", generation },
        )?,
    );
    let stream = log.dynamic_stream("data", siltlog::core::schema::Schema::parse(&bytes)?)?;
    if indexed {
        log.index(stream, Index::Keys(TIME))?;
    }
    let (mut log, mut rows) = (Writer::from_core(log, BufWriter::new(&file)), 0);
    for batch in batches {
        let batch = batch?;
        for start in (0..batch.num_rows()).step_by(1000) {
            if is_enough(rows, file.metadata()?.len()) {
                return Ok(log.finish().map(|()| rows)?);
            }
            let slice = batch.slice(start, 1000.min(batch.num_rows() - start));
            rows += log.push_batch(stream, &slice).map(|()| slice.num_rows())?;
        }
    }
    unreachable!("the table is repeated for ever")
}

/// What it takes to open a log and to fetch a row, by its number or else by its time.
fn fetch(path: &Path, row: u64, by_number: bool) -> Result<Traffic> {
    let log = Reader::open(path)?;
    let scan = log.scan("data")?;
    let scan = if by_number {
        scan.row_range(row..=row)
    } else {
        scan.filter(Filter::compare(TIME, Comparison::Equal, time(row)))
    };
    let found = scan.batches()?.collect::<Result<Vec<_>, _>>()?;
    ensure!(
        matches!(&found[..], [batch] if batch.column(0).as_primitive::<UInt64Type>().values() == &[time(row)]),
        "row {row} was not found"
    );
    Ok(log.traffic())
}

fn one_row(table: &Table, path: &Path) -> Result<()> {
    let rows = write_as_device(table, path, 1, true, |_, len| len >= 1 << 30)?;
    let len = path.metadata()?.len();
    let mut report = Report::new(
        "Opening a device's log of 1 GiB and fetching a row, at most",
        &["log", "reads", "bytes"],
    );
    let cuts = |step: u64, first: u64| (1..=300).map(|index| first + index * step).collect();
    let cases: [(_, Vec<u64>, u64); 3] = [
        ("finished", vec![0], 2000),
        ("cut at 300 places in the last MB", cuts(3331, 0), 40),
        ("cut at 300 places in the last 100 MB", cuts(330_001, 1_000_000), 40),
    ];
    for (name, cuts, fetches) in cases {
        let mut most = [0; 2];
        for cut in cuts {
            File::options().write(true).open(path)?.set_len(len - cut)?;
            let rows = Reader::open(path)?.scan("data")?.count()?;
            for index in 0..fetches {
                let traffic = fetch(path, index * (rows - 1) / (fetches - 1), index % 2 == 0)?;
                most = [most[0].max(traffic.reads), most[1].max(traffic.bytes)];
            }
        }
        report.row(name, most.map(Count));
    }
    write_as_device(table, path, 1, false, |own, _| own >= rows)?;
    println!(
        "\nThe index adds {:.2}% to the file, with what its RAM costs the blocks.",
        100.0 * (len as f64 / path.metadata()?.len() as f64 - 1.0)
    );
    Ok(())
}

/// The rows of a window, from the row groups and then the pages whose statistics allow them.
fn parquet_window(path: &Path, (from, to): (u64, u64)) -> Result<usize> {
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(
        File::open(path)?,
        ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required),
    )?;
    let (metadata, schema) = (builder.metadata().clone(), builder.schema().clone());
    let converter =
        StatisticsConverter::try_new(TIME, &schema, metadata.file_metadata().schema_descr())?;
    let overlapping = |least: ArrayRef, most: ArrayRef| {
        least
            .as_primitive::<UInt64Type>()
            .values()
            .iter()
            .zip(most.as_primitive::<UInt64Type>().values())
            .map(|(&least, &most)| least < to && most >= from)
            .collect::<Vec<_>>()
    };
    let groups = overlapping(
        converter.row_group_mins(metadata.row_groups())?,
        converter.row_group_maxes(metadata.row_groups())?,
    );
    let groups: Vec<_> = (0..groups.len()).filter(|&group| groups[group]).collect();
    let index = metadata.page_index().context("the file has a page index")?;
    let pages = overlapping(
        converter.data_page_mins(&**index, &groups)?,
        converter.data_page_maxes(&**index, &groups)?,
    );
    let rows = converter
        .data_page_row_counts(&**index, metadata.row_groups(), &groups)?
        .context("the pages have counts")?;
    let selectors = rows.values().iter().zip(pages).map(|(&rows, wanted)| {
        parquet::arrow::arrow_reader::RowSelector { row_count: rows as usize, skip: !wanted }
    });
    let batches = builder
        .with_row_groups(groups)
        .with_row_selection(selectors.collect::<RowSelection>())
        .with_batch_size(8192)
        .build()?;
    let matching = batches.map(|batch| {
        let batch = batch?;
        let mask = BooleanArray::from_unary(batch.column(0).as_primitive::<UInt64Type>(), |time| {
            (from..to).contains(&time)
        });
        Ok(arrow_select::filter::filter_record_batch(&batch, &mask)?.num_rows())
    });
    matching.sum()
}

fn windows(tables: &[Table], folder: &Path) -> Result<()> {
    let headings = [
        "table",
        "Parquet",
        "siltlog",
        "times faster",
        "whole, 1 thread",
        "2 threads",
        "times faster",
    ];
    let mut report = Report::new(
        "Milliseconds for 0.1% of ten million rows by time, and for all of them",
        &headings,
    );
    for name in WINDOW_TABLES {
        let (table, ours, theirs) =
            (find(tables, name)?, folder.join(name), folder.join("window.parquet"));
        let ((schema, batches), mut log) = (repeated(table)?, Writer::create(&ours)?);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .build();
        let (stream, mut parquet, passes) = (
            log.arrow_stream("data", &schema)?,
            ArrowWriter::try_new(File::create(&theirs)?, schema, Some(properties))?,
            WINDOW_ROWS.div_ceil(table.batch.num_rows()),
        );
        for batch in batches.take(passes) {
            let batch = batch?;
            log.push_batch(stream, &batch)?;
            parquet.write(&batch)?;
        }
        log.finish()?;
        parquet.close()?;

        let (rows, mut times) = (passes * table.batch.num_rows(), [0.0; 2]);
        for start in (1..=20).map(|place| (rows * place / 21) as u64) {
            let window = (time(start), time(start + rows as u64 / 1000));
            let filter = Filter::compare(TIME, Comparison::AtLeast, window.0).and(Filter::compare(
                TIME,
                Comparison::Less,
                window.1,
            ));
            times[0] += fastest(|| {
                parquet_window(&theirs, window).and_then(|found| {
                    Some(()).filter(|()| found == rows / 1000).context("rows are missing")
                })
            })? / 20.0;
            times[1] += fastest(|| {
                count(
                    rows / 1000,
                    Reader::open(&ours)?
                        .scan("data")?
                        .threads(1)
                        .filter(filter.clone())
                        .batches()?,
                )
            })? / 20.0;
        }
        let whole = |threads| {
            fastest(|| count(rows, Reader::open(&ours)?.scan("data")?.threads(threads).batches()?))
        };
        let (one, two) = (whole(1)?, whole(2)?);
        report.row(
            name,
            [
                Amount(times[0]),
                Amount(times[1]),
                Ratio(times[0] / times[1]),
                Amount(one),
                Amount(two),
                Ratio(one / two),
            ],
        );
        std::fs::remove_file(ours)?;
    }
    report.print_means();
    Ok(())
}

/// What each column of a compacted table fetches, by the same reads that a store would get.
fn columns(table: &Table, path: &Path) -> Result<()> {
    write_as_device(table, &path.with_extension("device"), 1, false, |rows, _| rows >= 1_000_000)?;
    Reader::open(path.with_extension("device"))?
        .compact(&Default::default(), BufWriter::new(File::create(path)?))?;
    let mut shares = Vec::new();
    for column in &table.columns {
        let log = Reader::open(path)?;
        count(
            log.scan("data")?.count()? as usize,
            log.scan("data")?.columns([&column.name]).batches()?,
        )?;
        shares.push((log.traffic().bytes * 1000 / log.byte_len(), log.traffic().reads));
    }
    shares.sort_unstable();
    let (share, reads) = shares[shares.len() / 2];
    println!(
        "\nThe median of the {} columns of {}, compacted to {} bytes, fetches {:.1}% of the file in {reads} reads.",
        shares.len(),
        table.name,
        path.metadata()?.len(),
        share as f64 / 10.0
    );
    Ok(())
}

pub fn report(tables: &[Table]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    windows(tables, folder.path())?;
    columns(find(tables, "imu_betaflight_a")?, &folder.path().join("wide"))?;
    one_row(find(tables, "px4_sensor_combined")?, &folder.path().join("long"))
}
