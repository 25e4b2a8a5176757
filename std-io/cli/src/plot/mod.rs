//! `silt plot`. A survey of the times says how to draw each trace, which is one device's rows of one
//! stream. A second pass thins the values, and the traces are then laid out on their axes.

mod charts;
mod layout;
mod origins;
mod page;
mod source;
mod steps;
mod survey;
mod thin;

use std::io::{BufWriter, Write};

use anyhow::{Result, ensure};
use clap::Args;
use siltlog::{Reader, StreamInfo};

use crate::input::outcome;
use crate::output::Output;
use crate::selection::Selection;
use crate::{Outcome, terminal};
use origins::Origins;
use source::Source;

/// The numbers that a page holds by default. Each takes 11 bytes.
const PAGE_VALUES: u64 = 400_000;
const LEAST_POINTS: u64 = 16;

/// Draw columns against time, on one HTML page that needs no network
#[derive(Args)]
#[command(
    mut_arg("scaled", |scaled| scaled.hide(true)),
    after_help = "Fields are multiplied by their scales, for --where too. A long log is thinned to the least and greatest value of each stretch of time, so spikes stay; --from and --to show a part in full.\n\nExamples:\n  silt plot flight.silt -o flight.html\n  silt plot flight.silt --stream imu --columns accel,gyro -o imu.html\n  silt plot fleet/ --stream battery --from 2026-05-01 --to 2026-05-02 -o day.html\n  silt plot sweep.silt --x frequency -o sweep.html"
)]
pub struct Plot {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
    /// Draw against this column instead of time
    #[arg(short, long, value_name = "COLUMN")]
    x: Option<String>,
    /// Thin each line to about so many points [default: what fits a page of 4 MB]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(LEAST_POINTS..))]
    points: Option<u64>,
}

impl Plot {
    pub fn run(mut self) -> Result<Outcome> {
        self.selection.scaled = true;
        let log = self.selection.open()?;
        self.output.check_not_among(log.files().filter_map(|file| file.0))?;
        let origins = Origins::of(&log);
        let open = |stream| Source::open(&self.selection, &log, stream, self.x.as_deref());
        let mut sources = self.streams(&log)?.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        ensure!(
            sources.iter().any(|source| source.charts.lines().next().is_some()),
            "there is nothing to draw: no column holds numbers, bools or enums, apart from the axis"
        );

        let skipped = self.output.write(|file| {
            sources.iter_mut().try_for_each(|source| source.survey(&origins))?;
            let points = self.points.unwrap_or_else(|| points_that_fit(&sources));
            let (mut streams, mut skipped) = (Vec::new(), Vec::new());
            for source in sources {
                streams.push(source.thin(&origins, points, &mut skipped)?);
            }
            if streams.iter().all(|stream| stream.traces.is_empty()) {
                terminal::note("there are no rows to draw");
            }
            let mut out = BufWriter::new(file);
            page::write(&self.selection.logs.paths, &streams, &origins, &mut out)?;
            out.flush()?;
            Ok(skipped)
        })?;
        Ok(outcome(&log, &skipped))
    }

    /// Of several streams, `--x` takes those that have its column.
    fn streams<'a>(&self, log: &'a Reader) -> Result<Vec<&'a StreamInfo>> {
        let mut streams = self.selection.streams(log)?;
        let has_x = |stream: &&StreamInfo| {
            let mut fields = stream.versions.iter().flat_map(|version| &version.children);
            fields.any(|field| Some(&field.name) == self.x.as_ref())
        };
        if streams.iter().any(has_x) {
            streams.retain(has_x);
        }
        Ok(streams)
    }
}

/// The most points that any line may have. What short traces do not need goes to the long ones.
fn points_that_fit(sources: &[Source]) -> u64 {
    let mut sizes: Vec<_> = sources.iter().flat_map(Source::sizes).collect();
    sizes.sort_unstable();
    let (mut room, mut sharing) = (PAGE_VALUES, sizes.iter().map(|size| size.1).sum::<u64>());
    for (rows, columns) in sizes {
        if rows > room / sharing {
            return (room / sharing).max(LEAST_POINTS);
        }
        (room, sharing) = (room - rows * columns, sharing - columns);
    }
    PAGE_VALUES
}
