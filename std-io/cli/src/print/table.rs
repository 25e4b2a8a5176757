//! The rows of one stream as an aligned table.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::cells::{Cells, Flat, Heading, headings};
use crate::terminal::{self, printable};

/// A longer cell pushes its neighbours aside in its own row only.
const MAX_WIDTH: usize = 80;
const GAP: &str = "  ";
/// Stands for the columns that do not fit.
const MORE: &str = "…";

#[derive(Clone)]
pub struct Table {
    headings: Vec<Heading>,
    /// They only grow, as rows come.
    widths: Vec<usize>,
    /// How many columns are shown, once the header is.
    shown: Option<usize>,
}

/// The cells of each column, made safe to show. `widths` grow to hold them.
pub fn measure(columns: &[Flat], rows: usize, widths: &mut [usize]) -> Vec<Vec<String>> {
    let mut text = Vec::new();
    let mut cell = |column: &Flat, row| {
        text.clear();
        column.cell(row, &mut text);
        printable(&String::from_utf8_lossy(&text)).into_owned()
    };
    let columns = columns.iter().zip(widths).map(|(column, width)| {
        let cells: Vec<_> = (0..rows).map(|row| cell(column, row)).collect();
        *width = cells.iter().map(|cell| cell.width().min(MAX_WIDTH)).fold(*width, usize::max);
        cells
    });
    columns.collect()
}

/// Appends a cell and the gap after it.
pub fn pad(cell: &str, width: usize, to_the_right: bool, line: &mut String) {
    let padding = " ".repeat(width.saturating_sub(cell.width()));
    line.extend(if to_the_right { [&padding, cell, GAP] } else { [cell, &padding, GAP] });
}

impl Table {
    pub fn new(schema: &Schema) -> Self {
        let mut headings = headings(schema.fields());
        for heading in &mut headings {
            let unit = heading.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"));
            heading.name = printable(&format!("{}{unit}", heading.name)).into();
        }
        Self {
            widths: headings.iter().map(|heading| heading.name.width()).collect(),
            headings,
            shown: None,
        }
    }

    pub fn print(&mut self, batch: &RecordBatch, style: Style, out: &mut Vec<u8>) {
        let cells = Cells::of_batch(batch, style.spelling.binary);
        let columns = cells.flatten();
        let columns = measure(
            &columns[..self.shown.unwrap_or(columns.len())],
            batch.num_rows(),
            &mut self.widths,
        );
        if self.shown.is_none() {
            self.shown = Some(self.fit(style.width));
            let names = self.line(self.headings.iter().map(|heading| heading.name.as_str()));
            let rule = self.line(
                self.widths
                    .iter()
                    .map(|&width| if style.terminal { "─" } else { "-" }.repeat(width)),
            );
            out.extend_from_slice(
                format!("{}\n{}\n", console::style(names).bold(), console::style(rule).dim())
                    .as_bytes(),
            );
        }
        for row in 0..batch.num_rows() {
            out.extend_from_slice(self.line(columns.iter().map(|column| &column[row])).as_bytes());
            out.push(b'\n');
        }
    }

    /// How many columns fit. The last may run over if it is text, as that leaves the others aligned.
    fn fit(&self, room: Option<usize>) -> usize {
        let ends = self.widths.iter().scan(0, |end, width| {
            *end += width + GAP.len();
            Some(*end)
        });
        let Some(room) = room.filter(|room| ends.clone().last() > Some(room + GAP.len())) else {
            return self.widths.len();
        };
        let shown = ends.take_while(|&end| end < room).count().max(1);
        if self.headings[shown..]
            .iter()
            .enumerate()
            .all(|(index, heading)| index == 0 && !heading.numeric)
        {
            return self.widths.len();
        }
        terminal::note(format_args!(
            "{shown} of {} columns fit; choose some with --columns, or see all with --format table",
            self.widths.len()
        ));
        shown
    }

    fn line(&self, cells: impl Iterator<Item = impl AsRef<str>>) -> String {
        let (mut line, shown) = (String::new(), self.shown.unwrap_or(0));
        for ((cell, heading), &width) in cells.zip(&self.headings).zip(&self.widths).take(shown) {
            pad(cell.as_ref(), width, heading.numeric, &mut line);
        }
        line.push_str(if shown < self.widths.len() { MORE } else { "" });
        line.truncate(line.trim_end().len());
        line
    }
}
