//! Showing text that came from a file, without letting it steer the terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

/// Control characters, and those that reorder a line.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with the characters that steer a terminal spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Likewise for JSON, which stays valid, and keeps its lines.
pub fn printable_json(json: &str, out: &mut Vec<u8>) {
    for c in json.chars() {
        let _ = if steers(c) && c != '\n' {
            write!(out, "\\u{:04x}", u32::from(c))
        } else {
            write!(out, "{c}")
        };
    }
}

/// Tells the user something, on standard error.
pub fn note(message: impl Display) {
    let _ = crate::progress::suspend(|| {
        writeln!(io::stderr(), "silt: {}", printable(&message.to_string()))
    });
}

/// Whether standard output goes to a file. A pipe may end in a pager, which a progress bar would draw over.
pub fn is_output_a_file() -> bool {
    std::fs::metadata("/dev/stdout").is_ok_and(|metadata| metadata.is_file())
}

/// Such as `1 row` or `2 rows`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
