//! Adding, dropping and renaming the fields of a stream's versions.

use siltlog_core::schema::{LeafType, Shape};

use crate::{Error, Result, Tree};

/// A change to a stream's top-level fields.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds an optional field, which is null in every row, to the versions that lack it.
    Add(String, LeafType),
    /// Leaves a field out.
    Drop(String),
    /// Gives a field a new name. The log keeps this old one too, so later inputs that have it still join,
    /// and the field can be renamed by it again.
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
    let (stored, mut versions) = (versions, versions.iter().map(fields).collect::<Vec<_>>());
    let has_had = |field: &Tree, name: &String| {
        field.name == *name || field.attributes.former_name.as_ref() == Some(name)
    };
    for edit in edits {
        let missing = |name| Error::Edit(format!("there is no top-level field {name:?}"));
        match edit {
            Edit::Add(name, ty) => {
                let added = Tree { optional: true, ..Tree::new(name, Shape::Leaf(*ty)) };
                // Nulls in the place of a dropped field would differ from later copies of their rows.
                let mut known = versions
                    .iter()
                    .flatten()
                    .map(|field| &field.1)
                    .chain(stored.iter().flat_map(|tree| &tree.children));
                if known.any(|field| field.name == *name && *field != added) {
                    return Err(Error::DuplicateField(name.clone()));
                }
                versions
                    .iter_mut()
                    .filter(|fields| fields.iter().all(|field| field.1 != added))
                    .for_each(|fields| fields.push((None, added.clone())));
            }
            Edit::Drop(name) => {
                versions
                    .iter()
                    .flatten()
                    .find(|field| field.1.name == *name)
                    .ok_or_else(|| missing(name))?;
                versions.iter_mut().for_each(|fields| fields.retain(|field| field.1.name != *name));
            }
            Edit::Rename(old, new) => {
                // In each version, the field that has the name wins over one that had it.
                let found = versions.iter_mut().filter_map(|fields| {
                    fields
                        .iter_mut()
                        .map(|field| &mut field.1)
                        .filter(|field| has_had(field, old))
                        .min_by_key(|field| field.name != *old)
                });
                let mut found = found.peekable();
                found.peek().ok_or_else(|| missing(old))?;
                found.for_each(|field| {
                    (field.name, field.attributes.former_name) = (new.clone(), Some(old.clone()))
                });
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
