//! Schemas as owned trees, which are easier to build, match and change than their bytes.

use std::collections::HashSet;
use std::fmt;

use siltlog_core::schema::{Attributes, Node, Schema, Shape};

use crate::{Error, Result};

/// A field and its children. A whole schema is a struct with no name.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// The field's name.
    pub name: String,
    /// What it holds.
    pub shape: Shape,
    /// Whether it may be null.
    pub optional: bool,
    /// What else it says.
    pub attributes: Attributes<String>,
    /// A struct's fields, an enum's variants, or the element of an array or list.
    pub children: Vec<Tree>,
}

impl Tree {
    /// A required field with no attributes and no children yet.
    pub fn new(name: impl Into<String>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            shape,
            optional: false,
            attributes: Attributes::NONE,
            children: Vec::new(),
        }
    }

    /// A struct of these fields.
    pub fn structure(name: impl Into<String>, children: Vec<Self>) -> Self {
        let shape = Shape::Struct(children.len());
        Self { children, ..Self::new(name, shape) }
    }

    /// The tree of a schema.
    pub fn of(schema: Schema) -> Self {
        Self::take(&mut schema.nodes())
    }

    fn take<'a>(nodes: &mut impl Iterator<Item = Node<'a>>) -> Self {
        let Node { name, shape, optional, attributes } =
            nodes.next().expect("a checked schema has every child");
        let children = (0..shape.children()).map(|_| Self::take(nodes)).collect();
        Self {
            name: name.into(),
            shape,
            optional,
            attributes: attributes.map(|&text| text.into()),
            children,
        }
    }

    /// The bytes of the schema, for [`Schema::parse`].
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes)?;
        Schema::parse(&bytes)?;
        Ok(bytes)
    }

    fn write(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let node = Node {
            name: &self.name,
            shape: self.shape,
            optional: self.optional,
            attributes: self.attributes.map(String::as_str),
        };
        let start = bytes.len();
        bytes.resize(start + node.encoded_len(), 0);
        node.encode(&mut bytes[start..]).expect("the node was measured");
        let mut names = HashSet::new();
        self.children.iter().try_for_each(|child| match names.insert(&child.name) {
            true => child.write(bytes),
            false => Err(Error::DuplicateField(child.name.clone())),
        })
    }

    /// The number of leaf columns under this field.
    pub fn columns(&self) -> usize {
        let below: usize = self.children.iter().map(Self::columns).sum();
        match self.shape {
            Shape::Leaf(_) | Shape::Enum(_) | Shape::Blob => 1,
            Shape::Array(len) => below * len,
            Shape::Struct(_) | Shape::List | Shape::Variant => below,
        }
    }

    /// Each child with its first column, counted from this field's first. An array's element comes
    /// once for each index, and variants not at all.
    pub fn placed_children(&self) -> impl Iterator<Item = (usize, &Self)> {
        let copies = match self.shape {
            Shape::Array(len) => len,
            Shape::Enum(_) => 0,
            _ => 1,
        };
        let children =
            self.children.iter().flat_map(move |child| std::iter::repeat_n(child, copies));
        children
            .scan(0, |next, child| Some((std::mem::replace(next, *next + child.columns()), child)))
    }

    /// The name of each leaf column, such as `accel[2]` or `fix.satellites[].id`.
    pub fn column_names(&self) -> Vec<String> {
        self.leaves().into_iter().map(|leaf| leaf.0).collect()
    }

    /// The name of each leaf column, and whether it is of blobs.
    pub(crate) fn leaves(&self) -> Vec<(String, bool)> {
        let mut leaves = Vec::new();
        self.list_leaves(String::new(), &mut leaves);
        leaves
    }

    fn list_leaves(&self, path: String, leaves: &mut Vec<(String, bool)>) {
        for (index, (_, child)) in self.placed_children().enumerate() {
            let path = match self.shape {
                Shape::Array(_) => format!("{path}[{index}]"),
                Shape::List => format!("{path}[]"),
                _ if path.is_empty() => child.name.clone(),
                _ => format!("{path}.{}", child.name),
            };
            child.list_leaves(path, leaves);
        }
        if self.shape.stored_as().is_some() {
            leaves.push((path, self.shape == Shape::Blob));
        }
    }

    /// Whether the record has a field of this name that an index can have as its key.
    pub(crate) fn has_key(&self, name: &str) -> bool {
        self.children
            .iter()
            .any(|field| field.name == name && matches!(field.shape, Shape::Leaf(_)))
    }

    /// The record's own field that dates its rows.
    pub fn time_field(&self) -> Option<&Self> {
        self.children
            .iter()
            .find(|field| field.attributes.time.is_some() && matches!(field.shape, Shape::Leaf(_)))
    }
}

/// The field's type, such as `[i16; 3]`, `[{id: u8}]` for a list of structs, or `f32?`.
impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.shape, &self.children[..]) {
            (Shape::Leaf(ty), _) => out.write_str(ty.name())?,
            (Shape::Blob, _) => out.write_str("blob")?,
            (Shape::Enum(_), variants) => write!(
                out,
                "enum({})",
                variants.iter().map(|variant| variant.name.as_str()).collect::<Vec<_>>().join(", ")
            )?,
            (Shape::Array(len), [element]) => write!(out, "[{element}; {len}]")?,
            (Shape::List, [element]) => write!(out, "[{element}]")?,
            (_, fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}: {field}", field.name)).collect();
                write!(out, "{{{}}}", fields.join(", "))?;
            }
        }
        out.write_str(if self.optional { "?" } else { "" })
    }
}
