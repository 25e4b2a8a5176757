//! The second pass: decoding the wanted columns of one stream's blocks.

use std::ops::ControlFlow;

use siltlog_core::content::{Block, Content, ContentError};
use siltlog_core::limits::MAX_DECODED_LEN;

use super::column::ColumnData;
use super::source::{Item, Walk};
use super::strings::Scratch;
use super::{Scan, StreamInfo};
use crate::kernels::Host;
use crate::{Error, Result};

/// Some consecutive rows, decoded. Columns that are not wanted are `None`.
#[derive(Default)]
pub struct Decoded {
    pub rows: usize,
    pub columns: Vec<Option<ColumnData>>,
}

pub struct Blocks {
    pub scan: Scan,
    walk: Walk,
    wanted: Vec<bool>,
    rows_left: u64,
    scratch: Scratch,
}

impl Blocks {
    pub fn new(scan: Scan, wanted: Vec<bool>) -> Result<Self> {
        let health = scan.reader.health();
        if health.is_damaged() && !scan.skip_damaged {
            return Err(Error::Damaged(health.notes().take(4).collect::<Vec<_>>().join("; ")));
        }
        Ok(Self {
            walk: Walk::new(&scan.reader.source),
            wanted,
            rows_left: scan.stream().rows,
            scratch: Scratch::default(),
            scan,
        })
    }

    /// The next batch of rows. After an error there are no more.
    pub fn next(&mut self) -> Result<Option<Decoded>> {
        let rows_left = std::mem::take(&mut self.rows_left);
        if rows_left == 0 {
            return Ok(None);
        }
        let (scan, host) = (&self.scan, self.walk.host);
        let stream = scan.stream();
        let target = rows_left.min(scan.batch_rows as u64) as usize;
        let usual_block = (stream.rows / stream.blocks) as usize;
        // Only a hint, from row counts that no decoder has checked yet.
        let capacity = (target + usual_block)
            .min(rows_left as usize)
            .min(MAX_DECODED_LEN / 8 / stream.columns.len());
        let columns = stream
            .columns
            .iter()
            .zip(&self.wanted)
            .map(|(&column, wanted)| wanted.then(|| ColumnData::new(column, capacity)));
        let mut decoded = Decoded { rows: 0, columns: columns.collect() };

        let (mut len, mut full) = (0, false);
        self.walk.run(|item| {
            if let Item::Frame { bytes, log, content: Content::Block(block), .. } = item
                && scan.reader.survey.schemas.get(&(log, block.schema)) == Some(&scan.stream)
            {
                len += decoded.append(host, stream, &block, bytes.start, &mut self.scratch)?;
                full = decoded.rows >= target || len >= MAX_DECODED_LEN;
            }
            Ok(if full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        self.rows_left =
            rows_left.checked_sub(decoded.rows as u64).filter(|_| full).ok_or(Error::Changed)?;
        Ok(Some(decoded))
    }
}

impl Decoded {
    /// Adds a block, and returns its decoded size.
    fn append(
        &mut self,
        host: Host,
        stream: &StreamInfo,
        block: &Block,
        offset: u64,
        scratch: &mut Scratch,
    ) -> Result<usize> {
        let mut chunks = block.chunks();
        for (index, (&column, data)) in stream.columns.iter().zip(&mut self.columns).enumerate() {
            let failed = |cause: ContentError| Error::Column {
                offset,
                column: stream.schema.column_names().swap_remove(index),
                cause,
            };
            let chunk = chunks.next_chunk(column).map_err(failed)?;
            if let Some(data) = data {
                data.append(host, chunk, block.rows, &mut chunks, scratch).map_err(failed)?;
            }
        }
        self.rows += block.rows;
        chunks.finish().map_err(|cause| Error::Frame { offset, cause })
    }
}
