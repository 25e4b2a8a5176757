//! The leaf interface: how rows become entries of columns, and entries become rows.
//!
//! The derive, run-time [`Value`]s and Arrow all go through [`Leaves`]. None of them computes a
//! level itself: [`Place`] does.

mod blob;
mod key_value;
mod read;
mod types;
mod value;

pub use blob::Blob;
pub use key_value::KeyValue;
pub use read::{Entries, FromLeaves, RowError};
pub use value::Value;
pub(crate) use value::number;

use crate::coding::numeric::Number;
use crate::schema::{Field, Schema};

/// Where in a row a value stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The first column of the value.
    pub column: usize,
    /// How many optional fields and lists around the value are known to hold something.
    pub definition: u8,
    /// The depth of the list that the value starts a further element of, or zero.
    pub repetition: u8,
    lists: u8,
}

impl Place {
    /// The row itself.
    pub const ROW: Self = Self { column: 0, definition: 0, repetition: 0, lists: 0 };

    /// The field that starts `columns` columns further on.
    #[inline(always)]
    pub const fn skip(self, columns: usize) -> Self {
        Self { column: self.column + columns, ..self }
    }

    /// This place, for a field of `columns` columns; `self` moves on to the next field.
    #[inline(always)]
    pub const fn advance(&mut self, columns: usize) -> Self {
        core::mem::replace(self, self.skip(columns))
    }

    /// Inside an optional field that is not null.
    #[inline(always)]
    pub const fn present(self) -> Self {
        Self { definition: self.definition.saturating_add(1), ..self }
    }

    /// Whether the place is inside a list.
    #[inline(always)]
    pub const fn in_list(self) -> bool {
        self.lists > 0
    }

    /// An element of the list that stands here.
    #[inline(always)]
    pub const fn element(self, index: usize) -> Self {
        let lists = self.lists.saturating_add(1);
        Self {
            repetition: if index == 0 { self.repetition } else { lists },
            lists,
            ..self.present()
        }
    }
}

/// Takes the entries of a row, in the order of a walk through its fields.
pub trait Leaves {
    /// A number.
    fn number<T: Number>(&mut self, at: Place, value: T);

    /// The reading of a counter that wraps, for the `u64` column that says so.
    #[inline]
    fn tick(&mut self, at: Place, reading: u64) {
        self.number(at, reading);
    }

    /// A large value.
    #[inline]
    fn blob(&mut self, at: Place, blob: Blob) {
        self.number(at, blob.to_bits());
    }

    /// A string.
    fn text(&mut self, at: Place, value: &str);

    /// Bytes.
    fn bytes(&mut self, at: Place, value: &[u8]);

    /// A null or an empty list, which has this many columns under it.
    fn absent(&mut self, at: Place, columns: usize);
}

/// A value that can hand its leaves over. A push walks a row twice, first to measure and check it,
/// and both walks must give the same entries.
pub trait Shred {
    /// Gives the value's entries to `leaves`.
    fn shred(&self, at: Place, leaves: &mut impl Leaves);
}

/// A type that can be a field of a record.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a siltlog record",
    note = "fields may be bool, u8 to u64, i8 to i64, f32, f64, strings, slices, arrays, tuples, `Option`, `heapless::Vec`, or a type with `#[derive(Record)]`",
    note = "log any other type as one of those: `#[silt(as = u32, to = convert)]` on the field, where `to` can be left out if there is a `From`"
)]
pub trait FieldType: Shred {
    /// The type as a field with no name.
    const FIELD: Field<'static>;

    /// The number of its leaf columns.
    const COLUMNS: usize = Self::FIELD.columns();

    /// A slice of this type as a field: a list, except that a slice of `u8` is bytes.
    #[doc(hidden)]
    const SLICE: Field<'static> = Field::list("", &Self::FIELD);

    #[doc(hidden)]
    #[inline]
    fn shred_slice(elements: &[Self], at: Place, leaves: &mut impl Leaves)
    where
        Self: Sized,
    {
        if elements.is_empty() {
            leaves.absent(at, Self::COLUMNS);
        }
        for (index, element) in elements.iter().enumerate() {
            element.shred(at.element(index), leaves);
        }
    }
}

/// A type whose values are the rows of a stream. Get it with `#[derive(Record)]`.
#[diagnostic::on_unimplemented(
    note = "add `#[derive(Record)]` to `{Self}`; if it is generic, wrap it in a record that is not"
)]
pub trait Record: FieldType {
    /// The schema, built at compile time.
    const SCHEMA: Schema<'static>;
}

/// The type of row of a stream whose schema was built at run time.
#[derive(Clone, Copy, Debug)]
pub enum Dynamic {}

/// A row that a stream of `T` takes: a `T`, whatever its lifetimes, or for a [`Dynamic`] stream
/// anything that can be checked against the schema.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a row of a stream of `{T}`")]
pub trait Row<T>: Shred {
    /// The row's fields, if it is of the stream's own type and so known to fit it.
    #[doc(hidden)]
    const TYPED: Option<Field<'static>> = None;
}

impl<R: Shred + ?Sized> Row<Dynamic> for R {}

impl<'a> Field<'a> {
    /// The field that holds a `T`.
    pub const fn of<T: FieldType + ?Sized>(name: &'a str) -> Self {
        T::FIELD.named(name)
    }
}

/// What the derive expands to. Errors surface at compile time.
#[doc(hidden)]
pub mod derived {
    use crate::schema::{Field, Node, Schema, SchemaError, Shape};

    /// The fields of a record: its own if it is just a struct, or else `alone`, which is all of it.
    pub const fn fields<'a>(record: Field<'a>, alone: &'a [Field<'a>]) -> &'a [Field<'a>] {
        let Node { shape, optional, attributes, .. } = record.node();
        if matches!(shape, Shape::Struct(_))
            && !optional
            && attributes.unit.is_none()
            && attributes.scale.is_none()
        {
            record.children()
        } else {
            alone
        }
    }

    /// The field for a variant's data. Data that is optional itself goes in the struct `wrapped`.
    pub const fn variant<'a>(
        name: &'a str,
        data: Field<'a>,
        wrapped: &'a [Field<'a>],
    ) -> Field<'a> {
        if data.node().optional { Field::structure(name, wrapped) } else { data.named(name) }
            .optional()
    }

    pub const fn encode<const LEN: usize>(fields: &[Field]) -> [u8; LEN] {
        let mut bytes = [0; LEN];
        match Schema::build(fields, &mut bytes) {
            Ok(_) => bytes,
            Err(SchemaError::Empty) => panic!("a struct needs a field, and an array an element"),
            Err(SchemaError::TooWide) => panic!(
                "too many columns: each element of an array is one, so log long arrays as slices"
            ),
            Err(SchemaError::TooDeep) => {
                panic!("the record nests too deep: see `siltlog_core::limits`")
            }
            Err(_) => {
                panic!(
                    "`time` and `utc` need a number, `scale` a finite value that is not zero, and `wraps` one counter of 1 to 63 bits"
                )
            }
        }
    }

    /// Calls a field's conversion, with both types known to it.
    #[inline(always)]
    pub fn convert<From, To>(value: From, conversion: impl FnOnce(From) -> To) -> To {
        conversion(value)
    }

    pub const fn schema(bytes: &[u8]) -> Schema<'_> {
        Schema::checked_before(bytes)
    }
}
