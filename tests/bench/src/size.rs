//! How large the logs are.

use anyhow::Result;

use crate::corpus::Table;
use crate::report::Cell::{Count, Ratio};
use crate::report::Report;

pub fn report(tables: &[Table]) -> Result<()> {
    let sizes = tables
        .iter()
        .map(|table| Ok((table.import(Some(8192))?.len(), table.import(None)?.len())))
        .collect::<Result<Vec<_>>>()?;
    let headings = [
        "table",
        "8 KiB of RAM",
        "vs packed",
        "vs tamp",
        "vs heatshrink",
        "desktop",
        "vs Parquet",
        "vs pcodec",
    ];
    let mut report = Report::new("Bytes, and times smaller than each peer", &headings);
    for (table, (device, desktop)) in tables.iter().zip(sizes) {
        let versus = |peer, len: usize| table.peer(peer).map(|peer| Ratio(peer / len as f64));
        let cells = [
            Count(device as u64),
            versus("packed", device)?,
            versus("postcard_tamp_8k", device)?,
            versus("postcard_heatshrink", device)?,
            Count(desktop as u64),
            versus("parquet_zstd", desktop)?,
            versus("pco", desktop)?,
        ];
        report.row(&table.name, cells);
    }
    report.print_means();
    Ok(())
}
