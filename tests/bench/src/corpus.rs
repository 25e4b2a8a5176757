//! The tables, read with none of siltlog's code, so that they can judge it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::*;
use bytes::Bytes;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub nullable: bool,
}

#[derive(Deserialize)]
struct SchemaFile {
    columns: Vec<Column>,
}

pub struct Table {
    pub name: String,
    pub folder: PathBuf,
    pub columns: Vec<Column>,
    pub batch: RecordBatch,
    /// Each row in postcard's wire format.
    pub postcard: Vec<Vec<u8>>,
    peers: HashMap<String, String>,
}

/// Every table that `peers.csv` lists.
pub fn load(folder: &Path) -> Result<Vec<Table>> {
    let list = folder.join("peers.csv");
    let mut list =
        csv::Reader::from_path(&list).with_context(|| format!("cannot open {}", list.display()))?;
    let tables =
        list.deserialize().map(|peers| Table::load(folder, peers?)).collect::<Result<Vec<_>>>()?;
    ensure!(!tables.is_empty(), "peers.csv lists no tables");
    Ok(tables)
}

impl Table {
    fn load(corpus: &Path, peers: HashMap<String, String>) -> Result<Self> {
        let name = peers.get("table").context("peers.csv has no column `table`")?.clone();
        let folder = corpus.join(&name);
        let SchemaFile { columns } =
            serde_json::from_slice(&fs::read(folder.join("schema.json"))?)?;
        let records = csv::Reader::from_path(folder.join("data.csv"))?
            .into_records()
            .collect::<Result<Vec<_>, _>>()?;
        let mut postcard = vec![Vec::new(); records.len()];
        let mut arrays = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            macro_rules! array {
                ($array:ty, $parse:expr) => {{
                    let mut values = Vec::new();
                    for (record, row) in records.iter().zip(&mut postcard) {
                        let cell = Some(&record[index])
                            .filter(|cell| !column.nullable || !cell.is_empty());
                        let value = cell.map($parse).transpose()?;
                        row.extend(match &value {
                            Some(value) if !column.nullable => postcard::to_allocvec(value)?,
                            optional => postcard::to_allocvec(optional)?,
                        });
                        values.push(value);
                    }
                    Arc::new(values.into_iter().collect::<$array>()) as ArrayRef
                }};
            }
            let array = match column.ty.as_str() {
                "bool" => array!(BooleanArray, str::parse::<bool>),
                "u8" => array!(UInt8Array, str::parse::<u8>),
                "i8" => array!(Int8Array, str::parse::<i8>),
                "u16" => array!(UInt16Array, str::parse::<u16>),
                "i16" => array!(Int16Array, str::parse::<i16>),
                "u32" => array!(UInt32Array, str::parse::<u32>),
                "i32" => array!(Int32Array, str::parse::<i32>),
                "u64" => array!(UInt64Array, str::parse::<u64>),
                "i64" => array!(Int64Array, str::parse::<i64>),
                "f32" => array!(Float32Array, str::parse::<f32>),
                "f64" => array!(Float64Array, str::parse::<f64>),
                "string" => array!(StringArray, str::parse::<String>),
                "bytes" => array!(BinaryArray, hex::decode),
                other => bail!("{name}: the type {other:?} is unknown"),
            };
            arrays.push((&column.name, array, column.nullable));
        }
        let batch = RecordBatch::try_from_iter_with_nullable(arrays)?;
        Ok(Self { name, folder, columns, batch, postcard, peers })
    }

    pub fn is_numeric(&self) -> bool {
        self.columns.iter().all(|column| !["string", "bytes"].contains(&column.ty.as_str()))
    }

    /// The bytes of a row, with each value at its type's size.
    pub fn packed_row_len(&self) -> Result<f64> {
        Ok(self.peer("packed")? / self.batch.num_rows() as f64)
    }

    /// The bytes that a peer needs for the table.
    pub fn peer(&self, name: &str) -> Result<f64> {
        Ok(self
            .peers
            .get(name)
            .with_context(|| format!("peers.csv has no column `{name}`"))?
            .parse()?)
    }

    /// The log that `silt import` makes of the table, checked against it.
    pub fn import(&self, ram: Option<u32>) -> Result<Bytes> {
        let scratch = tempfile::tempdir()?;
        let output = scratch.path().join("data.silt");
        let mut command: Vec<std::ffi::OsString> =
            ["silt", "import", "--generation=1"].map(Into::into).into();
        command.extend([
            self.folder.join("data.csv").into(),
            "--schema".into(),
            self.folder.join("schema.json").into(),
        ]);
        command.extend(["-o".into(), output.clone().into()]);
        command.extend(ram.map(|ram| format!("--ram={ram}").into()));
        ensure!(siltlog_cli::run(command) == 0, "{} cannot be imported", self.name);
        let log = Bytes::from(fs::read(output)?);
        self.check(&log)?;
        Ok(log)
    }

    /// Fails unless the log holds exactly the table's names, types and bits.
    pub fn check(&self, log: &Bytes) -> Result<()> {
        let read = read(&siltlog::Reader::from_bytes(log.clone())?, "data")?;
        let outline = |batch: &RecordBatch| {
            batch
                .schema()
                .fields()
                .iter()
                .map(|field| (field.name().clone(), field.is_nullable()))
                .collect::<Vec<_>>()
        };
        // Arrow compares floats by their bits.
        ensure!(
            outline(&read) == outline(&self.batch) && read.columns() == self.batch.columns(),
            "{} does not come back as it went in",
            self.name
        );
        Ok(())
    }
}

/// All rows of a stream.
pub fn read(log: &siltlog::Reader, stream: &str) -> Result<RecordBatch> {
    let batches = log.scan(stream)?.batches()?;
    Ok(arrow_select::concat::concat_batches(
        &batches.schema(),
        &batches.collect::<Result<Vec<_>, _>>()?,
    )?)
}
