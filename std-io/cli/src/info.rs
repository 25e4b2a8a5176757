//! `silt info`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use siltlog::core::scanner::Gap;
use siltlog::core::schema::{Attributes, Shape};
use siltlog::{Reader, Tree};
use unicode_width::UnicodeWidthStr;

use crate::import::ColumnSpec;
use crate::terminal::printable;
use crate::{Outcome, input};

/// Show a log's streams, schemas and health
#[derive(Args)]
pub struct Info {
    /// The log
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result<Outcome> {
        let log = input::open_with(Reader::open_verified, &self.file)?;
        let mut out = io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", to_json(&log))?
        } else {
            print(&log, &mut out)?
        }
        Ok(input::outcome(&log, &[]))
    }
}

fn print(log: &Reader, out: &mut impl Write) -> io::Result<()> {
    let mut line = |text: String| writeln!(out, "{}", printable(text.trim_end()));
    for header in log.logs() {
        line(format!("device      {}", header.device_name()))?;
        line(format!("generation  {}", header.generation))?;
        header.metadata.iter().try_for_each(|(key, value)| line(format!("{key:11} {value}")))?;
    }
    let health = log.health();
    line(format!("size        {} bytes", log.byte_len()))?;
    let state = if health.is_damaged() { "damaged" } else { "intact" };
    line(format!(
        "health      {state}, {}",
        if health.finished { "finished" } else { "unfinished" }
    ))?;
    health.notes().try_for_each(|note| line(format!("            {note}")))?;

    for stream in log.streams() {
        let count =
            |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let density = if stream.rows > 0 {
            format!(" ({:.2} a row)", stream.bytes as f64 / stream.rows as f64)
        } else {
            String::new()
        };
        let lost = if stream.lost_rows > 0 {
            format!(", {} lost", count(stream.lost_rows, "row"))
        } else {
            String::new()
        };
        line(String::new())?;
        line(format!(
            "{}: {} in {}, {} bytes{density}{lost}",
            stream.name,
            count(stream.rows, "row"),
            count(stream.blocks, "block"),
            stream.bytes
        ))?;
        for (version, schema) in stream.versions.iter().enumerate() {
            if stream.versions.len() > 1 {
                line(format!(" version {version}"))?;
            }
            let mut fields = Vec::new();
            list_fields(schema, "  ", &mut fields);
            let name_width = fields.iter().map(|[name, ..]| name.width()).max().unwrap_or(0);
            for [name, ty, attributes] in fields {
                line(format!(
                    "{name}{}  {ty:8}  {attributes}",
                    " ".repeat(name_width - name.width())
                ))?;
            }
        }
    }
    Ok(())
}

/// The name, type and attributes of each field, with those of a struct indented under it.
fn list_fields(structure: &Tree, indent: &str, fields: &mut Vec<[String; 3]>) {
    for field in &structure.children {
        let name = format!("{indent}{}", field.name);
        if matches!(field.shape, Shape::Struct(_)) {
            fields.push([
                name,
                if field.optional { "struct?" } else { "struct" }.into(),
                attributes(field),
            ]);
            list_fields(field, &format!("{indent}  "), fields);
        } else {
            fields.push([name, field.to_string(), attributes(field)]);
        }
    }
}

fn attributes(field: &Tree) -> String {
    let Attributes { unit, scale, time, clock, wraps, utc, former_name, type_name, .. } =
        field.attributes.clone();
    let parts = [
        time.map(|unit| format!("time in {}", unit.name())),
        utc.map(|unit| format!("UTC in {}", unit.name())),
        scale.map(|scale| format!("× {scale}")),
        unit,
        type_name,
        clock.map(|clock| format!("(clock {clock})")),
        wraps.map(|bits| format!("(extended from {bits} bits)")),
        former_name.map(|name| format!("(was {name})")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// A schema, as a schema file spells it.
fn schema_to_json(schema: &Tree) -> Value {
    let time =
        schema.children.iter().find_map(|field| Some((&field.name, field.attributes.time?.name())));
    json!({
        "columns": schema.children.iter().map(ColumnSpec::of).collect::<Vec<_>>(),
        "time_column": time.map(|time| time.0),
        "time_unit": time.map(|time| time.1),
    })
}

fn to_json(log: &Reader) -> Value {
    let health = log.health();
    let logs = log.logs().iter().map(|header| {
        let metadata: serde_json::Map<_, _> = header.metadata.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        json!({ "device": header.device_name(), "generation": header.generation, "metadata": metadata })
    });
    let streams = log.streams().iter().map(|stream| {
        json!({
            "name": stream.name,
            "rows": stream.rows,
            "lost_rows": stream.lost_rows,
            "blocks": stream.blocks,
            "bytes": stream.bytes,
            "schemas": stream.versions.iter().map(schema_to_json).collect::<Vec<_>>(),
        })
    });
    let incidents = health.incidents.iter().map(|incident| {
        let (kind, frames) = match incident.gap {
            Gap::Damaged { frames } => ("damaged", frames),
            Gap::Stale => ("stale", 0),
            Gap::Torn | Gap::Padding => ("torn", 0),
        };
        json!({ "kind": kind, "start": incident.bytes.start, "end": incident.bytes.end, "missing_frames": frames })
    });
    let missing = health.missing_rows.iter().map(|missing| json!({ "stream": missing.stream, "boot": missing.boot, "start": missing.rows.start, "end": missing.rows.end }));
    json!({
        "bytes": log.byte_len(),
        "logs": logs.collect::<Vec<_>>(),
        "streams": streams.collect::<Vec<_>>(),
        "health": {
            "damaged": health.is_damaged(),
            "finished": health.finished,
            "overwritten": health.overwritten,
            "incidents": incidents.collect::<Vec<_>>(),
            "missing_rows": missing.collect::<Vec<_>>(),
            "orphaned_rows": health.orphaned_rows,
            "lost_rows": health.lost_rows,
        },
    })
}
