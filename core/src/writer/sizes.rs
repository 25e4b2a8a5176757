//! What things cost in a writer's buffer. The figures are the same on every target, so a desktop
//! writes the bytes that a device would.

use super::columns::Layout;
use super::pool::{Bounds, Lane};
use super::seal::BLOCK_RESERVE;
use crate::limits::MAX_DECODED_LEN;
use crate::schema::Schema;

/// The most that a writer of one stream takes beside its buffer, on a 32-bit target.
pub const WRITER_LEN: usize = 384;

/// What each further place for a stream takes there.
pub const STREAM_LEN: usize = 80;

#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<super::streams::Slot<&[u8]>>() <= STREAM_LEN);
#[cfg(target_pointer_width = "32")]
const _: () = assert!(size_of::<super::Writer<super::Lent<1>>>() <= WRITER_LEN);

/// A block is sealed once its rows cost this much, and no row may cost more.
pub const MAX_ROW_COST: usize = MAX_DECODED_LEN / 4;

/// More of a buffer is not used, which keeps every frame within its limit.
const MAX_BUFFER_LEN: usize = 48 << 20;

const MIN_WINDOW_LEN: usize = 16;
const WINDOW_SHARE: usize = 128;
const ALIGNMENT_LOSS: usize = 2 * (size_of::<u32>() - 1);

/// The header of a device with a long name, and the lanes around all others.
const HEADER_ALLOWANCE: usize = 9 + crate::limits::MAX_DEVICE_LEN + Bounds::OVERHEAD;

/// Divides a buffer into the bytes of the outbox's window and the words of the pool. The result
/// does not depend on where the buffer lies.
pub const fn split_buffer(len: usize) -> (usize, usize) {
    let len = if len < MAX_BUFFER_LEN { len } else { MAX_BUFFER_LEN };
    let window = MIN_WINDOW_LEN + len / WINDOW_SHARE;
    (window, len.saturating_sub(window + size_of::<u32>() - 1) / size_of::<u32>())
}

/// How much longer a buffer must be for its pool to gain `bytes`, at the least.
pub const fn buffer_growth(bytes: usize) -> usize {
    bytes + bytes / (WINDOW_SHARE - 1) + ALIGNMENT_LOSS
}

/// The least buffer for a writer of these streams.
///
/// `extra` is the most that the header's metadata plus the strings and bytes of one row take, with
/// 16 bytes on top of each key, value and further entry of a list, and 64 for blobs. A buffer this small makes
/// blocks of a row or two; compression needs room for a few hundred rows.
///
/// ```
/// use siltlog_core::{Record, writer::least_buffer};
///
/// #[derive(Record)]
/// struct Sample { t: u32, volts: f32 }
///
/// const LEAST: usize = least_buffer(&[Sample::SCHEMA], 0);
/// assert!(LEAST < 256);
/// ```
pub const fn least_buffer(mut schemas: &[Schema], extra: usize) -> usize {
    let (mut total, mut row_cost) = (HEADER_ALLOWANCE + extra, 0);
    while let [schema, rest @ ..] = schemas {
        let needs = Needs::of(*schema);
        total += needs.tables() + needs.reserve;
        if needs.row_cost > row_cost {
            row_cost = needs.row_cost;
        }
        schemas = rest;
    }
    buffer_growth(total + row_cost + MIN_WINDOW_LEN)
}

/// What a stream takes of the buffer.
pub struct Needs {
    pub columns: usize,
    pub lanes: usize,
    /// Kept free, so that the open block can always be sealed.
    pub reserve: usize,
    /// The cost of a row with one entry in each column, and empty strings.
    pub row_cost: usize,
}

impl Needs {
    pub const fn of(schema: Schema) -> Self {
        let mut needs = Self { columns: 0, lanes: 1, reserve: BLOCK_RESERVE, row_cost: 0 };
        let mut columns = schema.columns();
        while let Some(column) = columns.next_column() {
            let layout = Layout::new(column, 0);
            needs.columns += 1;
            needs.lanes += layout.lanes();
            needs.reserve += layout.reserve();
            needs.row_cost += layout.entry_cost();
        }
        needs
    }

    pub const fn tables(&self) -> usize {
        self.lanes * size_of::<Lane>() + self.columns * size_of::<Layout>()
    }
}
