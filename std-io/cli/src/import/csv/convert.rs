//! The rows of a sheet as a record batch, a column at a time.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::builder::{BinaryBuilder, StringBuilder};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, RecordBatch, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use siltlog::Value;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::{LeafType, Shape};

use super::facts::{Facts, is_missing, is_quoted_code};
use super::layout::Layout;
use super::nest::nest;
use super::plan::{Column, Plan};
use super::rows::{Count, unheaded};
use super::sheet::{Cell, Record, Sheet, trimmed};
use crate::import::cell::{Temporal, decimal_places};
use crate::import::numbers::{float, short_integer_in};
use crate::print::is_formula;

pub struct Converter<'a> {
    pub layout: &'a Layout,
    pub plan: &'a Plan,
    /// If the types were found in only some rows: what those showed, which the others must bear out.
    pub assumed: Option<&'a [Facts]>,
    pub has_schema: bool,
    pub verbatim: bool,
}

impl Converter<'_> {
    /// `missing` counts, for each column, the words that stand for a null.
    pub fn batch(&self, sheet: &Sheet, missing: &mut [Count]) -> Result<RecordBatch> {
        for &cell in &self.plan.unnamed {
            if let Some(record) = sheet
                .records
                .iter()
                .find(|record| !trimmed(sheet.cell(record, cell).text).is_empty())
            {
                return Err(unheaded(record.line, cell));
            }
        }
        let leaves = self
            .plan
            .columns
            .iter()
            .zip(missing)
            .map(|(column, missing)| Conversion { of: self, sheet, column, missing }.array());
        let rows =
            nest(&self.plan.tree, &mut leaves.collect::<Result<Vec<_>>>()?.into_iter(), sheet)?;
        Ok(rows.as_any().downcast_ref::<StructArray>().expect("a schema is a struct").into())
    }
}

/// One column of one sheet.
struct Conversion<'a> {
    of: &'a Converter<'a>,
    sheet: &'a Sheet,
    column: &'a Column,
    missing: &'a mut Count,
}

impl Conversion<'_> {
    fn array(mut self) -> Result<ArrayRef> {
        let (field, mark) = (&self.column.field, self.column.parser.mark);
        let ty = match field.shape.stored_as().expect("it is a leaf") {
            LeafType::Number(ty) if field.shape != Shape::Blob => ty,
            LeafType::Text => return self.text(),
            _ => return self.bytes(),
        };
        let (temporal, parser) = (Temporal::of(field), &self.column.parser);
        let facts = self.of.assumed.map(|facts| &facts[self.column.cell]);
        // These take the cells that cannot change what the column is read as, and so need no second look.
        let is_plain = matches!(field.shape, Shape::Leaf(_))
            && field.attributes.wraps.is_none()
            && temporal.is_none()
            && decimal_places(field).is_none();
        let (takes_codes, knows_mark) = (self.of.has_schema, facts.is_none_or(Facts::knows_mark));
        let short = |Cell { text, word, .. }: Cell| {
            short_integer_in(text, word)
                .filter(|_| takes_codes | (word as u8 != b'0') | (text.len() == 1))
        };
        let date = |text: &str| {
            temporal
                .filter(|_| {
                    self.column.date_cell.is_none()
                        && facts.is_none_or(|facts| facts.foresees_date(text))
                })
                .and_then(|temporal| parser.ticks(text, temporal))
        };
        let is_real = |cell: Cell| {
            knows_mark
                && (takes_codes || cell.text.bytes().any(|byte| matches!(byte, b'.' | b',' | b'N')))
                || cell.text.len() < 16 && short(cell).is_some()
        };
        macro_rules! numbers {
            ($type:ty, $variant:ident, $quick:expr) => {{
                let (values, nulls) = self.numbers($quick, |value| {
                    if let Value::$variant(value) = value { Some(value) } else { None }
                })?;
                Arc::new(PrimitiveArray::<$type>::new(values.into(), nulls))
            }};
            ($type:ty, $variant:ident) => {
                match is_plain {
                    true => numbers!($type, $variant, |cell| short(cell)?.try_into().ok()),
                    false => numbers!($type, $variant, |cell| date(cell.text)?.try_into().ok()),
                }
            };
        }
        Ok(match ty {
            NumberType::Bool => {
                let (values, nulls) = self.numbers(
                    |Cell { text, .. }| matches!(text, "true" | "false").then(|| text == "true"),
                    |value| Some(value == Value::Bool(true)),
                )?;
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            NumberType::U8 => numbers!(UInt8Type, U8),
            NumberType::I8 => numbers!(Int8Type, I8),
            NumberType::U16 => numbers!(UInt16Type, U16),
            NumberType::I16 => numbers!(Int16Type, I16),
            NumberType::U32 => numbers!(UInt32Type, U32),
            NumberType::I32 => numbers!(Int32Type, I32),
            NumberType::U64 => numbers!(UInt64Type, U64),
            NumberType::I64 => numbers!(Int64Type, I64),
            NumberType::F32 => {
                numbers!(Float32Type, F32, |cell| float(cell.text, mark).filter(|_| is_real(cell)))
            }
            NumberType::F64 => {
                numbers!(Float64Type, F64, |cell| float(cell.text, mark).filter(|_| is_real(cell)))
            }
        })
    }

    #[inline(never)]
    fn numbers<T: Clone + Default>(
        &mut self,
        quick: impl Fn(Cell) -> Option<T>,
        unwrap: impl Fn(Value) -> Option<T>,
    ) -> Result<(Vec<T>, Option<NullBuffer>)> {
        let (sheet, column) = (self.sheet, self.column);
        let rows = sheet.records.len();
        let (mut values, mut present) = (vec![T::default(); rows], vec![0u64; rows.div_ceil(64)]);
        let minds_quotes = !self.of.has_schema && self.of.layout.has_bare_numbers;
        let mut facts = self.of.assumed.map(|facts| facts[column.cell].clone());
        for (row, (record, place)) in sheet.records.iter().zip(&mut values).enumerate() {
            let cell = sheet.cell(record, column.cell);
            let value = match () {
                _ if cell.text.is_empty() && column.field.optional => continue,
                _ if !(cell.quoted && minds_quotes)
                    && let Some(value) = quick(cell) =>
                {
                    Some(value)
                }
                _ => self
                    .number(record, facts.as_mut())
                    .with_context(|| self.place(record))?
                    .and_then(&unwrap),
            };
            if let Some(value) = value {
                *place = value;
                present[row / 64] |= (1u64 << (row % 64)).to_le();
            }
        }
        Ok((
            values,
            Some(NullBuffer::new(BooleanBuffer::new(present.into(), 0, rows)))
                .filter(|nulls| nulls.null_count() > 0),
        ))
    }

    #[inline(never)]
    fn number(
        &mut self,
        record: &Record,
        facts: Option<&mut Facts>,
    ) -> Result<Option<Value<'static>>> {
        let cell = self.sheet.cell(record, self.column.cell);
        let (Column { field, parser, date_cell, .. }, text) = (self.column, trimmed(cell.text));
        if let Some(facts) = facts {
            self.bear_out(facts, cell)?;
        }
        if text.is_empty() {
            return self.null(record).map(|()| None);
        }
        let parsed = match date_cell {
            Some(date) => parser
                .number(&format!("{} {text}", trimmed(self.sheet.cell(record, *date).text)), field),
            None => parser.number(self.unguarded(text), field),
        };
        match parsed {
            Err(_) if field.optional && is_missing(text) => {
                self.missing.at(record.line);
                Ok(None)
            }
            Ok(Value::Tick(reading)) => Ok(Some(Value::U64(reading))),
            parsed => parsed.map(Some),
        }
    }

    /// Fails if a cell would have changed what its column is read as.
    fn bear_out(&self, facts: &mut Facts, cell: Cell) -> Result<()> {
        let gist = |facts: &Facts| {
            (
                facts.ways,
                facts.decimals.div_ceil(3),
                facts.first_value.is_some(),
                facts.doubtful.is_some(),
            )
        };
        let (before, layout) = (gist(facts), self.of.layout);
        facts.add(
            0,
            cell.text,
            !self.of.has_schema
                && layout.has_bare_numbers
                && is_quoted_code(cell, layout.separator),
        );
        ensure!(gist(facts) == before, "the cell is unlike those before it");
        Ok(())
    }

    fn null(&self, record: &Record) -> Result<()> {
        let (cells, width) = (record.cells.len(), self.of.layout.headings.len());
        match () {
            _ if self.column.field.optional => Ok(()),
            _ if self.column.cell >= cells.max(1) => {
                bail!("the line has {cells} cells, and the header has {width}")
            }
            _ => bail!("the cell is empty, and the column is not nullable"),
        }
    }

    /// Without the `'` that keeps a spreadsheet from running it.
    #[inline]
    fn unguarded<'a>(&self, text: &'a str) -> &'a str {
        text.strip_prefix('\'')
            .filter(|formula| !self.of.verbatim && is_formula(formula.as_bytes()))
            .unwrap_or(text)
    }

    fn place(&self, record: &Record) -> String {
        format!("line {}, column {:?}", record.line, self.column.field.name)
    }

    /// Hands `take` the text of each cell, unless it is null.
    #[inline(always)]
    fn strings(&self, mut take: impl FnMut(Option<&str>) -> Result<()>) -> Result<()> {
        let (column, has_schema) = (self.column, self.of.has_schema);
        let mut facts = self
            .of
            .assumed
            .map(|facts| facts[column.cell].clone())
            .filter(|facts| !has_schema && !facts.is_text());
        self.sheet.records.iter().try_for_each(|record| {
            let cell = self.sheet.cell(record, column.cell);
            let mut convert = || {
                facts.iter_mut().try_for_each(|facts| self.bear_out(facts, cell))?;
                let is_quoted = cell.quoted && self.of.layout.has_bare_cells;
                let text = if has_schema || is_quoted { cell.text } else { trimmed(cell.text) };
                let is_needed =
                    has_schema && !column.field.optional && column.cell < record.cells.len().max(1);
                if text.is_empty() && !is_quoted && !is_needed {
                    self.null(record).and_then(|()| take(None))
                } else {
                    take(Some(self.unguarded(text)))
                }
            };
            convert().with_context(|| self.place(record))
        })
    }

    fn text(&self) -> Result<ArrayRef> {
        let mut builder = StringBuilder::with_capacity(self.sheet.records.len(), 0);
        self.strings(|text| {
            builder.append_option(text);
            Ok(())
        })?;
        Ok(Arc::new(builder.finish()))
    }

    fn bytes(&self) -> Result<ArrayRef> {
        let (mut builder, mut decoded) =
            (BinaryBuilder::with_capacity(self.sheet.records.len(), 0), Vec::new());
        self.strings(|text| {
            text.map(|text| self.column.parser.bytes(text, &mut decoded)).transpose()?;
            builder.append_option(text.map(|_| &decoded));
            Ok(())
        })?;
        Ok(Arc::new(builder.finish()))
    }
}
