//! `silt follow`.

mod notes;
mod save;
mod source;
mod stream;
mod view;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use siltlog::Arrival;

use crate::{Outcome, terminal};
use notes::Notes;
use source::{Input, Source, SourceOptions};
use view::{View, ViewOptions};

/// Print rows as they arrive from a serial port, a growing file or standard input
#[derive(Args)]
#[command(after_help = "Examples:
  silt follow /dev/ttyACM0 --baud 921600 --save bench.silt
  silt follow flight.silt --new --stream imu --columns t,accel --scaled
  silt follow /dev/ttyUSB0 --stream messages --elf firmware.elf
  nc logger.local 4000 | silt follow - --format jsonl

It ends with a file's finished log, at the end of input, when the port hangs up, or on Ctrl-C.")]
pub struct Follow {
    /// A serial port, a file, or - for standard input; one that does not exist yet is waited for
    #[arg(value_name = "SOURCE")]
    path: PathBuf,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    view: ViewOptions,
}

impl Follow {
    pub fn run(self) -> Result<Outcome> {
        let mut view = View::new(self.view)?;
        let Some(mut source) = Source::open(&self.path, &self.source)? else {
            return Ok(Outcome::Complete);
        };
        let (mut follower, mut notes) = (source.follower(), Notes::new(source.is_port()));
        let (mut old_rows, name) = (source.starts_with_old().then_some(0), source.name.clone());
        loop {
            let input = source.next(follower.is_finished())?;
            match &input {
                Input::Bytes(bytes) => follower.push(bytes),
                Input::Replaced | Input::End => follower.end(),
                Input::CaughtUp => {}
            }
            while let Some(arrival) = follower.poll().with_context(|| name.clone())? {
                match (arrival, &mut old_rows) {
                    (Arrival::Stream(name), _) => view.add_stream(name),
                    (Arrival::Rows(excerpt), None) => notes.skipped(&view.show(&excerpt)?),
                    (Arrival::Rows(excerpt), Some(rows)) => {
                        *rows += excerpt.rows().end - excerpt.rows().start;
                    }
                    (other, None) => notes.tell(other),
                    (_, Some(_)) => {}
                }
            }
            if let Some(rows) = old_rows.take_if(|_| !matches!(input, Input::Bytes(_))) {
                terminal::note(format_args!("passed over the {rows} rows that {name} had already"));
            }
            match input {
                Input::End => return view.finish().map(|()| notes.outcome()),
                Input::Replaced => {
                    terminal::note(format_args!("{name} was replaced; reading it from its start"));
                    follower = source.follower();
                }
                Input::CaughtUp | Input::Bytes(_) => {
                    notes.waiting(follower.awaited(), matches!(input, Input::CaughtUp));
                    view.note_if_waiting();
                }
            }
        }
    }
}
