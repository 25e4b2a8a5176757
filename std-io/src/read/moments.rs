//! When rows were logged: in which boot, at what reading of their clock, and on what date.

use std::collections::HashMap;
use std::iter::repeat_n;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, DurationNanosecondArray, RecordBatch, StructArray, TimestampNanosecondArray,
    UInt32Array,
};
use arrow_schema::{DataType, Field, Fields, TimeUnit};

use super::clock::TimeColumn;
use super::{Catalog, Decoded, LogInfo, Reader};

/// One run of a device's firmware.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Boot {
    /// Its log, unless no header of that survives.
    pub log: Option<Arc<LogInfo>>,
    /// Which of the log's boots it is.
    pub number: u32,
}

#[derive(Debug, Default)]
pub struct Boots {
    all: Vec<Boot>,
    /// For each file and origin, its place among those.
    places: Vec<Vec<u32>>,
}

impl Boots {
    fn of(catalog: &Catalog) -> &Self {
        catalog.boots.get_or_init(|| {
            let (mut all, mut known) = (Vec::new(), HashMap::new());
            let mut place = |origin: &super::Origin| {
                *known
                    .entry(Boot { log: origin.log.clone(), number: origin.boot })
                    .or_insert_with_key(|boot| {
                        all.push(boot.clone());
                        all.len() as u32 - 1
                    })
            };
            let places = catalog
                .files
                .iter()
                .map(|file| file.origins.iter().map(&mut place).collect())
                .collect();
            Self { all, places }
        })
    }
}

impl Reader {
    /// The boots that the files have, each once, in the order in which they first appear.
    pub fn boots(&self) -> &[Boot] {
        &Boots::of(&self.catalog).all
    }
}

/// When each row of a batch was logged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moments {
    /// Its place in [`Reader::boots`].
    pub boots: UInt32Array,
    /// Its time field, scaled, in nanoseconds. Null if it has none, or that is beyond 292 years.
    pub times: DurationNanosecondArray,
    /// As in the column [`UTC`](crate::UTC).
    pub dates: TimestampNanosecondArray,
}

impl Moments {
    /// Takes the last column off a batch of a [`timed`](crate::Scan::timed) scan. Any other is left as it is.
    pub fn take(batch: &mut RecordBatch) -> Option<Self> {
        batch.schema_ref().fields().last().filter(|last| ***last == Self::field())?;
        let column = batch.remove_column(batch.num_columns() - 1);
        let [boots, times, dates] = column.as_struct().columns() else { return None };
        Some(Self {
            boots: boots.as_primitive().clone(),
            times: times.as_primitive().clone(),
            dates: dates.as_primitive().clone(),
        })
    }

    pub(super) fn of(
        catalog: &Catalog,
        times: &[TimeColumn],
        decoded: &Decoded,
        dates: TimestampNanosecondArray,
    ) -> Self {
        let places = &Boots::of(catalog).places[decoded.file];
        let boots =
            decoded.origins(catalog).flat_map(|(origin, rows)| repeat_n(places[origin], rows));
        let times = TimeColumn::readings(times, decoded)
            .into_iter()
            .map(|reading| i64::try_from(reading?.1).ok());
        Self { boots: UInt32Array::from_iter_values(boots), times: times.collect(), dates }
    }

    fn fields() -> Fields {
        let date = DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()));
        vec![
            Field::new("boot", DataType::UInt32, false),
            Field::new("time", DataType::Duration(TimeUnit::Nanosecond), true),
            Field::new("date", date, true),
        ]
        .into()
    }

    pub(super) fn field() -> Field {
        Field::new_struct("_moment", Self::fields(), false)
    }

    pub(super) fn into_array(self) -> ArrayRef {
        Arc::new(StructArray::new(
            Self::fields(),
            vec![Arc::new(self.boots), Arc::new(self.times), Arc::new(self.dates)],
            None,
        ))
    }
}
