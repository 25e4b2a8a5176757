//! Values as text: alone for a cell, or as JSON.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, RecordBatch, StringArray};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Fields};

use super::digits::{write_signed, write_unsigned};
use crate::binary::Binary;

type WriteNumber<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// An array with its type looked up once.
pub struct Cells<'a> {
    nulls: Option<NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Bool(&'a BooleanArray),
    /// Integers and decimals.
    Exact(WriteNumber<'a>),
    Float(WriteNumber<'a>),
    Text(&'a StringArray),
    Bytes(BinaryArray, Binary),
    /// Dates, times and the like, which JSON has as strings.
    Spelled(WriteNumber<'a>),
    /// Each field after its name, as JSON spells that.
    Struct(Vec<(String, Cells<'a>)>),
    Array(usize, Box<Cells<'a>>),
    List(&'a [i32], Box<Cells<'a>>),
}

/// A column of a flat layout, in which each field of a struct and element of an array has its own.
pub struct Flat<'a> {
    cells: &'a Cells<'a>,
    /// The structs and arrays around it, each with the stride and offset of its rows.
    around: Vec<(&'a Cells<'a>, usize, usize)>,
}

/// The heading of a flat column.
#[derive(Clone)]
pub struct Heading {
    pub name: String,
    pub unit: Option<String>,
    pub numeric: bool,
}

/// What a cell holds, which decides how it has to be quoted.
#[derive(PartialEq)]
pub enum Kind {
    Null,
    /// Digits and the like, which are safe everywhere.
    Bare,
    Text,
}

impl<'a> Cells<'a> {
    pub fn of_batch(batch: &'a RecordBatch, binary: Binary) -> Self {
        Self {
            nulls: None,
            data: Self::fields(batch.schema_ref().fields(), batch.columns(), binary),
        }
    }

    fn fields(fields: &Fields, arrays: &'a [ArrayRef], binary: Binary) -> Data<'a> {
        let key = |field: &Field| format!("{}:", serde_json::Value::from(field.name().as_str()));
        Data::Struct(
            fields
                .iter()
                .zip(arrays)
                .map(|(field, array)| (key(field), Self::new(array, binary)))
                .collect(),
        )
    }

    fn new(array: &'a ArrayRef, binary: Binary) -> Self {
        let cast = |to: DataType| arrow_cast::cast(array, &to).expect("the type holds every value");
        macro_rules! number {
            ($kind:ident, $array:expr, $type:ty, $write:expr) => {{
                let values = $array.as_primitive::<$type>().values().clone();
                Data::$kind(Box::new(move |row, out| $write(values[row].into(), out)))
            }};
        }
        let data = match array.data_type() {
            DataType::Boolean => Data::Bool(array.as_boolean()),
            DataType::UInt8 => number!(Exact, array, UInt8Type, write_unsigned),
            DataType::Int8 => number!(Exact, array, Int8Type, write_signed),
            DataType::UInt16 => number!(Exact, array, UInt16Type, write_unsigned),
            DataType::Int16 => number!(Exact, array, Int16Type, write_signed),
            DataType::UInt32 => number!(Exact, array, UInt32Type, write_unsigned),
            DataType::Int32 => number!(Exact, array, Int32Type, write_signed),
            DataType::UInt64 => number!(Exact, array, UInt64Type, write_unsigned),
            DataType::Int64 | DataType::Duration(_) => {
                number!(Exact, cast(DataType::Int64), Int64Type, write_signed)
            }
            DataType::Float16 | DataType::Float32 => {
                number!(Float, cast(DataType::Float32), Float32Type, write_float::<f32>)
            }
            DataType::Float64 => number!(Float, array, Float64Type, write_float::<f64>),
            DataType::Utf8 => Data::Text(array.as_string()),
            DataType::Binary | DataType::FixedSizeBinary(_) => {
                Data::Bytes(cast(DataType::Binary).as_binary().clone(), binary)
            }
            DataType::Timestamp(unit, zone) => number!(
                Spelled,
                cast(DataType::Int64),
                Int64Type,
                |ticks, out| super::dates::write(ticks, *unit, zone.is_some(), out)
            ),
            DataType::Struct(fields) => Self::fields(fields, array.as_struct().columns(), binary),
            DataType::FixedSizeList(_, len) => Data::Array(
                *len as usize,
                Box::new(Self::new(array.as_fixed_size_list().values(), binary)),
            ),
            DataType::List(_) => Data::List(
                array.as_list::<i32>().offsets(),
                Box::new(Self::new(array.as_list::<i32>().values(), binary)),
            ),
            other => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())
                    .expect("Arrow shows all types but zoned timestamps");
                // A date or time that no calendar or clock has stays a number.
                let stored = other.is_temporal().then(|| {
                    cast(if other.primitive_width() == Some(4) {
                        DataType::Int32
                    } else {
                        DataType::Int64
                    })
                });
                let stored =
                    stored.and_then(|stored| arrow_cast::cast(&stored, &DataType::Int64).ok());
                let write = Box::new(move |row, out: &mut Vec<u8>| {
                    match (formatter.value(row).try_to_string(), &stored) {
                        (Err(_), Some(stored)) => {
                            write_signed(stored.as_primitive::<Int64Type>().value(row), out)
                        }
                        (text, _) => out.extend_from_slice(text.unwrap_or_default().as_bytes()),
                    }
                });
                if other.is_numeric() { Data::Exact(write) } else { Data::Spelled(write) }
            }
        };
        Self { nulls: array.logical_nulls().filter(|nulls| nulls.null_count() > 0), data }
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends a value as it stands alone in a cell. Lists are JSON.
    #[inline(always)]
    fn cell(&self, row: usize, out: &mut Vec<u8>) -> Kind {
        match &self.data {
            _ if self.is_null(row) => return Kind::Null,
            Data::Bool(values) => {
                out.extend_from_slice(if values.value(row) { b"true" } else { b"false" })
            }
            Data::Exact(write) => write(row, out),
            Data::Float(write) => {
                write(row, out);
                out.truncate(out.strip_suffix(b".0").unwrap_or(out).len());
            }
            Data::Spelled(write) => write(row, out),
            Data::Bytes(values, binary) => {
                binary.encode(values.value(row), out);
                // Base64 can start with a plus, as a formula does.
                return if *binary == Binary::Hex && values.value_length(row) > 0 {
                    Kind::Bare
                } else {
                    Kind::Text
                };
            }
            Data::Text(values) => {
                out.extend_from_slice(values.value(row).as_bytes());
                return Kind::Text;
            }
            Data::Struct(_) | Data::Array(..) | Data::List(..) => {
                self.json(row, out);
                return Kind::Text;
            }
        }
        Kind::Bare
    }

    /// Appends a value as JSON. That has no NaN or infinity, so those become strings.
    pub fn json(&self, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        let (elements, element) = match &self.data {
            _ if self.is_null(row) => return out.extend_from_slice(b"null"),
            Data::Bool(_) | Data::Exact(_) => {
                self.cell(row, out);
                return;
            }
            Data::Float(write) => {
                write(row, out);
                return if out.last().is_some_and(u8::is_ascii_alphabetic) {
                    quote_from(start, out)
                };
            }
            Data::Bytes(..) | Data::Spelled(_) => {
                self.cell(row, out);
                return quote_from(start, out);
            }
            Data::Text(values) => {
                return serde_json::to_writer(out, values.value(row))
                    .expect("a vector takes any bytes");
            }
            Data::Struct(fields) => {
                for (index, (key, field)) in fields.iter().enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    out.extend_from_slice(key.as_bytes());
                    field.json(row, out);
                }
                return out.push(b'}');
            }
            Data::Array(len, element) => (row * len..(row + 1) * len, element),
            Data::List(offsets, element) => {
                (offsets[row] as usize..offsets[row + 1] as usize, element)
            }
        };
        out.push(b'[');
        for index in elements.clone() {
            out.extend((index > elements.start).then_some(b','));
            element.json(index, out);
        }
        out.push(b']');
    }

    /// A column for each field of a batch, with structs and arrays as JSON.
    pub fn whole_fields(&'a self) -> Vec<Flat<'a>> {
        let Data::Struct(fields) = &self.data else { return Vec::new() };
        fields.iter().map(|(_, cells)| Flat { cells, around: Vec::new() }).collect()
    }

    /// The flat columns, in the order of [`headings`].
    pub fn flatten(&'a self) -> Vec<Flat<'a>> {
        let children: Vec<_> = match &self.data {
            Data::Struct(fields) => fields.iter().map(|(_, field)| (field, 1, 0)).collect(),
            Data::Array(len, element) => (0..*len).map(|index| (&**element, *len, index)).collect(),
            _ => return vec![Flat { cells: self, around: Vec::new() }],
        };
        let mut all = Vec::new();
        for (child, stride, offset) in children {
            for mut flat in child.flatten() {
                if self.nulls.is_some() || stride > 1 {
                    flat.around.insert(0, (self, stride, offset));
                }
                all.push(flat);
            }
        }
        all
    }
}

#[inline]
fn write_float<T: zmij::Float>(value: T, out: &mut Vec<u8>) {
    out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes())
}

fn quote_from(start: usize, out: &mut Vec<u8>) {
    out.insert(start, b'"');
    out.push(b'"');
}

impl Flat<'_> {
    /// Appends the text of a row's cell.
    #[inline(always)]
    pub fn cell(&self, mut row: usize, out: &mut Vec<u8>) -> Kind {
        for (parent, stride, offset) in &self.around {
            if parent.is_null(row) {
                return Kind::Null;
            }
            row = row * stride + offset;
        }
        self.cells.cell(row, out)
    }
}

/// The unit of the values as they are shown. That of a field with a scale is the scaled value's.
pub fn unit(field: &Field) -> Option<&str> {
    let metadata = field.metadata();
    if let DataType::Duration(unit) = field.data_type() {
        return Some(siltlog::arrow::tick(*unit).name());
    }
    let is_plain =
        !metadata.contains_key(siltlog::arrow::SCALE) && !field.data_type().is_temporal();
    metadata
        .get(siltlog::arrow::UNIT)
        .or(metadata.get(siltlog::arrow::TIME_UNIT))
        .filter(|_| is_plain)
        .map(String::as_str)
}

/// The headings of the flat columns, such as `accel[2]` or `fix.latitude`.
pub fn headings(fields: &Fields) -> Vec<Heading> {
    fn add(name: String, field: &Field, outer: Option<&str>, all: &mut Vec<Heading>) {
        let unit = unit(field).or(outer);
        match field.data_type() {
            DataType::Struct(fields) => fields
                .iter()
                .for_each(|field| add(format!("{name}.{}", field.name()), field, unit, all)),
            DataType::FixedSizeList(field, len) => {
                (0..*len).for_each(|index| add(format!("{name}[{index}]"), field, unit, all))
            }
            other => {
                all.push(Heading { name, unit: unit.map(Into::into), numeric: other.is_numeric() })
            }
        }
    }
    let mut all = Vec::new();
    fields.iter().for_each(|field| add(field.name().clone(), field, None, &mut all));
    all
}
