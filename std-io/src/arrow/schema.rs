//! Schemas, to Arrow's and back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, Schema, UnionFields};
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::limits::{MAX_COLUMNS, MAX_DEPTH};
use siltlog_core::schema::{Attributes, LeafType, SchemaError, Shape, TimeUnit};

use super::logical::{logical_type_of, tick, type_name};
use crate::merge::TAG;
use crate::{Error, LogInfo, Result, Tree};

/// The metadata key of a field's unit.
pub const UNIT: &str = "silt.unit";
/// The metadata key of what to multiply a field's values by.
pub const SCALE: &str = "silt.scale";
/// The metadata key of the time field's tick: `s`, `ms`, `us` or `ns`.
pub const TIME_UNIT: &str = "silt.time_unit";

/// The metadata key of what a field's values are, where the Arrow type does not say.
pub const TYPE_NAME: &str = "silt.type_name";
/// The metadata key that makes a top-level field of bytes a blob, which may be of any length: `plain`
/// or `compressed`.
pub const BLOB: &str = "silt.blob";
const CLOCK: &str = "silt.clock";
const UTC_UNIT: &str = "silt.utc_unit";

pub(super) fn number_type(ty: NumberType) -> DataType {
    match ty {
        NumberType::Bool => DataType::Boolean,
        NumberType::U8 => DataType::UInt8,
        NumberType::I8 => DataType::Int8,
        NumberType::U16 => DataType::UInt16,
        NumberType::I16 => DataType::Int16,
        NumberType::U32 => DataType::UInt32,
        NumberType::I32 => DataType::Int32,
        NumberType::F32 => DataType::Float32,
        NumberType::U64 => DataType::UInt64,
        NumberType::I64 => DataType::Int64,
        NumberType::F64 => DataType::Float64,
    }
}

pub fn leaf_type(ty: LeafType) -> DataType {
    match ty {
        LeafType::Number(ty) => number_type(ty),
        LeafType::Text => DataType::Utf8,
        LeafType::Bytes => DataType::Binary,
    }
}

/// The struct that an interval is stored as.
pub fn interval_fields() -> Fields {
    [("months", DataType::Int32), ("days", DataType::Int32), ("nanoseconds", DataType::Int64)]
        .into_iter()
        .map(|(name, data_type)| Field::new(name, data_type, false))
        .collect()
}

/// The struct that a union is stored as, which reads like an enum with data.
pub fn union_fields(variants: &UnionFields) -> Fields {
    let with_data = variants.iter().filter(|(_, field)| !field.data_type().is_null());
    std::iter::once(Field::new(TAG, DataType::Utf8, false))
        .chain(with_data.map(|(_, field)| field.as_ref().clone().with_nullable(true)))
        .collect()
}

/// The Arrow field that a field of a log is read as.
pub fn to_field(tree: &Tree) -> Field {
    field(tree, false)
}

/// Likewise, but with an enum as its index, a blob as its reference, and no logical types.
pub fn to_stored_field(tree: &Tree) -> Field {
    field(tree, true)
}

fn field(tree: &Tree, stored: bool) -> Field {
    let element =
        || Arc::new(field(&tree.children[0], stored).with_name(Field::LIST_FIELD_DEFAULT_NAME));
    let shape = tree.shape.stored_as().filter(|_| stored).map_or(tree.shape, Shape::Leaf);
    let data_type = match shape {
        Shape::Leaf(ty) => leaf_type(ty),
        Shape::Enum(_) | Shape::Variant => DataType::Utf8,
        Shape::Blob => DataType::Binary,
        Shape::Struct(_) => {
            DataType::Struct(tree.children.iter().map(|child| field(child, stored)).collect())
        }
        Shape::Array(len) => DataType::FixedSizeList(element(), len as i32),
        Shape::List => DataType::List(element()),
    };
    let Attributes { unit, scale, time, clock, utc, type_name, compress, .. } =
        tree.attributes.clone();
    let logical = logical_type_of(tree).filter(|_| !stored);
    let [time, utc] = [time, utc].map(|unit| unit.map(|unit| unit.name().into()));
    let attributes = [
        (UNIT, unit),
        (SCALE, scale.map(|scale| scale.to_string())),
        (TIME_UNIT, time),
        (CLOCK, clock),
        (
            BLOB,
            (tree.shape == Shape::Blob && !stored)
                .then(|| if compress == Some(true) { "compressed" } else { "plain" }.into()),
        ),
        (UTC_UNIT, utc),
        (TYPE_NAME, type_name.filter(|_| logical.is_none())),
    ];
    let metadata: HashMap<_, _> =
        attributes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    Field::new(&tree.name, logical.unwrap_or(data_type), tree.optional).with_metadata(metadata)
}

/// The schema of a stream that holds batches of this schema. If no field is marked as the time, the
/// first top-level timestamp is, on the clock `utc`. Fixed arrays become lists if they would
/// otherwise take more columns than a schema can have.
pub fn from_schema(schema: &Schema) -> Result<Tree> {
    let fields = schema.fields().iter().map(|field| from_field(field, field.name(), 1));
    let mut tree = Tree::structure("", fields.collect::<Result<_>>()?);
    while tree.columns() > MAX_COLUMNS
        && let Some(longest) = longest_array(&mut tree)
    {
        *longest = Shape::List;
    }
    let timestamp = tree.children.iter().enumerate().find_map(|(index, field)| {
        let DataType::Timestamp(unit, _) = logical_type_of(field)? else { return None };
        Some((index, tick(unit)))
    });
    if let Some((index, unit)) = timestamp.filter(|_| !has_time(&tree)) {
        let attributes = &mut tree.children[index].attributes;
        (attributes.time, attributes.clock) = (Some(unit), Some("utc".into()));
    }
    Ok(tree)
}

fn has_time(tree: &Tree) -> bool {
    tree.attributes.time.is_some() || tree.children.iter().any(has_time)
}

fn longest_array(tree: &mut Tree) -> Option<&mut Shape> {
    let len = |shape: &Shape| if let Shape::Array(len) = shape { *len } else { 0 };
    let shapes = tree.children.iter_mut().filter_map(longest_array).chain([&mut tree.shape]);
    shapes.filter(|shape| len(shape) > 0).max_by_key(|shape| len(shape))
}

fn from_field(field: &Field, path: &str, depth: usize) -> Result<Tree> {
    if depth > MAX_DEPTH {
        return Err(SchemaError::TooDeep.into());
    }
    let unsupported =
        || Error::UnsupportedType { field: path.into(), data_type: field.data_type().clone() };
    let like = |data_type: &DataType, nullable: bool| {
        let nullable = nullable || field.is_nullable();
        from_field(
            &field.clone().with_data_type(data_type.clone()).with_nullable(nullable),
            path,
            depth,
        )
    };
    let element = |element| {
        let element = from_field(element, &format!("{path}[]"), depth + 1)?;
        Ok::<_, Error>(vec![Tree { name: String::new(), ..element }])
    };
    let child = |child: &Field| from_field(child, &format!("{path}.{}", child.name()), depth + 1);
    let logical = type_name(field.data_type());
    let (shape, children) = match field.data_type() {
        DataType::Dictionary(_, values) => return like(values, false),
        DataType::RunEndEncoded(_, values) => return like(values.data_type(), false),
        DataType::Interval(_) => return like(&DataType::Struct(interval_fields()), false),
        // A union has no nulls of its own, so its field need not own up to those of its variants.
        DataType::Union(variants, _) => {
            return like(&DataType::Struct(union_fields(variants)), true);
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            (Shape::Leaf(LeafType::Text), Vec::new())
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            (Shape::Leaf(LeafType::Bytes), Vec::new())
        }
        DataType::Struct(fields) if !fields.is_empty() => (
            Shape::Struct(fields.len()),
            fields.iter().map(|field| child(field)).collect::<Result<_>>()?,
        ),
        DataType::FixedSizeList(field, len @ 1..) => (Shape::Array(*len as usize), element(field)?),
        DataType::FixedSizeList(field, _)
        | DataType::List(field)
        | DataType::LargeList(field)
        | DataType::ListView(field)
        | DataType::LargeListView(field)
        | DataType::Map(field, _) => (Shape::List, element(field)?),
        other => {
            let number = NumberType::ALL.into_iter().find(|&ty| number_type(ty) == *other);
            let stored = number.map(LeafType::Number).or(logical.as_ref().map(|logical| logical.0));
            (Shape::Leaf(stored.ok_or_else(unsupported)?), Vec::new())
        }
    };
    let text = |key| field.metadata().get(key).cloned();
    // Other programs change a timestamp's unit, and keep its metadata.
    let time_unit = |key| {
        let stated = attribute(field, key, TimeUnit::from_name)?;
        Ok::<_, Error>(match field.data_type() {
            DataType::Timestamp(unit, _) => stated.and(Some(tick(*unit))),
            _ => stated,
        })
    };
    let is_blob = depth == 1
        && shape == Shape::Leaf(LeafType::Bytes)
        && logical.is_none()
        && text(BLOB).is_some();
    let attributes = Attributes {
        compress: (is_blob && text(BLOB).is_some_and(|blob| blob == "compressed")).then_some(true),
        unit: text(UNIT),
        scale: attribute(field, SCALE, |scale| scale.parse().ok())?,
        time: time_unit(TIME_UNIT)?,
        clock: text(CLOCK),
        utc: time_unit(UTC_UNIT)?,
        type_name: logical.map(|logical| logical.1).or_else(|| text(TYPE_NAME)),
        ..Attributes::NONE
    };
    Ok(Tree {
        name: field.name().clone(),
        shape: if is_blob { Shape::Blob } else { shape },
        optional: field.is_nullable() || field.data_type().is_null(),
        attributes,
        children,
    })
}

/// The metadata of a stream's batches.
pub fn log_metadata(stream: &str, logs: &[LogInfo]) -> HashMap<String, String> {
    let mut metadata = HashMap::from([("silt.stream".to_owned(), stream.to_owned())]);
    let mut seen = HashSet::new();
    for log in logs {
        let identity = [
            ("silt.device".to_owned(), log.device_name()),
            ("silt.generation".to_owned(), log.generation.to_string()),
        ];
        for (key, value) in identity
            .into_iter()
            .chain(log.metadata.iter().cloned())
            .filter(|pair| seen.insert(pair.clone()))
        {
            metadata.entry(key).and_modify(|all| all.extend([", ", &value])).or_insert(value);
        }
    }
    metadata
}

fn attribute<T>(
    field: &Field,
    key: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let invalid = |value: &String| Error::BadMetadata {
        field: field.name().clone(),
        key,
        value: value.clone(),
    };
    field.metadata().get(key).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
}
