//! Every table must come back from every format that goes both ways.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::corpus::Table;
use crate::report::Cell::Count;
use crate::report::Report;

const FORMATS: [&str; 4] = ["csv", "jsonl", "parquet", "arrow"];

fn silt(arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> Result<()> {
    let arguments = arguments.iter().map(|argument| argument.as_ref());
    ensure!(siltlog_cli::run(["silt".as_ref()].into_iter().chain(arguments)) == 0, "silt failed");
    Ok(())
}

/// Gives the length of the exported file.
fn round_trip(table: &Table, log: &Path, format: &str) -> Result<u64> {
    let (exported, back) = (log.with_extension(format), log.with_file_name(format));
    silt(&[&"export", &log, &"-o", &exported])?;
    // Text does not say how wide its numbers are.
    match format {
        "csv" | "jsonl" => silt(&[
            &"import",
            &exported,
            &"-o",
            &back,
            &"--schema",
            &table.folder.join("schema.json"),
        ])?,
        _ => silt(&[&"import", &exported, &"-o", &back])?,
    }
    table.check(&fs::read(back)?.into())?;
    Ok(exported.metadata()?.len())
}

pub fn report(tables: &[Table]) -> Result<()> {
    let mut report = Report::new(
        "Bytes of each export, which was imported again and found equal",
        &[&["table"], &FORMATS[..]].concat(),
    );
    for table in tables {
        let folder = tempfile::tempdir()?;
        let log = folder.path().join("data.silt");
        fs::write(&log, table.import(None)?)?;
        let lengths = FORMATS.map(|format| {
            round_trip(table, &log, format)
                .map(Count)
                .with_context(|| format!("{} as {format}", table.name))
        });
        report.row(&table.name, lengths.into_iter().collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}
