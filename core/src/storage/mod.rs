//! Media that keep a log across resets: a ring and a journal on raw flash, and files on an SD card.
//!
//! Each is mounted, gives the [`Config`](crate::Config) that goes on with its log, and is then an
//! [`embedded_io::Write`] for the writer. `docs/storage.md` says what each assumes of the hardware.

#[cfg(feature = "sdmmc")]
pub mod card;
pub mod flash;
