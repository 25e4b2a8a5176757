//! What each column takes of a log, and how it is coded.

use siltlog_core::coding::numeric::{Coding, Number};
use siltlog_core::coding::{Error, Plain};
use siltlog_core::content::{Chunk, Strings};

use super::blocks::Job;
use super::{Blocks, Scan};
use crate::Result;

/// What a leaf column takes of the blocks.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// Those of its values and its levels. A blob's pieces are not among them.
    pub bytes: u64,
    /// Its values, without the nulls.
    pub values: u64,
    /// Of numbers: each coding, and how many values have it.
    pub codings: Vec<(Coding, u64)>,
    /// Of strings and bytes: the values that only refer to an earlier one.
    pub repeats: u64,
    /// And those in chunks that DEFLATE has compressed.
    pub deflated: u64,
}

impl Usage {
    /// Takes in that of further blocks, or of another column.
    pub fn add(&mut self, other: &Self) {
        self.bytes += other.bytes;
        self.values += other.values;
        self.repeats += other.repeats;
        self.deflated += other.deflated;
        other.codings.iter().for_each(|&(coding, values)| self.count(coding, values));
    }

    fn count(&mut self, coding: Coding, values: u64) {
        match self.codings.iter_mut().find(|own| own.0 == coding) {
            Some(own) => own.1 += values,
            None => self.codings.push((coding, values)),
        }
    }

    pub(super) fn add_numbers<T: Number>(
        &mut self,
        chunk: &Chunk,
        count: usize,
    ) -> Result<(), Error> {
        chunk.inspect::<T>(Plain, count, |coding, values| self.count(coding, values as u64))
    }

    pub(super) fn add_strings(&mut self, strings: Strings, count: usize) {
        self.repeats += (count - strings.count) as u64;
        self.deflated += if strings.is_deflated() { count as u64 } else { 0 };
    }
}

impl Scan {
    /// For each version of the schema, what each of its [leaves](crate::Tree::column_names) takes of the
    /// blocks that the scan reads. This decodes them all.
    pub fn usage(self) -> Result<Vec<Vec<Usage>>> {
        let mut all: Vec<_> = self
            .stream()
            .columns
            .iter()
            .map(|columns| vec![Usage::default(); columns.len()])
            .collect();
        let wanted = all.iter().map(|columns| vec![true; columns.len()]).collect();
        let mut blocks =
            Blocks::new(Job::new(Self { inspects: true, ..self }, wanted, false, false)?)?;
        while let Some(decoded) = blocks.next()? {
            let columns =
                decoded.columns.iter().flatten().filter_map(|column| column.usage.as_deref());
            all[decoded.version].iter_mut().zip(columns).for_each(|(sum, own)| sum.add(own));
        }
        Ok(all)
    }
}
