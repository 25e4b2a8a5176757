//! Telling a header from the title above it and the rows below.

use std::collections::{HashMap, HashSet};

use super::facts::{is_missing, is_value};
use super::headings::{headings, is_unit};
use super::records::Records;
use super::sheet::{Record, Sheet, trimmed};

/// The header must start within this many lines, and twice as many are looked at.
pub const MAX_TITLE_LINES: usize = 200;
/// Rows of units and the like, between the header and the values.
const MAX_SUBHEADERS: usize = 3;
/// So many rows of values in a title, such as `Serial,123`, do not hide a header below them.
const MAX_TITLE_ROWS: usize = 8;
/// The rows that show what each column holds.
const BODY_ROWS: usize = 32;

/// The records at the start of a file, under one separator.
pub struct Head {
    pub separator: u8,
    pub sheet: Sheet,
}

impl Head {
    /// A line that cannot be parsed may be a title. If it is not, reading the rows will say so.
    pub fn cut(text: &str, separator: u8, skip_spaces: bool) -> Self {
        let (mut sheet, mut next) = (Sheet::<Vec<u8>>::default(), Some(1));
        while let Some(line) = next.take().filter(|&line| line <= MAX_TITLE_LINES as u64) {
            let mut records = Records::new(text.as_bytes(), separator, skip_spaces);
            let mut read = records.skip_to(line).map(|()| true);
            while let Ok(true) = read {
                next = Some(records.line() + 1);
                read = records.read(&mut sheet);
            }
            next = next.filter(|_| read.is_err());
        }
        let mut sheet = sheet.into_text().unwrap_or_default();
        sheet.records =
            sheet.records.iter().filter(|record| !sheet.is_blank(record)).cloned().collect();
        Self { separator, sheet }
    }

    /// The record that has the most of these names, and how many it has.
    pub fn most_names(&self, wanted: &HashSet<String>) -> (usize, usize) {
        let found = |record| {
            let words: Vec<_> = self.sheet.words(record).collect();
            headings(&words, &[], words.len())
                .iter()
                .filter(|heading| {
                    [&heading.written, &heading.name]
                        .iter()
                        .any(|name| wanted.contains(&name.to_lowercase()))
                })
                .count()
        };
        let mut best = (0, 0);
        for (index, record) in self.sheet.records.iter().enumerate().take(MAX_TITLE_LINES) {
            best = std::cmp::max_by_key((index, found(record)), best, |best| best.1);
            if best.1 >= wanted.len() {
                break;
            }
        }
        best
    }

    /// For each column of the rows at the end, whether it is mostly numbers, dates and the like.
    pub fn valued_columns(&self) -> Vec<bool> {
        let records = &self.sheet.records;
        let body = &records[(records.len() / 2).max(records.len().saturating_sub(BODY_ROWS))..];
        let mut widths = HashMap::<_, usize>::new();
        body.iter().for_each(|record| *widths.entry(record.cells.len()).or_default() += 1);
        let width = widths
            .into_iter()
            .max_by_key(|&(width, count)| (count, width))
            .map_or(0, |most| most.0);
        let is_valued = |column| {
            let cells = body
                .iter()
                .filter(|record| 2 * record.cells.len() > width)
                .map(|record| trimmed(self.sheet.cell(record, column).text))
                .filter(|cell| !cell.is_empty() && !is_missing(cell));
            let (values, others) = cells.fold((0, 0), |(values, others), cell| {
                if is_value(cell) { (values + 1, others) } else { (values, others + 1) }
            });
            values > 0 && values >= others
        };
        (0..width).map(is_valued).collect()
    }

    /// What a record has in those columns: how many values, and its other words.
    fn in_valued<'a>(&'a self, record: &'a Record, valued: &[bool]) -> (usize, Vec<&'a str>) {
        let cells = self
            .sheet
            .words(record)
            .zip(valued)
            .filter(|&(cell, &valued)| valued && !cell.is_empty() && !is_missing(cell));
        let (values, words): (Vec<_>, _) =
            cells.map(|cell| cell.0).partition(|cell| is_value(cell));
        (values.len(), words)
    }

    pub fn is_row(&self, record: &Record, valued: &[bool]) -> bool {
        let (values, words) = self.in_valued(record, valued);
        words.is_empty() && 2 * values > valued.iter().filter(|&&valued| valued).count()
    }

    /// The record with the most names, among those that have words where later ones have values.
    pub fn find_header(&self, valued: &[bool]) -> Option<usize> {
        let records = self.sheet.records.iter().take(MAX_TITLE_LINES);
        let filled = |record| self.sheet.words(record).filter(|cell| !cell.is_empty());
        if !valued.contains(&true) {
            return records
                .into_iter()
                .position(|record| 2 * filled(record).count() > valued.len());
        }
        let (mut best, mut rows_of_values) = (None, 0);
        for (index, record) in records.enumerate() {
            let (values, words) = self.in_valued(record, valued);
            let is_wide = 2 * record.cells.len() > valued.len();
            rows_of_values = if is_wide && values > words.len() { rows_of_values + 1 } else { 0 };
            let has_header = best.is_some_and(|(_, index): (_, usize)| {
                2 * filled(&self.sheet.records[index]).count() > valued.len()
            });
            if rows_of_values > MAX_TITLE_ROWS || has_header && self.is_row(record, valued) {
                break;
            }
            // The first line may have numbers for names, as `time,400,500` has, or no name for an index.
            let is_likely = match (index, values) {
                (0, 0) => true,
                (0, _) => !words.is_empty() && !is_value(trimmed(self.sheet.cell(record, 0).text)),
                _ => words.len() > values,
            };
            if is_wide && is_likely {
                best = best.max(Some((
                    filled(record)
                        .filter(|cell| !is_unit(cell) && !is_value(cell))
                        .collect::<HashSet<_>>()
                        .len(),
                    index,
                )));
            }
        }
        // The same names again are those of a logger that has restarted.
        let best = &self.sheet.records[best?.1];
        self.sheet
            .records
            .iter()
            .position(|record| self.sheet.words(record).eq(self.sheet.words(best)))
    }

    /// How many records after the header only tell more about the columns.
    pub fn subheaders(&self, header: usize, valued: &[bool]) -> usize {
        let records = self.sheet.records.iter().skip(header + 1).take(MAX_SUBHEADERS).enumerate();
        let is_subheader = |&(index, record): &(usize, &Record)| {
            let (values, words) = self.in_valued(record, valued);
            let has_text = self
                .sheet
                .words(record)
                .zip(valued)
                .any(|(cell, valued)| !valued && !cell.is_empty());
            let is_rule =
                self.sheet.words(record).all(|cell| cell.bytes().all(|byte| b"-=".contains(&byte)));
            values == 0
                && (is_rule
                    || words.iter().any(|word| is_unit(word))
                    || words.len() > usize::from(index == 0) && (index > 0 || !has_text))
        };
        records.take_while(is_subheader).count()
    }
}
