//! Where the table lies in a CSV file: its separator, its header, and what stands around that.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::Options;
use super::facts::{ANY_NUMBER, is_value, ways_of};
use super::head::{Head, MAX_TITLE_LINES};
use super::headings::{Heading, headings, is_unit, mended};
use super::separator::{self, SEPARATORS};
use super::sheet::{Record, trimmed};
use crate::import::numbers::short_integer;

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
