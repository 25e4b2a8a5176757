//! A schema as the file that `silt import --schema` reads.

use anyhow::Result;
use siltlog::Tree;
use siltlog::core::schema::{LeafType, Shape};

use crate::import::schema_file;
use crate::terminal::printable_json;

/// The schema of rows once they have left the log: a wrapping clock has been extended, and a blob
/// is its bytes.
pub fn as_exported(mut tree: Tree) -> Tree {
    tree.attributes.wraps = None;
    if tree.shape == Shape::Blob {
        tree.shape = Shape::Leaf(LeafType::Bytes);
    }
    Tree { children: tree.children.into_iter().map(as_exported).collect(), ..tree }
}

pub fn print(schema: &Tree) -> Result<String> {
    let mut text = Vec::new();
    printable_json(&format!("{:#}\n", schema_file::to_json(schema)), &mut text);
    Ok(String::from_utf8(text)?)
}
