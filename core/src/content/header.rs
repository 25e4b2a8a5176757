//! The header frame: format version, identity, required features and metadata.

use super::ContentError;
use crate::coding::Error;
use crate::coding::cursor::{Sink, Source};
use crate::frame::Key;
use crate::limits::MAX_DEVICE_LEN;

/// The version of the format that this crate writes and reads.
pub const VERSION: u32 = 1;

/// Which log this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity<'a> {
    /// The device's name or serial number.
    pub device: &'a [u8],
    /// Must rise whenever the device starts a new log on a medium that may still hold an old one.
    pub generation: u32,
}

impl<'a> Identity<'a> {
    /// The most of a header frame that [`parse`](Self::parse) looks at.
    pub(crate) const MAX_LEN: usize = 5 + 1 + MAX_DEVICE_LEN + 5;

    /// The key that the log's frames are checked with.
    pub fn key(&self) -> Key {
        Key::of(self.device, self.generation)
    }

    /// Reads the start of a header.
    pub(crate) fn parse(source: &mut Source<'a>) -> Result<Self, ContentError> {
        match source.vint()? {
            VERSION => {}
            other => return Err(ContentError::Version(other)),
        }
        let device = source.counted()?;
        if device.len() > MAX_DEVICE_LEN {
            return Err(Error::Invalid.into());
        }
        Ok(Self { device, generation: source.vint()? })
    }
}

/// What a log says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    /// Which log this is.
    pub identity: Identity<'a>,
    clocks: Source<'a>,
    metadata: Source<'a>,
}

impl<'a> Header<'a> {
    pub(crate) fn write(
        identity: Identity,
        clocks: &[&str],
        metadata: &[(&str, &str)],
        sink: &mut Sink,
    ) {
        sink.vint(VERSION.into());
        sink.counted(identity.device);
        sink.vint(identity.generation.into());
        sink.vint(0);
        sink.vint(clocks.len() as u64);
        clocks.iter().for_each(|clock| sink.counted(clock.as_bytes()));
        for (key, value) in metadata {
            sink.counted(key.as_bytes());
            sink.counted(value.as_bytes());
        }
    }

    pub(super) fn parse(body: &'a [u8]) -> Result<Self, ContentError> {
        let mut source = Source(body);
        let identity = Identity::parse(&mut source)?;
        if source.wide_vint()? > 0 {
            return Err(ContentError::UnknownFeature);
        }
        let (count, mut clocks) = (source.wide_vint()?, source);
        (0..count).try_for_each(|_| source.text().map(drop))?;
        let (clocks, metadata) = (Source(clocks.take(clocks.0.len() - source.0.len())?), source);
        while !source.0.is_empty() {
            source.text()?;
            source.text()?;
        }
        Ok(Self { identity, clocks, metadata })
    }

    /// The name of the feature for which a header's body was refused.
    pub fn required_feature(body: &'a [u8]) -> Option<&'a str> {
        let mut source = Source(body);
        Identity::parse(&mut source).ok()?;
        source.wide_vint().ok().filter(|&features| features > 0)?;
        source.text().ok()
    }

    /// The clocks that ran on through the reset before this header's boot.
    pub fn surviving_clocks(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut source = self.clocks;
        core::iter::from_fn(move || source.text().ok())
    }

    /// The writer's keys and values.
    pub fn metadata(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut source = self.metadata;
        core::iter::from_fn(move || source.text().ok().zip(source.text().ok()))
    }
}
