//! Between logs and Arrow: schemas, decoded columns to arrays, and arrays to rows.
//!
//! | in a log | in Arrow |
//! | --- | --- |
//! | bool, integers, floats | the same |
//! | string, bytes | `Utf8`, `Binary`; their large and view forms can be written too |
//! | blob | `Binary` |
//! | enum | `Utf8`: the variant's name |
//! | struct | `Struct` |
//! | fixed array | `FixedSizeList` |
//! | list | `List`; `LargeList` can be written too |
//!
//! Attributes are field metadata: [`UNIT`], [`SCALE`], [`TIME_UNIT`], [`TYPE_NAME`], `silt.clock` and
//! `silt.utc_unit`. The schema's metadata has `silt.stream`, `silt.device`, `silt.generation` and the
//! log's own keys; where logs differ, their values are listed with commas.

mod adapt;
mod assemble;
mod schema;
mod shred;

pub(crate) use adapt::{Adapter, Stop};
pub use arrow_array as array;
pub use arrow_schema as types;
pub(crate) use assemble::assemble_fields;
pub use schema::{SCALE, TIME_UNIT, TYPE_NAME, UNIT, from_schema, to_field};
pub(crate) use schema::{log_metadata, to_stored_field};
pub use shred::BatchRows;
