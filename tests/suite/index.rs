//! The index: what a search costs, and what it does with a log that is cut or damaged.

use fastrand::Rng;
use siltlog::{Comparison, Error, Filter, Index, Reader};
use siltlog_core::content::{Bloom, Content};
use siltlog_core::frame::Kind;
use siltlog_core::reader::{InMemory, Rows, Source};
use siltlog_core::record::FieldType;
use siltlog_core::storage::flash::{Ring, WhenFull};
use siltlog_core::writer::Extent;
use siltlog_core::{Config, Record, WriteError, Writer};
use siltlog_tests::flash::Flash;

use crate::support::awkward::{LOGS, ROWS, numbers};
use crate::support::{IDENTITY, Noisy, frames, log_of, noisy, open};

fn device_log(rows: u32, index: Option<Index>, config: Config) -> Vec<u8> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 7800]);
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    index.into_iter().for_each(|index| log.index(stream, index).unwrap());
    (0..rows).for_each(|n| log.write(stream, &noisy(n), &mut bytes).unwrap());
    log.finish(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_row_of_a_long_log_takes_few_reads_whether_it_is_finished_or_cut() {
    let (rows, folder, mut rng) = (4_000_000, tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let (bytes, path) = (
        device_log(rows, Some(Index::Keys("n")), Config::new(IDENTITY)),
        folder.path().join("log"),
    );
    let index_len: usize = frames(&bytes)
        .iter()
        .filter(|frame| frame.head.kind == Kind::INDEX)
        .map(|frame| frame.bytes.len())
        .sum();
    assert!(index_len > 0 && index_len * 50 < bytes.len());
    for len in [bytes.len(), bytes.len() - 1, bytes.len() - 30_000, bytes.len() / 2] {
        std::fs::write(&path, &bytes[..len]).unwrap();
        let rows = Reader::open_verified(&path).unwrap().stream("s").unwrap().rows;
        for n in [0, rows - 1].into_iter().chain((0..20).map(|_| rng.u64(..rows))) {
            let log = Reader::open(&path).unwrap();
            let scan = log.scan("s").unwrap();
            let scan = if n % 2 == 0 {
                scan.row_range(n..=n)
            } else {
                scan.filter(Filter::compare("n", Comparison::Equal, n))
            };
            assert_eq!((log.stream("s").unwrap().rows, numbers(scan)), (rows, vec![n as u32]));
            assert!(
                log.traffic().reads <= 12 && log.traffic().bytes <= 256 << 10,
                "{:?}",
                log.traffic()
            );
        }
    }
}

#[test]
fn damage_under_an_index_is_reported_by_the_scan_that_meets_it() {
    let mut rng = Rng::with_seed(2);
    for whole in [&LOGS[0], &LOGS[5]] {
        assert!(open(whole).health().unchecked_bytes > whole.len() as u64 / 2);
        for round in 0..40 {
            let (mut bytes, at) = (whole.clone(), rng.usize(2000..whole.len() - 20_000));
            match round % 4 {
                0 => bytes[at..at + 9000].fill(0),
                1 => _ = bytes.drain(at..at + 3),
                _ => bytes[at] ^= 4,
            }
            let log = open(&bytes);
            let mut rows = log
                .scan("s")
                .unwrap()
                .skip_damaged()
                .rows::<crate::support::awkward::Awkward>()
                .unwrap();
            let found: Vec<_> = rows.by_ref().map(|row| row.unwrap().n).collect();
            let reported: u64 = rows
                .skipped()
                .iter()
                .chain(&log.health().missing_rows)
                .filter(|rows| rows.stream == "s")
                .map(|rows| rows.rows.end - rows.rows.start)
                .sum();
            let lost = u64::from(ROWS) - found.len() as u64;
            assert!(
                found.is_sorted_by(|a, b| a < b)
                    && lost < 4000
                    && (reported == lost || log.health().is_damaged()),
                "byte {at}: {lost} lost, {reported} reported"
            );
            let strict = log
                .scan("s")
                .unwrap()
                .batches()
                .and_then(|batches| batches.collect::<Result<Vec<_>, _>>());
            assert!(lost == 0 || matches!(strict, Err(Error::Damaged(_))), "byte {at}");
        }
    }
}

#[test]
fn each_file_of_a_card_has_an_index_of_its_own() {
    let mut config = Config::new(IDENTITY);
    config.extent = Extent::Files { len: 400_000, used: 0, begun: false };
    let bytes = device_log(300_000, Some(Index::Keys("n")), config);
    let files: Vec<_> = bytes.chunks(400_000).map(open).collect();
    assert!(files[..3].iter().all(|file| file.health().unchecked_bytes > 300_000));
    let log = Reader::concat(files).unwrap();
    assert!(
        log.health().unchecked_bytes > 900_000
            && numbers(log.scan("s").unwrap()) == Vec::from_iter(0..300_000)
    );
}

#[test]
fn losses_and_streams_that_come_late_are_seen_without_reading_all() {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
    let mut log = Writer::with_streams::<40>(&mut buffer, IDENTITY).unwrap();
    let first = log.stream::<Noisy>("s").unwrap();
    log.index(first, Index::Keys("n")).unwrap();
    log.split().0.count_lost(first, 7).unwrap();
    (0..80_000).for_each(|n| log.write(first, &noisy(n), &mut bytes).unwrap());
    log.commit(&mut bytes).unwrap();
    let second = log.stream::<Noisy>("late").unwrap();
    (0..80_000).for_each(|n| log.write(second, &noisy(n), &mut bytes).unwrap());
    assert_eq!(
        [log.index(second, Index::Keys("n")), log.index(first, Index::Keys("none"))],
        [Err(WriteError::BadKey); 2]
    );
    log.finish(&mut bytes).unwrap();
    let log = open(&bytes);
    assert!(
        log.health().unchecked_bytes > 550_000
            && log.health().lost_rows == 7
            && log.health().finished
    );
    ["s", "late"]
        .into_iter()
        .for_each(|name| assert!(numbers(log.scan(name).unwrap()) == Vec::from_iter(0..80_000)));
}

#[test]
fn bloom_filters_never_miss_and_give_about_one_false_hit_in_a_hundred() {
    let desktop = log_of(IDENTITY, |log| {
        let stream = log.stream::<Noisy>("s").unwrap();
        log.index(stream, Index::Bloom("n")).unwrap();
        (0..200_000).for_each(|n| log.push(stream, &noisy(n)).unwrap());
    });
    for bytes in [desktop, device_log(20_000, Some(Index::Bloom("n")), Config::new(IDENTITY))] {
        let frames = frames(&bytes);
        let blooms: Vec<_> = frames
            .iter()
            .filter_map(|frame| {
                if let Ok(Content::Bloom(bloom)) = Content::parse(frame.head.kind, &frame.body) {
                    Some(bloom)
                } else {
                    None
                }
            })
            .collect();
        let (mut tried, mut hits) = (0, 0);
        for pair in blooms.windows(2) {
            let holds = |n: &u64| Bloom::may_hold(pair[0].bits, Bloom::hash_rank(*n));
            assert!((pair[0].first_row..pair[1].first_row).all(|n| holds(&n)));
            (tried, hits) = (tried + 10_000, hits + (1_000_000..1_010_000).filter(holds).count());
        }
        println!("{hits} false hits in {tried}");
        assert!(tried >= 30_000 && (tried / 500..=tried / 80).contains(&hits), "{hits} in {tried}");
    }
}

/// Counts the bytes that are read.
struct Counting<'a, S>(S, &'a std::cell::Cell<usize>);

impl<S: Source> Source for Counting<'_, S> {
    type Error = S::Error;

    fn read(&mut self, out: &mut [u8]) -> Result<usize, S::Error> {
        self.0.read(out).inspect(|len| self.1.set(self.1.get() + len))
    }

    fn end(&self) -> u64 {
        self.0.end()
    }

    fn seek(&mut self, place: u64) -> Result<(), S::Error> {
        self.0.seek(place)
    }
}

#[test]
fn a_device_seeks_by_row_and_by_key_in_memory_and_in_a_ring_of_many_boots() {
    fn check<S: Source<Error: std::fmt::Debug>>(
        source: S,
        keys: std::ops::Range<u32>,
        rows_a_boot: u32,
        len: usize,
    ) {
        let (mut buffer, read, mut rng) = ([0; 8192], std::cell::Cell::new(0), Rng::with_seed(3));
        let mut reader =
            siltlog_core::Reader::new(Counting(source, &read), "s", Noisy::SCHEMA, &mut buffer)
                .unwrap();
        let rows = |block: &siltlog_core::content::Block| {
            Rows::<Noisy, { Noisy::COLUMNS }>::new(block)
                .unwrap()
                .map(|row| row.unwrap().n)
                .collect::<Vec<_>>()
        };
        for (round, n) in [keys.start, keys.end - 1]
            .into_iter()
            .chain((0..30).map(|_| rng.u32(keys.clone())))
            .enumerate()
        {
            read.set(0);
            if round % 2 == 0 {
                reader.seek_row(n / rows_a_boot, (n % rows_a_boot).into())
            } else {
                reader.seek(|_, block| rows(block)[0] <= n)
            }
            .unwrap();
            assert!(
                rows(&reader.next_block().unwrap().unwrap()).contains(&n) && read.get() < len / 4,
                "row {n}: {} bytes",
                read.get()
            );
        }
    }
    let bytes = device_log(1_000_000, None, Config::new(IDENTITY));
    check(InMemory::new(&bytes), 0..1_000_000, u32::MAX, bytes.len());

    let (mut flash, mut buffer) = (Flash::<4, 4096>::new(512), [0; 2048]);
    for boot in 0..=60 {
        let (mut ring, config) =
            Ring::mount(&mut flash, 0..2 << 20, WhenFull::Overwrite, IDENTITY, &mut buffer)
                .unwrap();
        if boot == 60 {
            return check(ring.source(), 150_000..600_000, 10_000, 2 << 20);
        }
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<Noisy>("s").unwrap();
        (boot * 10_000..(boot + 1) * 10_000)
            .for_each(|n| log.write(stream, &noisy(n), &mut ring).unwrap());
        log.commit(&mut ring).unwrap();
    }
}
