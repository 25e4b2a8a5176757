//! Between logs and Arrow: schemas, decoded columns to arrays, and arrays to rows.
//!
//! | in a log | in Arrow |
//! | --- | --- |
//! | bool, integers, floats | the same |
//! | string, bytes | `Utf8`, `Binary`; their large and view forms can be written too |
//! | struct | `Struct` |
//! | fixed array | `FixedSizeList` |
//! | list | `List`; `LargeList` can be written too |
//!
//! Attributes are field metadata, under [`UNIT`], [`SCALE`] and [`TIME_UNIT`].

mod assemble;
mod schema;
mod shred;

pub use arrow_array as array;
pub use arrow_schema as types;
pub(crate) use assemble::assemble;
pub use schema::{SCALE, TIME_UNIT, UNIT, from_schema, to_field};
pub use shred::BatchRows;
