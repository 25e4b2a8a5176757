//! Guessing what parts the cells.

use super::facts::is_value;
use crate::import::numbers::DecimalMark;

pub const SEPARATORS: [u8; 5] = *b",;\t| ";
/// The lines and the bytes that are looked at, from the end of the head, where no title is.
const SAMPLE_LINES: usize = 12;
const SAMPLE_LEN: usize = 4 << 10;

pub fn guess(head: &str, decimal: Option<DecimalMark>) -> u8 {
    let lines: Vec<_> = head.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let lengths = lines
        .iter()
        .rev()
        .take(SAMPLE_LINES)
        .scan(0, |len, line| Some(std::mem::replace(len, *len + line.len())));
    let sample = &lines[lines.len() - lengths.take_while(|&before| before < SAMPLE_LEN).count()..];
    let mostly = |holds: &dyn Fn(&str) -> bool| {
        2 * sample.iter().filter(|line| holds(line)).count() > sample.len()
    };

    // The library takes decimal commas for separators, so they are hidden where another one leaves numbers.
    let rules = |other: char| {
        mostly(&|line| {
            line.contains(other)
                && (!line.contains(',')
                    || line.split(other).any(|cell| cell.contains(',') && is_value(cell.trim())))
        })
    };
    let hides_commas = [';', '\t', '|'].into_iter().any(rules)
        || decimal == Some(DecimalMark::Comma) && !mostly(&|line| line.contains('"'));
    let text = sample.join("\n").replace(',', if hides_commas { "." } else { "," });
    let sniffed = csv_nose::Sniffer::new()
        .sniff_bytes(text.as_bytes())
        .ok()
        .map(|found| found.dialect.delimiter);
    match sniffed.filter(|&found| {
        SEPARATORS.contains(&found) && found != b' ' && text.contains(char::from(found))
    }) {
        Some(found) => found,
        // Text and dates have spaces too, so those part cells only where that leaves values.
        None if mostly(&|line| {
            !is_value(line.trim())
                && 2 * line.split_whitespace().filter(|cell| is_value(cell)).count()
                    > line.split_whitespace().count()
        }) =>
        {
            b' '
        }
        None if hides_commas => b';',
        None => b',',
    }
}
