//! Keeps the marker out of frames: after `1e`, the bytes `c0` and `c1` become `c1 e0` and `c1 e1`.

use super::{FrameKernels, MARKER};
use crate::coding::Plain;
use crate::coding::cursor::copy;

const LEAD: u8 = MARKER[0];
const ESCAPE: u8 = MARKER[1] | 1;
const FLIP: u8 = 0x20;

/// Escapes a stream of bytes that arrives, and leaves, in pieces of any size.
#[derive(Clone, Copy, Default)]
pub struct Escaper {
    after_lead: bool,
    /// The first byte of an escape is out, and the second is not.
    midway: bool,
    /// The stream is known to need no escape, so it need not be searched again.
    pub clean: bool,
}

impl Escaper {
    /// Escapes a start of `input` to `out`, and returns the bytes read and written.
    #[inline(never)]
    pub fn escape(
        &mut self,
        kernels: impl FrameKernels,
        input: &[u8],
        out: &mut [u8],
    ) -> (usize, usize) {
        let (mut read, mut written) = (0, 0);
        while let (Some(input @ &[next, ..]), Some(out @ &mut [_, ..])) =
            (input.get(read..), out.get_mut(written..))
        {
            if self.midway || self.after_lead && next | 1 == ESCAPE {
                out[0] = if self.midway { next ^ FLIP } else { ESCAPE };
                read += usize::from(self.midway);
                written += 1;
                (self.after_lead, self.midway) = (false, !self.midway);
                continue;
            }
            let input = input.get(..out.len()).unwrap_or(input);
            let mark = if self.clean { None } else { kernels.find_mark(input) };
            let run = mark.and_then(|at| input.get(..at + 1)).unwrap_or(input);
            self.after_lead = run.last() == Some(&LEAD);
            read += copy(run, out);
            written += run.len();
        }
        (read, written)
    }

    /// The length that `input` will have once escaped.
    #[inline(never)]
    pub fn measure(&mut self, kernels: impl FrameKernels, mut input: &[u8]) -> usize {
        let (Some(first), Some(&last)) = (input.first(), input.last()) else { return 0 };
        let mut len = input.len() + usize::from(self.after_lead && first | 1 == ESCAPE);
        self.after_lead = last == LEAD;
        while let Some(rest) = kernels.find_mark(input).and_then(|at| input.get(at + 2..)) {
            input = rest;
            len += 1;
        }
        len
    }
}

/// Hands the bytes that `stored` stands for to `take`, in runs, for as long as it returns `true`.
/// `Err` means that a marker or a broken escape came first.
#[inline]
pub fn unescape(
    kernels: impl FrameKernels,
    mut stored: &[u8],
    mut take: impl FnMut(&[u8]) -> bool,
) -> Result<(), ()> {
    while let Some((run, rest)) =
        kernels.find_mark(stored).and_then(|at| stored.split_at_checked(at + 1))
    {
        let [ESCAPE, flipped, rest @ ..] = rest else { return Err(()) };
        if flipped ^ FLIP | 1 != ESCAPE {
            return Err(());
        }
        if !take(run) || !take(&[flipped ^ FLIP]) {
            return Ok(());
        }
        stored = rest;
    }
    take(stored);
    Ok(())
}

/// Unescapes bytes that are known to be sound, and returns their new length.
pub fn unescape_in_place(bytes: &mut [u8]) -> usize {
    let clean = Plain.find_mark(bytes).unwrap_or(bytes.len());
    let (mut read, mut len) = (clean, clean);
    while read < bytes.len() {
        let escaped =
            len > 0 && bytes[len - 1] == LEAD && bytes[read] == ESCAPE && read + 1 < bytes.len();
        read += usize::from(escaped);
        bytes[len] = bytes[read] ^ if escaped { FLIP } else { 0 };
        (read, len) = (read + 1, len + 1);
    }
    len
}

/// The last byte that `stored` stands for, and what is stored before it.
#[inline]
pub fn split_last(stored: &[u8]) -> Option<(u8, &[u8])> {
    match *stored {
        [.., LEAD, ESCAPE, flipped] if flipped ^ FLIP | 1 == ESCAPE => {
            Some((flipped ^ FLIP, &stored[..stored.len() - 2]))
        }
        [ref rest @ .., last] => Some((last, rest)),
        [] => None,
    }
}
