//! Variable-length integers (LEB128), and the zigzag map that keeps small negative numbers short.
//!
//! ```
//! use siltlog_core::coding::vint;
//!
//! let mut bytes = [0; vint::MAX_LEN];
//! let len = vint::encode(vint::zigzag(-150), &mut bytes)?;
//! assert_eq!(bytes[..len], [0xab, 0x02]);
//! assert_eq!(vint::decode(&bytes)?, (299, 2));
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

use super::Error;
use super::cursor::{Sink, Source, attempt};

/// The most bytes that a vint takes.
pub const MAX_LEN: usize = 10;

/// The bytes that `value` takes.
pub const fn encoded_len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
}

/// Writes `value` and returns its length.
pub const fn encode(value: u64, out: &mut [u8]) -> Result<usize, Error> {
    let mut sink = Sink::new(out);
    sink.vint(value);
    sink.finish()
}

/// Reads a value and returns it with its length. Only the shortest spelling is valid.
#[inline]
pub const fn decode(input: &[u8]) -> Result<(u64, usize), Error> {
    let mut source = Source(input);
    let value = attempt!(source.wide_vint());
    Ok((value, input.len() - source.0.len()))
}

/// Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ...
#[inline]
pub const fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

/// The inverse of [`zigzag`].
#[inline]
pub const fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

impl Sink<'_> {
    #[inline(never)]
    pub const fn vint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Bytes after their length.
    pub const fn counted(&mut self, bytes: &[u8]) {
        self.vint(bytes.len() as u64);
        self.bytes(bytes);
    }
}

impl<'a> Source<'a> {
    #[inline]
    pub const fn wide_vint(&mut self) -> Result<u64, Error> {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = attempt!(self.byte());
            if shift == 63 && byte != 1 || shift > 0 && byte == 0 {
                return Err(Error::Invalid);
            }
            value |= ((byte & 0x7f) as u64) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
            shift += 7;
        }
    }

    /// A vint that must fit in `T`.
    #[inline]
    pub fn vint<T: TryFrom<u64>>(&mut self) -> Result<T, Error> {
        T::try_from(self.wide_vint()?).map_err(|_| Error::Invalid)
    }

    /// Bytes after their length.
    pub const fn counted(&mut self) -> Result<&'a [u8], Error> {
        let len = attempt!(self.wide_vint());
        if len > self.0.len() as u64 { Err(Error::Truncated) } else { self.take(len as usize) }
    }

    /// UTF-8 after its length.
    pub const fn text(&mut self) -> Result<&'a str, Error> {
        Ok(attempt!(str::from_utf8(attempt!(self.counted())), Error::Invalid))
    }
}
