//! A scan as Arrow record batches.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, RecordBatch, RecordBatchOptions, TimestampNanosecondArray, UInt32Array, UInt64Array,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};

use super::blocks::{Blocks, Decoded, Segment};
use super::clock::{Anchors, TimeColumn};
use super::pieces::Cursor;
use super::{RowRange, Scan};
use crate::arrow::{Adapter, Stop, assemble_fields, log_metadata, to_field};
use crate::merge::{Merged, merge};
use crate::{Error, Result};

/// The column of each row's time in UTC, which is null where its clock has no anchor.
pub const UTC: &str = "_utc";
/// The column of the boot that wrote each row.
pub const BOOT: &str = "_boot";
/// The column of each row's number in its boot.
pub const ROW: &str = "_row";

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Field(usize),
    Utc,
    Boot,
    Row,
}

/// Decoded rows, as they are stored, on their way out.
struct Pending {
    decoded: Decoded,
    /// For each output, the array to make it of, if this version has one.
    arrays: Vec<Option<ArrayRef>>,
    /// The rows still to go, the last first. Blobs can make one batch into several.
    ranges: Vec<Range<usize>>,
}

/// The record batches of a scan, in the order of the rows.
pub struct Batches {
    blocks: Blocks,
    schema: SchemaRef,
    merged: Merged,
    outputs: Vec<Output>,
    /// If UTC is wanted: the anchors, and each version's time columns.
    clocks: Option<(Anchors, Vec<Vec<TimeColumn>>)>,
    pending: Option<Pending>,
}

impl Batches {
    pub(super) fn new(scan: Scan) -> Result<Self> {
        let versions = &scan.stream().versions;
        let chosen = scan.columns.as_ref().map(|columns| {
            columns.iter().chain(&scan.leading).map(String::as_str).collect::<HashSet<_>>()
        });
        let merged = merge(versions, &scan.edits, |name| {
            chosen.as_ref().is_none_or(|chosen| chosen.contains(name))
        })?;
        let outputs = outputs(&scan, &merged)?;
        let fields = outputs.iter().map(|output| match *output {
            Output::Field(index) => to_field(&merged.tree.children[index]),
            Output::Utc => {
                Field::new(UTC, DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())), true)
            }
            Output::Boot => Field::new(BOOT, DataType::UInt32, false),
            Output::Row => Field::new(ROW, DataType::UInt64, false),
        });
        let schema = Schema::new_with_metadata(
            fields.collect::<Vec<_>>(),
            log_metadata(&scan.stream().name, &scan.catalog.logs),
        );

        let mut wanted = merged.wanted_columns(versions);
        let mut clocks = None;
        if outputs.contains(&Output::Utc) {
            let times: Vec<_> = versions.iter().map(TimeColumn::of_rows).collect();
            wanted
                .iter_mut()
                .zip(&times)
                .for_each(|(wanted, time)| time.iter().for_each(|time| wanted[time.column] = true));
            clocks = Some((Anchors::load(&scan)?, times));
        }
        let blocks = Blocks::new(scan, wanted, merged.has_blobs)?;
        Ok(Self { blocks, schema: Arc::new(schema), merged, outputs, clocks, pending: None })
    }

    /// The schema of every batch. The log's metadata and the fields' attributes are in its metadata.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The rows left out so far because a blob or a page of theirs turned out to be damaged.
    pub fn skipped(&self) -> &[RowRange] {
        self.blocks.skipped()
    }

    fn assemble(&mut self, mut decoded: Decoded) -> Result<Pending> {
        let mut dates = self
            .clocks
            .as_mut()
            .map(|(anchors, times)| anchors.date(&times[decoded.version], &decoded));
        let tree = &self.blocks.scan().stream().versions[decoded.version];
        let mut fields =
            assemble_fields(tree, &self.merged.steps[decoded.version], &mut decoded.columns)?;
        let arrays = self.outputs.iter().map(|output| match *output {
            Output::Field(index) => fields[index].take(),
            Output::Utc => {
                Some(Arc::new(TimestampNanosecondArray::from(dates.take()?).with_timezone("UTC"))
                    as _)
            }
            Output::Boot => Some(Arc::new(UInt32Array::from_iter_values(
                decoded.row_keys().map(|(session, _)| session.boot),
            )) as _),
            Output::Row => Some(Arc::new(UInt64Array::from_iter_values(
                decoded.row_keys().map(|(_, row)| row),
            )) as _),
        });
        Ok(Pending {
            arrays: arrays.collect(),
            ranges: std::iter::once(0..decoded.rows).collect(),
            decoded,
        })
    }

    /// The next batch that `pending` gives, if any.
    fn emit(
        &mut self,
        Pending { decoded, arrays, ranges }: &mut Pending,
    ) -> Result<Option<RecordBatch>> {
        while let Some(rows) = ranges.pop() {
            let (pieces, session) =
                (self.blocks.pieces().expect("rows came from a file"), decoded.segments[0].session);
            let mut read = |blob: siltlog_core::Blob, out: &mut Vec<u8>| {
                pieces.read(Cursor::new(session, blob.number, blob.len as usize), out)
            };
            let mut adapter = Adapter::new(&mut read, rows.len() > 1);
            let columns = self.outputs.iter().zip(&*arrays).zip(self.schema.fields()).map(
                |((output, array), field)| {
                    let array = array.as_ref().map(|array| array.slice(rows.start, rows.len()));
                    match (*output, array) {
                        (Output::Field(index), Some(array)) => adapter.adapt(
                            array,
                            &self.merged.steps[decoded.version][index].1,
                            field,
                        ),
                        (_, array) => array.map_or_else(|| adapter.nulls(field, rows.len()), Ok),
                    }
                },
            );
            match columns.collect() {
                Ok(columns) => {
                    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
                    return Ok(Some(RecordBatch::try_new_with_options(
                        self.schema(),
                        columns,
                        &options,
                    )?));
                }
                Err(Stop::Failed(cause))
                    if rows.len() == 1 || !matches!(cause, Error::LostPiece { .. }) =>
                {
                    let (session, row) =
                        decoded.row_keys().nth(rows.start).expect("the row was decoded");
                    self.blocks.skip(Segment { session, rows: row..row + 1 }, cause)?;
                }
                // Halving finds both the rows that fit in memory together and those that are whole.
                Err(_) => ranges.extend([
                    rows.start + rows.len() / 2..rows.end,
                    rows.start..rows.start + rows.len() / 2,
                ]),
            }
        }
        Ok(None)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let mut pending = match self.pending.take() {
                Some(pending) => pending,
                None => {
                    let Some(decoded) = self.blocks.next()? else { return Ok(None) };
                    let file = decoded.file;
                    self.assemble(decoded).map_err(|error| self.blocks.fail(file, error))?
                }
            };
            if let Some(batch) = self
                .emit(&mut pending)
                .map_err(|error| self.blocks.fail(pending.decoded.file, error))?
            {
                self.pending = Some(pending).filter(|pending| !pending.ranges.is_empty());
                return Ok(Some(batch));
            }
        }
    }
}

/// The columns that a scan asks for. A field of the stream hides a column of the same name.
fn outputs(scan: &Scan, merged: &Merged) -> Result<Vec<Output>> {
    let fields = &merged.tree.children;
    let by_name: std::collections::HashMap<_, _> = fields
        .iter()
        .enumerate()
        .map(|(index, field)| (field.name.as_str(), Output::Field(index)))
        .collect();
    let find = |name: &String| match (by_name.get(name.as_str()), name.as_str()) {
        (Some(&field), _) => Ok(field),
        (_, UTC) => Ok(Output::Utc),
        (_, BOOT) => Ok(Output::Boot),
        (_, ROW) => Ok(Output::Row),
        _ => Err(Error::NoSuchColumn { name: name.clone(), available: merged.all_names.clone() }),
    };
    let mut seen = HashSet::new();
    if let Some(name) = scan.columns.iter().flatten().find(|name| !seen.insert(*name)) {
        return Err(Error::DuplicateField(name.clone()));
    }
    let chosen: Vec<_> = match &scan.columns {
        Some(columns) => columns.iter().map(find).collect::<Result<_>>()?,
        None => (0..fields.len()).map(Output::Field).collect(),
    };
    let mut outputs = Vec::new();
    for leading in scan.leading.iter().map(find) {
        outputs.extend(
            Some(leading?)
                .filter(|leading| !chosen.contains(leading) && !outputs.contains(leading)),
        );
    }
    outputs.extend(chosen);
    Ok(outputs)
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
