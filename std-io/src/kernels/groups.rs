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

/// For each nibble, twice over: the ones among its lowest 1, 2, 3 and 4 bits.
const ONES: [[u8; 32]; 4] = {
    let mut ones = [[0; 32]; 4];
    let mut index = 0;
    while index < 4 * 32 {
        ones[index / 32][index % 32] = (index % 16 % (2 << (index / 32))).count_ones() as u8;
        index += 1;
    }
    ones
};

/// What unpacking reads: the last load starts 3.5 widths in.
const fn unpack_read(width: usize) -> usize {
    3 * width + width / 2 + 17
}

/// The first `len` bytes of `input`, with zeros where it has fewer.
#[inline(always)]
fn read_ahead<'a, const N: usize>(
    input: &'a [u8],
    len: usize,
    spare: &'a mut Option<[u8; N]>,
) -> &'a [u8] {
    match input.get(..len) {
        Some(bytes) => bytes,
        None => {
            let padded = &mut spare.insert([0; N])[..len];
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

    /// Where the first 32 ones are in 16 bytes that are given twice, and how many ones come before
    /// each byte. Each lane searches for its own, so nothing goes through memory.
    #[inline(always)]
    fn positions_of_ones(self, bytes: u8x32<S>) -> (u8x32<S>, u8x32<S>) {
        let zero = u8x32::splat(self.0, 0);
        let mut before = zero.slide_within_blocks::<15>(bytes.count_ones());
        before += zero.slide_within_blocks::<15>(before);
        before += zero.slide_within_blocks::<14>(before);
        before += zero.slide_within_blocks::<12>(before);
        before += zero.slide_within_blocks::<8>(before);

        let wanted = u8x32::from_fn(self.0, |lane| lane as u8);
        let mut index = zero;
        for step in [8, 4, 2, 1] {
            index = before
                .swizzle_dyn_within_blocks(index | step)
                .simd_le(wanted)
                .select(index | step, index);
        }
        let (byte, rank) = (
            bytes.swizzle_dyn_within_blocks(index),
            wanted - before.swizzle_dyn_within_blocks(index),
        );

        let in_low_nibble =
            u8x32::from_slice(self.0, &ONES[3]).swizzle_dyn_within_blocks(byte & 15);
        let high = in_low_nibble.simd_le(rank);
        let (nibble, rank) =
            (high.select(byte >> 4, byte & 15), high.select(rank - in_low_nibble, rank));
        let mut position = high.select(zero + 4, zero) + (index << 3);
        for ones in &ONES[..3] {
            position += u8x32::from_slice(self.0, ones)
                .swizzle_dyn_within_blocks(nibble)
                .simd_le(rank)
                .select(zero + 1, zero);
        }
        (position, before)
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
        let width = (width as usize).min(32);
        let bytes = read_ahead::<{ unpack_read(32) }>(input, unpack_read(width), &mut spare);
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
        let bytes = u8x16::from_slice(self.0, read_ahead::<16>(input, 16, &mut spare));
        let (ends, before) = self.positions_of_ones(bytes.combine(bytes));
        let len = (before.simd_lt(count as u8).to_bitmask() as u16).count_ones();
        if len > MAX_UNARY_BITS / 8 {
            return Err(Error::Invalid);
        }
        let zeros = ends - u8x32::splat(self.0, u8::MAX).slide::<31>(ends) - 1;
        let (first, second) = zeros.widen();
        let ((a, b), (c, d)) = (first.widen(), second.widen());
        for (values, zeros) in values.as_chunks_mut::<8>().0.iter_mut().zip([a, b, c, d]) {
            (u32x8::from_slice(self.0, values) | zeros << low).store_slice(values);
        }
        Ok(len as usize)
    }

    #[inline(always)]
    fn rebuild(self, series: &mut Series, predictor: Predictor, values: &mut [u32; GROUP]) {
        let zero = u32x8::splat(self.0, 0);
        let offset = series.level * u32::from(predictor == Predictor::Level)
            + series.step * u32::from(predictor == Predictor::Step);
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
