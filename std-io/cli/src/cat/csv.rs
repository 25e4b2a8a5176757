//! Rows as CSV.

use std::io::Write;

use anyhow::Result;

use super::Rows;
use super::cells::{Cells, Kind, headings};
use crate::binary::Binary;
use crate::terminal::printable;

#[derive(Clone, Copy)]
pub struct Style {
    pub guard_formulas: bool,
    pub terminal: bool,
}

pub fn write(rows: Rows, binary: Binary, style: Style, out: &mut impl Write) -> Result<()> {
    let mut line = Vec::new();
    for heading in headings(rows.schema.fields()) {
        let start = line.len();
        line.extend_from_slice(heading.name.as_bytes());
        style.finish_cell(Kind::Text, start, &mut line);
    }
    end_line(&mut line, out)?;
    for batch in rows.batches {
        let batch = batch?;
        let cells = Cells::of_batch(&batch, binary);
        let columns = cells.flatten();
        for row in 0..batch.num_rows() {
            for column in &columns {
                let start = line.len();
                let kind = column.cell(row, &mut line);
                style.finish_cell(kind, start, &mut line);
            }
            end_line(&mut line, out)?;
        }
    }
    Ok(())
}

fn end_line(line: &mut Vec<u8>, out: &mut impl Write) -> Result<()> {
    line.pop();
    line.push(b'\n');
    out.write_all(line)?;
    line.clear();
    Ok(())
}

impl Style {
    /// Guards and quotes the cell that `line` has from `start` on, and adds a comma.
    #[inline]
    fn finish_cell(self, kind: Kind, start: usize, line: &mut Vec<u8>) {
        let cell = &line[start..];
        // Quotes tell an empty value from a null.
        if kind == Kind::Text && self.needs_care(cell) || kind != Kind::Null && cell.is_empty() {
            let text = String::from_utf8_lossy(cell).into_owned();
            let guard = if self.is_formula(cell) { "'" } else { "" };
            let text = if self.terminal { printable(&text) } else { text.as_str().into() };
            line.truncate(start);
            line.extend_from_slice(format!("\"{guard}{}\"", text.replace('"', "\"\"")).as_bytes());
        }
        line.push(b',');
    }

    fn needs_care(self, cell: &[u8]) -> bool {
        let special = |&byte: &u8| {
            matches!(byte, b',' | b'"' | b'\n' | b'\r')
                || self.terminal && !(b' '..=b'~').contains(&byte)
        };
        cell.iter().any(special) || self.is_formula(cell)
    }

    fn is_formula(self, cell: &[u8]) -> bool {
        let signed_number = || cell[1..].iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
        self.guard_formulas
            && match cell.first() {
                Some(b'=' | b'@' | b'\t' | b'\r') => true,
                Some(b'+' | b'-') => !signed_number(),
                _ => false,
            }
    }
}
