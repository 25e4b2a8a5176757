//! Choosing what to read.

use pyo3::prelude::*;
use siltlog::core::schema::LeafType;
use siltlog::{Comparison, Split};

use crate::batches::Batches;
use crate::error::{ArgumentError, raise};
use crate::log::Log;
use crate::patience::{BRIEF_LEN, patiently};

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
        Batches::start(py, &self.0)
    }
}
