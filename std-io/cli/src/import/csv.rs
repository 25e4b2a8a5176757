//! A CSV file as rows of a schema. The schema's names show where the header and separator are.

use std::io::{BufReader, Chain, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use siltlog::core::schema::{LeafType, Shape};
use siltlog::{Tree, Value};

use super::cell::{CellParser, DecimalMark};
use super::records::{Record, Records};
use crate::binary::Binary;
use crate::terminal;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header must start within this many lines, and end within this many bytes.
const MAX_TITLE_LINES: u64 = 100;
const MAX_HEAD_LEN: u64 = 1 << 20;

type Input<R> = Chain<Cursor<Vec<u8>>, BufReader<DecodeReaderBytes<R, Vec<u8>>>>;

struct Column {
    field: Tree,
    /// Which cell of a record it is.
    cell: usize,
}

pub struct Table<R> {
    records: Records<Input<R>>,
    columns: Vec<Column>,
    /// The cells that no column reads, because the header has no name for them.
    unnamed: Vec<usize>,
    header_len: usize,
    parser: CellParser,
}

impl<R: Read> Table<R> {
    pub fn open(
        input: R,
        schema: &Tree,
        decimal: Option<DecimalMark>,
        binary: Binary,
    ) -> Result<Self> {
        let mut input = BufReader::with_capacity(64 << 10, super::decoded(input));
        let mut head = Vec::new();
        input.by_ref().take(MAX_HEAD_LEN).read_to_end(&mut head)?;
        ensure!(!head.is_empty(), "the file is empty");
        let (separator, line) = find_header(head.as_slice(), schema);

        let mut records = Records::new(Cursor::new(head).chain(input), separator);
        let mut header = Record::default();
        while records.read(&mut header)? && header.line < line {}
        let names = names(&header);
        records.skip_spaces =
            names.len() > 1 && header.cells().skip(1).all(|(cell, _)| cell.starts_with(b" "));
        let mut columns = Vec::new();
        for field in &schema.children {
            ensure!(
                matches!(field.shape, Shape::Leaf(_) | Shape::Enum(_)),
                "CSV cannot hold the column {:?}, which is {field}; import JSON Lines instead",
                field.name
            );
            let cell = position(&names, &field.name)
                .filter(|&cell| columns.iter().all(|other: &Column| other.cell != cell));
            let cell = cell.with_context(|| {
                format!("line {line}: the header has no column {:?}; it has {names:?}", field.name)
            })?;
            columns.push(Column { field: field.clone(), cell });
        }
        let unused =
            (0..names.len()).filter(|&cell| columns.iter().all(|column| column.cell != cell));
        let (unnamed, named): (Vec<_>, _) = unused.partition(|&cell| names[cell].is_empty());
        for name in named.into_iter().map(|cell| &names[cell]) {
            ensure!(
                schema.children.iter().all(|field| field.name != *name),
                "line {line}: the column {name:?} stands twice in the header"
            );
            terminal::note(format_args!(
                "the column {name:?} is not in the schema, and is left out"
            ));
        }
        Ok(Self {
            records,
            columns,
            unnamed,
            header_len: names.len(),
            parser: CellParser::new(separator, decimal, binary),
        })
    }

    /// Hands each row to `take`, and counts them.
    pub fn for_each_row(&mut self, mut take: impl FnMut(&[Value]) -> Result<()>) -> Result<u64> {
        let (mut record, mut rows) = (Record::default(), 0);
        let mut decoded = vec![Vec::new(); self.columns.len()];
        let least_cells = self.columns.iter().map(|column| column.cell + 1).max().unwrap_or(0);
        let may_be_empty = self.columns.iter().all(|column| {
            column.field.optional
                || matches!(column.field.shape, Shape::Leaf(LeafType::Text | LeafType::Bytes))
        });
        while self.records.read(&mut record)? {
            let (line, cells) = (record.line, record.cells().len());
            let blank = |(cell, _): (&[u8], bool)| cell.trim_ascii().is_empty();
            // An empty line is a row only where that is the one way to spell a null.
            if record.cells().all(blank) && !(may_be_empty && cells.max(1) >= self.header_len) {
                continue;
            }
            ensure!(
                cells.max(1) >= least_cells,
                "line {line} has {cells} cells, and the header has {}",
                self.header_len
            );
            let extra = self
                .unnamed
                .iter()
                .copied()
                .chain(self.header_len..cells)
                .find(|&cell| cell < cells && !blank(record.cell(cell)));
            if let Some(cell) = extra {
                bail!(
                    "line {line}: cell {} has a value but no heading; is a separator in the text not quoted?",
                    cell + 1
                );
            }

            let mut values = Vec::with_capacity(self.columns.len());
            for (column, decoded) in self.columns.iter().zip(&mut decoded) {
                let (cell, quoted) =
                    if cells == 0 { (&[][..], false) } else { record.cell(column.cell) };
                let value = self.parser.parse(cell, quoted, &column.field, decoded);
                values.push(
                    value
                        .with_context(|| format!("line {line}, column {:?}", column.field.name))?,
                );
            }
            take(&values).with_context(|| format!("line {line}"))?;
            rows += 1;
        }
        Ok(rows)
    }
}

fn names(record: &Record) -> Vec<String> {
    record.cells().map(|(cell, _)| String::from_utf8_lossy(cell).trim().to_owned()).collect()
}

/// Where a column is in a header: spelled exactly, or else in another letter case.
fn position(names: &[String], name: &str) -> Option<usize> {
    let name = name.trim();
    names
        .iter()
        .position(|other| other == name)
        .or_else(|| names.iter().position(|other| other.to_lowercase() == name.to_lowercase()))
}

/// The separator and line that give the most of the schema's names.
fn find_header(head: &[u8], schema: &Tree) -> (u8, u64) {
    let wanted: std::collections::HashSet<_> =
        schema.children.iter().map(|field| field.name.trim().to_lowercase()).collect();
    let mut best = (0, b',', 1);
    for separator in SEPARATORS {
        let (mut records, mut record) = (Records::new(head, separator), Record::default());
        while records.read(&mut record).unwrap_or(false)
            && record.line <= MAX_TITLE_LINES
            && best.0 < wanted.len()
        {
            let found =
                names(&record).iter().filter(|name| wanted.contains(&name.to_lowercase())).count();
            if found > best.0 {
                best = (found, separator, record.line);
            }
        }
    }
    (best.1, best.2)
}
