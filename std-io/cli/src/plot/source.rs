//! Reading a stream twice: its times for the survey, and then its values.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use siltlog::{Moments, Reader, RowRange, Scan, StreamInfo};

use super::charts::{Charts, floats};
use super::origins::Origins;
use super::survey::{Survey, When};
use super::thin::Trace;
use crate::Usage;
use crate::print::cells::unit;
use crate::selection::{Selected, Selection};

/// The column of `--x`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    pub name: String,
    pub unit: Option<String>,
    is_date: bool,
}

impl Column {
    fn of(field: &Field) -> Result<Self> {
        let (is_date, unit) = match field.data_type() {
            DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => (true, None),
            DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => {
                (false, Some("s".into()))
            }
            number if number.is_numeric() => (false, unit(field).map(Into::into)),
            _ => {
                let name = field.name();
                return Err(
                    Usage(format!("--x needs numbers or dates, and {name:?} has neither")).into()
                );
            }
        };
        Ok(Self { name: field.name().clone(), unit, is_date })
    }
}

/// A stream that is yet to be read.
pub struct Source<'a> {
    selection: &'a Selection,
    log: &'a Reader,
    stream: &'a StreamInfo,
    x: Option<Column>,
    rows: Selected,
    pub charts: Charts,
    /// By device.
    surveys: BTreeMap<usize, Survey>,
}

/// A stream as it is drawn.
pub struct Thinned<'a> {
    pub stream: &'a StreamInfo,
    pub x: Option<Column>,
    pub charts: Charts,
    pub traces: Vec<Trace>,
}

fn with_axis(scan: Scan, x: Option<&str>) -> Scan {
    x.into_iter().fold(scan.timed(), Scan::with_column)
}

impl<'a> Source<'a> {
    pub fn open(
        selection: &'a Selection,
        log: &'a Reader,
        stream: &'a StreamInfo,
        x: Option<&str>,
    ) -> Result<Self> {
        let rows = selection.rows(log, stream, |scan| with_axis(scan, x))?;
        let timed = rows.schema();
        // The last column is the moments.
        let schema = Schema::new(&timed.fields()[..timed.fields().len() - 1]);
        let charts = Charts::of(&schema, stream, x);
        let x = x.map(|name| Column::of(schema.field_with_name(name)?)).transpose()?;
        Ok(Self { selection, log, stream, x, rows, charts, surveys: BTreeMap::new() })
    }

    pub fn survey(&mut self, origins: &Origins) -> Result<()> {
        let x = self.x.as_ref();
        let only_axis = |scan: Scan| with_axis(scan.columns([""; 0]), x.map(|x| x.name.as_str()));
        for batch in self.selection.rows(self.log, self.stream, only_axis)?.with_progress() {
            for when in times(&mut batch?, x, origins)? {
                self.surveys.entry(when.origin.device).or_default().add(when);
            }
        }
        Ok(())
    }

    /// For each trace, its rows, and how many numbers a point of it takes.
    pub fn sizes(&self) -> impl Iterator<Item = (u64, u64)> {
        let columns = 1 + self.charts.lines().count() as u64;
        self.surveys.values().map(move |survey| (survey.rows, columns))
    }

    pub fn thin(
        self,
        origins: &Origins,
        points: u64,
        skipped: &mut Vec<RowRange>,
    ) -> Result<Thinned<'a>> {
        let Self { stream, x, charts, .. } = self;
        let lines = charts.lines().count();
        let start = |(device, survey): (_, Survey)| {
            (device, Trace::new(device, survey.plan(points), lines, points))
        };
        let mut traces: BTreeMap<_, _> = self.surveys.into_iter().map(start).collect();
        let mut rows = self.rows.with_progress();
        for batch in &mut rows {
            let mut batch = batch?;
            let (times, values) = (times(&mut batch, x.as_ref(), origins)?, charts.values(&batch)?);
            for (row, when) in times.into_iter().enumerate() {
                let trace = traces.get_mut(&when.origin.device);
                trace.context("the log changed while it was read")?.add(when, &values, row);
            }
        }
        skipped.extend(rows.finish());
        Ok(Thinned { stream, x, charts, traces: traces.into_values().collect() })
    }
}

fn times(batch: &mut RecordBatch, x: Option<&Column>, origins: &Origins) -> Result<Vec<When>> {
    let Moments { boots, times, dates, .. } = Moments::take(batch).expect("the scan is timed");
    let origins = boots.values().iter().map(|boot| origins.boots[*boot as usize]);
    let Some(x) = x else {
        let seconds = |nanoseconds: i64| nanoseconds as f64 / 1e9;
        let when = |(row, origin)| When {
            origin,
            reading: times.is_valid(row).then(|| seconds(times.value(row))),
            date: dates.is_valid(row).then(|| seconds(dates.value(row))),
        };
        return Ok(origins.enumerate().map(when).collect());
    };
    let values = floats(&batch[x.name.as_str()])?;
    let when = |(origin, value): (_, Option<f64>)| {
        // Lengths along the axis have to be finite too.
        let value = value.filter(|value| value.abs() < 1e300);
        When { origin, reading: value.filter(|_| !x.is_date), date: value.filter(|_| x.is_date) }
    };
    Ok(origins.zip(&values).map(when).collect())
}
