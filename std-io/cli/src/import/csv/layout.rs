//! Where the table lies in a CSV file: its separator, its header, and what stands around that.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use super::Options;
use super::facts::{ANY_NUMBER, is_missing, is_value, ways_of};
use super::headings::{Heading, headings, is_unit, mended};
use super::records::Records;
use super::separator::{self, SEPARATORS};
use super::sheet::{Record, Sheet, trimmed};
use crate::import::numbers::short_integer;

/// The header must start within this many lines, and twice as many are looked at.
const MAX_TITLE_LINES: usize = 200;
/// Rows of units and the like, between the header and the values.
const MAX_SUBHEADERS: usize = 3;
/// So many rows of values in a title, such as `Serial,123`, do not hide a header below them.
const MAX_TITLE_ROWS: usize = 8;
/// The rows that show what each column holds.
const BODY_ROWS: usize = 32;

#[derive(Clone)]
pub struct Layout {
    pub separator: u8,
    pub skip_spaces: bool,
    pub headings: Vec<Heading>,
    pub header_line: Option<u64>,
    pub units_line: Option<u64>,
    pub first_line: u64,
    /// The lines before that which are neither names nor units.
    pub title: Vec<String>,
    /// Nothing but its place says that the header is one.
    pub is_header_guessed: bool,
    /// The first column has numbers, dates or the like.
    pub starts_with_values: bool,
    /// The cells of each line up to the rows.
    pub head: Vec<Vec<String>>,
    /// Some cells have no quotes, so `""` is not a null. And some numbers, so `"007"` is not one.
    pub has_bare_cells: bool,
    pub has_bare_numbers: bool,
}

/// The records at the start of a file, under one separator.
struct Head {
    separator: u8,
    sheet: Sheet,
}

impl Head {
    /// A line that cannot be parsed may be a title. If it is not, reading the rows will say so.
    fn cut(text: &str, separator: u8, skip_spaces: bool) -> Self {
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
    fn most_names(&self, wanted: &HashSet<String>) -> (usize, usize) {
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
    fn valued_columns(&self) -> Vec<bool> {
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

    fn is_row(&self, record: &Record, valued: &[bool]) -> bool {
        let (values, words) = self.in_valued(record, valued);
        words.is_empty() && 2 * values > valued.iter().filter(|&&valued| valued).count()
    }

    /// The record with the most names, among those that have words where later ones have values.
    fn find_header(&self, valued: &[bool]) -> Option<usize> {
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
    fn subheaders(&self, header: usize, valued: &[bool]) -> usize {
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

impl Layout {
    /// `text` is the start of the file. A schema's names show where the header and the separator are.
    pub fn find(text: &str, names: Option<&HashSet<String>>, options: &Options) -> Result<Self> {
        let end = text
            .match_indices(if text.contains('\n') { '\n' } else { '\r' })
            .nth(2 * MAX_TITLE_LINES)
            .map_or(text.len(), |end| end.0);
        let text = &text[..end];
        ensure!(!trimmed(text).is_empty(), "the file is empty");
        ensure!(
            !trimmed(text).lines().next().is_some_and(|line| line.contains(['\0', '\x03'])),
            "this is not text; save a spreadsheet as CSV, unpack an archive, or name the encoding with --encoding"
        );
        let separator = options.separator.unwrap_or_else(|| match names {
            Some(names) => {
                let mut scores = SEPARATORS.into_iter().map(|separator| {
                    (Head::cut(text, separator, false).most_names(names).1, separator)
                });
                let best = scores.try_fold((0, b','), |best, own| {
                    if own.0 >= names.len() {
                        Err(own)
                    } else {
                        Ok(if own.0 > best.0 { own } else { best })
                    }
                });
                best.unwrap_or_else(|complete| complete).1
            }
            None => separator::guess(text, options.decimal),
        });
        let layout = Self::of_head(text, Head::cut(text, separator, false), false, names, options)?;
        if layout.skip_spaces {
            Self::of_head(text, Head::cut(text, separator, true), true, names, options)
        } else {
            Ok(layout)
        }
    }

    fn of_head(
        text: &str,
        head: Head,
        skips_spaces: bool,
        names: Option<&HashSet<String>>,
        options: &Options,
    ) -> Result<Self> {
        let (sheet, valued) = (&head.sheet, head.valued_columns());
        let is_found = options.header.is_none() && names.is_none();
        let header = match (options.header, names) {
            (Some(0), _) => None,
            (Some(line), _) => {
                Some(sheet.records.iter().position(|record| record.line == line).with_context(
                    || format!("line {line} is empty, or not among the first {MAX_TITLE_LINES}"),
                )?)
            }
            (None, Some(names)) => Some(head.most_names(names).0),
            (None, None) => head.find_header(&valued),
        };
        let header = header.filter(|&header| header < sheet.records.len());
        let first = match header {
            Some(header) => header + 1 + head.subheaders(header, &valued),
            None => sheet
                .records
                .iter()
                .position(|record| 2 * record.cells.len() > valued.len())
                .unwrap_or(0),
        };
        let units = header.and_then(|header| {
            (header + 1..first)
                .find(|&index| sheet.words(&sheet.records[index]).any(is_unit))
                .or(Some(header + 1).filter(|&next| next < first))
        });
        let words = |index: Option<usize>| {
            index.map_or(Vec::new(), |index| sheet.words(&sheet.records[index]).collect())
        };
        let line = |index: Option<usize>| index.map(|index| sheet.records[index].line);
        let (names, rows) = (mended(words(header), head.separator), &sheet.records[first..]);
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let is_pair = |record: &Record| {
            record.cells.len() == 2 && sheet.words(record).all(|cell| short_integer(cell).is_some())
        };
        ensure!(
            !(header.is_none()
                && options.header.is_none()
                && options.separator.is_none()
                && head.separator == b','
                && first == 1
                && rows.iter().all(is_pair)),
            "the commas may part two columns or be decimal marks; say which with --separator , or --decimal comma"
        );
        let width = if header.is_some() {
            names.len()
        } else {
            rows.iter().map(|record| record.cells.len()).max().unwrap_or(0)
        };

        // A heading with a line break in it takes further lines.
        let last = first.checked_sub(1).map(|last| &sheet.records[last]);
        let first_line = last.map_or(1, |last| {
            last.line
                + 1
                + (0..last.cells.len())
                    .map(|cell| sheet.cell(last, cell).text.matches('\n').count() as u64)
                    .sum::<u64>()
        });
        let lines = text
            .split(if text.contains('\n') { '\n' } else { '\r' })
            .take(line(header).unwrap_or(first_line) as usize - 1);
        let above =
            lines.map(|text| trimmed(text).trim_end_matches(char::from(head.separator)).to_owned());
        let below = header
            .into_iter()
            .flat_map(|header| header + 1..first)
            .filter(|&index| Some(index) != units)
            .map(|index| words(Some(index)).join(","));
        let cells = |records| {
            Iterator::flat_map(<[Record]>::iter(records), |record| {
                (0..record.cells.len()).map(|cell| sheet.cell(record, cell))
            })
            .filter(|cell| !cell.quoted && !cell.text.is_empty())
        };
        let first_record = sheet.records.get(header.unwrap_or(first));
        Ok(Self {
            separator: head.separator,
            skip_spaces: skips_spaces
                || first_record.is_some_and(|record| {
                    record.cells.len() > 1
                        && (1..record.cells.len())
                            .all(|cell| sheet.cell(record, cell).text.starts_with(' '))
                }),
            headings: headings(&names, &words(units), width),
            header_line: line(header),
            units_line: line(units),
            first_line,
            title: above.chain(below).filter(|text| !text.is_empty()).collect(),
            is_header_guessed: is_found
                && (!valued.contains(&true) || names.iter().any(|name| is_value(name))),
            starts_with_values: valued.first() == Some(&true),
            head: sheet.records[..first]
                .iter()
                .filter(|record| valued.contains(&true) && !head.is_row(record, &valued))
                .map(|record| sheet.words(record).map(Into::into).collect())
                .collect(),
            has_bare_cells: cells(&sheet.records[header.unwrap_or(first)..]).next().is_some(),
            has_bare_numbers: cells(rows)
                .any(|cell| ways_of(trimmed(cell.text)).0 & ANY_NUMBER != 0),
        })
    }
}
