//! Which records are rows.

use anyhow::{Result, bail};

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

impl Layout {
    /// Leaves only the rows in a sheet. With `keep_empty`, a record of nothing but separators is one.
    pub fn keep_rows(&self, sheet: &mut Sheet, keep_empty: bool) -> Result<Oddities> {
        let (mut oddities, mut rows) =
            (Oddities::default(), Vec::with_capacity(sheet.records.len()));
        let width = self.headings.len();
        let named = self
            .headings
            .iter()
            .rposition(|heading| !heading.written.is_empty())
            .map_or(width, |last| last + 1);
        for record in &sheet.records {
            let (line, cells, first) =
                (record.line, record.cells.len(), sheet.cell(record, 0).text);
            // The usual row is let through at once.
            if cells == width
                && first.starts_with(|c: char| c.is_ascii_digit())
                && !self.headings[0].written.starts_with(|c: char| c.is_ascii_digit())
            {
            } else if sheet.is_blank(record) {
                if !keep_empty || cells.max(1) < width {
                    continue;
                }
            } else if self.repeats_head(sheet, record) {
                oddities.headers.at(line);
                continue;
            } else if self.is_remark(trimmed(first), cells, named) {
                oddities.comments.at(line);
                continue;
            } else if cells < named {
                oddities.short.at(line);
            } else if let Some(extra) =
                sheet.words(record).skip(width).position(|cell| !cell.is_empty())
            {
                bail!(
                    "line {line}: cell {} has a value but no heading; is a separator in the text not quoted?",
                    width + extra + 1
                );
            }
            rows.push(record.clone());
        }
        sheet.records = rows;
        Ok(oddities)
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
