//! Identifiers for source code, made of names that can be any text.

use std::collections::HashSet;

/// The identifiers that are taken in one scope.
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn without(reserved: &[&str]) -> Self {
        Self(reserved.iter().map(|&name| name.into()).collect())
    }

    /// A new identifier for a field, in snake case.
    pub fn field(&mut self, name: &str) -> String {
        let is_fit = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
            && !name.contains("__")
            && name != "_";
        let own = if is_fit { name.into() } else { heck::AsSnakeCase(ascii(name)).to_string() };
        self.add(own, "field", "_")
    }

    /// A new identifier for a type or a variant, in camel case. `noun` leads one that needs a letter.
    pub fn camel(&mut self, name: &str, noun: &str) -> String {
        let is_fit = name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| c.is_ascii_alphanumeric());
        let own =
            if is_fit { name.into() } else { heck::AsUpperCamelCase(ascii(name)).to_string() };
        self.add(own, noun, "")
    }

    fn add(&mut self, own: String, noun: &str, joint: &str) -> String {
        let stem = match own.chars().next() {
            None => noun.into(),
            Some('0'..='9') => format!("{noun}{joint}{own}"),
            Some(_) => own,
        };
        let numbered = (2..).map(|number| format!("{}{joint}{number}", stem.trim_end_matches('_')));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered);
        let free = candidates.find(|name| !self.0.contains(name)).expect("numbers do not run out");
        self.0.insert(free.clone());
        free
    }
}

fn ascii(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), " ")
}
