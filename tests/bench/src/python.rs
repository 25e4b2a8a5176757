//! Reading into pyarrow, beside pyarrow and Polars reading Parquet.

use std::fs;

use anyhow::Result;

use crate::corpus::Table;
use crate::report::Cell::{Amount, Ratio};
use crate::report::Report;

pub fn report(tables: &[Table]) -> Result<()> {
    let folder = tempfile::tempdir()?;
    xtask::python::stage("release", folder.path())?;
    let headings = [
        "table",
        "pyarrow",
        "Polars",
        "device's log",
        "times faster",
        "desktop's log",
        "times faster",
    ];
    for threads in ["1", "2"] {
        let mut report = Report::new(
            &format!("Milliseconds to read into pyarrow on {threads} of the cores"),
            &headings,
        );
        for table in tables {
            fs::write(folder.path().join("device.silt"), table.import(Some(8192))?)?;
            fs::write(folder.path().join("desktop.silt"), table.import(None)?)?;
            let [pyarrow, polars, device, desktop] = xtask::python::numbers(
                "time_readers.py",
                &[threads, "device.silt", "desktop.silt"],
                folder.path(),
            )?;
            let peer = pyarrow.min(polars);
            report.row(
                &table.name,
                [
                    Amount(pyarrow),
                    Amount(polars),
                    Amount(device),
                    Ratio(peer / device),
                    Amount(desktop),
                    Ratio(peer / desktop),
                ],
            );
        }
        report.print_means();
    }
    Ok(())
}
