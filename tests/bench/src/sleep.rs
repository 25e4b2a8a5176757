//! A sensor that commits each row in a wake of its own, beside postcard in a `sequential-storage` queue.

use anyhow::{Result, anyhow, ensure};
use embassy_embedded_hal::adapter::BlockingAsync;
use embassy_futures::block_on;
use sequential_storage::cache::Cache;
use sequential_storage::queue::{QueueConfig, QueueStorage};
use siltlog::arrow::{BatchRows, from_schema};
use siltlog::core::schema::Schema;
use siltlog::core::storage::flash::{Clocks, Journal, Layout, WhenFull};
use siltlog::{Identity, Reader};
use xtask::measure;

use crate::corpus::{Table, read};
use crate::device::row_source;
use crate::flash::{Counting, FLASH_LEN, SECTOR};
use crate::report::Cell::{Amount, Count, Ratio};
use crate::report::Report;

const TABLES: [&str; 2] = ["gps_nmea_sailboat", "gps_fit_wahoo"];
/// Each table is logged over and over for so many rows. What the flash holds is counted in the last
/// two thirds, by when it has wrapped, after every so many.
const ROWS: usize = 30_000;
const COUNT_EVERY: usize = 47;

/// The rows that the flash held at each count, and its erases.
fn held(
    mut wake: impl FnMut(&mut Counting, usize) -> Result<()>,
    mut count: impl FnMut(&mut Counting, usize) -> Result<u64>,
) -> Result<(Vec<u64>, u64)> {
    let (mut flash, mut held) = (Counting::blank(), Vec::new());
    for row in 0..ROWS {
        wake(&mut flash, row)?;
        if row >= ROWS / 3 && row % COUNT_EVERY == 0 {
            held.push(count(&mut flash, row + 1)?);
        }
    }
    Ok((held, flash.erased))
}

fn journal(table: &Table) -> Result<(Vec<u64>, u64)> {
    let repeated = arrow_select::concat::concat_batches(
        &table.batch.schema(),
        vec![&table.batch; ROWS.div_ceil(table.batch.num_rows())],
    )?;
    let (schema, rows) = (from_schema(&repeated.schema())?.encode()?, BatchRows::new(&repeated)?);
    let (rows, ring): (Vec<_>, _) = (rows.iter().collect(), 3 * SECTOR as u32);
    let wake = |flash: &mut Counting, row: usize| {
        let (mut buffer, layout) = (
            [0; 8192],
            Layout { journal: 0..ring, ring: ring..FLASH_LEN, when_full: WhenFull::Overwrite },
        );
        let mut log = Journal::mount(
            flash,
            layout,
            Identity { device: b"bench", generation: 1 },
            Clocks::RanOn,
            &mut buffer,
        )?;
        let stream = log.dynamic_stream("data", Schema::parse(&schema)?)?;
        Ok(log.commit(stream, &rows[row])?)
    };
    held(wake, |flash, committed| {
        let found = read(&Reader::from_bytes(flash.bytes.clone())?, "data")?;
        ensure!(
            found.columns()
                == repeated.slice(committed - found.num_rows(), found.num_rows()).columns(),
            "{} does not come back from the journal",
            table.name
        );
        Ok(found.num_rows() as u64)
    })
}

fn queue(table: &Table) -> Result<(Vec<u64>, u64)> {
    let wake = |flash: &mut Counting, row: usize| {
        let mut queue = QueueStorage::new(
            BlockingAsync::new(flash),
            QueueConfig::new(0..FLASH_LEN),
            Cache::new_uncached(),
        );
        block_on(queue.push(&table.postcard[row % table.postcard.len()], true))
            .map_err(|error| anyhow!("{error:?}"))
    };
    held(wake, |flash, _| {
        let (mut queue, mut count) = (
            QueueStorage::new(
                BlockingAsync::new(flash),
                QueueConfig::new(0..FLASH_LEN),
                Cache::new_uncached(),
            ),
            0,
        );
        let mut items = block_on(queue.iter()).map_err(|error| anyhow!("{error:?}"))?;
        while block_on(items.next(&mut [0; 256])).map_err(|error| anyhow!("{error:?}"))?.is_some() {
            count += 1;
        }
        Ok(count)
    })
}

pub fn report(tables: &[Table]) -> Result<()> {
    let tables: Vec<_> =
        tables.iter().filter(|table| TABLES.contains(&table.name.as_str())).collect();
    ensure!(tables.len() == TABLES.len(), "the sleeping sensor needs the tables {TABLES:?}");
    let headings = [
        "table",
        "fewest",
        "mean",
        "the queue's fewest",
        "mean",
        "times more, fewest",
        "mean",
        "erases for 1,000 rows",
        "the queue's",
    ];
    let mut report = Report::new("Rows in 64 KiB of flash, with a reset after each", &headings);
    for table in &tables {
        let [ours, theirs] = [journal(table)?, queue(table)?].map(|(held, erased)| {
            (
                held.iter().copied().min().unwrap_or(0),
                held.iter().sum::<u64>() / held.len() as u64,
                erased as f64 * 1000.0 / ROWS as f64,
            )
        });
        report.row(
            &table.name,
            [
                Count(ours.0),
                Count(ours.1),
                Count(theirs.0),
                Count(theirs.1),
                Ratio(ours.0 as f64 / theirs.0 as f64),
                Ratio(ours.1 as f64 / theirs.1 as f64),
                Amount(ours.2),
                Amount(theirs.2),
            ],
        );
    }

    let mut report = Report::new(
        "One wake on a Cortex-M4",
        &["table", "instructions", "at most", "flash reads", "bytes read", "stack"],
    );
    let folder = tempfile::tempdir()?;
    for table in tables {
        let source = folder.path().join(format!("{}.rs", table.name));
        std::fs::write(&source, row_source(table)?)?;
        let wakes = measure::wake(Some(&source), &table.postcard)?;
        for (name, wake) in [("", &wakes["siltlog"]), (", the queue", &wakes["queue"])] {
            let (mean, [reads, bytes]) =
                (|total: u64| Count(total.div_ceil(table.postcard.len() as u64)), wake.counts());
            report.row(
                &format!("{}{name}", table.name),
                [
                    mean(wake.instructions),
                    Count(wake.longest),
                    mean(reads),
                    mean(bytes),
                    Count(wake.stack),
                ],
            );
        }
    }
    Ok(())
}
