//! Dating rows: each by the nearest anchor of its own clock, or not at all.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::{Attributes, LeafType, Shape, TimeUnit};

use super::blocks::{Blocks, Decoded};
use super::catalog::Catalog;
use super::survey::Session;
use super::{ColumnData, Scan};
use crate::{Result, Tree};

/// The clock that counts from 1970, and so needs no anchor.
const UTC_CLOCK: &str = "utc";

/// A counter that wraps is extended from wherever it stood when logging began, so it is a different
/// clock from the same counter logged whole, and it does not survive a reset.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Clock {
    name: String,
    /// The bits at which it wraps, its unit, and the bits of its scale.
    wraps: Option<(u8, u32, u64)>,
}

/// A column of times.
pub struct TimeColumn {
    pub column: usize,
    /// The fields that lead to its struct.
    parents: Vec<usize>,
    ty: NumberType,
    unit: TimeUnit,
    scale: Option<f64>,
    clock: Clock,
}

impl TimeColumn {
    /// The fields that can date a row. The first that is not null does.
    pub fn of_rows(tree: &Tree) -> Vec<Self> {
        Self::find(tree, 0, &[], |attributes| attributes.time)
    }

    /// Each UTC field, with the time fields that share the innermost struct with it.
    fn of_anchors(tree: &Tree) -> Vec<(Self, Vec<Self>)> {
        let with_times = |utc: Self| {
            let shared = |time: &Self| {
                time.parents.iter().zip(&utc.parents).take_while(|(a, b)| a == b).count()
            };
            let mut times = Self::of_rows(tree);
            let most = times.iter().map(shared).max()?;
            times.retain(|time| shared(time) == most);
            Some((utc, times))
        };
        Self::find(tree, 0, &[], |attributes| attributes.utc)
            .into_iter()
            .filter_map(with_times)
            .collect()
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
                    let wraps = attributes.wraps.map(|bits| {
                        (bits, unit.nanoseconds(), attributes.scale.unwrap_or(1.0).to_bits())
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
    fn readings(times: &[Self], decoded: &Decoded) -> Vec<Option<(usize, i128)>> {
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
        let (unit, mut values) = (self.unit.nanoseconds(), 0..);
        (0..data.entries).map(move |entry| {
            let value =
                (data.levels(entry).1 == data.column.max_definition).then(|| values.next())??;
            let (bits, unused) = (data.values.bits(value)?, 64 - 8 * self.ty.size());
            let (whole, float) = match self.ty {
                NumberType::F32 => (0, Some(f32::from_bits(bits as u32).into())),
                NumberType::F64 => (0, Some(f64::from_bits(bits))),
                NumberType::I8 | NumberType::I16 | NumberType::I32 | NumberType::I64 => {
                    (((bits << unused) as i64 >> unused).into(), None)
                }
                _ => (i128::from(bits), None),
            };
            if float.is_none() && self.scale.is_none() {
                return Some(whole * i128::from(unit));
            }
            let units = float.unwrap_or(whole as f64) * self.scale.unwrap_or(1.0);
            (units.abs() < 1e20).then(|| {
                units as i128 * i128::from(unit) + (units.fract() * f64::from(unit)).round() as i128
            })
        })
    }
}

/// The anchors of all files.
pub struct Anchors {
    catalog: Arc<Catalog>,
    /// For each clock, and each session: the first session of the run that the clock survived.
    runs: HashMap<Clock, HashMap<(usize, Session), usize>>,
    /// Ticks and their UTC, in nanoseconds, in order.
    anchors: HashMap<(Clock, usize), Vec<(i128, i128)>>,
}

impl Anchors {
    /// Reads every stream that has both a time field and a UTC field.
    pub fn load(like: &Scan) -> Result<Self> {
        let catalog = like.catalog.clone();
        let mut all =
            Self { catalog: catalog.clone(), runs: HashMap::new(), anchors: HashMap::new() };
        for (index, stream) in catalog.streams.iter().enumerate() {
            let pairs: Vec<_> = stream.versions.iter().map(TimeColumn::of_anchors).collect();
            if pairs.iter().all(Vec::is_empty) {
                continue;
            }
            let wanted = pairs.iter().zip(&stream.columns).map(|(pairs, columns)| {
                let mut wanted = vec![false; columns.len()];
                pairs
                    .iter()
                    .flat_map(|(utc, times)| times.iter().chain([utc]))
                    .for_each(|time| wanted[time.column] = true);
                wanted
            });
            let scan =
                Scan { skip_damaged: like.skip_damaged, ..Scan::new(catalog.clone(), index) };
            let mut blocks = Blocks::new(scan, wanted.collect(), false)?;
            while let Some(decoded) = blocks.next()? {
                for (utc, times) in &pairs[decoded.version] {
                    let rows = TimeColumn::readings(times, &decoded)
                        .into_iter()
                        .zip(utc.nanoseconds(&decoded));
                    for ((reading, utc), (session, _)) in rows.zip(decoded.row_keys()) {
                        if let Some(((index, tick), utc)) = reading.zip(utc) {
                            let clock = &times[index].clock;
                            let run = all.run(clock, decoded.file, session);
                            all.anchors.entry((clock.clone(), run)).or_default().push((tick, utc));
                        }
                    }
                }
            }
        }
        all.anchors.values_mut().for_each(|anchors| anchors.sort_unstable());
        Ok(all)
    }

    /// Numbers the stretches over which a clock ran without a reset.
    fn run(&mut self, clock: &Clock, file: usize, session: Session) -> usize {
        let runs = self.runs.entry(clock.clone()).or_insert_with(|| {
            let files = self.catalog.files.iter().enumerate();
            let mut sessions: Vec<_> = files
                .flat_map(|(index, file)| {
                    file.survey.sessions.iter().map(move |session| (index, session))
                })
                .collect();
            // Files may come in any order. But if boot numbers repeat, that order is all there is to go by.
            let mut boots = HashSet::new();
            if sessions
                .iter()
                .all(|(_, (session, info))| boots.insert((&info.device, session.boot)))
            {
                sessions.sort_by_key(|(_, (session, _))| session.boot);
            }
            let (mut runs, mut last_boots) = (HashMap::new(), HashMap::new());
            for (file, (&session, info)) in sessions {
                let survived = clock.wraps.is_none() && info.surviving_clocks.contains(&clock.name);
                let before = last_boots
                    .get(&info.device)
                    .filter(|&&(boot, _)| survived && session.boot.checked_sub(1) == Some(boot));
                let run = before.map_or(runs.len(), |&(_, run)| run);
                last_boots.insert(&info.device, (session.boot, run));
                runs.insert((file, session), run);
            }
            runs
        });
        runs.get(&(file, session)).copied().unwrap_or(usize::MAX)
    }

    /// Each row's nanoseconds since 1970, where they are known.
    pub fn date(&mut self, times: &[TimeColumn], decoded: &Decoded) -> Vec<Option<i64>> {
        let (mut readings, mut dates) =
            (TimeColumn::readings(times, decoded).into_iter(), Vec::with_capacity(decoded.rows));
        for segment in &decoded.segments {
            let runs: Vec<_> = times
                .iter()
                .map(|time| self.run(&time.clock, decoded.file, segment.session))
                .collect();
            let of_clock = |(TimeColumn { clock, .. }, run): (&TimeColumn, usize)| match clock.name
                == UTC_CLOCK
                && clock.wraps.is_none()
            {
                true => &[(0, 0)][..],
                false => self.anchors.get(&(clock.clone(), run)).map_or(&[][..], Vec::as_slice),
            };
            let anchors: Vec<_> = times.iter().zip(runs).map(of_clock).collect();
            dates.extend(readings.by_ref().take(segment.rows.clone().count()).map(|reading| {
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
