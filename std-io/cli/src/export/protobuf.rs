//! Rows as protobuf messages. They are of proto2, in which a field that is null can be left out.
//!
//! A repeated field cannot be null, and cannot hold nulls or repeated fields. So a list that can be
//! null is a message of its `values`, and an element that is a list or can be null one of its `value`.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use prost::Message;
use prost::encoding::{self as wire, WireType};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use siltlog::arrow::{TYPE_NAME, type_name};

use super::names::identifiers;

/// The digits that survive a trip through a double.
const DOUBLE_DIGITS: u8 = f64::DIGITS as u8;

/// Appends what a row has.
pub type Encoder = Box<dyn Fn(usize, &mut Vec<u8>)>;

/// What protobuf makes of a field.
enum Form<'a> {
    Scalar(Type),
    Message(&'a Fields),
    Repeated(FieldRef),
    /// A message of only this field, which has the same values.
    Wrapped(Field),
}

impl<'a> Form<'a> {
    fn of(field: &'a Field, is_element: bool) -> Self {
        use DataType::*;

        let is_list = matches!(field.data_type(), List(_) | FixedSizeList(..));
        Self::Scalar(match field.data_type() {
            _ if is_element && (is_list || field.is_nullable()) => {
                return Self::Wrapped(field.clone().with_name("value"));
            }
            _ if is_list && field.is_nullable() => {
                return Self::Wrapped(field.clone().with_name("values").with_nullable(false));
            }
            List(element) | FixedSizeList(element, _) => return Self::Repeated(element.clone()),
            Struct(fields) => return Self::Message(fields),
            Boolean | Null => Type::Bool,
            UInt8 | UInt16 | UInt32 => Type::Uint32,
            UInt64 => Type::Uint64,
            Int8 | Int16 | Int32 | Date32 | Time32(_) => Type::Sint32,
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => Type::Sint64,
            Float16 | Float32 => Type::Float,
            Float64
            | Decimal32(..)
            | Decimal64(..=DOUBLE_DIGITS, _)
            | Decimal128(..=DOUBLE_DIGITS, _) => Type::Double,
            Binary | FixedSizeBinary(_) => Type::Bytes,
            _ => Type::String,
        })
    }
}

/// The message type of a stream's rows.
pub struct Description {
    pub name: String,
    /// An encoded `FileDescriptorSet`.
    pub descriptors: Vec<u8>,
    /// Units, scales and the like, for which protobuf has no place, under keys like `accel:silt.unit`.
    pub attributes: BTreeMap<String, String>,
}

impl Description {
    pub fn of(package: &str, fields: &Fields) -> Self {
        let mut describer = Describer { package, types: Vec::new(), attributes: BTreeMap::new() };
        let name = describer.message(fields, "");
        let file = FileDescriptorProto {
            name: Some(format!("{package}.proto")),
            package: Some(package.into()),
            message_type: describer.types,
            ..Default::default()
        };
        let descriptors = FileDescriptorSet { file: vec![file] }.encode_to_vec();
        Self { name, descriptors, attributes: describer.attributes }
    }
}

struct Describer<'a> {
    package: &'a str,
    types: Vec<DescriptorProto>,
    attributes: BTreeMap<String, String>,
}

impl Describer<'_> {
    /// Adds a message type, and gives its full name.
    fn message(&mut self, fields: &Fields, prefix: &str) -> String {
        let names = identifiers(fields.iter().map(|field| field.name().as_str()));
        let described = fields.iter().zip(names).zip(1..).map(|((field, name), number)| {
            let unnamed = self.field(field, &format!("{prefix}{name}"), false);
            FieldDescriptorProto { name: Some(name), number: Some(number), ..unnamed }
        });
        let field = described.collect();
        let name =
            if prefix.is_empty() { "Row".into() } else { format!("Part{}", self.types.len()) };
        let full_name = format!("{}.{name}", self.package);
        self.types.push(DescriptorProto { name: Some(name), field, ..Default::default() });
        full_name
    }

    fn field(&mut self, field: &Field, path: &str, is_element: bool) -> FieldDescriptorProto {
        let mut described = FieldDescriptorProto::default();
        described.set_label(if is_element { Label::Repeated } else { Label::Optional });
        let form = Form::of(field, is_element);
        if !matches!(form, Form::Wrapped(_)) {
            let logical = type_name(field.data_type()).map(|(_, name)| (TYPE_NAME.into(), name));
            let attributes = field.metadata().clone().into_iter().chain(logical);
            self.attributes.extend(attributes.map(|(key, value)| (format!("{path}:{key}"), value)));
        }
        let fields = match form {
            Form::Scalar(scalar) => {
                described.set_type(scalar);
                return described;
            }
            Form::Repeated(element) => return self.field(&element, path, true),
            Form::Message(fields) => fields.clone(),
            Form::Wrapped(inner) => vec![inner].into(),
        };
        described.set_type(Type::Message);
        described.type_name = Some(format!(".{}", self.message(&fields, &format!("{path}."))));
        described
    }
}

/// Encodes rows of these columns as their [`Description`] says.
pub fn message(fields: &Fields, columns: &[ArrayRef]) -> Result<Encoder> {
    let numbered = fields.iter().zip(columns).zip(1..);
    let encoders = numbered.map(|((own, column), number)| field(number, own, column, false));
    let encoders = encoders.collect::<Result<Vec<_>>>()?;
    Ok(Box::new(move |row, out| encoders.iter().for_each(|encode| encode(row, out))))
}

fn field(number: u32, own: &Field, array: &ArrayRef, is_element: bool) -> Result<Encoder> {
    let encode = match Form::of(own, is_element) {
        Form::Scalar(ty) => scalar(number, ty, array)?,
        Form::Message(fields) => nested(number, message(fields, array.as_struct().columns())?),
        Form::Wrapped(inner) => nested(number, field(1, &inner, array, false)?),
        Form::Repeated(element) => match array.as_fixed_size_list_opt() {
            Some(list) => {
                let len = list.value_length() as usize;
                let element = field(number, &element, list.values(), true)?;
                repeated(element, move |row| row * len..(row + 1) * len)
            }
            None => {
                let list = array.as_list::<i32>();
                let offsets = list.offsets().clone();
                let element = field(number, &element, list.values(), true)?;
                repeated(element, move |row| offsets[row] as usize..offsets[row + 1] as usize)
            }
        },
    };
    Ok(match array.logical_nulls().filter(|_| !is_element) {
        Some(nulls) => Box::new(move |row, out| {
            if nulls.is_valid(row) {
                encode(row, out)
            }
        }),
        None => encode,
    })
}

fn repeated(element: Encoder, range: impl Fn(usize) -> Range<usize> + 'static) -> Encoder {
    Box::new(move |row, out| range(row).for_each(|index| element(index, out)))
}

fn nested(number: u32, body: Encoder) -> Encoder {
    Box::new(move |row, out| {
        let mut bytes = Vec::new();
        body(row, &mut bytes);
        counted(number, &bytes, out);
    })
}

fn counted(number: u32, bytes: &[u8], out: &mut Vec<u8>) {
    wire::encode_key(number, WireType::LengthDelimited, out);
    wire::encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

fn scalar(number: u32, ty: Type, array: &ArrayRef) -> Result<Encoder> {
    macro_rules! number {
        ($wire:ident, $arrow:ty) => {{
            let values = cast(array, &<$arrow>::DATA_TYPE)?.as_primitive::<$arrow>().clone();
            Box::new(move |row, out| wire::$wire::encode(number, &values.value(row), out))
        }};
    }
    Ok(match ty {
        Type::Uint32 => number!(uint32, UInt32Type),
        Type::Uint64 => number!(uint64, UInt64Type),
        Type::Sint32 => number!(sint32, Int32Type),
        Type::Sint64 => number!(sint64, Int64Type),
        Type::Float => number!(float, Float32Type),
        Type::Double => number!(double, Float64Type),
        Type::Bool => {
            let values = cast(array, &DataType::Boolean)?.as_boolean().clone();
            Box::new(move |row, out| wire::bool::encode(number, &values.value(row), out))
        }
        Type::Bytes => {
            let values = cast(array, &DataType::Binary)?.as_binary::<i32>().clone();
            Box::new(move |row, out| counted(number, values.value(row), out))
        }
        _ => {
            let values = cast(array, &DataType::Utf8)?.as_string::<i32>().clone();
            Box::new(move |row, out| counted(number, values.value(row).as_bytes(), out))
        }
    })
}
