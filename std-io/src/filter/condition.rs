//! A comparison as a set of values of its field's type, and testing arrays against that.

use std::ops::{Bound, RangeBounds, RangeInclusive};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;

use super::Comparison;

/// The values for which a comparison holds. For `NotEqual`, those for which it does not.
pub enum Set {
    Integers(RangeInclusive<i128>),
    Floats(RangeInclusive<f64>),
    Bytes(Bound<Vec<u8>>, Bound<Vec<u8>>),
}

/// The integers next to a number, below and above. They are the same if it is one.
fn integers(text: &str) -> Option<[i128; 2]> {
    // Far past any field's range, and far from overflowing.
    const FAR: f64 = 1e30;
    let whole =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16));
    let near = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| !number.is_nan())
            .map(|number| [number.floor(), number.ceil()].map(|near| near.clamp(-FAR, FAR) as i128))
    };
    whole.ok().map(|whole| [whole.clamp(-FAR as i128, FAR as i128); 2]).or_else(near)
}

impl Set {
    /// Fails with what a value of that type looks like.
    pub fn new(
        data_type: &DataType,
        comparison: Comparison,
        text: &str,
        is_quoted: bool,
    ) -> Result<Self, &'static str> {
        let around = match data_type {
            DataType::Boolean => {
                [text.to_lowercase().parse::<bool>().map_err(|_| "true or false")?.into(); 2]
            }
            DataType::Timestamp(..) => {
                [arrow_cast::parse::string_to_timestamp_nanos(text)
                    .map_err(|_| "a date such as '2026-05-01 12:00:00'")?
                    .into(); 2]
            }
            // 3.3 means the nearest value of the field's own type, which is how that is printed.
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
            DataType::Binary if !is_quoted && text.starts_with("0x") => {
                return Ok(Self::of_bytes(
                    comparison,
                    hex::decode(&text[2..]).map_err(|_| "whole bytes in hex")?,
                ));
            }
            DataType::Utf8 | DataType::Binary => {
                return Ok(Self::of_bytes(comparison, text.into()));
            }
            _ if data_type.is_integer() => integers(text).ok_or("a number")?,
            _ => return Err("nothing, as it is no single number, string or bytes"),
        };
        let [below, above] = around;
        Ok(Self::Integers(match comparison {
            Comparison::Equal | Comparison::NotEqual => above..=below,
            Comparison::Less => i128::MIN..=above - 1,
            Comparison::AtMost => i128::MIN..=below,
            Comparison::Greater => below + 1..=i128::MAX,
            Comparison::AtLeast => above..=i128::MAX,
        }))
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

    /// Which values of an array, of the type that the set was made for, are in it. Nulls give either.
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
