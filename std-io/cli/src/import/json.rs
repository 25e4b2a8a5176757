//! JSON Lines as rows of a schema.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value as Json};
use siltlog::core::record::{Leaves, Place, Shred};
use siltlog::core::schema::{LeafType, Shape};
use siltlog::{Tree, Value};

use super::cell::CellParser;
use crate::terminal;

const MAX_LINE_LEN: u64 = 64 << 20;

/// Hands each line's object to `take`, and counts them.
pub fn for_each_object(input: impl Read, mut take: impl FnMut(&Json) -> Result<()>) -> Result<u64> {
    let (mut input, mut line, mut objects) = (BufReader::new(super::decoded(input)), Vec::new(), 0);
    for number in 1u64.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_LEN).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let mut read = || {
            ensure!(
                (line.len() as u64) < MAX_LINE_LEN,
                "the line is longer than {} MiB",
                MAX_LINE_LEN >> 20
            );
            let object = serde_json::from_slice(&line)
                .context("JSON Lines has one whole object on each line")?;
            ensure!(
                matches!(object, Json::Object(_)),
                "JSON Lines has one object on each line, and this is {}",
                describe(&object)
            );
            take(&object)
        };
        if !line.trim_ascii().is_empty() {
            read().with_context(|| format!("line {number}"))?;
            objects += 1;
        }
    }
    Ok(objects)
}

pub fn describe(value: &Json) -> &'static str {
    match value {
        Json::Null => "null or missing",
        Json::Bool(_) => "a bool",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "an array",
        Json::Object(_) => "an object",
    }
}

enum Entry<'a> {
    Value(Value<'a>),
    Bytes(Vec<u8>),
    Absent(usize),
}

/// An object, checked and converted.
#[derive(Default)]
pub struct Row<'a>(Vec<(Place, Entry<'a>)>);

impl Shred for Row<'_> {
    fn shred(&self, _: Place, leaves: &mut impl Leaves) {
        for (at, entry) in &self.0 {
            match entry {
                Entry::Value(value) => value.shred(*at, leaves),
                Entry::Bytes(bytes) => leaves.bytes(*at, bytes),
                Entry::Absent(columns) => leaves.absent(*at, *columns),
            }
        }
    }
}

pub struct Converter {
    pub parser: CellParser,
    /// The keys that the schema lacks, and that the user has been told of.
    pub left_out: HashSet<String>,
}

impl Converter {
    pub fn row<'a>(&mut self, schema: &Tree, object: &'a Json) -> Result<Row<'a>> {
        let mut row = Row::default();
        self.add(schema, object, Place::ROW, &mut row)?;
        Ok(row)
    }

    fn add<'a>(
        &mut self,
        field: &Tree,
        value: &'a Json,
        outside: Place,
        row: &mut Row<'a>,
    ) -> Result<()> {
        let at = if field.optional { outside.present() } else { outside };
        let entry = match (field.shape, value) {
            (_, Json::Null) if field.optional => (outside, Entry::Absent(field.columns())),
            (Shape::Struct(_), Json::Object(members)) => {
                return self.add_fields(field, members, at, row);
            }
            (Shape::List, Json::Array(elements)) if elements.is_empty() => {
                (at, Entry::Absent(field.columns()))
            }
            (Shape::List, Json::Array(elements)) => {
                return elements.iter().enumerate().try_for_each(|(index, element)| {
                    self.add(&field.children[0], element, at.element(index), row)
                });
            }
            (Shape::Array(len), Json::Array(elements)) => {
                ensure!(
                    elements.len() == len,
                    "the array has {} elements, and the schema says {len}",
                    elements.len()
                );
                return field.placed_children().zip(elements).try_for_each(
                    |((column, field), element)| self.add(field, element, at.skip(column), row),
                );
            }
            (Shape::Leaf(LeafType::Text), Json::String(text)) => {
                (at, Entry::Value(Value::Text(text)))
            }
            (Shape::Leaf(LeafType::Bytes), Json::String(text)) => {
                let mut bytes = Vec::new();
                self.parser.bytes(text, &mut bytes)?;
                (at, Entry::Bytes(bytes))
            }
            (Shape::Leaf(LeafType::Number(_)) | Shape::Enum(_), Json::String(text)) => {
                (at, Entry::Value(self.parser.number(text, field)?))
            }
            (Shape::Leaf(LeafType::Number(_)), Json::Number(number)) => {
                (at, Entry::Value(self.parser.number(number.as_str(), field)?))
            }
            (Shape::Leaf(LeafType::Number(_)), Json::Bool(flag)) => {
                (at, Entry::Value(self.parser.number(if *flag { "true" } else { "false" }, field)?))
            }
            _ => bail!("the value is {}, and the schema says {field}", describe(value)),
        };
        row.0.push(entry);
        Ok(())
    }

    fn add_fields<'a>(
        &mut self,
        structure: &Tree,
        members: &'a Map<String, Json>,
        at: Place,
        row: &mut Row<'a>,
    ) -> Result<()> {
        let mut found = 0;
        for (column, field) in structure.placed_children() {
            let member = members.get(&field.name);
            found += usize::from(member.is_some());
            self.add(field, member.unwrap_or(&Json::Null), at.skip(column), row)
                .with_context(|| format!("field {:?}", field.name))?;
        }
        for key in members.keys().filter(|_| found < members.len()) {
            if !self.left_out.contains(key)
                && structure.children.iter().all(|field| field.name != *key)
            {
                terminal::note(format_args!(
                    "the key {key:?} is not in the schema, and is left out"
                ));
                self.left_out.insert(key.clone());
            }
        }
        Ok(())
    }
}
