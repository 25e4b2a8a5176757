//! The blobs of a record batch, which go into a log before their rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema};
use siltlog_core::Blob;
use siltlog_core::schema::Shape;

use crate::{Result, Tree};

/// The bytes of blobs that go before a row at most, beside its own, so that readers find them nearby.
const STEP_LEN: usize = 1 << 20;

/// Takes the first rows off a batch, with each value of the stream's blob fields replaced by the
/// bits of what `write` has made of it.
pub fn take_rows(
    batch: &mut RecordBatch,
    stream: &Tree,
    mut write: impl FnMut(&str, &[u8]) -> Result<Blob>,
) -> Result<RecordBatch> {
    let is_blob = |index: &usize| {
        stream.children.get(*index).is_some_and(|field| field.shape == Shape::Blob)
            && matches!(
                batch.column(*index).data_type(),
                DataType::Binary | DataType::LargeBinary | DataType::BinaryView
            )
    };
    let places: Vec<_> = (0..batch.num_columns()).filter(is_blob).collect();
    let (mut bits, mut rows, mut len) =
        (vec![Vec::new(); places.len()], if places.is_empty() { batch.num_rows() } else { 0 }, 0);
    while rows < batch.num_rows() && len < STEP_LEN {
        for (&index, bits) in places.iter().zip(&mut bits) {
            let content = value(batch.column(index), rows);
            len += content.map_or(0, <[u8]>::len);
            bits.push(
                content
                    .map(|content| write(&stream.children[index].name, content).map(Blob::to_bits))
                    .transpose()?,
            );
        }
        rows += 1;
    }
    let taken = batch.slice(0, rows);
    *batch = batch.slice(rows, batch.num_rows() - rows);
    if places.is_empty() {
        return Ok(taken);
    }
    let (mut fields, mut columns) =
        (taken.schema_ref().fields().to_vec(), taken.columns().to_vec());
    for (index, bits) in places.into_iter().zip(bits) {
        fields[index] = Field::clone(&fields[index]).with_data_type(DataType::UInt64).into();
        columns[index] = Arc::new(UInt64Array::from(bits));
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

fn value(array: &dyn Array, row: usize) -> Option<&[u8]> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Binary => array.as_binary::<i32>().value(row),
        DataType::LargeBinary => array.as_binary::<i64>().value(row),
        _ => array.as_binary_view().value(row),
    })
}
