//! Showing text that came from a file, without letting it steer the terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

/// `text` with control characters, and those that reorder a line, spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Tells the user something, on standard error.
pub fn note(message: impl Display) {
    let _ = writeln!(io::stderr(), "silt: {}", printable(&message.to_string()));
}
