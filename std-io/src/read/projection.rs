//! The columns that a scan asks for, and making Arrow arrays of them.

use std::collections::{HashMap, HashSet};
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, TimestampNanosecondArray, UInt32Array, UInt64Array};
use arrow_schema::{DataType, Field, Fields, TimeUnit};

use super::clock::{Anchors, TimeColumn};
use super::{Catalog, Decoded, Moments, Scan};
use crate::arrow::{Adapter, Stop, assemble_fields, to_field};
use crate::merge::{Merged, merge};
use crate::{Error, Result};

/// The column of each row's time in UTC, which is null where its clock has no anchor.
pub const UTC: &str = "_utc";
/// The column of the boot that wrote each row.
pub const BOOT: &str = "_boot";
/// The column of each row's number in its boot.
pub const ROW: &str = "_row";
/// The column of the file that each row is read from.
pub const FILE: &str = "_file";
/// The column of the device that wrote each row.
pub const DEVICE: &str = "_device";
/// The column of the generation of each row's log.
pub const GENERATION: &str = "_generation";
/// With a key after it, the column of that value of each row's metadata.
pub const METADATA: &str = "_meta.";

#[derive(Clone, PartialEq)]
pub enum Output {
    Field(usize),
    Utc,
    Row,
    Boot,
    Generation,
    File,
    Device,
    Metadata(String),
    /// The last column of a timed scan.
    Moments,
}

impl Output {
    /// The value of a column of numbers that is the same for all rows of an origin.
    pub fn number(&self, catalog: &Catalog, file: usize, origin: usize) -> Option<u32> {
        let origin = &catalog.files[file].origins[origin];
        if *self == Self::Boot {
            Some(origin.boot)
        } else {
            origin.log.as_ref().map(|log| log.generation)
        }
    }

    /// Likewise for text.
    pub fn text(&self, catalog: &Catalog, file: usize, origin: usize) -> Option<String> {
        let log = catalog.files[file].origins[origin].log.as_ref();
        match self {
            Self::File => {
                catalog.files[file].path.as_ref().map(|path| path.to_string_lossy().into())
            }
            Self::Metadata(key) => {
                log?.metadata.iter().find(|pair| pair.0 == *key).map(|pair| pair.1.clone())
            }
            _ => log.map(|log| log.device_name()),
        }
    }
}

pub struct Projection {
    pub merged: Merged,
    pub outputs: Vec<Output>,
    pub fields: Fields,
    /// For each version, which columns to decode.
    pub wanted: Vec<Vec<bool>>,
    /// If UTC is wanted: the anchors, and each version's time columns.
    pub clocks: Option<(Arc<Anchors>, Vec<Vec<TimeColumn>>)>,
}

impl Projection {
    /// The `leading` columns that are not among the others, and then those or else all fields. A
    /// field of the stream hides a column of the same name.
    pub fn new(
        scan: &Scan,
        columns: Option<&[String]>,
        leading: &[String],
        timed: bool,
    ) -> Result<Self> {
        let (versions, mut seen) = (&scan.stream().versions, HashSet::new());
        if let Some(name) = columns.into_iter().flatten().find(|name| !seen.insert(name.as_str())) {
            return Err(Error::DuplicateField(name.clone()));
        }
        let merged = merge(versions, &scan.edits, |name| {
            columns.is_none() || seen.contains(name) || leading.iter().any(|own| own == name)
        })?;
        let by_name: HashMap<_, _> = merged
            .tree
            .children
            .iter()
            .enumerate()
            .map(|(index, field)| (field.name.as_str(), index))
            .collect();
        let find = |name: &String| {
            let (output, data_type, nullable) =
                match (by_name.get(name.as_str()), name.as_str(), name.strip_prefix(METADATA)) {
                    (Some(&index), ..) => {
                        return Ok((Output::Field(index), to_field(&merged.tree.children[index])));
                    }
                    (_, UTC, _) => (
                        Output::Utc,
                        DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
                        true,
                    ),
                    (_, ROW, _) => (Output::Row, DataType::UInt64, false),
                    (_, BOOT, _) => (Output::Boot, DataType::UInt32, false),
                    (_, GENERATION, _) => (Output::Generation, DataType::UInt32, true),
                    (_, FILE, _) => (Output::File, DataType::Utf8, true),
                    (_, DEVICE, _) => (Output::Device, DataType::Utf8, true),
                    (.., Some(key)) => (Output::Metadata(key.into()), DataType::Utf8, true),
                    _ => {
                        return Err(Error::NoSuchColumn {
                            name: name.clone(),
                            available: merged.all_names.clone(),
                        });
                    }
                };
            Ok((output, Field::new(name, data_type, nullable)))
        };
        let chosen: Vec<_> = match columns {
            Some(columns) => columns.iter().map(find).collect::<Result<_>>()?,
            None => merged
                .tree
                .children
                .iter()
                .enumerate()
                .map(|(index, field)| (Output::Field(index), to_field(field)))
                .collect(),
        };
        let mut all = Vec::<(Output, Field)>::new();
        for leading in leading.iter().map(find) {
            all.extend(
                Some(leading?)
                    .filter(|leading| chosen.iter().chain(&all).all(|own| own.0 != leading.0)),
            );
        }
        let moments = timed.then(|| (Output::Moments, Moments::field()));
        let (outputs, fields): (Vec<_>, Vec<_>) =
            all.into_iter().chain(chosen).chain(moments).unzip();

        let (mut wanted, mut clocks) = (merged.wanted_columns(versions), None);
        if timed || outputs.contains(&Output::Utc) {
            let times: Vec<_> = versions.iter().map(TimeColumn::of_rows).collect();
            wanted
                .iter_mut()
                .zip(&times)
                .for_each(|(wanted, time)| time.iter().for_each(|time| wanted[time.column] = true));
            clocks = Some((Anchors::of(scan)?, times));
        }
        Ok(Self { merged, outputs, fields: fields.into(), wanted, clocks })
    }

    pub fn wants_numbers(&self) -> bool {
        self.outputs.contains(&Output::Row)
    }

    /// For each output, the array to make it of, if the rows' version has one.
    pub fn assemble(
        &self,
        scan: &Scan,
        decoded: &mut Decoded,
        threads: usize,
    ) -> Result<Vec<Option<ArrayRef>>> {
        let catalog = &scan.catalog;
        let dates = self.clocks.as_ref().map(|(anchors, times)| {
            TimestampNanosecondArray::from(anchors.date(catalog, &times[decoded.version], decoded))
                .with_timezone("UTC")
        });
        let mut moments = self
            .clocks
            .as_ref()
            .zip(dates.clone())
            .filter(|_| self.outputs.last() == Some(&Output::Moments))
            .map(|((_, times), dates)| {
                Moments::of(catalog, &times[decoded.version], decoded, dates)
            });
        let mut fields = assemble_fields(
            &scan.stream().versions[decoded.version],
            &self.merged.steps[decoded.version],
            &mut decoded.columns,
            threads,
        )?;
        let arrays = self.outputs.iter().map(|output| -> Option<ArrayRef> {
            Some(match output {
                Output::Field(index) => fields[*index].take()?,
                Output::Utc => Arc::new(dates.clone()?),
                Output::Moments => moments.take()?.into_array(),
                Output::Row => Arc::new(UInt64Array::from_iter_values(
                    decoded.row_keys().map(|key| key.number),
                )),
                Output::Boot | Output::Generation => Arc::new(
                    decoded
                        .origins(catalog)
                        .flat_map(|(origin, rows)| {
                            repeat_n(output.number(catalog, decoded.file, origin), rows)
                        })
                        .collect::<UInt32Array>(),
                ),
                Output::File | Output::Device | Output::Metadata(_) => {
                    let texts: Vec<_> = decoded
                        .origins(catalog)
                        .map(|(origin, rows)| (output.text(catalog, decoded.file, origin), rows))
                        .collect();
                    Arc::new(
                        texts
                            .iter()
                            .flat_map(|(text, rows)| repeat_n(text.as_deref(), *rows))
                            .collect::<StringArray>(),
                    )
                }
            })
        });
        Ok(arrays.collect())
    }

    /// The outputs, from so many rows of such arrays.
    pub fn adapt(
        &self,
        adapter: &mut Adapter,
        version: usize,
        arrays: impl Iterator<Item = Option<ArrayRef>>,
        rows: usize,
    ) -> Result<Vec<ArrayRef>, Stop> {
        let columns = self.outputs.iter().zip(arrays).zip(&self.fields).map(
            |((output, array), field)| match (output, array) {
                (Output::Field(index), Some(array)) => {
                    adapter.adapt(array, &self.merged.steps[version][*index].1, field)
                }
                (_, array) => array.map_or_else(|| adapter.nulls(field, rows), Ok),
            },
        );
        columns.collect()
    }
}
