//! Dates and times as loggers and spreadsheets write them.

use chrono::{Month, NaiveDate, Weekday};
use clap::ValueEnum;

const SECOND: i64 = 1_000_000_000;
pub const DAY: i64 = 86_400 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
    /// Year, month, day
    Ymd,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub fn name(self) -> &'static str {
        ["dmy", "mdy", "ymd"][self as usize]
    }
}

/// A date, a time of day, or both.
#[derive(Clone, Copy)]
pub struct Written {
    pub date: Option<Date>,
    pub time: Option<Time>,
}

/// Three numbers, whose order may not be known yet.
#[derive(Clone, Copy)]
pub struct Date {
    /// Each with its number of digits.
    parts: [(u32, usize); 3],
    /// As the spelling shows it.
    order: Option<DateOrder>,
    pub has_dots: bool,
}

#[derive(Clone, Copy)]
pub struct Time {
    pub nanoseconds: i64,
    pub decimals: usize,
    /// Without them, `12:30` may as well be minutes and seconds.
    pub has_seconds: bool,
    /// How far its zone is ahead of UTC, in nanoseconds.
    pub offset: Option<i64>,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        if !text.is_ascii() || text.len() > 64 {
            return None;
        }
        let Some(colon) = text.bytes().position(|byte| byte == b':') else {
            return Date::parse(text, false)
                .map(|date| Self { date: Some(date), time: None })
                .or_else(|| Self::compact(text));
        };
        let (before, rest) =
            text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (time, after) = Time::parse(rest)?;
        let date = match (before.trim_end_matches([' ', ',', 'T', '_', '-']), after) {
            ("", "") if before.is_empty() => None,
            (date, "") | ("", date) => Some(Date::parse(date, true)?),
            // As C prints them, with the year last.
            (date, year) => Some(Date::parse(&format!("{date} {year}"), true)?),
        };
        Some(Self { date, time: Some(time) })
    }

    /// `20240501T123000`.
    fn compact(text: &str) -> Option<Self> {
        let (date, time) =
            text.split_once('T').filter(|(date, time)| date.len() == 8 && time.len() >= 6)?;
        Self::parse(&format!(
            "{}-{}-{}T{}:{}:{}",
            &date[..4],
            &date[4..6],
            &date[6..],
            &time[..2],
            &time[2..4],
            &time[4..]
        ))
    }
}

/// Takes the digits that `text` starts with, if there are one to nine.
#[inline]
fn number(text: &mut &str) -> Option<(u32, usize)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    (1..=9).contains(&digits.len()).then(|| {
        (digits.bytes().fold(0, |value, digit| value * 10 + u32::from(digit - b'0')), digits.len())
    })
}

/// Takes one of some words, in any letter case, and says which.
fn word(text: &mut &str, words: &[&str]) -> Option<usize> {
    let index = words.iter().position(|word| {
        text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    })?;
    *text = text[words[index].len()..].trim_ascii_start();
    Some(index)
}

impl Date {
    fn parse(text: &str, has_time: bool) -> Option<Self> {
        Self::of_numbers(text, has_time).or_else(|| Self::with_names(text))
    }

    #[inline]
    fn of_numbers(mut text: &str, has_time: bool) -> Option<Self> {
        let first = number(&mut text)?;
        let mark = text.chars().next().filter(|mark| matches!(mark, '-' | '/' | '.'))?;
        let mut next = || {
            text = text.strip_prefix(mark)?;
            number(&mut text)
        };
        let parts = [first, next()?, next()?];
        let order = match parts.map(|part| part.1) {
            _ if !text.is_empty() => return None,
            [4, 1..=2, 1..=2] => Some(DateOrder::Ymd),
            [1..=2, 1..=2, 4] | [2, 2, 2] => None,
            // Otherwise it is more likely the version of something.
            [1..=2, 1..=2, 2] if has_time || mark == '/' => None,
            _ => return None,
        };
        Some(Self { parts, order, has_dots: mark == '.' })
    }

    fn with_names(text: &str) -> Option<Self> {
        let (mut parts, mut month_at) = (Vec::new(), None);
        for mut token in text.split([' ', ',', '-', '/', '.']).filter(|token| !token.is_empty()) {
            if let Some(part) = number(&mut token) {
                word(&mut token, &["st", "nd", "rd", "th"]);
                parts.push(token.is_empty().then_some(part)?);
            } else if let (Ok(month), None) =
                (token.replace("Sept", "Sep").parse::<Month>().or(token.parse()), month_at)
            {
                month_at = Some(parts.len());
                parts.push((month.number_from_month(), 2));
            } else {
                token.parse::<Weekday>().ok()?;
            }
        }
        let parts: [_; 3] = parts.try_into().ok()?;
        let order = match (month_at?, parts[0].1) {
            (0, _) => DateOrder::Mdy,
            (1, 4) => DateOrder::Ymd,
            (1, _) => DateOrder::Dmy,
            _ => return None,
        };
        Some(Self { parts, order: Some(order), has_dots: false })
    }

    /// The days since 1970, taking the numbers in this order unless the spelling shows theirs.
    #[inline]
    pub fn days(self, order: DateOrder) -> Option<i32> {
        let [a, b, c] = self.parts;
        let (year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::Dmy => (c, b, a),
            DateOrder::Mdy => (c, a, b),
            DateOrder::Ymd => (a, b, c),
        };
        let year = match year {
            (year @ ..69, 2) => year + 2000,
            (year, 2) => year + 1900,
            (year, 4) => year,
            _ => return None,
        };
        Some(NaiveDate::from_ymd_opt(year as i32, month.0, day.0)?.to_epoch_days())
    }
}

impl Time {
    /// Gives what follows the time too.
    fn parse(mut text: &str) -> Option<(Self, &str)> {
        let mut hours = number(&mut text).filter(|hours| hours.1 <= 2)?.0;
        let minutes = sixtieths(&mut text)?;
        let (has_seconds, mut seconds, mut fraction) = (text.starts_with(':'), 0, (0, 0));
        if has_seconds {
            seconds = sixtieths(&mut text)?;
            if let Some(rest) = text
                .strip_prefix(['.', ','])
                .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            {
                text = rest;
                fraction = number(&mut text)?;
            }
        }
        text = text.trim_ascii_start();
        if let Some(half) = word(&mut text, &["am", "pm", "a.m.", "p.m."]) {
            hours =
                Some(hours).filter(|hours| (1..=12).contains(hours))? % 12 + 12 * (half as u32 % 2);
        }
        let nanoseconds = i64::from(hours * 3600 + minutes * 60 + seconds) * SECOND
            + i64::from(fraction.0) * 10i64.pow(9 - fraction.1 as u32);
        let offset = offset(&mut text);
        (nanoseconds <= DAY).then_some((
            Self { nanoseconds, decimals: fraction.1, has_seconds, offset },
            text.trim_ascii_start(),
        ))
    }
}

#[inline]
fn sixtieths(text: &mut &str) -> Option<u32> {
    *text = text.strip_prefix(':')?;
    number(text).filter(|&(value, digits)| value < 60 && digits == 2).map(|part| part.0)
}

/// Takes a zone such as `Z`, `+0100` or `GMT-5`, and gives how far it is ahead, in nanoseconds.
pub fn offset(text: &mut &str) -> Option<i64> {
    let named = word(text, &["z", "utc", "gmt"]).map(|_| 0);
    let mut rest = *text;
    let mut shift = || {
        let sign = [1, -1][word(&mut rest, &["+", "-"])?];
        let (hours, minutes) = match number(&mut rest)? {
            (both, 4) => (both / 100, both % 100),
            (hours, 1..=2) if rest.starts_with(':') => (hours, sixtieths(&mut rest)?),
            (hours, 1..=2) => {
                (hours, word(&mut rest, &[".5", ".75"]).map_or(0, |part| [30, 45][part]))
            }
            _ => return None,
        };
        (hours <= 14 && minutes < 60).then(|| sign * i64::from(hours * 60 + minutes) * 60 * SECOND)
    };
    shift().inspect(|_| *text = rest).or(named)
}
