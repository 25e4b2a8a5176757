//! Rows that several files hold. They are one row only if both their key and their content are equal.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, Hasher, RandomState};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use siltlog_core::Blob;

use super::blocks::Job;
use super::decoder::RowKey;
use super::file::Span;
use super::pieces::Cursor;
use super::plan::Plan;
use super::{Blocks, Catalog, Entries, RowRange, Scan, Values};
use crate::{Result, Tree};

/// Rows are compared with at most so many others that have their key and differ from each other.
const MAX_RIVALS: usize = 8;

/// Rows of two files that have the same key and differ, as after a device was erased or cloned. Both are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clash {
    /// The earlier file, and the later.
    pub files: [Option<PathBuf>; 2],
    /// Their device.
    pub device: String,
    /// The rows that both have.
    pub rows: RowRange,
}

impl std::fmt::Display for Clash {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [earlier, later] = self.files.each_ref().map(|path| {
            path.as_ref().map_or("a log in memory".into(), |path| path.to_string_lossy())
        });
        write!(
            out,
            "{} of device {:?} differ between {earlier} and {later}, so both are read",
            self.rows, self.device
        )
    }
}

/// Some stored rows of a span that no earlier file has.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Kept {
    pub file: usize,
    pub span: usize,
    pub rows: Range<u64>,
}

/// The rows of a stream, each once.
#[derive(Debug, Default)]
pub struct Distinct {
    pub kept: Vec<Kept>,
    pub clashes: Vec<Clash>,
    /// The origins whose keys an earlier one has with other rows, each with one that it is a copy of, or itself.
    pub rivals: Vec<(OriginId, OriginId)>,
    /// For each file and span with deleted rows that was compared: its numbers that no earlier one has.
    pub claims: HashMap<(usize, usize), Vec<Range<u64>>>,
}

/// A file, and one of its origins.
pub type OriginId = (usize, usize);

/// The boots that only share their headers with an earlier one, each with the first of its own copies.
pub fn rivals(catalog: &Arc<Catalog>) -> Result<BTreeMap<OriginId, OriginId>> {
    let (mut all, mut firsts) = (Vec::new(), BTreeMap::new());
    for stream in 0..catalog.streams.len() {
        all.extend_from_slice(&distinct(catalog, stream)?.rivals);
    }
    all.sort_unstable();
    for (rival, copied) in all {
        let first = firsts.get(&copied).copied().unwrap_or(copied);
        firsts.entry(rival).or_insert(first);
    }
    Ok(firsts)
}

/// Row numbers of one boot that agree with each other: by their start, their end, file and span.
type Layer = BTreeMap<u64, (u64, usize, usize)>;

pub fn distinct(catalog: &Arc<Catalog>, stream: usize) -> Result<&Distinct> {
    if let Some(known) = catalog.distinct[stream].get() {
        return Ok(known);
    }
    let (mut distinct, mut boots) = (Distinct::default(), HashMap::<_, Vec<Layer>>::new());
    for (file, log) in catalog.files.iter().enumerate() {
        for (index, span) in log.spans.iter().enumerate().filter(|(_, span)| {
            catalog.versions[file].get(&span.schema).is_some_and(|found| found.0 == stream)
        }) {
            let origin = &log.origins[span.origin];
            let copies = match origin.log.as_ref().filter(|_| catalog.files.len() > 1) {
                Some(own) => place(
                    catalog,
                    stream,
                    boots.entry((&own.device, own.generation, origin.boot)).or_default(),
                    (file, index),
                    &mut distinct,
                )?,
                None => Vec::new(),
            };
            distinct.kept.extend(without(span.rows.clone(), copies).map(|rows| Kept {
                file,
                span: index,
                rows,
            }));
        }
    }
    Ok(catalog.distinct[stream].get_or_init(|| distinct))
}

/// A range, less some others that are in order.
fn without(range: Range<u64>, others: Vec<Range<u64>>) -> impl Iterator<Item = Range<u64>> {
    let mut start = range.start;
    let others = others.into_iter().chain(std::iter::once(range.end..range.end));
    others
        .map(move |other| std::mem::replace(&mut start, other.end)..other.start)
        .filter(|left| !left.is_empty())
}

/// Puts a span in the first layer that it agrees with, and returns its stored rows that are there already.
fn place(
    catalog: &Arc<Catalog>,
    stream: usize,
    layers: &mut Vec<Layer>,
    (file, index): (usize, usize),
    distinct: &mut Distinct,
) -> Result<Vec<Range<u64>>> {
    let (log, span) = (&catalog.files[file], &catalog.files[file].spans[index]);
    let mut is_rival = false;
    'layers: for depth in 0..MAX_RIVALS {
        if depth == layers.len() {
            layers.push(Layer::new());
        }
        let mut shared: Vec<_> = layers[depth]
            .range(..span.numbers.end)
            .rev()
            .take_while(|(_, own)| own.0 > span.numbers.start)
            .map(|(&start, &(end, file, index))| {
                (start.max(span.numbers.start)..end.min(span.numbers.end), (file, index))
            })
            .collect();
        shared.reverse();
        let origin_of =
            |(file, index): (usize, usize)| (file, catalog.files[file].spans[index].origin);
        let mut found = Found::default();
        for (numbers, earlier) in &shared {
            // What one file has twice, it has told apart already.
            if earlier.0 == file
                || !compare(catalog, stream, [*earlier, (file, index)], numbers, &mut found)?
            {
                let origin = &log.origins[span.origin];
                is_rival |= *origin == catalog.files[earlier.0].origins[origin_of(*earlier).1];
                if depth == 0 {
                    let rows = RowRange {
                        stream: catalog.streams[stream].name.clone(),
                        boot: origin.boot,
                        rows: numbers.clone(),
                    };
                    let clash = Clash {
                        files: [earlier.0, file].map(|file| catalog.files[file].path.clone()),
                        device: origin
                            .log
                            .as_ref()
                            .map(|log| log.device_name())
                            .unwrap_or_default(),
                        rows,
                    };
                    distinct.clashes.extend((earlier.0 != file).then_some(clash));
                }
                continue 'layers;
            }
        }
        let copied = origin_of(shared.first().map_or((file, index), |shared| shared.1));
        distinct.rivals.extend(is_rival.then_some(((file, span.origin), copied)));
        let fresh: Vec<_> =
            without(span.numbers.clone(), shared.into_iter().map(|shared| shared.0).collect())
                .collect();
        for numbers in fresh.iter().chain(&found.repairs) {
            assign(&mut layers[depth], numbers, (file, index));
        }
        distinct.claims.extend(span.has_holes().then_some(((file, index), fresh)));
        return Ok(found.copies);
    }
    Ok(Vec::new())
}

/// Gives some numbers to a span. They have no owner yet, or a single one.
fn assign(layer: &mut Layer, numbers: &Range<u64>, (file, index): (usize, usize)) {
    if let Some((_, owner)) =
        layer.range_mut(..=numbers.start).next_back().filter(|(_, owner)| owner.0 > numbers.start)
    {
        let rest = *owner;
        owner.0 = numbers.start;
        layer.extend((rest.0 > numbers.end).then_some((numbers.end, rest)));
    }
    layer.insert(numbers.start, (numbers.end, file, index));
}

/// What a span has of the numbers of earlier ones.
#[derive(Default)]
struct Found {
    /// Its stored rows that they have, or have deleted.
    copies: Vec<Range<u64>>,
    /// The numbers that they turn out to have lost.
    repairs: Vec<Range<u64>>,
}

/// Says whether two spans agree on some numbers.
fn compare(
    catalog: &Arc<Catalog>,
    stream: usize,
    spans: [(usize, usize); 2],
    numbers: &Range<u64>,
    found: &mut Found,
) -> Result<bool> {
    let span = |(file, index): (usize, usize)| &catalog.files[file].spans[index];
    let versions = spans.map(|own| catalog.versions[own.0][&span(own).schema].1);
    let common = common_columns(versions.map(|version| &catalog.streams[stream].versions[version]));
    let origins = spans.map(|own| &catalog.files[own.0].origins[span(own).origin]);
    if common.is_empty()
        || origins[0] != origins[1]
        || versions[0] != versions[1] && !spans.iter().any(|own| catalog.files[own.0].is_compacted)
    {
        return Ok(false);
    }

    let (state, job) = (
        RandomState::new(),
        Arc::new(Job::whole(Scan::new(catalog.clone(), stream).skip_damaged())?),
    );
    let [mut earlier, mut later] = [0, 1].map(|side| {
        let own @ Span { rows, schema, .. } = span(spans[side]);
        let [start, end] = [numbers.start, numbers.end].map(|number| number - own.numbers.start);
        let (len, all) = (rows.end - rows.start, own.numbers.end - own.numbers.start);
        let window =
            rows.start + start.saturating_sub(all.saturating_sub(len))..rows.start + end.min(len);
        let blocks = Blocks::following(
            &job,
            Some(Plan::of_rows(&job, spans[side].0, [(*schema, vec![window])].into())),
        );
        Digests {
            blocks,
            columns: common.iter().map(|(columns, is_blob)| (columns[side], *is_blob)).collect(),
            state: &state,
            ready: VecDeque::new(),
        }
    });
    let mut other = earlier.next()?;
    while let Some((RowKey { stored, number, .. }, digest)) = later.next()? {
        while other.is_some_and(|other| other.0.number < number) {
            other = earlier.next()?;
        }
        let is_copy =
            match other.filter(|other| other.0.number == number && numbers.contains(&number)) {
                Some((_, own)) if own.zip(digest).is_some_and(|(own, digest)| own != digest) => {
                    return Ok(false);
                }
                Some((_, own)) => own.is_some(),
                // Else the earlier copy is damaged, and this one is needed.
                None => {
                    numbers.contains(&number)
                        && span(spans[0]).has_holes()
                        && earlier.blocks.skipped.is_empty()
                }
            };
        let (ranges, next) =
            if is_copy { (&mut found.copies, stored) } else { (&mut found.repairs, number) };
        match ranges.last_mut() {
            _ if !numbers.contains(&number) => {}
            // A repair stays within the numbers of one owner.
            Some(last) if last.end == next && (is_copy || number > numbers.start) => last.end += 1,
            _ => ranges.push(next..next + 1),
        }
    }
    Ok(true)
}

/// The columns that two versions both have, if under another name, and whether each is of blobs.
fn common_columns(trees: [&Tree; 2]) -> Vec<([usize; 2], bool)> {
    let [earlier, later] = trees.map(|tree| {
        let mut former = tree.clone();
        former.children.iter_mut().for_each(|field| {
            field.name = field.attributes.former_name.take().unwrap_or_else(|| field.name.clone())
        });
        [tree.leaves(), former.leaves()]
    });
    // A present name wins over a former one.
    let places: HashMap<_, _> = later
        .iter()
        .rev()
        .flat_map(|leaves| leaves.iter().enumerate())
        .map(|(column, leaf)| (&leaf.0, column))
        .collect();
    let pairs = earlier[0].iter().zip(&earlier[1]).enumerate();
    pairs
        .filter_map(|(column, (leaf, former))| {
            Some(([column, *places.get(&leaf.0).or(places.get(&former.0))?], leaf.1))
        })
        .collect()
}

/// A keyed hash of some columns of each row, unless a blob of it is lost.
struct Digests<'a> {
    blocks: Blocks,
    columns: Vec<(usize, bool)>,
    state: &'a RandomState,
    ready: VecDeque<(RowKey, Option<u64>)>,
}

impl Digests<'_> {
    fn next(&mut self) -> Result<Option<(RowKey, Option<u64>)>> {
        while self.ready.is_empty()
            && let Some(decoded) = self.blocks.next()?
        {
            let mut cursors: Vec<_> = self
                .columns
                .iter()
                .map(|&(column, is_blob)| {
                    (
                        Entries::new(decoded.columns[column].as_ref().expect("all are decoded")),
                        is_blob,
                    )
                })
                .collect();
            let (mut blob, pieces) =
                (Vec::new(), self.blocks.pieces().expect("rows came from a task"));
            for (row, key) in decoded.row_keys().enumerate() {
                let (mut hasher, mut is_whole, is_kept) =
                    (self.state.build_hasher(), true, decoded.kept.is_set(row));
                for (cursor, is_blob) in &mut cursors {
                    let values = &cursor.data.values;
                    for ((repetition, definition), value) in cursor.row().filter(|_| is_kept) {
                        hasher.write(&[repetition, definition]);
                        let bytes =
                            match (value, values, value.and_then(|value| values.bits(value))) {
                                (_, _, Some(bits)) if *is_blob => {
                                    let Blob { number, len, .. } = Blob::from_bits(bits);
                                    blob.clear();
                                    is_whole &= pieces
                                        .read(Cursor::new(number, len as usize), &mut blob)
                                        .is_ok();
                                    &blob[..]
                                }
                                (Some(value), Values::Strings(strings), _) => {
                                    strings.get(value).unwrap_or_default()
                                }
                                (.., bits) => {
                                    hasher.write_u64(bits.unwrap_or(0));
                                    continue;
                                }
                            };
                        hasher.write_usize(bytes.len());
                        hasher.write(bytes);
                    }
                }
                self.ready.extend(is_kept.then(|| (key, is_whole.then(|| hasher.finish()))));
            }
        }
        Ok(self.ready.pop_front())
    }
}
