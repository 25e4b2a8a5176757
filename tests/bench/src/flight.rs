//! A 1 kHz IMU and 30 slower streams, on a card that stalls.

use anyhow::{Context, Result, ensure};
use arrow_array::BooleanArray;
use siltlog::arrow::{BatchRows, from_schema};
use siltlog::core::schema::Schema;
use siltlog_tests::flight::{STREAMS, Source, fly};

use crate::corpus::{Table, read};
use crate::report::Cell::{Amount, Count};
use crate::report::Report;

const IMU: &str = "imu_nilspod";
/// The slower streams take these tables in turn, and these milliseconds between rows.
const OTHERS: [&str; 6] = [
    "px4_vehicle_attitude",
    "gps_nmea_sailboat",
    "bio_ecg_mitdb100",
    "gps_fit_wahoo",
    "can_gvret_vehicle",
    "px4_sensor_combined",
];
const PERIODS: [u64; 5] = [20, 50, 100, 200, 1000];
const SECONDS: u64 = 10;

pub fn report(tables: &[Table]) -> Result<()> {
    // Each stream has a stretch of its table to itself.
    let mut streams = Vec::new();
    for index in 0..STREAMS {
        let (name, period) = if index == 0 {
            (IMU, 1)
        } else {
            (OTHERS[index % OTHERS.len()], PERIODS[index % PERIODS.len()])
        };
        let table = tables
            .iter()
            .find(|table| table.name == name)
            .with_context(|| format!("the flight needs the table {name}"))?;
        let batch = table
            .batch
            .slice(index.div_ceil(OTHERS.len()) * 1000, (1000 * SECONDS / period) as usize);
        streams.push((table, period, from_schema(&batch.schema())?.encode()?, batch));
    }
    let rows =
        streams.iter().map(|stream| BatchRows::new(&stream.3)).collect::<Result<Vec<_>, _>>()?;
    let (mut sources, mut packed) = (Vec::new(), 0.0);
    for ((table, period, schema, batch), rows) in streams.iter().zip(&rows) {
        sources.push(Source {
            schema: Schema::parse(schema)?,
            rows: rows.iter().collect(),
            period: *period,
            reserve: 0,
        });
        packed += table.packed_row_len()? * batch.num_rows() as f64;
    }

    let headings = [
        "KiB of RAM",
        "rows pushed",
        "written",
        "counted as lost",
        "bytes on the card",
        "times smaller than packed",
        "longest wait (ms)",
    ];
    let mut report = Report::new("A flight on a card that stalls", &headings);
    for kibibytes in [64, 48, 32] {
        let flight = fly(&sources, SECONDS, kibibytes << 10);
        for (index, ((.., batch), taken)) in streams.iter().zip(&flight.taken).enumerate() {
            let kept = arrow_select::filter::filter_record_batch(
                batch,
                &BooleanArray::from(taken.clone()),
            )?;
            let stream = flight.log.stream(&index.to_string())?;
            ensure!(
                read(&flight.log, &stream.name)?.columns() == kept.columns(),
                "stream {index} does not come back as it went in"
            );
            ensure!(
                stream.rows + stream.lost_rows == taken.len() as u64,
                "stream {index} has lost rows without counting them"
            );
        }
        let (pushed, lost) = (
            flight.taken.iter().map(Vec::len).sum::<usize>() as u64,
            flight.log.health().lost_rows,
        );
        let smaller = if lost == 0 {
            Amount(packed / flight.len as f64)
        } else {
            crate::report::Cell::Text(String::new())
        };
        report.row(
            &kibibytes.to_string(),
            [
                Count(pushed),
                Count(pushed - lost),
                Count(lost),
                Count(flight.len),
                smaller,
                Count(flight.longest_wait),
            ],
        );
        ensure!(kibibytes < 64 || lost == 0, "the flight loses rows in 64 KiB");
    }
    Ok(())
}
