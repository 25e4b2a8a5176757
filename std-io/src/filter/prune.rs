//! What a filter can come to for rows of which only something is known. A doubt always means reading them.

use std::ops::{Bound, Range};

use siltlog_core::coding::numeric::NumberType;
use siltlog_core::content::{Bloom, ColumnStatistics, Ranks};
use siltlog_core::schema::{Column, LeafType};

use super::condition::Set;
use super::sieve::{Condition, Sieve, Stored, Subject};
use crate::read::{Catalog, Output, SchemaId};

/// What is known of some rows of one file and version.
#[derive(Default)]
pub struct Facts<'a> {
    pub file: usize,
    pub version: usize,
    /// Their origin and their numbers there, if all have the same.
    pub origin: Option<usize>,
    pub numbers: Option<Range<u64>>,
    pub rows: u64,
    pub keys: Option<(u32, Ranks)>,
    pub statistics: &'a [ColumnStatistics],
    pub bloom: Option<(usize, &'a [u8])>,
}

impl Facts<'_> {
    pub fn of(file: usize, version: usize) -> Self {
        Self { file, version, ..Self::default() }
    }

    /// Those of some stored rows.
    pub fn of_rows(
        catalog: &Catalog,
        file: usize,
        version: usize,
        schema: SchemaId,
        rows: Range<u64>,
    ) -> Self {
        let (log, mut facts) =
            (&catalog.files[file], Self { rows: rows.end - rows.start, ..Self::of(file, version) });
        if let Some((index, _)) =
            log.spans_of(schema, rows.clone()).next().filter(|(_, own)| *own == rows)
        {
            let span = &log.spans[index];
            let number = |row: u64| span.numbers.start + (row - span.rows.start);
            (facts.origin, facts.numbers) = (
                Some(span.origin),
                Some(if span.has_holes() {
                    span.numbers.clone()
                } else {
                    number(rows.start)..number(rows.end)
                }),
            );
        }
        facts
    }

    fn ranks(&self, column: usize) -> Option<Ranks> {
        let key = self.keys.filter(|keys| keys.0 as usize == column).map(|keys| keys.1);
        key.or_else(|| self.statistics(column).map(|found| found.ranks))
    }

    fn statistics(&self, column: usize) -> Option<&ColumnStatistics> {
        self.statistics
            .binary_search_by_key(&column, |found| found.column)
            .ok()
            .map(|index| &self.statistics[index])
    }
}

/// What a condition may come to.
#[derive(Clone, Copy)]
struct Outcomes {
    yes: bool,
    no: bool,
    null: bool,
}

const ANY: Outcomes = Outcomes { yes: true, no: true, null: true };
const NULL: Outcomes = Outcomes { yes: false, no: false, null: true };

impl Outcomes {
    fn not(self) -> Self {
        Self { yes: self.no, no: self.yes, ..self }
    }

    fn and(self, other: Self) -> Self {
        Self { yes: self.yes && other.yes, no: self.no || other.no, null: self.null || other.null }
    }

    /// Of values that are not null, and lie between two integers. With no set, whether there are any.
    fn of_integers(set: Option<&Set>, least: i128, most: i128) -> Self {
        match set {
            Some(Set::Integers(range)) => Self {
                yes: least.max(*range.start()) <= most.min(*range.end()),
                no: !(range.contains(&least) && range.contains(&most)),
                null: false,
            },
            Some(Set::Floats(range)) => Self {
                yes: (least as f64).max(*range.start()) <= (most as f64).min(*range.end()),
                no: true,
                null: false,
            },
            _ => Self { null: false, ..ANY },
        }
    }
}

fn float(ty: NumberType, bits: u64) -> f64 {
    if ty == NumberType::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// What an integer's rank is above its value.
fn bias(ty: NumberType) -> i128 {
    i128::from(ty.is_signed()) << (8 * ty.size() - 1)
}

/// The hash that the one value of a set has in a column, if that is sure.
fn hash(set: &Set, ty: LeafType) -> Option<u64> {
    let rank = match (set, ty) {
        _ if !set.is_one_value() => None,
        (Set::Bytes(Bound::Included(bytes), _), LeafType::Text | LeafType::Bytes) => {
            return Some(Bloom::hash_bytes(bytes));
        }
        (Set::Integers(range), LeafType::Number(ty)) if !ty.is_float() => {
            (range.start() + bias(ty)).try_into().ok()
        }
        (Set::Floats(range), LeafType::Number(NumberType::F32)) => {
            Ranks::of_number(NumberType::F32, (*range.start() as f32).to_bits().into())
        }
        (Set::Floats(range), LeafType::Number(NumberType::F64)) => {
            Ranks::of_number(NumberType::F64, range.start().to_bits())
        }
        _ => None,
    };
    rank.map(Bloom::hash_rank)
}

impl Sieve {
    pub fn may_match(&self, facts: &Facts) -> bool {
        self.outcomes(&self.condition, facts).yes
    }

    pub fn matches_all(&self, facts: &Facts) -> bool {
        matches!(self.outcomes(&self.condition, facts), Outcomes { no: false, null: false, .. })
    }

    fn outcomes(&self, condition: &Condition, facts: &Facts) -> Outcomes {
        let always = Outcomes { yes: true, no: false, null: false };
        match condition {
            Condition::All(terms) => {
                terms.iter().map(|term| self.outcomes(term, facts)).fold(always, Outcomes::and)
            }
            Condition::Any(terms) => terms
                .iter()
                .map(|term| self.outcomes(term, facts).not())
                .fold(always, Outcomes::and)
                .not(),
            Condition::Not(term) => self.outcomes(term, facts).not(),
            Condition::IsIn(subject, set) => self.of_subject(subject, Some(set), facts),
            Condition::IsNull(subject) => {
                let values = self.of_subject(subject, None, facts);
                Outcomes { yes: values.null, no: values.yes || values.no, null: false }
            }
        }
    }

    fn of_subject(&self, subject: &Subject, set: Option<&Set>, facts: &Facts) -> Outcomes {
        let (output, origin) = (&self.projection.outputs[subject.output], facts.origin);
        match (output, subject.stored[facts.version], origin) {
            (Output::Field(_), Stored::Column(column, stored), _) => {
                of_column(column, stored, set, facts)
            }
            (Output::Field(_), Stored::Nothing, _) => NULL,
            (Output::Field(_), ..) | (.., None) => ANY,
            (Output::Row, ..) => facts.numbers.as_ref().map_or(ANY, |numbers| {
                Outcomes::of_integers(set, numbers.start.into(), i128::from(numbers.end) - 1)
            }),
            (Output::Utc, _, Some(origin)) => self.of_dates(set, facts, origin).unwrap_or(ANY),
            (Output::Boot | Output::Generation, _, Some(origin)) => output
                .number(&self.catalog, facts.file, origin)
                .map_or(NULL, |number| Outcomes::of_integers(set, number.into(), number.into())),
            (_, _, Some(origin)) => {
                output.text(&self.catalog, facts.file, origin).map_or(NULL, |text| {
                    let yes = set.is_some_and(|set| set.has_bytes(text.as_bytes()));
                    Outcomes { yes, no: !yes, null: false }
                })
            }
        }
    }

    fn of_dates(&self, set: Option<&Set>, facts: &Facts, origin: usize) -> Option<Outcomes> {
        let (anchors, times) = self.projection.clocks.as_ref()?;
        let [time] = &times[facts.version][..] else { return None };
        let Some((least, most)) = anchors.offsets(time, facts.file, origin) else {
            return Some(NULL);
        };
        let ranks = facts.ranks(time.column)?;
        let [first, last] = [ranks.least, ranks.most]
            .map(|rank| time.to_nanoseconds(Ranks::to_bits(time.ty, rank)));
        let (first, last) = (first?, last?);
        Some(Outcomes {
            null: true,
            ..Outcomes::of_integers(set, first.min(last) + least, first.max(last) + most)
        })
    }
}

fn of_column(column: usize, stored: Column, set: Option<&Set>, facts: &Facts) -> Outcomes {
    let (ty, is_optional) = (stored.ty, stored.max_definition > 0);
    let values = facts.statistics(column).map(|found| found.values);
    if values == Some(0) {
        return NULL;
    }
    let mut outcomes = match (facts.ranks(column), ty, set) {
        (Some(Ranks { least, most }), LeafType::Number(ty), _) if !ty.is_float() => {
            Outcomes::of_integers(set, i128::from(least) - bias(ty), i128::from(most) - bias(ty))
        }
        (Some(Ranks { least, most }), LeafType::Number(ty), Some(Set::Floats(range))) => {
            let [least, most] = [least, most].map(|rank| float(ty, Ranks::to_bits(ty, rank)));
            Outcomes { yes: least.max(*range.start()) <= most.min(*range.end()), ..ANY }
        }
        (Some(ranks), LeafType::Text | LeafType::Bytes, Some(Set::Bytes(least, most))) => {
            let rank = |bound: &Bound<Vec<u8>>, open| {
                if let Bound::Included(bytes) | Bound::Excluded(bytes) = bound {
                    Ranks::of_bytes(bytes)
                } else {
                    open
                }
            };
            Outcomes {
                yes: rank(least, 0) <= ranks.most && ranks.least <= rank(most, u64::MAX),
                ..ANY
            }
        }
        _ => ANY,
    };
    if let (Some((_, bits)), Some(hash)) =
        (facts.bloom.filter(|bloom| bloom.0 == column), set.and_then(|set| hash(set, ty)))
    {
        outcomes.yes &= Bloom::may_hold(bits, hash);
        outcomes.no |= !outcomes.yes;
    }
    Outcomes { null: is_optional && values != Some(facts.rows), ..outcomes }
}
