//! Rows as CSV.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::Style;
use super::cells::{Cells, Kind, headings};
use crate::terminal::printable;

const QUOTE: u8 = 1;
/// Of cells or of lines, in any dialect that a spreadsheet may take the file for.
const SEPARATOR: u8 = 2;
const DIGIT: u8 = 4;
const NOT_PRINTABLE: u8 = 8;

const CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'"' => QUOTE,
            b',' | b';' => SEPARATOR,
            b'\t' | b'\n' | b'\r' => SEPARATOR | NOT_PRINTABLE,
            b'0'..=b'9' | b'.' | b'-' | b'+' => DIGIT,
            b' '..=b'~' => 0,
            _ => NOT_PRINTABLE,
        };
        byte += 1;
    }
    classes
};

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
    let (any, all) = cell.iter().fold((0, u8::MAX), |(any, all), &byte| {
        (any | CLASSES[usize::from(byte)], all & CLASSES[usize::from(byte)])
    });
    let is_guarded = !style.spelling.verbatim && is_formula(cell);
    let is_escaped = style.terminal && any & NOT_PRINTABLE != 0;
    // Quotes tell an empty value from a null and digits from a number, and keep spaces at the edges.
    if any & (QUOTE | SEPARATOR) == 0
        && all & DIGIT == 0
        && !is_guarded
        && !is_escaped
        && cell.trim_ascii().len() == cell.len()
    {
        return;
    }
    if any & QUOTE != 0 || is_escaped {
        let text = String::from_utf8_lossy(cell).replace('"', "\"\"");
        out.truncate(start);
        out.extend_from_slice(
            if is_escaped { printable(&text) } else { text.as_str().into() }.as_bytes(),
        );
    }
    out.insert(start, b'"');
    if is_guarded {
        out.insert(start + 1, b'\'');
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
