//! Arrow's C stream interface, in the capsules that Python passes it in.

use std::ffi::CStr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, StructArray};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::raise;

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

pub fn schema<'py>(py: Python<'py>, schema: &SchemaRef) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(
        py,
        FFI_ArrowSchema::try_from(&**schema).map_err(|error| raise(error.into()))?,
        SCHEMA,
    )
}

pub fn array(py: Python<'_>, batch: RecordBatch) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArray::new(&StructArray::from(batch).into()), ARRAY)
}

pub fn stream(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    PyCapsule::new_with_value(
        py,
        FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema))),
        STREAM,
    )
}

/// Takes the stream out of a capsule, and leaves a released one.
#[allow(unsafe_code)]
pub fn take_stream(capsule: &Bound<PyCapsule>) -> PyResult<RecordBatchStreamReader> {
    let stream = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name points to such a struct, which
    // its consumer may move. The capsule is alive, and no Python code runs meanwhile.
    unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr().cast()) }
        .map_err(|error| raise(error.into()))
}
