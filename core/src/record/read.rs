//! The leaf interface in the other direction: decoded columns, read back as rows.

use super::Place;
use crate::coding::numeric::Number;

/// Why the entries of some columns do not make a row of the type asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(all(feature = "defmt", target_os = "none"), derive(defmt::Format))]
pub enum RowError {
    /// The column ran out, or its levels disagree with its neighbours'.
    #[error("column {0} does not hold what its schema and its neighbours say")]
    Inconsistent(usize),
    /// The value is a variant that the enum does not have.
    #[error(
        "column {0} holds a variant that the enum does not have, or one without the data that it has"
    )]
    Variant(usize),
    /// A string or list is longer than the field's fixed capacity.
    #[error("a value in column {0} is longer than its field can hold")]
    Capacity(usize),
}

/// Decoded columns, each with a cursor on its next entry. Values borrow for `'a`.
pub trait Entries<'a> {
    /// The repetition and definition level of the column's next entry, unless it has none left.
    fn peek(&self, column: usize) -> Option<(u8, u8)>;

    /// Takes a number.
    fn number<T: Number>(&mut self, at: Place) -> Result<T, RowError>;

    /// Takes a string or bytes.
    fn bytes(&mut self, at: Place) -> Result<&'a [u8], RowError>;

    /// Takes the entry of a null or an empty list from this many columns.
    fn absent(&mut self, at: Place, columns: usize) -> Result<(), RowError>;

    /// Whether the optional field or list here holds something. If not, its entries are taken.
    #[inline]
    fn enter(&mut self, at: Place, columns: usize) -> Result<bool, RowError> {
        let (_, definition) = self.peek(at.column).ok_or(RowError::Inconsistent(at.column))?;
        if definition > at.definition { Ok(true) } else { self.absent(at, columns).map(|()| false) }
    }

    /// Calls `element` with the place of each element of the list here.
    #[inline]
    fn list(
        &mut self,
        at: Place,
        columns: usize,
        mut element: impl FnMut(&mut Self, Place) -> Result<(), RowError>,
    ) -> Result<(), RowError> {
        if self.enter(at, columns)? {
            element(self, at.element(0))?;
            let further = at.element(1);
            while self
                .peek(at.column)
                .is_some_and(|(repetition, _)| repetition == further.repetition)
            {
                element(self, further)?;
            }
        }
        Ok(())
    }
}

/// A field type that can be read back. `#[derive(Record)]` provides it where every field has it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read back from a log",
    note = "a borrowed list has nowhere to live: read into a struct that has a `Vec` or `heapless::Vec` there"
)]
pub trait FromLeaves<'a>: Sized {
    /// Takes the entries of one value.
    fn assemble(at: Place, entries: &mut impl Entries<'a>) -> Result<Self, RowError>;

    /// Takes the elements of a slice of this type; `keep` says whether it had room for each.
    #[doc(hidden)]
    #[inline]
    fn assemble_slice<E: Entries<'a>>(
        at: Place,
        columns: usize,
        entries: &mut E,
        mut keep: impl FnMut(Self) -> bool,
    ) -> Result<(), RowError> {
        entries.list(at, columns, |entries, at| {
            if keep(Self::assemble(at, entries)?) {
                Ok(())
            } else {
                Err(RowError::Capacity(at.column))
            }
        })
    }
}
