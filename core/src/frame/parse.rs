//! Reading one frame.

use super::escape::{split_last, unescape, unescape_in_place};
use super::{CHECK_LEN, FrameKernels, Head, Key, Kind, MARKER, MAX_HEAD_LEN};
use crate::coding::cursor::{Source, copy};
use crate::coding::{Error, Plain};
use crate::limits::MAX_FRAME_LEN;

/// Why some bytes are not a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum FrameError {
    /// They could be the start of one.
    #[error("the frame is cut short: it needs at least {needed} bytes")]
    Incomplete {
        /// The least input that could settle it.
        needed: usize,
    },
    /// The marker, the length, an escape or the head is wrong.
    #[error("the bytes are not a frame")]
    Malformed,
    /// The frame is damaged, or belongs to another log.
    #[error("the frame's checksum does not match")]
    Checksum,
}

/// A frame whose checksum holds.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The frame's kind and place.
    pub head: Head,
    /// The bytes that it takes, marker included.
    pub len: usize,
    /// The head and the body, escaped.
    stored: &'a [u8],
    head_len: usize,
    content_len: usize,
}

impl<'a> Frame<'a> {
    /// Reads and verifies the frame that `input` starts with.
    pub fn parse(
        kernels: impl FrameKernels,
        input: &'a [u8],
        key: Key,
    ) -> Result<Self, FrameError> {
        let (frame, found) = Self::with_key(kernels, input)?;
        if found == key { Ok(frame) } else { Err(FrameError::Checksum) }
    }

    /// Reads a frame, and works out the one key under which its checksum would hold. It is
    /// intact only if that is the key of a known log.
    pub fn with_key(
        kernels: impl FrameKernels,
        input: &'a [u8],
    ) -> Result<(Self, Key), FrameError> {
        let (stored_len, len, mut source) = length(input)?;
        let Ok(mut stored) = source.take(stored_len) else {
            // The length is unchecked: a marker within it shows at once that it is wrong.
            return match kernels.find_marker(source.0) {
                Some(_) => Err(FrameError::Malformed),
                None => Err(FrameError::Incomplete { needed: len }),
            };
        };

        let mut check = 0;
        for _ in 0..CHECK_LEN {
            let (byte, rest) = split_last(stored).ok_or(FrameError::Malformed)?;
            (check, stored) = (check << 8 | u32::from(byte), rest);
        }
        let (mut crc, mut content_len, mut fields) = (0, 0, [0; MAX_HEAD_LEN]);
        let intact = unescape(kernels, stored, |run| {
            crc = kernels.crc32(crc, run);
            copy(run, fields.get_mut(content_len..).unwrap_or_default());
            content_len += run.len();
            true
        });
        intact.map_err(|()| FrameError::Malformed)?;

        let fields = &fields[..content_len.min(MAX_HEAD_LEN)];
        let mut source = Source(fields);
        let head = Head::parse(&mut source).map_err(|_| FrameError::Malformed)?;
        let head_len = fields.len() - source.0.len();
        Ok((Self { head, len, stored, head_len, content_len }, Key(crc ^ check)))
    }

    /// The scratch that [`body`](Self::body) needs: none, unless the frame has an escape.
    pub fn scratch_len(&self) -> usize {
        if self.content_len == self.stored.len() { 0 } else { self.content_len }
    }

    /// The body, in place or unescaped into `scratch`.
    pub fn body<'b>(&self, scratch: &'b mut [u8]) -> Result<&'b [u8], Error>
    where
        'a: 'b,
    {
        self.body_with(Plain, scratch)
    }

    /// [`body`](Self::body), with faster kernels.
    pub fn body_with<'b>(
        &self,
        kernels: impl FrameKernels,
        scratch: &'b mut [u8],
    ) -> Result<&'b [u8], Error>
    where
        'a: 'b,
    {
        if scratch.len() < self.scratch_len() {
            return Err(Error::OutputFull);
        }
        Ok(self.body_start(kernels, scratch))
    }

    /// Unescapes the body of a frame that has been parsed, and returns where in `frame` it is.
    pub(crate) fn unescape_in_place(frame: &mut [u8]) -> core::ops::Range<usize> {
        let start = length(frame).map_or(0, |(stored, len, _)| len - stored);
        let content = &mut frame[start..];
        let end = unescape_in_place(content).saturating_sub(CHECK_LEN);
        let mut source = Source(&content[..end]);
        let _ = Head::parse(&mut source);
        start + end - source.0.len()..start + end
    }

    /// The body, or as much of its start as `scratch` allows.
    pub(crate) fn body_start<'b>(
        &self,
        kernels: impl FrameKernels,
        scratch: &'b mut [u8],
    ) -> &'b [u8]
    where
        'a: 'b,
    {
        if self.scratch_len() == 0 {
            return &self.stored[self.head_len..];
        }
        let mut len = 0;
        let intact = unescape(kernels, self.stored, |run| {
            len += copy(run, &mut scratch[len..]);
            len < scratch.len()
        });
        debug_assert!(intact.is_ok());
        scratch.get(self.head_len..len).unwrap_or_default()
    }
}

/// A frame's stored and whole length as it claims them, and what follows the claim.
#[inline]
fn length(input: &[u8]) -> Result<(usize, usize, Source<'_>), FrameError> {
    let incomplete = |needed| Err(FrameError::Incomplete { needed });
    let Some(mut source) = input.strip_prefix(&MARKER).map(Source) else {
        return if MARKER.starts_with(input) {
            incomplete(MARKER.len())
        } else {
            Err(FrameError::Malformed)
        };
    };
    match source.vint() {
        Ok(stored @ ..=MAX_FRAME_LEN) => {
            Ok((stored, input.len() - source.0.len() + stored, source))
        }
        Err(Error::Truncated) => incomplete(input.len() + 1),
        _ => Err(FrameError::Malformed),
    }
}

/// What the start of a frame claims, **unverified**: its head, its length, and as much of its body
/// as fits in `scratch`. The length is right if the frame of the next position starts there.
#[inline]
pub fn glance<'b>(input: &[u8], scratch: &'b mut [u8]) -> Option<(Head, usize, &'b [u8])> {
    let (stored_len, len, Source(stored)) = length(input).ok()?;
    let mut filled = 0;
    // The cut may fall in an escape, by when all that is wanted has been copied.
    let _ = unescape(Plain, &stored[..stored.len().min(stored_len).min(scratch.len())], |run| {
        filled += copy(run, &mut scratch[filled..]);
        true
    });
    let mut source = Source(&scratch[..filled]);
    Some((Head::parse(&mut source).ok()?, len, source.0))
}

impl Head {
    fn parse(source: &mut Source) -> Result<Self, Error> {
        let head =
            Self { kind: Kind(source.byte()?), position: source.vint()?, boot: source.vint()? };
        if head.kind.0 < 0x80 { Ok(head) } else { Err(Error::Invalid) }
    }
}
