//! Dating rows: each by the nearest anchor of its own clock, or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use siltlog_core::Record;
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::{Attributes, LeafType, Shape, TimeUnit};

use super::blocks::Job;
use super::overlap::{self, OriginId};
use super::{Blocks, Catalog, ColumnData, Decoded, Scan};
use crate::{Result, Tree};

/// The clock that counts from 1970, and so needs no anchor.
const UTC_CLOCK: &str = "utc";

/// A counter that wraps is extended from wherever it stood when logging began, so it is a different
/// clock from the same counter logged whole, and it does not survive a reset.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Record)]
struct Clock {
    name: String,
    wraps: Option<Wrapping>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Record)]
struct Wrapping {
    bits: u8,
    nanoseconds: u32,
    scale_bits: u64,
}

/// An anchor apart from its row, as a compacted log keeps it. Each time is the high and the low half of its nanoseconds.
#[derive(Clone, Debug, Record)]
pub struct Anchor {
    pub origin: u32,
    clock: Clock,
    tick: (i64, u64),
    utc: (i64, u64),
}

impl Anchor {
    /// With the new number of its origin.
    pub fn renumbered(self, origins: &[u32]) -> Self {
        Self { origin: origins[self.origin as usize], ..self }
    }
}

/// A UTC field, and the time fields that it can be the date of.
pub struct AnchorColumns {
    utc: TimeColumn,
    times: Vec<TimeColumn>,
}

impl AnchorColumns {
    /// Each UTC field, with the time fields that share the innermost struct with it.
    pub fn of(tree: &Tree) -> Vec<Self> {
        let with_times = |utc: TimeColumn| {
            let shared = |time: &TimeColumn| {
                time.parents.iter().zip(&utc.parents).take_while(|(a, b)| a == b).count()
            };
            let mut times = TimeColumn::of_rows(tree);
            let most = times.iter().map(shared).max()?;
            times.retain(|time| shared(time) == most);
            Some(Self { utc, times })
        };
        TimeColumn::find(tree, 0, &[], |attributes| attributes.utc)
            .into_iter()
            .filter_map(with_times)
            .collect()
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.times.iter().chain([&self.utc]).map(|time| time.column)
    }

    /// Each row that is an anchor, with its origin, clock, tick and UTC.
    fn read<'a>(
        &'a self,
        catalog: &'a Catalog,
        decoded: &'a Decoded,
    ) -> impl Iterator<Item = (usize, usize, &'a Clock, (i128, i128))> {
        let origins =
            decoded.origins(catalog).flat_map(|(origin, rows)| std::iter::repeat_n(origin, rows));
        let rows = TimeColumn::readings(&self.times, decoded)
            .into_iter()
            .zip(self.utc.nanoseconds(decoded))
            .zip(origins);
        rows.enumerate().filter_map(|(row, ((reading, utc), origin))| {
            Some((row, origin, &self.times[reading?.0].clock, (reading?.1, utc?)))
        })
    }

    /// The anchors of the rows that are `wanted`.
    pub fn detach<'a>(
        &'a self,
        catalog: &'a Catalog,
        decoded: &'a Decoded,
        wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Anchor> {
        let halves = |time: i128| ((time >> 64) as i64, time as u64);
        self.read(catalog, decoded).filter(move |anchor| wanted(anchor.0)).map(
            move |(_, origin, clock, (tick, utc))| Anchor {
                origin: origin as u32,
                clock: clock.clone(),
                tick: halves(tick),
                utc: halves(utc),
            },
        )
    }
}

/// A column of times.
pub struct TimeColumn {
    pub column: usize,
    /// The fields that lead to its struct.
    parents: Vec<usize>,
    pub ty: NumberType,
    unit: TimeUnit,
    scale: Option<f64>,
    clock: Clock,
}

impl TimeColumn {
    /// The fields that can date a row. The first that is not null does.
    pub fn of_rows(tree: &Tree) -> Vec<Self> {
        Self::find(tree, 0, &[], |attributes| attributes.time)
    }

    /// The fields with the attribute that `unit` gets, outermost first, but for those in lists and arrays.
    fn find(
        tree: &Tree,
        first: usize,
        parents: &[usize],
        unit: fn(&Attributes<String>) -> Option<TimeUnit>,
    ) -> Vec<Self> {
        let mut found = Vec::new();
        for (column, field) in tree.placed_children() {
            let (column, attributes) = (first + column, &field.attributes);
            match (field.shape, unit(attributes)) {
                (Shape::Struct(_), _) => {
                    found.extend(Self::find(field, column, &[parents, &[column]].concat(), unit))
                }
                (Shape::Leaf(LeafType::Number(ty)), Some(unit)) => {
                    let wraps = attributes.wraps.map(|bits| Wrapping {
                        bits,
                        nanoseconds: unit.nanoseconds(),
                        scale_bits: attributes.scale.unwrap_or(1.0).to_bits(),
                    });
                    let clock = Clock { name: attributes.clock.clone().unwrap_or_default(), wraps };
                    found.push(Self {
                        column,
                        parents: parents.into(),
                        ty,
                        unit,
                        scale: attributes.scale,
                        clock,
                    });
                }
                _ => {}
            }
        }
        found.sort_by_key(|time| time.parents.len());
        found
    }

    /// For each row: the first of `times` that it has, and that time.
    pub fn readings(times: &[Self], decoded: &Decoded) -> Vec<Option<(usize, i128)>> {
        let mut readings = vec![None; decoded.rows];
        for (index, time) in times.iter().enumerate() {
            for (reading, tick) in readings.iter_mut().zip(time.nanoseconds(decoded)) {
                *reading = reading.or(tick.map(|tick| (index, tick)));
            }
        }
        readings
    }

    /// Each row's time in nanoseconds, unless it is null or not a number.
    fn nanoseconds<'a>(&'a self, decoded: &'a Decoded) -> impl Iterator<Item = Option<i128>> {
        let data: &ColumnData =
            decoded.columns[self.column].as_ref().expect("time columns are decoded");
        let mut values = 0..;
        (0..data.entries).map(move |entry| {
            let value =
                (data.levels(entry).1 == data.column.max_definition).then(|| values.next())??;
            self.to_nanoseconds(data.values.bits(value)?)
        })
    }

    /// The time that has these bits.
    #[inline]
    pub fn to_nanoseconds(&self, bits: u64) -> Option<i128> {
        let (unit, unused) = (self.unit.nanoseconds(), 64 - 8 * self.ty.size());
        let (whole, float) = match self.ty {
            NumberType::F32 => (0, Some(f32::from_bits(bits as u32).into())),
            NumberType::F64 => (0, Some(f64::from_bits(bits))),
            ty if ty.is_signed() => (((bits << unused) as i64 >> unused).into(), None),
            _ => (i128::from(bits), None),
        };
        if float.is_none() && self.scale.is_none() {
            return Some(whole * i128::from(unit));
        }
        let units = float.unwrap_or(whole as f64) * self.scale.unwrap_or(1.0);
        (units.abs() < 1e20).then(|| {
            units as i128 * i128::from(unit) + (units.fract() * f64::from(unit)).round() as i128
        })
    }

    fn is_utc(&self) -> bool {
        self.clock.name == UTC_CLOCK && self.clock.wraps.is_none()
    }
}

/// The anchors of a clock over a stretch in which it ran without a reset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Run {
    /// Ticks and their UTC, in nanoseconds, in order.
    anchors: Vec<(i128, i128)>,
    /// The least and the most that any adds to its tick.
    offsets: (i128, i128),
}

/// The anchors of all files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Anchors {
    /// For each clock, and each file and origin, its run.
    places: HashMap<Clock, HashMap<(usize, usize), usize>>,
    runs: Vec<Run>,
}

impl Anchors {
    /// Reads every stream that has both a time field and a UTC field, unless that has been done.
    pub fn of(like: &Scan) -> Result<Arc<Self>> {
        let (catalog, mut all) = (&like.catalog, Self::default());
        if let Some(known) = catalog.anchors.get() {
            return Ok(known.clone());
        }
        // Which files are copies of a boot, and which only share its number, shows in their rows.
        let rivals = overlap::rivals(catalog)?;
        for (file, log) in catalog.files.iter().enumerate() {
            // No time that a column can hold is larger, and so sums of these do not overflow.
            let whole = |(high, low): (i64, u64)| {
                i128::from(high.clamp(-1 << 40, 1 << 40)) << 64 | i128::from(low)
            };
            for Anchor { origin, clock, tick, utc } in &log.anchors {
                all.run_mut(catalog, &rivals, clock, (file, *origin as usize))
                    .anchors
                    .push((whole(*tick), whole(*utc)));
            }
        }
        for (index, stream) in catalog.streams.iter().enumerate() {
            let pairs: Vec<_> = stream.versions.iter().map(AnchorColumns::of).collect();
            if pairs.iter().all(Vec::is_empty) {
                continue;
            }
            let wanted = pairs.iter().zip(&stream.columns).map(|(pairs, columns)| {
                let mut wanted = vec![false; columns.len()];
                pairs
                    .iter()
                    .flat_map(AnchorColumns::columns)
                    .for_each(|column| wanted[column] = true);
                wanted
            });
            let scan =
                Scan { skip_damaged: like.skip_damaged, ..Scan::new(catalog.clone(), index) };
            let mut blocks = Blocks::new(Job::new(scan, wanted.collect(), false, false)?)?;
            while let Some(decoded) = blocks.next()? {
                for (_, origin, clock, anchor) in
                    pairs[decoded.version].iter().flat_map(|pair| pair.read(catalog, &decoded))
                {
                    all.run_mut(catalog, &rivals, clock, (decoded.file, origin))
                        .anchors
                        .push(anchor);
                }
            }
        }
        for Run { anchors, offsets } in &mut all.runs {
            anchors.sort_unstable();
            anchors.dedup();
            *offsets = anchors
                .iter()
                .map(|(tick, utc)| utc - tick)
                .fold((i128::MAX, i128::MIN), |(least, most), offset| {
                    (least.min(offset), most.max(offset))
                });
        }
        Ok(catalog.anchors.get_or_init(|| all.into()).clone())
    }

    /// Numbers the stretches over which a clock ran without a reset, if that has not been done.
    fn run_mut(
        &mut self,
        catalog: &Catalog,
        rivals: &BTreeMap<OriginId, OriginId>,
        clock: &Clock,
        place: OriginId,
    ) -> &mut Run {
        if !self.places.contains_key(clock) {
            let mut origins: Vec<_> = catalog
                .files
                .iter()
                .enumerate()
                .flat_map(|(file, log)| {
                    log.origins
                        .iter()
                        .enumerate()
                        .map(move |(index, origin)| ((file, index), origin))
                })
                .collect();
            // Copies of a boot share its anchors, as their rows may be read from either.
            let (mut firsts, mut copies) = (HashMap::new(), Vec::new());
            origins.retain(|&(place, origin)| {
                let first = *firsts.entry((origin, rivals.get(&place))).or_insert(place);
                let is_copy = first.0 != place.0 && origin.log.is_some();
                copies.extend(is_copy.then_some((place, first)));
                !is_copy
            });
            // Files may come in any order. But if boot numbers repeat, that order is all there is to go by.
            let (mut boots, device) = (HashSet::new(), |origin: &super::Origin| {
                origin.log.as_ref().map(|log| log.device.clone())
            });
            if origins.iter().all(|(_, origin)| boots.insert((device(origin), origin.boot))) {
                origins.sort_by_key(|(_, origin)| origin.boot);
            }
            let (mut places, mut last_boots) = (HashMap::new(), HashMap::new());
            for (place, origin) in origins {
                let survived =
                    clock.wraps.is_none() && origin.surviving_clocks.contains(&clock.name);
                let before = last_boots
                    .get(&device(origin))
                    .filter(|&&(boot, _)| survived && origin.boot.checked_sub(1) == Some(boot));
                let run = before.map_or(self.runs.len(), |&(_, run)| run);
                self.runs.resize(self.runs.len().max(run + 1), Run::default());
                last_boots.insert(device(origin), (origin.boot, run));
                places.insert(place, run);
            }
            copies.into_iter().for_each(|(place, first)| _ = places.insert(place, places[&first]));
            self.places.insert(clock.clone(), places);
        }
        &mut self.runs[self.places[clock][&place]]
    }

    fn run(&self, clock: &Clock, place: (usize, usize)) -> Option<&Run> {
        self.runs.get(*self.places.get(clock)?.get(&place)?).filter(|run| !run.anchors.is_empty())
    }

    /// The least and the most that dating adds to a time of an origin, if it has any anchor.
    pub fn offsets(&self, time: &TimeColumn, file: usize, origin: usize) -> Option<(i128, i128)> {
        if time.is_utc() {
            Some((0, 0))
        } else {
            self.run(&time.clock, (file, origin)).map(|run| run.offsets)
        }
    }

    /// Those that date these columns in some origins, each under a new number.
    pub fn only(&self, times: &[TimeColumn], origins: &[[(usize, usize); 2]]) -> Self {
        let (mut only, mut numbers) = (Self::default(), HashMap::new());
        for (clock, places) in
            self.places.iter().filter(|(clock, _)| times.iter().any(|time| time.clock == **clock))
        {
            for (&run, place) in
                origins.iter().filter_map(|&[old, new]| Some((places.get(&old)?, new)))
            {
                let number = *numbers.entry(run).or_insert_with(|| {
                    only.runs.push(self.runs[run].clone());
                    only.runs.len() - 1
                });
                only.places.entry(clock.clone()).or_default().insert(place, number);
            }
        }
        only
    }

    /// Each row's nanoseconds since 1970, where they are known.
    pub fn date(
        &self,
        catalog: &Catalog,
        times: &[TimeColumn],
        decoded: &Decoded,
    ) -> Vec<Option<i64>> {
        let (mut readings, mut dates) =
            (TimeColumn::readings(times, decoded).into_iter(), Vec::with_capacity(decoded.rows));
        for (origin, rows) in decoded.origins(catalog) {
            let of_clock = |time: &TimeColumn| {
                if time.is_utc() {
                    &[(0, 0)][..]
                } else {
                    self.run(&time.clock, (decoded.file, origin))
                        .map_or(&[][..], |run| &run.anchors)
                }
            };
            let anchors: Vec<_> = times.iter().map(of_clock).collect();
            dates.extend(readings.by_ref().take(rows).map(|reading| {
                let (anchors, tick) = reading.map(|(index, tick)| (anchors[index], tick))?;
                let after = anchors.partition_point(|anchor| anchor.0 < tick);
                let nearest = anchors[after.saturating_sub(1)..]
                    .iter()
                    .take(2)
                    .min_by_key(|anchor| anchor.0.abs_diff(tick))?;
                (nearest.1 + tick - nearest.0).try_into().ok()
            }));
        }
        dates
    }
}

impl Scan {
    /// Whether any of the stream's clocks counts from 1970, or has an anchor.
    pub(crate) fn is_dated(&self) -> Result<bool> {
        let anchors = Anchors::of(self)?;
        // A split has only the anchors of its own rows, and has to take what the whole scan does.
        let is_split = self.bytes != (0..u64::MAX);
        Ok(self
            .stream()
            .versions
            .iter()
            .flat_map(TimeColumn::of_rows)
            .any(|time| is_split || time.is_utc() || anchors.places.contains_key(&time.clock)))
    }
}
