//! What is intact in a log, and what is not.

use std::fmt;
use std::ops::Range;

use siltlog_core::scanner::Gap;

/// Bytes of a file that are not intact frames of its log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Incident {
    /// What they are; never padding.
    pub gap: Gap,
    /// Where they are. In a dump of a ring that has wrapped, the end can be before the start.
    pub bytes: Range<u64>,
}

/// Consecutive rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowRange {
    /// Their stream.
    pub stream: String,
    /// The boot that wrote them.
    pub boot: u32,
    /// Their numbers in that boot.
    pub rows: Range<u64>,
}

/// Frames with nothing but padding between them, all of one boot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Intact {
    /// Where they are.
    pub bytes: Range<u64>,
    /// The rows in them.
    pub rows: Vec<RowRange>,
}

/// The state of a log's file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// Whether the last frame is the mark of a finished log.
    pub finished: bool,
    /// Whether the log lies in a ring that has overwritten its start.
    pub overwritten: bool,
    /// The bytes that opening passed over by the index. A scan checks those that it reads.
    pub unchecked_bytes: u64,
    /// The stretches that are intact, if the log was opened verified.
    pub intact: Vec<Intact>,
    /// Torn, stale and damaged stretches.
    pub incidents: Vec<Incident>,
    /// Rows that were written, as later blocks show, but are not in the file: damaged, overwritten,
    /// or in an earlier file. Damage after a stream's last intact block may have taken more.
    pub missing_rows: Vec<RowRange>,
    /// Rows in intact blocks that cannot be read, because no copy of their schema survives.
    pub orphaned_rows: u64,
    /// Whether a compacted log has lost the record of where its rows came from.
    pub lost_provenance: bool,
    /// Rows that were never written, because the writer had no room for them. This is no damage.
    pub lost_rows: u64,
}

impl Health {
    /// Takes in the health of a further file, but for what is only of use for one.
    pub(super) fn add(&mut self, other: &Self) {
        self.finished &= other.finished;
        self.overwritten |= other.overwritten;
        self.lost_provenance |= other.lost_provenance;

        self.incidents.extend_from_slice(&other.incidents);
        self.missing_rows.extend_from_slice(&other.missing_rows);
        self.orphaned_rows = self.orphaned_rows.saturating_add(other.orphaned_rows);
        self.unchecked_bytes += other.unchecked_bytes;
    }

    /// Whether something that was once whole in the file is gone. A torn end is not damage, and nor
    /// is what a ring has overwritten.
    pub fn is_damaged(&self) -> bool {
        self.incidents.iter().any(Incident::is_damage)
            || self.lost_provenance
            || self.orphaned_rows > 0 && !self.overwritten
    }

    /// One line for each thing that is amiss, damage first.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let incidents = |damage| {
            self.incidents
                .iter()
                .filter(move |incident| incident.is_damage() == damage)
                .map(Incident::to_string)
        };
        let overwritten =
            self.overwritten.then(|| "the ring has overwritten the start of the log".into());
        let missing = self.missing_rows.iter().map(|rows| format!("{rows} are missing"));
        let orphans = (self.orphaned_rows > 0)
            .then(|| format!("{} rows have lost their schema", self.orphaned_rows));
        let lost = (self.lost_rows > 0).then(|| {
            format!("{} rows were lost on the device, which had no room for them", self.lost_rows)
        });
        let provenance = self.lost_provenance.then(|| {
            "the compacted log has lost the record of its rows' devices, keys and dates".into()
        });
        incidents(true)
            .chain(provenance)
            .chain(overwritten)
            .chain(missing)
            .chain(orphans)
            .chain(lost)
            .chain(incidents(false))
    }
}

impl Incident {
    fn is_damage(&self) -> bool {
        matches!(self.gap, Gap::Damaged { .. })
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Range { start, end } = self.bytes;
        match self.gap {
            Gap::Damaged { frames: 1 } => {
                write!(out, "1 frame is damaged or missing at bytes {start}..{end}")
            }
            Gap::Damaged { frames } => {
                write!(out, "{frames} frames are damaged or missing at bytes {start}..{end}")
            }
            Gap::Torn => write!(
                out,
                "bytes {start}..{end} are invalid, as a write that was cut short leaves them"
            ),
            Gap::Stale => {
                write!(out, "bytes {start}..{end} belong to another log and were not read")
            }
            Gap::Padding => write!(out, "bytes {start}..{end} are padding"),
        }
    }
}

impl fmt::Display for RowRange {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { stream, boot, rows } = self;
        write!(out, "rows {}..{} of stream {stream:?} in boot {boot}", rows.start, rows.end)
    }
}
