//! Telling the user what happens to a log that is followed, apart from its rows.

use std::mem::{Discriminant, discriminant};

use siltlog::core::scanner::Gap;
use siltlog::{Arrival, Awaited, Incident, RowRange};

use crate::Outcome;
use crate::input::note_skipped;
use crate::terminal::note;

pub struct Notes {
    is_port: bool,
    has_damage: bool,
    /// What was last said to be awaited.
    awaited: Option<Discriminant<Awaited>>,
}

impl Notes {
    pub fn new(is_port: bool) -> Self {
        Self { is_port, has_damage: false, awaited: None }
    }

    pub fn tell(&mut self, arrival: Arrival) {
        self.has_damage |= matches!(
            arrival,
            Arrival::Incident(Incident { gap: Gap::Damaged { .. }, .. }) | Arrival::Orphaned(_)
        );
        match arrival {
            Arrival::Joined(frames) => {
                note(format_args!("joined a log after its first {frames} frames"))
            }
            Arrival::Header { log, boot } => note(format_args!(
                "device {:?}, generation {}, boot {boot}",
                log.device_name(),
                log.generation
            )),
            Arrival::Incident(Incident { gap: Gap::Torn, bytes }) => note(format_args!(
                "bytes {}..{} are no whole frame, and were skipped",
                bytes.start, bytes.end
            )),
            Arrival::Incident(incident) => note(incident),
            Arrival::Missing(rows) => note(format_args!("{rows} are missing")),
            Arrival::Orphaned(rows) => {
                note(format_args!(
                    "{rows} rows were skipped, as their schema did not come in time"
                ));
            }
            Arrival::Lost { stream, rows } => note(format_args!(
                "{rows} rows of stream {stream:?} were lost on the device, which had no room for them"
            )),
            Arrival::Stream(_) | Arrival::Rows(_) => {}
        }
    }

    pub fn skipped(&mut self, rows: &[RowRange]) {
        self.has_damage |= !rows.is_empty();
        note_skipped(rows);
    }

    /// Says once what rows are waiting for. The first bytes of a header are not worth a word.
    pub fn waiting(&mut self, awaited: Option<Awaited>, is_caught_up: bool) {
        let awaited =
            awaited.filter(|awaited| is_caught_up || *awaited != Awaited::Log { skipped: 0 });
        let kind = awaited.as_ref().map(discriminant);
        match awaited.filter(|_| self.awaited != kind) {
            Some(Awaited::Log { .. }) if self.is_port => {
                note(
                    "waiting for a log: bytes come, but no frames yet; if this lasts, check --baud",
                );
            }
            Some(Awaited::Log { .. }) => note("waiting for a log: there are no frames yet"),
            Some(Awaited::Schema) => {
                note("waiting for the writer to repeat its schemas; rows are kept until then");
            }
            None => {}
        }
        self.awaited = kind;
    }

    pub fn outcome(&self) -> Outcome {
        if self.has_damage { Outcome::SkippedDamage } else { Outcome::Complete }
    }
}
