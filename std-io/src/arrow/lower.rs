//! Arrays of any Arrow type, made into the plain values, structs and lists that a log stores.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryArray, FixedSizeListArray, GenericListArray, ListArray, OffsetSizeTrait,
    RecordBatch, RecordBatchOptions, StringArray, StructArray, UnionArray, make_array,
};
use arrow_buffer::i256;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, IntervalUnit, Schema};
use arrow_select::union_extract::union_extract;
use siltlog_core::schema::Shape;

use super::logical::{decimal_to_bytes, type_name};
use super::schema::{interval_fields, leaf_type, union_fields};
use super::with_inherited_nulls;
use crate::{Error, Result, Tree};

/// A batch with only the types that [`BatchRows`](super::BatchRows) takes, for a stream of this schema.
/// Columns that have those already are not copied.
pub fn to_stored_batch(batch: &RecordBatch, stream: &Tree) -> Result<RecordBatch> {
    let columns =
        batch.columns().iter().map(with_inherited_nulls).collect::<Result<Vec<_>, _>>()?;
    let Some((fields, columns)) = lower_all(batch.schema_ref().fields(), &columns, stream)? else {
        return Ok(batch.clone());
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}

/// The children of a struct, array or list, unless they stay as they are. Those that do not match
/// the stream's stay too, for the check that follows to describe.
fn lower_all(
    fields: &[FieldRef],
    arrays: &[ArrayRef],
    parent: &Tree,
) -> Result<Option<(Fields, Vec<ArrayRef>)>> {
    if fields.len() != parent.children.len() {
        return Ok(None);
    }
    let named = |error, tree: &Tree| match error {
        Error::Arrow(cause) if !tree.name.is_empty() => {
            Error::Cast { field: tree.name.clone(), cause }
        }
        other => other,
    };
    let lowered = arrays
        .iter()
        .zip(&parent.children)
        .map(|(array, tree)| lower(array, tree).map_err(|error| named(error, tree)))
        .collect::<Result<Vec<_>>>()?;
    if lowered.iter().zip(arrays).all(|(new, old)| Arc::ptr_eq(new, old)) {
        return Ok(None);
    }
    let fields = fields.iter().zip(&lowered).zip(&parent.children).map(|((field, array), tree)| {
        Field::new(field.name(), array.data_type().clone(), field.is_nullable() || tree.optional)
    });
    Ok(Some((fields.collect(), lowered)))
}

fn lower(array: &ArrayRef, tree: &Tree) -> Result<ArrayRef> {
    let simpler: ArrayRef = match array.data_type() {
        DataType::Struct(fields) => {
            return Ok(match lower_all(fields, array.as_struct().columns(), tree)? {
                Some((fields, columns)) => {
                    Arc::new(StructArray::try_new(fields, columns, array.nulls().cloned())?)
                }
                None => array.clone(),
            });
        }
        DataType::List(element) => return list::<i32>(array, element, tree),
        DataType::LargeList(element) => return list::<i64>(array, element, tree),
        DataType::FixedSizeList(element, len) if tree.shape != Shape::List => {
            return Ok(match elements(element, array.as_fixed_size_list().values(), tree)? {
                Some((element, values)) => Arc::new(FixedSizeListArray::try_new(
                    element,
                    *len,
                    values,
                    array.nulls().cloned(),
                )?),
                None => array.clone(),
            });
        }
        DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => {
            let element = element.as_ref().clone().with_nullable(true);
            cast(array, &DataType::LargeList(element.into()))?
        }
        DataType::Map(entries, _) => {
            let map = array.as_map();
            Arc::new(ListArray::try_new(
                entries.clone(),
                map.offsets().clone(),
                Arc::new(map.entries().clone()),
                map.nulls().cloned(),
            )?)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            arrow_select::take::take(dictionary.values(), dictionary.keys(), None)?
        }
        DataType::RunEndEncoded(_, values) => cast(array, values.data_type())?,
        DataType::Union(..) => union(array.as_union())?,
        DataType::Interval(_) => interval(array)?,
        _ => return leaf(array, tree),
    };
    lower(&simpler, tree)
}

fn elements(
    element: &FieldRef,
    values: &ArrayRef,
    parent: &Tree,
) -> Result<Option<(FieldRef, ArrayRef)>> {
    let lowered = lower_all(std::slice::from_ref(element), std::slice::from_ref(values), parent)?;
    Ok(lowered.map(|(fields, arrays)| (fields[0].clone(), arrays[0].clone())))
}

fn list<O: OffsetSizeTrait>(array: &ArrayRef, element: &FieldRef, tree: &Tree) -> Result<ArrayRef> {
    let list = array.as_list::<O>();
    // A slice of a long list keeps all of its values.
    let [first, last] = [0, list.len()].map(|row| list.offsets()[row].as_usize());
    let Some((element, values)) =
        elements(element, &list.values().slice(first, last - first), tree)?
    else {
        return Ok(array.clone());
    };
    let offsets = arrow_buffer::OffsetBuffer::from_lengths(list.offsets().lengths());
    Ok(Arc::new(GenericListArray::<O>::try_new(element, offsets, values, list.nulls().cloned())?))
}

fn union(union: &UnionArray) -> Result<ArrayRef> {
    let names: HashMap<_, _> =
        union.fields().iter().map(|(id, field)| (id, field.name())).collect();
    let tags = StringArray::from_iter_values(union.type_ids().iter().map(|id| names[id]));
    let fields = union_fields(union.fields());
    let values = fields[1..].iter().map(|field| union_extract(union, field.name()));
    let columns = [Ok(Arc::new(tags) as _)].into_iter().chain(values).collect::<Result<_, _>>()?;
    Ok(Arc::new(StructArray::try_new(fields, columns, union.logical_nulls())?))
}

fn interval(array: &ArrayRef) -> Result<ArrayRef> {
    let array = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
    let parts: Vec<ArrayRef> = vec![
        Arc::new(intervals.unary::<_, Int32Type>(|interval| interval.months)),
        Arc::new(intervals.unary::<_, Int32Type>(|interval| interval.days)),
        Arc::new(intervals.unary::<_, Int64Type>(|interval| interval.nanoseconds)),
    ];
    Ok(Arc::new(StructArray::try_new(interval_fields(), parts, array.nulls().cloned())?))
}

fn leaf(array: &ArrayRef, tree: &Tree) -> Result<ArrayRef> {
    let Some((stored, name)) = type_name(array.data_type()) else { return Ok(array.clone()) };
    if tree.shape != Shape::Leaf(stored) || tree.attributes.type_name.as_ref() != Some(&name) {
        let wanted = tree.attributes.type_name.clone().unwrap_or_else(|| tree.to_string());
        return Err(Error::BatchMismatch(format!("{:?} is {name}, not {wanted}", tree.name)));
    }
    let stored = leaf_type(stored);
    Ok(match array.data_type() {
        DataType::Decimal128(..) if stored == DataType::Int64 => {
            let narrow = |digits: i128| {
                i64::try_from(digits)
                    .map_err(|_| ArrowError::CastError(format!("{digits} is too long for {name}")))
            };
            Arc::new(array.as_primitive::<Decimal128Type>().try_unary::<_, Int64Type, _>(narrow)?)
        }
        DataType::Decimal128(..) => wide_decimals::<Decimal128Type>(array, i256::from_i128),
        DataType::Decimal256(..) => wide_decimals::<Decimal256Type>(array, |digits| digits),
        DataType::Float16 | DataType::FixedSizeBinary(_) | DataType::Null => cast(array, &stored)?,
        _ => retyped(array, stored)?,
    })
}

fn wide_decimals<T: DecimalType>(array: &ArrayRef, widen: fn(T::Native) -> i256) -> ArrayRef {
    let bytes = |digits| decimal_to_bytes(widen(digits), T::BYTE_LENGTH);
    Arc::new(BinaryArray::from_iter(
        array.as_primitive::<T>().iter().map(|digits| digits.map(bytes)),
    ))
}

/// The same bits as another type. A cast would rescale decimals, and look up time zones.
pub fn retyped(array: &ArrayRef, data_type: DataType) -> Result<ArrayRef, ArrowError> {
    array.to_data().into_builder().data_type(data_type).build().map(make_array)
}
