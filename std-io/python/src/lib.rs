//! `siltlog._native`: the crate `siltlog`, as the Python package uses it. `_native.pyi` has its types.

mod batches;
mod capsules;
mod error;
mod log;
mod patience;
mod scan;
mod table;
mod write;

use pyo3::prelude::*;

/// The system's allocator hands large arrays back at once, and faults their pages in again for the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, the program's name first, and gives its exit status.
#[pyfunction]
fn silt(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| siltlog_cli::run(arguments))
}

/// Whether a file of this name is among the logs of its folder.
#[pyfunction]
fn is_log(path: std::path::PathBuf) -> bool {
    siltlog::store::is_log(&path)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        batches::Batches, is_log, log::Log, scan::Scan, silt, table::Batch, table::Table,
        write::write,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python names it so")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
