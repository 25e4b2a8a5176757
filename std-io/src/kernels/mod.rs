//! Vector twins of the core's kernels, for the CPU that is found at run time.

mod deflate;
mod frames;
mod groups;
mod inflate;

pub use fearless_simd::Level;
pub use groups::Vector;
pub use inflate::HostInflater;
use siltlog_core::coding::{Error, numeric::Number};
use siltlog_core::content::{Chunk, Strings};

/// The fastest kernels that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Host(pub Level);

impl Default for Host {
    fn default() -> Self {
        Self(Level::new())
    }
}

impl Host {
    /// [`Chunk::numbers`], compiled for this CPU.
    pub fn numbers<T: Number>(self, chunk: &Chunk, out: &mut [T]) -> Result<(), Error> {
        fearless_simd::dispatch!(self.0, simd => chunk.numbers(Vector(simd), out))
    }

    /// [`Chunk::strings`], compiled for this CPU.
    pub fn strings<'a>(
        self,
        chunk: &Chunk<'a>,
        references: &mut [u16],
        lengths: &mut [u32],
    ) -> Result<Strings<'a>, Error> {
        fearless_simd::dispatch!(self.0, simd => chunk.strings(Vector(simd), references, lengths))
    }
}
