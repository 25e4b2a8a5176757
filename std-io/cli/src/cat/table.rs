//! Rows as an aligned table.

use std::io::Write;

use anyhow::Result;

use unicode_width::UnicodeWidthStr;

use super::Rows;
use super::cells::{Cells, Heading, headings};
use crate::binary::Binary;
use crate::terminal::printable;

/// Widths are taken from this many rows at a time, so that memory stays bounded. They only grow.
const ROWS_AHEAD: usize = 4096;
/// A longer cell pushes its neighbours aside in its own row only.
const MAX_WIDTH: usize = 80;

struct Table {
    headings: Vec<Heading>,
    widths: Vec<usize>,
    /// The cells that have not been printed, row by row.
    pending: Vec<String>,
    started: bool,
}

pub fn write(rows: Rows, binary: Binary, label: Option<&str>, out: &mut impl Write) -> Result<()> {
    if let Some(label) = label {
        writeln!(out, "{}:", printable(label))?;
    }
    let headings = headings(rows.schema.fields());
    let title = |heading: &Heading| {
        heading
            .unit
            .as_ref()
            .map_or(heading.name.clone(), |unit| format!("{} ({unit})", heading.name))
    };
    let pending = headings.iter().map(|heading| printable(&title(heading)).into()).collect();
    let mut table = Table { widths: vec![0; headings.len()], headings, pending, started: false };
    let mut text = Vec::new();
    for batch in rows.batches {
        let batch = batch?;
        let cells = Cells::of_batch(&batch, binary);
        let columns = cells.flatten();
        for row in 0..batch.num_rows() {
            for column in &columns {
                text.clear();
                column.cell(row, &mut text);
                table.pending.push(printable(&String::from_utf8_lossy(&text)).into());
            }
            if table.pending.len() >= ROWS_AHEAD * columns.len() {
                table.flush(out)?;
            }
        }
    }
    table.flush(out)
}

impl Table {
    fn flush(&mut self, out: &mut impl Write) -> Result<()> {
        let columns = self.widths.len();
        for (index, cell) in self.pending.iter().enumerate() {
            self.widths[index % columns] =
                cell.width().min(MAX_WIDTH).max(self.widths[index % columns]);
        }
        for row in std::mem::take(&mut self.pending).chunks(columns) {
            self.line(row, out)?;
            if !std::mem::replace(&mut self.started, true) {
                self.line(
                    &self.widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>(),
                    out,
                )?;
            }
        }
        Ok(())
    }

    fn line(&self, cells: &[String], out: &mut impl Write) -> Result<()> {
        let mut line = String::new();
        for ((cell, heading), width) in cells.iter().zip(&self.headings).zip(&self.widths) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if heading.numeric {
                [&padding, cell, "  "]
            } else {
                [cell, &padding, "  "]
            });
        }
        Ok(writeln!(out, "{}", line.trim_end())?)
    }
}
