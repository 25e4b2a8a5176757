//! Dating rows: each by the nearest anchor of its own clock, or not at all.

use std::collections::HashMap;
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
    wraps: Option<(u8, u32)>,
}

/// A column of times.
pub struct TimeColumn {
    pub column: usize,
    ty: NumberType,
    unit: TimeUnit,
    scale: Option<f64>,
    clock: Clock,
}

impl TimeColumn {
    /// The field that dates a row.
    pub fn of_rows(tree: &Tree) -> Option<Self> {
        Self::find(tree, 0, |attributes| attributes.time)
    }

    /// The first field with the attribute that `unit` gets, nearest the top and in no list or array.
    fn find(
        tree: &Tree,
        first: usize,
        unit: fn(&Attributes<String>) -> Option<TimeUnit>,
    ) -> Option<Self> {
        let fields = || tree.placed_children().filter(|_| matches!(tree.shape, Shape::Struct(_)));
        let own = fields().find_map(|(column, Tree { shape, attributes, .. })| {
            let (Shape::Leaf(LeafType::Number(ty)), Some(unit)) = (*shape, unit(attributes)) else {
                return None;
            };
            let clock = Clock {
                name: attributes.clock.clone().unwrap_or_default(),
                wraps: attributes.wraps.map(|bits| (bits, unit.nanoseconds())),
            };
            Some(Self { column: first + column, ty, unit, scale: attributes.scale, clock })
        });
        own.or_else(|| fields().find_map(|(column, field)| Self::find(field, first + column, unit)))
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
            let pair = |tree| {
                TimeColumn::of_rows(tree)
                    .zip(TimeColumn::find(tree, 0, |attributes| attributes.utc))
            };
            let pairs: Vec<_> = stream.versions.iter().map(pair).collect();
            if pairs.iter().all(Option::is_none) {
                continue;
            }
            let is_wanted = |pair: &Option<(TimeColumn, TimeColumn)>, column| {
                pair.as_ref().is_some_and(|(time, utc)| [time.column, utc.column].contains(&column))
            };
            let wanted = pairs.iter().zip(&stream.columns).map(|(pair, columns)| {
                (0..columns.len()).map(|column| is_wanted(pair, column)).collect()
            });
            let scan =
                Scan { skip_damaged: like.skip_damaged, ..Scan::new(catalog.clone(), index) };
            let mut blocks = Blocks::new(scan, wanted.collect(), false)?;
            while let Some(decoded) = blocks.next()? {
                let Some((time, utc)) = &pairs[decoded.version] else { continue };
                let mut rows = time.nanoseconds(&decoded).zip(utc.nanoseconds(&decoded));
                for segment in &decoded.segments {
                    let run = all.run(&time.clock, decoded.file, segment.session);
                    let found = rows
                        .by_ref()
                        .take(segment.rows.clone().count())
                        .filter_map(|(time, utc)| time.zip(utc));
                    all.anchors.entry((time.clock.clone(), run)).or_default().extend(found);
                }
            }
        }
        all.anchors.values_mut().for_each(|anchors| anchors.sort_unstable());
        Ok(all)
    }

    /// Numbers the stretches over which a clock ran without a reset.
    fn run(&mut self, clock: &Clock, file: usize, session: Session) -> usize {
        let runs = self.runs.entry(clock.clone()).or_insert_with(|| {
            let sessions = self.catalog.files.iter().enumerate().flat_map(|(index, file)| {
                file.survey.sessions.iter().map(move |session| (index, session))
            });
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
    pub fn date(&mut self, time: &TimeColumn, decoded: &Decoded) -> Vec<Option<i64>> {
        let (mut ticks, mut dates) = (time.nanoseconds(decoded), Vec::with_capacity(decoded.rows));
        for segment in &decoded.segments {
            let run = self.run(&time.clock, decoded.file, segment.session);
            let anchors = match time.clock.name == UTC_CLOCK && time.clock.wraps.is_none() {
                true => &[(0, 0)][..],
                false => {
                    self.anchors.get(&(time.clock.clone(), run)).map_or(&[][..], Vec::as_slice)
                }
            };
            dates.extend(ticks.by_ref().take(segment.rows.clone().count()).map(|tick| {
                let tick = tick?;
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
