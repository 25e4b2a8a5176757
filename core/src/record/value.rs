//! Rows of schemas that are built at run time.

use super::{Leaves, Place, Shred};
use crate::coding::numeric::{Number, NumberType};

/// One column's value. A slice of them is a row of a schema that has no lists, and no optional
/// field within another; for rows that do, implement [`Shred`]. An enum takes its index,
/// and a blob its bits.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    U8(u8),
    I8(i8),
    U16(u16),
    I16(i16),
    U32(u32),
    I32(i32),
    F32(f32),
    U64(u64),
    I64(i64),
    F64(f64),
    /// The reading of a counter that wraps.
    Tick(u64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// A `match` on a type of number, with `$number` for that type in `$make`.
macro_rules! number {
    ($ty:expr, $number:ident => $make:expr) => {
        number!($ty, $number, $make, Bool bool U8 u8 I8 i8 U16 u16 I16 i16 U32 u32 I32 i32 F32 f32 U64 u64 I64 i64 F64 f64)
    };
    ($ty:expr, $number:ident, $make:expr, $($name:ident $type:ident)*) => {
        match $ty {
            $(NumberType::$name => {
                type $number = $type;
                Value::$name($make)
            })*
        }
    };
}

pub(crate) use number;

impl Value<'_> {
    /// The number of a type whose bits are the low bits of `bits`.
    #[inline]
    pub fn from_bits(ty: NumberType, bits: u64) -> Self {
        number!(ty, T => T::from_low_bits(bits))
    }
}

impl Shred for Value<'_> {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        match *self {
            Value::Null => leaves.absent(at, 1),
            Value::Bool(value) => leaves.number(at, value),
            Value::U8(value) => leaves.number(at, value),
            Value::I8(value) => leaves.number(at, value),
            Value::U16(value) => leaves.number(at, value),
            Value::I16(value) => leaves.number(at, value),
            Value::U32(value) => leaves.number(at, value),
            Value::I32(value) => leaves.number(at, value),
            Value::F32(value) => leaves.number(at, value),
            Value::U64(value) => leaves.number(at, value),
            Value::I64(value) => leaves.number(at, value),
            Value::F64(value) => leaves.number(at, value),
            Value::Tick(reading) => leaves.tick(at, reading),
            Value::Text(value) => leaves.text(at, value),
            Value::Bytes(value) => leaves.bytes(at, value),
        }
    }
}

impl Shred for [Value<'_>] {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        self.iter().enumerate().for_each(|(column, value)| value.shred(at.skip(column), leaves));
    }
}

impl<const N: usize> Shred for [Value<'_>; N] {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        self.as_slice().shred(at, leaves);
    }
}
