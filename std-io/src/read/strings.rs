//! Columns of text and bytes, decoded to offsets and data as Arrow lays them out.

use siltlog_core::coding::deflate::Inflater;
use siltlog_core::content::{Chunk, Chunks, ContentError};

use super::column::grow;
use crate::kernels::Host;

/// Short values are copied as this many bytes, which needs no call and no loop.
const STRIDE: usize = 16;

/// Buffers that serve every chunk of a scan.
#[derive(Default)]
pub struct Scratch {
    references: Vec<u32>,
    lengths: Vec<u32>,
    starts: Vec<u32>,
    new: Vec<u8>,
    inflater: Option<Box<Inflater>>,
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

    pub(super) fn append(
        &mut self,
        host: Host,
        chunk: &Chunk,
        count: usize,
        chunks: &mut Chunks,
        scratch: &mut Scratch,
    ) -> Result<(), ContentError> {
        let Scratch { references, lengths, starts, new, inflater } = scratch;
        references.resize(count, 0);
        lengths.resize(count, 0);
        let strings = host.strings(chunk, references, lengths)?;
        let lengths = &lengths[..strings.count];
        chunks.charge(strings.len)?;
        let inflater = inflater.get_or_insert_default();

        let mut end = self.bytes.len();
        if strings.count == count {
            strings.decode(inflater, grow(&mut self.bytes, strings.len))?;
            self.offsets.extend(lengths.iter().map(|&len| {
                end += len as usize;
                end as i32
            }));
            return Ok(());
        }

        // From here on, a reference is the number of a new string.
        let (mut next, mut total) = (0, 0);
        for reference in references.iter_mut() {
            let is_new = *reference == 0;
            *reference = if is_new { next } else { *reference - 1 };
            next += u32::from(is_new);
            total = usize::saturating_add(total, lengths[*reference as usize] as usize);
        }
        chunks.charge(total - strings.len)?;
        new.resize(strings.len + STRIDE, 0);
        strings.decode(inflater, new)?;
        starts.clear();
        starts.extend(
            lengths.iter().scan(0, |start, len| Some(std::mem::replace(start, *start + len))),
        );

        grow(&mut self.bytes, total + STRIDE);
        self.offsets.extend(references.iter().map(|&string| {
            let (start, len) =
                (starts[string as usize] as usize, lengths[string as usize] as usize);
            if len <= STRIDE {
                self.bytes[end..end + STRIDE].copy_from_slice(&new[start..start + STRIDE]);
            } else {
                self.bytes[end..end + len].copy_from_slice(&new[start..start + len]);
            }
            end += len;
            end as i32
        }));
        self.bytes.truncate(end);
        Ok(())
    }
}
