//! Avro container files, a block at a time.
//!
//! Left to itself, `arrow-avro` takes a cut for the end of the file, and never returns from a block
//! that has more rows than it says. So the blocks are found here, and each is decoded on its own.

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use prost::encoding::{decode_varint, encode_varint};

use super::Contents;

const SYNC_LEN: u64 = 16;
const MAX_LONG_LEN: u64 = 10;

pub fn read(file: File) -> Result<Contents> {
    let len = file.metadata()?.len();
    let mut blocks = Blocks { file: BufReader::new(file), len };
    let header_len = read_header_info(&mut blocks.file)?.header_len();
    blocks.file.rewind()?;
    let header = blocks.bytes(header_len)?;
    let reader = ReaderBuilder::new().build(&header[..])?;
    let text = |bytes| str::from_utf8(bytes).ok().map(String::from);
    let metadata = reader.avro_header().metadata();
    let metadata = metadata.filter_map(|(key, value)| text(key).zip(text(value))).collect();
    let schema = reader.schema();

    let mut rows = 0u64;
    while let Some((own, len)) = blocks.next_head()? {
        rows = rows.saturating_add(own);
        blocks.file.seek_relative((len + SYNC_LEN) as i64)?;
    }
    blocks.file.seek(std::io::SeekFrom::Start(header_len))?;
    let batches = std::iter::from_fn(move || blocks.next_batch(&header).transpose());
    Ok(Contents { schema, rows: Some(rows), metadata, batches: Box::new(batches) })
}

struct Blocks {
    file: BufReader<File>,
    len: u64,
}

impl Blocks {
    fn bytes(&mut self, most: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.by_ref().take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The rows and the length of the next block, which is whole.
    fn next_head(&mut self) -> Result<Option<(u64, u64)>> {
        let start = self.file.stream_position()?;
        if start == self.len {
            return Ok(None);
        }
        let head = self.bytes(2 * MAX_LONG_LEN)?;
        let mut rest = &head[..];
        // Avro's longs are zigzag vints, so odd ones are negative.
        let mut count =
            || decode_varint(&mut rest).ok().filter(|long| long % 2 == 0).map(|long| long / 2);
        let counts = count().zip(count());
        let body = start + (head.len() - rest.len()) as u64;
        self.file.seek_relative(-(rest.len() as i64))?;
        let whole = counts.filter(|(_, len)| len + SYNC_LEN <= self.len.saturating_sub(body));
        whole.map(Some).with_context(|| format!("the block at byte {start} is not whole"))
    }

    fn next_batch(&mut self, header: &[u8]) -> Result<Option<RecordBatch>> {
        while let Some((rows, len)) = self.next_head()? {
            // With a count that cannot run out, surplus rows come as an error or a second batch.
            let mut head = Vec::new();
            [u64::MAX - 1, 2 * len].into_iter().for_each(|long| encode_varint(long, &mut head));
            let body = self.bytes(len + SYNC_LEN)?;
            let mut batches = ReaderBuilder::new()
                .with_batch_size(rows.max(1).try_into()?)
                .build(header.chain(&head[..]).chain(&body[..]))?;
            let batch = batches.next().transpose()?;
            ensure!(
                batch.as_ref().map_or(0, RecordBatch::num_rows) as u64 == rows
                    && batches.next().is_none(),
                "a block does not have the {rows} rows that it says"
            );
            if batch.is_some() {
                return Ok(batch);
            }
        }
        Ok(None)
    }
}
