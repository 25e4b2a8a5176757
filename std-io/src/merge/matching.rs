//! Which fields, or variants, of different versions are the same one.

use std::collections::{HashMap, HashSet};

use super::{Member, Merger, join};
use crate::{Error, Result};

/// One field, or variant, through the versions.
pub struct Group {
    /// Its newest name, and the one before that.
    pub name: String,
    former: Option<String>,
    /// For each member, which of its children it is.
    pub children: Vec<Option<usize>>,
}

impl Merger<'_> {
    /// Groups the children of some structs or enums, in the order in which they first appear. If
    /// there is a target, the groups are its children.
    pub(super) fn groups(&self, members: &[Member], path: &str) -> Result<Vec<Group>> {
        let mut groups = Vec::<Group>::new();
        for (index, member) in members.iter().enumerate() {
            let names = self.names(member, path);
            let taken: HashSet<_> = names.iter().map(|(name, _)| name.as_str()).collect();
            let by_name: HashMap<_, _> = groups
                .iter()
                .enumerate()
                .map(|(group, found)| (found.name.clone(), group))
                .collect();
            // A version that has a field's new name is not one from before it was renamed.
            let renamed =
                groups.iter().enumerate().filter(|(_, group)| !taken.contains(group.name.as_str()));
            let by_former: HashMap<_, _> =
                renamed.filter_map(|(group, found)| Some((found.former.clone()?, group))).collect();

            // The surest kind of match goes first, as a new field may take the name that another left.
            let mut unmatched: Vec<_> = (0..names.len()).collect();
            // A struct that is read into means the field that has its name now.
            for kind in if self.is_target(member) { [0, 1, 3, 2] } else { [0, 1, 2, 3] } {
                unmatched.retain(|&child| {
                    let (name, former) = &names[child];
                    let found = match kind {
                        0 => by_name
                            .get(name)
                            .filter(|&&group| former.is_some() && groups[group].former == *former),
                        1 => former.as_ref().and_then(|former| by_name.get(former)),
                        2 => by_former.get(name),
                        _ => by_name.get(name),
                    };
                    let Some(group) = found
                        .map(|&group| &mut groups[group])
                        .filter(|group| group.children[index].is_none())
                    else {
                        return true;
                    };
                    group.children[index] = Some(child);
                    if kind == 1 {
                        (group.name, group.former) = names[child].clone();
                    }
                    false
                });
            }
            for child in unmatched {
                let ((name, former), mut children) =
                    (names[child].clone(), vec![None; members.len()]);
                children[index] = Some(child);
                groups.push(Group { name, former, children });
            }
        }

        if members.last().is_some_and(|member| self.is_target(member)) {
            groups.retain(|group| group.children[members.len() - 1].is_some());
            groups.sort_by_key(|group| group.children[members.len() - 1]);
        }
        let mut names = HashSet::new();
        match groups.iter().find(|group| !names.insert(&group.name)) {
            Some(twice) => Err(Error::DuplicateField(join(path, &twice.name))),
            None => Ok(groups),
        }
    }

    /// The name and former name of each child, after the reader's renames.
    fn names(&self, member: &Member, path: &str) -> Vec<(String, Option<String>)> {
        let renames = self.edits.renames.iter().zip(&self.used[self.edits.casts.len()..]);
        let renames = renames.filter(|(rename, _)| {
            rename.version.is_none_or(|version| version == member.version)
                && !self.is_target(member)
        });
        let name = |child: &crate::Tree| match renames
            .clone()
            .find(|(rename, _)| rename.path == join(path, &child.name))
        {
            Some((rename, used)) => {
                used.set(true);
                (rename.name.clone(), None)
            }
            None => (child.name.clone(), child.attributes.former_name.clone()),
        };
        member.tree.children.iter().map(name).collect()
    }
}
