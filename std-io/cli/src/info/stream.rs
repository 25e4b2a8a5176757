//! What `silt info` says of one stream.

use anyhow::Result;
use siltlog::core::schema::{Attributes, Shape};
use siltlog::{Reader, StreamInfo, Tree, Usage};
use unicode_width::UnicodeWidthStr;

use super::figures::{Figures, coding};
use super::summary::{between, duration};
use crate::print::pad;
use crate::terminal::{count, printable};

const HEADINGS: [&str; 7] =
    ["  column", "type", "meaning", "bytes", "share", "bits each", "mostly"];
/// Which of those are numbers.
const NUMBERS: std::ops::Range<usize> = 3..6;
/// A longer type, such as that of an enum, pushes its neighbours aside in its own line only.
const MAX_WIDTH: usize = 32;

type Line = [String; HEADINGS.len()];

/// The lines, ready to be shown.
pub fn lines(log: &Reader, stream: &StreamInfo, figures: &Figures) -> Result<Vec<String>> {
    let copies = stream.rows.saturating_sub(figures.distinct_rows);
    let facts = [
        Some(format!("{} in {}", count(stream.rows, "row"), count(stream.blocks, "block"))),
        Some(
            count(stream.bytes, "byte")
                + &if stream.rows > 0 {
                    format!(" ({:.2} a row)", stream.bytes as f64 / stream.rows as f64)
                } else {
                    String::new()
                },
        ),
        (stream.lost_rows > 0).then(|| format!("{} lost", count(stream.lost_rows, "row"))),
        (copies > 0).then(|| format!("{copies} of them copies")),
    ];
    let mut lines = vec![format!(
        "{}: {}",
        console::style(printable(&stream.name)).bold(),
        joined(facts, ", ")
    )];
    lines.extend(about_time(figures).map(|time| format!("  {time}")));
    lines.extend(figures.clashes.iter().map(|clash| format!("  {}", printable(clash))));

    let (files, mut rest) = (log.files_by_version(&stream.name)?, stream.bytes);
    for (version, (schema, usage)) in stream.versions.iter().zip(&figures.usage).enumerate() {
        if log.files().nth(1).is_some() {
            lines.push(format!(" version {version}, in {}", count(files[version] as u64, "file")));
        } else if stream.versions.len() > 1 {
            lines.push(format!(" version {version}"));
        }
        let mut table = vec![HEADINGS.map(String::from)];
        list_fields(schema, usage, "  ", stream.bytes, &mut table);
        rest = rest.saturating_sub(usage.iter().map(|usage| usage.bytes).sum());
        if version + 1 == stream.versions.len() && rest > 0 {
            let has_blobs = |field: &Tree| field.to_string().contains("blob");
            let parts = [
                Some("frames".into()),
                stream.versions.iter().any(has_blobs).then(|| "blobs".into()),
                (copies > 0).then(|| "copies".into()),
            ];
            table.push([
                format!("  ({})", joined(parts, ", ")),
                String::new(),
                String::new(),
                rest.to_string(),
                share(rest, stream.bytes),
                String::new(),
                String::new(),
            ]);
        }
        lines.extend(aligned(table));
    }
    Ok(lines)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, between: &str) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(between)
}

fn about_time(figures: &Figures) -> Option<String> {
    let (readings, seconds, boots) =
        (figures.readings()?, figures.seconds(), figures.boots.len() as u64);
    let span = figures.dates.map(between).or_else(|| {
        (boots == 1)
            .then(|| format!("{} s to {} s", readings.0 as f64 / 1e9, readings.1 as f64 / 1e9))
    });
    let rate = figures.distinct_rows.saturating_sub(boots) as f64 / seconds;
    let pace = (seconds > 0.0).then(|| {
        if rate >= 1.5 {
            format!("{rate:.1} rows a second")
        } else {
            format!("a row every {}", duration((1e3 / rate).round() / 1e3))
        }
    });
    Some(joined(
        [
            span,
            Some(
                duration(seconds)
                    + &if boots > 1 { format!(" in {boots} boots") } else { String::new() },
            ),
            pace,
        ],
        ", ",
    ))
}

fn share(bytes: u64, of: u64) -> String {
    format!("{:.1}%", 100.0 * bytes as f64 / of.max(1) as f64)
}

/// A line for each field, with those of a struct indented under it. `usage` is that of its leaves.
fn list_fields(structure: &Tree, usage: &[Usage], indent: &str, total: u64, table: &mut Vec<Line>) {
    for (first, field) in structure.placed_children() {
        let (name, usage) =
            (format!("{indent}{}", field.name), &usage[first..first + field.columns()]);
        let mut sum = Usage::default();
        usage.iter().for_each(|leaf| sum.add(leaf));
        let (bytes, share) = (sum.bytes.to_string(), share(sum.bytes, total));
        if matches!(field.shape, Shape::Struct(_)) {
            table.push([
                name,
                if field.optional { "struct?" } else { "struct" }.into(),
                meaning(field),
                bytes,
                share,
                String::new(),
                String::new(),
            ]);
            list_fields(field, usage, &format!("{indent}  "), total, table);
        } else {
            let bits = if sum.values > 0 {
                format!("{:.2}", 8.0 * sum.bytes as f64 / sum.values as f64)
            } else {
                String::new()
            };
            table.push([name, field.to_string(), meaning(field), bytes, share, bits, coding(&sum)]);
        }
    }
}

fn aligned(table: Vec<Line>) -> impl Iterator<Item = String> {
    let table: Vec<_> =
        table.into_iter().map(|line| line.map(|cell| printable(&cell).into_owned())).collect();
    let widths: [_; HEADINGS.len()] = std::array::from_fn(|column| {
        table
            .iter()
            .map(|line| line[column].width())
            .filter(|&width| width <= MAX_WIDTH)
            .max()
            .unwrap_or(0)
    });
    table.into_iter().enumerate().map(move |(index, cells)| {
        let mut line = String::new();
        (0..).zip(&cells).for_each(|(column, cell)| {
            pad(cell, widths[column], NUMBERS.contains(&column), &mut line)
        });
        if index == 0 {
            console::style(line.trim_end()).dim().to_string()
        } else {
            line.trim_end().into()
        }
    })
}

fn meaning(field: &Tree) -> String {
    let Attributes { unit, scale, time, clock, wraps, utc, former_name, type_name, .. } =
        field.attributes.clone();
    let is_date = clock.as_deref() == Some("utc") && type_name.is_some();
    let parts = [
        time.map(|unit| if is_date { "time:".into() } else { format!("time in {}", unit.name()) }),
        utc.map(|unit| format!("UTC in {}", unit.name())),
        scale.map(|scale| format!("× {scale}")),
        unit,
        type_name,
        clock.filter(|_| !is_date).map(|clock| format!("(clock {clock})")),
        wraps.map(|bits| format!("(extended from {bits} bits)")),
        former_name.map(|name| format!("(was {name})")),
    ];
    joined(parts, " ")
}
