//! A writer that handlers can reach, but never in the middle of a call.

use core::cell::Cell;

use critical_section::Mutex;

use crate::writer::{Access, Memory, Recorder, WriteError};

/// Something that the main code and handlers take turns with: usually a writer and its medium.
/// Interrupts stay enabled while it is in use, and nobody ever waits for it.
///
/// ```
/// # use siltlog_core::{Identity, Writer, writer::Lent};
/// use siltlog_core::interrupts::Shared;
///
/// # type Medium = &'static mut [u8];
/// static LOG: Shared<(Writer<Lent>, Medium)> = Shared::new();
///
/// fn on_brown_out() {
///     LOG.as_soon_as_free(|(log, medium)| _ = log.commit(medium));
/// }
///
/// fn on_panic() {
///     let _ = LOG.with(|(log, medium)| log.commit(medium));
/// }
/// ```
pub struct Shared<'a, T>(Mutex<State<'a, T>>);

struct State<'a, T> {
    value: Cell<Option<&'a mut T>>,
    urgent: Cell<Option<fn(&mut T)>>,
}

impl<T> Default for Shared<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, T> Shared<'a, T> {
    /// An empty place.
    pub const fn new() -> Self {
        Self(Mutex::new(State { value: Cell::new(None), urgent: Cell::new(None) }))
    }

    /// Puts the value here.
    pub fn set(&self, value: &'a mut T) {
        let mut held = Some(value);
        while let Some((urgent, value)) = critical_section::with(|section| {
            let state = self.0.borrow(section);
            let urgent = state.urgent.take();
            if urgent.is_none() {
                state.value.set(held.take());
            }
            urgent.zip(held.as_deref_mut())
        }) {
            urgent(value);
        }
    }

    /// Runs `work`, or fails with [`WriteError::Busy`] if the value is in use or has not been set.
    /// If `work` panics, it stays in use for ever, so that nothing half done is ever written.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R, WriteError> {
        let value = critical_section::with(|section| self.0.borrow(section).value.take())
            .ok_or(WriteError::Busy)?;
        let result = work(value);
        self.set(value);
        Ok(result)
    }

    /// Runs `work` now or, if the value is in use, as soon as its user is done, before that goes on.
    /// So a handler has to return for it. It replaces work that is still waiting.
    pub fn as_soon_as_free(&self, work: fn(&mut T)) {
        critical_section::with(|section| self.0.borrow(section).urgent.set(Some(work)));
        let _ = self.with(|_| ());
    }
}

impl<M: Memory> Access for &Shared<'_, Recorder<M>> {
    type Memory = M;

    fn access<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<M>) -> Result<T, WriteError>,
    ) -> Result<T, WriteError> {
        self.with(work)?
    }
}
