//! Rows as CSV.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::Style;
use super::cells::{Cells, Kind, headings};
use crate::terminal::printable;

pub fn header(schema: &Schema, style: Style) -> Vec<u8> {
    let mut line = Vec::new();
    for heading in headings(schema.fields()) {
        let start = line.len();
        line.extend_from_slice(heading.name.as_bytes());
        finish_text(style, start, &mut line);
        line.push(b',');
    }
    line.pop();
    line.push(b'\n');
    line
}

pub fn print(batch: &RecordBatch, style: Style, out: &mut Vec<u8>) {
    let cells = Cells::of_batch(batch, style.spelling.binary);
    let columns = cells.flatten();
    for row in 0..batch.num_rows() {
        for column in &columns {
            let start = out.len();
            if column.cell(row, out) == Kind::Text {
                finish_text(style, start, out);
            }
            out.push(b',');
        }
        out.pop_if(|_| !columns.is_empty());
        out.push(b'\n');
    }
}

/// Guards and quotes the text that `out` has from `start` on, if it needs that.
fn finish_text(style: Style, start: usize, out: &mut Vec<u8>) {
    let cell = &out[start..];
    let is_special = |byte: u8| {
        matches!(byte, b',' | b';' | b'\t' | b'"' | b'\n' | b'\r')
            | (style.terminal & !(b' '..=b'~').contains(&byte))
    };
    let is_guarded = !style.spelling.verbatim && is_formula(cell);
    // Quotes tell an empty value from a null and digits from a number, and keep spaces at the edges.
    let is_plain = !is_guarded
        && !cell.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+'))
        && cell.trim_ascii().len() == cell.len()
        && !cell.iter().fold(false, |any, &byte| any | is_special(byte));
    if is_plain {
        return;
    }
    let mut text = out.split_off(start);
    if style.terminal {
        text = printable(&String::from_utf8_lossy(&text)).as_bytes().into();
    }
    out.extend_from_slice(if is_guarded { b"\"'" } else { b"\"" });
    for part in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(part);
        out.extend(part.last().filter(|&&byte| byte == b'"'));
    }
    out.push(b'"');
}

/// Whether a spreadsheet would run the text. Text that only looks guarded counts too, so that
/// importing can take exactly one guard off.
pub fn is_formula(cell: &[u8]) -> bool {
    let text = &cell[cell.iter().take_while(|byte| matches!(byte, b'\'' | b' ')).count()..];
    match text {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => !rest.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'),
        _ => false,
    }
}
