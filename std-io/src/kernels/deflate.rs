//! Compressing with `zlib-rs`, which has vector loops.

use siltlog_core::writer::Deflate;
use zlib_rs::{DeflateConfig, ReturnCode};

use super::Host;

/// Higher levels take a tenth longer to import a CAN log, and save a thousandth of it.
const LEVEL: i32 = 5;

impl Deflate for Host {
    fn deflate(input: &[u8]) -> Vec<u8> {
        let mut output = vec![0; zlib_rs::compress_bound(input.len())];
        let config = DeflateConfig { window_bits: -15, ..DeflateConfig::new(LEVEL) };
        let (written, code) = zlib_rs::compress_slice(&mut output, input, config);
        assert_eq!(code, ReturnCode::Ok, "the output has room for the worst case");
        let len = written.len();
        output.truncate(len);
        output
    }
}
