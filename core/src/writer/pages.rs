//! Sealing a large block as pages and a directory, so that readers can fetch single columns.

use super::blobs::PIECE_OVERHEAD;
use super::seal::{BLOCK_RESERVE, Open, QUEUE_HEADER_LEN, close_record};
use super::store::Store;
use crate::coding::cursor::{Sink, shift};
use crate::content::{Block, LevelsMode, Piece};
use crate::frame::Kind;

/// A chunk's entry, and its length in the directory.
const COLUMN_OVERHEAD: usize = 2 * LevelsMode::MAX_ENTRY_LEN;

/// Seals a block as pages if it is large and there is room for them, and says whether it did.
pub fn seal(store: &mut Store, open: Open) -> Option<bool> {
    let (columns, page_len) = (store.layouts.len(), store.ledger.page_len);
    let len = store.pool.used(open.queue + 1, open.end);
    let overhead = |len: usize| {
        BLOCK_RESERVE
            + 5
            + (len / page_len + 2 * columns) * PIECE_OVERHEAD
            + columns * COLUMN_OVERHEAD
    };
    // Finishing the columns may use up what they have reserved.
    let growth: usize = store.layouts.iter().map(|layout| layout.reserve()).sum();
    if open.rows == 1
        || len < 2 * page_len
        || store.pool.free() < store.ledger.reserve + overhead(len + growth)
    {
        return Some(false);
    }
    store.finish_columns(open, false)?;
    store.pool.make_room(open.queue, overhead(store.pool.used(open.queue + 1, open.end)))?;

    let first_value = store.ledger.take_values(columns as u32);
    let mut sink =
        Sink { len: store.pool.lanes.get(open.queue)?.end as usize, buffer: store.pool.bytes };
    for (column, layout) in (0..).zip(store.layouts) {
        let lanes = store.pool.lanes.get_mut(layout.first_lane()..layout.end_lane())?;
        let start_page = |offset: usize, sink: &mut Sink| {
            let record = sink.len;
            sink.len += QUEUE_HEADER_LEN;
            Piece::write_prefix(
                open.schema,
                first_value.wrapping_add(column),
                offset as u32,
                0,
                sink,
            );
            record
        };
        let mut record = start_page(0, &mut sink);
        let before_entry = sink.len;
        layout.write_entry(lanes, &mut sink);
        let mut offset = sink.len - before_entry;
        let mut page_end = page_len;
        for lane in &mut *lanes {
            while lane.len() > 0 {
                if offset >= page_end {
                    close_record(&mut sink, record, Kind::PAGE)?;
                    (record, page_end) = (start_page(offset, &mut sink), offset + page_len);
                }
                let len = lane.len().min(page_end - offset);
                shift(sink.buffer, lane.start as usize, len, sink.len)?;
                (lane.start, sink.len, offset) =
                    (lane.start + len as u32, sink.len + len, offset + len);
            }
        }
        close_record(&mut sink, record, Kind::PAGE)?;
        lanes.first_mut()?.hot = offset as u32;
    }

    let record = sink.len;
    sink.len += QUEUE_HEADER_LEN;
    Block::write_prefix(open.schema, open.first_row, open.rows, &mut sink);
    sink.vint(first_value.into());
    for layout in store.layouts {
        sink.vint(store.pool.lanes.get(layout.first_lane())?.hot.into());
    }
    close_record(&mut sink, record, Kind::DIRECTORY)?;
    let end = sink.len;
    store.hand_to_queue(open, end).map(|()| true)
}
