//! The messages of `defmt`, spelled out with the ELF of the firmware that logged them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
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

pub fn is_of_messages(schema: &Tree) -> bool {
    *schema == Tree::of(Message::SCHEMA)
}

pub fn has_messages(stream: &StreamInfo) -> bool {
    matches!(&stream.versions[..], [schema] if is_of_messages(schema))
}

/// Reads an ELF, if `check` takes its build.
fn read_elf(path: &Path, check: impl Fn(u64) -> Result<()>) -> Result<(u64, (Table, Locations))> {
    let name = path.display();
    let elf = std::fs::read(&crate::input::Local::of(path)?.path)
        .with_context(|| format!("cannot open {name}"))?;
    let id = object::File::parse(&*elf)
        .and_then(|file| file.build_id())
        .with_context(|| format!("{name} is not an ELF file"))?;
    let build = Message::build_of(id.with_context(|| {
        format!("{name} has no build ID, so it is not the firmware that wrote the log")
    })?);
    check(build)?;
    let table = Table::parse(&elf)?
        .with_context(|| format!("{name} has no defmt table: it may have been stripped"))?;
    // Locations come from debug information, which an ELF need not have.
    let locations = table.get_locations(&elf).unwrap_or_default();
    Ok((build, (table, locations)))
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

        let read = |path: &PathBuf| {
            read_elf(path, |build| {
                ensure!(
                    logged.is_empty() || logged.contains(&build),
                    "{} is of another build: its ID starts with {build:016x}, and the log's messages are of {}",
                    path.display(),
                    list(&mut logged.iter())
                );
                Ok(())
            })
        };
        let builds = paths.iter().map(read).collect::<Result<BTreeMap<_, _>>>()?;
        let unknown = list(&mut logged.iter().filter(|build| !builds.contains_key(build)));
        if !unknown.is_empty() {
            terminal::note(format_args!(
                "some messages are not spelled out: add --elf for the build {unknown}"
            ));
        }
        Ok(Self(builds))
    }

    /// Reads the ELFs, for messages that have yet to come.
    pub fn load_unchecked(paths: &[PathBuf]) -> Result<Self> {
        paths.iter().map(|path| read_elf(path, |_| Ok(()))).collect::<Result<_>>().map(Self)
    }

    /// A build that logged some of these messages, and whose ELF was not given.
    pub fn missing_build(&self, batch: &RecordBatch) -> Option<u64> {
        let builds = batch.column_by_name("build")?.as_primitive_opt::<UInt64Type>()?;
        builds.values().iter().copied().find(|build| !self.0.contains_key(build))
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
