//! A row that was stored, as one that can be pushed again, whatever its type.

use core::cell::RefCell;

use super::cursor::{Cursor, NoInflater};
use crate::coding::numeric::NumberType;
use crate::content::Block;
use crate::record::{Leaves, Place, Shred};
use crate::schema::{LeafType, Schema};

/// A block of one row, with no compressed strings. If it cannot be decoded, its entries end early,
/// and a push refuses it.
pub struct Replay<'a> {
    pub row: Block<'a>,
    pub schema: Schema<'a>,
    /// For the strings of a list.
    pub scratch: RefCell<&'a mut [u32]>,
}

impl Shred for Replay<'_> {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        self.walk(at, leaves);
    }
}

macro_rules! number {
    ($ty:expr, $leaves:ident, $at:ident, $value:expr) => {
        number!($ty, $leaves, $at, $value, Bool bool U8 u8 I8 i8 U16 u16 I16 i16 U32 u32 I32 i32 F32 f32 U64 u64 I64 i64 F64 f64)
    };
    ($ty:expr, $leaves:ident, $at:ident, $value:expr, $($name:ident $type:ident)*) => {
        match $ty {
            $(NumberType::$name => $leaves.number::<$type>($at, $value),)*
        }
    };
}

impl Replay<'_> {
    fn walk(&self, mut at: Place, leaves: &mut impl Leaves) -> Option<()> {
        let (mut chunks, mut scratch) = (self.row.chunks(), self.scratch.try_borrow_mut().ok()?);
        for column in self.schema.columns() {
            let mut cursor = Cursor::new(
                chunks.next_chunk(column).ok()?,
                column,
                &mut &mut **scratch,
                &mut NoInflater,
            )
            .ok()?;
            let mut at = at.advance(1);
            while let Some(levels) = cursor.next {
                (at.repetition, at.definition) = levels;
                cursor.advance();
                match column.ty {
                    _ if at.definition < column.max_definition => leaves.absent(at, 1),
                    LeafType::Number(ty) => number!(ty, leaves, at, cursor.number()?),
                    LeafType::Text => leaves.text(at, str::from_utf8(cursor.bytes()?).ok()?),
                    LeafType::Bytes => leaves.bytes(at, cursor.bytes()?),
                }
            }
        }
        Some(())
    }
}
