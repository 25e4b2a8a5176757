//! The types that the numeric coding takes.

/// A type of number, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
#[allow(missing_docs)]
pub enum NumberType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    U64,
    I64,
    F64,
}

impl NumberType {
    /// Every type, in the order of their codes in a schema.
    pub const ALL: [Self; 11] = {
        use NumberType::*;
        [Bool, U8, I8, U16, I16, U32, I32, F32, U64, I64, F64]
    };

    /// The bytes of one plain value.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is `f32` or `f64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is one of `i8` to `i64`.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The name of the type in Rust.
    pub const fn name(self) -> &'static str {
        ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "f32", "u64", "i64", "f64"][self as usize]
    }
}

mod sealed {
    pub trait Sealed {}
}

/// `bool`, the integers of 8 to 64 bits, `f32` and `f64`.
pub trait Number: Copy + Default + sealed::Sealed + 'static {
    /// This type, as a value.
    const TYPE: NumberType;

    /// The number whose bits are the low bits of `bits`.
    fn from_low_bits(bits: u64) -> Self;

    /// Writes the number, little-endian, to the start of `out` if it fits there.
    fn write(self, out: &mut [u8]);
}

macro_rules! numbers {
    ($($type:ty, $tag:ident, |$bits:ident| $from:expr, |$value:ident| $bytes:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Number for $type {
            const TYPE: NumberType = NumberType::$tag;

            #[inline(always)]
            fn from_low_bits($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn write(self, out: &mut [u8]) {
                let $value = self;
                if let Some(out) = out.first_chunk_mut() {
                    *out = $bytes;
                }
            }
        }
    )*};
}

numbers! {
    bool, Bool, |bits| bits as u8 != 0, |value| [value as u8];
    u8, U8, |bits| bits as u8, |value| [value];
    i8, I8, |bits| bits as i8, |value| value.to_le_bytes();
    u16, U16, |bits| bits as u16, |value| value.to_le_bytes();
    i16, I16, |bits| bits as i16, |value| value.to_le_bytes();
    u32, U32, |bits| bits as u32, |value| value.to_le_bytes();
    i32, I32, |bits| bits as i32, |value| value.to_le_bytes();
    f32, F32, |bits| f32::from_bits(bits as u32), |value| value.to_le_bytes();
    u64, U64, |bits| bits, |value| value.to_le_bytes();
    i64, I64, |bits| bits as i64, |value| value.to_le_bytes();
    f64, F64, |bits| f64::from_bits(bits), |value| value.to_le_bytes();
}
