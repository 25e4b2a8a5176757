//! Rows as plain trees of values: random ones, and those that Arrow arrays hold.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::DataType;
use fastrand::Rng;
use siltlog::Tree;
use siltlog_core::coding::numeric::{Number, NumberType};
use siltlog_core::record::{Leaves, Place, Shred};
use siltlog_core::schema::{LeafType, Shape};

use super::signals;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Bits(u64),
    Bytes(Vec<u8>),
    /// The fields of a struct, or the elements of an array or list.
    Many(Vec<Datum>),
}

pub fn schema(rng: &mut Rng) -> Tree {
    let depth = rng.usize(..5);
    Tree::structure(
        "",
        (0..rng.usize(1..7)).map(|index| field(rng, format!("f{index}"), depth)).collect(),
    )
}

fn field(rng: &mut Rng, name: String, depth: usize) -> Tree {
    let (shape, names) = match rng.u8(..if depth == 0 { 6 } else { 12 }) {
        0 => (Shape::Leaf(LeafType::Text), vec![]),
        1 => (Shape::Leaf(LeafType::Bytes), vec![]),
        2..6 => (Shape::Leaf(LeafType::Number(NumberType::ALL[rng.usize(..11)])), vec![]),
        6 => (Shape::Array(rng.usize(1..4)), vec![""]),
        7..10 => (Shape::List, vec![""]),
        _ => {
            let fields = rng.usize(1..4);
            (Shape::Struct(fields), ["a", "b", "c"][..fields].to_vec())
        }
    };
    let children = names.into_iter().map(|name| field(rng, name.into(), depth - 1)).collect();
    Tree { optional: rng.u8(..3) == 0, children, ..Tree::new(name, shape) }
}

/// Values of a field, made a column at a time so that neighbours are alike.
pub fn values(rng: &mut Rng, tree: &Tree, count: usize) -> Vec<Datum> {
    let nulls = if tree.optional { [0.0, 0.01, 0.5, 0.99, 1.0][rng.usize(..5)] } else { 0.0 };
    let filled: Vec<_> = match tree.shape {
        Shape::Leaf(LeafType::Number(ty)) => {
            signals::numbers(rng, ty, count).into_iter().map(Datum::Bits).collect()
        }
        Shape::Leaf(ty) => {
            let (distinct, most) =
                ([1, 5, 100, count + 1][rng.usize(..4)], [1, 10, 90][rng.usize(..3)]);
            let mut make = || {
                let len = rng.usize(..most);
                if ty == LeafType::Text {
                    signals::text(rng, len).into()
                } else {
                    signals::bytes(rng, len)
                }
            };
            let pool: Vec<Vec<u8>> = (0..distinct).map(|_| make()).collect();
            (0..count).map(|_| Datum::Bytes(pool[rng.usize(..distinct)].clone())).collect()
        }
        Shape::List => {
            let lengths = [0..1, 1..2, 0..2, 0..4][rng.usize(..4)].clone();
            let lengths: Vec<_> = (0..count).map(|_| rng.usize(lengths.clone())).collect();
            let mut elements = values(rng, &tree.children[0], lengths.iter().sum()).into_iter();
            lengths
                .into_iter()
                .map(|len| Datum::Many(elements.by_ref().take(len).collect()))
                .collect()
        }
        _ => {
            let mut columns: Vec<_> = tree
                .placed_children()
                .map(|(_, child)| values(rng, child, count).into_iter())
                .collect();
            (0..count)
                .map(|_| {
                    Datum::Many(columns.iter_mut().map(|column| column.next().unwrap()).collect())
                })
                .collect()
        }
    };
    filled.into_iter().map(|datum| if rng.f64() < nulls { Datum::Null } else { datum }).collect()
}

/// A value with its field, which makes it a row.
pub struct Typed<'a>(pub &'a Tree, pub &'a Datum);

impl Shred for Typed<'_> {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        let Self(tree, datum) = *self;
        let inside = if tree.optional { at.present() } else { at };
        macro_rules! number {
            ($ty:expr, $bits:expr; $($type:ty)*) => {{
                $(if $ty == <$type>::TYPE {
                    leaves.number(inside, <$type>::from_low_bits(*$bits));
                })*
            }};
        }
        match (datum, tree.shape) {
            (Datum::Null, _) => leaves.absent(at, tree.columns()),
            (Datum::Bits(bits), Shape::Leaf(LeafType::Number(ty))) => {
                number!(ty, bits; bool u8 i8 u16 i16 u32 i32 u64 i64 f32 f64)
            }
            (Datum::Bytes(bytes), Shape::Leaf(LeafType::Text)) => {
                leaves.text(inside, str::from_utf8(bytes).unwrap())
            }
            (Datum::Bytes(bytes), _) => leaves.bytes(inside, bytes),
            (Datum::Many(elements), Shape::List) if elements.is_empty() => {
                leaves.absent(inside, tree.columns())
            }
            (Datum::Many(elements), Shape::List) => {
                for (index, element) in elements.iter().enumerate() {
                    Typed(&tree.children[0], element).shred(inside.element(index), leaves);
                }
            }
            (Datum::Many(fields), _) => {
                for ((column, child), field) in tree.placed_children().zip(fields) {
                    Typed(child, field).shred(inside.skip(column), leaves);
                }
            }
            _ => panic!("{datum:?} is not a {tree}"),
        }
    }
}

impl Datum {
    /// What `least_buffer` asks to be allowed for this row, or more.
    pub fn extra(&self, tree: &Tree) -> usize {
        match (self, tree.shape) {
            (Self::Bytes(bytes), _) => bytes.len(),
            (Self::Many(elements), Shape::List) => {
                let own: usize =
                    elements.iter().map(|element| element.extra(&tree.children[0])).sum();
                own + 16 * tree.columns() * elements.len().saturating_sub(1)
            }
            (Self::Many(fields), _) => fields
                .iter()
                .zip(tree.placed_children())
                .map(|(field, (_, child))| field.extra(child))
                .sum(),
            _ => 0,
        }
    }

    pub fn rows(batch: &RecordBatch) -> Vec<Self> {
        Self::all(&StructArray::from(batch.clone()))
    }

    fn all(array: &dyn Array) -> Vec<Self> {
        let slots = 0..array.len();
        let filled: Vec<_> = match array.data_type() {
            DataType::Boolean => {
                slots.map(|slot| Self::Bits(array.as_boolean().value(slot).into())).collect()
            }
            DataType::Utf8 => {
                slots.map(|slot| Self::Bytes(array.as_string::<i32>().value(slot).into())).collect()
            }
            DataType::Binary => {
                slots.map(|slot| Self::Bytes(array.as_binary::<i32>().value(slot).into())).collect()
            }
            DataType::List(_) => slots
                .map(|slot| Self::Many(Self::all(&array.as_list::<i32>().value(slot))))
                .collect(),
            DataType::FixedSizeList(..) => slots
                .map(|slot| Self::Many(Self::all(&array.as_fixed_size_list().value(slot))))
                .collect(),
            DataType::Struct(_) => {
                let columns: Vec<_> =
                    array.as_struct().columns().iter().map(|column| Self::all(column)).collect();
                slots
                    .map(|slot| {
                        Self::Many(columns.iter().map(|column| column[slot].clone()).collect())
                    })
                    .collect()
            }
            number => {
                let bits = |bytes: &[u8]| {
                    Self::Bits(
                        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                    )
                };
                array.to_data().buffers()[0]
                    .chunks(number.primitive_width().unwrap())
                    .take(array.len())
                    .map(bits)
                    .collect()
            }
        };
        filled
            .into_iter()
            .enumerate()
            .map(|(slot, datum)| if array.is_null(slot) { Self::Null } else { datum })
            .collect()
    }
}
