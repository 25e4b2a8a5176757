//! The envelope's hot loops, in their plain form.

use super::MARKER;
use crate::coding::Plain;

static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

/// The CRC-32 of constants.
pub(crate) const fn checksum(bytes: &[u8]) -> u32 {
    CRC.checksum(bytes)
}

/// The loops that see every byte of a log. The provided methods define what each must do; a host
/// overrides them with vector twins.
pub trait FrameKernels: Copy {
    /// Extends `crc`, the CRC-32 (as in zlib) of what came before, over `bytes`.
    #[inline(never)]
    fn crc32(self, crc: u32, bytes: &[u8]) -> u32 {
        let mut digest = CRC.digest_with_initial((!crc).reverse_bits());
        digest.update(bytes);
        digest.finalize()
    }

    /// Where the first marker or escape starts: `1e`, then `c0` or `c1`.
    #[inline(never)]
    fn find_mark(self, bytes: &[u8]) -> Option<usize> {
        const ONES: u32 = 0x0101_0101;
        let is_mark = |at: usize| matches!(bytes.get(at..), Some(&[lead, next, ..]) if [lead, next & !1] == MARKER);
        let (words, _) = bytes.as_chunks();
        for (index, &word) in words.iter().enumerate() {
            // A byte of this word is zero where the input has the marker's first.
            let word = u32::from_le_bytes(word) ^ (ONES * u32::from(MARKER[0]));
            if word.wrapping_sub(ONES) & !word & (ONES << 7) != 0
                && let Some(at) = (4 * index..4 * index + 4).find(|&at| is_mark(at))
            {
                return Some(at);
            }
        }
        (4 * words.len()..bytes.len()).find(|&at| is_mark(at))
    }

    /// Where the first marker starts. This needs no twin, as it rests on `find_mark`.
    #[inline]
    fn find_marker(self, bytes: &[u8]) -> Option<usize> {
        let mut from = 0;
        loop {
            let at = from + self.find_mark(bytes.get(from..)?)?;
            if bytes.get(at + 1) == Some(&MARKER[1]) {
                return Some(at);
            }
            from = at + 2;
        }
    }
}

impl FrameKernels for Plain {}
