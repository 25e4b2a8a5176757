//! A row that was stored, as one that can be pushed again, whatever its type.

use core::cell::RefCell;

use super::cursor::{Cursor, NoInflater};
use crate::coding::cursor::Source;
use crate::coding::numeric::NumberType;
use crate::content::{Block, Chunk};
use crate::record::{Leaves, Place, Shred, Value, number};
use crate::schema::{Column, LeafType, Schema};

/// Of repetition and of definition.
type Levels = (u8, u8);

/// Hands over each entry of a column in a list.
pub type ListDecoder = fn(Chunk, Column, &mut [u32], &mut dyn FnMut(Levels, Value)) -> Option<()>;

/// A block of one row, with no compressed strings. If it cannot be decoded, its entries end early,
/// and a push refuses it.
pub struct Replay<'a> {
    pub row: Block<'a>,
    pub schema: Schema<'a>,
    pub lists: Option<ListDecoder>,
    /// For the strings of a list.
    pub scratch: RefCell<&'a mut [u32]>,
}

impl Shred for Replay<'_> {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        self.walk(&mut |column, levels, value| {
            let mut at = at.skip(column);
            (at.repetition, at.definition) = levels;
            value.shred(at, leaves)
        });
    }
}

impl Replay<'_> {
    /// Evaluate it at compile time, so that only firmware with lists links the decoders.
    pub const fn lists_of(schema: Schema) -> Option<ListDecoder> {
        let mut columns = schema.columns();
        while let Some(column) = columns.next_column() {
            if column.max_repetition > 0 {
                return Some(decode_list);
            }
        }
        None
    }

    #[inline(never)]
    fn walk(&self, take: &mut dyn FnMut(usize, Levels, Value)) -> Option<()> {
        let mut chunks = self.row.chunks();
        for (index, column) in self.schema.columns().enumerate() {
            let chunk = chunks.next_chunk(column).ok()?;
            match chunk.plain_entry() {
                Some((definition, _)) if definition < column.max_definition => {
                    take(index, (0, definition), Value::Null)
                }
                Some((definition, bytes)) => take(index, (0, definition), value(column.ty, bytes)?),
                None => self.lists?(
                    chunk,
                    column,
                    *self.scratch.try_borrow_mut().ok()?,
                    &mut |levels, value| take(index, levels, value),
                )?,
            }
        }
        Some(())
    }
}

#[inline]
fn value(ty: LeafType, plain: &[u8]) -> Option<Value<'_>> {
    Some(match ty {
        LeafType::Number(ty) => {
            Value::from_bits(ty, Source(plain).little_endian(plain.len()).ok()?)
        }
        LeafType::Text => Value::Text(str::from_utf8(plain).ok()?),
        LeafType::Bytes => Value::Bytes(plain),
    })
}

fn decode_list(
    chunk: Chunk,
    column: Column,
    scratch: &mut [u32],
    take: &mut dyn FnMut(Levels, Value),
) -> Option<()> {
    let mut cursor = Cursor::new(chunk, column, &mut &mut *scratch, &mut NoInflater).ok()?;
    while let Some(levels) = cursor.next {
        cursor.advance();
        let value = match column.ty {
            _ if levels.1 < column.max_definition => Value::Null,
            LeafType::Number(ty) => number!(ty, T => cursor.number::<T>()?),
            ty => value(ty, cursor.bytes()?)?,
        };
        take(levels, value);
    }
    Some(())
}
