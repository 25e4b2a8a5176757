//! A bound on how long rows stay uncommitted.

use super::{Access, WriteError};

/// Begins a commit whenever a row may have waited for so long.
///
/// A row is then durable within that time, plus the time between two checks, plus the time that
/// the medium needs. While nothing is logged, nothing is written.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    max_age: u64,
    /// When the recorder was last known to hold nothing uncommitted.
    since: u64,
}

impl Deadline {
    /// A deadline in the ticks of any clock.
    pub const fn new(max_age: u64) -> Self {
        Self { max_age, since: 0 }
    }

    /// Begins a commit if one is due, for the next drain to complete, and says whether it did.
    /// Call it regularly from where rows are pushed. A clock that wraps costs one early commit.
    pub fn check(&mut self, mut log: impl Access, now: u64) -> Result<bool, WriteError> {
        log.access(|recorder| {
            let waiting = recorder.has_uncommitted();
            // Adding to a commit that is still on its way out could keep it from ever ending.
            let due = waiting
                && now.wrapping_sub(self.since) >= self.max_age
                && !recorder.emitter.wants_padding;
            if due {
                recorder.seal()?;
            }
            if due || !waiting {
                self.since = now;
            }
            Ok(due)
        })
    }
}
