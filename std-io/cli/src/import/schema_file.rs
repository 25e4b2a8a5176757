//! Schema files: JSON that gives each column's name and type.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use siltlog::Tree;
use siltlog::core::schema::{LeafType, Shape, TimeUnit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SchemaFile {
    columns: Vec<ColumnSpec>,
    time_column: Option<String>,
    time_unit: Option<String>,
}

/// A field, as schema files and `silt info --json` spell it.
#[derive(Deserialize, Serialize)]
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
        let mut children = tree.children.iter().map(Self::of);
        let (ty, len, element, fields) = match tree.shape {
            Shape::Leaf(ty) => (ty.name(), None, None, None),
            Shape::Struct(_) => ("struct", None, None, Some(children.collect())),
            Shape::Array(len) => ("array", Some(len), children.next().map(Box::new), None),
            Shape::List => ("list", None, children.next().map(Box::new), None),
        };
        Self {
            name: tree.name.clone(),
            ty: ty.into(),
            nullable: tree.optional,
            unit: tree.unit.clone(),
            scale: tree.scale,
            len,
            element,
            fields,
        }
    }

    fn into_tree(self) -> Result<Tree> {
        let Self { name, ty, nullable, unit, scale, len, element, fields } = self;
        let (shape, children) = match (ty.to_lowercase().as_str(), len, element, fields) {
            ("struct", None, None, Some(fields)) => (Shape::Struct(fields.len()), fields),
            ("array", Some(len), Some(element), None) => (Shape::Array(len), vec![*element]),
            ("list", None, Some(element), None) => (Shape::List, vec![*element]),
            (leaf, None, None, None) if let Some(ty) = LeafType::from_name(leaf) => {
                (Shape::Leaf(ty), Vec::new())
            }
            _ => bail!(
                "column {name:?} has the type {ty:?}; a type is bool, u8 to u64, i8 to i64, f32, f64, string or bytes, \
                 or struct with \"fields\", list with \"element\", or array with \"element\" and \"len\""
            ),
        };
        let children = children.into_iter().map(Self::into_tree).collect::<Result<_>>()?;
        Ok(Tree { optional: nullable, unit, scale, children, ..Tree::new(name, shape) })
    }
}

pub fn read(path: &Path) -> Result<Tree> {
    let text = std::io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(std::fs::File::open(path)?),
    )?;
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
            field.time = Some(
                TimeUnit::from_name(&unit)
                    .with_context(|| format!("the time unit {unit:?} is not s, ms, us or ns"))?,
            );
        }
        _ => bail!("\"time_column\" and \"time_unit\" go together"),
    }
    tree.encode()?;
    Ok(tree)
}
