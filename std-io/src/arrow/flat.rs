//! The columns of a record batch, for the writer to take as they lie.

use std::marker::PhantomData;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayAccessor, ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::{LeafType, Shape};
use siltlog_core::writer::table::{Column, Strings, Values};

use super::schema::number_type;
use crate::Tree;

enum Held<'a> {
    Numbers(NumberType, Buffer),
    Text(Box<dyn Strings<str> + 'a>),
    Bytes(Box<dyn Strings<[u8]> + 'a>),
}

struct Accessor<'a, A>(A, PhantomData<&'a ()>);

impl<'a, T: ?Sized + 'a, A: ArrayAccessor<Item = &'a T>> Strings<T> for Accessor<'a, A> {
    fn get(&self, row: usize) -> &T {
        self.0.value(row)
    }
}

/// Calls `write` with the leaves of a batch that conforms to `stream`, unless they need to go row by row.
pub fn with_columns<T>(
    batch: &RecordBatch,
    stream: &Tree,
    write: impl FnOnce(&[Column]) -> T,
) -> Option<T> {
    let mut leaves = Vec::new();
    batch
        .columns()
        .iter()
        .zip(&stream.children)
        .try_for_each(|(array, field)| add_leaves(array, field, &mut leaves))?;
    let held = leaves.iter().map(|(array, ty)| hold(array, *ty)).collect::<Option<Vec<_>>>()?;
    let columns = held.iter().zip(&leaves).map(|(held, (array, _))| Column {
        values: match held {
            Held::Numbers(ty, bytes) => Values::Numbers(*ty, bytes),
            Held::Text(strings) => Values::Text(&**strings),
            Held::Bytes(strings) => Values::Bytes(&**strings),
        },
        present: array
            .nulls()
            .filter(|nulls| nulls.null_count() > 0)
            .map(|nulls| (nulls.validity(), nulls.offset())),
    });
    Some(write(&columns.collect::<Vec<_>>()))
}

fn add_leaves(
    array: &ArrayRef,
    field: &Tree,
    leaves: &mut Vec<(ArrayRef, LeafType)>,
) -> Option<()> {
    match (field.shape.stored_as(), field.shape) {
        _ if field.attributes.wraps.is_some() || cfg!(target_endian = "big") => None,
        (Some(ty), _) => {
            (field.optional || array.null_count() == 0).then(|| leaves.push((array.clone(), ty)))
        }
        _ if field.optional || array.null_count() > 0 => None,
        (_, Shape::Struct(_)) => array
            .as_struct_opt()?
            .columns()
            .iter()
            .zip(&field.children)
            .try_for_each(|(array, field)| add_leaves(array, field, leaves)),
        (_, Shape::Array(len)) => {
            let values = array.as_fixed_size_list_opt()?.values();
            let end = u32::try_from(array.len() * len).ok()?;
            (0..len as u32).try_for_each(|index| {
                let places = UInt32Array::from_iter_values((index..end).step_by(len));
                add_leaves(
                    &arrow_select::take::take(values, &places, None).ok()?,
                    &field.children[0],
                    leaves,
                )
            })
        }
        _ => None,
    }
}

fn hold(array: &ArrayRef, ty: LeafType) -> Option<Held<'_>> {
    macro_rules! each {
        ($kind:ident, $array:expr) => {
            Held::$kind(Box::new(Accessor($array, PhantomData)))
        };
    }
    Some(match (ty, array.data_type()) {
        (LeafType::Number(NumberType::Bool), DataType::Boolean) => Held::Numbers(
            NumberType::Bool,
            array.as_boolean().values().iter().map(u8::from).collect(),
        ),
        (LeafType::Number(ty), own) if *own == number_type(ty) => {
            let data = array.to_data();
            Held::Numbers(
                ty,
                data.buffers()[0]
                    .slice_with_length(data.offset() * ty.size(), data.len() * ty.size()),
            )
        }
        (LeafType::Text, DataType::Utf8) => each!(Text, array.as_string::<i32>()),
        (LeafType::Text, DataType::LargeUtf8) => each!(Text, array.as_string::<i64>()),
        (LeafType::Text, DataType::Utf8View) => each!(Text, array.as_string_view()),
        (LeafType::Bytes, DataType::Binary) => each!(Bytes, array.as_binary::<i32>()),
        (LeafType::Bytes, DataType::LargeBinary) => each!(Bytes, array.as_binary::<i64>()),
        (LeafType::Bytes, DataType::BinaryView) => each!(Bytes, array.as_binary_view()),
        _ => return None,
    })
}
