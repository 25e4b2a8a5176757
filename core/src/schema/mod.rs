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

mod attributes;
mod columns;
mod field;
mod node;

pub use attributes::{Attributes, TimeUnit};
pub use columns::{Column, Columns};
pub use field::Field;
pub use node::{LeafType, Node, Shape};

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
    /// A struct has no fields, an array no elements, or an enum no variants.
    #[error("a struct, array or enum is empty")]
    Empty,
    /// The schema has more than [`MAX_COLUMNS`] columns.
    #[error("the schema has more than {MAX_COLUMNS} columns, counting each element of an array")]
    TooWide,
    /// The schema nests past [`MAX_DEPTH`] or [`MAX_LEVEL`].
    #[error(
        "the schema nests more than {MAX_DEPTH} deep, or has more than {MAX_LEVEL} lists and options on one path"
    )]
    TooDeep,
    /// An attribute is on a field that cannot have it.
    #[error(
        "time and utc need a number, a scale must be finite and not zero, and only one u64 time field may wrap, at 1 to 63 bits"
    )]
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
        let mut wrapping = 0;
        while !source.0.is_empty() {
            wrapping += attempt!(Node::parse(&mut source)).attributes.wraps.is_some() as usize;
        }
        if wrapping > 1 {
            return Err(SchemaError::BadAttribute);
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

    /// The column of the record's own field of this name, if that is just one.
    pub fn column_of(&self, name: &str) -> Option<usize> {
        fn columns<'a>(shape: Shape, nodes: &mut impl Iterator<Item = Node<'a>>) -> Option<usize> {
            let below = (0..shape.children())
                .try_fold(0, |sum, _| Some(sum + columns(nodes.next()?.shape, nodes)?))?;
            Some(if shape.stored_as().is_some() {
                1
            } else if let Shape::Array(len) = shape {
                len * below
            } else {
                below
            })
        }
        let (mut nodes, mut column) = (self.nodes().skip(1), 0);
        loop {
            let node = nodes.next()?;
            if node.name == name {
                return node.shape.stored_as().map(|_| column);
            }
            column += columns(node.shape, &mut nodes)?;
        }
    }

    /// A hash of the clock of the time field, and the bits at which that wraps, if it does.
    pub(crate) const fn wrapping_clock(&self) -> Option<(u32, u8)> {
        let mut source = Source(self.0);
        while let Ok(Node { attributes, .. }) = Node::parse(&mut source) {
            if let (Some(bits), Some(unit)) = (attributes.wraps, attributes.time) {
                let mut name =
                    Source(if let Some(name) = attributes.clock { name.as_bytes() } else { &[] });
                let scale = if let Some(scale) = attributes.scale { scale } else { 1.0 }.to_bits();
                let mut hash = u32::from_le_bytes([bits, unit as u8, 0x11, 0x57])
                    ^ (scale ^ scale >> 32) as u32;
                while let Ok(byte) = name.byte() {
                    hash = (hash ^ byte as u32).wrapping_mul(0x0100_0193);
                }
                return Some((hash, bits));
            }
        }
        None
    }

    /// The leaf columns, in the order in which blocks hold them.
    pub const fn columns(&self) -> Columns<'a> {
        Columns::new(self.0)
    }
}
