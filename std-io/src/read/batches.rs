//! A scan as Arrow record batches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};

use super::Scan;
use super::blocks::{Blocks, Decoded};
use crate::arrow::{assemble, to_field};
use crate::{Error, Result};

/// The record batches of a scan, in the order of the rows.
pub struct Batches {
    blocks: Blocks,
    schema: SchemaRef,
    /// The index and first column of each top-level field that is read.
    fields: Vec<(usize, usize)>,
}

impl Batches {
    pub(super) fn new(scan: Scan) -> Result<Self> {
        let tree = &scan.stream().schema;
        let all: Vec<_> = tree.placed_children().map(|(column, _)| column).enumerate().collect();
        let names = || tree.children.iter().map(|field| &field.name);
        let find = |name: &String| match names().position(|other| other == name) {
            Some(index) => Ok(all[index]),
            None => Err(Error::NoSuchColumn {
                name: name.clone(),
                available: names().cloned().collect(),
            }),
        };
        let fields = match &scan.columns {
            Some(columns) => columns.iter().map(find).collect::<Result<_>>()?,
            None => all,
        };

        let mut wanted = vec![false; scan.stream().columns.len()];
        for &(index, column) in &fields {
            let field = &tree.children[index];
            if wanted[column] {
                return Err(Error::DuplicateField(field.name.clone()));
            }
            wanted[column..][..field.columns()].fill(true);
        }
        let schema = Schema::new(
            fields.iter().map(|&(index, _)| to_field(&tree.children[index])).collect::<Vec<_>>(),
        );
        Ok(Self { schema: Arc::new(schema), fields, blocks: Blocks::new(scan, wanted)? })
    }

    /// The schema of every batch. A field's unit, scale and time unit are in its metadata.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn batch(&self, Decoded { rows, mut columns }: Decoded) -> Result<RecordBatch> {
        let tree = &self.blocks.scan.stream().schema;
        let arrays =
            self.fields.iter().zip(self.schema.fields()).map(|(&(index, column), field)| {
                assemble(&tree.children[index], field.data_type(), &mut columns[column..])
            });
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            self.schema(),
            arrays.collect::<Result<_, _>>()?,
            &options,
        )?)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.blocks.next().transpose().map(|decoded| self.batch(decoded?))
    }
}
