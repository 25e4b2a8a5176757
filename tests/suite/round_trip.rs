//! Random schemas and values, through buffers from the least to the large.

use fastrand::Rng;
use proptest::prelude::*;
use siltlog::{Config, WriteOptions, Writer};
use siltlog_core::WriteError;
use siltlog_core::coding::Plain;
use siltlog_core::coding::numeric::Planner;
use siltlog_core::schema::Schema;
use siltlog_core::writer::least_buffer;

use crate::support::model::{self, Datum, Typed};
use crate::support::{IDENTITY, open, seeded};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn read(log: &[u8], stream: &str, batch_rows: usize) -> Vec<Datum> {
    let batches = open(log).scan(stream).unwrap().batch_rows(batch_rows).batches().unwrap();
    batches.flat_map(|batch| Datum::rows(&batch.unwrap())).collect()
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn streams_share_a_buffer(seed: u64, streams in 1..=3usize, slack in prop_oneof![Just(0usize), 0..300usize, 0..9000usize, Just(200_000usize)]) {
        let mut rng = Rng::with_seed(seed);
        let trees: Vec<_> = (0..streams).map(|_| model::schema(&mut rng)).collect();
        let count = [3, 40, 600][rng.usize(..3)];
        let rows: Vec<_> = trees.iter().map(|tree| model::values(&mut rng, tree, count)).collect();
        let bytes: Vec<_> = trees.iter().map(|tree| tree.encode().unwrap()).collect();
        let schemas: Vec<_> = bytes.iter().map(|bytes| Schema::parse(bytes).unwrap()).collect();
        let extra = trees.iter().zip(&rows).flat_map(|(tree, rows)| rows.iter().map(|row| row.extra(tree))).max().unwrap();

        let (skew, mut out) = (rng.usize(..4), Vec::new());
        let mut buffer = vec![0xa5; skew + least_buffer(&schemas, extra) + slack];
        let mut config = Config::new(IDENTITY);
        (config.block_len, config.alignment) = ([100, 3000, 1 << 20][rng.usize(..3)], [1, 1, 32][rng.usize(..3)]);
        let mut log = siltlog_core::Writer::new(&mut buffer[skew..], config).unwrap();
        let (mut handles, mut next) = (vec![None; streams], vec![0; streams]);
        // Streams are added when first used, and the medium stalls for long stretches.
        let (drains, commits) = ([1.0, 0.1, 0.0][rng.usize(..3)], [0.0, 0.01, 0.7][rng.usize(..3)]);
        while next.iter().any(|&next| next < count) {
            let index = rng.usize(..streams);
            let stream = match handles[index].map_or_else(|| log.dynamic_stream(NAMES[handles.iter().flatten().count()], schemas[index]).map(|stream| (stream, handles.iter().flatten().count())), Ok) {
                Ok(handle) => handles[index].insert(handle).0,
                Err(error) => {
                    prop_assert_eq!(error, WriteError::Full);
                    log.drain(&mut out).unwrap();
                    continue;
                }
            };
            let Some(row) = rows[index].get(next[index]) else { continue };
            if let Err(error) = log.push(stream, &Typed(&trees[index], row)) {
                prop_assert_eq!(error, WriteError::Full);
                log.drain(&mut out).unwrap();
                prop_assert_eq!(log.push(stream, &Typed(&trees[index], row)), Ok(()));
            }
            next[index] += 1;
            if rng.f64() < commits {
                log.commit(&mut out).unwrap();
                prop_assert_eq!(out.len() % config.alignment, 0);
            } else if rng.f64() < drains {
                log.drain(&mut out).unwrap();
            }
        }
        log.finish(&mut out).unwrap();

        for ((handle, tree), rows) in handles.iter().zip(&trees).zip(&rows) {
            let name = NAMES[handle.unwrap().1];
            prop_assert_eq!(open(&out).stream(name).unwrap().schema().unwrap(), tree.clone());
            prop_assert!(read(&out, name, rng.usize(1..200)) == *rows, "{} differs", tree);
        }
    }

    #[test]
    fn arrow_batches_go_back_in(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let tree = model::schema(&mut rng);
        let rows = model::values(&mut rng, &tree, 300);
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let mut options = WriteOptions::default();
        options.config.page_len = [1, 40, 700, 1 << 16][rng.usize(..4)];
        let mut log = Writer::new(&mut first, options).unwrap();
        let stream = log.dynamic_stream("a", &tree).unwrap();
        rows.iter().for_each(|row| log.push(stream, &Typed(&tree, row)).unwrap());
        log.finish().unwrap();

        let batches = open(&first).scan("a").unwrap().batches().unwrap();
        // In a small buffer, a batch is cut by the ends of blocks.
        options.buffer_len = [24 << 20, 1 << 20, 300_000][rng.usize(..3)];
        options.config.block_len = [100, 2000, 1 << 18][rng.usize(..3)];
        let mut log = Writer::new(&mut second, options).unwrap();
        let stream = log.arrow_stream("a", &batches.schema()).unwrap();
        for batch in batches.map(Result::unwrap) {
            let half = batch.num_rows() / 2;
            log.push_batch(stream, &batch.slice(0, half)).unwrap();
            log.push_batch(stream, &batch.slice(half, batch.num_rows() - half)).unwrap();
        }
        log.finish().unwrap();
        prop_assert_eq!(open(&second).streams()[0].schema().unwrap(), tree.clone());
        prop_assert!(read(&second, "a", 1000) == rows, "{} differs", tree);
    }

    #[test]
    fn a_heap_does_not_change_the_bytes(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let tree = model::schema(&mut rng);
        let (rows, bytes) = (model::values(&mut rng, &tree, 200), tree.encode().unwrap());
        let schema = Schema::parse(&bytes).unwrap();
        let len = least_buffer(&[schema], rows.iter().map(|row| row.extra(&tree)).max().unwrap()) + 3000;
        macro_rules! written {
            ($log:expr) => {{
                let (mut log, mut out) = ($log.unwrap(), Vec::new());
                let stream = log.dynamic_stream("a", schema).unwrap();
                rows.iter().for_each(|row| log.write(stream, &Typed(&tree, row), &mut out).unwrap());
                log.finish(&mut out).unwrap();
                out
            }};
        }
        let mut buffer = vec![0; len + 1];
        let lent = written!(siltlog_core::Writer::new(&mut buffer[1..], IDENTITY));
        prop_assert!(lent == written!(siltlog_core::Writer::owned(len, Plain, Planner::Quick, IDENTITY)));
    }
}

/// A last group of one reference is often stored plain, which shows the width of references.
#[test]
fn large_dictionaries_in_blocks_of_every_length() {
    #[derive(siltlog::Record, Debug, PartialEq)]
    struct Word {
        text: String,
    }
    let (mut rng, mut bytes, mut rows) = (Rng::with_seed(3), Vec::new(), Vec::new());
    let mut log = Writer::new(&mut bytes, WriteOptions::default()).unwrap();
    let stream = log.stream::<Word>("a").unwrap();
    for len in (1000..1032).chain([1025; 30]) {
        for _ in 0..len {
            rows.push(Word { text: rng.u16(..500).to_string() });
            log.push(stream, rows.last().unwrap()).unwrap();
        }
        log.commit().unwrap();
    }
    log.finish().unwrap();
    assert!(crate::support::read_rows::<Word>(&bytes, "a") == rows);
}

#[test]
fn a_batch_is_held_to_the_names_of_its_stream_and_follows_its_nullability() {
    use arrow_array::{ArrayRef, Int32Array, RecordBatch, StructArray};
    use std::sync::Arc;

    let column = |value: Option<i32>| Arc::new(Int32Array::from(vec![value])) as ArrayRef;
    let batch = |columns: [(&str, ArrayRef, bool); 2]| {
        RecordBatch::try_from_iter_with_nullable(columns).unwrap()
    };
    let inner = Arc::new(StructArray::from(batch([
        ("x", column(Some(1)), true),
        ("y", column(None), true),
    ]))) as ArrayRef;
    let log = crate::support::log_of(IDENTITY, |log| {
        let stream = log
            .arrow_stream(
                "s",
                &batch([("a", inner.clone(), true), ("b", column(Some(0)), false)]).schema(),
            )
            .unwrap();
        log.push_batch(stream, &batch([("a", inner.clone(), false), ("b", column(Some(2)), true)]))
            .unwrap();
        for misfit in
            [("c", column(Some(2)), false), ("b", column(None), true), ("b", inner.clone(), false)]
        {
            let pushed = log.push_batch(stream, &batch([("a", inner.clone(), true), misfit]));
            assert!(matches!(pushed, Err(siltlog::Error::BatchMismatch(_))));
        }
    });
    assert_eq!(crate::support::shown(open(&log).scan("s").unwrap()), ["{x: 1, y: null} 2"]);
}
