//! The log that an import writes.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::RecordBatch;
use clap::Args;
use siltlog::core::limits::MAX_DEVICE_LEN;
use siltlog::core::schema::{LeafType, Schema, Shape, TimeUnit};
use siltlog::core::writer::{Memory, WRITER_LEN, least_buffer};
use siltlog::core::{self as core, WriteError};
use siltlog::{Config, Dynamic, Identity, Stream, Tree, WriteOptions, Writer};

use super::folder::Folder;
use super::json;
use crate::Usage;
use crate::output::Output;

#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    pub output: Output,
    /// The stream's name [default: the input's]
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// The column that dates the rows, and its tick: s, ms, us or ns [default: the first of dates]
    #[arg(long, value_name = "COLUMN=TICK", value_parser = time)]
    time: Option<(String, TimeUnit)>,
    /// Write as a device would, with no heap and this many bytes for all of the writer's state
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(..=1 << 30))]
    ram: Option<u32>,
    /// The field to look rows up by; it gets bloom filters, unless it is the time [default: the time, and with --ram no index]
    #[arg(long, value_name = "FIELD")]
    key: Option<String>,
    /// The device's name [default: the stream's]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Which of the device's logs this is [default: a random number]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
}

fn time(text: &str) -> Result<(String, TimeUnit)> {
    let (column, tick) = text.rsplit_once('=').context("expected COLUMN=TICK, such as t=ms")?;
    Ok((column.into(), TimeUnit::from_name(tick).context("a tick is s, ms, us or ns")?))
}

/// Hands each row to its argument, and counts them.
type Objects<'a> = dyn FnMut(&mut dyn FnMut(&json::Row) -> Result<()>) -> Result<u64> + 'a;

pub enum Content<'a, 'b> {
    Batches(&'a mut (dyn Iterator<Item = Result<RecordBatch>> + 'b)),
    Objects(&'a mut Objects<'b>),
    Folder(&'a Folder),
}

pub struct Written {
    pub rows: u64,
    pub len: u64,
}

impl Target {
    /// Writes a log of one stream, which has the input's `name` unless it was given another.
    pub fn write(
        &self,
        name: &str,
        tree: &Tree,
        metadata: &[(String, String)],
        content: Content,
    ) -> Result<Written> {
        let (name, tree) = (self.stream.as_deref().unwrap_or(name), self.timed(tree.clone())?);
        let device =
            self.device.as_deref().unwrap_or(&name[..name.floor_char_boundary(MAX_DEVICE_LEN)]);
        let generation = self.generation.unwrap_or_else(siltlog::unique_generation);
        let config = Config::new(Identity { device: device.as_bytes(), generation });
        let metadata: Vec<_> =
            metadata.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();

        self.output.write(|file| {
            let sink = BufWriter::new(file);
            let rows = if let Some(ram) = self.ram {
                let bytes = tree.encode()?;
                let schema = Schema::parse(&bytes)?;
                let explain = |error| match error {
                    WriteError::BufferTooSmall { .. } => anyhow!(
                        "--ram {ram} is too little for this schema: {} is enough for one row",
                        WRITER_LEN + least_buffer(&[schema], 0)
                    ),
                    other => other.into(),
                };
                let mut buffer = vec![0; (ram as usize).saturating_sub(WRITER_LEN)];
                let mut log =
                    core::Writer::with_streams::<1>(&mut buffer, config).map_err(explain)?;
                let stream = log.dynamic_stream(name, schema).map_err(explain)?;
                self.copy(content, Writer::from_core(log, sink), stream)?
            } else {
                let mut options = WriteOptions::default();
                options.config = config;
                options.config.metadata = &metadata;
                let mut log = Writer::new(sink, options)?;
                let stream = log.dynamic_stream(name, &tree)?;
                self.copy(content, log, stream)?
            };
            Ok(Written { rows, len: file.metadata()?.len() })
        })
    }

    fn timed(&self, mut tree: Tree) -> Result<Tree> {
        let Some((name, tick)) = &self.time else { return Ok(tree) };
        let is_number = |field: &Tree| {
            matches!(field.shape, Shape::Leaf(LeafType::Number(_)))
                && field.attributes.type_name.is_none()
        };
        let numbers: Vec<_> = tree
            .children
            .iter()
            .filter(|field| is_number(field))
            .map(|field| field.name.clone())
            .collect();
        ensure!(
            numbers.contains(name),
            Usage(format!("--time takes a column of plain numbers: one of {numbers:?}"))
        );
        for field in tree.children.iter_mut().filter(|field| field.name != *name) {
            (field.attributes.time, field.attributes.clock, field.attributes.wraps) =
                (None, None, None);
        }
        tree.children
            .iter_mut()
            .filter(|field| field.name == *name)
            .for_each(|field| field.attributes.time = Some(*tick));
        Ok(tree)
    }

    fn copy(
        &self,
        content: Content,
        mut log: Writer<impl Write, impl Memory>,
        stream: Stream<Dynamic>,
    ) -> Result<u64> {
        if let Some(key) = &self.key {
            log.index_key(stream, key).with_context(|| format!("--key {key}"))?;
        }
        let rows = match content {
            Content::Folder(folder) => folder.copy(&mut log, stream)?,
            Content::Objects(each) => each(&mut |row| Ok(log.push(stream, row)?))?,
            Content::Batches(batches) => batches
                .map(|batch| {
                    batch.and_then(|batch| {
                        Ok(log.push_batch(stream, &batch).map(|()| batch.num_rows() as u64)?)
                    })
                })
                .sum::<Result<_>>()?,
        };
        log.finish()?;
        Ok(rows)
    }
}
