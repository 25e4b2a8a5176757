//! `silt info`.

mod figures;
mod json;
mod stream;
mod summary;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use siltlog::{OpenOptions, Reader};

use crate::progress::Progress;
use crate::terminal::{printable, printable_json};
use crate::{Outcome, input};
use figures::Figures;

/// Show what a log holds, how healthy it is, and what each column takes; or sum up many
#[derive(Args)]
#[command(after_help = "Examples:\n  silt info flight.silt\n  silt info fleet/ --json")]
pub struct Info {
    /// Files, folders or globs, here or after s3://
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result<Outcome> {
        let is_one = matches!(&self.paths[..], [path] if siltlog::store::list(path)?.iter().all(|entry| entry.path == *path));
        let log = Progress::during("verifying", || {
            Reader::open_all(&self.paths, OpenOptions { verified: true, skip_bad_files: !is_one })
        })?;
        let figures = log
            .streams()
            .iter()
            .map(|stream| Figures::of(&log, stream))
            .collect::<Result<Vec<_>>>()?;
        let mut text = Vec::new();
        if self.json {
            printable_json(&format!("{:#}\n", json::to_json(&log, &figures)?), &mut text);
        } else {
            summary::lines(&log, &figures)
                .iter()
                .try_for_each(|line| writeln!(text, "{}", printable(line.trim_end())))?;
            for (stream, figures) in log.streams().iter().zip(&figures) {
                writeln!(text, "\n{}", stream::lines(&log, stream, figures)?.join("\n"))?;
            }
        }
        io::stdout().write_all(&text)?;
        Ok(input::outcome(
            &log,
            &figures.into_iter().flat_map(|figures| figures.skipped).collect::<Vec<_>>(),
        ))
    }
}
