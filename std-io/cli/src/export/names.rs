//! Names from a log, which can be any text, made into names that are safe and distinct elsewhere.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;

/// Well within the 255 bytes that file systems allow.
const MAX_STEM_LEN: usize = 120;

/// Names of files, less their extension, that Linux, macOS and Windows all take and tell apart.
pub fn file_stems<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    // macOS and Windows ignore case, and macOS also how a letter is composed.
    let folded = |name: &str| name.nfkd().collect::<String>().to_lowercase().to_uppercase();
    let safe = |name: &str| {
        // A first dot hides a file, and a first dash makes it an option.
        let is_safe =
            |at, letter: char| letter.is_alphanumeric() || at > 0 && "-.".contains(letter);
        let stem: String = name[..name.floor_char_boundary(MAX_STEM_LEN)]
            .char_indices()
            .map(|(at, letter)| if is_safe(at, letter) { letter } else { '_' })
            .collect();
        if stem.is_empty() || is_windows_device(&folded(&stem)) { format!("_{stem}") } else { stem }
    };
    distinct(names, safe, folded)
}

fn is_windows_device(uppercase: &str) -> bool {
    let first_part = uppercase.split('.').next().unwrap_or_default();
    matches!(
        first_part.as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'0'..=b'9']
            | [b'L', b'P', b'T', b'0'..=b'9']
    )
}

/// Protobuf identifiers, which must differ in camel case too.
pub fn identifiers<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let safe = |name: &str| {
        let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
        if starts_well { name } else { format!("_{name}") }
    };
    distinct(names, safe, |name| name.replace('_', "").to_lowercase())
}

/// Makes names safe, and numbers those whose `key` is taken. Those that were safe choose first.
fn distinct<'a>(
    names: impl Iterator<Item = &'a str>,
    safe: impl Fn(&str) -> String,
    key: impl Fn(&str) -> String,
) -> Vec<String> {
    let (mut names, changed): (Vec<_>, Vec<_>) =
        names.map(|name| (safe(name), safe(name) != name)).unzip();
    let (mut order, mut taken) = (Vec::from_iter(0..names.len()), HashSet::new());
    order.sort_by_key(|&index| changed[index]);
    order.retain(|&index| !taken.insert(key(&names[index])));
    for index in order {
        let mut numbered = (2..).map(|number| format!("{}_{number}", names[index]));
        names[index] = numbered.find(|name| taken.insert(key(name))).expect("numbers do not end");
    }
    names
}
