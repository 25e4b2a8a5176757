//! What a stream's rows hold: a tree of fields, flattened to leaf columns.
//!
//! A [`Schema`] is the tree's bytes, as a schema frame carries them. `#[derive(Record)]` makes them
//! at compile time; [`Schema::build`] makes them at run time.
//!
//! ```
//! use siltlog_core::schema::{Field, Schema, TimeUnit};
//!
//! let fields = [
//!     Field::of::<u64>("t").time(TimeUnit::Microseconds),
//!     Field::of::<[i16; 3]>("accel").unit("g").scale(0.000122),
//!     Field::of::<f32>("temperature").optional(),
//! ];
//! let mut buffer = [0; 64];
//! let schema = Schema::build(&fields, &mut buffer)?;
//! assert_eq!(schema.columns().count(), 5);
//! # Ok::<(), siltlog_core::schema::SchemaError>(())
//! ```

mod columns;
mod field;
mod node;

pub use columns::{Column, Columns};
pub use field::Field;
pub use node::{LeafType, Node, Shape, TimeUnit};

use crate::coding::cursor::{Sink, Source, attempt};
use crate::limits::{MAX_COLUMNS, MAX_DEPTH, MAX_LEVEL};

/// Why a schema cannot be built or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum SchemaError {
    /// The buffer given to [`Schema::build`] is too short.
    #[error("the schema needs a buffer of {needed} bytes")]
    BufferTooSmall {
        /// The length that would do.
        needed: usize,
    },
    /// The bytes break a rule of the format.
    #[error("the schema's bytes are malformed")]
    Malformed,
    /// The schema was made by a later version.
    #[error("the schema uses type or attribute {0}, which needs a newer siltlog")]
    Unknown(u8),
    /// A struct has no fields, or an array no elements.
    #[error("a struct has no fields, or an array has no elements")]
    Empty,
    /// The schema has more than [`MAX_COLUMNS`] columns.
    #[error("the schema has more than {MAX_COLUMNS} columns, counting each element of an array")]
    TooWide,
    /// The schema nests past [`MAX_DEPTH`] or [`MAX_LEVEL`].
    #[error(
        "the schema nests more than {MAX_DEPTH} deep, or has more than {MAX_LEVEL} lists and options on one path"
    )]
    TooDeep,
    /// Time, scale or unit on a field that cannot have it.
    #[error("a time field must be a number, and a scale must be finite and not zero")]
    BadAttribute,
}

/// A schema that has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schema<'a>(&'a [u8]);

impl<'a> Schema<'a> {
    /// The buffer that [`build`](Self::build) needs.
    pub const fn encoded_len(fields: &[Field]) -> usize {
        let mut sink = Sink::new(&mut []);
        Field::structure("", fields).write(&mut sink);
        sink.len
    }

    /// The schema of rows that have these fields.
    pub const fn build(fields: &[Field], buffer: &'a mut [u8]) -> Result<Self, SchemaError> {
        let mut sink = Sink::new(buffer);
        Field::structure("", fields).write(&mut sink);
        let len = sink.len;
        match buffer.split_at_checked(len) {
            Some((bytes, _)) => Self::parse(bytes),
            None => Err(SchemaError::BufferTooSmall { needed: len }),
        }
    }

    /// Checks the bytes of a schema: its nodes, each before its children.
    pub const fn parse(bytes: &'a [u8]) -> Result<Self, SchemaError> {
        let mut source = Source(bytes);
        let root = attempt!(Node::parse(&mut source));
        if !matches!(root.shape, Shape::Struct(_)) || root.optional {
            return Err(SchemaError::Malformed);
        }
        while !source.0.is_empty() {
            attempt!(Node::parse(&mut source));
        }
        let (mut columns, mut count) = (Self(bytes).columns(), 0);
        while attempt!(columns.try_next()).is_some() {
            count += 1;
            if count > MAX_COLUMNS {
                return Err(SchemaError::TooWide);
            }
        }
        Ok(Self(bytes))
    }

    /// Bytes that [`parse`](Self::parse) has accepted before.
    pub(crate) const fn checked_before(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The bytes that [`parse`](Self::parse) takes.
    pub const fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// Every node, each before its children. The first is the record itself, a struct.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'a>> + Clone + use<'a> {
        let mut source = Source(self.0);
        core::iter::from_fn(move || Node::parse(&mut source).ok())
    }

    /// The leaf columns, in the order in which blocks hold them.
    pub const fn columns(&self) -> Columns<'a> {
        Columns::new(self.0)
    }
}
