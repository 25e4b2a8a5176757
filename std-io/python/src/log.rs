//! Open logs.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use siltlog::{Health, OpenOptions, Reader};

use crate::error::raise;
use crate::patience::{BRIEF_LEN, patiently};

#[pyclass(frozen, module = "siltlog._native")]
pub struct Log(pub Reader);

/// Each of these becomes the arguments of a data class.
#[derive(IntoPyObject)]
struct Stream<'a> {
    name: &'a str,
    lost_rows: u64,
    key: Option<&'a str>,
}

#[derive(IntoPyObject)]
struct Header {
    device: String,
    generation: u32,
    metadata: Vec<(String, String)>,
}

#[derive(IntoPyObject)]
struct State {
    damaged: bool,
    finished: bool,
    lost_rows: u64,
    notes: Vec<String>,
    bad_files: Vec<String>,
}

#[pymethods]
impl Log {
    #[staticmethod]
    fn open(
        py: Python,
        paths: Vec<PathBuf>,
        verified: bool,
        skip_bad_files: bool,
    ) -> PyResult<Self> {
        let is_brief = matches!(&paths[..], [path] if path.metadata().is_ok_and(|file| file.is_file() && file.len() < BRIEF_LEN));
        patiently(py, is_brief, move || {
            Reader::open_all(paths, OpenOptions { verified, skip_bad_files })
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: PyBackedBytes, verified: bool) -> PyResult<Self> {
        let open = if verified { Reader::from_bytes_verified } else { Reader::from_bytes };
        patiently(py, (bytes.len() as u64) < BRIEF_LEN, move || {
            open(bytes::Bytes::from_owner(bytes))
        })
        .map(Self)
    }

    #[staticmethod]
    fn concat(py: Python, logs: Vec<PyRef<Self>>) -> PyResult<Self> {
        let logs: Vec<_> = logs.iter().map(|log| log.0.clone()).collect();
        patiently(py, false, move || Reader::concat(logs)).map(Self)
    }

    fn byte_len(&self) -> u64 {
        self.0.byte_len()
    }

    fn streams(&self) -> Vec<Stream<'_>> {
        self.0
            .streams()
            .iter()
            .map(|stream| Stream {
                name: &stream.name,
                lost_rows: stream.lost_rows,
                key: stream.key.as_deref(),
            })
            .collect()
    }

    fn headers(&self) -> Vec<Header> {
        self.0
            .logs()
            .iter()
            .map(|log| Header {
                device: log.device_name(),
                generation: log.generation,
                metadata: log.metadata.clone(),
            })
            .collect()
    }

    fn health(&self) -> State {
        let (all, is_alone) = (self.0.health(), self.0.files().nth(1).is_none());
        let notes = |(path, health): (Option<&std::path::Path>, &Health)| {
            let place = path
                .filter(|_| !is_alone)
                .map_or(String::new(), |path| format!("{}: ", path.display()));
            health.notes().map(|note| format!("{place}{note}")).collect::<Vec<_>>()
        };
        State {
            damaged: all.is_damaged(),
            finished: all.finished,
            lost_rows: all.lost_rows,
            notes: self.0.files().flat_map(notes).collect(),
            bad_files: self.0.bad_files().iter().map(ToString::to_string).collect(),
        }
    }

    /// The rows of a stream, each counted once, and a line for each clash among them.
    fn count(&self, py: Python, stream: &str) -> PyResult<(u64, Vec<String>)> {
        let scan = self.0.scan(stream).map_err(raise)?;
        patiently(py, scan.byte_len() < BRIEF_LEN, move || {
            Ok((scan.count()?, scan.clashes()?.iter().map(ToString::to_string).collect()))
        })
    }

    fn splits(
        &self,
        py: Python,
        stream: &str,
        len: u64,
        skip_damaged: bool,
    ) -> PyResult<Vec<Vec<u8>>> {
        let scan = self.0.scan(stream).map_err(raise)?;
        let scan = if skip_damaged { scan.skip_damaged() } else { scan };
        patiently(py, false, move || {
            scan.splits(len)?.iter().map(siltlog::Split::to_bytes).collect()
        })
    }
}
