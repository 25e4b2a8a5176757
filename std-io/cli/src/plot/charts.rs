//! Which columns become lines, on which charts, and their values as floats.

use std::collections::HashMap;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, Float64Array, RecordBatch, UInt64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, Schema};
use siltlog::core::schema::Shape;
use siltlog::{StreamInfo, Tree};

use crate::print::cells::unit;

/// As many as the page has colours.
const MAX_LINES: usize = 8;

/// A field. The elements of an array share a chart.
pub struct Chart {
    pub name: String,
    pub unit: Option<String>,
    /// For a bool or an enum, the names of the values from 0 on.
    pub states: Vec<String>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub name: String,
    /// The column, and then the field of each struct or element of each array that leads here.
    path: Vec<usize>,
}

/// The charts of a stream.
#[derive(Default)]
pub struct Charts {
    pub all: Vec<Chart>,
    /// The fields that cannot be drawn, such as text.
    pub left_out: Vec<String>,
}

/// A field on the way down a schema.
#[derive(Clone)]
struct Place<'a> {
    chart: String,
    line: String,
    path: Vec<usize>,
    unit: Option<&'a str>,
    /// The field in each version of the stream. Arrow's types do not tell an enum from text.
    versions: Vec<&'a Tree>,
}

impl Charts {
    /// For every column but the axis: `x`, or else the times.
    pub fn of(schema: &Schema, stream: &StreamInfo, x: Option<&str>) -> Self {
        let mut charts = Self::default();
        for (index, field) in schema.fields().iter().enumerate() {
            let name = field.name();
            if Some(name.as_str()) != x {
                let versions = children(&stream.versions, name);
                let (chart, line) = (name.clone(), name.clone());
                let place = Place { chart, line, path: vec![index], unit: None, versions };
                charts.add(field, place, x.is_none());
            }
        }
        charts
    }

    fn add<'a>(&mut self, field: &'a Field, mut place: Place<'a>, is_against_time: bool) {
        place.unit = unit(field).or(place.unit);
        let is_time =
            |tree: &&Tree| tree.attributes.time.is_some() || tree.attributes.utc.is_some();
        let path = |index| [&place.path[..], &[index]].concat();
        match field.data_type() {
            _ if is_against_time && place.versions.iter().any(is_time) => {}
            DataType::Struct(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    let inner = Place {
                        chart: format!("{}.{}", place.chart, field.name()),
                        line: format!("{}.{}", place.line, field.name()),
                        path: path(index),
                        unit: place.unit,
                        versions: children(place.versions.iter().copied(), field.name()),
                    };
                    self.add(field, inner, is_against_time);
                }
            }
            DataType::FixedSizeList(element, len) => {
                for index in 0..*len as usize {
                    let inner = Place {
                        line: format!("{}[{index}]", place.line),
                        path: path(index),
                        versions: place.versions.iter().flat_map(|tree| &tree.children).collect(),
                        ..place.clone()
                    };
                    self.add(element, inner, is_against_time);
                }
            }
            DataType::Boolean => self.add_line(place, None, vec!["false".into(), "true".into()]),
            DataType::Duration(_) => self.add_line(place, Some("s"), Vec::new()),
            number if number.is_numeric() => self.add_line(place, None, Vec::new()),
            other => match variants(&place.versions).filter(|_| *other == DataType::Utf8) {
                Some(variants) => self.add_line(place, None, variants),
                None if self.left_out.contains(&place.chart) => {}
                None => self.left_out.push(place.chart),
            },
        }
    }

    fn add_line(&mut self, place: Place, unit: Option<&str>, states: Vec<String>) {
        let line = Line { name: place.line, path: place.path };
        let has_room = |chart: &&mut Chart| {
            chart.name == place.chart && chart.states == states && chart.lines.len() < MAX_LINES
        };
        match self.all.iter_mut().rfind(has_room) {
            Some(chart) => chart.lines.push(line),
            None => {
                let unit = unit.map(Into::into).or(place.unit.map(Into::into));
                self.all.push(Chart { name: place.chart, unit, states, lines: vec![line] })
            }
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = (&Chart, &Line)> {
        self.all.iter().flat_map(|chart| chart.lines.iter().map(move |line| (chart, line)))
    }

    /// The values of each of the [`lines`](Self::lines).
    pub fn values(&self, batch: &RecordBatch) -> Result<Vec<Float64Array>> {
        self.lines().map(|(chart, line)| line.values(batch, &chart.states)).collect()
    }
}

impl Line {
    fn values(&self, batch: &RecordBatch, states: &[String]) -> Result<Float64Array> {
        let (mut array, mut nulls) = (batch.column(self.path[0]).clone(), None);
        for &index in &self.path[1..] {
            nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
            array = match array.as_fixed_size_list_opt() {
                Some(list) => {
                    let len = list.value_length() as usize;
                    let places = (0..list.len()).map(|row| (row * len + index) as u64);
                    let places = UInt64Array::from_iter_values(places);
                    arrow_select::take::take(list.values(), &places, None)?
                }
                None => array.as_struct().column(index).clone(),
            };
        }
        let values = match array.as_string_opt::<i32>() {
            Some(names) => {
                let numbers: HashMap<_, _> =
                    states.iter().map(String::as_str).zip(0u32..).collect();
                names.iter().map(|name| Some(f64::from(*numbers.get(name?)?))).collect()
            }
            None => floats(&array)?,
        };
        let nulls = NullBuffer::union(nulls.as_ref(), values.nulls());
        Ok(Float64Array::new(values.values().clone(), nulls))
    }
}

/// Numbers as they are, and dates, times and durations as seconds.
pub fn floats(array: &ArrayRef) -> Result<Float64Array> {
    let (nanoseconds, stored) = match array.data_type() {
        DataType::Timestamp(tick, _) | DataType::Duration(tick) | DataType::Time64(tick) => {
            (siltlog::arrow::tick(*tick).nanoseconds().into(), DataType::Int64)
        }
        DataType::Time32(tick) => {
            (siltlog::arrow::tick(*tick).nanoseconds().into(), DataType::Int32)
        }
        DataType::Date32 => (86_400e9, DataType::Int32),
        DataType::Date64 => (1e6, DataType::Int64),
        _ => return Ok(arrow_cast::cast(array, &DataType::Float64)?.as_primitive().clone()),
    };
    let per_second: f64 = 1e9 / nanoseconds;
    Ok(floats(&arrow_cast::cast(array, &stored)?)?
        .unary::<_, Float64Type>(|ticks| ticks / per_second))
}

fn children<'a>(parents: impl IntoIterator<Item = &'a Tree>, name: &str) -> Vec<&'a Tree> {
    let all = parents.into_iter().flat_map(|parent| &parent.children);
    all.filter(|child| child.name == name).collect()
}

/// The variants of all versions, if the field is an enum in each.
fn variants(versions: &[&Tree]) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for variant in versions.iter().flat_map(|tree| &tree.children) {
        if !names.contains(&variant.name) {
            names.push(variant.name.clone());
        }
    }
    let is_enum = versions.iter().all(|tree| matches!(tree.shape, Shape::Enum(_)));
    (is_enum && !names.is_empty()).then_some(names)
}
