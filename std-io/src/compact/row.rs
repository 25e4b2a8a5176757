//! A decoded row, as one that can be pushed.

use siltlog_core::Blob;
use siltlog_core::record::{Leaves, Place, Shred, Value};
use siltlog_core::schema::LeafType;

use super::edit::Edited;
use crate::read::{Entries, Values};

pub struct StoredRow<'a> {
    pub edited: &'a Edited,
    /// At the row's first entries.
    pub cursors: &'a [Entries<'a>],
    /// Its blobs as they were written anew, in the order of their columns.
    pub blobs: &'a [Blob],
    pub number: u64,
}

impl Shred for StoredRow<'_> {
    fn shred(&self, mut row: Place, leaves: &mut impl Leaves) {
        let (mut blobs, mut blob_columns) =
            (self.blobs.iter(), self.edited.blobs.iter().map(|blob| blob.0).peekable());
        for (column, mut cursor) in self.cursors.iter().copied().enumerate() {
            let (mut at, data, is_blob) =
                (row.advance(1), cursor.data, blob_columns.next_if_eq(&column).is_some());
            for (levels, value) in cursor.row() {
                (at.repetition, at.definition) = levels;
                match (value, &data.values, data.column.ty) {
                    (None, ..) => leaves.absent(at, 1),
                    _ if is_blob => {
                        blobs.next().into_iter().for_each(|&blob| leaves.blob(at, blob))
                    }
                    (Some(value), Values::Strings(strings), ty) => {
                        let bytes = strings.get(value).unwrap_or_default();
                        // Text that is not UTF-8 does not match its column, and so is refused.
                        match str::from_utf8(bytes).ok().filter(|_| ty == LeafType::Text) {
                            Some(text) => leaves.text(at, text),
                            None => leaves.bytes(at, bytes),
                        }
                    }
                    (Some(value), values, LeafType::Number(ty)) => {
                        Value::from_bits(ty, values.bits(value).unwrap_or_default())
                            .shred(at, leaves)
                    }
                    _ => {}
                }
            }
        }
        leaves.absent(row.advance(self.edited.added), self.edited.added);
        leaves.number(row, self.number);
    }
}
