//! Some records of a CSV file, in memory.

use std::ops::Range;

use anyhow::{Result, anyhow};

/// Where a cell's text lies.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    /// With [`QUOTED`].
    pub end: u32,
}

pub const QUOTED: u32 = 1 << 31;

#[derive(Clone)]
pub struct Record {
    /// The line that it starts on, from 1.
    pub line: u64,
    /// Which of the sheet's spans are its cells. A blank line has none.
    pub cells: Range<u32>,
}

#[derive(Default)]
pub struct Sheet<T = String> {
    pub text: T,
    pub spans: Vec<Span>,
    pub records: Vec<Record>,
}

#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub quoted: bool,
    /// The eight bytes from its start on, whether they are its own or not.
    pub word: u64,
}

impl Sheet<Vec<u8>> {
    pub fn into_text(self) -> Result<Sheet> {
        let Self { mut text, spans, records } = self;
        text.extend_from_slice(&[b'\n'; size_of::<u64>()]);
        let text = String::from_utf8(text).map_err(|error| {
            let cell = spans.partition_point(|span| span.start as usize <= error.utf8_error().valid_up_to());
            let line = records.iter().find(|record| record.cells.end as usize >= cell).map_or(1, |record| record.line);
            anyhow!("line {line} is not UTF-8, though the text before it is; name the file's encoding with --encoding")
        })?;
        Ok(Sheet { text, spans, records })
    }
}

impl Sheet {
    /// A cell that the record lacks is empty.
    #[inline(always)]
    pub fn cell(&self, record: &Record, index: usize) -> Cell<'_> {
        if index >= record.cells.len() {
            return Cell::default();
        }
        let Span { start, end } = self.spans[record.cells.start as usize + index];
        let word = self.text.as_bytes()[start as usize..]
            .first_chunk()
            .map_or(0, |&bytes| u64::from_le_bytes(bytes));
        Cell {
            word,
            text: &self.text[start as usize..(end & !QUOTED) as usize],
            quoted: end >= QUOTED,
        }
    }

    /// The cells of a record, without the spaces around them.
    pub fn words<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a str> + Clone {
        (0..record.cells.len()).map(|index| trimmed(self.cell(record, index).text))
    }

    #[inline]
    pub fn is_blank(&self, record: &Record) -> bool {
        self.words(record).all(str::is_empty)
    }
}

/// Without spaces, and without the zeros and end-of-file marks that loggers leave on a card.
#[inline]
pub fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => text,
        _ => text
            .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{feff}')),
    }
}
