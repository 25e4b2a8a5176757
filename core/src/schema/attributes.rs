//! What a field says about its values, beside their type.

use super::SchemaError;
use crate::coding::cursor::{Sink, Source, attempt};

// A reader may skip an unknown attribute whose tag is even.
const UNIT: u8 = 2;
const SCALE: u8 = 4;
const TIME: u8 = 6;
const CLOCK: u8 = 8;
const WRAPS: u8 = 10;
const UTC: u8 = 12;
const FORMER_NAME: u8 = 14;
const TYPE_NAME: u8 = 16;
const COMPRESSED: u8 = 18;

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

    /// The nanoseconds in one.
    pub const fn nanoseconds(self) -> u32 {
        [1_000_000_000, 1_000_000, 1_000, 1][self as usize]
    }
}

/// The attributes of a field, with text of the type `S`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attributes<S> {
    /// The unit of the value, once scaled.
    pub unit: Option<S>,
    /// What to multiply the stored value by.
    pub scale: Option<f64>,
    /// Set on the field that dates the row.
    pub time: Option<TimeUnit>,
    /// Which clock that is, if the device has several. The clock `utc` counts from 1970.
    pub clock: Option<S>,
    /// The bits of a tick counter that wraps. The writer extends it, and the log holds a `u64`.
    pub wraps: Option<u8>,
    /// Set on a field that gives the row's time since 1970, which anchors the row's clock.
    pub utc: Option<TimeUnit>,
    /// What earlier schemas called the field or variant.
    pub former_name: Option<S>,
    /// What the bytes are, for those who bring their own serialiser.
    pub type_name: Option<S>,
    /// Whether to compress strings, bytes or blobs. By default, all but blobs are.
    pub compress: Option<bool>,
}

impl<S> Attributes<S> {
    /// No attributes.
    pub const NONE: Self = Self {
        unit: None,
        scale: None,
        time: None,
        clock: None,
        wraps: None,
        utc: None,
        former_name: None,
        type_name: None,
        compress: None,
    };

    /// The same attributes with another type of text.
    pub fn map<'a, T>(&'a self, text: impl Fn(&'a S) -> T) -> Attributes<T> {
        let Self { scale, time, wraps, utc, compress, .. } = *self;
        let [unit, clock, former_name, type_name] =
            [&self.unit, &self.clock, &self.former_name, &self.type_name]
                .map(|own| own.as_ref().map(&text));
        Attributes { unit, scale, time, clock, wraps, utc, former_name, type_name, compress }
    }
}

impl<'a> Attributes<&'a str> {
    /// Writes all but a refusal to compress, which every writer needs and so is in the node's tag.
    pub(super) const fn write(&self, sink: &mut Sink) {
        macro_rules! put {
            ($($tag:ident: $field:ident => $bytes:expr;)*) => {$(
                if let Some($field) = self.$field {
                    sink.byte($tag);
                    sink.counted($bytes);
                }
            )*};
        }
        put! {
            UNIT: unit => unit.as_bytes();
            SCALE: scale => &scale.to_le_bytes();
            TIME: time => &[time as u8];
            CLOCK: clock => clock.as_bytes();
            WRAPS: wraps => &[wraps];
            UTC: utc => &[utc as u8];
            FORMER_NAME: former_name => former_name.as_bytes();
            TYPE_NAME: type_name => type_name.as_bytes();
        }
        if let Some(true) = self.compress {
            sink.bytes(&[COMPRESSED, 0]);
        }
    }

    pub(super) const fn parse(bytes: &'a [u8]) -> Result<Self, SchemaError> {
        let (mut source, mut found) = (Source(bytes), Self::NONE);
        while let Ok(tag) = source.byte() {
            let value = attempt!(source.counted(), SchemaError::Malformed);
            match (tag, value, str::from_utf8(value)) {
                (UNIT, _, Ok(text)) => found.unit = Some(text),
                (CLOCK, _, Ok(text)) => found.clock = Some(text),
                (FORMER_NAME, _, Ok(text)) => found.former_name = Some(text),
                (TYPE_NAME, _, Ok(text)) => found.type_name = Some(text),
                (SCALE, &[a, b, c, d, e, f, g, h], _) => {
                    found.scale = Some(f64::from_le_bytes([a, b, c, d, e, f, g, h]))
                }
                (TIME, &[unit @ ..4], _) => found.time = Some(TimeUnit::ALL[unit as usize]),
                (UTC, &[unit @ ..4], _) => found.utc = Some(TimeUnit::ALL[unit as usize]),
                (WRAPS, &[bits], _) => found.wraps = Some(bits),
                (COMPRESSED, [], _) => found.compress = Some(true),
                _ if tag & 1 == 1 => return Err(SchemaError::Unknown(tag)),
                (UNIT..=COMPRESSED, ..) => return Err(SchemaError::Malformed),
                _ => {}
            }
        }
        Ok(found)
    }
}
