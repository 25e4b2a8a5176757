//! Timestamps as RFC 3339.

use std::io::Write;

use arrow_schema::TimeUnit;
use chrono::{DateTime, Datelike, Timelike};

/// Appends a timestamp, with `Z` if it is in UTC, and three, six or nine decimals if it needs any.
pub fn write(ticks: i64, unit: TimeUnit, is_utc: bool, out: &mut Vec<u8>) {
    let date = match unit {
        TimeUnit::Second => DateTime::from_timestamp(ticks, 0),
        TimeUnit::Millisecond => DateTime::from_timestamp_millis(ticks),
        TimeUnit::Microsecond => DateTime::from_timestamp_micros(ticks),
        TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(ticks)),
    };
    let Some(date) =
        date.map(|date| date.naive_utc()).filter(|date| (0..=9999).contains(&date.year()))
    else {
        let _ = write!(out, "{ticks}");
        return;
    };
    // Digit by digit, as a format string takes ten times as long.
    let mut text = *b"0000-00-00T00:00:00.000000000";
    let fields = [
        (0..4, date.year() as u32),
        (5..7, date.month()),
        (8..10, date.day()),
        (11..13, date.hour()),
        (14..16, date.minute()),
        (17..19, date.second()),
        (20..29, date.nanosecond()),
    ];
    for (place, mut value) in fields {
        for digit in text[place].iter_mut().rev() {
            (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
        }
    }
    let len = [(1_000_000_000, 19), (1_000_000, 23), (1000, 26)]
        .into_iter()
        .find(|(step, _)| date.nanosecond() % step == 0);
    out.extend_from_slice(&text[..len.map_or(text.len(), |(_, len)| len)]);
    out.extend(is_utc.then_some(b'Z'));
}
