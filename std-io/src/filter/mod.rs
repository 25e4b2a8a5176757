//! Filters: their text, what they mean for a stream's types, and which blocks they rule out.

mod condition;
mod literal;
mod parse;
mod prune;
mod sieve;

pub(crate) use prune::Facts;
pub(crate) use sieve::Sieve;

use arrow_schema::DataType;

use crate::arrow::logical_type_of;
use crate::{Error, Result, Scan, Tree};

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

impl Scan {
    /// Compares the stream's time with a number of its ticks, or its rows' dates with a date. If
    /// no clock dates them, its first column of dates does.
    pub fn time_filter(&self, comparison: Comparison, time: &str) -> Result<Filter> {
        let is_date = |field: &&Tree| {
            matches!(
                logical_type_of(field),
                Some(DataType::Date32 | DataType::Date64 | DataType::Timestamp(..))
            )
        };
        let (field, lack) = match time.parse::<f64>() {
            Ok(_) => (self.time_field(), "has no time field"),
            Err(_) if self.is_dated()? => (Some(crate::UTC), ""),
            Err(_) => (
                self.stream()
                    .versions
                    .iter()
                    .flat_map(|schema| &schema.children)
                    .find(is_date)
                    .map(|field| field.name.as_str()),
                "has no dates, as no anchor ties its clock to UTC",
            ),
        };
        Ok(Filter::compare(
            field.ok_or_else(|| {
                Error::Filter(format!("the stream {:?} {lack}", self.stream().name))
            })?,
            comparison,
            time,
        ))
    }

    /// Looks for a key in a field: by default that of the stream's index, or else its time.
    pub fn key_filter(&self, field: Option<&str>, key: &str) -> Result<Filter> {
        let missing = || {
            Error::Filter("the stream has no key and no time, so name the field to look in".into())
        };
        Ok(Filter::compare(
            field.or(self.stream().key.as_deref()).or(self.time_field()).ok_or_else(missing)?,
            Comparison::Equal,
            key,
        ))
    }

    fn time_field(&self) -> Option<&str> {
        self.stream()
            .versions
            .iter()
            .rev()
            .find_map(|version| Some(version.time_field()?.name.as_str()))
    }
}
