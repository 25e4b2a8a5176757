//! The half of a writer that faces the medium: one state machine, and a loop over it for each kind of I/O.

use embedded_io::Write;

use super::{Access, IoError, Memory, Recorder, WriteError};

/// What an [`Outbox`] needs of the medium next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum Job {
    /// Write what it [offers](Outbox::offer), and [acknowledge](Outbox::acknowledge) that.
    Write,
    /// Make all that was written durable, and call [`flushed`](Outbox::flushed).
    Flush,
    /// Nothing, until more is sealed.
    Idle,
}

/// The log's next bytes, held until the medium has taken them.
///
/// The outbox needs the [`Recorder`] only for the moment of a [`next_job`](Self::next_job), so rows
/// can be pushed for as long as a write takes.
///
/// ```
/// # use siltlog_core::{Identity, Record, Writer, writer::Job};
/// # #[derive(Record)] struct Tick { n: u32 }
/// # let mut buffer = [0; 1024];
/// # let mut log = Writer::new(&mut buffer, Identity { device: b"d", generation: 0 })?;
/// # let ticks = log.stream::<Tick>("ticks")?;
/// let (recorder, outbox) = log.split();
/// loop {
///     match outbox.next_job(recorder)? {
///         Job::Write => {
///             let in_flight = outbox.offer(); // hand these to the DMA engine
///             recorder.push(ticks, &Tick { n: 1 })?; // and go on logging
///             let written = in_flight.len();
///             outbox.acknowledge(written);
///         }
///         Job::Flush => outbox.flushed(),
///         Job::Idle => break,
///     }
/// }
/// # Ok::<(), siltlog_core::WriteError>(())
/// ```
#[derive(Debug)]
pub struct Outbox<W> {
    window: W,
    start: usize,
    end: usize,
    /// The window holds the end of a commit.
    wants_flush: bool,
}

impl<W: AsMut<[u8]> + AsRef<[u8]>> Outbox<W> {
    /// An outbox that offers up to a whole `window` at a time. A writer has a small one of its
    /// own; use only one outbox with a recorder.
    pub fn new(window: W) -> Self {
        Self { window, start: 0, end: 0, wants_flush: false }
    }

    /// Says what to do next, taking more bytes from `recorder` once all others are done with.
    pub fn next_job(&mut self, recorder: &mut Recorder<impl Memory>) -> Result<Job, WriteError> {
        if !self.has_job() {
            ((self.end, self.wants_flush), self.start) = (recorder.emit(self.window.as_mut())?, 0);
        }
        Ok(match (self.start < self.end, self.wants_flush) {
            (true, _) => Job::Write,
            (_, true) => Job::Flush,
            _ => Job::Idle,
        })
    }

    /// The bytes to write next. They stay on offer until they are acknowledged.
    pub fn offer(&self) -> &[u8] {
        self.window.as_ref().get(self.start..self.end).unwrap_or_default()
    }

    /// Drops the first `len` bytes on offer.
    pub fn acknowledge(&mut self, len: usize) {
        self.start = self.start.saturating_add(len).min(self.end);
    }

    /// Ends a [`Job::Flush`].
    pub fn flushed(&mut self) {
        self.wants_flush &= self.start < self.end;
    }

    /// Writes the blocks that are ready, and completes a commit that has been begun.
    #[inline(never)]
    pub fn drain<O: Write>(
        &mut self,
        mut log: impl Access,
        medium: &mut O,
    ) -> Result<(), IoError<O::Error>> {
        loop {
            match log.access(|recorder| self.next_job(recorder))? {
                Job::Write => self.wrote(medium.write(self.offer()))?,
                Job::Flush => medium.flush().map(|()| self.flushed()).map_err(IoError::Medium)?,
                Job::Idle => return Ok(()),
            }
        }
    }

    /// Like [`drain`](Self::drain). Others have the recorder while the medium is awaited.
    ///
    /// If it fails or is dropped, the next call goes on where it was, provided that a `write` of
    /// the medium that fails or is dropped has taken no bytes. That holds for this crate's.
    #[cfg(feature = "async")]
    pub async fn drain_async<O: embedded_io_async::Write>(
        &mut self,
        mut log: impl Access,
        medium: &mut O,
    ) -> Result<(), IoError<O::Error>> {
        while self.work(&mut log, medium).await? != Job::Idle {}
        Ok(())
    }

    /// Makes every row pushed before this call durable. It ends even if rows come faster than the
    /// medium takes them, and like [`drain_async`](Self::drain_async) it can be dropped and retried.
    #[cfg(feature = "async")]
    pub async fn commit_async<O: embedded_io_async::Write>(
        &mut self,
        mut log: impl Access,
        medium: &mut O,
    ) -> Result<(), IoError<O::Error>> {
        log.access(Recorder::seal)?;
        while self.has_job() || log.access(|recorder| Ok(recorder.emitter.wants_padding))? {
            self.work(&mut log, medium).await?;
        }
        Ok(())
    }

    #[cfg(feature = "async")]
    async fn work<O: embedded_io_async::Write>(
        &mut self,
        log: &mut impl Access,
        medium: &mut O,
    ) -> Result<Job, IoError<O::Error>> {
        let job = log.access(|recorder| self.next_job(recorder))?;
        match job {
            Job::Write => self.wrote(medium.write(self.offer()).await)?,
            Job::Flush => medium.flush().await.map(|()| self.flushed()).map_err(IoError::Medium)?,
            Job::Idle => {}
        }
        Ok(job)
    }

    #[inline]
    fn wrote<E>(&mut self, outcome: Result<usize, E>) -> Result<(), IoError<E>> {
        let len = outcome.map_err(IoError::Medium)?;
        self.acknowledge(len);
        if len > 0 { Ok(()) } else { Err(IoError::WriteZero) }
    }

    #[inline]
    pub(super) fn has_job(&self) -> bool {
        self.start < self.end || self.wants_flush
    }
}

impl<M: Memory> Recorder<M> {
    /// For a panic handler that cannot have the log's own medium: writes all rows that the recorder
    /// still holds whole to a spare one, as a further file of the log, and then stops for good.
    pub fn rescue<O: Write>(&mut self, spare: &mut O) -> Result<(), IoError<O::Error>> {
        self.change(|this| {
            let (kernels, (words, slots)) = (this.memory.kernels(), this.memory.parts());
            this.emitter.divert(kernels, &mut this.bounds.split(words)?.0, slots)
        })?;
        let rescued = self
            .seal()
            .map_err(IoError::from)
            .and_then(|()| Outbox::new([0; 32]).drain(&mut *self, spare));
        self.busy = true;
        rescued
    }
}
