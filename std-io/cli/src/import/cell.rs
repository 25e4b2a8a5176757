//! The text of a cell as a value of its column's type. Nothing is rounded into range or guessed.

use std::borrow::Cow;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use siltlog::Value;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::LeafType;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

pub struct CellParser {
    separator: u8,
    /// As the user said, or as the cells so far have shown.
    mark: Option<DecimalMark>,
}

impl CellParser {
    pub fn new(separator: u8, mark: Option<DecimalMark>) -> Self {
        Self { separator, mark }
    }

    /// `decoded` holds the value if it is bytes.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        cell: &'a [u8],
        quoted: bool,
        ty: LeafType,
        optional: bool,
        decoded: &'a mut Vec<u8>,
    ) -> Result<Value<'a>> {
        let text =
            str::from_utf8(cell).ok().context("the text is not UTF-8; save the file as UTF-8")?;
        let trimmed = text.trim_ascii();
        Ok(match ty {
            LeafType::Text | LeafType::Bytes if optional && text.is_empty() && !quoted => {
                Value::Null
            }
            LeafType::Text => Value::Text(text),
            LeafType::Bytes => {
                decoded.resize(trimmed.len() / 2, 0);
                hex::decode_to_slice(trimmed, decoded)
                    .map_err(|_| anyhow!("{} is not bytes in hex", shown(text)))?;
                Value::Bytes(decoded)
            }
            LeafType::Number(_) if trimmed.is_empty() => {
                ensure!(optional, "the cell is empty, and the column is not nullable");
                Value::Null
            }
            LeafType::Number(ty) => self
                .number(trimmed, ty)?
                .with_context(|| format!("{} does not fit the type {}", shown(text), ty.name()))?,
        })
    }

    #[inline]
    fn number(&mut self, text: &str, ty: NumberType) -> Result<Option<Value<'static>>> {
        Ok(match ty {
            NumberType::Bool => [("false", "0", false), ("true", "1", true)].into_iter().find_map(
                |(word, digit, value)| {
                    (text == digit || text.eq_ignore_ascii_case(word)).then_some(Value::Bool(value))
                },
            ),
            NumberType::U8 => integer(text).map(Value::U8),
            NumberType::I8 => integer(text).map(Value::I8),
            NumberType::U16 => integer(text).map(Value::U16),
            NumberType::I16 => integer(text).map(Value::I16),
            NumberType::U32 => integer(text).map(Value::U32),
            NumberType::I32 => integer(text).map(Value::I32),
            NumberType::U64 => integer(text).map(Value::U64),
            NumberType::I64 => integer(text).map(Value::I64),
            NumberType::F32 => float(&self.with_point(text)?).map(Value::F32),
            NumberType::F64 => float(&self.with_point(text)?).map(Value::F64),
        })
    }

    /// A float's text with a decimal point. A file must keep to one mark, or it groups thousands.
    #[inline]
    fn with_point<'a>(&mut self, text: &'a str) -> Result<Cow<'a, str>> {
        let Some(at) = text.bytes().position(|byte| matches!(byte, b'.' | b',')) else {
            return Ok(text.into());
        };
        let mark =
            if text.as_bytes()[at] == b'.' { DecimalMark::Point } else { DecimalMark::Comma };
        if self.mark != Some(mark) {
            let whole = text[..at].trim_start_matches(['+', '-']);
            let could_group =
                text.len() == at + 4 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
            match self.mark {
                Some(other) => bail!(
                    "{} has a {}, but the decimal mark of this file is a {}",
                    shown(text),
                    mark.name(),
                    other.name()
                ),
                None if mark == DecimalMark::Comma && could_group && self.separator != b';' => {
                    bail!(
                        "the comma in {} may be a decimal mark or group thousands; if it is the mark, add --decimal comma",
                        shown(text)
                    )
                }
                None => self.mark = Some(mark),
            }
        }
        Ok(if mark == DecimalMark::Point { text.into() } else { text.replacen(',', ".", 1).into() })
    }
}

impl DecimalMark {
    fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }
}

/// Spreadsheets add `.0` or `.00` to integers. Three zeros could be thousands, so they are refused.
#[inline]
fn integer<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        text.split_once(['.', ','])
            .filter(|(_, zeros)| matches!(*zeros, "0" | "00"))?
            .0
            .parse()
            .ok()
    })
}

/// A float, unless it is too large or too small for its type to keep any digit.
#[inline]
fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    let vanished = value.into() == 0.0 || value.into().is_infinite();
    let has_digits = || {
        text.split(['e', 'E'])
            .next()
            .is_some_and(|digits| digits.contains(|c| matches!(c, '1'..='9')))
    };
    (!vanished || !has_digits()).then_some(value)
}

fn shown(text: &str) -> String {
    let end = text.floor_char_boundary(40);
    format!("{:?}{}", &text[..end], if end < text.len() { "..." } else { "" })
}
