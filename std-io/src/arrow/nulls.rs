//! Nulls that required fields have only because a field around them is null.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, StructArray, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Field};

/// The same values, with each required struct or fixed array null where its parent is. Parquet's
/// readers leave such nulls to the innermost fields, and Arrow's kernels then refuse the array.
pub fn with_inherited_nulls(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    inherit(array, None)
}

fn inherit(array: &ArrayRef, outer: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    let nulls = || NullBuffer::union(array.nulls(), outer);
    let is_required_parent = |field: &Field| {
        !field.is_nullable()
            && matches!(field.data_type(), DataType::Struct(_) | DataType::FixedSizeList(..))
    };
    Ok(match array.data_type() {
        DataType::Struct(fields) => {
            let (nulls, old) = (nulls(), array.as_struct().columns());
            let columns = fields.iter().zip(old).map(|(field, column)| {
                inherit(column, nulls.as_ref().filter(|_| is_required_parent(field)))
            });
            let columns = columns.collect::<Result<Vec<_>, _>>()?;
            if outer.is_none() && columns.iter().zip(old).all(|(new, old)| Arc::ptr_eq(new, old)) {
                return Ok(array.clone());
            }
            Arc::new(StructArray::try_new(fields.clone(), columns, nulls)?)
        }
        DataType::FixedSizeList(element, len) => {
            let (nulls, old) = (nulls(), array.as_fixed_size_list().values());
            let inner = nulls.as_ref().filter(|_| is_required_parent(element));
            let values = inherit(old, inner.map(|nulls| nulls.expand(*len as usize)).as_ref())?;
            if outer.is_none() && Arc::ptr_eq(&values, old) {
                return Ok(array.clone());
            }
            Arc::new(FixedSizeListArray::try_new(element.clone(), *len, values, nulls)?)
        }
        DataType::List(_) | DataType::LargeList(_) | DataType::Map(..) => {
            let data = array.to_data();
            let old = make_array(data.child_data()[0].clone());
            let values = inherit(&old, None)?;
            if Arc::ptr_eq(&values, &old) {
                return Ok(array.clone());
            }
            make_array(data.into_builder().child_data(vec![values.to_data()]).build()?)
        }
        _ => array.clone(),
    })
}
