//! `silt export`.

use std::io::BufWriter;
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use clap::Args;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::input::outcome;
use crate::output::Output;
use crate::selection::Selection;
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
        let stream = self.selection.only_stream(&log)?;
        let mut batches = self.selection.rows(&log, stream, |scan| scan)?.with_progress();
        self.output.write(|file| {
            if extension == "arrow" {
                let writer = arrow_ipc::writer::FileWriter::try_new(
                    BufWriter::new(file),
                    &batches.schema(),
                )?;
                return copy(batches.schema(), &mut batches, writer);
            }
            // Readers that do not look at the embedded Arrow schema get the log's metadata too.
            let metadata = batches
                .schema()
                .metadata()
                .iter()
                .map(|(key, value)| KeyValue::new(key.clone(), value.clone()))
                .collect();
            let properties = WriterProperties::builder()
                .set_key_value_metadata(Some(metadata))
                .set_compression(Compression::ZSTD(Default::default()))
                .set_max_row_group_bytes(Some(64 << 20));
            let fields: Fields =
                batches.schema().fields().iter().map(|field| for_parquet(field, false)).collect();
            let schema =
                Arc::new(Schema::new_with_metadata(fields, batches.schema().metadata().clone()));
            copy(
                schema.clone(),
                &mut batches,
                ArrowWriter::try_new(file, schema, Some(properties.build()))?,
            )
        })?;

        Ok(outcome(&log, &batches.finish()))
    }
}

/// Parquet has no fixed arrays, and pyarrow fails to restore one where it is null. So those that
/// can be are written as plain lists.
fn for_parquet(field: &Field, within_null: bool) -> FieldRef {
    let nullable = within_null || field.is_nullable();
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| for_parquet(field, nullable)).collect())
        }
        DataType::FixedSizeList(element, len) if !nullable => {
            DataType::FixedSizeList(for_parquet(element, false), *len)
        }
        DataType::FixedSizeList(element, _) | DataType::List(element) => {
            DataType::List(for_parquet(element, nullable))
        }
        other => other.clone(),
    };
    Arc::new(field.clone().with_data_type(data_type))
}

fn copy(
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut writer: impl RecordBatchWriter,
) -> Result<()> {
    for batch in batches {
        let batch = batch?;
        let columns = batch
            .columns()
            .iter()
            .zip(schema.fields())
            .map(|(array, field)| arrow_cast::cast(array, field.data_type()));
        writer.write(&RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?)?;
    }
    Ok(writer.close()?)
}
