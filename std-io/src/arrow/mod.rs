//! Between logs and Arrow: schemas, decoded columns to arrays, and arrays to rows.
//!
//! | in a log | in Arrow |
//! | --- | --- |
//! | bool, integers, floats | the same |
//! | string, bytes | `Utf8`, `Binary`; their large and view forms can be written too |
//! | blob | `Binary`, marked with [`BLOB`]; within another field it is written as bytes |
//! | enum | `Utf8`: the variant's name |
//! | struct | `Struct` |
//! | fixed array | `FixedSizeList` |
//! | list | `List`; its large and view forms can be written too |
//! | a value with a [`type_name`] | a timestamp, date, time, duration, decimal, `Float16`, `FixedSizeBinary` or `Null` |
//!
//! Some types are written as others, and read back as those: a dictionary or run-end array as its
//! values, a map as a list of its entries, an interval as a struct of `months`, `days` and
//! `nanoseconds`, and a union as a struct of the name of its `variant` and a field for each.
//!
//! Attributes are field metadata: [`UNIT`], [`SCALE`], [`TIME_UNIT`], [`TYPE_NAME`], `silt.clock` and
//! `silt.utc_unit`. The schema's metadata has `silt.stream`, `silt.device`, `silt.generation` and the
//! log's own keys; where logs differ, their values are listed with commas.

mod adapt;
mod assemble;
mod blobs;
mod flat;
mod logical;
mod lower;
mod nulls;
mod raise;
mod schema;
mod shred;

pub(crate) use adapt::{Adapter, Stop};
pub use arrow_array as array;
pub use arrow_schema as types;
pub(crate) use assemble::assemble_fields;
pub(crate) use blobs::take_rows;
pub(crate) use flat::with_columns;
pub(crate) use logical::{decimal_to_bytes, logical_type_of};
pub use logical::{logical_type, tick, type_name};
pub use lower::to_stored_batch;
pub use nulls::with_inherited_nulls;
pub(crate) use raise::plain_field;
pub use schema::{BLOB, SCALE, TIME_UNIT, TYPE_NAME, UNIT, from_schema, to_field};
pub(crate) use schema::{log_metadata, to_stored_field};
pub use shred::BatchRows;
