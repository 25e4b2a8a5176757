//! Describing a schema in Rust, at compile time or at run time, without a heap.

use super::{LeafType, Node, Shape, TimeUnit};
use crate::coding::cursor::Sink;

/// A field with its children.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<'a> {
    node: Node<'a>,
    children: &'a [Field<'a>],
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty;)*) => {$(
        $(#[$doc])*
        pub const fn $name(mut self, $name: $type) -> Self {
            self.node.attributes.$name = Some($name);
            self
        }
    )*};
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

    /// One of some [`variant`](Self::variant)s.
    pub const fn enumeration(name: &'a str, variants: &'a [Self]) -> Self {
        Self { node: Node::new(name, Shape::Enum(variants.len())), children: variants }
    }

    /// A name that an enum can have.
    pub const fn variant(name: &'a str) -> Self {
        Self { node: Node::new(name, Shape::Variant), children: &[] }
    }

    /// A large binary value.
    pub const fn blob(name: &'a str) -> Self {
        Self { node: Node::new(name, Shape::Blob), children: &[] }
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

    setters! {
        /// Gives the unit of the value, once scaled.
        unit: &'a str;
        /// Gives what to multiply the stored value by.
        scale: f64;
        /// Makes this the field that dates the row.
        time: TimeUnit;
        /// Names the time field's clock.
        clock: &'a str;
        /// Says that the time field, a `u64`, is given ticks that wrap at this many bits.
        wraps: u8;
        /// Makes this the row's time since 1970, which anchors the clock of its time field.
        utc: TimeUnit;
        /// Gives what earlier schemas called the field.
        former_name: &'a str;
        /// Says what the bytes are.
        type_name: &'a str;
        /// Turns compression on or off.
        compress: bool;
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
            Shape::Leaf(_) | Shape::Enum(_) | Shape::Blob => 1,
            Shape::Array(len) => columns.saturating_mul(len),
            Shape::Struct(_) | Shape::List | Shape::Variant => columns,
        }
    }

    /// Whether every value has one entry in each column, and no strings or blobs. With `nulls`,
    /// optional fields may be among them.
    pub(crate) const fn has_fixed_size(&self, nulls: bool) -> bool {
        let mut children = self.children;
        while let [child, rest @ ..] = children {
            if !child.has_fixed_size(nulls) {
                return false;
            }
            children = rest;
        }
        let shape = !matches!(
            self.node.shape,
            Shape::Leaf(LeafType::Text | LeafType::Bytes) | Shape::List | Shape::Blob
        );
        shape && (nulls || !self.node.optional)
    }

    pub(crate) const fn has_wrapping_clock(&self) -> bool {
        let (mut children, mut wraps) = (self.children, self.node.attributes.wraps.is_some());
        while let [child, rest @ ..] = children {
            (children, wraps) = (rest, wraps || child.has_wrapping_clock());
        }
        wraps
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
