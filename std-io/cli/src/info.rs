//! `silt info`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use siltlog::core::scanner::Gap;
use siltlog::core::schema::{Attributes, Shape};
use siltlog::{OpenOptions, Reader, Tree};
use unicode_width::UnicodeWidthStr;

use crate::import::ColumnSpec;
use crate::terminal::{count, printable};
use crate::{Outcome, input};

/// Show the streams, schemas and health of a log, or sum up those of many
#[derive(Args)]
pub struct Info {
    /// Files, folders or globs, here or after s3://
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result<Outcome> {
        let is_one = matches!(&self.paths[..], [path] if siltlog::store::list(path)?.iter().all(|entry| entry.path == *path));
        let log =
            Reader::open_all(&self.paths, OpenOptions { verified: true, skip_bad_files: !is_one })?;
        let mut out = io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", to_json(&log)?)?
        } else {
            print(&log, &mut out)?
        }
        Ok(input::outcome(&log, &[]))
    }
}

/// The lines about one log.
fn about_one(log: &Reader) -> Vec<String> {
    let (mut lines, health) = (Vec::new(), log.health());
    for header in log.logs() {
        lines.extend([
            format!("device      {}", header.device_name()),
            format!("generation  {}", header.generation),
        ]);
        lines.extend(header.metadata.iter().map(|(key, value)| format!("{key:11} {value}")));
    }
    let (state, end) = (
        if health.is_damaged() { "damaged" } else { "intact" },
        if health.finished { "finished" } else { "unfinished" },
    );
    lines.extend([
        format!("size        {} bytes", log.byte_len()),
        format!("health      {state}, {end}"),
    ]);
    lines.into_iter().chain(health.notes().map(|note| format!("            {note}"))).collect()
}

/// The lines about a fleet: each value of the metadata with its devices, and the files that need a look.
fn about_many(log: &Reader) -> Vec<String> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for header in log.logs() {
        header
            .metadata
            .iter()
            .for_each(|pair| _ = values.entry(pair).or_default().insert(&header.device));
    }
    let (files, devices) = (
        log.files().count() as u64,
        log.logs().iter().map(|header| &header.device).collect::<BTreeSet<_>>(),
    );
    let (damaged, unfinished) = (
        log.files().filter(|file| file.1.is_damaged()),
        log.files().filter(|file| !file.1.finished).count(),
    );
    let mut lines = vec![
        format!("files       {files}, with {} bytes", log.byte_len()),
        format!("devices     {}", devices.len()),
    ];
    lines.extend(values.iter().map(|((key, value), devices)| {
        format!("{key:11} {value} on {}", count(devices.len() as u64, "device"))
    }));
    let damaged: Vec<_> = damaged
        .map(|(path, health)| {
            format!(
                "            {}: {}",
                path.unwrap_or("".as_ref()).display(),
                health.notes().next().unwrap_or_default()
            )
        })
        .collect();
    lines.push(format!(
        "health      {} intact, {} damaged, {} unreadable; {unfinished} unfinished",
        files - damaged.len() as u64,
        damaged.len(),
        log.bad_files().len()
    ));
    lines
        .into_iter()
        .chain(damaged)
        .chain(log.bad_files().iter().map(|error| format!("            {error}")))
        .collect()
}

fn print(log: &Reader, out: &mut impl Write) -> Result<()> {
    let mut line = |text: String| writeln!(out, "{}", printable(text.trim_end()));
    let is_many = log.files().count() != 1
        || !log.bad_files().is_empty()
        || log.logs().iter().any(|header| header.device != log.logs()[0].device);
    if is_many { about_many(log) } else { about_one(log) }.into_iter().try_for_each(&mut line)?;

    for stream in log.streams() {
        let (scan, files) = (log.scan(&stream.name)?, log.files_by_version(&stream.name)?);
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
        let copies = match stream.rows.saturating_sub(scan.count()?) {
            0 => String::new(),
            copies => format!(", {copies} of them copies"),
        };
        line(String::new())?;
        line(format!(
            "{}: {} in {}, {} bytes{density}{lost}{copies}",
            stream.name,
            count(stream.rows, "row"),
            count(stream.blocks, "block"),
            stream.bytes
        ))?;
        scan.clashes()?.iter().try_for_each(|clash| line(format!(" {clash}")))?;
        for (version, schema) in stream.versions.iter().enumerate() {
            if log.files().nth(1).is_some() {
                line(format!(" version {version}, in {}", count(files[version] as u64, "file")))?;
            } else if stream.versions.len() > 1 {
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

fn to_json(log: &Reader) -> Result<Value> {
    let health = log.health();
    let logs = log.logs().iter().map(|header| {
        let metadata: serde_json::Map<_, _> = header.metadata.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
        json!({ "device": header.device_name(), "generation": header.generation, "metadata": metadata })
    });
    let streams = log.streams().iter().map(|stream| {
        let scan = log.scan(&stream.name)?;
        Ok(json!({
            "name": stream.name,
            "distinct_rows": scan.count()?,
            "clashes": scan.clashes()?.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "files_by_schema": log.files_by_version(&stream.name)?,
            "rows": stream.rows,
            "lost_rows": stream.lost_rows,
            "blocks": stream.blocks,
            "bytes": stream.bytes,
            "schemas": stream.versions.iter().map(schema_to_json).collect::<Vec<_>>(), }))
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
