//! A comparison as a set of values of its field's type, and testing arrays against that.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::{DataType, TimeUnit};
use siltlog_core::schema::LeafType;

use super::{Comparison, literal};
use crate::arrow::{decimal_to_bytes, tick, type_name};

const DAY: u64 = 86_400_000_000_000;
const A_DATE: &str = "a date such as '2026-05-01'";

/// The stored values for which a comparison holds. For `NotEqual`, those for which it does not.
pub enum Set {
    Integers(RangeInclusive<i128>),
    Floats(RangeInclusive<f64>),
    Bytes(Bound<Vec<u8>>, Bound<Vec<u8>>),
}

impl Set {
    /// Fails with what a value of that type looks like.
    pub fn new(
        data_type: &DataType,
        comparison: Comparison,
        text: &str,
        is_quoted: bool,
    ) -> Result<Self, &'static str> {
        let nanoseconds = |unit: &TimeUnit| tick(*unit).nanoseconds().into();
        let around = match data_type {
            DataType::Boolean => {
                [text.to_lowercase().parse::<bool>().map_err(|_| "true or false")?.into(); 2]
            }
            DataType::Timestamp(unit, _) => literal::date(text, nanoseconds(unit))
                .or_else(|| literal::integer(text).filter(|_| !is_quoted))
                .ok_or("a date such as '2026-05-01 12:00:00'")?,
            DataType::Date32 => literal::date(text, DAY).ok_or(A_DATE)?,
            DataType::Date64 => {
                literal::date(text, nanoseconds(&TimeUnit::Millisecond)).ok_or(A_DATE)?
            }
            DataType::Time32(unit) | DataType::Time64(unit) => {
                literal::time_of_day(text, nanoseconds(unit)).ok_or("a time such as '12:00:00'")?
            }
            DataType::Duration(_) => literal::integer(text).ok_or("a number of its ticks")?,
            DataType::Decimal32(_, scale)
            | DataType::Decimal64(_, scale)
            | DataType::Decimal128(_, scale)
            | DataType::Decimal256(_, scale) => {
                let around = literal::decimal(text, *scale).ok_or("a number")?;
                return Ok(Self::of_decimals(data_type, comparison, around));
            }
            // 3.3 means the nearest value of the field's own type, which is how that is printed.
            DataType::Float16 => {
                let nearest = <Float16Type as ArrowPrimitiveType>::Native::from_f64;
                return text
                    .parse()
                    .ok()
                    .and_then(|value| Self::of_floats(comparison, nearest(value).into()))
                    .ok_or("a number");
            }
            DataType::Float32 => {
                return text
                    .parse::<f32>()
                    .ok()
                    .and_then(|value| Self::of_floats(comparison, value.into()))
                    .ok_or("a number");
            }
            DataType::Float64 => {
                return text
                    .parse()
                    .ok()
                    .and_then(|value| Self::of_floats(comparison, value))
                    .ok_or("a number");
            }
            DataType::Binary | DataType::FixedSizeBinary(_)
                if !is_quoted && text.starts_with("0x") =>
            {
                return Ok(Self::of_bytes(
                    comparison,
                    hex::decode(&text[2..]).map_err(|_| "whole bytes in hex")?,
                ));
            }
            DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_) => {
                return Ok(Self::of_bytes(comparison, text.into()));
            }
            _ if data_type.is_integer() => literal::integer(text).ok_or("a number")?,
            _ => return Err("nothing, as it is no single number, string or bytes"),
        };
        Ok(Self::of_integers(comparison, around))
    }

    fn of_integers(comparison: Comparison, [below, above]: [i128; 2]) -> Self {
        Self::Integers(match comparison {
            Comparison::Equal | Comparison::NotEqual => above..=below,
            Comparison::Less => i128::MIN..=above - 1,
            Comparison::AtMost => i128::MIN..=below,
            Comparison::Greater => below + 1..=i128::MAX,
            Comparison::AtLeast => above..=i128::MAX,
        })
    }

    fn of_decimals(data_type: &DataType, comparison: Comparison, around: [i256; 2]) -> Self {
        // Past 38 digits, with room to step by one.
        let far = i256::from_i128(i128::MAX - 1);
        let narrow = around.map(|digits| digits.clamp(-far, far));
        if type_name(data_type).is_some_and(|(stored, _)| stored != LeafType::Bytes) {
            return Self::of_integers(comparison, narrow.map(i256::as_i128));
        }
        let [below, above] = match data_type {
            DataType::Decimal128(..) => {
                narrow.map(|digits| decimal_to_bytes(digits, size_of::<i128>()))
            }
            _ => around.map(|digits| decimal_to_bytes(digits, size_of::<i256>())),
        };
        match comparison {
            Comparison::Equal | Comparison::NotEqual => {
                Self::Bytes(Bound::Included(above), Bound::Included(below))
            }
            Comparison::Less | Comparison::AtLeast => Self::of_bytes(comparison, above),
            Comparison::AtMost | Comparison::Greater => Self::of_bytes(comparison, below),
        }
    }

    fn of_floats(comparison: Comparison, value: f64) -> Option<Self> {
        const ALL: f64 = f64::INFINITY;
        (!value.is_nan()).then_some(Self::Floats(match comparison {
            Comparison::Equal | Comparison::NotEqual => value..=value,
            Comparison::Less if value == -ALL => ALL..=-ALL,
            Comparison::Greater if value == ALL => ALL..=-ALL,
            Comparison::Less => -ALL..=value.next_down(),
            Comparison::AtMost => -ALL..=value,
            Comparison::Greater => value.next_up()..=ALL,
            Comparison::AtLeast => value..=ALL,
        }))
    }

    fn of_bytes(comparison: Comparison, value: Vec<u8>) -> Self {
        match comparison {
            Comparison::Equal | Comparison::NotEqual => {
                Self::Bytes(Bound::Included(value.clone()), Bound::Included(value))
            }
            Comparison::Less => Self::Bytes(Bound::Unbounded, Bound::Excluded(value)),
            Comparison::AtMost => Self::Bytes(Bound::Unbounded, Bound::Included(value)),
            Comparison::Greater => Self::Bytes(Bound::Excluded(value), Bound::Unbounded),
            Comparison::AtLeast => Self::Bytes(Bound::Included(value), Bound::Unbounded),
        }
    }

    pub fn is_one_value(&self) -> bool {
        match self {
            Self::Integers(range) => range.start() == range.end(),
            Self::Floats(range) => range.start() == range.end(),
            Self::Bytes(least, most) => least == most,
        }
    }

    pub fn has_bytes(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::Bytes(least, most) if RangeBounds::<[u8]>::contains(&(least.as_ref().map(Vec::as_slice), most.as_ref().map(Vec::as_slice)), bytes))
    }

    /// Which values of an array, of the type that the set was made for as that is stored, are in it. Nulls give either.
    pub fn test(&self, array: &dyn Array) -> BooleanBuffer {
        fn each<T: ArrowPrimitiveType>(
            array: &dyn Array,
            test: impl Fn(T::Native) -> bool,
        ) -> BooleanBuffer {
            let values = array.as_primitive::<T>().values();
            BooleanBuffer::collect_bool(values.len(), |row| test(values[row]))
        }
        macro_rules! integers {
            ($range:ident, $type:ty, $native:ty) => {
                match (
                    <$native>::try_from(*$range.start().max(&<$native>::MIN.into())),
                    <$native>::try_from(*$range.end().min(&<$native>::MAX.into())),
                ) {
                    (Ok(least), Ok(most)) => {
                        each::<$type>(array, |value| (least <= value) & (value <= most))
                    }
                    _ => BooleanBuffer::new_unset(array.len()),
                }
            };
        }
        match (self, array.data_type()) {
            (Self::Floats(range), DataType::Float32) => {
                each::<Float32Type>(array, |value| range.contains(&value.into()))
            }
            (Self::Floats(range), _) => each::<Float64Type>(array, |value| range.contains(&value)),
            (Self::Bytes(..), DataType::Utf8) => BooleanBuffer::collect_bool(array.len(), |row| {
                self.has_bytes(array.as_string::<i32>().value(row).as_bytes())
            }),
            (Self::Bytes(..), _) => BooleanBuffer::collect_bool(array.len(), |row| {
                self.has_bytes(array.as_binary::<i32>().value(row))
            }),
            (Self::Integers(range), data_type) => match data_type {
                DataType::Boolean => array
                    .as_boolean()
                    .values()
                    .iter()
                    .map(|value| range.contains(&value.into()))
                    .collect(),
                DataType::UInt8 => integers!(range, UInt8Type, u8),
                DataType::Int8 => integers!(range, Int8Type, i8),
                DataType::UInt16 => integers!(range, UInt16Type, u16),
                DataType::Int16 => integers!(range, Int16Type, i16),
                DataType::UInt32 => integers!(range, UInt32Type, u32),
                DataType::Int32 => integers!(range, Int32Type, i32),
                DataType::UInt64 => integers!(range, UInt64Type, u64),
                DataType::Int64 => integers!(range, Int64Type, i64),
                _ => integers!(range, TimestampNanosecondType, i64),
            },
        }
    }
}
