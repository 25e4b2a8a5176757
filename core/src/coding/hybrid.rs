//! Parquet's RLE/bit-packed hybrid, without a length prefix.
//!
//! ```
//! use siltlog_core::coding::hybrid;
//!
//! let levels = [1; 1000];
//! let mut bytes = [0; hybrid::max_encoded_len(1000, 1)];
//! let len = hybrid::encode(&levels, 1, &mut bytes)?;
//! assert_eq!(bytes[..len], [0xd0, 0x0f, 1]);
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

use super::cursor::{Sink, Source};
use super::{Error, bitpack};

/// Values are packed in eights.
pub(crate) const OCTET: usize = 8;

/// With more octets, the header of a packed run would outgrow the byte that is updated in place.
const MAX_OPEN_OCTETS: u32 = 63;

/// The most bytes that `count` values of `width` bits take.
pub const fn max_encoded_len(count: usize, width: u32) -> usize {
    count.div_ceil(OCTET) * (width as usize + 1)
}

/// Encodes `values` and returns the length written. A value wider than `width` is invalid.
pub fn encode(values: &[u32], width: u32, out: &mut [u8]) -> Result<usize, Error> {
    bitpack::check_width(values, width)?;
    let (mut encoder, mut sink) = (Encoder::default(), Sink::new(out));
    let (octets, rest) = values.as_chunks();
    for octet in octets {
        encoder.push(octet, width, &mut sink);
    }
    encoder.finish(rest, width, &mut sink);
    sink.finish()
}

/// Fills `out` and returns the length read.
pub fn decode(input: &[u8], width: u32, mut out: &mut [u32]) -> Result<usize, Error> {
    let mut runs = Runs::new(input, width, out.len());
    while let Some(run) = runs.next_run()? {
        let values = out.split_off_mut(..run.count()).ok_or(Error::Invalid)?;
        match run {
            Run::Repeated { value, .. } => values.fill(value),
            Run::Packed { bytes, .. } => drop(bitpack::unpack(bytes, width, values)?),
        }
    }
    Ok(input.len() - runs.rest().len())
}

/// Consecutive values that are stored alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run<'a> {
    /// One value, several times.
    Repeated {
        /// The value.
        value: u32,
        /// How often it occurs.
        count: usize,
    },
    /// Bit-packed values.
    Packed {
        /// Input for [`bitpack::unpack`].
        bytes: &'a [u8],
        /// How many values count; more may follow as padding.
        count: usize,
    },
}

impl Run<'_> {
    /// The number of values in the run.
    #[inline]
    pub fn count(&self) -> usize {
        let (Self::Repeated { count, .. } | Self::Packed { count, .. }) = *self;
        count
    }
}

/// A decoder that yields whole runs, so that a long run costs no more than a short one.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    source: Source<'a>,
    width: u32,
    left: usize,
}

impl<'a> Runs<'a> {
    /// Reads `count` values of `width` bits from the start of `input`.
    #[inline]
    pub fn new(input: &'a [u8], width: u32, count: usize) -> Self {
        Self { source: Source(input), width, left: count }
    }

    /// The next run, cut short where the values end.
    #[inline]
    pub fn next_run(&mut self) -> Result<Option<Run<'a>>, Error> {
        if self.left == 0 {
            return Ok(None);
        }
        let header: u64 = self.source.vint()?;
        let len = usize::try_from(header >> 1).map_err(|_| Error::Invalid)?;
        if len == 0 || self.width > 32 {
            return Err(Error::Invalid);
        }
        let run = if header & 1 == 1 {
            let bytes = self.source.take(len.saturating_mul(self.width as usize))?;
            Run::Packed { bytes, count: len.saturating_mul(OCTET).min(self.left) }
        } else {
            let value = self.source.little_endian(self.width.div_ceil(8) as usize)? as u32;
            bitpack::check_width(&[value], self.width)?;
            Run::Repeated { value, count: len.min(self.left) }
        };
        self.left -= run.count();
        Ok(Some(run))
    }

    /// The input after the runs read so far.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.source.0
    }
}

/// The most that one call to an [`Encoder`] writes for levels: a run, then an octet with its header.
pub(crate) const fn max_step_len(width: u32) -> usize {
    5 + width as usize + 1
}

/// What a streaming encoder remembers. Its sink must hold all that it wrote before.
#[derive(Default)]
pub(crate) struct Encoder {
    /// The value of the run that is held back.
    pub value: u32,
    /// The octets in that run.
    pub held: u32,
    /// The octets in the packed run that the output ends with.
    pub open: u32,
}

impl Encoder {
    pub fn push(&mut self, octet: &[u32; OCTET], width: u32, sink: &mut Sink) {
        let uniform = octet.iter().all(|&value| value == octet[0]);
        if !uniform || octet[0] != self.value {
            self.release(0, width, sink);
        }
        if uniform {
            self.value = octet[0];
            self.held += 1;
        } else {
            self.pack(octet, width, sink);
        }
    }

    /// Ends the output with `rest`, which is less than an octet.
    pub fn finish(&mut self, rest: &[u32], width: u32, sink: &mut Sink) {
        let Some(&first) = rest.first() else { return self.release(0, width, sink) };
        let mut octet = [first; OCTET];
        octet.iter_mut().zip(rest).for_each(|(slot, &value)| *slot = value);
        self.push(&octet, width, sink);
        self.release(OCTET - rest.len(), width, sink);
    }

    /// Writes the run that was held back, less its last `padding` values.
    fn release(&mut self, padding: usize, width: u32, sink: &mut Sink) {
        let held = core::mem::take(&mut self.held);
        let value_len = width.div_ceil(8);
        // A repeated run also costs the header of the packed run after it.
        if held <= 3 && held * width <= value_len + 2 {
            (0..held).for_each(|_| self.pack(&[self.value; OCTET], width, sink));
        } else {
            sink.vint((u64::from(held) * OCTET as u64 - padding as u64) << 1);
            sink.little_endian(self.value.into(), value_len as usize);
            self.open = 0;
        }
    }

    fn pack(&mut self, octet: &[u32; OCTET], width: u32, sink: &mut Sink) {
        if self.open == 0 || self.open == MAX_OPEN_OCTETS {
            self.open = 0;
            sink.byte(1);
        }
        let header = sink.len.wrapping_sub(1 + (self.open * width) as usize);
        self.open += 1;
        if let Some(header) = sink.buffer.get_mut(header) {
            *header = (self.open << 1 | 1) as u8;
        }
        sink.pack(octet, width);
    }
}
