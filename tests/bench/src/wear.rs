//! What a table costs a flash, beside postcard rows in a `sequential-storage` queue.

use anyhow::{Result, anyhow, ensure};

use sequential_storage::cache::Cache;
use sequential_storage::queue::{QueueConfig, QueueStorage};
use siltlog::arrow::{BatchRows, from_schema};
use siltlog::core::schema::Schema;
use siltlog::core::storage::flash::{Ring, WhenFull};
use siltlog::core::writer::WRITER_LEN;
use siltlog::{Identity, Reader};

use crate::corpus::Table;
use crate::flash::{Counting, FLASH_LEN};
use crate::report::Cell::{Count, Ratio};
use crate::report::Report;

const COMMIT_ROWS: usize = 1000;
/// Each table is logged until this many rows are, so that both rings wrap.
const LEAST_ROWS: usize = 200_000;
/// The longest item that is safe in a sector of the queue.
const BATCH_LEN: usize = 4064;

/// Logs a table's rows over and over, and returns the bytes programmed and the sectors erased for a
/// million rows. The flash starts blank, which spares the queue its first erases but not the ring.
fn wear(table: &Table, log: impl FnOnce(&mut Counting, usize) -> Result<()>) -> Result<[f64; 2]> {
    let mut flash = Counting::blank();
    let passes = LEAST_ROWS.div_ceil(table.batch.num_rows());
    log(&mut flash, passes)?;
    let millions = (passes * table.batch.num_rows()) as f64 / 1e6;
    Ok([flash.programmed, flash.erased].map(|count| count as f64 / millions))
}

fn ring(table: &Table, flash: &mut Counting, passes: usize) -> Result<()> {
    let (schema, rows) =
        (from_schema(&table.batch.schema())?.encode()?, BatchRows::new(&table.batch)?);
    let (mut buffer, identity) =
        ([0; 8192 - WRITER_LEN], Identity { device: b"bench", generation: 1 });
    let (mut ring, config) =
        Ring::mount(&mut *flash, 0..FLASH_LEN, WhenFull::Overwrite, identity, &mut buffer)?;
    let mut log = siltlog::core::Writer::new(&mut buffer, config)?;
    let stream = log.dynamic_stream("data", Schema::parse(&schema)?)?;
    for (row, count) in (0..passes).flat_map(|_| rows.iter()).zip(1..) {
        log.write(stream, &row, &mut ring)?;
        if count % COMMIT_ROWS == 0 {
            log.commit(&mut ring)?;
        }
    }
    log.commit(&mut ring)?;

    let last =
        Reader::from_bytes(flash.bytes.clone())?.scan("data")?.batches()?.last().transpose()?;
    let last_row =
        |batch: &arrow_array::RecordBatch| batch.slice(batch.num_rows() - 1, 1).columns().to_vec();
    ensure!(
        last.as_ref().map(last_row) == Some(last_row(&table.batch)),
        "{} does not come back from the ring",
        table.name
    );
    Ok(())
}

/// Pushes items of up to `item_len` bytes, each with at least one row, and none across a commit.
fn queue(table: &Table, flash: &mut Counting, passes: usize, item_len: usize) -> Result<()> {
    let flash = embassy_embedded_hal::adapter::BlockingAsync::new(flash);
    let mut queue = QueueStorage::new(flash, QueueConfig::new(0..FLASH_LEN), Cache::new_uncached());
    let (mut rows, mut item) =
        ((0..passes).flat_map(|_| &table.postcard).zip(1..).peekable(), Vec::new());
    while let Some((row, count)) = rows.next() {
        item.extend_from_slice(row);
        if count % COMMIT_ROWS == 0
            || rows.peek().is_none_or(|(next, _)| item.len() + next.len() > item_len)
        {
            embassy_futures::block_on(queue.push(&item, true))
                .map_err(|error| anyhow!("{error:?}"))?;
            item.clear();
        }
    }
    Ok(())
}

pub fn report(tables: &[Table]) -> Result<()> {
    let headings = [
        "table",
        "bytes programmed",
        "vs a row an item",
        "vs batches",
        "sectors erased",
        "vs a row an item",
        "vs batches",
    ];
    let mut report = Report::new(
        "Flash wear for a million rows, and times less than postcard on sequential-storage",
        &headings,
    );
    for table in tables.iter().filter(|table| table.is_numeric()) {
        let ours = wear(table, |flash, passes| ring(table, flash, passes))?;
        let rows = wear(table, |flash, passes| queue(table, flash, passes, 0))?;
        let batches = wear(table, |flash, passes| queue(table, flash, passes, BATCH_LEN))?;
        let cells = |of: usize| {
            [
                Count(ours[of].round() as u64),
                Ratio(rows[of] / ours[of]),
                Ratio(batches[of] / ours[of]),
            ]
        };
        report.row(&table.name, cells(0).into_iter().chain(cells(1)));
    }
    report.print_means();
    Ok(())
}
