//! The runs, which say whose rows a compacted log has, and whose it has deleted.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::{Compactor, Target};
use crate::Result;
use crate::read::provenance::Run;
use crate::read::{RowKey, overlap};

impl<W: Write> Compactor<'_, W> {
    /// Has the runs account for a row, and for those next to it that an earlier compaction deleted.
    pub(super) fn cover(
        &mut self,
        target: &Target,
        file: usize,
        key: RowKey,
        claims: Option<&Vec<Range<u64>>>,
        is_written: bool,
    ) {
        let span = &self.input.catalog.files[file].spans[key.span];
        let (schema, origin) = (target.output.number().into(), self.origins[file][span.origin]);
        let start = match self.last.filter(|(own, last)| {
            (*own, last.span, last.stored + 1) == (file, key.span, key.stored)
        }) {
            _ if key.stored == span.rows.start => span.numbers.start,
            Some((_, last)) => last.number.saturating_add(1),
            None => key.number,
        };
        let end = if key.stored + 1 == span.rows.end {
            span.numbers.end
        } else {
            key.number.saturating_add(1)
        };
        // Other numbers are for the runs of earlier files.
        let own = claims.map_or(span.numbers.clone(), |claims| {
            let claim = claims
                .get(claims.partition_point(|claim| claim.end <= key.number))
                .filter(|claim| claim.contains(&key.number));
            claim.cloned().unwrap_or(key.number..key.number.saturating_add(1))
        });
        let (start, end) = (start.max(own.start), end.min(own.end));
        match self.runs.last_mut() {
            Some(run)
                if (run.schema, run.origin, run.first_number + run.numbers)
                    == (schema, origin, start)
                    && start < end =>
            {
                (run.rows, run.numbers) = (run.rows + u64::from(is_written), end - run.first_number)
            }
            _ => self.runs.push(Run {
                schema,
                rows: is_written.into(),
                origin,
                first_number: start,
                numbers: end.saturating_sub(start).max(1),
                lost: 0,
            }),
        }
    }

    /// Carries over what has no rows: the counts of losses, and runs that were deleted whole.
    pub(super) fn keep_counts(&mut self, target: &Target) -> Result<()> {
        let (catalog, schema) = (&self.input.catalog, target.output.number().into());
        let (claims, mut losses) =
            (&overlap::distinct(catalog, target.stream)?.claims, BTreeMap::<_, u64>::new());
        for (file, log) in catalog.files.iter().enumerate() {
            let version = |id| {
                catalog.versions[file]
                    .get(id)
                    .filter(|found| found.0 == target.stream)
                    .map(|found| found.1)
            };
            // The first version tells the losses of all. Each copy of a boot has the count so far.
            let mut sums = BTreeMap::<_, u64>::new();
            for &(_, origin, rows) in
                log.losses.iter().filter(|loss| target.version == 0 && version(&loss.0).is_some())
            {
                sums.entry(self.origins[file][origin])
                    .and_modify(|sum| *sum = sum.saturating_add(rows))
                    .or_insert(rows);
            }
            for (origin, rows) in sums {
                losses.entry(origin).and_modify(|most| *most = rows.max(*most)).or_insert(rows);
            }
            for (index, span) in log.spans.iter().enumerate().filter(|(_, span)| {
                span.rows.is_empty() && version(&span.schema) == Some(target.version)
            }) {
                let (own, origin) = (
                    claims
                        .get(&(file, index))
                        .map_or(std::slice::from_ref(&span.numbers), Vec::as_slice),
                    self.origins[file][span.origin],
                );
                self.runs.extend(own.iter().map(|own| Run {
                    schema,
                    origin,
                    first_number: own.start,
                    numbers: own.end - own.start,
                    ..Run::default()
                }));
            }
        }
        self.runs.extend(losses.into_iter().map(|(origin, lost)| Run {
            schema,
            origin,
            lost,
            ..Run::default()
        }));
        Ok(())
    }
}
