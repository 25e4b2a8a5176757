//! What logging costs a Cortex-M4.

use std::fmt::Write;

use anyhow::Result;
use xtask::measure;

use crate::corpus::Table;
use crate::report::Cell::{Count, Ratio, Text};
use crate::report::Report;

pub fn report(tables: &[Table]) -> Result<()> {
    let headings = [
        "table",
        "siltlog",
        "heatshrink",
        "times fewer",
        "CRC + COBS",
        "times fewer",
        "stack",
        "heatshrink's",
        "COBS's",
    ];
    let mut report = Report::new("Cortex-M4 instructions a row, and bytes of stack", &headings);
    let folder = tempfile::tempdir()?;
    for table in tables {
        let source = folder.path().join(format!("{}.rs", table.name));
        std::fs::write(&source, row_source(table)?)?;
        let replays = measure::replay(Some(&source), &table.postcard)?;
        let [ours, heatshrink, cobs] = ["siltlog", "heatshrink", "cobs"].map(|name| &replays[name]);
        table.check(&ours.output.clone().into())?;
        let a_row = |replay: &measure::Replay| {
            Count(replay.instructions.div_ceil(table.postcard.len() as u64))
        };
        let versus =
            |peer: &measure::Replay| Ratio(peer.instructions as f64 / ours.instructions as f64);
        let instructions =
            [a_row(ours), a_row(heatshrink), versus(heatshrink), a_row(cobs), versus(cobs)];
        report.row(
            &table.name,
            instructions
                .into_iter()
                .chain([ours, heatshrink, cobs].map(|replay| Count(replay.stack))),
        );
    }
    report.print_means();
    let push = measure::interrupt()?;
    println!(
        "\nA push of 16 bytes from an interrupt: {} instructions.",
        push.instructions.div_ceil(1000)
    );
    Ok(())
}

/// The struct that firmware would declare for the table.
pub fn row_source(table: &Table) -> Result<String> {
    let mut fields = String::new();
    for (index, column) in table.columns.iter().enumerate() {
        let ty = match column.ty.as_str() {
            "string" => "&'a str",
            "bytes" => "&'a [u8]",
            number => number,
        };
        let ty = if column.nullable { format!("Option<{ty}>") } else { ty.into() };
        writeln!(fields, "#[silt(rename = {:?})] field_{index}: {ty},", column.name)?;
    }
    let borrows =
        table.columns.iter().any(|column| matches!(column.ty.as_str(), "string" | "bytes"));
    let lifetime = if borrows { "<'a>" } else { "" };
    Ok(format!(
        "#[derive(siltlog_core::Record, serde::Serialize, serde::Deserialize)]\n\
         pub struct Sample{lifetime} {{ {fields} }}\n\
         pub type Row<'a> = Sample{lifetime};"
    ))
}

pub fn report_flash() -> Result<()> {
    let mut report =
        Report::new("Bytes of flash", &["program", "flash", "panic or formatting code"]);
    for (program, name) in [
        ("integers", "siltlog, integers"),
        ("all-types", "siltlog, every type of column"),
        ("heatshrink", "postcard + heatshrink"),
        ("cobs", "postcard + CRC + COBS"),
    ] {
        let footprint = measure::footprint(program)?;
        report.row(
            name,
            [
                Count(footprint.flash),
                Text(if footprint.unwanted.is_empty() { "no" } else { "yes" }.into()),
            ],
        );
    }
    Ok(())
}
