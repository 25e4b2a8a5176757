//! Printing several streams together, in the order of time.

use std::io::Write;

use anyhow::Result;
use arrow_array::RecordBatch;
use siltlog::Moments;
use unicode_width::UnicodeWidthStr;

use super::{Format, Printer, Rows, Style, sliced};
use crate::terminal::printable;
use crate::timeline::{Axis, Merge, Seconds};

/// The lines of a batch, and where each ends.
struct Lines {
    text: Vec<u8>,
    ends: Vec<usize>,
    moments: Moments,
}

/// The streams must be those of [`timed`](siltlog::Scan::timed) scans.
pub fn interleave(
    streams: Vec<Rows>,
    axis: Axis,
    style: Style,
    out: &mut impl Write,
) -> Result<()> {
    let width = streams.iter().map(|rows| printable(&rows.stream).width()).max().unwrap_or(0);
    let sources = streams.into_iter().map(|rows| {
        let mut printer = Printer::among(style, &rows.stream, width);
        sliced(rows.batches).map(move |batch| {
            let (mut batch, mut text): (RecordBatch, _) = (batch?, Vec::new());
            let moments = Moments::take(&mut batch).expect("the scan is timed");
            printer.print(&batch, &mut text);
            let ends = memchr::memchr_iter(b'\n', &text).map(|at| at + 1).collect();
            Ok((moments.clone(), Lines { text, ends, moments }))
        })
    });
    let mut last_boot = None;
    Merge::new(sources, axis)?.for_each(|_, lines: &Lines, row| {
        if style.format == Format::Table {
            let boot = lines.moments.boots.value(row);
            if last_boot.replace(boot).is_some_and(|last| last != boot) {
                writeln!(out, "{}", console::style("-- another boot --").dim())?;
            }
            match axis.of(&lines.moments, row) {
                Some((_, true)) => write!(
                    out,
                    "{}  ",
                    lines
                        .moments
                        .dates
                        .value_as_datetime(row)
                        .expect("any i64 is a date")
                        .format("%FT%T%.6fZ")
                )?,
                Some((time, false)) => write!(out, "{:>12} s  ", Seconds(time).to_string())?,
                None => write!(out, "{:16}", "")?,
            }
        }
        Ok(out.write_all(
            &lines.text[row.checked_sub(1).map_or(0, |before| lines.ends[before])..lines.ends[row]],
        )?)
    })
}
