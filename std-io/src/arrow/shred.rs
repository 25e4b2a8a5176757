//! The rows of a record batch, for the writer's leaf interface.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BinaryViewArray, BooleanArray, LargeBinaryArray,
    LargeStringArray, RecordBatch, StringArray, StringViewArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, Fields};
use siltlog_core::record::{Leaves, Place, Shred};

use siltlog_core::schema::Shape;

use crate::{Error, Result, Tree};

/// A record batch, made ready to be pushed row by row.
pub struct BatchRows<'a> {
    fields: Vec<Source<'a>>,
    rows: usize,
}

impl<'a> BatchRows<'a> {
    /// Fails if a column has a type that a log cannot hold.
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        Ok(Self {
            fields: Source::all(batch.schema_ref().fields(), batch.columns())?,
            rows: batch.num_rows(),
        })
    }

    /// Checks that the columns are those of a stream, and takes on its choice of which may be null.
    pub fn conform(&mut self, stream: &Tree) -> Result<()> {
        conform(&mut self.fields, stream)
    }

    /// The rows, for a stream of the batch's schema.
    pub fn iter(&self) -> impl Iterator<Item = impl Shred> {
        (0..self.rows).map(|row| BatchRow(&self.fields, row))
    }
}

fn conform(sources: &mut [Source], parent: &Tree) -> Result<()> {
    let (names, expected) = (
        sources.iter().map(|source| source.name),
        parent.children.iter().map(|field| field.name.as_str()),
    );
    if matches!(parent.shape, Shape::Struct(_)) && !names.clone().eq(expected.clone()) {
        return Err(Error::BatchMismatch(format!(
            "it has {:?} where the stream has {:?}",
            names.collect::<Vec<_>>(),
            expected.collect::<Vec<_>>()
        )));
    }
    for (source, field) in sources.iter_mut().zip(&parent.children) {
        if source.optional
            && !field.optional
            && source.nulls.is_some_and(|nulls| nulls.null_count() > 0)
        {
            return Err(Error::BatchMismatch(format!(
                "{:?} has nulls, and is not optional",
                source.name
            )));
        }
        source.optional = field.optional;
        if let (Data::U64(readings), Some(_)) = (&source.data, field.attributes.wraps) {
            source.data = Data::Ticks(readings);
        }
        match (&mut source.data, field.shape) {
            (Data::Nested(Nested::Struct(fields)), Shape::Struct(_)) => conform(fields, field)?,
            (Data::Nested(Nested::Array(len, element)), Shape::Array(expected))
                if *len == expected =>
            {
                conform(std::slice::from_mut(element), field)?
            }
            (
                Data::Nested(Nested::List(_, element) | Nested::LargeList(_, element)),
                Shape::List,
            ) => conform(std::slice::from_mut(element), field)?,
            (data, shape) if shape.stored_as().is_some() && !matches!(data, Data::Nested(_)) => {}
            _ => return Err(Error::BatchMismatch(format!("{:?} is not {field}", source.name))),
        }
    }
    Ok(())
}

struct BatchRow<'a>(&'a [Source<'a>], usize);

impl Shred for BatchRow<'_> {
    #[inline]
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        // Changing a `Place` in memory and then copying it stalls the processor.
        let mut column = 0;
        for field in self.0 {
            field.shred(self.1, at.skip(column), leaves);
            column += field.columns;
        }
    }
}

struct Source<'a> {
    name: &'a str,
    data: Data<'a>,
    nulls: Option<&'a NullBuffer>,
    optional: bool,
    columns: usize,
}

enum Data<'a> {
    Bool(&'a BooleanArray),
    U8(&'a [u8]),
    I8(&'a [i8]),
    U16(&'a [u16]),
    I16(&'a [i16]),
    U32(&'a [u32]),
    I32(&'a [i32]),
    F32(&'a [f32]),
    U64(&'a [u64]),
    I64(&'a [i64]),
    F64(&'a [f64]),
    /// The readings of a counter that wraps.
    Ticks(&'a [u64]),
    Text(&'a StringArray),
    LargeText(&'a LargeStringArray),
    TextView(&'a StringViewArray),
    Bytes(&'a BinaryArray),
    LargeBytes(&'a LargeBinaryArray),
    BytesView(&'a BinaryViewArray),
    Nested(Nested<'a>),
}

enum Nested<'a> {
    Struct(Vec<Source<'a>>),
    Array(usize, Box<Source<'a>>),
    List(&'a [i32], Box<Source<'a>>),
    LargeList(&'a [i64], Box<Source<'a>>),
}

impl<'a> Source<'a> {
    fn all(fields: &'a Fields, arrays: &'a [ArrayRef]) -> Result<Vec<Self>> {
        fields.iter().zip(arrays).map(|(field, array)| Self::new(field, array)).collect()
    }

    fn new(field: &'a Field, array: &'a ArrayRef) -> Result<Self> {
        let element = |field, values| Self::new(field, values).map(Box::new);
        let data = match field.data_type() {
            DataType::Boolean => Data::Bool(array.as_boolean()),
            DataType::UInt8 => Data::U8(array.as_primitive::<UInt8Type>().values()),
            DataType::Int8 => Data::I8(array.as_primitive::<Int8Type>().values()),
            DataType::UInt16 => Data::U16(array.as_primitive::<UInt16Type>().values()),
            DataType::Int16 => Data::I16(array.as_primitive::<Int16Type>().values()),
            DataType::UInt32 => Data::U32(array.as_primitive::<UInt32Type>().values()),
            DataType::Int32 => Data::I32(array.as_primitive::<Int32Type>().values()),
            DataType::Float32 => Data::F32(array.as_primitive::<Float32Type>().values()),
            DataType::UInt64 => Data::U64(array.as_primitive::<UInt64Type>().values()),
            DataType::Int64 => Data::I64(array.as_primitive::<Int64Type>().values()),
            DataType::Float64 => Data::F64(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => Data::Text(array.as_string()),
            DataType::LargeUtf8 => Data::LargeText(array.as_string()),
            DataType::Utf8View => Data::TextView(array.as_string_view()),
            DataType::Binary => Data::Bytes(array.as_binary()),
            DataType::LargeBinary => Data::LargeBytes(array.as_binary()),
            DataType::BinaryView => Data::BytesView(array.as_binary_view()),
            DataType::Struct(fields) => {
                Data::Nested(Nested::Struct(Self::all(fields, array.as_struct().columns())?))
            }
            DataType::FixedSizeList(field, len) => Data::Nested(Nested::Array(
                *len as usize,
                element(field, array.as_fixed_size_list().values())?,
            )),
            DataType::List(field) => {
                let list = array.as_list();
                Data::Nested(Nested::List(list.offsets(), element(field, list.values())?))
            }
            DataType::LargeList(field) => {
                let list = array.as_list();
                Data::Nested(Nested::LargeList(list.offsets(), element(field, list.values())?))
            }
            other => {
                return Err(Error::UnsupportedType {
                    field: field.name().clone(),
                    data_type: other.clone(),
                });
            }
        };
        let columns = match &data {
            Data::Nested(Nested::Struct(fields)) => fields.iter().map(|field| field.columns).sum(),
            Data::Nested(Nested::Array(len, element)) => len * element.columns,
            Data::Nested(Nested::List(_, element) | Nested::LargeList(_, element)) => {
                element.columns
            }
            _ => 1,
        };
        Ok(Self {
            data,
            nulls: array.nulls(),
            name: field.name(),
            optional: field.is_nullable(),
            columns,
        })
    }

    #[inline(always)]
    fn shred(&self, row: usize, at: Place, leaves: &mut impl Leaves) {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return leaves.absent(at, self.columns);
        }
        let at = if self.optional { at.present() } else { at };
        match &self.data {
            Data::Bool(values) => leaves.number(at, values.value(row)),
            Data::U8(values) => leaves.number(at, values[row]),
            Data::I8(values) => leaves.number(at, values[row]),
            Data::U16(values) => leaves.number(at, values[row]),
            Data::I16(values) => leaves.number(at, values[row]),
            Data::U32(values) => leaves.number(at, values[row]),
            Data::I32(values) => leaves.number(at, values[row]),
            Data::F32(values) => leaves.number(at, values[row]),
            Data::U64(values) => leaves.number(at, values[row]),
            Data::I64(values) => leaves.number(at, values[row]),
            Data::F64(values) => leaves.number(at, values[row]),
            Data::Ticks(readings) => leaves.tick(at, readings[row]),
            Data::Text(values) => leaves.text(at, values.value(row)),
            Data::LargeText(values) => leaves.text(at, values.value(row)),
            Data::TextView(values) => leaves.text(at, values.value(row)),
            Data::Bytes(values) => leaves.bytes(at, values.value(row)),
            Data::LargeBytes(values) => leaves.bytes(at, values.value(row)),
            Data::BytesView(values) => leaves.bytes(at, values.value(row)),
            Data::Nested(nested) => nested.shred(row, at, leaves),
        }
    }
}

impl Nested<'_> {
    #[inline(never)]
    fn shred(&self, row: usize, at: Place, leaves: &mut impl Leaves) {
        let (elements, element) = match self {
            Self::Struct(fields) => return BatchRow(fields, row).shred(at, leaves),
            Self::Array(len, element) => {
                return (0..*len).for_each(|index| {
                    element.shred(row * len + index, at.skip(index * element.columns), leaves)
                });
            }
            Self::List(offsets, element) => {
                (offsets[row] as usize..offsets[row + 1] as usize, element)
            }
            Self::LargeList(offsets, element) => {
                (offsets[row] as usize..offsets[row + 1] as usize, element)
            }
        };
        if elements.is_empty() {
            leaves.absent(at, element.columns);
        }
        elements.enumerate().for_each(|(index, row)| element.shred(row, at.element(index), leaves));
    }
}
