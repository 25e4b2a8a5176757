//! A columnar log format that microcontrollers write: `no_std`, with every buffer lent by the caller.
//!
//! ```
//! # #[cfg(feature = "log")] {
//! use siltlog_core::{Identity, Record, Writer};
//!
//! #[derive(Record)]
//! struct Imu {
//!     #[silt(time = "us")]
//!     t: u64,
//!     #[silt(unit = "g", scale = 0.000122)]
//!     accel: [i16; 3],
//!     temperature: Option<f32>,
//! }
//!
//! # fn main() -> Result<(), Box<dyn core::error::Error>> {
//! # let mut medium = &mut [0; 4096][..];
//! let mut buffer = [0; 2048];
//! let mut log = Writer::new(&mut buffer, Identity { device: b"probe-7", generation: 1 })?;
//! let imu = log.stream::<Imu>("imu")?;
//! for t in 0..1000 {
//!     log.push(imu, &Imu { t, accel: [3, -2, 8197], temperature: None })?; // no I/O
//!     log.drain(&mut medium)?; // writes the blocks that are ready
//! }
//! log.commit(&mut medium)?; // everything pushed is now durable
//! # Ok(())
//! # }
//! # main().unwrap();
//! # }
//! ```
//!
//! The modules build on each other in this order: [`coding`], [`frame`] and `schema`, `record` and
//! `content`, then `writer`, `scanner` and `reader`, then `storage` and `interrupts`. The first two need no feature.
#![no_std]
#![forbid(unsafe_code)]
// Some helpers of the codings serve only the layers above them.
#![cfg_attr(not(feature = "log"), allow(dead_code, unused_imports, unused_macros))]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod coding;
pub mod frame;
pub mod limits;

#[cfg(feature = "log")]
pub mod content;
#[cfg(feature = "log")]
pub mod interrupts;
#[cfg(feature = "log")]
pub mod reader;
#[cfg(feature = "log")]
pub mod record;
#[cfg(feature = "log")]
pub mod scanner;
#[cfg(feature = "log")]
pub mod schema;
#[cfg(feature = "log")]
pub mod storage;
#[cfg(feature = "log")]
pub mod writer;

#[cfg(feature = "log")]
pub use {
    content::Identity,
    reader::Reader,
    record::{Blob, Record},
    siltlog_derive::Record,
    writer::{Config, Stream, WriteError, Writer},
};
