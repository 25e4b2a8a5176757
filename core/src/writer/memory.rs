//! Where a writer keeps things: in a lent buffer on a device, or on the heap.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, vec, vec::Vec};

use super::codecs::Codecs;
use super::sizes::split_buffer;
use super::streams::Slot;
use crate::coding::Plain;
#[cfg(feature = "alloc")]
use crate::coding::numeric::Planner;
use crate::frame::FrameKernels;

/// The memory of a writer: [`Lent`], or `Owned` with the `alloc` feature.
pub trait Memory {
    /// How a stream's name and schema are kept.
    type Bytes: AsRef<[u8]>;
    /// The outbox's bytes.
    type Window: AsMut<[u8]> + AsRef<[u8]>;

    #[doc(hidden)]
    fn parts(&mut self) -> (&mut [u32], &mut [Slot<Self::Bytes>]);

    #[doc(hidden)]
    fn is_full(&self) -> bool;

    #[doc(hidden)]
    fn add(&mut self, slot: Slot<Self::Bytes>);

    #[doc(hidden)]
    fn kernels(&self) -> impl FrameKernels + use<Self>;

    /// The encoders to start with; streams add those that they need.
    #[doc(hidden)]
    fn codecs(&self) -> Codecs {
        Codecs::NONE
    }
}

/// A buffer lent by the caller, and places for `STREAMS` streams.
pub struct Lent<'a, const STREAMS: usize = 4> {
    words: &'a mut [u32],
    slots: heapless::Vec<Slot<&'a [u8]>, STREAMS>,
}

impl<'a, const STREAMS: usize> Lent<'a, STREAMS> {
    #[inline]
    pub(super) fn new(buffer: &'a mut [u8]) -> (Self, &'a mut [u8]) {
        let (window, words) = split_buffer(buffer.len());
        let (window, rest) = buffer.split_at_mut_checked(window).unwrap_or_default();
        let words = bytemuck::pod_align_to_mut(rest).1.get_mut(..words).unwrap_or_default();
        (Self { words, slots: heapless::Vec::new() }, window)
    }
}

impl<'a, const STREAMS: usize> Memory for Lent<'a, STREAMS> {
    type Bytes = &'a [u8];
    type Window = &'a mut [u8];

    #[inline(always)]
    fn parts(&mut self) -> (&mut [u32], &mut [Slot<&'a [u8]>]) {
        (self.words, &mut self.slots)
    }

    fn is_full(&self) -> bool {
        self.slots.is_full()
    }

    fn add(&mut self, slot: Slot<&'a [u8]>) {
        let _ = self.slots.push(slot);
    }

    fn kernels(&self) -> impl FrameKernels + use<'a, STREAMS> {
        Plain
    }
}

/// A buffer on the heap, any number of streams, and a choice of kernels and planner.
#[cfg(feature = "alloc")]
pub struct Owned<K> {
    words: Vec<u32>,
    slots: Vec<Slot<Box<[u8]>>>,
    kernels: K,
    planner: Planner,
}

#[cfg(feature = "alloc")]
impl<K> Owned<K> {
    pub(super) fn new(len: usize, kernels: K, planner: Planner) -> (Self, Vec<u8>) {
        let (window, words) = split_buffer(len);
        (Self { words: vec![0; words], slots: Vec::new(), kernels, planner }, vec![0; window])
    }
}

#[cfg(feature = "alloc")]
impl<K: FrameKernels> Memory for Owned<K> {
    type Bytes = Box<[u8]>;
    type Window = Vec<u8>;

    #[inline(always)]
    fn parts(&mut self) -> (&mut [u32], &mut [Slot<Box<[u8]>>]) {
        (&mut self.words, &mut self.slots)
    }

    fn is_full(&self) -> bool {
        false
    }

    fn add(&mut self, slot: Slot<Box<[u8]>>) {
        self.slots.push(slot);
    }

    fn kernels(&self) -> impl FrameKernels + use<K> {
        self.kernels
    }

    fn codecs(&self) -> Codecs {
        Codecs::on_heap(self.planner)
    }
}
