//! Logical types: Arrow types that a log stores as plain values with a type name.

use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::{LeafType, Shape};

use crate::Tree;

const UNITS: [TimeUnit; 4] =
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
const MAX_I64_DIGITS: u8 = 18;

/// The tick of a log that is the same as Arrow's.
pub fn tick(unit: TimeUnit) -> siltlog_core::schema::TimeUnit {
    use siltlog_core::schema::TimeUnit::*;

    match unit {
        TimeUnit::Second => Seconds,
        TimeUnit::Millisecond => Milliseconds,
        TimeUnit::Microsecond => Microseconds,
        TimeUnit::Nanosecond => Nanoseconds,
    }
}

/// What a log stores a logical type as, and its type name there. Any other type has none.
///
/// ```
/// use siltlog::arrow::{logical_type, type_name, types::DataType};
///
/// let (stored, name) = type_name(&DataType::Date32).unwrap();
/// assert_eq!((stored.name(), name.as_str()), ("i32", "date"));
/// assert_eq!(logical_type(stored, &name), Some(DataType::Date32));
/// ```
pub fn type_name(data_type: &DataType) -> Option<(LeafType, String)> {
    use DataType::*;
    use TimeUnit::*;

    let [int, long] = [NumberType::I32, NumberType::I64].map(LeafType::Number);
    let timed = |kind: &str, unit: &TimeUnit| format!("{kind}[{}]", tick(*unit).name());
    let decimal = |kind: &str, most: u8, precision: &u8, scale: &i8| {
        let is_valid =
            (1..=most).contains(precision) && (-(most as i8)..=*precision as i8).contains(scale);
        is_valid.then(|| format!("{kind}({precision}, {scale})"))
    };
    Some(match data_type {
        Timestamp(unit, Some(zone)) if !zone.is_empty() => {
            (long, format!("timestamp[{}, {zone}]", tick(*unit).name()))
        }
        Timestamp(unit, _) => (long, timed("timestamp", unit)),
        Date32 => (int, "date".into()),
        Date64 => (long, "date[ms]".into()),
        Time32(unit @ (Second | Millisecond)) => (int, timed("time", unit)),
        Time64(unit @ (Microsecond | Nanosecond)) => (long, timed("time", unit)),
        Duration(unit) => (long, timed("duration", unit)),
        Decimal32(precision, scale) => (int, decimal("decimal32", 9, precision, scale)?),
        Decimal64(precision, scale) => (long, decimal("decimal64", 18, precision, scale)?),
        Decimal128(precision, scale) => (
            if *precision <= MAX_I64_DIGITS { long } else { LeafType::Bytes },
            decimal("decimal", 38, precision, scale)?,
        ),
        Decimal256(precision, scale) => {
            (LeafType::Bytes, decimal("decimal256", 76, precision, scale)?)
        }
        Float16 => (LeafType::Number(NumberType::F32), "float16".into()),
        FixedSizeBinary(len @ 1..) => (LeafType::Bytes, format!("bytes[{len}]")),
        Null => (LeafType::Number(NumberType::Bool), "null".into()),
        _ => return None,
    })
}

/// The Arrow type that values with a type name are read as, if that name means one and fits them.
pub fn logical_type(stored: LeafType, name: &str) -> Option<DataType> {
    use DataType::*;

    let (kind, rest) = name.split_once(['[', '(']).unwrap_or((name, "]"));
    let arguments = rest.strip_suffix([']', ')'])?;
    let (first, second) = arguments.split_once(", ").unwrap_or((arguments, ""));
    let unit = UNITS.into_iter().find(|&unit| tick(unit).name() == first);
    let is_long = stored == LeafType::Number(NumberType::I64);
    let guess = match kind {
        "timestamp" => Timestamp(unit?, (!second.is_empty()).then(|| second.into())),
        "date" if is_long => Date64,
        "date" => Date32,
        "time" if is_long => Time64(unit?),
        "time" => Time32(unit?),
        "duration" => Duration(unit?),
        "decimal32" => Decimal32(first.parse().ok()?, second.parse().ok()?),
        "decimal64" => Decimal64(first.parse().ok()?, second.parse().ok()?),
        "decimal" => Decimal128(first.parse().ok()?, second.parse().ok()?),
        "decimal256" => Decimal256(first.parse().ok()?, second.parse().ok()?),
        "float16" => Float16,
        "bytes" => FixedSizeBinary(first.parse().ok()?),
        "null" => Null,
        _ => return None,
    };
    // Only the one spelling counts, on the one storage type.
    type_name(&guess).is_some_and(|own| own.0 == stored && own.1 == name).then_some(guess)
}

/// A field's logical type, if it has one.
pub fn logical_type_of(field: &Tree) -> Option<DataType> {
    let Shape::Leaf(stored) = field.shape else { return None };
    logical_type(stored, field.attributes.type_name.as_ref()?)
        .filter(|logical| field.optional || !logical.is_null())
}

/// The last `len` bytes of a decimal's digits, big-endian and with the sign bit flipped, so that
/// they sort as the numbers do.
pub fn decimal_to_bytes(digits: i256, len: usize) -> Vec<u8> {
    let mut bytes = digits.to_be_bytes()[size_of::<i256>() - len..].to_vec();
    bytes[0] ^= 0x80;
    bytes
}

/// The big-endian digits that [`decimal_to_bytes`] was given, if there are `LEN` bytes.
pub fn decimal_from_bytes<const LEN: usize>(bytes: &[u8]) -> Option<[u8; LEN]> {
    let mut digits: [u8; LEN] = bytes.try_into().ok()?;
    digits[0] ^= 0x80;
    Some(digits)
}
