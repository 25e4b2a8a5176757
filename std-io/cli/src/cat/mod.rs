//! `silt cat`.

pub mod messages;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::input::outcome;
use crate::print::{self, Format, Printing, Rows};
use crate::selection::{Selected, Selection};
use crate::timeline::Axis;
use crate::{Outcome, terminal};
use messages::{Firmware, has_messages};

/// Print the rows of a log
#[derive(Args)]
#[command(
    after_help = "Examples:\n  silt cat flight.silt\n  silt cat flight.silt --stream imu --columns t,accel > imu.csv\n  silt cat fleet/ --where \"id == 291 and _device == 'van-7'\" --from 2026-05-01\n  silt cat flight.silt --stream messages --elf firmware.elf"
)]
pub struct Cat {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    printing: Printing,
    /// Spell out the defmt messages with the firmware that logged them; repeat it for several builds
    #[arg(long, value_name = "FILE", conflicts_with_all = ["columns", "cast", "rename"])]
    elf: Vec<PathBuf>,
}

impl Cat {
    pub fn run(self) -> Result<Outcome> {
        let (log, style) = (self.selection.open()?, self.printing.style());
        let firmware =
            (!self.elf.is_empty()).then(|| Firmware::load(&self.elf, &log)).transpose()?;
        let mut streams = self.selection.streams(&log)?;
        if style.format == Format::Csv && streams.len() > 1 {
            streams.retain(|stream| firmware.is_some() && has_messages(stream));
            if streams.len() != 1 {
                streams = vec![self.selection.only_stream(&log)?];
            }
        }

        let is_alone = streams.len() == 1;
        let select = |stream: &&_| {
            let rows = self
                .selection
                .rows(&log, stream, |scan| if is_alone { scan } else { scan.timed() })?;
            Ok(if terminal::is_output_a_file() { rows.with_progress() } else { rows })
        };
        let mut selected = streams.iter().map(select).collect::<Result<Vec<_>>>()?;
        let rows = streams.iter().zip(&mut selected).map(|(stream, rows)| {
            match firmware.as_ref().filter(|_| has_messages(stream)) {
                Some(firmware) => Rows {
                    stream: stream.name.clone(),
                    schema: Firmware::schema(&rows.schema()),
                    batches: Box::new(rows.map(|batch| firmware.spell(&batch?))),
                },
                None => Rows {
                    stream: stream.name.clone(),
                    schema: rows.schema(),
                    batches: Box::new(rows),
                },
            }
        });
        let (mut rows, mut out): (Vec<_>, _) =
            (rows.collect(), BufWriter::with_capacity(64 << 10, io::stdout().lock()));
        match rows.pop_if(|_| is_alone) {
            Some(rows) => print::one_stream(rows, style, self.selection.threads(), &mut out)?,
            None => print::interleave(
                std::mem::take(&mut rows),
                Axis::of_streams(&streams),
                style,
                &mut out,
            )?,
        }
        drop(rows);
        out.flush()?;
        Ok(outcome(&log, &selected.into_iter().flat_map(Selected::finish).collect::<Vec<_>>()))
    }
}
