//! Filters: their text, what they mean for a stream's types, and which blocks they rule out.

mod condition;
mod literal;
mod parse;
mod prune;
mod sieve;

pub(crate) use prune::Facts;
pub(crate) use sieve::Sieve;

/// A condition on rows, such as `t >= 1000 and (id == 0x123 or not fix.valid)`. Get one with
/// [`str::parse`], or build it.
///
/// | what | spelling |
/// | --- | --- |
/// | a field | `t`, `fix.latitude`, `accel[2]`, `_utc`, or any name in backticks |
/// | a comparison | `==` or `=`, `!=`, `<`, `<=`, `>`, `>=`, `in (1, 2)`, `is null`, `is not null`; a `bool` alone |
/// | a value | a number, `0x` and hex, `true`, `false`, or text, a date or a time of day in quotes |
/// | logic | `not`, `and`, `or`, and brackets |
///
/// A comparison with null is neither true nor false, as in SQL. NaN is only ever unequal, and the two
/// zeros are equal. A date is in UTC unless it has an offset. A timestamp or a duration can be
/// compared with a number of its ticks.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter(Expression);

/// How a field stands to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Clone, Debug, PartialEq)]
enum Expression {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    IsNull(String),
    /// The value is spelled as the field's type needs; the flag says that it stood in quotes.
    Compare(String, Comparison, String, bool),
}

impl Filter {
    /// Compares a field with a value, which is taken as that field's type.
    pub fn compare(field: impl Into<String>, comparison: Comparison, value: impl ToString) -> Self {
        Self(Expression::Compare(field.into(), comparison, value.to_string(), false))
    }

    /// Holds where both do.
    pub fn and(self, other: Self) -> Self {
        Self(Expression::All(vec![self.0, other.0]))
    }
}
