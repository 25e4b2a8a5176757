//! The page: its scripts and styles, and the charts as JSON for them to draw.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::layout::{Axis, Laid};
use super::origins::Origins;
use super::source::{Column, Thinned};
use super::survey::Basis;
use super::thin::Trace;

pub fn write(
    paths: &[PathBuf],
    streams: &[Thinned],
    origins: &Origins,
    out: &mut impl Write,
) -> Result<()> {
    write!(
        out,
        include_str!("page.html"),
        uplot_licence = include_str!("vendor/uplot-1.6.32/LICENSE"),
        uplot_style = include_str!("vendor/uplot-1.6.32/uPlot.min.css"),
        uplot_script = include_str!("vendor/uplot-1.6.32/uPlot.iife.min.js"),
        style = include_str!("page.css"),
        script =
            concat!(include_str!("ticks.js"), include_str!("chart.js"), include_str!("page.js")),
        // Without a `<`, no name can end the element. The scripts show names only as text.
        data = data(paths, streams, origins).to_string().replace('<', "\\u003c"),
    )?;
    Ok(())
}

/// Traces with the same key share an axis, and so their zoom and cursor.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum AxisKey<'a> {
    Shared(Basis, Option<&'a Column>),
    /// The rows of one stream have nothing to do with those of another.
    RowsOf(&'a str),
}

impl<'a> AxisKey<'a> {
    fn of(stream: &'a Thinned, trace: &Trace) -> Self {
        match trace.plan.basis {
            Basis::Rows => Self::RowsOf(&stream.stream.name),
            basis => Self::Shared(basis, stream.x.as_ref()),
        }
    }

    fn describe(&self, axis: &Axis) -> Value {
        let (name, unit) = match self {
            Self::Shared(_, Some(column)) => (column.name.as_str(), column.unit.as_deref()),
            Self::Shared(_, None) => ("time", Some("s")),
            Self::RowsOf(_) => ("row", None),
        };
        let whole = matches!(self, Self::RowsOf(_));
        json!({"name": name, "unit": unit, "whole": whole, "pieces": axis.pieces()})
    }
}

fn data(paths: &[PathBuf], streams: &[Thinned], origins: &Origins) -> Value {
    let mut sharing = BTreeMap::<_, Vec<_>>::new();
    for stream in streams {
        for trace in &stream.traces {
            sharing.entry(AxisKey::of(stream, trace)).or_default().push(trace);
        }
    }
    let lay_out = |(key, traces): (_, Vec<_>)| {
        let axis = Axis::new(&traces, matches!(key, AxisKey::Shared(_, None)));
        (key, axis)
    };
    let axes: Vec<_> = sharing.into_iter().map(lay_out).collect();

    let describe = |stream: &Thinned| {
        let traces = stream.traces.iter().map(|trace| {
            let axis = axes.partition_point(|axis| axis.0 < AxisKey::of(stream, trace));
            let mut described = describe_trace(stream, trace, axes[axis].1.lay(trace));
            described["axis"] = axis.into();
            described["device"] = origins.devices[trace.device].as_str().into();
            described
        });
        json!({
            "name": stream.stream.name,
            "lostRows": stream.stream.lost_rows,
            "leftOut": stream.charts.left_out,
            "traces": Value::from_iter(traces),
        })
    };
    // A page gets passed on, and its reader has no use for the folders.
    let names = paths.iter().map(|path| path.file_name().unwrap_or(path.as_os_str()));
    json!({
        "files": Value::from_iter(names.map(|name| name.to_string_lossy())),
        "axes": Value::from_iter(axes.iter().map(|(key, axis)| key.describe(axis))),
        "streams": Value::from_iter(streams.iter().map(describe)),
    })
}

fn describe_trace(stream: &Thinned, trace: &Trace, Laid { points, marks }: Laid) -> Value {
    let mut numbers = 0..;
    let charts = stream.charts.all.iter().map(|chart| {
        let lines = chart.lines.iter().zip(&mut numbers).map(|(line, number)| {
            let values = points.iter().map(|(_, point)| {
                point.map_or(f64::NAN, |(bucket, end)| bucket.extremes(number)[end])
            });
            json!({"name": line.name, "values": packed(values), "notFinite": trace.not_finite[number]})
        });
        let lines = Value::from_iter(lines);
        json!({"name": chart.name, "unit": chart.unit, "states": chart.states, "lines": lines})
    });
    let charts = Value::from_iter(charts);
    let breaks = points.iter().enumerate().filter(|(_, point)| point.1.is_none());
    json!({
        "rows": trace.rows,
        "unplacedRows": trace.unplaced,
        "thinnedBy": trace.width.filter(|_| trace.buckets().any(|bucket| bucket.rows > 1)),
        "restartsTooOften": trace.plan.restarts_too_often,
        "unmarkedReboots": trace.plan.unmarked_reboots,
        "unmarkedGaps": trace.plan.breaks.unmarked_gaps,
        "unmarkedStepsBack": trace.plan.breaks.unmarked_back,
        "marks": marks,
        "breaks": Value::from_iter(breaks.map(|(index, _)| index)),
        "places": packed(points.iter().map(|point| point.0)),
        "charts": charts,
    })
}

fn packed(values: impl Iterator<Item = f64>) -> String {
    BASE64_STANDARD.encode(values.flat_map(f64::to_le_bytes).collect::<Vec<_>>())
}
