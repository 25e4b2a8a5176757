//! The ways to reach a recorder: alone, or in turn with other tasks.

use core::cell::RefCell;

use super::{Memory, Recorder, WriteError, Writer};

/// Lends a [`Recorder`] for a moment. Implement it to use a lock of your own.
pub trait Access {
    /// The recorder's memory.
    type Memory: Memory;

    /// Runs `work`, or fails with [`WriteError::Busy`].
    fn access<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<Self::Memory>) -> Result<T, WriteError>,
    ) -> Result<T, WriteError>;
}

impl<M: Memory> Access for &mut Recorder<M> {
    type Memory = M;

    #[inline(always)]
    fn access<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<M>) -> Result<T, WriteError>,
    ) -> Result<T, WriteError> {
        work(self)
    }
}

impl<M: Memory> Access for &mut Writer<M> {
    type Memory = M;

    #[inline(always)]
    fn access<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<M>) -> Result<T, WriteError>,
    ) -> Result<T, WriteError> {
        work(&mut self.recorder)
    }
}

impl<M: Memory> Access for &RefCell<Recorder<M>> {
    type Memory = M;

    fn access<T>(
        &mut self,
        work: impl FnOnce(&mut Recorder<M>) -> Result<T, WriteError>,
    ) -> Result<T, WriteError> {
        work(&mut *self.try_borrow_mut().map_err(|_| WriteError::Busy)?)
    }
}
