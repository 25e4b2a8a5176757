//! Splits: any ranges that cover some files give each row once.

use std::io::Read;

use fastrand::Rng;
use proptest::prelude::*;
use siltlog::{Blob, Config, Error, OpenOptions, Reader, Split};
use siltlog_core::Record;

use crate::support::awkward::{LOGS, ROWS, numbers};
use crate::support::{IDENTITY, add, log_of, open, seeded, shown};

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn random_ranges_give_each_row_once(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let bytes = &LOGS[rng.usize(..LOGS.len())];
        let (scan, len) = (open(bytes).scan("s").unwrap(), bytes.len() as u64);
        // Some cuts fall at markers, be they of frames or of the logs within values.
        let markers: Vec<_> = (0..len - 1).filter(|&at| bytes[at as usize] == 0x1e && bytes[at as usize + 1] & !1 == 0xc0).collect();
        let mut cuts: Vec<_> = (0..rng.usize(..30)).map(|_| if rng.bool() { rng.u64(..len) } else { markers[rng.usize(..markers.len())] + rng.u64(..2) }).chain([0, len]).collect();
        cuts.sort_unstable();
        let found: Vec<_> = cuts.windows(2).flat_map(|range| numbers(scan.clone().byte_range(range[0]..range[1]))).collect();
        prop_assert!(found == Vec::from_iter(0..ROWS));
    }
}

fn travel(split: &Split) -> siltlog::Scan {
    Split::from_bytes(&split.to_bytes().unwrap()).unwrap().scan().unwrap()
}

#[test]
fn splits_travel_with_their_schemas_anchors_and_row_numbers() {
    #[derive(Record)]
    struct Anchor {
        #[silt(time = "ms")]
        t: i64,
        #[silt(utc = "s")]
        utc: u32,
    }
    #[derive(Record)]
    struct Later {
        n: u64,
        #[silt(time = "ms")]
        t: i64,
    }
    let folder = tempfile::tempdir().unwrap();
    // The second is a copy of some of the first.
    for (name, bytes) in [("a", &LOGS[5][..]), ("b", &LOGS[5][..300_000]), ("c", &LOGS[9])] {
        std::fs::write(folder.path().join(name).with_extension("silt"), bytes).unwrap();
    }
    for generation in 2..30 {
        let bytes = log_of(siltlog::Identity { generation, ..IDENTITY }, |log| {
            add(log, "s", (0..5).map(|n| Later { n, t: 1000 * n as i64 }));
            add(log, "anchors", [Anchor { t: 0, utc: generation }]);
        });
        std::fs::write(folder.path().join(format!("d{generation:02}.silt")), bytes).unwrap();
    }
    let log = Reader::open_all([folder.path()], OpenOptions::default()).unwrap();
    let columns = ["n", "narrow", "_utc", "_boot", "_row", "_file", "_generation"];
    let whole = shown(log.scan("s").unwrap().columns(columns));
    assert!(
        whole.len() == 2 * ROWS as usize + 28 * 5
            && whole.last().unwrap().contains("1970-01-01T00:00:33")
    );
    for (len, count) in [(70_001, 8..40), (u64::MAX, 1..2)] {
        let splits = log.scan("s").unwrap().splits(len).unwrap();
        assert!(
            count.contains(&splits.len())
                && splits
                    .iter()
                    .flat_map(|split| shown(travel(split).columns(columns)))
                    .eq(whole.iter().cloned())
        );
        assert!(splits[0].to_bytes().unwrap().len() < if len < u64::MAX { 1000 } else { 10_000 });
    }
    assert!(
        matches!(Split::from_bytes(b"not a split"), Err(Error::BadSplit))
            && matches!(open(&LOGS[0]).scan("s").unwrap().splits(1000), Err(Error::InMemory))
    );
}

#[test]
fn a_blob_that_spans_splits_belongs_to_the_one_that_has_its_row() {
    #[derive(Record)]
    struct File {
        content: Blob,
    }
    let (mut config, content) =
        (Config::new(IDENTITY), |n: usize| &LOGS[n % 3][..[400_000, 0, 17, 90_000][n % 4]]);
    config.block_len = 20;
    let bytes = log_of(config, |log| {
        let stream = log.stream::<File>("s").unwrap();
        for n in 0..12 {
            let content = log.write_blob(stream, "content", content(n)).unwrap();
            log.push(stream, &File { content }).unwrap();
        }
    });
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, bytes).unwrap();
    let (splits, mut found) =
        (Reader::open(&path).unwrap().scan("s").unwrap().splits(30_000).unwrap(), Vec::new());
    for mut rows in splits.iter().map(|split| travel(split).rows::<File>().unwrap()) {
        while let Some(row) = rows.next() {
            found.push(Vec::new());
            rows.blob(row.unwrap().content)
                .unwrap()
                .read_to_end(found.last_mut().unwrap())
                .unwrap();
        }
    }
    assert!(splits.len() > 2 && found.iter().eq((0..12).map(content)));
}
