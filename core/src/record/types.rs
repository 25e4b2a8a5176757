//! Rust's own types, and `heapless`'s, as fields.

#[cfg(feature = "alloc")]
use alloc::{string::String, vec::Vec};

use super::{Entries, FieldType, FromLeaves, Leaves, Place, RowError, Shred};
use crate::coding::numeric::Number;
use crate::schema::{Field, LeafType};

macro_rules! number {
    ($type:ty $(, { $($field:item)* }, { $($read:item)* })?) => {
        impl Shred for $type {
            #[inline(always)]
            fn shred(&self, at: Place, leaves: &mut impl Leaves) {
                leaves.number(at, *self);
            }
        }

        impl FieldType for $type {
            const FIELD: Field<'static> = Field::leaf("", LeafType::Number(Self::TYPE));
            $($($field)*)?
        }

        impl<'a> FromLeaves<'a> for $type {
            #[inline]
            fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
                entries.number(at)
            }
            $($($read)*)?
        }
    };
}

number!(bool);
number!(i8);
number!(u16);
number!(i16);
number!(u32);
number!(i32);
number!(u64);
number!(i64);
number!(f32);
number!(f64);
number!(
    u8,
    {
        const SLICE: Field<'static> = Field::leaf("", LeafType::Bytes);

        #[inline]
        fn shred_slice(bytes: &[u8], at: Place, leaves: &mut impl Leaves) {
            leaves.bytes(at, bytes);
        }
    },
    {
        #[inline]
        fn assemble_slice<E: Entries<'a>>(
            at: Place,
            _: usize,
            entries: &mut E,
            keep: impl FnMut(u8) -> bool,
        ) -> Result<(), RowError> {
            let kept = entries.bytes(at)?.iter().copied().all(keep);
            if kept { Ok(()) } else { Err(RowError::Capacity(at.column)) }
        }
    }
);

impl<T: FieldType> Shred for Option<T> {
    #[inline(always)]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        match self {
            Some(value) => value.shred(at.present(), leaves),
            None => leaves.absent(at, T::COLUMNS),
        }
    }
}

impl<T: FieldType> FieldType for Option<T> {
    const FIELD: Field<'static> = {
        assert!(
            !T::FIELD.node().optional,
            "wrap the inner `Option` of an `Option<Option<_>>` in a struct"
        );
        T::FIELD.optional()
    };
}

impl<'a, T: FieldType + FromLeaves<'a>> FromLeaves<'a> for Option<T> {
    #[inline]
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        entries.enter(at, T::COLUMNS)?.then(|| T::assemble(at.present(), entries)).transpose()
    }
}

impl<T: FieldType, const N: usize> Shred for [T; N] {
    #[inline(always)]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        for (index, element) in self.iter().enumerate() {
            element.shred(at.skip(index * T::COLUMNS), leaves);
        }
    }
}

impl<T: FieldType, const N: usize> FieldType for [T; N] {
    const FIELD: Field<'static> = Field::array("", &T::FIELD, N);
}

impl<'a, T: FieldType + FromLeaves<'a>, const N: usize> FromLeaves<'a> for [T; N] {
    #[inline]
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        let mut elements = heapless::Vec::<T, N>::new();
        for index in 0..N {
            let _ = elements.push(T::assemble(at.skip(index * T::COLUMNS), entries)?);
        }
        elements.into_array().map_err(|_| RowError::Capacity(at.column))
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: FieldType),*> Shred for ($($type,)*) {
            #[inline(always)]
            fn shred(&self, mut at: Place, leaves: &mut impl Leaves) {
                $(self.$index.shred(at.advance($type::COLUMNS), leaves);)*
            }
        }

        impl<$($type: FieldType),*> FieldType for ($($type,)*) {
            const FIELD: Field<'static> = Field::structure("", &[$(Field::of::<$type>(stringify!($index))),*]);
        }

        impl<'a, $($type: FieldType + FromLeaves<'a>),*> FromLeaves<'a> for ($($type,)*) {
            #[inline]
            fn assemble(mut at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
                Ok(($($type::assemble(at.advance($type::COLUMNS), entries)?,)*))
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

impl<T: FieldType> Shred for [T] {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        T::shred_slice(self, at, leaves);
    }
}

impl<T: FieldType> FieldType for [T] {
    const FIELD: Field<'static> = T::SLICE;
}

impl Shred for str {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        leaves.text(at, self);
    }
}

impl FieldType for str {
    const FIELD: Field<'static> = Field::leaf("", LeafType::Text);
}

/// Types that log as what they point to.
macro_rules! like {
    ($([$($generics:tt)*] $type:ty => $target:ty;)*) => {$(
        impl<$($generics)*> Shred for $type {
            #[inline(always)]
            fn shred(&self, at: Place, leaves: &mut impl Leaves) {
                <$target>::shred(self, at, leaves);
            }
        }

        impl<$($generics)*> FieldType for $type {
            const FIELD: Field<'static> = <$target>::FIELD;
        }
    )*};
}

like! {
    [T: FieldType + ?Sized] &T => T;
    [const N: usize] heapless::String<N> => str;
    [T: FieldType, const N: usize] heapless::Vec<T, N> => [T];
}

#[cfg(feature = "alloc")]
like! {
    [] String => str;
    [T: FieldType] Vec<T> => [T];
}

impl<'a: 'b, 'b> FromLeaves<'a> for &'b [u8] {
    #[inline]
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        entries.bytes(at)
    }
}

impl<'a: 'b, 'b> FromLeaves<'a> for &'b str {
    #[inline]
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        str::from_utf8(entries.bytes(at)?).map_err(|_| RowError::Inconsistent(at.column))
    }
}

impl<'a, const N: usize> FromLeaves<'a> for heapless::String<N> {
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        <&str>::assemble(at, entries)?.try_into().map_err(|_| RowError::Capacity(at.column))
    }
}

impl<'a, T: FieldType + FromLeaves<'a>, const N: usize> FromLeaves<'a> for heapless::Vec<T, N> {
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        let mut elements = Self::new();
        T::assemble_slice(at, T::COLUMNS, entries, |element| elements.push(element).is_ok())?;
        Ok(elements)
    }
}

#[cfg(feature = "alloc")]
impl<'a> FromLeaves<'a> for String {
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        <&str>::assemble(at, entries).map(Self::from)
    }
}

#[cfg(feature = "alloc")]
impl<'a, T: FieldType + FromLeaves<'a>> FromLeaves<'a> for Vec<T> {
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError> {
        let mut elements = Self::new();
        T::assemble_slice(at, T::COLUMNS, entries, |element| {
            elements.push(element);
            true
        })?;
        Ok(elements)
    }
}
