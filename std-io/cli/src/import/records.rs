//! The records of a CSV file, with what a plain parser drops: quotes, blank lines and line numbers.

use std::io::BufRead;

use anyhow::{Result, ensure};
use csv_core::ReadFieldResult;

/// A stray quote can make the rest of a file one cell; stop before that takes all memory.
const MAX_RECORD_LEN: usize = 64 << 20;

#[derive(Default)]
pub struct Record {
    /// The line that it starts on, from 1.
    pub line: u64,
    bytes: Vec<u8>,
    /// Where each cell ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

impl Record {
    /// Each cell's bytes, and whether it was quoted. A blank line has no cells.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = (&[u8], bool)> + Clone {
        (0..self.ends.len()).map(|index| self.cell(index))
    }

    #[inline]
    pub fn cell(&self, index: usize) -> (&[u8], bool) {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].0);
        (&self.bytes[start..self.ends[index].0], self.ends[index].1)
    }
}

pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    /// The line that the next record starts on.
    line: u64,
    after_return: bool,
    /// Each separator is followed by a space, which is not part of the cell.
    pub skip_spaces: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, separator: u8) -> Self {
        Self {
            input,
            parser: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            line: 1,
            after_return: false,
            skip_spaces: false,
        }
    }

    /// Reads the next record, unless the file has ended.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        if self.after_return && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        record.ends.clear();
        record.line = self.line;
        self.line += 1;
        match self.input.fill_buf()?.first() {
            None => return Ok(false),
            Some(&end @ (b'\n' | b'\r')) => {
                self.after_return = end == b'\r';
                self.input.consume(1);
                return Ok(true);
            }
            Some(_) => {}
        }

        let (mut len, mut quoted, mut quotes, mut closed) = (0, None, 0, false);
        loop {
            let input = self.input.fill_buf()?;
            let is_quoted = *quoted.get_or_insert(input.starts_with(b"\""));
            let (result, read, written) = self.parser.read_field(input, &mut record.bytes[len..]);
            if is_quoted {
                let ends = matches!(result, ReadFieldResult::Field { .. });
                let last = input[..read.saturating_sub(ends.into())].trim_ascii_end().last();
                closed = last.map_or(closed, |&byte| byte == b'"');
                quotes += input[..read].iter().filter(|&&byte| byte == b'"').count();
                self.line +=
                    record.bytes[len..len + written].iter().filter(|&&byte| byte == b'\n').count()
                        as u64;
            }
            self.after_return = input[..read].ends_with(b"\r");
            self.input.consume(read);
            len += written;
            ensure!(
                len + record.ends.len() < MAX_RECORD_LEN,
                "line {}: the row is longer than {} MiB; is a quote left open?",
                record.line,
                MAX_RECORD_LEN >> 20
            );
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => record.bytes.resize(2 * len + 256, 0),
                ReadFieldResult::Field { record_end } => {
                    ensure!(quotes % 2 == 0, "line {}: a quote is never closed", record.line);
                    ensure!(
                        closed || !is_quoted,
                        "line {}: a quoted cell goes on after its closing quote; is a quote left open, or not doubled?",
                        record.line
                    );
                    record.ends.push((len, is_quoted));
                    quoted = None;
                    if record_end {
                        return Ok(true);
                    }
                    if self.skip_spaces && self.input.fill_buf()?.starts_with(b" ") {
                        self.input.consume(1);
                    }
                }
                ReadFieldResult::End => return Ok(false),
            }
        }
    }
}
