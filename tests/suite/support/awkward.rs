//! A table of all that misleads statistics, in the logs of every kind of writer.

use std::sync::LazyLock;

use fastrand::Rng;
use siltlog::{Config, Index, Scan, WriteOptions, Writer};
use siltlog_core::Record;

use super::{IDENTITY, add, log_of, noisy};

pub const ROWS: u32 = 30_000;

#[derive(Record, Clone, Debug)]
pub struct Awkward {
    pub n: u32,
    /// It steps back now and then.
    #[silt(time = "ms")]
    pub t: i64,
    pub float: Option<f32>,
    pub double: f64,
    pub unsigned: u64,
    pub narrow: Option<i8>,
    pub name: Option<String>,
    pub pair: Option<(bool, [u16; 2])>,
    #[silt(compress = false)]
    pub raw: Vec<u8>,
}

/// Each column keeps to a mood for a while, so that blocks differ.
pub static TABLE: LazyLock<Vec<Awkward>> = LazyLock::new(|| {
    let (mut rng, inner, mut t) =
        (Rng::with_seed(6), log_of(IDENTITY, |log| add(log, "s", (0..20).map(noisy))), -5000);
    let row = |n: u32| {
        let mood = |column: u32| Rng::with_seed(u64::from(n / 1500 * 16 + column)).usize(..6);
        t += if rng.u32(..4000) == 0 { -rng.i64(..3000).rem_euclid(3000) } else { rng.i64(0..3) };
        let mut float = |column| {
            [f64::NAN, -0.0, 0.0, f64::INFINITY, f64::from(n / 100) - 150.5, -f64::NAN]
                [if rng.u8(..) == 0 { rng.usize(..6) } else { mood(column) }]
        };
        let (float, double) = ((mood(0) > 0).then_some(float(1) as f32), float(2));
        Awkward {
            n,
            t,
            float,
            double,
            unsigned: [0, 1 << 31, (1 << 63) - 500, u64::MAX - 1000, 1 << 53, 7000][mood(3)]
                + rng.u64(..=1000),
            narrow: (mood(4) > rng.usize(..3))
                .then(|| [-128, -20, 0, 40, 120, -3][mood(5)] + rng.i8(0..8)),
            name: (mood(6) > 0).then(|| {
                format!(
                    "{}{}",
                    ["", "a", "sensor-no-", "é", "z\0", "m"][mood(7)],
                    "x".repeat(rng.usize(..3))
                )
            }),
            pair: (mood(8) > 1).then(|| (mood(9) > 2, [n as u16, rng.u16(..)])),
            raw: if n % 997 == 5 { inner.clone() } else { rng.u128(..).to_le_bytes().into() },
        }
    };
    (0..ROWS).map(row).collect()
});

fn desktop(index: Index) -> Vec<u8> {
    let mut config = Config::new(IDENTITY);
    (config.block_len, config.page_len) = (16_000, 2000);
    log_of(config, |log| {
        let (stream, other) = (log.stream::<Awkward>("s").unwrap(), log.stream("other").unwrap());
        log.index(stream, index).unwrap();
        for row in TABLE.iter() {
            log.push(stream, row).unwrap();
            log.push::<super::Noisy, _>(other, &noisy(row.n % 50)).unwrap();
        }
    })
}

/// Three boots, each cut short after its last commit.
fn device(index: Option<Index>) -> Vec<u8> {
    let (mut bytes, mut buffer, mut config) = (Vec::new(), [0; 8192], Config::new(IDENTITY));
    for rows in TABLE.chunks(14_000) {
        let mut log = siltlog_core::Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<Awkward>("s").unwrap();
        index.into_iter().for_each(|index| log.index(stream, index).unwrap());
        rows.iter().for_each(|row| log.write(stream, row, &mut bytes).unwrap());
        log.commit(&mut bytes).unwrap();
        (config.boot, config.position) =
            (config.boot + 1, super::frames(&bytes).last().unwrap().head.position + 1);
        bytes.extend([0x1e, 0xc0, 40, 3]);
    }
    bytes
}

pub static LOGS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let (mut plain, mut compacted, mut options) = (Vec::new(), Vec::new(), WriteOptions::default());
    options.indexed = false;
    let mut log = Writer::new(&mut plain, options).unwrap();
    add(&mut log, "s", TABLE.iter().cloned());
    log.finish().unwrap();
    super::open(&device(None)).compact(&Default::default(), &mut compacted).unwrap();
    let desktops =
        [Index::Keys("t"), Index::Bloom("unsigned"), Index::Bloom("float"), Index::Bloom("name")]
            .map(desktop);
    let devices = [
        None,
        Some(Index::Keys("t")),
        Some(Index::Keys("double")),
        Some(Index::Bloom("narrow")),
        Some(Index::Bloom("raw")),
    ]
    .map(device);
    desktops.into_iter().chain(devices).chain([plain, compacted]).collect()
});

/// The field `n` of each row of a scan.
pub fn numbers(scan: Scan) -> Vec<u32> {
    use arrow_array::cast::AsArray;
    let batches = scan.columns(["n"]).batches().unwrap();
    batches
        .flat_map(|batch| {
            batch
                .unwrap()
                .column(0)
                .as_primitive::<arrow_array::types::UInt32Type>()
                .values()
                .to_vec()
        })
        .collect()
}
