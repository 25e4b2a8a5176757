//! What each column is read as: by the schema, or else by what all its cells can be.

use anyhow::{Context, Result, bail, ensure};
use siltlog::Tree;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::{LeafType, Shape, TimeUnit};

use super::Options;
use super::facts::*;
use super::headings::Heading;
use super::layout::Layout;
use crate::import::cell::{CellParser, Temporal};
use crate::import::dates::DateOrder;
use crate::import::numbers::DecimalMark;

/// A leaf of the schema, and where it comes from.
#[derive(Clone)]
pub struct Column {
    /// With its whole name, and optional if anything around it is.
    pub field: Tree,
    /// Which cell of a record it is.
    pub cell: usize,
    pub parser: CellParser,
    /// For a time of day: the cell that has its date.
    pub date_cell: Option<usize>,
}

pub struct Plan {
    pub tree: Tree,
    pub columns: Vec<Column>,
    /// The cells that no column reads, because they have no heading and no value.
    pub unnamed: Vec<usize>,
    /// What the user should hear of.
    pub notes: Vec<String>,
}

/// What is known of a file.
pub struct Evidence<'a> {
    pub layout: &'a Layout,
    pub facts: &'a [Facts],
    pub options: &'a Options,
}

/// The leaves of a schema, named as `silt cat` heads their columns.
pub fn leaves(schema: &Tree) -> Result<Vec<Tree>> {
    fn add(field: &Tree, optional: bool, all: &mut Vec<Tree>) -> Result<()> {
        ensure!(
            field.shape != Shape::List,
            "CSV cannot hold the list {:?}; import JSON Lines instead",
            field.name
        );
        let optional = optional || field.optional;
        all.extend(field.shape.stored_as().map(|_| Tree { optional, ..field.clone() }));
        field.placed_children().try_for_each(|(_, child)| add(child, optional, all))
    }
    let mut all = Vec::new();
    add(schema, false, &mut all)?;
    Ok(all
        .into_iter()
        .zip(schema.column_names())
        .map(|(leaf, name)| Tree { name, ..leaf })
        .collect())
}

fn shown(example: &Option<Example>) -> String {
    example.as_ref().map_or(String::new(), |(line, text)| format!("{text:?} on line {line}"))
}

impl Evidence<'_> {
    /// The decimal mark of a column: the one that its own cells allow, or else the other columns'.
    fn mark(&self, cell: usize) -> Result<DecimalMark> {
        let only = |facts: &Facts| match marks(facts.ways) {
            [true, false] => Some(DecimalMark::Point),
            [false, true] => Some(DecimalMark::Comma),
            _ => None,
        };
        let (facts, separator) = (&self.facts[cell], self.layout.separator);
        // Where commas part the cells and any number has a point, one in quotes is more likely a list.
        let has_point = |facts: &Facts| {
            only(facts) == Some(DecimalMark::Point)
                || facts.doubtful.as_ref().is_some_and(|cell| cell.1.contains('.'))
        };
        if let Some(mark) =
            self.options.decimal.or((separator == b',' && self.facts.iter().any(has_point))
                .then_some(DecimalMark::Point))
        {
            return Ok(mark);
        }
        let Some(doubtful) = &facts.doubtful else {
            return Ok(only(facts).unwrap_or(DecimalMark::Point));
        };
        let shown_by = |mark| {
            only(facts).map_or_else(
                || self.facts.iter().any(|facts| only(facts) == Some(mark)),
                |own| own == mark,
            )
        };
        Ok(match (DecimalMark::BOTH.map(shown_by), doubtful.1.contains(','), separator == b';') {
            ([true, false], ..) | ([false, false], false, false) => DecimalMark::Point,
            ([false, true], true, _) | ([false, true], _, true) | ([false, false], true, true) => {
                DecimalMark::Comma
            }
            (_, has_comma, _) => bail!(
                "the {} in {} may be a decimal mark or group thousands; say which the mark is with --decimal point or --decimal comma",
                if has_comma { "comma" } else { "point" },
                shown(&facts.doubtful)
            ),
        })
    }

    /// The order of a column's dates: the one that all of them allow.
    fn order(&self, cell: usize) -> Result<DateOrder> {
        let facts = &self.facts[cell];
        let allowed = |facts: &Facts| {
            DateOrder::ALL
                .into_iter()
                .filter(|&order| facts.ways & DATED << order as u32 != 0)
                // Nobody writes the month first with dots, unless no other order will do.
                .filter(|&order| {
                    order != DateOrder::Mdy
                        || facts.ways & DOTS == 0
                        || facts.ways & ANY_DATE == DATED << order as u32
                })
                .collect::<Vec<_>>()
        };
        let elsewhere = |order| self.facts.iter().any(|other| allowed(other) == [order]);
        Ok(match (self.options.dates, &allowed(facts)[..]) {
            (Some(order), _) | (_, &[order]) => order,
            (_, []) => DateOrder::Dmy,
            (_, &[first, ..]) if facts.ways & ONE_DAY != 0 => first,
            (_, orders)
                if let [order] = orders
                    .iter()
                    .copied()
                    .filter(|&order| elsewhere(order))
                    .collect::<Vec<_>>()[..] =>
            {
                order
            }
            (_, orders) => bail!(
                "no date shows which of its numbers is the day, as in {}; say so with {}",
                shown(&facts.first_value),
                orders
                    .iter()
                    .map(|order| format!("--dates {}", order.name()))
                    .collect::<Vec<_>>()
                    .join(" or ")
            ),
        })
    }

    fn column(&self, field: Tree, cell: usize, date_cell: Option<usize>) -> Result<Column> {
        let parser = || {
            let mut parser = CellParser::new(self.options.binary);
            match (Temporal::of(&field), field.shape) {
                (Some(_), _) => {
                    (parser.order, parser.offset) = (
                        self.order(date_cell.unwrap_or(cell))?,
                        self.offset(cell, date_cell).unwrap_or(0),
                    )
                }
                (_, Shape::Leaf(LeafType::Number(_))) => parser.mark = self.mark(cell)?,
                _ => {}
            }
            anyhow::Ok(parser)
        };
        Ok(Column {
            parser: parser().with_context(|| format!("column {:?}", field.name))?,
            field,
            cell,
            date_cell,
        })
    }

    fn offset(&self, cell: usize, date_cell: Option<usize>) -> Option<i64> {
        [cell].into_iter().chain(date_cell).find_map(|cell| self.layout.headings[cell].offset())
    }

    /// The column of dates that a column of times of day goes with.
    fn date_cell(&self, cell: usize) -> Option<usize> {
        let having = |way: Ways| {
            (0..self.facts.len()).filter(move |&cell| {
                self.facts[cell].first_value.is_some()
                    && !self.facts[cell].is_text()
                    && self.facts[cell].ways & way != 0
            })
        };
        let dates: Vec<_> = having(ANY_DATE).collect();
        let &[date] = &dates[..] else { return None };
        let time = having(TIME_OF_DAY).find(|time| time.abs_diff(date) == 1);
        let is_always_dated =
            !self.facts[date].has_empty && self.facts[date].first_missing.is_none();
        (time == Some(cell) && self.facts[date].ways & NO_TIME != 0 && is_always_dated)
            .then_some(date)
    }

    pub fn by_schema(&self, schema: &Tree) -> Result<Plan> {
        let (headings, line) = (&self.layout.headings, self.layout.header_line.unwrap_or(1));
        let (mut columns, mut notes, mut taken) =
            (Vec::new(), Vec::new(), vec![false; headings.len()]);
        let mut places = std::collections::HashMap::new();
        let spellings: [fn(&Heading) -> String; 4] = [
            |own| own.written.clone(),
            |own| own.name.clone(),
            |own| own.written.to_lowercase(),
            |own| own.name.to_lowercase(),
        ];
        for spelling in spellings {
            headings
                .iter()
                .enumerate()
                .for_each(|(cell, heading)| _ = places.entry(spelling(heading)).or_insert(cell));
        }
        for (index, field) in leaves(schema)?.into_iter().enumerate() {
            let cell = match self.layout.header_line {
                Some(_) => places
                    .get(field.name.trim())
                    .or(places.get(&field.name.trim().to_lowercase()))
                    .copied(),
                None => Some(index).filter(|&index| index < headings.len()),
            };
            let cell = cell
                .filter(|&cell| !std::mem::replace(&mut taken[cell], true))
                .with_context(|| {
                    format!(
                        "line {line}: the header has no column {:?}; it has {:?}",
                        field.name,
                        headings.iter().map(|heading| &heading.written).collect::<Vec<_>>()
                    )
                })?;
            let date_cell = self
                .date_cell(cell)
                .filter(|_| matches!(Temporal::of(&field), Some(Temporal::Timestamp(_))));
            columns.push(self.column(field, cell, date_cell)?);
        }
        let (unnamed, named): (Vec<_>, _) = (0..headings.len())
            .filter(|&cell| !taken[cell])
            .partition(|&cell| headings[cell].written.is_empty());
        for name in named.into_iter().map(|cell| &headings[cell].written) {
            ensure!(
                columns.iter().all(|column| column.field.name != *name),
                "line {line}: the column {name:?} stands twice in the header"
            );
            notes.push(format!("the column {name:?} is not in the schema, and is left out"));
        }
        Ok(Plan { tree: schema.clone(), columns, unnamed, notes })
    }

    pub fn by_cells(&self) -> Result<Plan> {
        let (mut columns, mut notes, mut unnamed) = (Vec::new(), Vec::new(), Vec::new());
        for (cell, (heading, facts)) in self.layout.headings.iter().zip(self.facts).enumerate() {
            if heading.written.is_empty()
                && facts.first_value.is_none()
                && facts.first_missing.is_none()
            {
                unnamed.push(cell);
                continue;
            }
            let (name, date_cell) = (&heading.name, self.date_cell(cell));
            let (ty, type_name) =
                self.type_of(cell, date_cell).with_context(|| format!("column {name:?}"))?;
            if ty == LeafType::Text
                && facts.decisive.is_some()
                && facts.decisive != facts.first_value
            {
                notes.push(format!(
                    "the column {name:?} is text, as {} is unlike {}",
                    shown(&facts.decisive),
                    shown(&facts.first_value)
                ));
            }
            if let Some(date) = date_cell {
                notes.push(format!(
                    "the column {name:?} has been given the dates of {:?}",
                    self.layout.headings[date].name
                ));
            }
            let mut field = Tree {
                optional: facts.has_empty || ty != LeafType::Text && facts.first_missing.is_some(),
                ..Tree::new(name, Shape::Leaf(ty))
            };
            (field.attributes.unit, field.attributes.type_name) =
                (heading.unit.clone().filter(|_| type_name.is_none()), type_name);
            columns.push(self.column(field, cell, date_cell)?);
        }
        ensure!(!columns.is_empty(), "the file has no columns");

        let stamp = |column: &Column| {
            Temporal::of(&column.field).and_then(|temporal| {
                if let Temporal::Timestamp(unit) = temporal { Some(unit) } else { None }
            })
        };
        let tick = |column: &Column| {
            self.layout.headings[column.cell].tick().filter(|_| {
                matches!(column.field.shape, Shape::Leaf(LeafType::Number(_)))
                    && Temporal::of(&column.field).is_none()
            })
        };
        if let Some((index, unit)) =
            columns.iter().enumerate().find_map(|(index, column)| Some((index, stamp(column)?)))
        {
            (columns[index].field.attributes.time, columns[index].field.attributes.clock) =
                (Some(unit), Some("utc".into()));
        } else if let Some((index, unit)) =
            columns.iter().enumerate().find_map(|(index, column)| Some((index, tick(column)?)))
        {
            (columns[index].field.attributes.time, columns[index].field.attributes.unit) =
                (Some(unit), None);
        }
        let tree = Tree::structure("", columns.iter().map(|column| column.field.clone()).collect());
        tree.encode()?;
        Ok(Plan { tree, columns, unnamed, notes })
    }

    /// The type that holds every cell of a column, and what its numbers are if they are dates or times.
    fn type_of(&self, cell: usize, date_cell: Option<usize>) -> Result<(LeafType, Option<String>)> {
        let (facts, number) = (&self.facts[cell], LeafType::Number);
        let unit = [
            TimeUnit::Seconds,
            TimeUnit::Milliseconds,
            TimeUnit::Microseconds,
            TimeUnit::Nanoseconds,
        ][facts.decimals.div_ceil(3)]
        .name();
        let has = |way: Ways| facts.ways & way != 0;
        Ok(match () {
            _ if facts.first_value.is_none() => (
                if self.layout.headings[cell].unit.is_some() {
                    number(NumberType::F64)
                } else {
                    LeafType::Text
                },
                None,
            ),
            _ if facts.is_text() => (LeafType::Text, None),
            _ if has(BOOL) => (number(NumberType::Bool), None),
            _ if has(ANY_DATE) && has(NO_TIME) => (number(NumberType::I32), Some("date".into())),
            _ if has(ANY_DATE) || date_cell.is_some() => {
                let is_zoned = has(ZONED) || self.offset(cell, date_cell).is_some();
                (
                    number(NumberType::I64),
                    Some(format!("timestamp[{unit}{}]", if is_zoned { ", UTC" } else { "" })),
                )
            }
            _ if has(TIME_OF_DAY) && has(SECONDS) => (
                number(if facts.decimals > 3 { NumberType::I64 } else { NumberType::I32 }),
                Some(format!("time[{unit}]")),
            ),
            _ if has(TIME_OF_DAY) => (LeafType::Text, None),
            _ => {
                let mark = self.mark(cell)? as u32;
                let fitting =
                    [(I64, NumberType::I64), (U64, NumberType::U64), (F64, NumberType::F64)]
                        .into_iter()
                        .find(|(way, _)| has(way << mark));
                // With the wrong mark given, the first cell that does not fit is named.
                (
                    fitting.map_or(
                        if has(NUMBER << mark) || self.options.decimal.is_none() {
                            LeafType::Text
                        } else {
                            number(NumberType::F64)
                        },
                        |(_, ty)| number(ty),
                    ),
                    None,
                )
            }
        })
    }
}
