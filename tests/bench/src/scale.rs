//! The memory that it takes to scan and to compact a fleet's logs. It needs Linux, and 20 GB of disk.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use siltlog::{OpenOptions, Reader};

use crate::corpus::Table;
use crate::report::Cell::{Amount, Count};
use crate::report::Report;
use crate::seek::{find, write_as_device};

/// Each measurement has a process of its own, which is this program with this argument.
pub const CHILD: &str = "--measure";

/// Scans a folder, or compacts it to a file, and prints the rows and the most KiB that it had.
pub fn child(mut arguments: impl Iterator<Item = String>) -> Result<()> {
    let log = Reader::open_all(arguments.next(), OpenOptions::default())?;
    let rows = match arguments.next() {
        Some(output) => {
            log.compact(&Default::default(), BufWriter::new(File::create(output)?))?.rows
        }
        None => log
            .scan("data")?
            .batches()?
            .map(|batch| Ok(batch?.num_rows() as u64))
            .sum::<Result<_>>()?,
    };
    println!("{rows} {}", peak_kib()?);
    Ok(())
}

/// The most memory that this process has had.
pub fn peak_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    Ok(status
        .split("VmHWM:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next())
        .context("the system does not say")?
        .parse()?)
}

fn measure(report: &mut Report, name: &str, paths: &[&Path], rows: usize) -> Result<()> {
    let started = Instant::now();
    let output = Command::new(std::env::current_exe()?).arg(CHILD).args(paths).output()?;
    let counts = String::from_utf8(output.stdout)?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<u64>, _>>()?;
    ensure!(
        counts.first() == Some(&(rows as u64)),
        "{name} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    report.row(name, [Count(counts[1] >> 10), Amount(started.elapsed().as_secs_f64())]);
    Ok(())
}

pub fn report(tables: &[Table]) -> Result<()> {
    let (table, mut report) = (
        find(tables, "px4_sensor_combined")?,
        Report::new(
            "A fleet's logs, as devices with no index write them",
            &["work", "MiB of memory, at most", "seconds"],
        ),
    );
    for (name, files, len) in
        [("20,000 files", 20_000, 1), ("10 GB in 10 files", 10, 1_000_000_000)]
    {
        let (folder, output, mut rows) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?, 0);
        for generation in 0..files {
            rows += write_as_device(
                table,
                &folder.path().join(format!("{generation}.silt")),
                generation,
                false,
                |_, own| own >= len,
            )?;
        }
        measure(&mut report, &format!("scanning {name}"), &[folder.path()], rows)?;
        measure(&mut report, "compacting them", &[folder.path(), output.path()], rows)?;
        measure(&mut report, "scanning the result", &[output.path()], rows)?;
    }
    Ok(())
}
