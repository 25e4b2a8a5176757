//! Working without the interpreter's lock, and so that Ctrl-C is heard.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::raise;

/// Reading so many bytes ends before anyone would reach for Ctrl-C.
pub const BRIEF_LEN: u64 = 8 << 20;
const LISTEN_EVERY: Duration = Duration::from_millis(30);

/// Runs `work`, which unless it `is_brief` gets a thread of its own: one step of it can take any time,
/// and Python hears signals only on this one. After an interrupt that step runs on, unheeded.
pub fn patiently<T: Send + 'static>(
    py: Python,
    is_brief: bool,
    work: impl FnOnce() -> siltlog::Result<T> + Send + 'static,
) -> PyResult<T> {
    py.check_signals()?;
    if is_brief {
        return py.detach(work).map_err(raise);
    }
    let (sender, mut receiver) = channel();
    std::thread::Builder::new().spawn(move || sender.send(work()))?;
    loop {
        let received;
        (received, receiver) = py.detach(move || (receiver.recv_timeout(LISTEN_EVERY), receiver));
        match received {
            Ok(done) => return done.map_err(raise),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(raise(siltlog::Error::Thread)),
        }
    }
}
