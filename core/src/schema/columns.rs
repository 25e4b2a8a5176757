//! Flattening a schema's tree to its leaf columns.

use super::node::Outline;
use super::{LeafType, SchemaError, Shape};
use crate::coding::cursor::{Source, attempt};
use crate::limits::{MAX_DEPTH, MAX_LEVEL};

/// A leaf of a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// The type of its values.
    pub ty: LeafType,
    /// The number of optional fields and lists on the path to it.
    pub max_definition: u8,
    /// The number of lists on the path to it.
    pub max_repetition: u8,
    /// Whether a writer is to compress its strings or bytes.
    pub compress: bool,
}

const UNCOMPRESSED: u8 = 0x80;

/// A struct, array or list whose children are being walked.
#[derive(Clone, Copy, Debug)]
struct Parent {
    /// For an array, how far from the schema's end its element starts; else zero.
    element: u32,
    children_left: u16,
    /// Beside the level, the top bit says that strings are not to be compressed.
    definition: u8,
    repetition: u8,
}

/// The columns of a schema, in order.
#[derive(Clone, Debug)]
pub struct Columns<'a> {
    bytes: &'a [u8],
    unread: Source<'a>,
    parents: [Parent; MAX_DEPTH + 1],
    depth: usize,
}

impl<'a> Columns<'a> {
    pub(super) const fn new(bytes: &'a [u8]) -> Self {
        let top = Parent { element: 0, children_left: 1, definition: 0, repetition: 0 };
        Self { bytes, unread: Source(bytes), parents: [top; _], depth: 0 }
    }

    /// [`Iterator::next`], for `const fn`.
    pub const fn next_column(&mut self) -> Option<Column> {
        match self.try_next() {
            Ok(column) => column,
            Err(_) => None,
        }
    }

    pub(super) const fn try_next(&mut self) -> Result<Option<Column>, SchemaError> {
        while self.depth <= MAX_DEPTH {
            let parent = &mut self.parents[self.depth];
            if parent.children_left == 0 {
                if self.depth == 0 {
                    return if self.unread.0.is_empty() {
                        Ok(None)
                    } else {
                        Err(SchemaError::Malformed)
                    };
                }
                self.depth -= 1;
                continue;
            }
            parent.children_left -= 1;
            if parent.element > 0 {
                self.unread = Source(self.bytes);
                attempt!(
                    self.unread.take(self.bytes.len().wrapping_sub(parent.element as usize)),
                    SchemaError::Malformed
                );
            }

            let node = attempt!(Outline::parse(&mut self.unread));
            let list = matches!(node.shape, Shape::List) as u8;
            let uncompressed =
                parent.definition & UNCOMPRESSED | (UNCOMPRESSED * node.uncompressed as u8);
            let definition = (parent.definition & !UNCOMPRESSED) + node.optional as u8 + list;
            let repetition = parent.repetition + list;
            if definition > MAX_LEVEL {
                break;
            }
            if let Some(ty) = node.shape.stored_as() {
                let mut variants = node.shape.children();
                while variants > 0 {
                    let Shape::Variant = attempt!(Outline::parse(&mut self.unread)).shape else {
                        return Err(SchemaError::Malformed);
                    };
                    variants -= 1;
                }
                return Ok(Some(Column {
                    ty,
                    max_definition: definition,
                    max_repetition: repetition,
                    compress: uncompressed == 0,
                }));
            }
            let (children, element) = match node.shape {
                Shape::Variant => return Err(SchemaError::Malformed),
                Shape::Array(len) => (len, self.unread.0.len() as u32),
                shape => (shape.children(), 0),
            };
            if self.depth >= MAX_DEPTH {
                break;
            }
            self.depth += 1;
            self.parents[self.depth] = Parent {
                element,
                children_left: children as u16,
                definition: definition | uncompressed,
                repetition,
            };
        }
        Err(SchemaError::TooDeep)
    }
}

impl Iterator for Columns<'_> {
    type Item = Column;

    fn next(&mut self) -> Option<Column> {
        self.next_column()
    }
}
