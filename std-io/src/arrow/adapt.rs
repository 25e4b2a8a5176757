//! Arrays as they are stored, made into the fields that a scan returns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, UInt16Type, UInt64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, FixedSizeListArray, ListArray, StructArray, UInt16Array,
    new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, Fields};
use siltlog_core::Blob;
use siltlog_core::limits::{MAX_BLOB_LEN, MAX_DECODED_LEN};

use super::plain_field;
use crate::merge::{FieldStep, Step};
use crate::{Error, Result};

/// Why some rows did not become a batch.
pub enum Stop {
    /// Their blobs, names or nulls take too much memory together.
    TooLarge,
    Failed(Error),
}

impl Stop {
    /// The error of rows that were not divisible.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::TooLarge => unreachable!("these rows are not divisible"),
        }
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub type ReadBlob<'a> = dyn FnMut(Blob, &mut Vec<u8>) -> Result<()> + 'a;

pub struct Adapter<'a> {
    read_blob: &'a mut ReadBlob<'a>,
    /// Whether the caller can try again with fewer rows, and the bytes that these have grown by.
    divisible: bool,
    grown: usize,
}

impl<'a> Adapter<'a> {
    pub fn new(read_blob: &'a mut ReadBlob<'a>, divisible: bool) -> Self {
        Self { read_blob, divisible, grown: 0 }
    }

    pub fn adapt(&mut self, array: ArrayRef, step: &Step, field: &Field) -> Result<ArrayRef, Stop> {
        let Some(plain) = plain_field(field) else { return self.apply(array, step, field) };
        let array = self.apply(array, step, &plain)?;
        self.raise(&array, field)
    }

    /// Takes a step to a field that has no logical types.
    fn apply(&mut self, array: ArrayRef, step: &Step, field: &Field) -> Result<ArrayRef, Stop> {
        let converted = match (step, field.data_type()) {
            (Step::Interpret(logical, then), _) => {
                let array = self.raise(&array, &field.clone().with_data_type(logical.clone()))?;
                self.apply(array, then, field)?
            }
            (Step::Keep | Step::Convert(None), _) => array,
            (Step::Convert(Some(scale)), _) => Arc::new(
                convert(array, field, &DataType::Float64)?
                    .as_primitive::<Float64Type>()
                    .unary::<_, Float64Type>(scaler(*scale)),
            ),
            (Step::Names(names), _) => {
                self.names(convert(array, field, &DataType::UInt16)?.as_primitive(), names, field)?
            }
            (Step::Indices(variants), _) => {
                let new_index = |index: u16| match variants.get(usize::from(index)) {
                    Some((_, Some(new))) => Ok(*new),
                    other => Err(Error::UnknownVariant {
                        field: field.name().clone(),
                        variant: other.map_or(index.to_string(), |other| other.0.clone()),
                    }),
                };
                Arc::new(
                    convert(array, field, &DataType::UInt16)?
                        .as_primitive::<UInt16Type>()
                        .try_unary::<_, UInt16Type, _>(new_index)?,
                )
            }
            (Step::Blob, _) => self.blobs(&array, field)?,
            (Step::Fields(steps), DataType::Struct(fields)) => {
                self.structure(array.as_struct().columns(), array.nulls(), steps, fields)?
            }
            (Step::Wrap(steps), DataType::Struct(fields)) => {
                self.structure(std::slice::from_ref(&array), array.nulls(), steps, fields)?
            }
            (Step::Element(step), DataType::FixedSizeList(element, len)) => {
                let values = self.apply(
                    masked(
                        array.as_fixed_size_list().values(),
                        array.nulls().map(|nulls| nulls.expand(*len as usize)).as_ref(),
                    )?,
                    step,
                    element,
                )?;
                Arc::new(FixedSizeListArray::try_new(
                    element.clone(),
                    *len,
                    values,
                    array.nulls().cloned(),
                )?)
            }
            (Step::Element(step), DataType::List(element)) => {
                let list = array.as_list::<i32>();
                let (first, last) =
                    (list.offsets()[0] as usize, list.offsets()[list.len()] as usize);
                let values = self.apply(list.values().slice(first, last - first), step, element)?;
                Arc::new(ListArray::try_new(
                    element.clone(),
                    OffsetBuffer::from_lengths(list.offsets().lengths()),
                    values,
                    list.nulls().cloned(),
                )?)
            }
            (step, data_type) => unreachable!("{step:?} is never planned for {data_type}"),
        };
        Ok(convert(converted, field, field.data_type())?)
    }

    fn structure(
        &mut self,
        stored: &[ArrayRef],
        nulls: Option<&NullBuffer>,
        steps: &[FieldStep],
        fields: &Fields,
    ) -> Result<ArrayRef, Stop> {
        let arrays = steps.iter().zip(fields).map(|((source, step), field)| match source {
            Some(source) => self.apply(masked(&stored[*source], nulls)?, step, field),
            None => self.nulls(field, stored[0].len()),
        });
        Ok(Arc::new(StructArray::try_new(
            fields.clone(),
            arrays.collect::<Result<_, _>>()?,
            nulls.cloned(),
        )?))
    }

    /// A field that a version lacks. Its nulls take as much memory as values would.
    pub fn nulls(&mut self, field: &Field, len: usize) -> Result<ArrayRef, Stop> {
        fn width(data_type: &DataType) -> usize {
            match data_type {
                DataType::Struct(fields) => {
                    fields.iter().map(|field| width(field.data_type())).sum()
                }
                DataType::FixedSizeList(element, len) => width(element.data_type()) * *len as usize,
                DataType::FixedSizeBinary(len) => *len as usize,
                other => other.primitive_width().unwrap_or(size_of::<i32>()),
            }
        }
        self.grow(len.saturating_mul(width(field.data_type())), field)?;
        Ok(new_null_array(field.data_type(), len))
    }

    /// An index that no variant has, which only a writer without the enum's type can give, stays a number.
    fn names(
        &mut self,
        indices: &UInt16Array,
        names: &[String],
        field: &Field,
    ) -> Result<ArrayRef, Stop> {
        let len = indices
            .iter()
            .flatten()
            .map(|index| names.get(usize::from(index)).map_or(5, String::len))
            .sum();
        self.grow(len, field)?;
        let mut builder = StringBuilder::with_capacity(indices.len(), len);
        for index in indices {
            match index.map(|index| names.get(usize::from(index)).ok_or(index)) {
                Some(Ok(name)) => builder.append_value(name),
                Some(Err(index)) => builder.append_value(index.to_string()),
                None => builder.append_null(),
            }
        }
        Ok(Arc::new(builder.finish()))
    }

    fn blobs(&mut self, array: &ArrayRef, field: &Field) -> Result<ArrayRef, Stop> {
        let blobs = array
            .as_primitive::<UInt64Type>()
            .iter()
            .map(|bits| Blob::from_bits(bits.unwrap_or(0)));
        self.grow(
            blobs.clone().fold(0, |len: usize, blob| len.saturating_add(blob.len as usize)),
            field,
        )?;
        let mut bytes = Vec::new();
        blobs.clone().try_for_each(|blob| (self.read_blob)(blob, &mut bytes))?;
        Ok(Arc::new(BinaryArray::try_new(
            OffsetBuffer::from_lengths(blobs.map(|blob| blob.len as usize)),
            bytes.into(),
            array.nulls().cloned(),
        )?))
    }

    pub(super) fn grow(&mut self, len: usize, field: &Field) -> Result<(), Stop> {
        self.grown = self.grown.saturating_add(len);
        if self.divisible && self.grown > MAX_DECODED_LEN {
            return Err(Stop::TooLarge);
        }
        let cause = || ArrowError::InvalidArgumentError("one row has more than 2 GiB in it".into());
        if len > MAX_BLOB_LEN {
            Err(Error::Cast { field: field.name().clone(), cause: cause() }.into())
        } else {
            Ok(())
        }
    }
}

/// A field with nulls where its parent has them. What lies in those slots is not a value, and
/// might not convert.
fn masked(array: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    let Some(parent) = parent else { return Ok(array.clone()) };
    arrow_select::nullif::nullif(array, &arrow_array::BooleanArray::new(!parent.inner(), None))
}

fn convert(array: ArrayRef, field: &Field, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array);
    }
    let options = CastOptions { safe: false, ..CastOptions::default() };
    let converted = cast_with_options(&array, to, &options)
        .and_then(|converted| check_range(&array, to).map(|()| converted));
    converted.map_err(|cause| Error::Cast { field: field.name().clone(), cause })
}

/// Arrow makes any number a bool, and one that is too large an infinity.
fn check_range(array: &ArrayRef, to: &DataType) -> Result<(), ArrowError> {
    let fits: fn(f64) -> bool = match (array.data_type(), to) {
        (from, DataType::Boolean) if from.is_numeric() => |value| value == 0.0 || value == 1.0,
        (DataType::Float64, DataType::Float32) => {
            |value| value.is_finite() == (value as f32).is_finite()
        }
        _ => return Ok(()),
    };
    let misfit = arrow_cast::cast(array, &DataType::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .flatten()
        .find(|&value| !fits(value));
    misfit.map_or(Ok(()), |value| {
        Err(ArrowError::CastError(format!("{value:?} does not fit in {to}")))
    })
}

/// Scales by a decimal fraction where there is one, so that 2153 hundredths are 21.53 exactly.
fn scaler(scale: f64) -> impl Fn(f64) -> f64 {
    let fractions =
        (0..=15).map(|places| 10f64.powi(places)).map(|power| ((scale * power).round(), power));
    let (times, over) = fractions
        .into_iter()
        .find(|&(digits, power)| digits.abs() < 1e6 && digits / power == scale)
        .unwrap_or((scale, 1.0));
    move |value| value * times / over
}
