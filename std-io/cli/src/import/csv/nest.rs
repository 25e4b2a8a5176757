//! Flat columns as the structs and arrays of a schema.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::{Array, ArrayRef, FixedSizeListArray, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::Field;
use siltlog::Tree;
use siltlog::core::schema::Shape;

use super::sheet::Sheet;

/// Puts leaves together as a field. An optional struct or array is null where all of them are.
pub fn nest(
    field: &Tree,
    leaves: &mut impl Iterator<Item = ArrayRef>,
    sheet: &Sheet,
) -> Result<ArrayRef> {
    if field.shape.stored_as().is_some() {
        return Ok(leaves.next().expect("each leaf has a column"));
    }
    let (rows, parts) = (
        sheet.records.len(),
        field
            .placed_children()
            .map(|(_, child)| nest(child, leaves, sheet))
            .collect::<Result<Vec<_>>>()?,
    );
    let is_there = |row| parts.iter().any(|part| part.is_valid(row));
    let may_be_null = field.optional
        || field
            .placed_children()
            .zip(&parts)
            .any(|((_, child), part)| !child.optional && part.null_count() > 0);
    let nulls = may_be_null.then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows, is_there)));
    for ((_, child), part) in field
        .placed_children()
        .zip(&parts)
        .filter(|((_, child), part)| !child.optional && part.null_count() > 0)
    {
        if let Some(row) = (0..rows).find(|&row| part.is_null(row) && is_there(row)) {
            return Err(anyhow!(
                "line {}: only some cells of {:?} are empty, and {child} is not nullable",
                sheet.records[row].line,
                field.name
            ));
        }
    }
    let describe = |child: &Tree, part: &ArrayRef| {
        Arc::new(Field::new(&child.name, part.data_type().clone(), child.optional))
    };
    Ok(match field.shape {
        Shape::Array(len) => {
            let order: Vec<_> =
                (0..rows).flat_map(|row| (0..len).map(move |index| (index, row))).collect();
            let values = arrow_select::interleave::interleave(
                &parts.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
                &order,
            )?;
            Arc::new(FixedSizeListArray::try_new(
                describe(&field.children[0], &values),
                len as i32,
                values,
                nulls,
            )?)
        }
        _ => Arc::new(StructArray::try_new(
            field.children.iter().zip(&parts).map(|(child, part)| describe(child, part)).collect(),
            parts,
            nulls,
        )?),
    })
}
