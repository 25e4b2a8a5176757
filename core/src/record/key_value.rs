//! Rows of opaque keys and values.

use crate::schema::{Field, Schema, SchemaError};

/// A row for those who bring their own serialiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, siltlog_derive::Record)]
#[silt(crate = crate)]
pub struct KeyValue<'a> {
    /// Any bytes.
    pub key: &'a [u8],
    /// Any bytes.
    pub value: &'a [u8],
}

impl KeyValue<'_> {
    /// The schema of a dynamic stream of these rows, which names the types behind the bytes.
    pub const fn schema<'a>(
        key_type: &str,
        value_type: &str,
        buffer: &'a mut [u8],
    ) -> Result<Schema<'a>, SchemaError> {
        Schema::build(
            &[
                Field::of::<[u8]>("key").type_name(key_type),
                Field::of::<[u8]>("value").type_name(value_type),
            ],
            buffer,
        )
    }
}
