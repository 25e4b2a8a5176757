//! Which lanes of the pool a column has, and what its entries cost there.
//!
//! In order: for a column in a list, its count of entries and its repetition levels; for one that
//! can be absent, its definition levels; then one lane of numbers, or the lanes of strings.

use super::pool::Lane;
use super::strings;
use crate::coding::bitpack;
use crate::coding::cursor::Sink;
use crate::content::LevelsMode;
use crate::schema::{Column, LeafType};

const VERBATIM: u8 = 0x80;

/// The `hot` of a lane of definition levels that was emptied because another has the same.
pub const SHARES: u32 = u32::MAX;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Layout {
    /// The first lane of values.
    pub values: u16,
    /// The type's code, and a bit for strings that are not to be compressed.
    code: u8,
    /// The maximum definition level, and above it the maximum repetition level.
    pub levels: u8,
}

impl Layout {
    /// The layout of a column whose lanes start at `lane`.
    pub const fn new(column: Column, lane: usize) -> Self {
        let mut layout = Self {
            values: 0,
            code: column.ty.code() | (VERBATIM * !column.compress as u8),
            levels: column.max_repetition << 4 | column.max_definition,
        };
        layout.values = (lane + layout.level_lanes()) as u16;
        layout
    }

    #[inline(always)]
    pub const fn max_definition(self) -> u8 {
        self.levels & 15
    }

    #[inline(always)]
    pub const fn max_repetition(self) -> u8 {
        self.levels >> 4
    }

    #[inline(always)]
    pub const fn type_code(self) -> u8 {
        self.code & !VERBATIM
    }

    #[inline(always)]
    pub const fn compress(self) -> bool {
        self.code & VERBATIM == 0
    }

    #[inline(always)]
    pub const fn ty(self) -> LeafType {
        match LeafType::from_code(self.type_code()) {
            Some(ty) => ty,
            None => LeafType::Bytes,
        }
    }

    #[inline(always)]
    pub const fn definitions(self) -> usize {
        (self.values as usize).wrapping_sub(1)
    }

    #[inline(always)]
    pub const fn repetitions(self) -> usize {
        (self.values as usize).wrapping_sub(2)
    }

    #[inline(always)]
    pub const fn count(self) -> usize {
        (self.values as usize).wrapping_sub(3)
    }

    pub const fn first_lane(self) -> usize {
        (self.values as usize).wrapping_sub(self.level_lanes())
    }

    pub const fn end_lane(self) -> usize {
        self.first_lane() + self.lanes()
    }

    /// Writes what comes before the chunk that the column's finished lanes hold.
    pub fn write_entry(self, lanes: &[Lane], sink: &mut Sink) {
        let mode = match lanes.get(self.level_lanes().wrapping_sub(1)) {
            Some(definitions) if definitions.len() > 0 => LevelsMode::Stored,
            Some(definitions) if definitions.hot == SHARES => LevelsMode::Shared,
            _ => LevelsMode::Implied,
        };
        mode.write_entry(lanes.iter().map(Lane::len).sum(), sink);
    }

    #[inline]
    const fn level_lanes(self) -> usize {
        (self.max_definition() > 0) as usize + 2 * (self.max_repetition() > 0) as usize
    }

    pub const fn lanes(self) -> usize {
        self.level_lanes() + if let LeafType::Number(_) = self.ty() { 1 } else { strings::LANES }
    }

    /// The most that an entry adds to the pool, apart from a string's own bytes. A group takes at
    /// most a byte more than its plain values, and a level less than a byte.
    #[inline]
    pub const fn entry_cost(self) -> usize {
        let value = match self.ty() {
            LeafType::Number(ty) => ty.size() + 1,
            LeafType::Text | LeafType::Bytes => strings::VALUE_COST,
        };
        value + (self.max_definition() > 0) as usize + (self.max_repetition() > 0) as usize
    }

    /// The most that sealing adds for what the column's lanes are holding back.
    pub const fn reserve(self) -> usize {
        /// A long run, and two octets that are not paid for yet.
        const fn levels(max: u8) -> usize {
            if max == 0 { 0 } else { 5 + 2 * (bitpack::width_of(max as u32) as usize + 1) }
        }
        let count = if self.max_repetition() > 0 { 4 } else { 0 };
        let values = if let LeafType::Number(_) = self.ty() { 1 } else { strings::RESERVE };
        LevelsMode::MAX_ENTRY_LEN
            + count
            + levels(self.max_repetition())
            + levels(self.max_definition())
            + values
    }
}
