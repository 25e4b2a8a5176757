//! Cutting a CSV file into records, with what a plain parser drops: quotes, blank lines and line numbers.

use std::io::BufRead;

use anyhow::{Result, ensure};
use csv_core::ReadFieldResult;

use super::sheet::{QUOTED, Record, Sheet, Span};

/// A stray quote can make the rest of a file one cell; stop before that takes all memory.
const MAX_RECORD_LEN: usize = 64 << 20;
/// A sheet ends with the first record past this length, so that it stays in the cache.
const SHEET_LEN: usize = 256 << 10;

type Draft = Sheet<Vec<u8>>;

pub struct Records<R> {
    input: R,
    separator: u8,
    parser: csv_core::Reader,
    /// The line that the next record starts on.
    line: u64,
    after_return: bool,
    /// Each separator is followed by a space, which is not part of the cell.
    skip_spaces: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, separator: u8, skip_spaces: bool) -> Self {
        Self {
            input,
            separator,
            parser: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            line: 1,
            after_return: false,
            skip_spaces,
        }
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Passes over the lines before this one, whatever quotes they have.
    pub fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line && self.start_line()? {
            let input = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', input);
            (self.line, self.after_return) =
                (self.line + u64::from(end.is_some()), end.is_some_and(|end| input[end] == b'\r'));
            let len = end.map_or(input.len(), |end| end + 1);
            self.input.consume(len);
        }
        Ok(())
    }

    /// The next records, unless the file has ended.
    pub fn next_sheet(&mut self) -> Result<Option<Draft>> {
        let mut sheet = Draft {
            text: Vec::with_capacity(SHEET_LEN + SHEET_LEN / 2),
            spans: Vec::with_capacity(SHEET_LEN / 2),
            records: Vec::new(),
        };
        while sheet.text.len() < SHEET_LEN && self.read(&mut sheet)? {}
        Ok(Some(sheet).filter(|sheet| !sheet.records.is_empty()))
    }

    /// Adds one or more records, unless the file has ended.
    pub fn read(&mut self, sheet: &mut Draft) -> Result<bool> {
        if !self.start_line()? {
            return Ok(false);
        }
        let input = self.input.fill_buf()?;
        let unquoted = &input[..memchr::memchr(b'"', input).unwrap_or(input.len())];
        let Some(last) = memchr::memrchr2(b'\n', b'\r', unquoted) else {
            return self.parse_record(sheet);
        };
        let start = sheet.text.len();
        sheet.text.extend_from_slice(&unquoted[..=last]);
        self.after_return = unquoted[last] == b'\r';
        self.input.consume(last + 1);
        self.split_lines(sheet, start);
        Ok(true)
    }

    /// Leaves the last line's end behind, and says whether there is more.
    fn start_line(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.after_return) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        Ok(!self.input.fill_buf()?.is_empty())
    }

    /// Whole lines with no quote need no parser, which would take most of an import's time.
    fn split_lines(&mut self, sheet: &mut Draft, from: usize) {
        let (text, mut start, mut first) = (&sheet.text[..], from, sheet.spans.len());
        for (index, block) in text[from..].chunks(64).enumerate() {
            let mut marks = find_marks(block, self.separator);
            while marks != 0 {
                let end = from + 64 * index + marks.trailing_zeros() as usize;
                marks &= marks - 1;
                let span = Span { start: start as u32, end: end as u32 };
                start = end + 1;
                if text[end] == self.separator {
                    sheet.spans.push(span);
                    start += usize::from(
                        self.skip_spaces && text[start] == b' ' && self.separator != b' ',
                    );
                } else if text[end] == b'\r' || end == from || text[end - 1] != b'\r' {
                    sheet.spans.extend(
                        Some(span)
                            .filter(|span| span.start < span.end || sheet.spans.len() > first),
                    );
                    self.end_record(&mut sheet.spans, &mut sheet.records, first, self.line);
                    first = sheet.spans.len();
                }
            }
        }
    }

    #[inline]
    fn end_record(
        &mut self,
        spans: &mut Vec<Span>,
        records: &mut Vec<Record>,
        first: usize,
        line: u64,
    ) {
        // Columns that are aligned with spaces have as many between them as it takes.
        if self.separator == b' ' {
            spans.extract_if(first.., |span| span.start == span.end).for_each(drop);
        }
        records.push(Record { line, cells: first as u32..spans.len() as u32 });
        self.line += 1;
    }

    fn parse_record(&mut self, sheet: &mut Draft) -> Result<bool> {
        let (line, first, record_start) = (self.line, sheet.spans.len(), sheet.text.len());
        let (mut start, mut len, mut quoted, mut quotes, mut closed) =
            (record_start, record_start, None, 0, false);
        let result = loop {
            let input = self.input.fill_buf()?;
            let is_quoted = *quoted.get_or_insert(input.starts_with(b"\""));
            let (result, read, written) = self.parser.read_field(input, &mut sheet.text[len..]);
            if is_quoted {
                let ends = matches!(result, ReadFieldResult::Field { .. });
                let last = input[..read.saturating_sub(ends.into())].trim_ascii_end().last();
                closed = last.map_or(closed, |&byte| byte == b'"');
                quotes += input[..read].iter().filter(|&&byte| byte == b'"').count();
                self.line +=
                    sheet.text[len..len + written].iter().filter(|&&byte| byte == b'\n').count()
                        as u64;
            }
            self.after_return = input[..read].ends_with(b"\r");
            self.input.consume(read);
            len += written;
            ensure!(
                len - record_start + sheet.spans.len() - first < MAX_RECORD_LEN,
                "line {line}: the row is longer than {} MiB; is a quote left open?",
                MAX_RECORD_LEN >> 20
            );
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => sheet.text.resize(2 * len - record_start + 256, 0),
                ReadFieldResult::Field { record_end } => {
                    ensure!(quotes % 2 == 0, "line {line}: a quote is never closed");
                    ensure!(
                        closed || !is_quoted,
                        "line {line}: a quoted cell goes on after its closing quote; is a quote left open, or not doubled?"
                    );
                    sheet.spans.push(Span {
                        start: start as u32,
                        end: len as u32 | if is_quoted { QUOTED } else { 0 },
                    });
                    // A byte between cells keeps two halves of a character from passing as text.
                    match sheet.text.get_mut(len) {
                        Some(byte) => *byte = b',',
                        None => sheet.text.push(b','),
                    }
                    (start, len, quoted) = (len + 1, len + 1, None);
                    if record_end {
                        self.end_record(&mut sheet.spans, &mut sheet.records, first, line);
                        break true;
                    }
                    if self.skip_spaces && self.input.fill_buf()?.starts_with(b" ") {
                        self.input.consume(1);
                    }
                }
                ReadFieldResult::End => break false,
            }
        };
        sheet.text.truncate(len);
        Ok(result)
    }
}

/// A bit for each separator and line end among up to 64 bytes.
#[inline(always)]
fn find_marks(block: &[u8], separator: u8) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == separator) | (byte == b'\n') | (byte == b'\r'));
    }
    // The product gathers the low bit of each byte in the highest.
    let octets = flags
        .as_chunks()
        .0
        .iter()
        .map(|&octet| u64::from_le_bytes(octet).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    octets.enumerate().fold(0, |marks, (index, bits)| marks | bits << (8 * index))
}
