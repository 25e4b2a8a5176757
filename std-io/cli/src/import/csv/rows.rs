//! Which records are rows.

use anyhow::{Error, Result, anyhow};

use super::facts::is_value;
use super::layout::Layout;
use super::sheet::{Record, Sheet, trimmed};

/// How often something was found, and the line where it first was.
#[derive(Clone, Copy, Default)]
pub struct Count {
    pub times: u64,
    pub line: u64,
}

impl Count {
    pub fn add(&mut self, later: Self) {
        *self = Self {
            times: self.times + later.times,
            line: if self.times > 0 { self.line } else { later.line },
        };
    }

    pub fn at(&mut self, line: u64) {
        self.add(Self { times: 1, line });
    }
}

/// The records that the user should hear of.
#[derive(Clone, Copy, Default)]
pub struct Oddities {
    pub headers: Count,
    pub comments: Count,
    pub short: Count,
}

impl Oddities {
    pub fn add(&mut self, later: Self) {
        self.headers.add(later.headers);
        self.comments.add(later.comments);
        self.short.add(later.short);
    }
}

pub fn unheaded(line: u64, cell: usize) -> Error {
    anyhow!(
        "line {line}: cell {} has a value but no heading; is a separator in the text not quoted?",
        cell + 1
    )
}

impl Layout {
    /// Leaves only the rows in a sheet. With `keep_empty`, a record of nothing but separators is one.
    pub fn keep_rows(&self, sheet: &mut Sheet, keep_empty: bool) -> Result<Oddities> {
        let (mut oddities, mut records) = (Oddities::default(), std::mem::take(&mut sheet.records));
        let width = self.headings.len();
        let named = self
            .headings
            .iter()
            .rposition(|heading| !heading.written.is_empty())
            .map_or(width, |last| last + 1);
        let starts_with_digit = |text: &[u8]| matches!(text, [b'0'..=b'9' | b'-', ..]);
        let is_unlike_head = self
            .head
            .iter()
            .all(|words| !words.first().is_some_and(|word| starts_with_digit(word.as_bytes())));
        let mut stray = None;
        records.retain(|record| {
            let (line, cells) = (record.line, record.cells.len());
            // The usual row is let through at once.
            if cells == width
                && is_unlike_head
                && starts_with_digit(&sheet.cell(record, 0).word.to_le_bytes())
            {
                return true;
            }
            if sheet.is_blank(record) {
                return keep_empty && cells.max(1) >= width;
            } else if self.repeats_head(sheet, record) {
                oddities.headers.at(line);
                return false;
            } else if self.is_remark(trimmed(sheet.cell(record, 0).text), cells, named) {
                oddities.comments.at(line);
                return false;
            } else if cells < named {
                oddities.short.at(line);
            }
            stray = stray.or((width..cells)
                .find(|&cell| !trimmed(sheet.cell(record, cell).text).is_empty())
                .map(|cell| (line, cell)));
            true
        });
        sheet.records = records;
        stray.map_or(Ok(oddities), |(line, cell)| Err(unheaded(line, cell)))
    }

    /// A comment, a line such as `End of data`, or a spreadsheet's sum.
    fn is_remark(&self, first: &str, cells: usize, named: usize) -> bool {
        let is_sum = || {
            ["total", "sum", "average", "mean"]
                .iter()
                .any(|word| first.trim_end_matches([':', 's']).eq_ignore_ascii_case(word))
        };
        cells < named && first.starts_with('#')
            || self.starts_with_values && (cells == 1 && named > 1 && !is_value(first) || is_sum())
    }

    /// A logger that restarts writes its header again.
    fn repeats_head(&self, sheet: &Sheet, record: &Record) -> bool {
        self.head.iter().any(|words| sheet.words(record).eq(words))
    }
}
