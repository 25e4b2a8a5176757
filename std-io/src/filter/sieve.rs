//! A filter, bound to a stream's fields, and tried on decoded rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use siltlog_core::schema::{Column, Shape};

use super::condition::Set;
use super::{Comparison, Expression, Filter};
use crate::arrow::{Adapter, Stop, plain_field};
use crate::merge::{Step, merge};
use crate::read::{Catalog, Decoded, Output, Projection};
use crate::{Error, METADATA, Result, Scan, Tree};

/// What a version of the schema has for a field.
#[derive(Clone, Copy)]
pub enum Stored {
    /// This column, with its values as they are or widened.
    Column(usize, Column),
    Nothing,
    /// Something that has to be converted first.
    Other,
}

/// A field that a filter names.
pub struct Subject {
    /// Which of the projection's outputs it is in, and the field or element at each level below.
    pub output: usize,
    path: Vec<usize>,
    pub stored: Vec<Stored>,
}

pub enum Condition {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    IsNull(Subject),
    IsIn(Subject, Set),
}

pub struct Sieve {
    pub(super) catalog: Arc<Catalog>,
    pub projection: Projection,
    pub(super) condition: Condition,
    /// Whether a bloom filter could help.
    pub seeks_keys: bool,
}

impl Expression {
    fn fields<'a>(&'a self, all: &mut Vec<&'a str>) {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().for_each(|term| term.fields(all)),
            Self::Not(term) => term.fields(all),
            Self::IsNull(field) | Self::Compare(field, ..) => all.push(field),
        }
    }
}

/// The longest of some names that a path starts with, and the rest of the path.
fn step<'a, 'n>(path: &'a str, names: impl Iterator<Item = &'n str>) -> Option<(usize, &'a str)> {
    let fitting = names.enumerate().filter_map(|(index, name)| {
        Some((
            index,
            path.strip_prefix(name)
                .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?,
        ))
    });
    fitting.min_by_key(|(_, rest)| rest.len())
}

impl Sieve {
    pub fn new(scan: &Scan, Filter(expression): &Filter) -> Result<Self> {
        let (all_names, mut fields) =
            (merge(&scan.stream().versions, &scan.edits, |_| false)?.all_names, Vec::new());
        expression.fields(&mut fields);
        let column = |field: &str| {
            step(field, all_names.iter().map(String::as_str))
                .filter(|_| !field.starts_with(METADATA))
                .map_or(field.to_owned(), |(index, _)| all_names[index].clone())
        };
        let columns = Vec::from_iter(fields.into_iter().map(column).collect::<BTreeSet<_>>());
        let projection = Projection::new(scan, Some(&columns), &[], false)?;
        if projection.merged.has_blobs {
            return Err(Error::Filter("it cannot look at a field that has blobs".into()));
        }
        let mut sieve = Self {
            catalog: scan.catalog.clone(),
            projection,
            condition: Condition::All(Vec::new()),
            seeks_keys: false,
        };
        sieve.condition = sieve.bind(scan, expression)?;
        // Rows are tried as they are stored, which is what the statistics are of.
        let Projection { fields, outputs, .. } = &mut sieve.projection;
        let plain = fields.iter().zip(outputs).map(|(field, output)| match output {
            Output::Field(_) => plain_field(field).map_or(field.clone(), Arc::new),
            _ => field.clone(),
        });
        *fields = plain.collect();
        Ok(sieve)
    }

    fn bind(&mut self, scan: &Scan, expression: &Expression) -> Result<Condition> {
        let mut each = |terms: &[Expression]| {
            terms.iter().map(|term| self.bind(scan, term)).collect::<Result<_>>()
        };
        Ok(match expression {
            Expression::All(terms) => Condition::All(each(terms)?),
            Expression::Any(terms) => Condition::Any(each(terms)?),
            Expression::Not(term) => Condition::Not(self.bind(scan, term)?.into()),
            Expression::IsNull(field) => Condition::IsNull(self.subject(scan, field)?.0),
            Expression::Compare(field, comparison, value, is_quoted) => {
                let (subject, data_type) = self.subject(scan, field)?;
                let set =
                    Set::new(&data_type, *comparison, value, *is_quoted).map_err(|wanted| {
                        Error::Filter(format!(
                            "{field} cannot be compared with {value:?}: it takes {wanted}"
                        ))
                    })?;
                self.seeks_keys |= set.is_one_value();
                let condition = Condition::IsIn(subject, set);
                if *comparison == Comparison::NotEqual {
                    Condition::Not(condition.into())
                } else {
                    condition
                }
            }
        })
    }

    fn subject(&self, scan: &Scan, name: &str) -> Result<(Subject, DataType)> {
        let Projection { fields, outputs, merged, .. } = &self.projection;
        let missing =
            || Error::NoSuchColumn { name: name.into(), available: merged.tree.column_names() };
        let (output, mut rest) =
            step(name, fields.iter().map(|field| field.name().as_str())).ok_or_else(missing)?;
        let (mut path, mut data_type) = (Vec::new(), fields[output].data_type());
        while !rest.is_empty() {
            let next = match data_type {
                DataType::Struct(fields) => rest
                    .strip_prefix('.')
                    .and_then(|rest| step(rest, fields.iter().map(|field| field.name().as_str())))
                    .map(|(index, rest)| (index, rest, &fields[index])),
                DataType::FixedSizeList(element, len) => rest
                    .strip_prefix('[')
                    .and_then(|rest| rest.split_once(']'))
                    .and_then(|(index, rest)| {
                        Some((
                            index.parse().ok().filter(|&index| index < *len as usize)?,
                            rest,
                            element,
                        ))
                    }),
                _ => None,
            };
            let (index, field);
            (index, rest, field) = next.ok_or_else(missing)?;
            path.push(index);
            data_type = field.data_type();
        }
        let of_version =
            |((tree, steps), columns): ((&Tree, &Vec<_>), &Vec<_>)| match outputs[output] {
                Output::Field(index) if scan.edits.casts.is_empty() => locate(
                    tree,
                    columns,
                    0,
                    &Step::Fields(steps.clone()),
                    &[&[index], &path[..]].concat(),
                ),
                _ => Stored::Other,
            };
        let stored = scan
            .stream()
            .versions
            .iter()
            .zip(&merged.steps)
            .zip(&scan.stream().columns)
            .map(of_version)
            .collect();
        Ok((Subject { output, path, stored }, data_type.clone()))
    }

    /// Which rows pass.
    pub fn evaluate(&self, scan: &Scan, mut decoded: Decoded) -> Result<BooleanBuffer> {
        let (arrays, mut no_blobs) =
            (self.projection.assemble(scan, &mut decoded, 1)?, |_, _: &mut Vec<u8>| Ok(()));
        let columns = self
            .projection
            .adapt(
                &mut Adapter::new(&mut no_blobs, false),
                decoded.version,
                arrays.into_iter(),
                decoded.rows,
            )
            .map_err(Stop::into_error)?;
        self.condition.rows(true, &columns, decoded.rows)
    }
}

/// Follows a path of the merged schema into a stored field, which starts at a column.
fn locate(tree: &Tree, columns: &[Column], first: usize, step: &Step, path: &[usize]) -> Stored {
    let child = |index: usize, step: &Step| {
        tree.placed_children().nth(index).map_or(Stored::Other, |(column, child)| {
            locate(child, columns, first + column, step, &path[1..])
        })
    };
    match (step, path.first(), tree.shape) {
        (Step::Keep | Step::Convert(None), None, Shape::Leaf(_)) => {
            Stored::Column(first, columns[first])
        }
        (Step::Keep, Some(&index), _) => child(index, step),
        (Step::Element(step), Some(&index), _) => child(index, step),
        (Step::Fields(steps), Some(&index), _) => match steps.get(index) {
            Some((Some(index), step)) => child(*index, step),
            _ => Stored::Nothing,
        },
        _ => Stored::Other,
    }
}

impl Subject {
    /// Its values, and which of them are not null.
    fn values(&self, columns: &[ArrayRef], rows: usize) -> Result<(ArrayRef, BooleanBuffer)> {
        let mut array = columns[self.output].clone();
        let mut nulls = array.logical_nulls();
        for &index in &self.path {
            array = match array.as_fixed_size_list_opt() {
                Some(list) => arrow_select::take::take(
                    list.values(),
                    &UInt64Array::from_iter_values(
                        (0..rows).map(|row| (row * list.value_length() as usize + index) as u64),
                    ),
                    None,
                )?,
                None => array.as_struct().column(index).clone(),
            };
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        Ok((array, nulls.map_or_else(|| BooleanBuffer::new_set(rows), NullBuffer::into_inner)))
    }
}

impl Condition {
    /// The rows for which it is true, or else false. With nulls, some are neither.
    fn rows(&self, truth: bool, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        Ok(match self {
            Self::All(terms) | Self::Any(terms) => {
                let needs_all = matches!(self, Self::All(_)) == truth;
                let mut found = if needs_all {
                    BooleanBuffer::new_set(rows)
                } else {
                    BooleanBuffer::new_unset(rows)
                };
                for term in terms {
                    let own = term.rows(truth, columns, rows)?;
                    found = if needs_all { &found & &own } else { &found | &own };
                }
                found
            }
            Self::Not(term) => term.rows(!truth, columns, rows)?,
            Self::IsNull(subject) => subject
                .values(columns, rows)
                .map(|(_, valid)| if truth { !&valid } else { valid })?,
            Self::IsIn(subject, set) => {
                let (array, valid) = subject.values(columns, rows)?;
                let inside = set.test(&array);
                &valid & &if truth { inside } else { !&inside }
            }
        })
    }
}
