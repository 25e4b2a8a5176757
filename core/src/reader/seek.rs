//! Finding a block by bisection, which needs no index and so works in a ring too.

use super::{ReadError, Reader, SchemaId, Source};
use crate::content::Block;
use crate::frame::Key;
use crate::scanner::Scanner;

impl<S: Source> Reader<'_, S> {
    /// Has the next block be the one with this row of this boot, or else the last before it, or the first.
    pub fn seek_row(&mut self, boot: u32, row: u64) -> Result<(), ReadError<S::Error>> {
        self.seek(|own, block| (own, block.first_row) <= (boot, row))
    }

    /// Has the next block be the last for which `is_early` holds, or else the first. That gets a block
    /// and its boot, and must hold up to some block and for none after: such as that its first time or
    /// key is below the one sought. The source has to be one log.
    pub fn seek(
        &mut self,
        mut is_early: impl FnMut(u32, &Block) -> bool,
    ) -> Result<(), ReadError<S::Error>> {
        let Some(key) = self.key else { return Ok(()) };
        // Where a probe started, and what its block's boot calls the schema.
        let (mut low, mut high) = ((0, self.first_known), self.source.end());
        while low.0 + 1 < high {
            let middle = low.0.midpoint(high);
            self.join(key, (middle, low.1))?;
            match self.probe(&mut is_early)? {
                Some(true) => low = (middle, self.known),
                _ => high = middle,
            }
        }
        self.join(key, low)?;
        let mut early = 0;
        while self.probe(&mut is_early)? == Some(true) {
            early += 1;
        }
        self.join(key, low)?;
        (1..early).try_for_each(|_| self.probe(&mut |_, _| true).map(drop))
    }

    fn join(
        &mut self,
        key: Key,
        (place, known): (u64, Option<SchemaId>),
    ) -> Result<(), ReadError<S::Error>> {
        self.frames.restart(Scanner::joining(key, 0));
        (self.logs, self.known, self.other_schema) = (0, known, None);
        self.source.seek(place).map_err(ReadError::Source)
    }

    /// Judges the next block that can be read.
    fn probe(
        &mut self,
        is_early: &mut impl FnMut(u32, &Block) -> bool,
    ) -> Result<Option<bool>, ReadError<S::Error>> {
        loop {
            match self.next_with_boot() {
                Ok(found) => return Ok(found.map(|(boot, block)| is_early(boot, &block))),
                Err(error @ ReadError::Source(_)) => return Err(error),
                Err(_) => {}
            }
        }
    }
}
