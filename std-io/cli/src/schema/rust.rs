//! Schemas as Rust types, from which `#[derive(Record)]` makes the same schemas again.
//!
//! Text from a schema appears only in `Debug` form, which is a string literal on one line.

use anyhow::{Context, Result};
use siltlog::Tree;
use siltlog::core::coding::numeric::NumberType;
use siltlog::core::schema::{Attributes, LeafType, Shape};

use super::names::Scope;
use crate::terminal;

/// Fields of these names are written as raw identifiers.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return static struct trait true try type typeof unsafe unsized use virtual where while yield";
/// Keywords that cannot be raw.
const RESERVED_FIELDS: [&str; 3] = ["crate", "self", "super"];
/// What the printed code uses, or the code around it is likely to.
const RESERVED_TYPES: [&str; 15] = [
    "Self",
    "Record",
    "Blob",
    "Option",
    "Some",
    "None",
    "Result",
    "Ok",
    "Err",
    "Clone",
    "Debug",
    "PartialEq",
    "String",
    "Vec",
    "Box",
];
/// The field of an enum with data that says which variant it is.
const TAG: &str = "variant";

/// The types for some streams, given by name and schema.
pub fn print(streams: &[(&str, &Tree)]) -> Result<String> {
    let mut module =
        Module { types: Scope::without(&RESERVED_TYPES), items: Vec::new(), has_blobs: false };
    // The streams have the first choice of names.
    let names: Vec<_> =
        streams.iter().map(|(name, _)| module.types.camel(name, "Stream")).collect();
    for ((stream, tree), name) in streams.iter().zip(names) {
        // The derive refuses two fields of one name, and so does this.
        tree.encode().with_context(|| format!("stream {stream:?}"))?;
        if !tree.name.is_empty() || tree.attributes != Attributes::NONE || !is_derivable(tree) {
            terminal::note(format_args!(
                "stream {stream:?} has names or attributes where the derive takes none; they are left out"
            ));
        }
        let first = module.items.len();
        module.define(name, tree);
        module.items[first].insert_str(0, &format!("/// A row of the stream {stream:?}.\n"));
    }
    let imports = if module.has_blobs { "{Blob, Record}" } else { "Record" };
    Ok(format!("use siltlog_core::{imports};\n\n{}", module.items.join("\n")))
}

/// Whether elements have no names, and variants nothing but theirs.
fn is_derivable(tree: &Tree) -> bool {
    tree.children.iter().all(|child| match tree.shape {
        Shape::Enum(_) => !child.optional && has_only_former_name(child),
        Shape::Array(_) | Shape::List => child.name.is_empty() && is_derivable(child),
        _ => is_derivable(child),
    })
}

fn has_only_former_name(tree: &Tree) -> bool {
    Attributes { former_name: None, ..tree.attributes.clone() } == Attributes::NONE
}

fn borrows(tree: &Tree) -> bool {
    matches!(tree.shape, Shape::List | Shape::Leaf(LeafType::Text | LeafType::Bytes))
        || tree.children.iter().any(borrows)
}

/// Each variant with its data, if the field is laid out as the derive lays out an enum.
fn variants(tree: &Tree) -> Option<Vec<(&Tree, Option<&Tree>)>> {
    let (tag, data) = match (tree.shape, &tree.children[..]) {
        (Shape::Enum(_), _) => (tree, &[][..]),
        (
            Shape::Struct(_),
            [tag @ Tree { shape: Shape::Enum(_), optional: false, .. }, data @ ..],
        ) if tag.name == TAG && tag.attributes == Attributes::NONE && !data.is_empty() => {
            (tag, data)
        }
        _ => return None,
    };
    let mut data = data.iter().peekable();
    let pairs = tag.children.iter().map(|variant| {
        let is_own = |data: &&Tree| {
            data.optional
                && data.name == variant.name
                && data.attributes.former_name == variant.attributes.former_name
        };
        (variant, data.next_if(is_own))
    });
    let pairs = pairs.collect();
    data.next().is_none().then_some(pairs)
}

/// The least type that holds a wrapping counter, as its bits.
fn counter_bits(wraps: u8) -> u8 {
    wraps.next_power_of_two().max(8)
}

/// `#[silt(...)]` and then `after`, unless there is nothing to say.
fn attribute(rename: Option<&str>, attributes: &Attributes<String>, after: &str) -> String {
    let Attributes { unit, scale, time, clock, wraps, utc, former_name, type_name, compress } =
        attributes;
    let text = |key: &str, value: Option<&str>| value.map(|value| format!("{key} = {value:?}"));
    let parts = [
        text("rename", rename),
        text("was", former_name.as_deref()),
        text("time", time.map(|unit| unit.name())),
        text("clock", clock.as_deref()),
        wraps.map(|bits| {
            if bits == counter_bits(bits) { "wraps".into() } else { format!("wraps = {bits}") }
        }),
        text("utc", utc.map(|unit| unit.name())),
        text("unit", unit.as_deref()),
        scale.map(|scale| format!("scale = {scale:?}")),
        text("type_name", type_name.as_deref()),
        compress.map(|is_on| if is_on { "compress" } else { "compress = false" }.into()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { String::new() } else { format!("#[silt({})]{after}", parts.join(", ")) }
}

struct Module {
    types: Scope,
    items: Vec<String>,
    has_blobs: bool,
}

impl Module {
    /// Adds a type, before those that `body` adds for it, and returns how to refer to it.
    fn item(
        &mut self,
        keyword: &str,
        name: String,
        tree: &Tree,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let (index, ty) = (self.items.len(), if borrows(tree) { name + "<'a>" } else { name });
        self.items.push(String::new());
        self.items[index] = format!(
            "#[derive(Record, Clone, Debug, PartialEq)]\npub {keyword} {ty}{}\n",
            body(self)
        );
        ty
    }

    /// Adds the type of a struct or an enum.
    fn define(&mut self, name: String, tree: &Tree) -> String {
        match variants(tree) {
            Some(variants) => self.item("enum", name, tree, |this| this.variants(&variants)),
            None => self.item("struct", name, tree, |this| this.fields(&tree.children, "pub ", "")),
        }
    }

    fn fields(&mut self, fields: &[Tree], visibility: &str, indent: &str) -> String {
        let (mut scope, mut has_time) = (Scope::without(&RESERVED_FIELDS), false);
        let (mut body, line) = (String::from(" {"), format!("\n{indent}    "));
        for field in fields {
            let name = scope.field(&field.name);
            let raw = if KEYWORDS.split(' ').any(|keyword| keyword == name) { "r#" } else { "" };
            // The derive takes one time field in a struct, but sees none that is within a newtype.
            let is_further_time =
                field.attributes.time.is_some() && std::mem::replace(&mut has_time, true);
            let (attributes, ty) = if is_further_time {
                (&Attributes::NONE, self.newtype(field, &field.name))
            } else {
                self.member(field, &field.name)
            };
            let attribute =
                attribute(Some(&*field.name).filter(|&own| own != name), attributes, &line);
            body += &format!("{line}{attribute}{visibility}{raw}{name}: {ty},");
        }
        format!("{body}\n{indent}}}")
    }

    fn variants(&mut self, pairs: &[(&Tree, Option<&Tree>)]) -> String {
        let (mut scope, mut body) = (Scope::without(&["Self"]), String::from(" {"));
        for &(variant, data) in pairs {
            let name = scope.camel(&variant.name, "Variant");
            let was = Attributes {
                former_name: variant.attributes.former_name.clone(),
                ..Attributes::NONE
            };
            let attribute =
                attribute(Some(&*variant.name).filter(|&own| own != name), &was, "\n    ");
            let data = data.map_or(String::new(), |data| self.variant_data(data));
            body += &format!("\n    {attribute}{name}{data},");
        }
        body + "\n}"
    }

    fn variant_data(&mut self, data: &Tree) -> String {
        if matches!(data.shape, Shape::Struct(_))
            && has_only_former_name(data)
            && variants(data).is_none()
        {
            return self.fields(&data.children, "", "    ");
        }
        // The derive makes it optional, and gives it the variant's names.
        let mut own = Tree { optional: false, ..data.clone() };
        own.attributes.former_name = None;
        let (attributes, ty) = self.member(&own, &data.name);
        format!("({}{ty})", attribute(None, attributes, " "))
    }

    /// The attributes to put on a field, and its type. New types are named after `hint`.
    fn member<'t>(&mut self, tree: &'t Tree, hint: &str) -> (&'t Attributes<String>, String) {
        // The derive takes `wraps` only on the counter itself.
        if tree.optional && tree.attributes.wraps.is_some() {
            return (&Attributes::NONE, self.newtype(tree, hint));
        }
        (&tree.attributes, self.ty(tree, hint))
    }

    /// A type that brings a field's attributes with it.
    fn newtype(&mut self, tree: &Tree, hint: &str) -> String {
        let (name, required) =
            (self.types.camel(hint, "Value"), Tree { optional: false, ..tree.clone() });
        let ty = self.item("struct", name, tree, |this| {
            format!("({}pub {});", attribute(None, &tree.attributes, " "), this.ty(&required, hint))
        });
        optional_if(tree.optional, ty)
    }

    /// The type of a field, without its attributes.
    fn ty(&mut self, tree: &Tree, hint: &str) -> String {
        let ty = match (tree.shape, tree.attributes.wraps) {
            (_, Some(bits)) => format!("u{}", counter_bits(bits)),
            (Shape::Leaf(LeafType::Text), _) => "&'a str".into(),
            (Shape::Leaf(LeafType::Bytes), _) => "&'a [u8]".into(),
            (Shape::Leaf(number), _) => number.name().into(),
            (Shape::Blob, _) => {
                self.has_blobs = true;
                "Blob".into()
            }
            (Shape::Array(len), _) => format!("[{}; {len}]", self.element(tree, hint)),
            (Shape::List, _) => format!("&'a [{}]", self.element(tree, hint)),
            (Shape::Struct(_) | Shape::Enum(_) | Shape::Variant, _) => {
                let name = self.types.camel(hint, "Value");
                self.define(name, tree)
            }
        };
        optional_if(tree.optional, ty)
    }

    fn element(&mut self, parent: &Tree, hint: &str) -> String {
        let (element, hint) = (&parent.children[0], format!("{hint} item"));
        // A slice of plain `u8` would be bytes.
        let is_byte =
            element.shape == Shape::Leaf(LeafType::Number(NumberType::U8)) && !element.optional;
        if element.attributes != Attributes::NONE || is_byte && parent.shape == Shape::List {
            self.newtype(element, &hint)
        } else {
            self.ty(element, &hint)
        }
    }
}

fn optional_if(is_optional: bool, ty: String) -> String {
    if is_optional { format!("Option<{ty}>") } else { ty }
}
