//! Merging the versions of a value: numbers widen, enums gain variants, and meanings must agree.

use arrow_schema::DataType;
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::{Attributes, LeafType, Shape};

use super::{Member, Merger, Step};
use crate::arrow::logical_type_of;
use crate::{Cure, Result, Tree};

const TEXT: Shape = Shape::Leaf(LeafType::Text);
const BYTES: Shape = Shape::Leaf(LeafType::Bytes);

/// Whether every value of `narrow` is one of `wide`.
fn holds(wide: NumberType, narrow: NumberType) -> bool {
    use NumberType::*;

    match (wide, narrow) {
        _ if wide == narrow => true,
        (Bool, _) | (_, Bool) => false,
        (F32 | F64, _) => wide.size() > narrow.size(),
        _ => {
            !narrow.is_float()
                && wide.size() > narrow.size()
                && (wide.is_signed() || !narrow.is_signed())
        }
    }
}

/// The least shape that holds the values of both.
fn widen(a: Shape, b: Shape) -> Option<Shape> {
    match (a, b) {
        _ if a == b => Some(a),
        (Shape::Leaf(LeafType::Number(a)), Shape::Leaf(LeafType::Number(b))) => NumberType::ALL
            .into_iter()
            .find(|&wide| holds(wide, a) && holds(wide, b))
            .map(|ty| Shape::Leaf(LeafType::Number(ty))),
        (Shape::Enum(_), Shape::Enum(_)) => Some(a),
        (Shape::Enum(_), TEXT) | (TEXT, Shape::Enum(_)) => Some(TEXT),
        (Shape::Blob, BYTES) | (BYTES, Shape::Blob) => Some(Shape::Blob),
        _ => None,
    }
}

/// The type to take a value as before it is converted, where what is stored would give another result.
fn interpretation(field: &Tree, to: Shape) -> Option<DataType> {
    Some(match logical_type_of(field)? {
        decimal if decimal.is_decimal() && to != BYTES => decimal,
        // Arrow knows no zones by name.
        DataType::Timestamp(unit, zone) if to == TEXT => {
            DataType::Timestamp(unit, zone.map(|_| "+00:00".into()))
        }
        temporal if temporal.is_temporal() && to == TEXT => temporal,
        _ => return None,
    })
}

impl Merger<'_> {
    /// What the reader asks to have a field converted to.
    pub(super) fn cast(&self, path: &str) -> Option<Shape> {
        let (cast, used) =
            self.edits.casts.iter().zip(&self.used).find(|(cast, _)| cast.0 == path)?;
        used.set(true);
        Some(Shape::Leaf(cast.1))
    }

    /// The merged shape, an enum's variants, and the step for each member.
    pub(super) fn leaf(
        &self,
        members: &[Member],
        path: &str,
    ) -> Result<(Shape, Vec<Tree>, Vec<Step>)> {
        self.check_meaning(members, path)?;
        let cast = self.cast(path);
        let is_number = |member: &Member| matches!(member.tree.shape, Shape::Leaf(LeafType::Number(ty)) if ty != NumberType::Bool);
        let scale =
            |member: &Member| member.scale.filter(|_| self.edits.scaled && is_number(member));
        let any_scaled = members.iter().any(|member| scale(member).is_some());
        let edited = |member: &Member| match cast {
            _ if self.is_target(member) => member.tree.shape,
            Some(cast) => cast,
            None if any_scaled && is_number(member) => {
                Shape::Leaf(LeafType::Number(NumberType::F64))
            }
            None => member.tree.shape,
        };

        let newest = &members[members.len() - 1];
        // Taken two at a time, numbers can widen past a type that holds them all.
        let mut numbers = NumberType::ALL.into_iter().map(|ty| Shape::Leaf(LeafType::Number(ty)));
        let least = numbers
            .find(|&wide| members.iter().all(|member| widen(wide, edited(member)) == Some(wide)));
        let mut shape = least.filter(|_| !self.is_target(newest)).unwrap_or(edited(newest));
        for member in members {
            let wider = widen(shape, edited(member)).filter(|&wider| {
                !self.is_target(newest)
                    || wider == shape
                        && (shape == Shape::Blob) == (member.tree.shape == Shape::Blob)
            });
            let describe = |member: &Member| {
                Tree { optional: false, shape: edited(member), ..member.tree.clone() }.to_string()
            };
            shape = wider.ok_or_else(|| {
                let other = members
                    .iter()
                    .rev()
                    .find(|other| widen(edited(other), edited(member)).is_none())
                    .unwrap_or(newest);
                self.conflict(
                    path,
                    member,
                    if self.is_target(newest) { newest } else { other },
                    describe,
                    &[Cure::Cast],
                )
            })?;
        }
        if let Shape::Enum(_) = shape {
            return self.enumeration(members, path);
        }

        let step = |member: &Member| match member.tree.shape {
            Shape::Enum(_) => Step::Names(
                member.tree.children.iter().map(|variant| variant.name.clone()).collect(),
            ),
            Shape::Blob => {
                self.has_blobs.set(true);
                if self.is_target(newest) { Step::Keep } else { Step::Blob }
            }
            _ if (cast.is_some() || any_scaled)
                && !self.is_target(member)
                && let Some(logical) = interpretation(member.tree, edited(member)) =>
            {
                Step::Interpret(logical, Step::Convert(scale(member)).into())
            }
            same if (same == shape || same == BYTES && shape == Shape::Blob)
                && scale(member).is_none() =>
            {
                Step::Keep
            }
            _ => Step::Convert(scale(member)),
        };
        Ok((shape, Vec::new(), members.iter().map(step).collect()))
    }

    fn enumeration(&self, members: &[Member], path: &str) -> Result<(Shape, Vec<Tree>, Vec<Step>)> {
        let groups = self.groups(members, path)?;
        let step = |(index, member): (usize, &Member)| {
            let mut variants: Vec<_> =
                member.tree.children.iter().map(|variant| (variant.name.clone(), None)).collect();
            for (new, group) in groups.iter().enumerate() {
                group.children[index]
                    .into_iter()
                    .for_each(|old| variants[old] = (group.name.clone(), Some(new as u16)));
            }
            let same = variants.len() == groups.len()
                && (0..).zip(&variants).all(|(old, variant)| variant.1 == Some(old));
            match self.target {
                None => Step::Names(variants.into_iter().map(|variant| variant.0).collect()),
                Some(_) if same => Step::Keep,
                Some(_) => Step::Indices(variants),
            }
        };
        let steps = members.iter().enumerate().map(step).collect();
        Ok((
            Shape::Enum(groups.len()),
            groups.into_iter().map(|group| Tree::new(group.name, Shape::Variant)).collect(),
            steps,
        ))
    }

    /// Versions that state a unit, tick, clock or serialised type must state the same. No scale is a
    /// scale of one, except in a struct that is read into, which need not say what it takes.
    fn check_meaning(&self, members: &[Member], path: &str) -> Result<()> {
        let scale = |member: &Member| match member.scale {
            _ if self.edits.scaled => None,
            None if self.is_target(member) => None,
            scale => Some(format!("scaled by {}", scale.unwrap_or(1.0))),
        };
        let tick = |member: &Member| {
            member
                .tree
                .attributes
                .time
                .or(member.tree.attributes.utc)
                .map(|unit| format!("a time in {}", unit.name()))
        };
        let clock = |member: &Member| {
            let Attributes { time, clock, .. } = &member.tree.attributes;
            let unnamed =
                time.filter(|_| !self.is_target(member)).map(|_| "on the unnamed clock".into());
            clock.as_ref().map(|name| format!("on the clock {name:?}")).or(unnamed)
        };
        // A field that wraps takes only the low bits of what it reads.
        let bits = |member: &Member| match member.tree.shape {
            Shape::Leaf(LeafType::Number(ty)) => {
                member.tree.attributes.wraps.unwrap_or(8 * ty.size() as u8)
            }
            _ => 0,
        };
        if let Some(target) = members
            .last()
            .filter(|last| self.is_target(last) && last.tree.attributes.wraps.is_some())
            && let Some(wider) = members.iter().find(|member| bits(member) > bits(target))
        {
            return Err(self.conflict(
                path,
                wider,
                target,
                |member| format!("a count of {} bits", bits(member)),
                &[],
            ));
        }
        // Plain values beside those of a logical type would be taken for them.
        let logical = |member: &Member| match logical_type_of(member.tree) {
            _ if self.is_target(member) || self.cast(path).is_some() => None,
            Some(_) => member.tree.attributes.type_name.clone(),
            None => {
                Some(Tree { optional: false, ..member.tree.clone() }.to_string()).filter(|_| {
                    members.iter().any(|other| {
                        !self.is_target(other) && logical_type_of(other.tree).is_some()
                    })
                })
            }
        };
        let type_name = |member: &Member| {
            let name = member.tree.attributes.type_name.as_ref()?;
            match logical_type_of(member.tree) {
                // Each is converted by its own scale.
                Some(logical) if logical.is_decimal() && self.cast(path).is_some() => None,
                Some(_) => Some(name.clone()),
                None => Some(format!("a serialised {name}")),
            }
        };
        type Aspect<'a> = (&'a dyn Fn(&Member) -> Option<String>, &'a [Cure]);
        let aspects: [Aspect; 6] = [
            (&|member| member.unit.map(|unit| format!("in {unit}")), &[]),
            (&tick, &[]),
            (&clock, &[]),
            (&type_name, &[]),
            (&logical, &[Cure::Cast]),
            (&scale, &[Cure::Scaled]),
        ];
        for (aspect, cures) in aspects.into_iter().filter(|_| members.len() > 1) {
            let mut stated = members.iter().filter_map(|member| Some((member, aspect(member)?)));
            if let Some((first, meaning)) = stated.next()
                && let Some((other, _)) = stated.find(|other| other.1 != meaning)
            {
                return Err(self.conflict(
                    path,
                    first,
                    other,
                    |member| aspect(member).unwrap_or_default(),
                    cures,
                ));
            }
        }
        Ok(())
    }
}
