//! The half of a writer that faces the medium.

use super::{Memory, Recorder, WriteError};

/// The log's next bytes, held until the medium has taken them.
///
/// The outbox needs the [`Recorder`] only for the moment of a [`refill`](Self::refill), so rows can
/// be pushed for as long as a write takes.
///
/// ```
/// # use siltlog_core::{Identity, Record, Writer};
/// # #[derive(Record)] struct Tick { n: u32 }
/// # let mut buffer = [0; 1024];
/// # let mut log = Writer::new(&mut buffer, Identity { device: b"d", generation: 0 })?;
/// # let ticks = log.stream::<Tick>("ticks")?;
/// let (recorder, outbox) = log.split();
/// while outbox.refill(recorder)? {
///     let in_flight = outbox.offer(); // hand these to the DMA engine
///     recorder.push(ticks, &Tick { n: 1 })?; // and go on logging
///     let written = in_flight.len();
///     outbox.acknowledge(written);
/// }
/// # Ok::<(), siltlog_core::WriteError>(())
/// ```
#[derive(Debug)]
pub struct Outbox<W> {
    window: W,
    start: usize,
    end: usize,
}

impl<W: AsMut<[u8]> + AsRef<[u8]>> Outbox<W> {
    /// An outbox that offers up to a whole `window` at a time. A writer has a small one of its
    /// own; use only one outbox with a recorder.
    pub fn new(window: W) -> Self {
        Self { window, start: 0, end: 0 }
    }

    /// Takes the next bytes from `recorder` if all others were acknowledged, and says whether
    /// there are any to offer.
    pub fn refill(&mut self, recorder: &mut Recorder<impl Memory>) -> Result<bool, WriteError> {
        if !self.has_output() {
            (self.start, self.end) = (0, recorder.emit(self.window.as_mut())?);
        }
        Ok(self.has_output())
    }

    /// The bytes to write next. They stay on offer until they are acknowledged.
    pub fn offer(&self) -> &[u8] {
        self.window.as_ref().get(self.start..self.end).unwrap_or_default()
    }

    /// Drops the first `len` bytes on offer.
    pub fn acknowledge(&mut self, len: usize) {
        self.start = self.start.saturating_add(len).min(self.end);
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        self.start < self.end
    }
}
