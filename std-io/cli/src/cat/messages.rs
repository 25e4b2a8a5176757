//! The messages of `defmt`, spelled out with the ELF of the firmware that logged them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{UInt16Type, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use defmt_decoder::{Locations, Table};
use object::Object;
use siltlog::core::interrupts::Message;
use siltlog::{Reader, Record, StreamInfo, Tree};

use crate::terminal;

/// The columns of a message, and those that take their place.
const CODED: [&str; 3] = ["build", "index", "arguments"];
const SPELLED: [&str; 3] = ["level", "message", "location"];

/// The firmware that was given, by build.
pub struct Firmware(BTreeMap<u64, (Table, Locations)>);

pub fn has_messages(stream: &StreamInfo) -> bool {
    stream.versions == [Tree::of(Message::SCHEMA)]
}

impl Firmware {
    /// Reads the ELFs. Each has to be of a build that logged some of the messages.
    pub fn load(paths: &[PathBuf], log: &Reader) -> Result<Self> {
        let mut logged = BTreeSet::new();
        let mut streams = log.streams().iter().filter(|stream| has_messages(stream)).peekable();
        streams.peek().context("the log has no stream of defmt messages")?;
        for stream in streams {
            for batch in log.scan(&stream.name)?.columns(["build"]).skip_damaged().batches()? {
                logged
                    .extend(batch?.column(0).as_primitive::<UInt64Type>().values().iter().copied());
            }
        }
        let list = |builds: &mut dyn Iterator<Item = &u64>| {
            builds.map(|build| format!("{build:016x}")).collect::<Vec<_>>().join(", ")
        };

        let mut builds = BTreeMap::new();
        for path in paths {
            let (name, elf) = (
                path.display(),
                std::fs::read(&crate::input::Local::of(path)?.path)
                    .with_context(|| format!("cannot open {}", path.display()))?,
            );
            let id = object::File::parse(&*elf)
                .and_then(|file| file.build_id())
                .with_context(|| format!("{name} is not an ELF file"))?;
            let build = Message::build_of(id.with_context(|| {
                format!("{name} has no build ID, so it is not the firmware that wrote the log")
            })?);
            if !logged.is_empty() && !logged.contains(&build) {
                bail!(
                    "{name} is of another build: its ID starts with {build:016x}, and the log's messages are of {}",
                    list(&mut logged.iter())
                );
            }
            let table = Table::parse(&elf)?
                .with_context(|| format!("{name} has no defmt table: it may have been stripped"))?;
            // Locations come from debug information, which an ELF need not have.
            let locations = table.get_locations(&elf).unwrap_or_default();
            builds.insert(build, (table, locations));
        }
        let unknown = list(&mut logged.iter().filter(|build| !builds.contains_key(build)));
        if !unknown.is_empty() {
            terminal::note(format_args!(
                "some messages are not spelled out: add --elf for the build {unknown}"
            ));
        }
        Ok(Self(builds))
    }

    /// The columns of the messages once they are spelled out.
    pub fn schema(coded: &Schema) -> SchemaRef {
        let fields = coded.fields().iter().map(|field| {
            match CODED.iter().position(|name| name == field.name()) {
                Some(column) => Field::new(SPELLED[column], DataType::Utf8, true).into(),
                None => field.clone(),
            }
        });
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    pub fn spell(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let [Some(builds), Some(indices), Some(arguments)] =
            CODED.map(|name| batch.column_by_name(name))
        else {
            bail!("--elf needs the columns build, index and arguments");
        };
        let (builds, indices, arguments) = (
            builds.as_primitive::<UInt64Type>(),
            indices.as_primitive::<UInt16Type>(),
            arguments.as_binary::<i32>(),
        );
        let rows: Vec<_> = (0..batch.num_rows())
            .map(|row| self.spell_one(builds.value(row), indices.value(row), arguments.value(row)))
            .collect();
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(
            |(field, array)| match CODED.iter().position(|name| name == field.name()) {
                Some(column) => {
                    Arc::new(rows.iter().map(|row| row[column].as_deref()).collect::<StringArray>())
                        as ArrayRef
                }
                None => array.clone(),
            },
        );
        Ok(RecordBatch::try_new(Self::schema(&batch.schema()), columns.collect())?)
    }

    fn spell_one(&self, build: u64, index: u16, arguments: &[u8]) -> [Option<String>; 3] {
        let Some((table, locations)) = self.0.get(&build) else {
            return [None, Some(format!("<message {index} of build {build:016x}>")), None];
        };
        match table.decode(&[&index.to_le_bytes(), arguments].concat()) {
            Ok((frame, _)) => [
                frame.level().map(|level| level.as_str().to_uppercase()),
                Some(frame.display_message().to_string()),
                locations
                    .get(&frame.index())
                    .map(|place| format!("{}:{}", place.module, place.line)),
            ],
            Err(error) => {
                [None, Some(format!("<message {index} cannot be decoded: {error}>")), None]
            }
        }
    }
}
