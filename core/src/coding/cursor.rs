//! Positions in byte slices, for reading and for writing bytes and bits.

use super::Error;

/// `?` for `const fn`, with an optional replacement for the error.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
    ($result:expr, $error:expr) => {
        match $result {
            Ok(value) => value,
            Err(_) => return Err($error),
        }
    };
}
pub(crate) use attempt;

/// Unread bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a>(pub &'a [u8]);

impl<'a> Source<'a> {
    #[inline]
    pub const fn byte(&mut self) -> Result<u8, Error> {
        let Some((&byte, rest)) = self.0.split_first() else { return Err(Error::Truncated) };
        self.0 = rest;
        Ok(byte)
    }

    #[inline]
    pub const fn take(&mut self, len: usize) -> Result<&'a [u8], Error> {
        let Some((taken, rest)) = self.0.split_at_checked(len) else {
            return Err(Error::Truncated);
        };
        self.0 = rest;
        Ok(taken)
    }

    /// A little-endian integer of `len` bytes, at most 8.
    #[inline]
    pub fn little_endian(&mut self, len: usize) -> Result<u64, Error> {
        Ok(self.take(len)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

/// Output that goes on counting past its end, so that only `finish` has to check for room.
pub(crate) struct Sink<'a> {
    pub buffer: &'a mut [u8],
    pub len: usize,
}

impl<'a> Sink<'a> {
    pub const fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    #[inline]
    pub const fn byte(&mut self, byte: u8) {
        if self.len < self.buffer.len() {
            self.buffer[self.len] = byte;
        }
        self.len += 1;
    }

    pub const fn bytes(&mut self, mut bytes: &[u8]) {
        while let [byte, rest @ ..] = bytes {
            self.byte(*byte);
            bytes = rest;
        }
    }

    /// The low `len` bytes of `value`.
    pub const fn little_endian(&mut self, mut value: u64, mut len: usize) {
        while len > 0 {
            self.byte(value as u8);
            value >>= 8;
            len -= 1;
        }
    }

    pub const fn finish(&self) -> Result<usize, Error> {
        if self.len <= self.buffer.len() { Ok(self.len) } else { Err(Error::OutputFull) }
    }
}

/// Bits on their way to a [`Sink`], least significant first.
#[derive(Default)]
pub(crate) struct Bits {
    word: u32,
    filled: u32,
}

impl Bits {
    /// Appends `value`, which must fit in `width` bits, at most 32.
    #[inline(always)]
    pub fn put(&mut self, sink: &mut Sink, value: u32, width: u32) {
        self.word |= value << self.filled;
        self.filled += width;
        if self.filled >= 32 {
            if let Some(out) = sink.buffer.get_mut(sink.len..).and_then(<[u8]>::first_chunk_mut) {
                *out = self.word.to_le_bytes();
            }
            sink.len += 4;
            self.filled -= 32;
            self.word = value.unbounded_shr(width - self.filled);
        }
    }

    /// Writes what is left, padded with zeros to a whole byte.
    #[inline]
    pub fn flush(self, sink: &mut Sink) {
        sink.little_endian(self.word.into(), self.filled.div_ceil(8) as usize);
    }
}

/// Copies as much of `from` as fits, and says how much that was.
#[inline]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) -> usize {
    let len = from.len().min(to.len());
    if let (Some(from), Some(to)) = (from.get(..len), to.get_mut(..len)) {
        to.copy_from_slice(from);
    }
    len
}

/// `copy_within` without its panic.
#[inline(never)]
pub(crate) fn shift(bytes: &mut [u8], from: usize, len: usize, to: usize) -> Option<()> {
    let end = from.checked_add(len)?;
    if end > bytes.len() || to > bytes.len() - len {
        return None;
    }
    bytes.copy_within(from..end, to);
    Some(())
}
