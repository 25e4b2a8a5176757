//! Numbers as people write them. Nothing is rounded into range.

use std::borrow::Cow;
use std::str::FromStr;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    pub fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }

    /// The text as Rust spells it: with a decimal point, a plain minus, and no thousands marked.
    pub fn plain(self, text: &str) -> Option<Cow<'_, str>> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if text.bytes().all(|byte| {
            byte.is_ascii_alphanumeric()
                || matches!(byte, b'+' | b'-')
                || byte == b'.' && mark == '.'
        }) {
            return Some(text.into());
        }
        let digits = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
        let (whole, fraction) = digits.split_at(digits.find(mark).unwrap_or(digits.len()));
        let mut groups = whole.split([other, ' ', '\'', '\u{a0}', '\u{202f}', '\u{2019}']);
        let first = groups.next()?;
        let mut plain =
            String::from(if text.starts_with(['-', '\u{2212}']) { "-" } else { "" }) + first;
        for group in groups {
            let is_sound = (1..=3).contains(&first.len())
                && first.starts_with(|c| matches!(c, '1'..='9'))
                && group.len() == 3;
            plain.push_str(is_sound.then_some(group)?);
        }
        plain.extend(fraction.get(1..).into_iter().flat_map(|fraction| [".", fraction]));
        Some(plain.into())
    }
}

/// An integer of up to 18 plain digits, which is nearly every one.
#[inline(always)]
pub fn short_integer(text: &str) -> Option<i64> {
    let (is_negative, digits) = match text.as_bytes() {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let value = digits.iter().try_fold(0, |value, digit| {
        Some(digit.wrapping_sub(b'0'))
            .filter(|&digit| digit < 10)
            .map(|digit| value * 10 + i64::from(digit))
    })?;
    Some(if is_negative { -value } else { value })
}

/// Likewise, given also the eight bytes that the text starts. One that ends within those takes no
/// branch on its sign or its length, which are hard to foresee.
#[inline(always)]
pub fn short_integer_in(text: &str, word: u64) -> Option<i64> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let is_negative = word as u8 == b'-';
    let len = text.len().wrapping_sub(is_negative.into());
    if text.len() > 8 || !(1..=8).contains(&len) {
        return short_integer(text);
    }
    let digits =
        ((word >> (8 * u8::from(is_negative))) ^ (EACH * u64::from(b'0'))) << (64 - 8 * len);
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let value = i64::from((quads.wrapping_mul(10_000).wrapping_add(quads >> 32)) as u32);
    let sign = -i64::from(is_negative);
    ((digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80) == 0)
        .then_some((value ^ sign) - sign)
}

/// An integer that is spelled as one: in decimal, or in hex after `0x`.
pub fn whole(text: &str, mark: DecimalMark) -> Option<i128> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => {
            u64::from_str_radix(hex, 16).ok().filter(|_| !hex.starts_with('+')).map(Into::into)
        }
        None => mark.plain(text)?.parse().ok(),
    }
}

/// Spreadsheets add `.0` or `.00` to integers, or use an exponent. An exponent without all the digits
/// has rounded them, so that is refused.
#[inline(never)]
pub fn integer(text: &str, mark: DecimalMark) -> Option<i128> {
    whole(text, mark).or_else(|| {
        let text = mark.plain(text)?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let (moved, rest) = fraction.split_at_checked(exponent.parse().ok()?)?;
        format!("{whole}{moved}").parse().ok().filter(|_| rest.bytes().all(|digit| digit == b'0'))
    })
}

/// A float, unless it is too large or too small for its type to keep any digit.
#[inline(always)]
pub fn float<T: FromStr + Into<f64> + Copy>(text: &str, mark: DecimalMark) -> Option<T> {
    let direct = if mark == DecimalMark::Point { text.parse().ok() } else { None };
    let value: T = direct.or_else(|| mark.plain(text)?.parse().ok())?;
    let vanished = value.into() == 0.0 || value.into().is_infinite();
    let has_digits = || {
        text.bytes().take_while(|byte| byte | 0x20 != b'e').any(|byte| matches!(byte, b'1'..=b'9'))
    };
    (!vanished || !has_digits()).then_some(value)
}

pub fn boolean(text: &str) -> Option<bool> {
    [("false", false), ("true", true)]
        .into_iter()
        .find_map(|(word, value)| text.eq_ignore_ascii_case(word).then_some(value))
}

#[test]
fn short_integers_are_those_of_the_standard_library() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..100_000 {
        let bytes: [u8; 12] = std::array::from_fn(|_| {
            b"-0123456789012345678901234567890123456789/:,."[rng.usize(..45)]
        });
        let text = str::from_utf8(&bytes[..rng.usize(..=12)]).unwrap();
        assert_eq!(
            short_integer_in(text, u64::from_le_bytes(*bytes.first_chunk().unwrap())),
            text.parse().ok(),
            "{text}"
        );
    }
}
