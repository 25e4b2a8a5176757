//! The encoders that a writer has been given. Firmware links only those that its schemas name.

use super::seal::Open;
use super::store::Store;
use crate::coding::deflate;
use crate::coding::numeric::{GroupEncoder, NumberType, Planner, group_encoder};
use crate::schema::{LeafType, Schema};

/// Compresses `buffer[start..]`, using what comes before it as scratch. Returns where the result
/// lies, or `None` with the input unharmed.
pub type Compressor = fn(buffer: &mut [u8], start: usize) -> Option<(usize, usize)>;

/// Finishes the lanes of a column of strings, given the first; `plain` is for a row frame.
type StringSealer = fn(&mut Store, lane: usize, plain: bool) -> Option<()>;

/// Seals a block as pages, or says that it did not.
type Pager = fn(&mut Store, Open) -> Option<bool>;

#[derive(Clone, Copy)]
pub struct Codecs {
    groups: [Option<GroupEncoder>; 4],
    pub(super) strings: Option<StringSealer>,
    pub(super) compressor: Option<Compressor>,
    pub(super) pager: Option<Pager>,
}

impl Codecs {
    pub(super) const NONE: Self =
        Self { groups: [None; 4], strings: None, compressor: None, pager: None };

    pub(super) const COMPRESSOR: Self = Self { compressor: Some(compress_in_place), ..Self::NONE };

    pub(super) const NEVER_COMPRESS: Option<Compressor> = Some(|_, _| None);

    pub(super) const QUICK: Self = Self::all(Planner::Quick, compress_in_place);

    /// What a writer with a heap starts with.
    #[cfg(feature = "alloc")]
    pub(super) const fn on_heap(planner: Planner) -> Self {
        let compressor = if matches!(planner, Planner::Quick) {
            compress_in_place
        } else {
            compress_on_heap::<Miniz>
        };
        Self { pager: Some(super::pages::seal), ..Self::all(planner, compressor) }
    }

    const fn all(planner: Planner, compressor: Compressor) -> Self {
        let groups = [
            Some(group_encoder(NumberType::U32, planner)),
            Some(group_encoder(NumberType::U64, planner)),
            Some(group_encoder(NumberType::F32, planner)),
            Some(group_encoder(NumberType::F64, planner)),
        ];
        Self {
            groups,
            strings: Some(super::strings::seal),
            compressor: Some(compressor),
            pager: None,
        }
    }

    /// The quick encoders that a schema needs. Evaluate it at compile time.
    pub(super) const fn for_schema(schema: Schema) -> Self {
        let (mut codecs, mut columns) = (Self::NONE, schema.columns());
        while let Some(column) = columns.next_column() {
            let index = match column.ty {
                LeafType::Number(ty) => Self::index(ty),
                LeafType::Text | LeafType::Bytes => {
                    codecs.strings = Self::QUICK.strings;
                    if column.compress {
                        codecs.compressor = Self::QUICK.compressor;
                    }
                    Self::index(NumberType::U32)
                }
            };
            codecs.groups[index] = Self::QUICK.groups[index];
        }
        codecs
    }

    /// Takes the encoders that are missing from `other`.
    pub(super) fn extend(&mut self, other: &Self) {
        for (own, other) in self.groups.iter_mut().zip(other.groups) {
            *own = own.or(other);
        }
        self.strings = self.strings.or(other.strings);
        self.compressor = self.compressor.or(other.compressor);
    }

    #[inline]
    pub(super) fn group(&self, ty: NumberType) -> Option<GroupEncoder> {
        self.groups[Self::index(ty)]
    }

    #[inline]
    const fn index(ty: NumberType) -> usize {
        (ty.size() == 8) as usize + 2 * ty.is_float() as usize
    }
}

/// Two thirds of the scratch go to the hash table, until that has a place for most of the input.
fn compress_in_place(buffer: &mut [u8], start: usize) -> Option<(usize, usize)> {
    let table_len = (start * 2 / 3).min(buffer.len().checked_sub(start)?);
    let (table, buffer) = buffer.split_at_mut_checked(table_len)?;
    Some((table_len, deflate::compress_in_place(buffer, start - table_len, table)?))
}

/// A DEFLATE encoder for writers with a heap.
#[cfg(feature = "alloc")]
pub trait Deflate {
    /// The input as raw DEFLATE.
    fn deflate(input: &[u8]) -> alloc::vec::Vec<u8>;
}

#[cfg(feature = "alloc")]
struct Miniz;

#[cfg(feature = "alloc")]
impl Deflate for Miniz {
    fn deflate(input: &[u8]) -> alloc::vec::Vec<u8> {
        miniz_oxide::deflate::compress_to_vec(input, 6)
    }
}

#[cfg(feature = "alloc")]
pub(super) fn compress_on_heap<D: Deflate>(
    buffer: &mut [u8],
    start: usize,
) -> Option<(usize, usize)> {
    let input = buffer.get(start..)?;
    let output = D::deflate(input);
    // Inflating is the slowest part of reading, so it has to earn its keep.
    (output.len() < input.len() - input.len() / 16)
        .then(|| (0, crate::coding::cursor::copy(&output, buffer)))
}
