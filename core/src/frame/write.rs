//! Writing frames, whole or through a window of any size.

use super::escape::Escaper;
use super::{CHECK_LEN, FrameKernels, Head, Key, MARKER, MAX_HEAD_LEN};
use crate::coding::Error;
use crate::coding::cursor::{Sink, copy};
use crate::limits::MAX_FRAME_LEN;

const MAX_LENGTH_LEN: usize = 4;

/// The most bytes that a frame with a body of `body_len` takes. Typical frames take 10 to 15 more
/// than their body; this allows for one that is nothing but markers.
pub const fn max_encoded_len(body_len: usize) -> usize {
    MARKER.len() + MAX_LENGTH_LEN + (MAX_HEAD_LEN + body_len + CHECK_LEN) * 3 / 2
}

/// Writes a frame and returns its length. A kind or a length past its limit is invalid.
pub fn encode(
    kernels: impl FrameKernels,
    key: Key,
    head: Head,
    body: &[u8],
    out: &mut [u8],
) -> Result<usize, Error> {
    let (mut framer, _) = Framer::new(kernels, key, head, &[body]).ok_or(Error::Invalid)?;
    let (_, written) = framer.write(kernels, body, out);
    if framer.is_done() { Ok(written) } else { Err(Error::OutputFull) }
}

/// A frame on its way out. It holds the envelope; the body stays with the caller.
#[derive(Clone, Copy)]
pub struct Framer {
    /// The marker, the length and the escaped head.
    front: [u8; max_encoded_len(0) - CHECK_LEN * 3 / 2],
    front_len: u8,
    front_sent: u8,
    check: [u8; CHECK_LEN],
    check_sent: u8,
    escaper: Escaper,
    body_left: u32,
}

impl Framer {
    /// Starts the frame whose body is these parts, one after another, and gives its length.
    pub fn new(
        kernels: impl FrameKernels,
        key: Key,
        head: Head,
        body: &[&[u8]],
    ) -> Option<(Self, usize)> {
        let mut fields = [0; MAX_HEAD_LEN];
        let mut sink = Sink::new(&mut fields);
        sink.byte(head.kind.0);
        sink.vint(head.position);
        sink.vint(head.boot.into());
        let fields = sink.buffer.get(..sink.len)?;

        let mut counter = Escaper::default();
        let (mut crc, mut stored) = (kernels.crc32(0, fields), counter.measure(kernels, fields));
        let mut body_len = 0;
        for part in body {
            crc = kernels.crc32(crc, part);
            stored += counter.measure(kernels, part);
            body_len += part.len();
        }
        let check = (crc ^ key.0).to_le_bytes();
        stored += counter.measure(kernels, &check);
        if stored > MAX_FRAME_LEN || head.kind.0 >= 0x80 {
            return None;
        }

        let (mut front, mut escaper) = ([0; _], Escaper::default());
        escaper.clean = stored == fields.len() + body_len + CHECK_LEN;
        let mut sink = Sink::new(&mut front);
        sink.bytes(&MARKER);
        sink.vint(stored as u64);
        let len = sink.len + stored;
        let front_len =
            sink.len + escaper.escape(kernels, fields, sink.buffer.get_mut(sink.len..)?).1;
        Some((
            Self {
                front,
                front_len: front_len as u8,
                front_sent: 0,
                check,
                check_sent: 0,
                escaper,
                body_left: body_len as u32,
            },
            len,
        ))
    }

    /// Writes what fits in `out`, and returns the bytes of `body` read and the bytes written.
    /// `body` goes on from where the last call left off, and may run past the frame's end.
    pub fn write(
        &mut self,
        kernels: impl FrameKernels,
        body: &[u8],
        out: &mut [u8],
    ) -> (usize, usize) {
        let front = self.front.get(self.front_sent.into()..self.front_len.into());
        let mut written = copy(front.unwrap_or_default(), out);
        self.front_sent += written as u8;

        let body = body.get(..self.body_left as usize).unwrap_or(body);
        let (read, len) =
            self.escaper.escape(kernels, body, out.get_mut(written..).unwrap_or_default());
        self.body_left -= read as u32;
        written += len;

        if self.body_left == 0 {
            let check = self.check.get(self.check_sent.into()..).unwrap_or_default();
            let (sent, len) =
                self.escaper.escape(kernels, check, out.get_mut(written..).unwrap_or_default());
            self.check_sent += sent as u8;
            written += len;
        }
        (read, written)
    }

    pub fn is_done(&self) -> bool {
        usize::from(self.check_sent) == CHECK_LEN
    }
}
