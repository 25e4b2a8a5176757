//! Schemas, to Arrow's and back.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::limits::MAX_DEPTH;
use siltlog_core::schema::{Attributes, LeafType, SchemaError, Shape, TimeUnit};

use crate::{Error, LogInfo, Result, Tree};

/// The metadata key of a field's unit.
pub const UNIT: &str = "silt.unit";
/// The metadata key of what to multiply a field's values by.
pub const SCALE: &str = "silt.scale";
/// The metadata key of the time field's tick: `s`, `ms`, `us` or `ns`.
pub const TIME_UNIT: &str = "silt.time_unit";

/// The metadata key of what a field's bytes are.
pub const TYPE_NAME: &str = "silt.type_name";
const CLOCK: &str = "silt.clock";
const UTC_UNIT: &str = "silt.utc_unit";

fn number_type(ty: NumberType) -> DataType {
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

/// The Arrow field that a field of a log is read as.
pub fn to_field(tree: &Tree) -> Field {
    field(tree, false)
}

/// Likewise, but with an enum as its index and a blob as its reference.
pub fn to_stored_field(tree: &Tree) -> Field {
    field(tree, true)
}

fn field(tree: &Tree, stored: bool) -> Field {
    let element =
        || Arc::new(field(&tree.children[0], stored).with_name(Field::LIST_FIELD_DEFAULT_NAME));
    let shape = tree.shape.stored_as().filter(|_| stored).map_or(tree.shape, Shape::Leaf);
    let data_type = match shape {
        Shape::Leaf(LeafType::Number(ty)) => number_type(ty),
        Shape::Leaf(LeafType::Text) | Shape::Enum(_) | Shape::Variant => DataType::Utf8,
        Shape::Leaf(LeafType::Bytes) | Shape::Blob => DataType::Binary,
        Shape::Struct(_) => {
            DataType::Struct(tree.children.iter().map(|child| field(child, stored)).collect())
        }
        Shape::Array(len) => DataType::FixedSizeList(element(), len as i32),
        Shape::List => DataType::List(element()),
    };
    let Attributes { unit, scale, time, clock, utc, type_name, .. } = tree.attributes.clone();
    let [time, utc] = [time, utc].map(|unit| unit.map(|unit| unit.name().into()));
    let attributes = [
        (UNIT, unit),
        (SCALE, scale.map(|scale| scale.to_string())),
        (TIME_UNIT, time),
        (CLOCK, clock),
        (UTC_UNIT, utc),
        (TYPE_NAME, type_name),
    ];
    let metadata: HashMap<_, _> =
        attributes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
    Field::new(&tree.name, data_type, tree.optional).with_metadata(metadata)
}

/// The schema of a stream that holds batches of this schema.
pub fn from_schema(schema: &Schema) -> Result<Tree> {
    Ok(Tree::structure(
        "",
        schema.fields().iter().map(|field| from_field(field, 1)).collect::<Result<_>>()?,
    ))
}

fn from_field(field: &Field, depth: usize) -> Result<Tree> {
    if depth > MAX_DEPTH {
        return Err(SchemaError::TooDeep.into());
    }
    let element = |element| {
        Ok::<_, Error>(vec![Tree { name: String::new(), ..from_field(element, depth + 1)? }])
    };
    let (shape, children) = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            (Shape::Leaf(LeafType::Text), Vec::new())
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            (Shape::Leaf(LeafType::Bytes), Vec::new())
        }
        DataType::Struct(fields) => (
            Shape::Struct(fields.len()),
            fields.iter().map(|field| from_field(field, depth + 1)).collect::<Result<_>>()?,
        ),
        DataType::FixedSizeList(field, len) => (Shape::Array(*len as usize), element(field)?),
        DataType::List(field) | DataType::LargeList(field) => (Shape::List, element(field)?),
        other => match NumberType::ALL.into_iter().find(|&ty| number_type(ty) == *other) {
            Some(ty) => (Shape::Leaf(LeafType::Number(ty)), Vec::new()),
            None => {
                return Err(Error::UnsupportedType {
                    field: field.name().clone(),
                    data_type: other.clone(),
                });
            }
        },
    };
    let text = |key| field.metadata().get(key).cloned();
    let attributes = Attributes {
        unit: text(UNIT),
        scale: attribute(field, SCALE, |scale| scale.parse().ok())?,
        time: attribute(field, TIME_UNIT, TimeUnit::from_name)?,
        clock: text(CLOCK),
        utc: attribute(field, UTC_UNIT, TimeUnit::from_name)?,
        type_name: text(TYPE_NAME),
        ..Attributes::NONE
    };
    Ok(Tree {
        name: field.name().clone(),
        shape,
        optional: field.is_nullable(),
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
