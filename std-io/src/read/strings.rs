//! Columns of text and bytes, decoded to offsets and data as Arrow lays them out.

use siltlog_core::content::{Chunk, ContentError, Strings};

use super::column::grow;
use crate::kernels::{Host, HostInflater};

/// Short values are copied as this many bytes, which needs no call and no loop.
const STRIDE: usize = 16;

/// Buffers that serve every chunk of a scan.
#[derive(Default)]
pub struct Scratch {
    references: Vec<u16>,
    lengths: Vec<u32>,
    starts: Vec<u32>,
    new: Vec<u8>,
    inflater: HostInflater,
}

pub struct StringData {
    pub offsets: Vec<i32>,
    pub bytes: Vec<u8>,
}

impl StringData {
    pub(super) fn new(capacity: usize) -> Self {
        let mut offsets = Vec::with_capacity(capacity + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::new() }
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let &[start, end] = self.offsets.get(index..)?.first_chunk()?;
        self.bytes.get(start as usize..end as usize)
    }

    pub(super) fn append<'a>(
        &mut self,
        host: Host,
        chunk: &Chunk<'a>,
        count: usize,
        mut charge: impl FnMut(usize) -> Result<(), ContentError>,
        scratch: &mut Scratch,
    ) -> Result<Strings<'a>, ContentError> {
        let Scratch { references, lengths, starts, new, inflater } = scratch;
        references.resize(count, 0);
        lengths.resize(count, 0);
        let strings = host.strings(chunk, references, lengths)?;
        let lengths = &lengths[..strings.count];
        charge(strings.len)?;

        let mut end = self.bytes.len();
        if strings.count == count {
            strings.decode(inflater, grow(&mut self.bytes, strings.len))?;
            self.offsets.extend(lengths.iter().map(|&len| {
                end += len as usize;
                end as i32
            }));
            return Ok(strings);
        }

        // Each new string counts once, and the length of an earlier one is found without counting them.
        let repeated = references.iter().map(|&reference| {
            lengths.get(usize::from(reference).wrapping_sub(1)).map_or(0, |&len| u64::from(len))
        });
        let total = usize::try_from(repeated.sum::<u64>())
            .map_or(usize::MAX, |repeated| repeated.saturating_add(strings.len));
        charge(total - strings.len)?;
        new.resize(strings.len + STRIDE, 0);
        strings.decode(inflater, new)?;
        starts.clear();
        starts.extend(
            lengths.iter().scan(0, |start, len| Some(std::mem::replace(start, *start + len))),
        );

        grow(&mut self.bytes, total + STRIDE);
        // As slices, their bounds stay in registers.
        let (bytes, new, starts) = (&mut self.bytes[..], &new[..], &starts[..]);
        self.offsets.extend(strings_of(references).map(move |string| {
            let (start, len) = (starts[string] as usize, lengths[string] as usize);
            if len <= STRIDE {
                bytes[end..end + STRIDE].copy_from_slice(&new[start..start + STRIDE]);
            } else {
                bytes[end..end + len].copy_from_slice(&new[start..start + len]);
            }
            end += len;
            end as i32
        }));
        self.bytes.truncate(self.bytes.len() - STRIDE);
        Ok(strings)
    }
}

/// For each reference, the number of the new string that it stands for.
fn strings_of(references: &[u16]) -> impl Iterator<Item = usize> {
    let mut seen = 0;
    references.iter().map(move |&reference| {
        seen += usize::from(reference == 0);
        (if reference == 0 { seen } else { reference.into() }) - 1
    })
}
