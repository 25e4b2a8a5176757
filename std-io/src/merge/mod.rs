//! Reading the versions of a schema as one: what that is, and how to get there from each.
//!
//! Nothing is merged whose meaning would change. Such a conflict is an error that names a way out.

mod leaves;
mod matching;

use std::cell::Cell;

use arrow_schema::DataType;
use siltlog_core::schema::{LeafType, Shape};

use crate::arrow::logical_type_of;
use crate::{Error, Result, Tree};

/// The field of an enum with data that holds the variant's name.
pub const TAG: &str = "variant";

#[derive(Clone, Debug)]
pub struct Rename {
    pub path: String,
    pub version: Option<usize>,
    pub name: String,
}

/// What a reader asks to have changed before versions are merged.
#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// The one version to read, if not all.
    pub only: Option<usize>,
    pub scaled: bool,
    pub casts: Vec<(String, LeafType)>,
    pub renames: Vec<Rename>,
}

/// How to make a merged field of a stored one.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// It is the same, to the last level.
    Keep,
    /// Multiply a value by the scale, if there is one, and convert it.
    Convert(Option<f64>),
    /// Take a value as this logical type, and then the step.
    Interpret(DataType, Box<Step>),
    /// The name for each of an enum's indices.
    Names(Vec<String>),
    /// Each of an enum's names, and its new index if it has one.
    Indices(Vec<(String, Option<u16>)>),
    /// Read a blob's bytes.
    Blob,
    /// For each field of a struct, the stored field to make it of, if there is one.
    Fields(Vec<FieldStep>),
    /// Likewise for a plain enum that has gained data: it is the only stored field.
    Wrap(Vec<FieldStep>),
    /// For the element of an array or list.
    Element(Box<Step>),
}

pub type FieldStep = (Option<usize>, Step);

pub struct Merged {
    pub tree: Tree,
    /// For each version, and each top-level field of the tree.
    pub steps: Vec<Vec<FieldStep>>,
    pub has_blobs: bool,
    /// The names of all top-level fields, wanted or not.
    pub all_names: Vec<String>,
}

impl Merged {
    /// For each version, which of its columns are needed.
    pub fn wanted_columns(&self, versions: &[Tree]) -> Vec<Vec<bool>> {
        let of_version = |(tree, steps): (&Tree, &Vec<FieldStep>)| {
            let mut wanted = vec![false; tree.children.len()];
            steps.iter().filter_map(|step| step.0).for_each(|field| wanted[field] = true);
            tree.children
                .iter()
                .zip(wanted)
                .flat_map(|(field, wanted)| std::iter::repeat_n(wanted, field.columns()))
                .collect()
        };
        versions.iter().zip(&self.steps).map(of_version).collect()
    }
}

/// Merges the top-level fields that are `wanted`.
pub fn merge(versions: &[Tree], edits: &Edits, wanted: impl Fn(&str) -> bool) -> Result<Merged> {
    Merger::new(edits, None).run(versions.iter(), &wanted)
}

/// Finds how to read each version as `target`, with enums as indices and blobs as references.
pub fn merge_onto(versions: &[Tree], edits: &Edits, target: &Tree) -> Result<Merged> {
    Merger::new(edits, Some(versions.len())).run(versions.iter().chain([target]), &|_| true)
}

/// A field as one version has it.
#[derive(Clone, Copy)]
struct Member<'a> {
    version: usize,
    tree: &'a Tree,
    /// Its own, or those of the nearest field around it that has any.
    unit: Option<&'a str>,
    scale: Option<f64>,
}

impl<'a> Member<'a> {
    fn child(self, tree: &'a Tree) -> Self {
        Self {
            tree,
            unit: tree.attributes.unit.as_deref().or(self.unit),
            scale: tree.attributes.scale.or(self.scale),
            ..self
        }
    }
}

struct Merger<'a> {
    edits: &'a Edits,
    /// The version that the result must be, if any. It is the last.
    target: Option<usize>,
    has_blobs: Cell<bool>,
    /// Which casts, and then renames, have found their field.
    used: Vec<Cell<bool>>,
}

impl<'a> Merger<'a> {
    fn new(edits: &'a Edits, target: Option<usize>) -> Self {
        Self {
            edits,
            target,
            has_blobs: false.into(),
            used: vec![false.into(); edits.casts.len() + edits.renames.len()],
        }
    }

    fn run<'t>(
        self,
        versions: impl Iterator<Item = &'t Tree>,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Merged> {
        let mut members: Vec<_> = versions
            .enumerate()
            .map(|(version, tree)| Member { version, tree, unit: None, scale: None })
            .collect();
        let mut all_steps = vec![Vec::new(); members.len()];
        members.retain(|member| {
            self.is_target(member) || self.edits.only.is_none_or(|only| only == member.version)
        });
        let all_names: Vec<_> =
            self.groups(&members, "")?.into_iter().map(|group| group.name).collect();
        let (fields, steps) = self.fields(&members, "", wanted)?;
        members.iter().zip(steps).for_each(|(member, steps)| all_steps[member.version] = steps);
        let paths = self
            .edits
            .casts
            .iter()
            .map(|cast| &cast.0)
            .chain(self.edits.renames.iter().map(|rename| &rename.path));
        let is_left_out = |path: &str| {
            all_names.iter().any(|name| {
                !wanted(name)
                    && path
                        .strip_prefix(name)
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
        };
        if let Some((path, _)) =
            paths.zip(&self.used).find(|(path, used)| !used.get() && !is_left_out(path))
        {
            return Err(Error::NoSuchColumn { name: path.clone(), available: all_names });
        }
        Ok(Merged {
            tree: Tree::structure("", fields),
            steps: all_steps,
            has_blobs: self.has_blobs.get(),
            all_names,
        })
    }

    fn is_target(&self, member: &Member) -> bool {
        Some(member.version) == self.target
    }

    /// The merged fields of some structs, and the steps for each struct.
    fn fields(
        &self,
        members: &[Member],
        path: &str,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<(Vec<Tree>, Vec<Vec<FieldStep>>)> {
        let (mut fields, mut steps) = (Vec::new(), vec![Vec::new(); members.len()]);
        for mut group in self.groups(members, path)?.into_iter().filter(|group| wanted(&group.name))
        {
            let path = join(path, &group.name);
            // Where a field had only nulls, and so no type yet, it counts as missing.
            let is_typed = |(member, child): (&Member, &Option<usize>)| {
                child.is_some_and(|child| {
                    self.is_target(member)
                        || logical_type_of(&member.tree.children[child]) != Some(DataType::Null)
                })
            };
            if members.iter().zip(&group.children).any(is_typed) {
                for (member, child) in members.iter().zip(&mut group.children) {
                    *child = child.filter(|_| is_typed((member, child)));
                }
            }
            let present: Vec<_> = members
                .iter()
                .zip(&group.children)
                .filter_map(|(member, child)| Some(member.child(&member.tree.children[(*child)?])))
                .collect();
            let (field, own) = self.field(&present, &path, present.len() < members.len())?;
            let mut own = own.into_iter();
            for (steps, child) in steps.iter_mut().zip(group.children) {
                steps.push((child, child.and_then(|_| own.next()).unwrap_or(Step::Keep)));
            }
            fields.push(Tree { name: group.name, ..field });
        }
        Ok((fields, steps))
    }

    /// The merged field, and the step for each member. `missing` says that some version lacks it.
    fn field(&self, members: &[Member], path: &str, missing: bool) -> Result<(Tree, Vec<Step>)> {
        let newest = members.last().expect("some version has the field");
        let optional = missing || members.iter().any(|member| member.tree.optional);
        if optional && self.is_target(newest) && !newest.tree.optional {
            return Err(Error::NotOptional(path.into()));
        }

        let has_tag = |tree: &Tree| {
            tree.children
                .iter()
                .any(|field| field.name == TAG && matches!(field.shape, Shape::Enum(_)))
        };
        let is_struct = |member: &Member| matches!(member.tree.shape, Shape::Struct(_));
        let gained_data = members.iter().any(|member| is_struct(member) && has_tag(member.tree))
            && (self.target.is_none() || is_struct(newest));
        let (shape, children, mut steps) = if members.iter().all(|member| {
            is_struct(member) || gained_data && matches!(member.tree.shape, Shape::Enum(_))
        }) {
            let (fields, steps) = self.structure(members, path)?;
            (Shape::Struct(fields.len()), fields, steps)
        } else if members.iter().all(|member| member.tree.shape.stored_as().is_some()) {
            self.leaf(members, path)?
        } else if let Some(other) =
            members.iter().find(|member| member.tree.shape != newest.tree.shape)
        {
            return Err(self.conflict(path, other, newest, |member| member.tree.to_string(), &[]));
        } else {
            let elements: Vec<_> =
                members.iter().map(|member| member.child(&member.tree.children[0])).collect();
            let (element, steps) = self.field(&elements, path, false)?;
            let steps = steps
                .into_iter()
                .map(|step| if step == Step::Keep { step } else { Step::Element(step.into()) });
            (newest.tree.shape, vec![element], steps.collect())
        };

        for (step, member) in steps.iter_mut().zip(members) {
            if *step == Step::Keep && member.tree.optional != optional {
                *step = Step::Convert(None);
            }
        }
        let mut attributes = newest.tree.attributes.clone();
        attributes.unit =
            members.iter().rev().find_map(|member| member.tree.attributes.unit.clone());
        attributes.scale = attributes.scale.filter(|_| !self.edits.scaled);
        if logical_type_of(newest.tree).is_some()
            && (shape != newest.tree.shape || self.cast(path).is_some())
        {
            attributes.type_name = None;
        }
        attributes.wraps = attributes.wraps.filter(|_| shape == newest.tree.shape);
        Ok((Tree { name: String::new(), shape, optional, attributes, children }, steps))
    }

    /// Structs, among which may be plain enums that stand for a struct of only their tag.
    fn structure(&self, members: &[Member], path: &str) -> Result<(Vec<Tree>, Vec<Step>)> {
        let wrap = |tree: &Tree| {
            Tree::structure("", vec![Tree { name: TAG.into(), optional: false, ..tree.clone() }])
        };
        let wrapped: Vec<_> = members
            .iter()
            .map(|member| matches!(member.tree.shape, Shape::Enum(_)).then(|| wrap(member.tree)))
            .collect();
        let structs: Vec<_> = members
            .iter()
            .zip(&wrapped)
            .map(|(member, wrapped)| Member {
                tree: wrapped.as_ref().unwrap_or(member.tree),
                ..*member
            })
            .collect();
        let (fields, steps) = self.fields(&structs, path, &|_| true)?;
        let steps =
            steps.into_iter().zip(members).zip(&wrapped).map(|((steps, member), wrapped)| {
                let same = steps.len() == member.tree.children.len()
                    && steps.iter().enumerate().all(|(index, step)| {
                        *step == (Some(index), Step::Keep)
                            && fields[index].name == member.tree.children[index].name
                    });
                match wrapped {
                    Some(_) => Step::Wrap(steps),
                    None if same => Step::Keep,
                    None => Step::Fields(steps),
                }
            });
        let steps = steps.collect();
        Ok((fields, steps))
    }

    /// The error for two versions of a field that `differ`. `cures` are ways out beside a rename.
    fn conflict(
        &self,
        path: &str,
        older: &Member,
        newer: &Member,
        differ: impl Fn(&Member) -> String,
        cures: &[crate::Cure],
    ) -> Error {
        if self.is_target(newer) {
            return Error::FieldMismatch {
                field: path.into(),
                stored: differ(older),
                wanted: differ(newer),
            };
        }
        Error::Conflict(Box::new(crate::Conflict {
            field: path.into(),
            versions: [older, newer].map(|member| (member.version, differ(member))),
            cures: cures.into(),
        }))
    }
}

fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}
