//! What several tests need.

pub mod awkward;
pub mod model;
pub mod signals;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use proptest::test_runner::{self, RngSeed};
use siltlog::{Config, Identity, Reader, Scan, WriteOptions, Writer};
use siltlog_core::coding::Plain;
use siltlog_core::frame::{self, Head};
use siltlog_core::record::{FromLeaves, Record, Row};
use siltlog_core::scanner::{Event, Scanner, Step};

pub const IDENTITY: Identity = Identity { device: b"bench", generation: 1 };

/// The same cases on every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` ask for others.
pub fn seeded(cases: u32) -> test_runner::Config {
    let mut config = test_runner::Config { failure_persistence: None, ..Default::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = cases;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0x5117);
    }
    config
}

pub fn open(log: &[u8]) -> Reader {
    Reader::from_bytes(log.to_vec()).unwrap()
}

/// The finished log that `write` makes.
pub fn log_of(
    config: impl Into<Config<'static>>,
    write: impl FnOnce(&mut Writer<&mut Vec<u8>>),
) -> Vec<u8> {
    let (mut bytes, mut options) = (Vec::new(), WriteOptions::default());
    options.config = config.into();
    let mut log = Writer::new(&mut bytes, options).unwrap();
    write(&mut log);
    log.finish().unwrap();
    bytes
}

/// Adds a stream with these rows.
pub fn add<T: Record + Row<T>>(
    log: &mut Writer<&mut Vec<u8>>,
    name: &str,
    rows: impl IntoIterator<Item = T>,
) {
    let stream = log.stream::<T>(name).unwrap();
    rows.into_iter().for_each(|row| log.push(stream, &row).unwrap());
}

/// Each row of a scan, with its values as Arrow shows them.
pub fn shown(scan: Scan) -> Vec<String> {
    let options = FormatOptions::default().with_null("null");
    let mut rows = Vec::new();
    for batch in scan.batches().unwrap().map(Result::unwrap) {
        // Arrow can show a zone by its name only with a database of them.
        let plain = |column: &ArrayRef| {
            column
                .as_primitive_opt::<TimestampNanosecondType>()
                .map_or(column.clone(), |dates| Arc::new(dates.clone().with_timezone_utc()))
        };
        let columns: Vec<_> = batch.columns().iter().map(plain).collect();
        let formatters: Vec<_> = columns
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
            .collect();
        rows.extend((0..batch.num_rows()).map(|row| {
            formatters
                .iter()
                .map(|column| column.value(row).to_string())
                .collect::<Vec<_>>()
                .join(" ")
        }));
    }
    rows
}

pub fn read_rows<T: Record + Row<T> + for<'a> FromLeaves<'a>>(log: &[u8], stream: &str) -> Vec<T> {
    open(log).scan(stream).unwrap().rows().unwrap().collect::<Result<_, _>>().unwrap()
}

/// A frame of a log, with its body unescaped.
#[derive(Clone)]
pub struct Found {
    pub bytes: std::ops::Range<usize>,
    pub head: Head,
    pub body: Vec<u8>,
}

pub fn frames(log: &[u8]) -> Vec<Found> {
    let (mut scanner, mut found) = (Scanner::new(), Vec::new());
    while let Step::Event(event) =
        scanner.next(Plain, &log[scanner.offset() as usize..], true).unwrap()
    {
        if let Event::Frame { offset, frame, .. } = event {
            let body = frame.body(&mut vec![0; frame.scratch_len()]).unwrap().to_vec();
            found.push(Found {
                bytes: offset as usize..offset as usize + frame.len,
                head: frame.head,
                body,
            });
        }
    }
    found
}

/// The log of [`IDENTITY`] that has these frames, with checksums to match.
pub fn rebuild(frames: &[Found]) -> Vec<u8> {
    let encode = |Found { head, body, .. }: &Found| {
        let key = IDENTITY.key().for_kind(head.kind);
        let mut bytes = vec![0; frame::max_encoded_len(body.len())];
        let len = frame::encode(Plain, key, *head, body, &mut bytes).unwrap();
        bytes[..len].to_vec()
    };
    frames.iter().flat_map(encode).collect()
}

/// A row that does not compress.
#[derive(siltlog_core::Record, Clone, Debug, PartialEq)]
pub struct Noisy {
    pub n: u32,
    pub noise: u32,
}

pub fn noisy(n: u32) -> Noisy {
    Noisy { n, noise: fastrand::Rng::with_seed(n.into()).u32(..) }
}

/// The numbers of the rows of the stream `s`, which must be [`noisy`] ones and consecutive.
pub fn span(log: &[u8]) -> std::ops::Range<u32> {
    let rows = read_rows::<Noisy>(log, "s");
    let span = rows[0].n..rows[0].n + rows.len() as u32;
    assert_eq!(rows, span.clone().map(noisy).collect::<Vec<_>>());
    span
}
