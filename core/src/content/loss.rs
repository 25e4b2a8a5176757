//! The loss frame: how many rows of a stream the writer had no room for.

use super::ContentError;
use crate::coding::cursor::{Sink, Source};

/// The rows of a stream that were lost before they could be written.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// The number of its schema.
    pub schema: u32,
    /// How many there have been since the boot began.
    pub rows: u64,
}

impl Loss {
    pub(crate) const MAX_LEN: usize = 5 + 10;

    pub(crate) fn write(&self, sink: &mut Sink) {
        sink.vint(self.schema.into());
        sink.vint(self.rows);
    }

    pub(super) fn parse(body: &[u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        Ok(Self { schema: source.vint()?, rows: source.vint()? })
    }
}
