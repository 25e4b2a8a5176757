//! The checksum and the search for markers.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32};
use siltlog_core::coding::Plain;
use siltlog_core::frame::{FrameKernels, MARKER};

use super::Host;

impl FrameKernels for Host {
    #[inline]
    fn crc32(self, crc: u32, bytes: &[u8]) -> u32 {
        let mut hasher = crc32fast::Hasher::new_with_initial(crc);
        hasher.update(bytes);
        hasher.finalize()
    }

    fn find_mark(self, bytes: &[u8]) -> Option<usize> {
        dispatch!(self.0, simd => find_mark(simd, bytes))
    }
}

#[inline(always)]
fn find_mark<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    while let Some(window) = bytes.get(at..at + 33) {
        let (lead, next) =
            (u8x32::from_slice(simd, &window[..32]), u8x32::from_slice(simd, &window[1..]));
        let marks = (lead.simd_eq(MARKER[0]) & (next & !1).simd_eq(MARKER[1])).to_bitmask();
        if marks != 0 {
            return Some(at + marks.trailing_zeros() as usize);
        }
        at += 32;
    }
    Plain.find_mark(&bytes[at..]).map(|found| at + found)
}
