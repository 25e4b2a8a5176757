//! Plain values, made into the logical types that their type names stand for.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, DecimalType, Int64Type};
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, ListArray, NullArray, PrimitiveArray, StructArray,
};
use arrow_buffer::i256;
use arrow_schema::{ArrowError, DataType, Field};

use super::logical::{decimal_from_bytes, type_name};
use super::lower::retyped;
use super::schema::leaf_type;
use super::{Adapter, Stop};
use crate::Error;

/// A field that is read from a log, with its logical types as they are stored. None if it has none.
pub fn plain_field(field: &Field) -> Option<Field> {
    let plain = match field.data_type() {
        DataType::Struct(fields) => {
            let plain: Vec<_> = fields.iter().map(|field| plain_field(field)).collect();
            plain.iter().flatten().next()?;
            let either = plain.into_iter().zip(fields);
            DataType::Struct(either.map(|(new, old)| new.map_or(old.clone(), Arc::new)).collect())
        }
        DataType::FixedSizeList(element, len) => {
            DataType::FixedSizeList(plain_field(element)?.into(), *len)
        }
        DataType::List(element) => DataType::List(plain_field(element)?.into()),
        leaf => leaf_type(type_name(leaf)?.0),
    };
    Some(field.clone().with_data_type(plain))
}

impl Adapter<'_> {
    /// Takes an array of the field's [plain](plain_field) type.
    pub(super) fn raise(&mut self, array: &ArrayRef, field: &Field) -> Result<ArrayRef, Stop> {
        let nulls = array.nulls().cloned();
        Ok(match field.data_type() {
            same if same == array.data_type() => array.clone(),
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().zip(fields);
                let columns = columns.map(|(column, field)| self.raise(column, field));
                Arc::new(StructArray::try_new(
                    fields.clone(),
                    columns.collect::<Result<_, _>>()?,
                    nulls,
                )?)
            }
            DataType::FixedSizeList(element, len) => {
                let values = self.raise(array.as_fixed_size_list().values(), element)?;
                Arc::new(FixedSizeListArray::try_new(element.clone(), *len, values, nulls)?)
            }
            DataType::List(element) => {
                let list = array.as_list::<i32>();
                let [first, last] = [0, list.len()].map(|row| list.offsets()[row] as usize);
                let values = self.raise(&list.values().slice(first, last - first), element)?;
                let offsets = arrow_buffer::OffsetBuffer::from_lengths(list.offsets().lengths());
                Arc::new(ListArray::try_new(element.clone(), offsets, values, nulls)?)
            }
            logical => {
                if let DataType::FixedSizeBinary(len) = logical {
                    self.grow(array.len().saturating_mul(*len as usize), field)?;
                }
                leaf(array, logical)
                    .map_err(|cause| Error::Cast { field: field.name().clone(), cause })?
            }
        })
    }
}

fn leaf(array: &ArrayRef, logical: &DataType) -> Result<ArrayRef, ArrowError> {
    let misfit = || ArrowError::CastError(format!("it holds a value that is no {logical}"));
    let same_bits: ArrayRef = match logical {
        DataType::Decimal128(..) => match array.as_primitive_opt::<Int64Type>() {
            Some(digits) => Arc::new(digits.unary::<_, Decimal128Type>(i128::from)),
            None => {
                wide_decimals::<Decimal128Type, _>(array, i128::from_be_bytes).ok_or_else(misfit)?
            }
        },
        DataType::Decimal256(..) => {
            wide_decimals::<Decimal256Type, _>(array, i256::from_be_bytes).ok_or_else(misfit)?
        }
        DataType::FixedSizeBinary(len) => {
            // A required field has empty slots where its parent is null.
            let (len, values) = (*len as usize, array.as_binary::<i32>());
            let mut bytes = vec![0; len * values.len()];
            for (row, value) in values.iter().enumerate() {
                match value.unwrap_or_default() {
                    [] => {}
                    value if value.len() == len => bytes[row * len..][..len].copy_from_slice(value),
                    _ => return Err(misfit()),
                }
            }
            let data = array.to_data().into_builder().offset(0).buffers(vec![bytes.into()]);
            return data.data_type(logical.clone()).build().map(arrow_array::make_array);
        }
        DataType::Float16 => return arrow_cast::cast(array, logical),
        DataType::Null if array.null_count() < array.len() => return Err(misfit()),
        DataType::Null => return Ok(Arc::new(NullArray::new(array.len()))),
        _ => array.clone(),
    };
    retyped(&same_bits, logical.clone())
}

fn wide_decimals<T: DecimalType, const LEN: usize>(
    array: &ArrayRef,
    from_be_bytes: fn([u8; LEN]) -> T::Native,
) -> Option<ArrayRef> {
    let digits = array.as_binary::<i32>().iter().map(|bytes| match bytes.unwrap_or_default() {
        [] => Some(T::Native::default()),
        bytes => decimal_from_bytes(bytes).map(from_be_bytes),
    });
    let digits = digits.collect::<Option<Vec<_>>>()?;
    Some(Arc::new(PrimitiveArray::<T>::new(digits.into(), array.nulls().cloned())))
}
