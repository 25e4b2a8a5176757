//! What `silt info` says of a log, or a fleet, as a whole.

use std::collections::{BTreeMap, BTreeSet};

use arrow_schema::TimeUnit;
use indicatif::BinaryBytes;
use siltlog::Reader;

use super::figures::{Figures, join};
use crate::print::dates;
use crate::terminal::count;

pub fn lines(log: &Reader, figures: &[Figures]) -> Vec<String> {
    let is_many = log.files().count() != 1
        || !log.bad_files().is_empty()
        || log.logs().iter().any(|header| header.device != log.logs()[0].device);
    if is_many { about_many(log, figures) } else { about_one(log, figures) }
}

fn size(bytes: u64) -> String {
    if bytes < 1024 {
        count(bytes, "byte")
    } else {
        format!("{bytes} bytes ({})", BinaryBytes(bytes))
    }
}

/// Such as `1.25 s` or `3 h 20 min`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        ..60 => format!("{} s", (seconds * 1e6).round() / 1e6),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..86_400 => format!("{} h {} min", whole / 3600, whole / 60 % 60),
        _ => format!("{} {} h", count(whole / 86_400, "day"), whole / 3600 % 24),
    }
}

pub fn between((first, last): (i64, i64)) -> String {
    let [first, last] = [first, last].map(|date| {
        let mut text = Vec::new();
        dates::write(date.div_euclid(1_000_000), TimeUnit::Millisecond, true, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    });
    format!("{first} to {last}")
}

fn about_time(log: &Reader, figures: &[Figures]) -> impl Iterator<Item = String> {
    let longest = figures
        .iter()
        .filter(|figures| figures.readings().is_some())
        .map(Figures::seconds)
        .reduce(f64::max);
    let dates = figures.iter().map(|figures| figures.dates).fold(None, join);
    [
        Some(format!("boots       {}", log.boots().len())),
        longest.map(|seconds| format!("logged for  {}", duration(seconds))),
        dates.map(|dates| format!("dates       {}", between(dates))),
    ]
    .into_iter()
    .flatten()
}

/// The lines about one log.
fn about_one(log: &Reader, figures: &[Figures]) -> Vec<String> {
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
    lines.extend([format!("size        {}", size(log.byte_len()))]);
    lines.extend(about_time(log, figures));
    lines.push(format!("health      {state}, {end}"));
    lines.into_iter().chain(health.notes().map(|note| format!("            {note}"))).collect()
}

/// The lines about a fleet: each value of the metadata with its devices, and the files that need a look.
fn about_many(log: &Reader, figures: &[Figures]) -> Vec<String> {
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
        format!("files       {files}, with {}", size(log.byte_len())),
        format!("devices     {}", devices.len()),
    ];
    lines.extend(values.iter().map(|((key, value), devices)| {
        format!("{key:11} {value} on {}", count(devices.len() as u64, "device"))
    }));
    lines.extend(about_time(log, figures));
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
