//! One pass through a scan.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::capsules;

use crate::patience::{BRIEF_LEN, patiently};
use crate::table::{Batch, Table};

/// A step is worth a thread. It ends with so many bytes, or with the first batch after so long.
const STEP_LEN: usize = 16 << 20;
const STEP_TIME: Duration = Duration::from_millis(20);

#[pyclass(frozen, module = "siltlog._native")]
#[derive(Clone)]
pub struct Batches {
    schema: SchemaRef,
    pass: Arc<Mutex<siltlog::Batches>>,
    /// What the last step has left.
    ready: Arc<Mutex<VecDeque<RecordBatch>>>,
    is_brief: bool,
    scan: siltlog::Scan,
    bytes_before: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Batches {
    pub fn start(py: Python, scan: &siltlog::Scan) -> PyResult<Self> {
        let (own, is_brief, bytes_before) =
            (scan.clone(), scan.byte_len() < BRIEF_LEN, scan.traffic().bytes);
        let pass = patiently(py, is_brief, move || own.batches())?;
        Ok(Self {
            schema: pass.schema(),
            pass: Arc::new(Mutex::new(pass)),
            ready: Arc::default(),
            is_brief,
            scan: scan.clone(),
            bytes_before,
        })
    }

    fn step(&self) -> siltlog::Result<()> {
        let (mut pass, mut len, started) = (lock(&self.pass), 0, Instant::now());
        while let Some(batch) = pass.next().transpose()? {
            len += batch.get_array_memory_size();
            lock(&self.ready).push_back(batch);
            if len >= STEP_LEN || started.elapsed() >= STEP_TIME {
                break;
            }
        }
        Ok(())
    }

    /// The next batch. If none is ready, `step` has to take a step.
    fn next_after<E>(
        &self,
        step: impl FnOnce(Self) -> Result<(), E>,
    ) -> Result<Option<RecordBatch>, E> {
        if lock(&self.ready).is_empty() {
            step(self.clone())?;
        }
        Ok(lock(&self.ready).pop_front())
    }

    fn next_patiently(&self, py: Python) -> PyResult<Option<RecordBatch>> {
        self.next_after(|own| patiently(py, self.is_brief, move || own.step()))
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
        Ok(self.next_patiently(py)?.map(Batch))
    }

    fn collect(&self, py: Python) -> PyResult<Table> {
        let batches = std::iter::from_fn(|| self.next_patiently(py).transpose());
        Ok(Table { schema: self.schema.clone(), batches: batches.collect::<PyResult<_>>()? })
    }

    fn stats(&self, py: Python) -> Stats {
        py.detach(|| {
            let pass = lock(&self.pass);
            let effort = pass.effort();
            Stats {
                bytes_read: self.scan.traffic().bytes - self.bytes_before,
                blocks_read: effort.blocks_read,
                blocks_skipped: effort.blocks_skipped,
                rows_skipped: effort.rows_skipped,
                damage: pass.skipped().iter().map(|rows| format!("{rows} were skipped")).collect(),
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
            false => pass.next_after(|own| own.step()).map_err(|error| error.to_string()),
            true => {
                Python::attach(|py| pass.next_patiently(py).map_err(|error| reported(py, error)))
            }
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
