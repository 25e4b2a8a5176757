//! `silt info --json`.

use anyhow::Result;
use serde_json::{Value, json};
use siltlog::Reader;
use siltlog::core::scanner::Gap;

use super::figures::{Figures, Span, coding};
use crate::import::schema_file;

pub fn to_json(log: &Reader, figures: &[Figures]) -> Result<Value> {
    let health = log.health();
    let logs = log.logs().iter().map(|header| {
        let metadata: serde_json::Map<_, _> = header.metadata.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        json!({ "device": header.device_name(), "generation": header.generation, "metadata": metadata })
    });
    let streams = log.streams().iter().zip(figures).map(|(stream, figures)| {
        let span = |span: Span| span.map(|(first, last)| json!({ "first": first, "last": last }));
        let columns = stream.versions.iter().zip(&figures.usage).map(|(schema, usage)| {
            let column = |(name, usage): (_, &siltlog::Usage)| json!({ "name": name, "bytes": usage.bytes, "values": usage.values, "coding": coding(usage) });
            schema.column_names().into_iter().zip(usage).map(column).collect::<Vec<_>>()
        });
        Ok(json!({
            "name": stream.name,
            "distinct_rows": figures.distinct_rows,
            "clashes": figures.clashes,
            "files_by_schema": log.files_by_version(&stream.name)?,
            "rows": stream.rows,
            "lost_rows": stream.lost_rows,
            "blocks": stream.blocks,
            "bytes": stream.bytes,
            "boots": figures.boots.len(),
            "clock_ns": span(figures.readings()),
            "utc_ns": span(figures.dates),
            "seconds": figures.seconds(),
            "schemas": stream.versions.iter().map(schema_file::to_json).collect::<Vec<_>>(),
            "columns": columns.collect::<Vec<_>>(),
        }))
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
    let files = log.files().map(|(path, health)| json!({ "path": path.map(|path| path.to_string_lossy()), "damaged": health.is_damaged(), "finished": health.finished }));
    Ok(json!({
        "bytes": log.byte_len(),
        "boots": log.boots().len(),
        "files": files.collect::<Vec<_>>(),
        "unreadable": log.bad_files().iter().map(ToString::to_string).collect::<Vec<_>>(),
        "logs": logs.collect::<Vec<_>>(),
        "streams": streams.collect::<Result<Vec<_>>>()?,
        "health": {
            "damaged": health.is_damaged(),
            "finished": health.finished,
            "overwritten": health.overwritten,
            "incidents": incidents.collect::<Vec<_>>(),
            "missing_rows": missing.collect::<Vec<_>>(),
            "orphaned_rows": health.orphaned_rows,
            "lost_rows": health.lost_rows,
        },
    }))
}
