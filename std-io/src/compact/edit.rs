//! Adding, dropping and renaming the fields of a stream's versions.

use siltlog_core::schema::{LeafType, Shape};

use crate::{Error, Result, Tree};

/// A change to a stream's top-level fields.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds an optional field, which is null in every row.
    Add(String, LeafType),
    /// Leaves a field out.
    Drop(String),
    /// Gives a field a new name. The log keeps the old one too, so later inputs that have it still join.
    Rename(String, String),
}

/// A version after the edits.
pub struct Edited {
    pub tree: Tree,
    /// The stored column for each of its own. Those that were added come after these.
    pub columns: Vec<usize>,
    pub added: usize,
    /// Which of its columns are blobs, and the names of their fields.
    pub blobs: Vec<(usize, String)>,
}

/// Each edit must apply to some version.
pub fn apply(versions: &[Tree], edits: &[&Edit]) -> Result<Vec<Edited>> {
    let fields = |tree: &Tree| {
        tree.placed_children()
            .map(|(first, field)| (Some(first), field.clone()))
            .collect::<Vec<_>>()
    };
    let mut versions: Vec<_> = versions.iter().map(fields).collect();
    for edit in edits {
        let has = |name: &String| versions.iter().flatten().any(|field| field.1.name == *name);
        match edit {
            Edit::Drop(name) | Edit::Rename(name, _) if !has(name) => {
                return Err(Error::Edit(format!("there is no top-level field {name:?}")));
            }
            Edit::Add(name, _) if has(name) => return Err(Error::DuplicateField(name.clone())),
            _ => {}
        }
        for fields in &mut versions {
            match edit {
                Edit::Add(name, ty) => fields
                    .push((None, Tree { optional: true, ..Tree::new(name, Shape::Leaf(*ty)) })),
                Edit::Drop(name) => fields.retain(|field| field.1.name != *name),
                Edit::Rename(old, new) => {
                    fields.iter_mut().filter(|field| field.1.name == *old).for_each(|(_, field)| {
                        field.attributes.former_name =
                            Some(std::mem::replace(&mut field.name, new.clone()))
                    })
                }
            }
        }
    }
    versions.into_iter().map(finish).collect()
}

fn finish(fields: Vec<(Option<usize>, Tree)>) -> Result<Edited> {
    if fields.is_empty() {
        return Err(Error::Edit("a stream must keep at least one field".into()));
    }
    let columns: Vec<_> = fields
        .iter()
        .filter_map(|(first, field)| first.map(|first| first..first + field.columns()))
        .flatten()
        .collect();
    let tree = Tree::structure("", fields.into_iter().map(|field| field.1).collect());
    let mut blobs = Vec::new();
    list_blobs(&tree, 0, "", &mut blobs);
    Ok(Edited { added: tree.columns() - columns.len(), tree, columns, blobs })
}

fn list_blobs(tree: &Tree, first: usize, name: &str, blobs: &mut Vec<(usize, String)>) {
    // The element of a list goes by the list's name.
    let name = if tree.name.is_empty() { name } else { &tree.name };
    blobs.extend((tree.shape == Shape::Blob).then(|| (first, name.into())));
    tree.placed_children()
        .for_each(|(column, child)| list_blobs(child, first + column, name, blobs));
}
