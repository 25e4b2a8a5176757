//! The table in the host's `rows.bin`: chunks of a length in four bytes, and up to 32 rows in postcard.

use embedded_io::{Read, ReadExactError};
use firmware_example::board::HostFile;

include!(env!("ROW_SOURCE"));

pub fn each_chunk(mut take: impl FnMut(&[Row]) -> Option<()>) -> Option<()> {
    let mut file = HostFile::open(c"rows.bin").ok()?;
    let mut chunk = [0; 32 << 10];
    loop {
        let mut len = [0; 4];
        match file.read_exact(&mut len) {
            Err(ReadExactError::UnexpectedEof) => return Some(()),
            read => read.ok()?,
        }
        let chunk = chunk.get_mut(..u32::from_le_bytes(len) as usize)?;
        file.read_exact(chunk).ok()?;
        let (mut rows, mut rest) = (heapless::Vec::<Row, 32>::new(), &*chunk);
        while !rest.is_empty() {
            let row;
            (row, rest) = postcard::take_from_bytes(rest).ok()?;
            rows.push(row).ok()?;
        }
        take(&rows)?;
    }
}
