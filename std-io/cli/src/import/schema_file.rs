//! Schema files: JSON that gives each column's name and type.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use siltlog::Tree;
use siltlog::core::schema::{Attributes, LeafType, Shape, TimeUnit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SchemaFile {
    columns: Vec<ColumnSpec>,
    time_column: Option<String>,
    time_unit: Option<String>,
}

/// A field, as schema files and `silt info --json` spell it.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ColumnSpec {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(rename = "type")]
    ty: String,
    #[serde(default)]
    nullable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<f64>,
    /// Of a time field other than the file's `time_column`, such as one within a struct.
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clock: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wraps: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    utc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    type_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compress: Option<bool>,
    /// Of an enum.
    #[serde(skip_serializing_if = "Option::is_none")]
    variants: Option<Vec<String>>,
    /// Of an array.
    #[serde(skip_serializing_if = "Option::is_none")]
    len: Option<usize>,
    /// Of an array or list.
    #[serde(skip_serializing_if = "Option::is_none")]
    element: Option<Box<ColumnSpec>>,
    /// Of a struct.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<ColumnSpec>>,
}

impl ColumnSpec {
    pub fn of(tree: &Tree) -> Self {
        let Attributes {
            unit,
            scale,
            time,
            clock,
            wraps,
            utc,
            former_name: was,
            type_name,
            compress,
        } = tree.attributes.clone();
        let (name, nullable) = (tree.name.clone(), tree.optional);
        let [time, utc] = [time, utc].map(|unit| unit.map(|unit| unit.name().into()));
        let spec = |ty: &str| Self {
            name,
            ty: ty.into(),
            nullable,
            unit,
            scale,
            time,
            clock,
            wraps,
            utc,
            was,
            type_name,
            compress,
            ..Self::default()
        };
        let mut children = tree.children.iter().map(Self::of);
        match tree.shape {
            Shape::Leaf(ty) => spec(ty.name()),
            Shape::Blob => spec("blob"),
            Shape::Variant => spec("variant"),
            Shape::Enum(_) => Self {
                variants: Some(children.map(|variant| variant.name).collect()),
                ..spec("enum")
            },
            Shape::Struct(_) => Self { fields: Some(children.collect()), ..spec("struct") },
            Shape::Array(len) => {
                Self { len: Some(len), element: children.next().map(Box::new), ..spec("array") }
            }
            Shape::List => Self { element: children.next().map(Box::new), ..spec("list") },
        }
    }

    fn into_tree(self) -> Result<Tree> {
        let Self {
            name,
            ty,
            nullable,
            unit,
            scale,
            time,
            clock,
            wraps,
            utc,
            was,
            type_name,
            compress,
            variants,
            len,
            element,
            fields,
        } = self;
        let trees =
            |specs: Vec<Self>| specs.into_iter().map(Self::into_tree).collect::<Result<Vec<_>>>();
        let (shape, children) = match (ty.to_lowercase().as_str(), len, element, fields, variants) {
            ("struct", None, None, Some(fields), None) => {
                (Shape::Struct(fields.len()), trees(fields)?)
            }
            ("array", Some(len), Some(element), None, None) => {
                (Shape::Array(len), trees(vec![*element])?)
            }
            ("list", None, Some(element), None, None) => (Shape::List, trees(vec![*element])?),
            ("enum", None, None, None, Some(names)) => (
                Shape::Enum(names.len()),
                names.into_iter().map(|name| Tree::new(name, Shape::Variant)).collect(),
            ),
            (leaf, None, None, None, None) if let Some(ty) = LeafType::from_name(leaf) => {
                (Shape::Leaf(ty), Vec::new())
            }
            _ => bail!(
                "column {name:?} has the type {ty:?}; a type is bool, u8 to u64, i8 to i64, f32, f64, string or bytes, or enum with \
                 \"variants\", struct with \"fields\", list with \"element\", or array with \"element\" and \"len\""
            ),
        };
        let unit_of = |name: Option<String>| name.as_deref().map(time_unit).transpose();
        let (time, utc) = (unit_of(time)?, unit_of(utc)?);
        let attributes = Attributes {
            unit,
            scale,
            time,
            clock,
            wraps,
            utc,
            former_name: was,
            type_name,
            compress,
        };
        Ok(Tree { name, shape, optional: nullable, attributes, children })
    }
}

fn time_unit(name: &str) -> Result<TimeUnit> {
    TimeUnit::from_name(name)
        .with_context(|| format!("the time unit {name:?} is not s, ms, us or ns"))
}

pub fn read(path: &Path) -> Result<Tree> {
    let text = std::io::read_to_string(super::decoded(std::fs::File::open(path)?))?;
    let file: SchemaFile = serde_json::from_str(&text)?;
    ensure!(file.columns.iter().all(|column| !column.name.is_empty()), "a column has no \"name\"");
    let mut tree = Tree::structure(
        "",
        file.columns.into_iter().map(ColumnSpec::into_tree).collect::<Result<_>>()?,
    );
    match (file.time_column, file.time_unit) {
        (None, None) => {}
        (Some(name), Some(unit)) => {
            let field =
                tree.children.iter_mut().find(|field| field.name == name).with_context(|| {
                    format!("the time column {name:?} is not among the columns")
                })?;
            field.attributes.time = Some(time_unit(&unit)?);
        }
        _ => bail!("\"time_column\" and \"time_unit\" go together"),
    }
    tree.encode()?;
    Ok(tree)
}

/// A schema, as a schema file spells it.
pub fn to_json(schema: &Tree) -> Value {
    let mut columns: Vec<_> = schema.children.iter().map(ColumnSpec::of).collect();
    let (time_column, time_unit) = columns
        .iter_mut()
        .find_map(|column| Some((column.name.clone(), column.time.take()?)))
        .unzip();
    json!({ "columns": columns, "time_column": time_column, "time_unit": time_unit })
}
