//! `silt info`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use siltlog::core::scanner::Gap;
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
        let log = input::open(&self.file)?;
        let mut out = io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", to_json(&log))?
        } else {
            print(&log, &mut out)?
        }
        Ok(input::outcome(&log))
    }
}

/// A device's name, or its serial number in hex.
fn device_name(device: &[u8]) -> String {
    str::from_utf8(device)
        .ok()
        .filter(|name| !name.contains(char::is_control))
        .map_or_else(|| hex::encode(device), Into::into)
}

fn print(log: &Reader, out: &mut impl Write) -> io::Result<()> {
    let mut line = |text: String| writeln!(out, "{}", printable(text.trim_end()));
    for header in log.logs() {
        line(format!("device      {}", device_name(&header.device)))?;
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
        line(String::new())?;
        line(format!(
            "{}: {} in {}, {} bytes{density}",
            stream.name,
            count(stream.rows, "row"),
            count(stream.blocks, "block"),
            stream.bytes
        ))?;
        let fields = &stream.schema.children;
        let name_width = fields.iter().map(|field| field.name.width()).max().unwrap_or(0);
        for field in fields {
            let padding = " ".repeat(name_width - field.name.width());
            line(format!(
                "  {}{padding}  {:8}  {}",
                field.name,
                field.to_string(),
                attributes(field)
            ))?;
        }
    }
    Ok(())
}

fn attributes(field: &Tree) -> String {
    let time = field.time.map(|unit| format!("time in {}", unit.name()));
    let scale = field.scale.map(|scale| format!("× {scale}"));
    [time, scale, field.unit.clone()].into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn to_json(log: &Reader) -> Value {
    let health = log.health();
    let logs = log.logs().iter().map(|header| {
        let metadata: serde_json::Map<_, _> = header.metadata.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        json!({ "device": device_name(&header.device), "generation": header.generation, "metadata": metadata })
    });
    let streams = log.streams().iter().map(|stream| {
        let fields = &stream.schema.children;
        let time = fields.iter().find_map(|field| Some((&field.name, field.time?.name())));
        json!({
            "name": stream.name,
            "rows": stream.rows,
            "blocks": stream.blocks,
            "bytes": stream.bytes,
            "columns": fields.iter().map(ColumnSpec::of).collect::<Vec<_>>(),
            "time_column": time.map(|time| time.0),
            "time_unit": time.map(|time| time.1),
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
            "incidents": incidents.collect::<Vec<_>>(),
            "missing_rows": missing.collect::<Vec<_>>(),
            "orphaned_rows": health.orphaned_rows,
        },
    })
}
