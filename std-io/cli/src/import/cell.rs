//! The text of a cell as a value of its column's type. Nothing is rounded into range or guessed.

use anyhow::{Result, anyhow, bail, ensure};
use arrow_schema::DataType;
use siltlog::arrow::{logical_type, tick};
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::{LeafType, Shape, TimeUnit};
use siltlog::{Tree, Value};

use super::dates::{DAY, DateOrder, Written};
use super::numbers::{DecimalMark, boolean, float, integer};
use crate::binary::Binary;

#[derive(Clone)]
pub struct CellParser {
    binary: Binary,
    pub mark: DecimalMark,
    pub order: DateOrder,
    /// How far ahead of UTC the dates are that name no zone, in nanoseconds.
    pub offset: i64,
}

/// What the numbers of a field are, if they are written as dates or times.
#[derive(Clone, Copy)]
pub enum Temporal {
    Timestamp(TimeUnit),
    Date,
    TimeOfDay(TimeUnit),
}

impl Temporal {
    pub fn of(field: &Tree) -> Option<Self> {
        Some(
            match logical_type(field.shape.stored_as()?, field.attributes.type_name.as_deref()?)? {
                DataType::Timestamp(unit, _) => Self::Timestamp(tick(unit)),
                DataType::Date32 => Self::Date,
                DataType::Date64 => Self::Timestamp(TimeUnit::Milliseconds),
                DataType::Time32(unit) | DataType::Time64(unit) => Self::TimeOfDay(tick(unit)),
                _ => return None,
            },
        )
    }
}

/// Of a field whose integers are the digits of a decimal.
pub fn decimal_places(field: &Tree) -> Option<i8> {
    match logical_type(field.shape.stored_as()?, field.attributes.type_name.as_deref()?)? {
        DataType::Decimal32(_, places)
        | DataType::Decimal64(_, places)
        | DataType::Decimal128(_, places)
        | DataType::Decimal256(_, places) => Some(places),
        _ => None,
    }
}

/// Fails if text cannot be read as some field of a schema.
pub fn check_readable(field: &Tree) -> Result<()> {
    let is_unreadable = decimal_places(field)
        .is_some_and(|places| places < 0 || field.shape == Shape::Leaf(LeafType::Bytes));
    ensure!(
        !is_unreadable,
        "text cannot be read as the {} of {:?}; make it a string, or import Parquet or Arrow",
        field.attributes.type_name.as_deref().unwrap_or_default(),
        field.name
    );
    field.children.iter().try_for_each(check_readable)
}

impl CellParser {
    pub fn new(binary: Binary) -> Self {
        Self { binary, mark: DecimalMark::Point, order: DateOrder::Ymd, offset: 0 }
    }

    #[inline]
    pub fn bytes(&self, text: &str, decoded: &mut Vec<u8>) -> Result<()> {
        let hint = if self.binary == Binary::Hex {
            "hex; for base64, add --binary base64"
        } else {
            "base64"
        };
        ensure!(
            self.binary.decode(text.trim_ascii(), decoded),
            "{} is not bytes in {hint}",
            shown(text)
        );
        Ok(())
    }

    /// The value of a field that is stored as a number: also an enum, a date, or a counter that wraps.
    pub fn number(&self, text: &str, field: &Tree) -> Result<Value<'static>> {
        let text = text.trim_ascii();
        let value = match (field.shape, field.attributes.wraps) {
            (_, Some(bits)) => integer(text, self.mark)
                .and_then(|reading| u64::try_from(reading).ok())
                .filter(|reading| reading >> bits == 0)
                .map(Value::Tick),
            (Shape::Leaf(LeafType::Number(ty)), _) if let Some(places) = decimal_places(field) => {
                let digits = |plain: &str| {
                    format!(
                        "{plain}{}{}e{places}",
                        if plain.contains('.') { "" } else { "." },
                        "0".repeat(places as usize)
                    )
                };
                self.mark
                    .plain(text)
                    .filter(|plain| plain.contains(|c: char| c.is_ascii_digit()))
                    .and_then(|plain| of_integer(integer(&digits(&plain), DecimalMark::Point)?, ty))
            }
            (Shape::Leaf(LeafType::Number(ty)), _) => {
                match Temporal::of(field).and_then(|temporal| self.ticks(text, temporal)) {
                    Some(ticks) => of_integer(ticks, ty),
                    None => self.plain_number(text, ty),
                }
            }
            _ => field.children.iter().position(|variant| variant.name == text).map(|index| {
                if field.children.len() <= 256 {
                    Value::U8(index as u8)
                } else {
                    Value::U16(index as u16)
                }
            }),
        };
        if let Some(value) = value {
            return Ok(value);
        }
        let other = DecimalMark::BOTH[usize::from(self.mark == DecimalMark::Point)];
        match (field.attributes.wraps, &field.attributes.type_name) {
            (Some(bits), _) => {
                bail!("{} is not the reading of a counter of {bits} bits", shown(text))
            }
            (_, Some(name)) if Temporal::of(field).is_some() => bail!(
                "{} does not fit the type {name}, with dates in the order {}",
                shown(text),
                self.order.name()
            ),
            _ if float::<f64>(text, self.mark).is_none() && float::<f64>(text, other).is_some() => {
                bail!(
                    "{} has a {}, but the decimal mark of this column is a {}",
                    shown(text),
                    other.name(),
                    self.mark.name()
                )
            }
            _ => Err(anyhow!(
                "{} does not fit the type {}",
                shown(text),
                Tree { optional: false, ..field.clone() }
            )),
        }
    }

    fn plain_number(&self, text: &str, ty: NumberType) -> Option<Value<'static>> {
        match ty {
            NumberType::Bool => boolean(text)
                .or_else(|| matches!(text, "0" | "1").then(|| text == "1"))
                .map(Value::Bool),
            NumberType::F32 => float(text, self.mark).map(Value::F32),
            NumberType::F64 => float(text, self.mark).map(Value::F64),
            _ => of_integer(integer(text, self.mark)?, ty),
        }
    }

    /// A date or time in its field's unit, unless that would drop a part of it.
    pub fn ticks(&self, text: &str, temporal: Temporal) -> Option<i128> {
        let Written { date, time } = Written::parse(text)?;
        let in_day = i128::from(time.map_or(0, |time| time.nanoseconds));
        let whole = || Some(i128::from(date?.days(self.order)?) * i128::from(DAY) + in_day);
        let (nanoseconds, tick) = match temporal {
            Temporal::Timestamp(unit) => (
                whole()? - i128::from(time.and_then(|time| time.offset).unwrap_or(self.offset)),
                unit.nanoseconds().into(),
            ),
            Temporal::Date => (whole()?, DAY.into()),
            Temporal::TimeOfDay(unit) => (
                time.filter(|time| {
                    date.is_none() && time.offset.is_none() && time.nanoseconds < DAY
                })
                .map(|_| in_day)?,
                i128::from(unit.nanoseconds()),
            ),
        };
        // Dividing in 128 bits is slow, and needed only beyond 292 years.
        let ticks = i64::try_from(nanoseconds)
            .map_or_else(|_| nanoseconds / tick, |short| (short / tick as i64).into());
        (ticks * tick == nanoseconds).then_some(ticks)
    }
}

fn of_integer(value: i128, ty: NumberType) -> Option<Value<'static>> {
    let bits = 8 * ty.size() as u32;
    let range = if ty.is_signed() { -1 << (bits - 1)..1 << (bits - 1) } else { 0..1 << bits };
    (range.contains(&value) && !ty.is_float()).then(|| Value::from_bits(ty, value as u64))
}

fn shown(text: &str) -> String {
    let end = text.floor_char_boundary(40);
    format!("{:?}{}", &text[..end], if end < text.len() { "..." } else { "" })
}
