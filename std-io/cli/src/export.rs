//! `silt export`.

use std::io::BufWriter;

use anyhow::Result;
use arrow_array::RecordBatchWriter;
use clap::Args;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use siltlog::Batches;

use crate::input::{Selection, outcome};
use crate::output::Output;
use crate::{Outcome, Usage};

/// Convert a stream to Arrow or Parquet, as the output's name says
#[derive(Args)]
#[command(after_help = "Example:\n  silt export flight.silt --stream imu -o imu.parquet")]
pub struct Export {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn run(self) -> Result<Outcome> {
        let extension =
            self.output.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !matches!(&*extension, "arrow" | "parquet") {
            return Err(Usage("the output's name must end in .arrow or .parquet".into()).into());
        }
        let log = self.selection.open()?;
        let batches = self.selection.batches(&log, self.selection.only_stream(&log)?)?;
        self.output.write(|file| {
            if extension == "arrow" {
                let writer = arrow_ipc::writer::FileWriter::try_new(
                    BufWriter::new(file),
                    &batches.schema(),
                )?;
                return copy(batches, writer);
            }
            let properties = WriterProperties::builder()
                .set_compression(Compression::ZSTD(Default::default()))
                .set_max_row_group_bytes(Some(64 << 20));
            let writer = ArrowWriter::try_new(file, batches.schema(), Some(properties.build()))?;
            copy(batches, writer)
        })?;
        Ok(outcome(&log))
    }
}

fn copy(batches: Batches, mut writer: impl RecordBatchWriter) -> Result<()> {
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.close()?)
}
