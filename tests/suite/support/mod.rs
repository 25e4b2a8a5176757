//! What several tests need.

pub mod model;
pub mod signals;

use proptest::test_runner::{Config, RngSeed};
use siltlog::{Identity, Reader};
use siltlog_core::coding::Plain;
use siltlog_core::frame::{self, Head, Key, Kind};
use siltlog_core::record::{FromLeaves, Record, Row};
use siltlog_core::scanner::{Event, Scanner, Step};

pub const IDENTITY: Identity = Identity { device: b"bench", generation: 1 };

/// The same cases on every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` ask for others.
pub fn seeded(cases: u32) -> Config {
    let mut config = Config { failure_persistence: None, ..Config::default() };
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
        let key = if head.kind == Kind::HEADER { Key::HEADER } else { IDENTITY.key() };
        let mut bytes = vec![0; frame::max_encoded_len(body.len())];
        let len = frame::encode(Plain, key, *head, body, &mut bytes).unwrap();
        bytes[..len].to_vec()
    };
    frames.iter().flat_map(encode).collect()
}
