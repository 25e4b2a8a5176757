//! Unpacking and rebuilding a group of numbers, eight at a time.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u32x8};
use siltlog_core::coding::Error;
use siltlog_core::coding::numeric::{GROUP, GroupKernels, MAX_UNARY_BITS, Predictor, Series};

/// The group kernels for one instruction set.
#[derive(Clone, Copy, Debug)]
pub struct Vector<S>(pub S);

/// For each width: the four bytes at which each of eight values starts, and the bit in the first.
/// The second four values are loaded from their own first byte.
const PLACES: [([u8; 32], [u32; 8]); 33] = {
    let mut places = [([0; 32], [0; 8]); 33];
    let mut index = 0;
    while index < 33 * 32 {
        let (width, value, byte) = (index / 32, index % 32 / 4, index % 4);
        let bit = value * width - value / 4 * (width / 2 * 8);
        places[width].0[4 * value + byte] = (bit / 8 + byte) as u8;
        places[width].1[value] = (bit % 8) as u32;
        index += 1;
    }
    places
};

/// For each byte: the positions of its ones, a byte each.
const ONES: [u64; 256] = {
    let mut table = [0; 256];
    let mut index = 256 * 8;
    while index > 0 {
        index -= 1;
        let (byte, bit) = (index / 8, index % 8);
        if byte >> bit & 1 == 1 {
            table[byte] = table[byte] << 8 | bit as u64;
        }
    }
    table
};

/// The most that unpacking reads: the last load starts 3.5 widths in.
const UNPACK_READ: usize = 112 + 17;
const UNARY_READ: usize = MAX_UNARY_BITS as usize / 8;

/// The first `N` bytes of `input`, with zeros where it has fewer.
#[inline(always)]
fn read_ahead<'a, const N: usize>(input: &'a [u8], spare: &'a mut Option<[u8; N]>) -> &'a [u8; N] {
    match input.first_chunk() {
        Some(bytes) => bytes,
        None => {
            let padded = spare.insert([0; N]);
            padded[..input.len()].copy_from_slice(input);
            padded
        }
    }
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    fn gather(self, bytes: &[u8], width: usize, places: u8x32<S>) -> u32x8<S> {
        let low = u8x16::from_slice(self.0, &bytes[..16]);
        let high = u8x16::from_slice(self.0, &bytes[width / 2..][..16]);
        low.combine(high).swizzle_dyn_within_blocks(places).bitcast()
    }

    /// The running sums of all four vectors, starting from `start`.
    #[inline(always)]
    fn accumulate(self, vectors: &mut [u32x8<S>; 4], start: u32) {
        let zero = u32x8::splat(self.0, 0);
        let fourth: u8x32<S> = u32x8::splat(self.0, 0x0f0e_0d0c).bitcast();
        let mut carry = u32x8::splat(self.0, start);
        for vector in vectors {
            let mut sums = *vector;
            sums += zero.slide_within_blocks::<3>(sums);
            sums += zero.slide_within_blocks::<2>(sums);
            let halves = sums.swizzle_dyn_within_blocks(fourth);
            *vector = sums + zero.slide::<4>(halves) + carry;
            carry += halves + halves.slide::<4>(halves);
        }
    }
}

impl<S: Simd> GroupKernels for Vector<S> {
    #[inline(always)]
    fn unpack(self, input: &[u8], width: u32, _: usize, out: &mut [u32; GROUP]) {
        let mut spare = None;
        let bytes: &[u8; UNPACK_READ] = read_ahead(input, &mut spare);
        let width = (width as usize).min(32);
        let (places, shifts) = &PLACES[width];
        let (places, shifts) =
            (u8x32::from_slice(self.0, places), u32x8::from_slice(self.0, shifts));
        let mask = u32x8::splat(self.0, (u64::MAX << width ^ u64::MAX) as u32);
        for (index, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let bytes = &bytes[index * width..];
            let mut values = self.gather(bytes, width, places) >> shifts;
            if width > 26 {
                // Such a value can reach into a fifth byte.
                values |=
                    self.gather(&bytes[1..], width, places) << (u32x8::splat(self.0, 8) - shifts);
            }
            (values & mask).store_slice(out);
        }
    }

    #[inline(always)]
    fn add_unary(
        self,
        input: &[u8],
        low: u32,
        count: usize,
        values: &mut [u32; GROUP],
    ) -> Result<usize, Error> {
        let mut spare = None;
        let bytes: &[u8; UNARY_READ] = read_ahead(input, &mut spare);
        // Where each code ends, counted from one. Taking all twelve bytes avoids a branch.
        let mut ends = [0u8; 1 + 8 * UNARY_READ + 8];
        let mut found = 0;
        for (index, &byte) in bytes.iter().enumerate() {
            let positions =
                ONES[usize::from(byte)] + 0x0101_0101_0101_0101 * (8 * index as u64 + 1);
            ends[1 + found..][..8].copy_from_slice(&positions.to_le_bytes());
            found += byte.count_ones() as usize;
        }
        if found < count {
            return Err(Error::Invalid);
        }
        for (index, value) in values.iter_mut().enumerate() {
            *value |= u32::from(ends[index + 1].wrapping_sub(ends[index]).wrapping_sub(1)) << low;
        }
        Ok(usize::from(ends[count.min(GROUP)]).div_ceil(8))
    }

    #[inline(always)]
    fn rebuild(self, series: &mut Series, predictor: Predictor, values: &mut [u32; GROUP]) {
        let zero = u32x8::splat(self.0, 0);
        let offset = [series.level, 0, series.step, 0][predictor as usize];
        let (eights, _) = values.as_chunks_mut::<8>();
        let mut terms = [zero; 4];
        for (term, residuals) in terms.iter_mut().zip(&*eights) {
            let residuals = u32x8::from_slice(self.0, residuals);
            *term = ((residuals >> 1) ^ (zero - (residuals & 1))) + offset;
        }
        if predictor == Predictor::DeltaOfDelta {
            self.accumulate(&mut terms, series.delta);
        }
        if predictor != Predictor::Level {
            self.accumulate(&mut terms, series.last);
        }
        (series.last, series.delta) = (terms[3][7], terms[3][7].wrapping_sub(terms[3][6]));
        for (term, out) in terms.into_iter().zip(eights) {
            (term * series.factor + series.origin).store_slice(out);
        }
    }
}
