//! Schemas as owned trees, which are easier to build, match and change than their bytes.

use std::collections::HashSet;
use std::fmt;

use siltlog_core::schema::{Node, Schema, Shape, TimeUnit};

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
    /// The unit of the value, once scaled.
    pub unit: Option<String>,
    /// What to multiply the stored value by.
    pub scale: Option<f64>,
    /// Set on the field that dates the row.
    pub time: Option<TimeUnit>,
    /// A struct's fields, or the element of an array or list.
    pub children: Vec<Tree>,
}

impl Tree {
    /// A required field with no attributes and no children yet.
    pub fn new(name: impl Into<String>, shape: Shape) -> Self {
        Self {
            name: name.into(),
            shape,
            optional: false,
            unit: None,
            scale: None,
            time: None,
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
        let Node { name, shape, optional, unit, scale, time } =
            nodes.next().expect("a checked schema has every child");
        let children = (0..shape.children()).map(|_| Self::take(nodes)).collect();
        Self {
            name: name.into(),
            shape,
            optional,
            unit: unit.map(Into::into),
            scale,
            time,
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
        let Self { shape, optional, scale, time, .. } = *self;
        let node =
            Node { name: &self.name, shape, optional, unit: self.unit.as_deref(), scale, time };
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
            Shape::Leaf(_) => 1,
            Shape::Array(len) => below * len,
            Shape::Struct(_) | Shape::List => below,
        }
    }

    /// Each child with its first column, counted from this field's first. An array's element comes
    /// once for each index.
    pub fn placed_children(&self) -> impl Iterator<Item = (usize, &Self)> {
        let copies = if let Shape::Array(len) = self.shape { len } else { 1 };
        let children =
            self.children.iter().flat_map(move |child| std::iter::repeat_n(child, copies));
        children
            .scan(0, |next, child| Some((std::mem::replace(next, *next + child.columns()), child)))
    }

    /// The name of each leaf column, such as `accel[2]` or `fix.satellites[].id`.
    pub fn column_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        self.name_columns(String::new(), &mut names);
        names
    }

    fn name_columns(&self, path: String, names: &mut Vec<String>) {
        for (index, (_, child)) in self.placed_children().enumerate() {
            let path = match self.shape {
                Shape::Array(_) => format!("{path}[{index}]"),
                Shape::List => format!("{path}[]"),
                _ if path.is_empty() => child.name.clone(),
                _ => format!("{path}.{}", child.name),
            };
            child.name_columns(path, names);
        }
        if self.children.is_empty() {
            names.push(path);
        }
    }
}

/// The field's type, such as `[i16; 3]`, `[{id: u8}]` for a list of structs, or `f32?`.
impl fmt::Display for Tree {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.shape, &self.children[..]) {
            (Shape::Leaf(ty), _) => out.write_str(ty.name())?,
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
