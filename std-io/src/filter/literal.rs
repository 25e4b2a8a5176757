//! The text of a value, as the integers next to it, below and above. They are the same if it is one.

use arrow_array::timezone::Tz;
use arrow_buffer::i256;
use arrow_cast::parse::{string_to_datetime, string_to_time_nanoseconds};

/// Far past any field's range, and far from overflowing.
const FAR: f64 = 1e30;
const MAX_DIGITS: usize = 76;

pub fn integer(text: &str) -> Option<[i128; 2]> {
    let whole =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i128::from_str_radix(hex, 16));
    let near = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| !number.is_nan())
            .map(|number| [number.floor(), number.ceil()].map(|near| near.clamp(-FAR, FAR) as i128))
    };
    whole.ok().map(|whole| [whole.clamp(-FAR as i128, FAR as i128); 2]).or_else(near)
}

/// In ticks of so many nanoseconds since 1970. It is in UTC unless it has an offset.
pub fn date(text: &str, tick: u64) -> Option<[i128; 2]> {
    let date = string_to_datetime(&"+00:00".parse::<Tz>().ok()?, text).ok()?;
    let nanoseconds =
        i128::from(date.timestamp()) * 1_000_000_000 + i128::from(date.timestamp_subsec_nanos());
    Some(ticks(nanoseconds, tick))
}

/// In ticks of so many nanoseconds since midnight.
pub fn time_of_day(text: &str, tick: u64) -> Option<[i128; 2]> {
    Some(ticks(string_to_time_nanoseconds(text).ok()?.into(), tick))
}

fn ticks(nanoseconds: i128, tick: u64) -> [i128; 2] {
    [nanoseconds.div_euclid(tick.into()), -(-nanoseconds).div_euclid(tick.into())]
}

/// In units of the last of `scale` decimal places. Arrow's parser would not say which way it rounded.
pub fn decimal(text: &str, scale: i8) -> Option<[i256; 2]> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let point = whole.len() as isize + isize::from(scale) + exponent.parse::<i16>().ok()? as isize;
    let point = point.max(0) as usize;
    digits.extend(std::iter::repeat_n('0', point.saturating_sub(digits.len())));
    let (kept, dropped) = digits.split_at(point);
    let below = match kept.trim_start_matches('0') {
        "" => i256::ZERO,
        long if long.len() > MAX_DIGITS => i256::MAX - i256::ONE,
        kept => i256::from_string(kept)?,
    };
    let above = below + i256::from(i8::from(dropped.bytes().any(|digit| digit != b'0')));
    Some(if text.starts_with('-') { [-above, -below] } else { [below, above] })
}
