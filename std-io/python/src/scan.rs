//! Scans, and the batches that they give.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use siltlog::core::schema::LeafType;
use siltlog::{Comparison, Split};

use crate::capsules;
use crate::error::{ArgumentError, raise};
use crate::log::{Log, ranges};
use crate::patience::{BRIEF_LEN, patiently};

/// A step of a long read gives about so many bytes, which is worth a thread.
const STEP_LEN: usize = 16 << 20;

/// The fields of `_scan.Choice`.
#[derive(FromPyObject)]
pub struct Choice {
    columns: Option<Vec<String>>,
    filter: Option<String>,
    start: Option<String>,
    end: Option<String>,
    rows: Option<(u64, u64)>,
    /// A field, unless it is the stream's own key, and a value.
    key: Option<(Option<String>, String)>,
    utc: bool,
    scaled: bool,
    casts: Vec<(String, String)>,
    renames: Vec<(String, Option<usize>, String)>,
    skip_damaged: bool,
    threads: Option<usize>,
    batch_rows: Option<usize>,
}

impl Choice {
    fn apply(self, mut scan: siltlog::Scan) -> PyResult<siltlog::Scan> {
        scan = if self.skip_damaged { scan.skip_damaged() } else { scan };
        let filters = [
            self.filter.map(|text| text.parse()),
            self.start.map(|time| scan.time_filter(Comparison::AtLeast, &time)),
            self.end.map(|time| scan.time_filter(Comparison::Less, &time)),
            self.key.map(|(field, key)| scan.key_filter(field.as_deref(), &key)),
        ];
        for filter in filters.into_iter().flatten() {
            scan = scan.filter(filter.map_err(raise)?);
        }
        for (field, ty) in self.casts {
            let unknown = || {
                ArgumentError::new_err(format!(
                    "{ty:?} is not bool, u8 to u64, i8 to i64, f32, f64, string or bytes"
                ))
            };
            scan = scan.cast(field, LeafType::from_name(&ty).ok_or_else(unknown)?);
        }
        scan = self
            .renames
            .into_iter()
            .fold(scan, |scan, (field, version, name)| scan.rename(field, version, name));
        scan = self.columns.into_iter().fold(scan, siltlog::Scan::columns);
        scan = self.rows.into_iter().fold(scan, |scan, (start, end)| scan.row_range(start..end));
        scan = self.threads.into_iter().fold(scan, siltlog::Scan::threads);
        scan = self.batch_rows.into_iter().fold(scan, siltlog::Scan::batch_rows);
        scan = if self.utc { scan.with_column(siltlog::UTC) } else { scan };
        Ok(if self.scaled { scan.scaled() } else { scan })
    }
}

#[pyclass(frozen, module = "siltlog._native")]
pub struct Scan(siltlog::Scan);

#[pymethods]
impl Scan {
    #[staticmethod]
    fn of_log(py: Python, log: &Log, stream: &str, choice: Choice) -> PyResult<Self> {
        let scan = log.0.scan(stream).map_err(raise)?;
        patiently(py, scan.byte_len() < BRIEF_LEN, move || Ok(choice.apply(scan)))?.map(Self)
    }

    #[staticmethod]
    fn of_split(split: &[u8], choice: Choice) -> PyResult<Self> {
        choice.apply(Split::from_bytes(split).and_then(Split::scan).map_err(raise)?).map(Self)
    }

    /// Starts a pass through the rows.
    fn batches(&self, py: Python) -> PyResult<Batches> {
        let (scan, is_brief) = (self.0.clone(), self.0.byte_len() < BRIEF_LEN);
        let (before, batches) = (scan.traffic(), patiently(py, is_brief, move || scan.batches())?);
        Ok(Batches {
            schema: batches.schema(),
            pass: Arc::new(Mutex::new(batches)),
            is_brief,
            scan: self.0.clone(),
            bytes_before: before.bytes,
        })
    }
}

/// One pass through a scan.
#[pyclass(frozen, module = "siltlog._native")]
#[derive(Clone)]
pub struct Batches {
    schema: SchemaRef,
    pass: Arc<Mutex<siltlog::Batches>>,
    is_brief: bool,
    scan: siltlog::Scan,
    bytes_before: u64,
}

impl Batches {
    /// Takes batches until they have so many bytes. None are left if it gives none.
    fn step(&self, len: usize) -> impl FnOnce() -> siltlog::Result<Vec<RecordBatch>> + use<> {
        let pass = self.pass.clone();
        move || {
            let (mut pass, mut batches, mut taken) =
                (pass.lock().unwrap_or_else(PoisonError::into_inner), Vec::new(), 0);
            while taken <= len
                && let Some(batch) = pass.next().transpose()?
            {
                taken += batch.get_array_memory_size() + 1;
                batches.push(batch);
            }
            Ok(batches)
        }
    }
}

#[derive(IntoPyObject)]
struct Stats {
    bytes_read: u64,
    blocks_read: u64,
    blocks_skipped: u64,
    rows_skipped: u64,
    damage: Vec<String>,
}

#[pymethods]
impl Batches {
    fn next(&self, py: Python) -> PyResult<Option<Batch>> {
        Ok(patiently(py, self.is_brief, self.step(0))?.pop().map(Batch))
    }

    fn collect(&self, py: Python) -> PyResult<Table> {
        let mut all = Vec::new();
        while let batches = patiently(py, self.is_brief, self.step(STEP_LEN))?
            && !batches.is_empty()
        {
            all.extend(batches);
        }
        Ok(Table { schema: self.schema.clone(), batches: all })
    }

    fn stats(&self, py: Python) -> Stats {
        py.detach(|| {
            let pass = self.pass.lock().unwrap_or_else(PoisonError::into_inner);
            let effort = pass.effort();
            Stats {
                bytes_read: self.scan.traffic().bytes - self.bytes_before,
                blocks_read: effort.blocks_read,
                blocks_skipped: effort.blocks_skipped,
                rows_skipped: effort.rows_skipped,
                damage: ranges(pass.skipped()),
            }
        })
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::schema(py, &self.schema)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (pass, caller) = (self.clone(), std::thread::current().id());
        // A consumer's own threads leave the interpreter alone, as it may hold the lock while it waits for them.
        let next = move || match std::thread::current().id() == caller {
            false => {
                pass.step(0)().map(|mut batches| batches.pop()).map_err(|error| error.to_string())
            }
            true => Python::attach(|py| {
                pass.next(py)
                    .map(|batch| batch.map(|batch| batch.0))
                    .map_err(|error| reported(py, error))
            }),
        };
        capsules::stream(
            py,
            self.schema.clone(),
            std::iter::from_fn(move || {
                next()
                    .map_err(|message| ArrowError::ExternalError(message.replace('\0', " ").into()))
                    .transpose()
            }),
        )
    }
}

/// The stream carries only a message, so an interrupt is raised again once the consumer returns.
fn reported(py: Python, error: PyErr) -> String {
    if error.is_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>(py) {
        let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
        return "interrupted".into();
    }
    error.to_string()
}

/// Rows in memory.
#[pyclass(frozen, module = "siltlog._native")]
pub struct Table {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

#[pymethods]
impl Table {
    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::schema(py, &self.schema)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::stream(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }
}

/// What `pyarrow.record_batch` takes.
#[pyclass(frozen, module = "siltlog._native")]
pub struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // A producer may give its own schema instead.
        let _ = requested_schema;
        Ok((capsules::schema(py, self.0.schema_ref())?, capsules::array(py, self.0.clone())?))
    }
}
