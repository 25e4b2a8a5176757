//! Inflating with `zlib-rs`, which has the fixed code's tables ready. A device's blocks are small,
//! so building them anew each time would take longer than the decoding.

use siltlog_core::coding::Error;
use siltlog_core::coding::deflate::Inflate;
use zlib_rs::{InflateFlush, Status};

/// The twin of the core's `Inflater`. It takes no memory until it is used.
#[derive(Default)]
pub struct HostInflater(Option<zlib_rs::Inflate>);

impl Inflate for HostInflater {
    fn inflate(&mut self, input: &[u8], out: &mut [u8]) -> Result<usize, Error> {
        let stream = self.0.get_or_insert_with(|| zlib_rs::Inflate::new(false, 15));
        stream.reset(false);
        let status = stream.decompress(input, out, InflateFlush::Finish);
        let (all_read, written) =
            (stream.total_in() == input.len() as u64, stream.total_out() as usize);
        match status {
            Ok(Status::StreamEnd) if all_read => Ok(written),
            Ok(Status::StreamEnd) | Err(_) => Err(Error::Invalid),
            Ok(_) if written == out.len() => Err(Error::OutputFull),
            Ok(_) => Err(Error::Truncated),
        }
    }
}
