//! The schema frame: a stream's name and fields, under the number that its blocks give.

use super::ContentError;
use crate::coding::cursor::{Sink, Source};
use crate::schema::Schema;

/// A stream's name and schema.
#[derive(Clone, Copy, Debug)]
pub struct StreamSchema<'a> {
    /// What the blocks of its boot call this schema.
    pub number: u32,
    /// The stream's name.
    pub name: &'a str,
    /// Its fields.
    pub schema: Schema<'a>,
}

impl<'a> StreamSchema<'a> {
    /// Writes what comes before the name and the schema, which writers send from where they lie.
    pub(crate) fn write_prefix(number: u32, name_len: usize, sink: &mut Sink) {
        sink.vint(number.into());
        sink.vint(name_len as u64);
    }

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        Ok(Self { number: source.vint()?, name: source.text()?, schema: Schema::parse(source.0)? })
    }
}
