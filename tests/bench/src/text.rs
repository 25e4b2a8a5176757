//! `silt` to and from CSV, beside DuckDB, on all cores.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};

use crate::corpus::Table;
use crate::report::Cell::{Amount, Count, Ratio};
use crate::report::Report;
use crate::scale::peak_kib;

/// With this first argument the program is `silt`, and ends by saying the most KiB that it had.
pub const CHILD: &str = "--silt";
const RUNS: usize = 5;
/// Each table is timed as it is, and repeated to this length.
const LARGE_LEN: usize = 100_000_000;

pub fn child(arguments: impl Iterator<Item = String>) -> Result<()> {
    ensure!(siltlog_cli::run(["silt".into()].into_iter().chain(arguments)) == 0, "silt failed");
    eprintln!("{}", peak_kib()?);
    Ok(())
}

/// The best milliseconds of a whole process, and the most MiB.
fn silt(folder: &Path, arguments: &str) -> Result<(f64, u64)> {
    let mut best = (f64::MAX, 0);
    for _ in 0..RUNS {
        ["out.csv", "out.silt"].into_iter().for_each(|name| _ = fs::remove_file(folder.join(name)));
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(CHILD)
            .args(arguments.split(' '))
            .current_dir(folder)
            .stdout(File::create(folder.join("out.csv"))?);
        let start = Instant::now();
        let output = command.output()?;
        let (elapsed, said) = (start.elapsed(), String::from_utf8(output.stderr)?);
        ensure!(output.status.success(), "{said}");
        best = (
            best.0.min(elapsed.as_secs_f64() * 1e3),
            best.1.max(said.lines().last().context("no peak")?.parse::<u64>()? >> 10),
        );
    }
    Ok(best)
}

/// Parquet of the same types, but with bytes in hex: DuckDB would print them at up to twice the length.
fn write_parquet(table: &Table, copies: usize, path: &Path) -> Result<()> {
    let columns = table.batch.schema_ref().fields().iter().zip(table.batch.columns()).map(
        |(field, array)| {
            let spelled = array.as_binary_opt::<i32>().map(|bytes| {
                bytes.iter().map(|value| value.map(hex::encode)).collect::<StringArray>()
            });
            (
                field.name(),
                spelled.map_or(array.clone(), |spelled| std::sync::Arc::new(spelled) as ArrayRef),
                field.is_nullable(),
            )
        },
    );
    let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
    // Row groups of DuckDB's own size, which it reads in parallel.
    let properties = parquet::file::properties::WriterProperties::builder()
        .set_compression(parquet::basic::Compression::SNAPPY)
        .set_max_row_group_row_count(Some(122_880));
    let mut writer = parquet::arrow::ArrowWriter::try_new(
        File::create(path)?,
        batch.schema(),
        Some(properties.build()),
    )?;
    (0..copies).try_for_each(|_| writer.write(&batch))?;
    Ok(writer.close().map(drop)?)
}

pub fn report(tables: &[Table]) -> Result<()> {
    let headings = [
        "table",
        "DuckDB to CSV",
        "`silt cat`",
        "times faster",
        "MiB",
        "DuckDB from CSV",
        "`silt import`",
        "times faster",
        "MiB",
    ];
    for (title, len) in [
        ("Milliseconds for 100 MB of CSV", LARGE_LEN),
        ("Milliseconds for the tables as they are", 0),
    ] {
        let mut report = Report::new(title, &headings);
        for table in tables {
            let (scratch, csv) =
                (tempfile::tempdir()?, fs::read_to_string(table.folder.join("data.csv"))?);
            let (folder, (header, rows)) =
                (scratch.path(), csv.split_once('\n').context("no header")?);
            let (copies, mut file) =
                ((len / rows.len()).max(1), File::create(folder.join("data.csv"))?);
            writeln!(file, "{header}")?;
            (0..copies).try_for_each(|_| file.write_all(rows.as_bytes()))?;
            fs::copy(table.folder.join("schema.json"), folder.join("schema.json"))?;
            write_parquet(table, copies, &folder.join("data.parquet"))?;
            silt(folder, "import data.csv --schema schema.json -o out.silt")?;
            fs::rename(folder.join("out.silt"), folder.join("data.silt"))?;
            file.sync_all()?;

            let [from, to] = xtask::python::numbers(
                "time_duckdb.py",
                &["data.csv", "data.parquet", &RUNS.to_string()],
                folder,
            )?;
            let (cat, import) =
                (silt(folder, "cat data.silt")?, silt(folder, "import data.csv -o out.silt")?);
            report.row(
                &table.name,
                [
                    Amount(to),
                    Amount(cat.0),
                    Ratio(to / cat.0),
                    Count(cat.1),
                    Amount(from),
                    Amount(import.0),
                    Ratio(from / import.0),
                    Count(import.1),
                ],
            );
        }
        report.print_means();
    }
    Ok(())
}
