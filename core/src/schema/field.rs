//! Describing a schema in Rust, at compile time or at run time, without a heap.

use super::{LeafType, Node, Shape, TimeUnit};
use crate::coding::cursor::Sink;

/// A field with its children.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<'a> {
    node: Node<'a>,
    children: &'a [Field<'a>],
}

impl<'a> Field<'a> {
    /// A number, a string or bytes.
    pub const fn leaf(name: &'a str, ty: LeafType) -> Self {
        Self { node: Node::new(name, Shape::Leaf(ty)), children: &[] }
    }

    /// Named fields.
    pub const fn structure(name: &'a str, fields: &'a [Self]) -> Self {
        Self { node: Node::new(name, Shape::Struct(fields.len())), children: fields }
    }

    /// A fixed number of elements.
    pub const fn array(name: &'a str, element: &'a Self, len: usize) -> Self {
        Self { node: Node::new(name, Shape::Array(len)), children: core::slice::from_ref(element) }
    }

    /// Any number of elements.
    pub const fn list(name: &'a str, element: &'a Self) -> Self {
        Self { node: Node::new(name, Shape::List), children: core::slice::from_ref(element) }
    }

    /// The same field under another name.
    pub const fn named(mut self, name: &'a str) -> Self {
        self.node.name = name;
        self
    }

    /// Lets the field be null.
    pub const fn optional(mut self) -> Self {
        self.node.optional = true;
        self
    }

    /// Gives the unit of the value, once scaled.
    pub const fn unit(mut self, unit: &'a str) -> Self {
        self.node.unit = Some(unit);
        self
    }

    /// Gives what to multiply the stored value by.
    pub const fn scale(mut self, scale: f64) -> Self {
        self.node.scale = Some(scale);
        self
    }

    /// Makes this the field that dates the row.
    pub const fn time(mut self, unit: TimeUnit) -> Self {
        self.node.time = Some(unit);
        self
    }

    /// The field without its children.
    pub const fn node(&self) -> Node<'a> {
        self.node
    }

    /// A struct's fields, or the element of an array or list.
    pub const fn children(&self) -> &'a [Self] {
        self.children
    }

    /// The number of leaf columns under this field.
    pub const fn columns(&self) -> usize {
        let (mut children, mut columns) = (self.children, 0);
        while let [child, rest @ ..] = children {
            columns += child.columns();
            children = rest;
        }
        match self.node.shape {
            Shape::Leaf(_) => 1,
            Shape::Array(len) => columns.saturating_mul(len),
            Shape::Struct(_) | Shape::List => columns,
        }
    }

    /// Whether every value has one entry in each column, and no strings. With `nulls`, optional
    /// fields may be among them.
    pub(crate) const fn has_fixed_size(&self, nulls: bool) -> bool {
        let mut children = self.children;
        while let [child, rest @ ..] = children {
            if !child.has_fixed_size(nulls) {
                return false;
            }
            children = rest;
        }
        let shape = matches!(
            self.node.shape,
            Shape::Leaf(LeafType::Number(_)) | Shape::Struct(_) | Shape::Array(_)
        );
        shape && (nulls || !self.node.optional)
    }

    pub(super) const fn write(&self, sink: &mut Sink) {
        self.node.write(sink);
        let mut children = self.children;
        while let [child, rest @ ..] = children {
            child.write(sink);
            children = rest;
        }
    }
}
