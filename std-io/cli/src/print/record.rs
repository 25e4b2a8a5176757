//! The rows of a stream among others, for people: each line has the stream, and names its values.

use arrow_array::RecordBatch;
use unicode_width::UnicodeWidthStr;

use super::Style;
use super::cells::{Cells, unit};
use super::table::{measure, pad};
use crate::terminal::printable;

#[derive(Clone)]
pub struct Records {
    label: String,
    widths: Vec<usize>,
}

impl Records {
    pub fn new(stream: &str, width: usize) -> Self {
        let mut label = String::new();
        pad(&printable(stream), width, false, &mut label);
        Self { label: console::style(label).bold().to_string(), widths: Vec::new() }
    }

    pub fn print(&mut self, batch: &RecordBatch, style: Style, out: &mut Vec<u8>) {
        let (cells, fields) =
            (Cells::of_batch(batch, style.spelling.binary), batch.schema_ref().fields());
        self.widths.resize(fields.len(), 0);
        let columns = measure(&cells.whole_fields(), batch.num_rows(), &mut self.widths);
        let dim = |text: String| console::style(printable(&text)).dim().to_string();
        let around = fields.iter().map(|field| {
            let unit = unit(field).map_or(String::new(), |unit| format!(" {unit}"));
            (dim(format!("{}=", field.name())), " ".repeat(printable(&unit).width()), dim(unit))
        });
        let around: Vec<_> = around.collect();
        for row in 0..batch.num_rows() {
            let mut line = self.label.clone();
            for ((column, (name, no_unit, unit)), &width) in
                columns.iter().zip(&around).zip(&self.widths)
            {
                line.extend(
                    [name, &column[row], if column[row].is_empty() { no_unit } else { unit }]
                        .map(String::as_str),
                );
                pad("", width.saturating_sub(column[row].width()), false, &mut line);
            }
            out.extend_from_slice(line.trim_end().as_bytes());
            out.push(b'\n');
        }
    }
}
