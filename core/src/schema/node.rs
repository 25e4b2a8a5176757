//! One node of a schema's tree, and its bytes.

use super::SchemaError;
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source, attempt};
use crate::coding::numeric::NumberType;
use crate::limits::MAX_COLUMNS;

const TEXT: u8 = 11;
const BYTES: u8 = 12;
const STRUCT: u8 = 13;
const ARRAY: u8 = 14;
const LIST: u8 = 15;
const SHAPE_BITS: u8 = 0x3f;
const OPTIONAL: u8 = 0x40;
const ATTRIBUTES: u8 = 0x80;

// A reader may skip an unknown attribute whose tag is even.
const UNIT: u8 = 2;
const SCALE: u8 = 4;
const TIME: u8 = 6;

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
}

impl Shape {
    /// The number of children that follow the node.
    pub const fn children(self) -> usize {
        match self {
            Self::Leaf(_) => 0,
            Self::Struct(fields) => fields,
            Self::Array(_) | Self::List => 1,
        }
    }
}

/// The tick of a time field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl TimeUnit {
    const ALL: [Self; 4] =
        [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    /// `s`, `ms`, `us` or `ns`.
    pub const fn name(self) -> &'static str {
        ["s", "ms", "us", "ns"][self as usize]
    }

    /// The unit that has this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|unit| unit.name() == name)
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
    /// The unit of the value, once scaled.
    pub unit: Option<&'a str>,
    /// What to multiply the stored value by.
    pub scale: Option<f64>,
    /// Set on the field that dates the row.
    pub time: Option<TimeUnit>,
}

/// A node with its name and attributes left unread, which is all that a writer needs.
pub(super) struct Outline<'a> {
    pub shape: Shape,
    pub optional: bool,
    name: &'a [u8],
    attributes: &'a [u8],
}

impl<'a> Outline<'a> {
    pub const fn parse(source: &mut Source<'a>) -> Result<Self, SchemaError> {
        let tag = attempt!(source.byte(), SchemaError::Malformed);
        let name = attempt!(source.counted(), SchemaError::Malformed);
        let shape = match tag & SHAPE_BITS {
            code @ (STRUCT | ARRAY) => match attempt!(source.wide_vint(), SchemaError::Malformed) {
                0 => return Err(SchemaError::Empty),
                len if len > MAX_COLUMNS as u64 => return Err(SchemaError::TooWide),
                len if code == STRUCT => Shape::Struct(len as usize),
                len => Shape::Array(len as usize),
            },
            LIST => Shape::List,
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
        Ok(Self { shape, optional: tag & OPTIONAL != 0, name, attributes })
    }
}

impl<'a> Node<'a> {
    /// A required field with no attributes.
    pub const fn new(name: &'a str, shape: Shape) -> Self {
        Self { name, shape, optional: false, unit: None, scale: None, time: None }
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
        self.write_attributes(&mut attributes);
        let code = match self.shape {
            Shape::Leaf(ty) => ty.code(),
            Shape::Struct(_) => STRUCT,
            Shape::Array(_) => ARRAY,
            Shape::List => LIST,
        };
        sink.byte(
            code | if self.optional { OPTIONAL } else { 0 }
                | if attributes.len > 0 { ATTRIBUTES } else { 0 },
        );
        sink.counted(self.name.as_bytes());
        if let Shape::Struct(len) | Shape::Array(len) = self.shape {
            sink.vint(len as u64);
        }
        if attributes.len > 0 {
            sink.vint(attributes.len as u64);
            self.write_attributes(sink);
        }
    }

    const fn write_attributes(&self, sink: &mut Sink) {
        if let Some(unit) = self.unit {
            sink.byte(UNIT);
            sink.counted(unit.as_bytes());
        }
        if let Some(scale) = self.scale {
            sink.byte(SCALE);
            sink.counted(&scale.to_le_bytes());
        }
        if let Some(time) = self.time {
            sink.byte(TIME);
            sink.counted(&[time as u8]);
        }
    }

    pub(super) const fn parse(source: &mut Source<'a>) -> Result<Self, SchemaError> {
        let outline = attempt!(Outline::parse(source));
        let name = attempt!(str::from_utf8(outline.name), SchemaError::Malformed);
        let mut node = Self { optional: outline.optional, ..Self::new(name, outline.shape) };
        let mut attributes = Source(outline.attributes);
        while let Ok(tag) = attributes.byte() {
            match (tag, attempt!(attributes.counted(), SchemaError::Malformed)) {
                (UNIT, text) => {
                    node.unit = Some(attempt!(str::from_utf8(text), SchemaError::Malformed))
                }
                (SCALE, &[a, b, c, d, e, f, g, h]) => {
                    node.scale = Some(f64::from_le_bytes([a, b, c, d, e, f, g, h]))
                }
                (TIME, &[unit @ ..4]) => node.time = Some(TimeUnit::ALL[unit as usize]),
                (SCALE | TIME, _) => return Err(SchemaError::Malformed),
                _ if tag & 1 == 1 => return Err(SchemaError::Unknown(tag)),
                _ => {}
            }
        }
        let bad_time = node.time.is_some()
            && !matches!(node.shape, Shape::Leaf(LeafType::Number(ty)) if !matches!(ty, NumberType::Bool));
        let bad_scale = matches!(node.scale, Some(scale) if !scale.is_finite() || scale == 0.0);
        if bad_time || bad_scale { Err(SchemaError::BadAttribute) } else { Ok(node) }
    }
}
