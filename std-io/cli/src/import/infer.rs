//! The schema that holds every object of a JSON Lines file exactly.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;
use siltlog::Tree;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::limits::MAX_COLUMNS;
use siltlog::core::schema::{LeafType, Shape};

use super::json;

/// What has been seen at one place in the objects.
#[derive(Default)]
struct Seen {
    /// How often it held something.
    count: u64,
    kind: Kind,
}

#[derive(Default)]
enum Kind {
    #[default]
    Nothing,
    Bool,
    /// Only the strings that stand for NaN and infinity, which may turn out to be text or floats.
    NotFinite,
    Text,
    /// The range of the integers, and whether there were other numbers.
    Numbers {
        least: i128,
        most: i128,
        floats: bool,
    },
    /// The elements, and how many there were.
    List(Box<Seen>, u64),
    Struct(Vec<(String, Seen)>, HashMap<String, usize>),
}

/// The schema, and the number of objects.
pub fn schema(input: impl Read) -> Result<(Tree, u64)> {
    let mut root = Seen::default();
    let objects = json::for_each_object(input, |object| root.add(object))?;
    ensure!(objects > 0, "the file has no objects to find a schema in");
    let tree = root.tree(String::new(), objects)?;
    tree.encode()?;
    Ok((tree, objects))
}

impl Seen {
    fn add(&mut self, value: &Json) -> Result<()> {
        let not_finite = matches!(value.as_str(), Some("NaN" | "inf" | "-inf"));
        let numbers = |floats| Kind::Numbers { least: 0, most: 0, floats };
        match (&self.kind, value) {
            (_, Json::Null) => return Ok(()),
            (Kind::Nothing, Json::Bool(_)) => self.kind = Kind::Bool,
            (Kind::Nothing | Kind::NotFinite, Json::String(_)) => {
                self.kind = if not_finite { Kind::NotFinite } else { Kind::Text }
            }
            (Kind::Nothing, Json::Number(_)) => self.kind = numbers(false),
            (Kind::NotFinite, Json::Number(_)) => self.kind = numbers(true),
            (Kind::Nothing, Json::Array(_)) => self.kind = Kind::List(Box::default(), 0),
            (Kind::Nothing, Json::Object(_)) => {
                self.kind = Kind::Struct(Vec::new(), HashMap::new())
            }
            _ => {}
        }
        self.count += 1;
        match (&mut self.kind, value) {
            (Kind::Bool, Json::Bool(_)) | (Kind::Text | Kind::NotFinite, Json::String(_)) => {}
            (Kind::Numbers { floats, .. }, Json::String(_)) if not_finite => *floats = true,
            (Kind::Numbers { floats, .. }, Json::Number(number))
                if number.as_str().contains(['.', 'e', 'E']) =>
            {
                *floats = true
            }
            (Kind::Numbers { least, most, .. }, Json::Number(number)) => {
                let integer = number.as_i128().unwrap_or(i128::MAX);
                (*least, *most) = (integer.min(*least), integer.max(*most));
            }
            (Kind::List(element, count), Json::Array(elements)) => {
                *count += elements.len() as u64;
                elements.iter().try_for_each(|value| element.add(value))?;
            }
            (Kind::Struct(fields, places), Json::Object(members)) => {
                for (key, value) in members {
                    let place = places.get(key).copied().unwrap_or_else(|| {
                        places.insert(key.clone(), fields.len());
                        fields.push((key.clone(), Self::default()));
                        fields.len() - 1
                    });
                    ensure!(
                        place < MAX_COLUMNS,
                        "there are more than {MAX_COLUMNS} different keys"
                    );
                    fields[place].1.add(value).with_context(|| format!("field {key:?}"))?;
                }
            }
            _ => bail!("the value is {}, unlike those before it", json::describe(value)),
        }
        Ok(())
    }

    /// The field, which had `chances` to hold something.
    fn tree(&self, name: String, chances: u64) -> Result<Tree> {
        let number = |ty| (Shape::Leaf(LeafType::Number(ty)), Vec::new());
        let (shape, children) = match self.kind {
            Kind::Nothing | Kind::NotFinite | Kind::Text => {
                (Shape::Leaf(LeafType::Text), Vec::new())
            }
            Kind::Bool => number(NumberType::Bool),
            Kind::Numbers { least, most, floats: true }
                if least >= -(1 << 53) && most <= 1 << 53 =>
            {
                number(NumberType::F64)
            }
            Kind::Numbers { least, most, floats: false }
                if least >= i64::MIN.into() && most <= i64::MAX.into() =>
            {
                number(NumberType::I64)
            }
            Kind::Numbers { least: 0, most, floats: false } if most <= u64::MAX.into() => {
                number(NumberType::U64)
            }
            Kind::Numbers { .. } => bail!(
                "no one type holds all its numbers exactly; to round them, give it the type f64 with --schema"
            ),
            Kind::List(ref element, count) => {
                (Shape::List, vec![element.tree(String::new(), count)?])
            }
            Kind::Struct(ref fields, _) => {
                ensure!(
                    !fields.is_empty(),
                    "its objects are all empty, which a log cannot hold; leave it out with --schema"
                );
                let field = |(name, seen): &(String, Self)| {
                    seen.tree(name.clone(), self.count).with_context(|| format!("field {name:?}"))
                };
                (Shape::Struct(fields.len()), fields.iter().map(field).collect::<Result<_>>()?)
            }
        };
        Ok(Tree { optional: self.count < chances, children, ..Tree::new(name, shape) })
    }
}
