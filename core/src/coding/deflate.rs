//! Standard raw DEFLATE (RFC 1951) without a heap.
//!
//! The encoder writes the fixed Huffman code and needs only a hash table, of any size that the
//! caller can spare; 1 KiB does well on inputs of a few KiB. The decoder is `miniz_oxide`'s.
//!
//! ```
//! use siltlog_core::coding::deflate::{self, Inflate};
//!
//! let text = b"motor 1 stalled, motor 2 stalled, motor 3 stalled";
//! let mut packed = [0; deflate::max_compressed_len(49)];
//! let len = deflate::compress(text, &mut [0; 256], &mut packed)?;
//! assert!(len < 30);
//!
//! let mut back = [0; 49];
//! deflate::Inflater::new().inflate(&packed[..len], &mut back)?;
//! assert_eq!(&back, text);
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};

use super::Error;
use super::cursor::{Bits, Sink, shift};

const MIN_MATCH: usize = 3;
const MAX_MATCH: usize = 258;
const WINDOW: usize = 32 << 10;
const MAX_STORED: usize = u16::MAX as usize;
const STORED_HEADER_LEN: usize = 5;

/// The most that one token, the bits held back, the end of a block and a stored header take.
const TOKEN_MARGIN: usize = 16;

/// The most by which the output of [`compress_in_place`] exceeds its input.
pub const MAX_IN_PLACE_GROWTH: usize = 2 * TOKEN_MARGIN;

/// The most bytes that [`compress`] makes of `len` bytes.
pub const fn max_compressed_len(len: usize) -> usize {
    len + (len / MAX_STORED + 1) * STORED_HEADER_LEN
}

/// Compresses `input` and returns the length written. `table` is scratch, and may be empty.
pub fn compress(input: &[u8], table: &mut [u8], out: &mut [u8]) -> Result<usize, Error> {
    let mut matcher = Matcher::new(table);
    let (mut sink, mut bits) = (Sink::new(out), Bits::default());
    bits.put(&mut sink, 0b011, 3);
    let mut at = 0;
    while at < input.len() {
        at += matcher.token(input, 0, at).write(&mut bits, &mut sink);
    }
    bits.put(&mut sink, 0, 7);
    bits.flush(&mut sink);
    if sink.len > max_compressed_len(input.len()) {
        sink.len = 0;
        let mut blocks = input.chunks(MAX_STORED).peekable();
        while let Some(block) = blocks.next() {
            stored_header(Bits::default(), &mut sink, block.len(), blocks.peek().is_none());
            sink.bytes(block);
        }
    }
    sink.finish()
}

/// Compresses `buffer[start..]` to the front of `buffer`, over the input if need be, and returns
/// the length written. This is for RAM too tight to hold input and output side by side; the larger
/// `start` is, the more of the input can still be referred to.
///
/// `None` means that compressing did not look worth it, and that the input is unharmed.
pub fn compress_in_place(buffer: &mut [u8], start: usize, table: &mut [u8]) -> Option<usize> {
    let input_len = buffer.len().checked_sub(start)?;
    if start < 2 * MAX_IN_PLACE_GROWTH {
        return None;
    }
    let mut matcher = Matcher::new(table);
    let (mut sink, mut bits) = (Sink::new(buffer), Bits::default());
    bits.put(&mut sink, 0b011, 3);
    let (mut at, mut committed) = (start, false);
    while at < sink.buffer.len() {
        let expanding = sink.len > at - start;
        if !committed && sink.len + TOKEN_MARGIN > start {
            // Going on destroys input, after which only one stored block can end the attempt.
            if expanding || input_len > MAX_STORED {
                return None;
            }
            committed = true;
        }
        if committed && sink.len > at - start + TOKEN_MARGIN {
            let rest = sink.buffer.len() - at;
            *sink.buffer.first_mut()? &= !1;
            bits.put(&mut sink, 0, 7);
            stored_header(bits, &mut sink, rest, true);
            shift(sink.buffer, at, rest, sink.len)?;
            return Some(sink.len + rest);
        }
        let intact = start.max(sink.len);
        at += matcher.token(sink.buffer, intact, at).write(&mut bits, &mut sink);
    }
    bits.put(&mut sink, 0, 7);
    bits.flush(&mut sink);
    (committed || sink.len < input_len).then_some(sink.len)
}

fn stored_header(mut bits: Bits, sink: &mut Sink, len: usize, last: bool) {
    bits.put(sink, last.into(), 3);
    bits.flush(sink);
    sink.little_endian((len | !len << 16) as u64, 4);
}

enum Token {
    Literal(u8),
    Match { len: usize, distance: usize },
}

impl Token {
    /// Writes the token in the fixed code, and returns how much input it stands for.
    #[inline(always)]
    fn write(self, bits: &mut Bits, sink: &mut Sink) -> usize {
        // Huffman codes are packed starting from their most significant bit.
        let huffman = |code: u32, width: u32| (code.reverse_bits() >> (32 - width), width);
        let ((code, width), len) = match self {
            Self::Literal(byte @ ..144) => (huffman(0x30 + u32::from(byte), 8), 1),
            Self::Literal(byte) => (huffman(0x100 + u32::from(byte), 9), 1),
            Self::Match { len, distance } => {
                let (symbol, extra, extra_width) =
                    if len == MAX_MATCH { (28, 0, 0) } else { split(len - MIN_MATCH, 2) };
                let (mut code, mut width) =
                    if symbol < 23 { huffman(symbol + 1, 7) } else { huffman(symbol + 169, 8) };
                let (symbol, far, far_width) = split(distance - 1, 1);
                for part in [(extra, extra_width), huffman(symbol, 5), (far, far_width)] {
                    code |= part.0 << width;
                    width += part.1;
                }
                ((code, width), len)
            }
        };
        bits.put(sink, code, width);
        len
    }
}

/// A length or distance as symbol, extra bits and their width; `2^shift` symbols share a width.
#[inline]
fn split(value: usize, shift: u32) -> (u32, u32, u32) {
    let value = value as u32;
    let width = (value | 1).ilog2().saturating_sub(shift);
    ((width << shift) + (value >> width), value & ((1 << width) - 1), width)
}

/// The last two places at which each hash of three bytes was seen, modulo 65,536.
struct Matcher<'a>(&'a mut [[u8; 4]]);

impl<'a> Matcher<'a> {
    fn new(table: &'a mut [u8]) -> Self {
        table.fill(0);
        Self(table.as_chunks_mut().0)
    }

    /// Records the place `at`, and returns the two that had its hash before.
    #[inline(always)]
    fn insert(&mut self, input: &[u8], at: usize) -> Option<u32> {
        let &[a, b, c] = input.get(at..)?.first_chunk()?;
        let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1);
        let slot = self.0.get_mut(((u64::from(hash) * self.0.len() as u64) >> 32) as usize)?;
        let places = u32::from_le_bytes(*slot);
        *slot = (places << 16 | u32::from(at as u16)).to_le_bytes();
        Some(places)
    }

    /// The token for `input[at..]`, referring to nothing before `intact`.
    #[inline(always)]
    fn token(&mut self, input: &[u8], intact: usize, at: usize) -> Token {
        let ahead = input.get(at..).unwrap_or_default();
        let (mut len, mut distance) = (MIN_MATCH - 1, 0);
        if let Some(places) = self.insert(input, at) {
            for place in [places as u16, (places >> 16) as u16] {
                let back = usize::from((at as u16).wrapping_sub(place));
                if back == 0 || back > WINDOW || back + intact > at {
                    continue;
                }
                let behind = input.get(at - back..).unwrap_or_default();
                let same = behind.iter().zip(ahead).take(MAX_MATCH).take_while(|(a, b)| a == b);
                let same = same.count();
                if same > len {
                    (len, distance) = (same, back);
                }
            }
        }
        if distance == 0 {
            return Token::Literal(ahead.first().copied().unwrap_or(0));
        }
        for inside in at + 1..at + len {
            self.insert(input, inside);
        }
        Token::Match { len, distance }
    }
}

/// A DEFLATE decoder. [`Inflater`] is the plain one; hosts have a faster twin.
pub trait Inflate {
    /// Inflates all of `input` and returns the length written.
    fn inflate(&mut self, input: &[u8], out: &mut [u8]) -> Result<usize, Error>;
}

/// A decoder with no heap: about 10.5 KB of state, which a device may want to keep off the stack.
#[derive(Default)]
pub struct Inflater(DecompressorOxide);

impl Inflater {
    /// A decoder, good for any number of inputs.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Inflate for Inflater {
    fn inflate(&mut self, input: &[u8], out: &mut [u8]) -> Result<usize, Error> {
        self.0.init();
        let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
        match decompress(&mut self.0, input, out, 0, flags) {
            (TINFLStatus::Done, read, written) if read == input.len() => Ok(written),
            (TINFLStatus::HasMoreOutput, ..) => Err(Error::OutputFull),
            (TINFLStatus::FailedCannotMakeProgress, ..) => Err(Error::Truncated),
            _ => Err(Error::Invalid),
        }
    }
}
