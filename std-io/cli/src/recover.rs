//! `silt recover`.

use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use siltlog::{LogInfo, Salvage};

use crate::output::Output;
use crate::progress::Progress;
use crate::{Outcome, Usage, terminal};

/// Write a clean, finished log of every intact row in a damaged file, a flash dump or a card's image
#[derive(Args)]
#[command(after_help = "Example:\n  silt recover card.img -o flight.silt")]
pub struct Recover {
    /// What to search; it is only read
    input: PathBuf,
    /// The device whose log to take, if there are several
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The generation to take, if there are several
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
    #[command(flatten)]
    output: Output,
}

impl Recover {
    pub fn run(self) -> Result<Outcome> {
        self.output.check_not_among([self.input.as_path()].into_iter())?;
        let salvage = Progress::during("searching", || Salvage::open(&self.input))
            .with_context(|| self.input.display().to_string())?;
        let asked_for = |log: &LogInfo| {
            self.device.as_ref().is_none_or(|device| *device == log.device_name())
                && self.generation.is_none_or(|generation| generation == log.generation)
        };
        let [(log, _)] =
            salvage.logs().enumerate().filter(|(_, log)| asked_for(log)).collect::<Vec<_>>()[..]
        else {
            let logs: Vec<_> = salvage
                .logs()
                .map(|log| {
                    format!("--device {:?} --generation {}", log.device_name(), log.generation)
                })
                .collect();
            return Err(Usage(format!(
                "choose one of the logs that were found: {}",
                logs.join(", or ")
            ))
            .into());
        };

        let recovered = self.output.write(|file| {
            Ok(salvage
                .write(log, BufWriter::new(Progress::written("recovering").wrap_write(file)))?)
        })?;
        terminal::note(format_args!(
            "wrote {} rows to {}",
            recovered.rows,
            self.output.path.display()
        ));
        if recovered.lost_frames == 0 && recovered.lost_rows == 0 {
            return Ok(Outcome::Complete);
        }
        terminal::note(format_args!(
            "it has lost {}, and {} that cannot be read without that; `silt verify` of the new log says which rows are missing",
            terminal::count(recovered.lost_frames, "frame"),
            terminal::count(recovered.lost_rows, "intact row")
        ));
        Ok(Outcome::SkippedDamage)
    }
}
