//! `silt verify`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use siltlog::core::scanner::Gap;
use siltlog::{Reader, RowRange};

use crate::progress::Progress;
use crate::terminal::printable;
use crate::{Outcome, input};

/// Check every byte and decode every row, and say what is intact, torn, stale or damaged
#[derive(Args)]
#[command(after_help = "Example:\n  silt verify flight.silt")]
pub struct Verify {
    /// The log, or a dump of the flash that holds it
    file: PathBuf,
}

impl Verify {
    pub fn run(self) -> Result<Outcome> {
        let log =
            Progress::during("verifying", || input::open_with(Reader::open_verified, &self.file))?;
        let (health, mut out) = (log.health(), io::stdout().lock());
        let list =
            |rows: &[RowRange]| rows.iter().map(RowRange::to_string).collect::<Vec<_>>().join(", ");
        let intact =
            health.intact.iter().map(|intact| (intact.bytes.clone(), "intact", list(&intact.rows)));
        let others = health.incidents.iter().map(|incident| match incident.gap {
            Gap::Damaged { frames } => (
                incident.bytes.clone(),
                "damaged",
                format!("{frames} missing frame{}", if frames == 1 { "" } else { "s" }),
            ),
            Gap::Stale => (incident.bytes.clone(), "stale", "of another log".into()),
            Gap::Torn | Gap::Padding => {
                (incident.bytes.clone(), "torn", "a write that was cut short".into())
            }
        });
        let mut stretches: Vec<_> = intact.chain(others).collect();
        stretches.sort_by_key(|(bytes, ..)| (bytes.start, bytes.end));
        for (bytes, state, detail) in stretches {
            writeln!(
                out,
                "{}",
                printable(
                    format!("{state:8} bytes {}..{}  {detail}", bytes.start, bytes.end).trim_end()
                )
            )?;
        }

        let mut unreadable = Vec::new();
        for stream in log.streams() {
            for version in 0..stream.versions.len() {
                let mut batches =
                    log.scan(&stream.name)?.version(version).skip_damaged().batches()?;
                Progress::during("decoding", || batches.try_for_each(|batch| batch.map(drop)))?;
                unreadable.extend_from_slice(batches.skipped());
            }
        }
        for rows in health.missing_rows.iter().chain(&unreadable) {
            writeln!(out, "missing  {}", printable(&rows.to_string()))?;
        }
        if health.orphaned_rows > 0 {
            writeln!(out, "orphaned {} rows have lost their schema", health.orphaned_rows)?;
        }
        let damaged = health.is_damaged() || !unreadable.is_empty();
        let end = if health.finished { "finished" } else { "unfinished" };
        let start = if health.overwritten { "; the ring has overwritten its start" } else { "" };
        writeln!(
            out,
            "The log is {} and {end}{start}.",
            if damaged { "damaged" } else { "intact" }
        )?;
        Ok(if damaged { Outcome::SkippedDamage } else { Outcome::Complete })
    }
}
