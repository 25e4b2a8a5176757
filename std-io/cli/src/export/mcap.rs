//! Streams as the channels of one MCAP file.

use std::collections::BTreeMap;
use std::io::{Seek, Write};

use anyhow::Result;
use arrow_array::{Array, RecordBatch};
use mcap::records::{MessageHeader, Metadata};
use siltlog::{Moments, Reader};

use super::names::identifiers;
use super::protobuf::{self, Description, Encoder};
use crate::print::Rows;
use crate::timeline::{Axis, Merge};

/// The one encoding that Foxglove, PlotJuggler and Rerun all decode, apart from those of ROS.
const ENCODING: &str = "protobuf";
/// How long after the rows before it a boot is placed, if its own times are earlier.
const REBOOT_NANOSECONDS: i128 = 1_000_000_000;

/// The streams must be those of [`timed`](siltlog::Scan::timed) scans.
pub fn write(log: &Reader, streams: Vec<Rows>, axis: Axis, out: impl Write + Seek) -> Result<()> {
    let mut writer = mcap::WriteOptions::new()
        .library(concat!("siltlog ", env!("CARGO_PKG_VERSION")))
        .compression(Some(mcap::Compression::Zstd))
        .create(out)?;
    for log in log.logs() {
        let mut metadata = BTreeMap::from_iter(log.metadata.iter().cloned());
        metadata.insert("silt.device".into(), log.device_name());
        metadata.insert("silt.generation".into(), log.generation.to_string());
        writer.write_metadata(&Metadata { name: "silt".into(), metadata })?;
    }

    let mut headers = Vec::new();
    let packages = identifiers(streams.iter().map(|rows| rows.stream.as_str()));
    for (rows, package) in streams.iter().zip(packages) {
        let mut empty = RecordBatch::new_empty(rows.schema.clone());
        Moments::take(&mut empty);
        let Description { name, descriptors, attributes } =
            Description::of(&format!("silt.{package}"), empty.schema_ref().fields());
        let schema = writer.add_schema(&name, ENCODING, &descriptors)?;
        let channel_id = writer.add_channel(schema, &rows.stream, ENCODING, &attributes)?;
        headers.push(MessageHeader { channel_id, sequence: 0, log_time: 0, publish_time: 0 });
    }

    let sources = streams.into_iter().map(|rows| {
        rows.batches.map(|batch| {
            let mut batch = batch?;
            let moments = Moments::take(&mut batch).expect("the scan is timed");
            let encoder = protobuf::message(batch.schema_ref().fields(), batch.columns())?;
            Ok((moments.clone(), (moments, encoder)))
        })
    });
    let (mut clock, mut message) = (LogClock::default(), Vec::new());
    Merge::new(sources, axis)?.for_each(|stream, (moments, encode): &(_, Encoder), row| {
        let header = &mut headers[stream];
        header.log_time = clock.time_of(axis, moments, row);
        let own = Axis::Dates.of(moments, row).and_then(|(time, _)| time.try_into().ok());
        header.publish_time = own.unwrap_or(header.log_time);
        message.clear();
        encode(row, &mut message);
        writer.write_to_known_channel(header, &message)?;
        header.sequence = header.sequence.wrapping_add(1);
        Ok(())
    })?;
    writer.finish()?;
    Ok(())
}

/// Lays boots end to end, where their times would overlap.
#[derive(Default)]
struct LogClock {
    boot: u32,
    /// What this boot adds to its readings, and to its dates.
    shifts: [Option<i128>; 2],
    /// The greatest time so far.
    latest: Option<u64>,
}

impl LogClock {
    fn time_of(&mut self, axis: Axis, moments: &Moments, row: usize) -> u64 {
        let boot = moments.boots.value(row);
        if boot != self.boot {
            (self.boot, self.shifts) = (boot, [None; 2]);
        }
        let Some((time, is_date)) = axis.of(moments, row) else { return self.latest.unwrap_or(0) };
        let shift = *self.shifts[usize::from(is_date)].get_or_insert_with(|| {
            let wanted = if moments.dates.is_valid(row) { moments.dates.value(row) } else { time };
            let start = match self.latest.map(i128::from) {
                Some(latest) if latest > wanted.into() => latest + REBOOT_NANOSECONDS,
                _ => wanted.max(0).into(),
            };
            start - i128::from(time)
        });
        let shifted = (i128::from(time) + shift).clamp(0, u64::MAX.into()) as u64;
        self.latest = self.latest.max(Some(shifted));
        shifted
    }
}
