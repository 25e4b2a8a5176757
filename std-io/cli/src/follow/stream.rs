//! Reading a port or a pipe, on a thread of its own so that slow printing does not hold up saving.

use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result};

use super::save::Save;

const READ_LEN: usize = 16 << 10;
/// So many reads can wait to be printed.
const QUEUE_LEN: usize = 1024;
/// After Ctrl-C, so many more reads empty what the system has buffered.
const LAST_READS: usize = 8;
/// After Ctrl-C, an input that is silent for so long has nothing more.
pub const PATIENCE: Duration = Duration::from_millis(200);

pub struct Stream {
    reads: Receiver<Result<Vec<u8>>>,
    interrupted: Arc<AtomicBool>,
}

impl Stream {
    pub fn new(
        mut input: impl Read + Send + 'static,
        name: String,
        mut save: Save,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Self> {
        let ((sender, reads), stop) = (mpsc::sync_channel(QUEUE_LEN), interrupted.clone());
        let work = move || {
            let (mut buffer, mut reads_left) = (vec![0; READ_LEN], LAST_READS);
            while reads_left > 0 {
                reads_left -= usize::from(stop.load(Ordering::Relaxed));
                let read = match input.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(len) => save.write(&buffer[..len]).map(|()| buffer[..len].to_vec()),
                    Err(error) => match error.kind() {
                        ErrorKind::Interrupted | ErrorKind::TimedOut => continue,
                        // That is how a port says that it has hung up.
                        ErrorKind::BrokenPipe => break,
                        _ => Err(error).with_context(|| format!("cannot read {name}")),
                    },
                };
                let has_failed = read.is_err();
                if sender.send(read).is_err() || has_failed {
                    break;
                }
            }
        };
        std::thread::Builder::new().spawn(work)?;
        Ok(Self { reads, interrupted })
    }

    /// Waits for the next bytes, unless the input has ended.
    pub fn next(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let is_last_try = self.interrupted.load(Ordering::Relaxed);
            match self.reads.recv_timeout(PATIENCE) {
                Ok(read) => return read.map(Some),
                Err(RecvTimeoutError::Timeout) if !is_last_try => {}
                Err(_) => return Ok(None),
            }
        }
    }
}
