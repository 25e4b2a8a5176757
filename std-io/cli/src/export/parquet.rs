//! A stream as a Parquet file.

use std::io::Write;

use anyhow::Result;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::stand_ins;
use crate::print::Rows;

/// A row group is held in memory until it is whole.
const ROW_GROUP_LEN: usize = 64 << 20;

pub fn write(rows: Rows, out: impl Write + Send) -> Result<()> {
    let schema = stand_ins::with_stand_ins(&rows.schema);
    // Readers that do not look at the embedded Arrow schema get the log's metadata too.
    let metadata =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let properties = WriterProperties::builder()
        .set_key_value_metadata(Some(metadata.collect()))
        .set_compression(Compression::ZSTD(Default::default()))
        .set_max_row_group_bytes(Some(ROW_GROUP_LEN));
    let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties.build()))?;
    for batch in rows.batches {
        writer.write(&stand_ins::convert(&batch?, &schema)?)?;
    }
    writer.close()?;
    Ok(())
}
