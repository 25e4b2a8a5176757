//! Decoded columns to Arrow arrays: levels become validity bits and list offsets.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, ListArray, PrimitiveArray,
    StringArray, StructArray, downcast_primitive,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};

use super::to_stored_field;
use crate::Tree;
use crate::merge::FieldStep;
use crate::read::share::share;
use crate::read::{ColumnData, Values};

type Result<T> = std::result::Result<T, ArrowError>;

/// So many entries are worth waking a thread for.
const SHARED_ENTRIES: usize = 50_000;

/// Where a field stands among its ancestors.
#[derive(Clone, Copy, Default)]
struct Ancestry {
    /// The definition level at which its parent holds something.
    definition: u8,
    /// The lists around it, and the definition level at which the innermost has an element.
    lists: u8,
    element: u8,
}

impl Ancestry {
    /// Whether an entry starts a slot of the field's array.
    #[inline]
    fn has_slot(self, repetition: u8, definition: u8) -> bool {
        repetition <= self.lists && definition >= self.element
    }

    fn mask(self, column: &ColumnData, defined: u8) -> BooleanBuffer {
        column.mask(|repetition, definition| self.has_slot(repetition, definition), defined)
    }
}

/// For each step, the array of the top-level field that it starts from. Takes their columns.
pub fn assemble_fields(
    tree: &Tree,
    steps: &[FieldStep],
    mut columns: &mut [Option<ColumnData>],
    threads: usize,
) -> Result<Vec<Option<ArrayRef>>> {
    // Only values that may be null have to be moved.
    let moved: usize = columns
        .iter()
        .flatten()
        .filter(|data| data.column.max_definition > 0)
        .map(|data| data.entries)
        .sum();
    let mut fields: Vec<_> = tree
        .children
        .iter()
        .map(|field| Some(field).zip(columns.split_off_mut(..field.columns())))
        .collect();
    let wanted = steps.iter().map(|(source, _)| fields[(*source)?].take());
    let assemble = |(tree, columns): (&Tree, _)| {
        field(tree, to_stored_field(tree).data_type(), Ancestry::default(), columns)
    };
    share(wanted, if moved >= SHARED_ENTRIES { threads } else { 1 }, &mut (), |(), field| {
        field.map(assemble).transpose()
    })
    .into_iter()
    .collect()
}

fn field(
    tree: &Tree,
    data_type: &DataType,
    mut ancestry: Ancestry,
    columns: &mut [Option<ColumnData>],
) -> Result<ArrayRef> {
    ancestry.definition += u8::from(tree.optional);
    let first = columns[0].as_ref().expect("every column of a wanted field is decoded");
    let nulls = tree.optional.then(|| NullBuffer::new(ancestry.mask(first, ancestry.definition)));
    let some_nulls = nulls.clone().filter(|nulls| nulls.null_count() > 0);
    Ok(match data_type {
        DataType::Struct(fields) => {
            let children = tree.placed_children().zip(fields);
            let arrays = children.map(|((column, child), child_field)| {
                field(child, child_field.data_type(), ancestry, &mut columns[column..])
            });
            Arc::new(StructArray::try_new(
                fields.clone(),
                arrays.collect::<Result<_>>()?,
                some_nulls,
            )?)
        }
        DataType::FixedSizeList(element, len) => {
            let arrays = tree.placed_children().map(|(column, child)| {
                field(child, element.data_type(), ancestry, &mut columns[column..])
            });
            let values = interleave(&arrays.collect::<Result<Vec<_>>>()?)?;
            Arc::new(FixedSizeListArray::try_new(element.clone(), *len, values, some_nulls)?)
        }
        DataType::List(element) => {
            let inner = Ancestry {
                definition: ancestry.definition + 1,
                lists: ancestry.lists + 1,
                element: ancestry.definition + 1,
            };
            let offsets = list_offsets(first, ancestry, inner);
            let values = field(&tree.children[0], element.data_type(), inner, columns)?;
            Arc::new(ListArray::try_new(element.clone(), offsets, values, some_nulls)?)
        }
        _ => {
            // A required field still has slots, but no values, where its parent is null.
            let unfilled = ancestry.definition > ancestry.element;
            let present = nulls
                .or_else(|| unfilled.then(|| ancestry.mask(first, ancestry.definition).into()));
            let present = present.filter(|present| present.null_count() > 0);
            leaf(
                data_type,
                columns[0].take().expect("it was there above").values,
                present.as_ref().map(NullBuffer::inner),
                some_nulls,
            )?
        }
    })
}

fn list_offsets(column: &ColumnData, list: Ancestry, element: Ancestry) -> OffsetBuffer<i32> {
    let (mut offsets, mut elements) = (Vec::new(), 0);
    for (repetition, definition) in (0..column.entries).map(|entry| column.levels(entry)) {
        if list.has_slot(repetition, definition) {
            offsets.push(elements);
        }
        elements += i32::from(element.has_slot(repetition, definition));
    }
    offsets.push(elements);
    OffsetBuffer::new(offsets.into())
}

/// The values of a fixed-size list, from an array for each of its elements.
fn interleave(elements: &[ArrayRef]) -> Result<ArrayRef> {
    let slots = elements[0].len();
    if elements.iter().any(|array| array.len() != slots) {
        return Err(ArrowError::InvalidArgumentError(
            "the elements of a fixed array differ in number".into(),
        ));
    }
    let arrays: Vec<&dyn Array> = elements.iter().map(AsRef::as_ref).collect();
    let order: Vec<_> =
        (0..slots).flat_map(|slot| (0..arrays.len()).map(move |element| (element, slot))).collect();
    arrow_select::interleave::interleave(&arrays, &order)
}

fn leaf(
    data_type: &DataType,
    values: Values,
    present: Option<&BooleanBuffer>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let buffer = match values {
        Values::U8(values) => spread(values, present)?,
        Values::U16(values) => spread(values, present)?,
        Values::U32(values) => spread(values, present)?,
        Values::U64(values) => spread(values, present)?,
        Values::F32(values) => spread(values, present)?,
        Values::F64(values) => spread(values, present)?,
        Values::Strings(strings) => {
            let offsets = OffsetBuffer::new(spread_offsets(strings.offsets, present)?.into());
            return Ok(match data_type {
                DataType::Utf8 => {
                    Arc::new(StringArray::try_new(offsets, strings.bytes.into(), nulls)?)
                }
                _ => Arc::new(BinaryArray::try_new(offsets, strings.bytes.into(), nulls)?),
            });
        }
    };
    macro_rules! primitive {
        ($type:ty) => {
            Arc::new(PrimitiveArray::<$type>::try_new(buffer.into(), nulls)?)
        };
    }
    Ok(downcast_primitive! {
        data_type => (primitive),
        _ => Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(buffer.len(), |index| buffer[index] != 0), nulls)),
    })
}

fn check_count(present: &BooleanBuffer, values: usize) -> Result<()> {
    let agree = present.count_set_bits() == values;
    agree.then_some(()).ok_or_else(|| {
        ArrowError::InvalidArgumentError("a column's levels contradict each other".into())
    })
}

/// Moves values to their slots, leaving zeros in the others.
fn spread<T: ArrowNativeType>(values: Vec<T>, present: Option<&BooleanBuffer>) -> Result<Buffer> {
    let Some(present) = present else { return Ok(Buffer::from_vec(values)) };
    check_count(present, values.len())?;
    let (mut slots, mut values) = (vec![T::default(); present.len()], &values[..]);
    for (slots, mut bits) in slots.chunks_mut(64).zip(present.bit_chunks().iter_padded()) {
        let (taken, rest) = values.split_at(bits.count_ones() as usize);
        values = rest;
        if taken.len() == slots.len() {
            slots.copy_from_slice(taken);
            continue;
        }
        for &value in taken {
            slots[bits.trailing_zeros() as usize] = value;
            bits &= bits - 1;
        }
    }
    Ok(Buffer::from_vec(slots))
}

fn spread_offsets(offsets: Vec<i32>, present: Option<&BooleanBuffer>) -> Result<Vec<i32>> {
    let Some(present) = present else { return Ok(offsets) };
    check_count(present, offsets.len() - 1)?;
    let mut values = 0;
    let ends = present.iter().map(|present| {
        values += usize::from(present);
        offsets[values]
    });
    Ok(std::iter::once(0).chain(ends).collect())
}
