//! The text of a cell as a value of its column's type. Nothing is rounded into range or guessed.

use std::borrow::Cow;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::{LeafType, Shape};
use siltlog::{Tree, Value};

use crate::binary::Binary;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

pub struct CellParser {
    binary: Binary,
    separator: u8,
    /// As the user said, or as the cells so far have shown.
    mark: Option<DecimalMark>,
}

impl CellParser {
    pub fn new(separator: u8, mark: Option<DecimalMark>, binary: Binary) -> Self {
        Self { binary, separator, mark }
    }

    /// `decoded` holds the value if it is bytes.
    #[inline]
    pub fn parse<'a>(
        &mut self,
        cell: &'a [u8],
        quoted: bool,
        field: &Tree,
        decoded: &'a mut Vec<u8>,
    ) -> Result<Value<'a>> {
        let text =
            str::from_utf8(cell).ok().context("the text is not UTF-8; save the file as UTF-8")?;
        Ok(match field.shape {
            Shape::Leaf(LeafType::Text | LeafType::Bytes)
                if field.optional && text.is_empty() && !quoted =>
            {
                Value::Null
            }
            Shape::Leaf(LeafType::Text) => Value::Text(text),
            Shape::Leaf(LeafType::Bytes) => {
                self.bytes(text, decoded)?;
                Value::Bytes(decoded)
            }
            _ if text.trim_ascii().is_empty() => {
                ensure!(field.optional, "the cell is empty, and the column is not nullable");
                Value::Null
            }
            _ => self.number(text, field)?,
        })
    }

    #[inline]
    pub fn bytes(&self, text: &str, decoded: &mut Vec<u8>) -> Result<()> {
        // `silt cat` guards base64 that a spreadsheet would take for a formula.
        let digits = text.trim_ascii().trim_start_matches('\'');
        let hint = if self.binary == Binary::Hex {
            "hex; for base64, add --binary base64"
        } else {
            "base64"
        };
        ensure!(self.binary.decode(digits, decoded), "{} is not bytes in {hint}", shown(text));
        Ok(())
    }

    /// The value of a field that is stored as a number: also an enum, or a counter that wraps.
    #[inline]
    pub fn number(&mut self, text: &str, field: &Tree) -> Result<Value<'static>> {
        let text = text.trim_ascii();
        let value = match (field.shape, field.attributes.wraps) {
            (_, Some(bits)) => {
                integer(text).filter(|reading: &u64| reading >> bits == 0).map(Value::Tick)
            }
            (Shape::Leaf(LeafType::Number(ty)), _) if text.starts_with('\u{2212}') => {
                self.plain_number(&text.replacen('\u{2212}', "-", 1), ty)?
            }
            (Shape::Leaf(LeafType::Number(ty)), _) => self.plain_number(text, ty)?,
            _ => {
                let index = field.children.iter().position(|variant| variant.name == text);
                index.map(|index| {
                    if field.children.len() <= 256 {
                        Value::U8(index as u8)
                    } else {
                        Value::U16(index as u16)
                    }
                })
            }
        };
        value.ok_or_else(|| match field.attributes.wraps {
            Some(bits) => anyhow!("{} is not the reading of a counter of {bits} bits", shown(text)),
            None => anyhow!(
                "{} does not fit the type {}",
                shown(text),
                Tree { optional: false, ..field.clone() }
            ),
        })
    }

    #[inline]
    fn plain_number(&mut self, text: &str, ty: NumberType) -> Result<Option<Value<'static>>> {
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

/// Spreadsheets add `.0` or `.00` to integers, or use an exponent. Three zeros could be thousands,
/// and an exponent without all the digits has rounded them, so those are refused.
#[inline]
fn integer<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        let (digits, exponent) = text
            .split_once(['e', 'E'])
            .map_or((text, None), |(digits, exponent)| (digits, Some(exponent)));
        let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
        let (moved, rest) = fraction.split_at_checked(exponent.map_or(Ok(0), str::parse).ok()?)?;
        let exact =
            rest.bytes().all(|digit| digit == b'0') && (exponent.is_some() || rest.len() < 3);
        format!("{whole}{moved}").parse().ok().filter(|_| exact)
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
