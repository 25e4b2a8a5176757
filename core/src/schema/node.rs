//! One node of a schema's tree, and its bytes.

use super::{Attributes, SchemaError};
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source, attempt};
use crate::coding::numeric::NumberType;
use crate::limits::MAX_COLUMNS;

const TEXT: u8 = 11;
const BYTES: u8 = 12;
const STRUCT: u8 = 13;
const ARRAY: u8 = 14;
const LIST: u8 = 15;
const ENUM: u8 = 16;
const VARIANT: u8 = 17;
const BLOB: u8 = 18;
const SHAPE_BITS: u8 = 0x1f;
/// Strings or bytes that are not to be compressed, here or in the fields within.
const UNCOMPRESSED: u8 = 0x20;
const OPTIONAL: u8 = 0x40;
const ATTRIBUTES: u8 = 0x80;

/// The type of a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum LeafType {
    /// A bool, integer or float.
    Number(NumberType),
    /// UTF-8.
    Text,
    /// Any bytes.
    Bytes,
}

impl LeafType {
    /// The name of the type in schema files and messages.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Number(number) => number.name(),
            Self::Text => "string",
            Self::Bytes => "bytes",
        }
    }

    /// The type that has this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        (0..=BYTES).filter_map(Self::from_code).find(|ty| ty.name() == name)
    }

    #[inline]
    pub(crate) const fn code(self) -> u8 {
        match self {
            Self::Number(number) => number as u8,
            Self::Text => TEXT,
            Self::Bytes => BYTES,
        }
    }

    #[inline]
    pub(crate) const fn from_code(code: u8) -> Option<Self> {
        match code {
            ..TEXT => Some(Self::Number(NumberType::ALL[code as usize])),
            TEXT => Some(Self::Text),
            BYTES => Some(Self::Bytes),
            _ => None,
        }
    }
}

/// What a node is, and so how many children follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A value; no children.
    Leaf(LeafType),
    /// This many named fields, each a child.
    Struct(usize),
    /// This many elements like the one child. Each element has its own columns.
    Array(usize),
    /// Any number of elements like the one child.
    List,
    /// One of this many variants, each a child. Its column holds the index.
    Enum(usize),
    /// A name that an enum can have; no children, and no column.
    Variant,
    /// A large binary value. Its column holds a [`Blob`](crate::record::Blob).
    Blob,
}

impl Shape {
    /// The type of the column, if the node is one.
    pub const fn stored_as(self) -> Option<LeafType> {
        match self {
            Self::Leaf(ty) => Some(ty),
            Self::Enum(..=256) => Some(LeafType::Number(NumberType::U8)),
            Self::Enum(_) => Some(LeafType::Number(NumberType::U16)),
            Self::Blob => Some(LeafType::Number(NumberType::U64)),
            _ => None,
        }
    }

    /// The number of children that follow the node.
    pub const fn children(self) -> usize {
        match self {
            Self::Leaf(_) | Self::Variant | Self::Blob => 0,
            Self::Struct(children) | Self::Enum(children) => children,
            Self::Array(_) | Self::List => 1,
        }
    }
}

/// A field without its children.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node<'a> {
    /// Empty for the record itself and for the element of an array or list.
    pub name: &'a str,
    /// What the field holds.
    pub shape: Shape,
    /// Whether it may be null.
    pub optional: bool,
    /// What else it says.
    pub attributes: Attributes<&'a str>,
}

/// A node with its name and attributes left unread, which is all that a writer needs.
pub(super) struct Outline<'a> {
    pub shape: Shape,
    pub optional: bool,
    pub uncompressed: bool,
    name: &'a [u8],
    attributes: &'a [u8],
}

impl<'a> Outline<'a> {
    pub const fn parse(source: &mut Source<'a>) -> Result<Self, SchemaError> {
        let tag = attempt!(source.byte(), SchemaError::Malformed);
        let name = attempt!(source.counted(), SchemaError::Malformed);
        let shape = match tag & SHAPE_BITS {
            code @ (STRUCT | ARRAY | ENUM) => {
                match attempt!(source.wide_vint(), SchemaError::Malformed) {
                    0 => return Err(SchemaError::Empty),
                    len if len > MAX_COLUMNS as u64 => return Err(SchemaError::TooWide),
                    len if code == STRUCT => Shape::Struct(len as usize),
                    len if code == ENUM => Shape::Enum(len as usize),
                    len => Shape::Array(len as usize),
                }
            }
            LIST => Shape::List,
            VARIANT => Shape::Variant,
            BLOB => Shape::Blob,
            code => match LeafType::from_code(code) {
                Some(ty) => Shape::Leaf(ty),
                None => return Err(SchemaError::Unknown(code)),
            },
        };
        let attributes = if tag & ATTRIBUTES == 0 {
            &[]
        } else {
            attempt!(source.counted(), SchemaError::Malformed)
        };
        Ok(Self {
            shape,
            optional: tag & OPTIONAL != 0,
            uncompressed: tag & UNCOMPRESSED != 0,
            name,
            attributes,
        })
    }
}

impl<'a> Node<'a> {
    /// A required field with no attributes.
    pub const fn new(name: &'a str, shape: Shape) -> Self {
        Self { name, shape, optional: false, attributes: Attributes::NONE }
    }

    /// The bytes that [`encode`](Self::encode) writes.
    pub const fn encoded_len(&self) -> usize {
        let mut sink = Sink::new(&mut []);
        self.write(&mut sink);
        sink.len
    }

    /// Writes the node and returns its length. A schema is its nodes, each before its children.
    pub const fn encode(&self, out: &mut [u8]) -> Result<usize, Error> {
        let mut sink = Sink::new(out);
        self.write(&mut sink);
        sink.finish()
    }

    pub(super) const fn write(&self, sink: &mut Sink) {
        let mut attributes = Sink::new(&mut []);
        self.attributes.write(&mut attributes);
        let code = match self.shape {
            Shape::Leaf(ty) => ty.code(),
            Shape::Struct(_) => STRUCT,
            Shape::Array(_) => ARRAY,
            Shape::List => LIST,
            Shape::Enum(_) => ENUM,
            Shape::Variant => VARIANT,
            Shape::Blob => BLOB,
        };
        let uncompressed = matches!(self.attributes.compress, Some(false));
        sink.byte(
            code | (UNCOMPRESSED * uncompressed as u8)
                | (OPTIONAL * self.optional as u8)
                | (ATTRIBUTES * (attributes.len > 0) as u8),
        );
        sink.counted(self.name.as_bytes());
        if let Shape::Struct(len) | Shape::Array(len) | Shape::Enum(len) = self.shape {
            sink.vint(len as u64);
        }
        if attributes.len > 0 {
            sink.vint(attributes.len as u64);
            self.attributes.write(sink);
        }
    }

    pub(super) const fn parse(source: &mut Source<'a>) -> Result<Self, SchemaError> {
        let Outline { shape, optional, uncompressed, name, attributes } =
            attempt!(Outline::parse(source));
        let name = attempt!(str::from_utf8(name), SchemaError::Malformed);
        let mut attributes = attempt!(Attributes::parse(attributes));
        if uncompressed {
            attributes.compress = Some(false);
        }

        let Attributes { time, utc, wraps, scale, .. } = attributes;
        let is_number =
            matches!(shape, Shape::Leaf(LeafType::Number(ty)) if !matches!(ty, NumberType::Bool));
        let is_wide = matches!(shape, Shape::Leaf(LeafType::Number(NumberType::U64)));
        let valid = (is_number || time.is_none() && utc.is_none())
            && (wraps.is_none() || matches!(wraps, Some(1..64)) && is_wide && time.is_some())
            && !matches!(scale, Some(scale) if !scale.is_finite() || scale == 0.0);
        if valid {
            Ok(Self { name, shape, optional, attributes })
        } else {
            Err(SchemaError::BadAttribute)
        }
    }
}
