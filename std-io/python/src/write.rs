//! Writing a stream of batches as a log.

use std::io::BufWriter;
use std::path::PathBuf;

use arrow_array::RecordBatchReader;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use siltlog::core::limits::MAX_DEVICE_LEN;
use siltlog::{Identity, WriteOptions, Writer, store};

use crate::capsules;
use crate::error::{ArgumentError, raise};

/// Signals are heard between so many rows.
const STEP_ROWS: usize = 32 << 10;

/// The fields of `_write.Target`.
#[derive(FromPyObject)]
pub struct Target {
    path: PathBuf,
    overwrite: bool,
    stream: Option<String>,
    device: Option<String>,
    generation: Option<u32>,
    key: Option<String>,
    metadata: Vec<(String, String)>,
}

enum Failure {
    Log(siltlog::Error),
    Signal(PyErr),
}

impl From<siltlog::Error> for Failure {
    fn from(error: siltlog::Error) -> Self {
        Self::Log(error)
    }
}

/// Gives the number of rows.
#[pyfunction]
pub fn write(py: Python, batches: &Bound<PyCapsule>, target: Target) -> PyResult<u64> {
    let batches = capsules::take_stream(batches)?;
    let metadata: Vec<_> =
        target.metadata.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    let schema = batches.schema();
    let name = target
        .stream
        .as_ref()
        .or(schema.metadata().get("silt.stream"))
        .map_or("data", String::as_str);
    let device =
        target.device.as_deref().unwrap_or(&name[..name.floor_char_boundary(MAX_DEVICE_LEN)]);
    if device.len() > MAX_DEVICE_LEN {
        return Err(ArgumentError::new_err(format!(
            "a device's name takes at most {MAX_DEVICE_LEN} bytes"
        )));
    }
    let mut options = WriteOptions::default();
    options.config.identity = Identity {
        device: device.as_bytes(),
        generation: target.generation.unwrap_or(options.config.identity.generation),
    };
    options.config.metadata = &metadata;

    let written = py.detach(|| {
        store::write_whole(&target.path, target.overwrite, |file| {
            let (mut log, mut rows) = (Writer::new(BufWriter::new(file), options)?, 0);
            let stream = log.arrow_stream(name, &schema)?;
            target.key.iter().try_for_each(|key| log.index_key(stream, key))?;
            for batch in batches {
                let batch = batch.map_err(siltlog::Error::from)?;
                for first in (0..batch.num_rows()).step_by(STEP_ROWS) {
                    log.push_batch(
                        stream,
                        &batch.slice(first, STEP_ROWS.min(batch.num_rows() - first)),
                    )?;
                    Python::attach(|py| py.check_signals()).map_err(Failure::Signal)?;
                }
                rows += batch.num_rows() as u64;
            }
            Ok(log.finish().map(|()| rows)?)
        })
    });
    written.map_err(|failure| match failure {
        Failure::Log(error) => raise(error),
        Failure::Signal(error) => error,
    })
}
