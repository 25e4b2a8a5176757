//! Types that other programs cannot read from Parquet, and those that stand in for them there.
//! A field's metadata says what it was, so that an import can undo the change.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use siltlog::arrow::{TYPE_NAME, logical_type, type_name, with_inherited_nulls};

const ARRAY_LEN: &str = "silt.array_len";

pub fn with_stand_ins(schema: &Schema) -> SchemaRef {
    map_fields(schema, |field| stand_in(field, false))
}

pub fn with_originals(schema: &Schema) -> SchemaRef {
    map_fields(schema, original)
}

fn map_fields(schema: &Schema, map: impl Fn(&FieldRef) -> FieldRef) -> SchemaRef {
    let fields: Vec<_> = schema.fields().iter().map(map).collect();
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

/// Parquet counts no time in seconds, and no dates in milliseconds.
fn in_milliseconds(data_type: &DataType) -> Option<DataType> {
    Some(match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Timestamp(TimeUnit::Millisecond, None),
        _ => return None,
    })
}

fn stand_in(field: &Field, within_null: bool) -> FieldRef {
    let (nullable, mut metadata) = (within_null || field.is_nullable(), field.metadata().clone());
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| stand_in(field, nullable)).collect())
        }
        DataType::List(element) => DataType::List(stand_in(element, nullable)),
        // Parquet has no fixed arrays, and pyarrow fails to restore one where it is null.
        DataType::FixedSizeList(element, len) if nullable => {
            metadata.insert(ARRAY_LEN, len.to_string());
            DataType::List(stand_in(element, true))
        }
        DataType::FixedSizeList(element, len) => {
            DataType::FixedSizeList(stand_in(element, false), *len)
        }
        leaf => match in_milliseconds(leaf).zip(type_name(leaf)) {
            Some((finer, (_, name))) => {
                metadata.insert(TYPE_NAME, name);
                finer
            }
            None => leaf.clone(),
        },
    };
    Arc::new(field.clone().with_data_type(data_type).with_metadata(metadata))
}

fn original(field: &FieldRef) -> FieldRef {
    let metadata = field.metadata();
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(original).collect()),
        DataType::FixedSizeList(element, len) => DataType::FixedSizeList(original(element), *len),
        DataType::List(element) => match metadata.get(ARRAY_LEN).map(|len| len.parse::<u16>()) {
            Some(Ok(len)) => DataType::FixedSizeList(original(element), len.into()),
            _ => DataType::List(original(element)),
        },
        leaf => type_name(leaf)
            .and_then(|(stored, _)| logical_type(stored, metadata.get(TYPE_NAME)?))
            .filter(|was| in_milliseconds(was).as_ref() == Some(leaf))
            .unwrap_or_else(|| leaf.clone()),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Converts a batch to or from its stand-ins, unless that would change a value.
pub fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let exactly = |array: &ArrayRef, to: &DataType| {
        if to == array.data_type() {
            return Ok(array.clone());
        }
        let array = with_inherited_nulls(array)?;
        let converted = cast(&array, to)?;
        ensure!(cast(&converted, array.data_type())? == array, "a value does not fit in {to}");
        Ok(converted)
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(|(array, field)| {
        exactly(array, field.data_type()).with_context(|| format!("column {:?}", field.name()))
    });
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}
