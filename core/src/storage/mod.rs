//! Media that keep a log across resets: a ring on raw flash, and files on an SD card.
//!
//! Each is mounted, gives the [`Config`](crate::Config) that goes on with its log, and is then an
//! [`embedded_io::Write`] for the writer. `docs/storage.md` says what each assumes of the hardware.

#[cfg(feature = "sdmmc")]
pub mod card;
pub mod ring;

use crate::frame::Key;
use crate::reader::frames::{Found, Frames, Spot};
use crate::reader::{ReadError, Source};
use crate::scanner::Scanner;

/// The last intact frame in `source` of the log that has this key, among those that fit `scratch`.
fn last_frame<S: Source>(
    source: S,
    key: Key,
    scratch: &mut [u8],
) -> Result<(Option<Spot>, S), S::Error> {
    let (mut frames, mut last) = (Frames::new(source, Scanner::for_key(key), scratch), None);
    loop {
        match frames.next() {
            Ok(Some(Found::Frame(spot))) if frames.key() == Some(key) => last = Some(spot),
            Ok(Some(_)) => {}
            Err(ReadError::Source(error)) => return Err(error),
            // A header of a later version ends what this one can continue.
            Ok(None) | Err(_) => return Ok((last, frames.source)),
        }
    }
}
