//! The names and units in a header.

use std::collections::HashSet;

use siltlog::core::schema::TimeUnit;

use crate::import::dates;

const UNITS: &str = "s ms us ns sec min h hr m mm cm km ft in g mg kg l ml V mV kV A mA uA mAh Ah W mW kW Wh kWh VA Hz kHz MHz Pa hPa kPa MPa bar mbar psi \
    K C F N Nm J T uT lx lux ppm ppb pH dB dBm deg Deg degC degF rad rpm RPM dps kn kt mph ohm Ohm Volt Volts volt volts Ampere meters second seconds counts TS RN";

#[derive(Clone, Default)]
pub struct Heading {
    /// As the file has it. Empty for a column that has none.
    pub written: String,
    /// Without its unit, and unlike the others.
    pub name: String,
    pub unit: Option<String>,
}

fn without_brackets(text: &str) -> Option<&str> {
    [('[', ']'), ('(', ')')]
        .into_iter()
        .find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))
        .map(str::trim)
}

/// Whether a cell is more likely a unit than a name.
pub fn is_unit(text: &str) -> bool {
    let is_known = |text: &str| {
        UNITS.split(' ').any(|unit| unit == text.trim_end_matches(['2', '3', '^', '²', '³']))
    };
    let is_short = text.chars().count() <= 8;
    without_brackets(text).is_some()
        || is_known(text)
        || is_short
            && (text.starts_with(['°', '%', 'µ', 'μ', 'Ω'])
                || text
                    .split_once('/')
                    .is_some_and(|(over, under)| is_known(over) || is_known(under)))
}

/// Parts `Pressure [mWS]` and `Temp (°C)`, but not `accel[2]` or `P(SUM)`.
fn split_unit(heading: &str) -> Option<(&str, &str)> {
    let (name, bracketed) =
        heading.split_at(heading.rfind(if heading.ends_with(']') { '[' } else { '(' })?);
    let unit =
        without_brackets(bracketed).filter(|unit| !unit.is_empty() && !name.trim().is_empty())?;
    (is_unit(unit) || heading.ends_with(']') && unit.parse::<u32>().is_err())
        .then_some((name.trim_end(), unit))
}

/// A header's names without the `#` that makes it a comment, and with units that a space has parted from them.
pub fn mended(cells: Vec<&str>, separator: u8) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for (index, cell) in cells.into_iter().enumerate() {
        match (names.last_mut(), separator) {
            (None, b' ') if cell == "#" => {}
            (Some(name), b' ') if without_brackets(cell).is_some() => name.extend([" ", cell]),
            _ => names.push(cell.strip_prefix("# ").filter(|_| index == 0).unwrap_or(cell).into()),
        }
    }
    names
}

/// The headings of `width` columns, from the header's cells and those of a row of units.
pub fn headings(names: &[&str], units: &[&str], width: usize) -> Vec<Heading> {
    let mut all: Vec<_> = (0..width)
        .map(|index| {
            let written = names.get(index).copied().unwrap_or_default();
            let (name, own) =
                split_unit(written).map_or((written, None), |(name, unit)| (name, Some(unit)));
            // As in `Temp, °C (serial 7)`.
            let after_comma =
                || written.split_once(", ")?.1.split(' ').next().filter(|unit| is_unit(unit));
            let below = units
                .get(index)
                .map(|unit| without_brackets(unit).unwrap_or(unit))
                .filter(|unit| !matches!(*unit, "" | "-" | "TS" | "RN"));
            let name = if name.is_empty() { format!("column{}", index + 1) } else { name.into() };
            Heading {
                written: written.into(),
                name,
                unit: own.or(below).or_else(after_comma).map(Into::into),
            }
        })
        .collect();

    let (own, mut taken): (HashSet<_>, _) =
        (all.iter().map(|heading| heading.name.clone()).collect(), HashSet::new());
    for heading in &mut all {
        let numbered = (2..)
            .map(|number| format!("{}_{number}", heading.name))
            .filter(|name| !own.contains(name));
        heading.name = std::iter::once(heading.name.clone())
            .chain(numbered)
            .find(|name| taken.insert(name.clone()))
            .expect("numbers do not run out");
    }
    all
}

impl Heading {
    /// The zone that it names, as in `Date Time, GMT+01:00`.
    pub fn offset(&self) -> Option<i64> {
        let text = format!("{} {}", self.written, self.unit.as_deref().unwrap_or_default())
            .to_ascii_uppercase();
        let start = ["UTC", "GMT"]
            .into_iter()
            .filter_map(|zone| text.find(zone))
            .find(|&start| !text[..start].ends_with(char::is_alphabetic))?;
        dates::offset(&mut &text[start..])
    }

    /// The tick, if this says both that its numbers are the row's time and what they count.
    pub fn tick(&self) -> Option<TimeUnit> {
        let name = self.name.to_lowercase();
        let (stem, unit) = match (&self.unit, name.as_str()) {
            (_, "millis") => ("t", "ms"),
            (_, "micros") => ("t", "us"),
            (Some(unit), name) => (name, unit.as_str()),
            (None, name) => name.rsplit_once(['_', ' '])?,
        };
        let unit = TimeUnit::from_name(
            &unit.replace(['µ', 'μ'], "u").replace("seconds", "s").replace("sec", "s"),
        )?;
        ["t", "ts", "time", "timestamp", "uptime", "elapsed", "elapsed time", "elapsed_time"]
            .contains(&stem)
            .then_some(unit)
    }
}
