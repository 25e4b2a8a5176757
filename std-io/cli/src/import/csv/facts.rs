//! What the cells of a column can all be read as.

use super::sheet::{Cell, trimmed};
use crate::import::dates::{DAY, DateOrder, Written};
use crate::import::numbers::{DecimalMark, boolean, float, short_integer, whole};

/// A set of ways to read a cell.
pub type Ways = u32;

pub const BOOL: Ways = 1;
/// Each of these with a decimal point, and one bit higher with a comma.
pub const I64: Ways = 1 << 1;
pub const U64: Ways = 1 << 3;
pub const F64: Ways = 1 << 5;
/// Any number at all, for a schema that says what to make of it.
pub const NUMBER: Ways = 1 << 7;
/// A date, with or without a time. A bit for each [`DateOrder`].
pub const DATED: Ways = 1 << 9;
pub const TIME_OF_DAY: Ways = 1 << 12;
pub const ANY_NUMBER: Ways = NUMBER * 0b11;
pub const ANY_DATE: Ways = DATED * 0b111;
const ANY_VALUE: Ways = (1 << 13) - 1;
/// These only tell more about dates and times.
pub const NO_TIME: Ways = 1 << 13;
pub const NO_ZONE: Ways = 1 << 14;
pub const ZONED: Ways = 1 << 15;
pub const SECONDS: Ways = 1 << 16;
pub const DOTS: Ways = 1 << 17;
/// Every order gives the same day, or no day.
pub const ONE_DAY: Ways = 1 << 18;

/// For each decimal mark, whether it gives a number.
pub fn marks(ways: Ways) -> [bool; 2] {
    DecimalMark::BOTH.map(|mark| ways & NUMBER << mark as u32 != 0)
}

/// What stands for a missing value in a column that is not text.
pub fn is_missing(text: &str) -> bool {
    ["na", "n/a", "#n/a", "null", "none", "-", "--", "---", "\\n", "nat"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

/// A cell, and its line.
pub type Example = (u64, String);

#[derive(Clone)]
pub struct Facts {
    pub ways: Ways,
    pub has_empty: bool,
    /// The most decimals of a second.
    pub decimals: usize,
    pub first_value: Option<Example>,
    pub first_missing: Option<Example>,
    /// The first number that either decimal mark can read, each in its own way.
    pub doubtful: Option<Example>,
    /// The last cell that ruled out a way. In a column of text, that is the one that made it so.
    pub decisive: Option<Example>,
}

impl Default for Facts {
    fn default() -> Self {
        Self {
            ways: Ways::MAX,
            has_empty: false,
            decimals: 0,
            first_value: None,
            first_missing: None,
            doubtful: None,
            decisive: None,
        }
    }
}

/// The ways to read a cell that has no spaces around it, and its decimals of a second.
#[inline]
pub fn ways_of(text: &str) -> (Ways, usize) {
    const EITHER: Ways = 0b11;
    let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    if let Some(value) = short_integer(text).filter(|value| value.abs() <= 1 << 53 && !is_padded) {
        return ((I64 | F64 | NUMBER | if value < 0 { 0 } else { U64 }) * EITHER, 0);
    }
    // Likewise the usual float, whose point cannot group thousands.
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let whole_len = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if let (1..=30, [b'.', fraction @ ..]) = (digits.len(), &digits[whole_len..])
        && !matches!(fraction.len(), 0 | 3)
        && fraction.iter().all(u8::is_ascii_digit)
    {
        return (F64 | NUMBER, 0);
    }
    let mut ways = 0;
    for mark in DecimalMark::BOTH {
        let own = match whole(text, mark) {
            // Zeros in front belong to a code, which would lose them as a number.
            Some(_) if is_padded => NUMBER,
            Some(value) => [
                (I64, i64::try_from(value).is_ok()),
                (U64, u64::try_from(value).is_ok()),
                (F64, value.unsigned_abs() <= 1 << 53 && !text.contains(['x', 'X'])),
            ]
            .into_iter()
            .fold(NUMBER, |ways, (way, fits)| ways | if fits { way } else { 0 }),
            None if float::<f64>(text, mark).is_none() => 0,
            None if text.len() > 30
                && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') =>
            {
                NUMBER
            }
            None => F64 | NUMBER,
        };
        ways |= own << mark as u32;
    }
    match ways {
        0 if boolean(text).is_some() => (BOOL, 0),
        0 => Written::parse(text).map_or((0, 0), ways_of_date),
        ways => (ways, 0),
    }
}

fn ways_of_date(Written { date, time }: Written) -> (Ways, usize) {
    let mut ways = match time {
        None => NO_TIME | NO_ZONE,
        Some(time) => {
            (if time.offset.is_some() { ZONED } else { NO_ZONE })
                | if time.has_seconds { SECONDS } else { 0 }
        }
    };
    match date {
        Some(date) => {
            let days = DateOrder::ALL.map(|order| date.days(order));
            let mut possible = days.iter().flatten();
            ways |= (0..)
                .zip(days)
                .map(|(order, days)| days.map_or(0, |_| DATED << order))
                .sum::<Ways>();
            ways |= if date.has_dots { DOTS } else { 0 }
                | if possible.next().is_some_and(|first| possible.all(|other| other == first)) {
                    ONE_DAY
                } else {
                    0
                };
        }
        None if time.is_some_and(|time| time.offset.is_none() && time.nanoseconds < DAY) => {
            ways |= TIME_OF_DAY
        }
        None => {}
    }
    (ways, time.map_or(0, |time| time.decimals))
}

/// Whether a cell is a number, a date or the like.
pub fn is_value(text: &str) -> bool {
    ways_of(text).0 & ANY_VALUE != 0
}

/// In a file that quotes only its text, whether this is a number that the quotes make text.
#[inline]
pub fn is_quoted_code(cell: Cell, separator: u8) -> bool {
    cell.quoted
        && cell.text.ends_with(|c: char| c.is_ascii_digit())
        && !cell.text.as_bytes().contains(&separator)
        && ways_of(trimmed(cell.text)).0 & ANY_NUMBER != 0
}

impl Facts {
    pub fn is_text(&self) -> bool {
        self.ways & ANY_VALUE & !ANY_NUMBER == 0
            || self.ways & ANY_DATE != 0 && self.ways & (ZONED | NO_ZONE) == 0
    }

    /// Whether a number with a point or a comma has been seen.
    pub fn knows_mark(&self) -> bool {
        self.doubtful.is_some() || marks(self.ways) != [true; 2]
    }

    /// Whether a valid date tells nothing new: it is laid out like the first, and their order is plain.
    #[inline]
    pub fn foresees_date(&self, text: &str) -> bool {
        let first = self.first_value.as_ref().map_or(&[][..], |first| first.1.as_bytes());
        let is_alike = first.len() == text.len()
            && first.iter().zip(text.bytes()).fold(true, |all, (&a, b)| {
                all & (a == b) | all & a.is_ascii_digit() & b.is_ascii_digit()
            });
        is_alike && (self.ways & ONE_DAY == 0 || first.iter().take(4).all(u8::is_ascii_digit))
    }

    /// `is_code` says that its quotes make a number text.
    #[inline]
    pub fn add(&mut self, line: u64, text: &str, is_code: bool) {
        let text = trimmed(text);
        if text.is_empty() {
            self.has_empty = true;
            return;
        }
        if self.ways & ANY_VALUE == 0 {
            return;
        }
        // Nothing more is to be learnt of plain digits around a point, once that is known to be the mark.
        if self.ways & ANY_VALUE == F64 | NUMBER
            && matches!(text.as_bytes().split_last_chunk(), Some(([whole @ .., b'.'], fraction @ [_, _, _])) if whole.len() < 16 && whole.strip_prefix(b"-").unwrap_or(whole).iter().chain(fraction).all(u8::is_ascii_digit))
        {
            return;
        }
        let example = || (line, text[..text.floor_char_boundary(64)].to_owned());
        let (ways, decimals) = ways_of(text);
        if ways == 0 && is_missing(text) {
            self.first_missing.get_or_insert_with(example);
            return;
        }
        self.first_value.get_or_insert_with(example);
        if self.doubtful.is_none() && marks(ways) == [true; 2] && text.contains(['.', ',']) {
            self.doubtful = Some(example());
        }
        self.narrow(if is_code { ways & ANY_NUMBER } else { ways }, example);
        self.decimals = self.decimals.max(decimals);
    }

    #[inline]
    fn narrow(&mut self, ways: Ways, example: impl FnOnce() -> Example) {
        if self.ways & ways != self.ways {
            if !self.is_text() {
                self.decisive = Some(example());
            }
            self.ways &= ways;
        }
    }

    /// Takes in what later rows have shown.
    pub fn join(&mut self, later: Self) {
        self.narrow(later.ways, || later.decisive.unwrap_or_default());
        (self.has_empty, self.decimals) =
            (self.has_empty | later.has_empty, self.decimals.max(later.decimals));
        self.first_value = self.first_value.take().or(later.first_value);
        self.doubtful = self.doubtful.take().or(later.doubtful);
        self.first_missing = self.first_missing.take().or(later.first_missing);
    }
}
