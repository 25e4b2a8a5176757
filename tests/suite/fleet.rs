//! Many files as one table, and compacting them.

use std::ops::Range;

use fastrand::Rng;
use proptest::prelude::*;
use siltlog::{Blob, Compaction, Config, Edit, Error, Identity, OpenOptions, Reader};
use siltlog_core::coding::numeric::NumberType;
use siltlog_core::schema::LeafType;
use siltlog_core::storage::flash::{Clocks, Journal, Layout, WhenFull};
use siltlog_core::{Record, Writer};
use siltlog_tests::flash::Flash;

use crate::support::awkward::numbers;
use crate::support::{IDENTITY, Noisy, add, log_of, model, noisy, open, seeded, shown};

const KEYS: [&str; 7] = ["n", "_device", "_generation", "_boot", "_row", "_utc", "_meta.firmware"];

fn compact(logs: &[&[u8]], options: &Compaction) -> Vec<u8> {
    let mut bytes = Vec::new();
    all(logs).compact(options, &mut bytes).unwrap();
    bytes
}

fn all(logs: &[&[u8]]) -> Reader {
    Reader::concat(logs.iter().map(|log| open(log))).unwrap()
}

/// Dumps of one journal and its ring, after so many rows each.
fn dumps(ends: &[u32]) -> Vec<Vec<u8>> {
    let (mut flash, mut buffer, mut next) = (Flash::<4, 1024>::new(12), [0; 2048], 0);
    let dump = |&end: &u32| {
        let layout =
            Layout { journal: 0..3072, ring: 3072..12_288, when_full: WhenFull::Overwrite };
        let mut log =
            Journal::mount(&mut flash, layout, IDENTITY, Clocks::RanOn, &mut buffer).unwrap();
        let stream = log.stream::<Noisy>("s").unwrap();
        (std::mem::replace(&mut next, end)..end)
            .for_each(|n| log.commit(stream, &noisy(n)).unwrap());
        log.into_flash().dump()
    };
    ends.iter().map(dump).collect()
}

#[derive(Record)]
struct Timed {
    n: u32,
    #[silt(time = "s")]
    t: u32,
    #[silt(utc = "s")]
    utc: Option<u32>,
}

/// A boot that has an anchor in its first row, and has lost some rows.
fn boot(device: &'static str, boot: u32, firmware: &'static str, rows: Range<u32>) -> Vec<u8> {
    let (mut bytes, mut buffer, metadata) = (Vec::new(), [0; 1024], [("firmware", firmware)]);
    let mut config = Config::new(Identity { device: device.as_bytes(), generation: 1 });
    (config.boot, config.metadata) = (boot, &metadata);
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Timed>("s").unwrap();
    log.split().0.count_lost(stream, 3).unwrap();
    for (t, n) in (0..).zip(rows.clone()) {
        log.write(stream, &Timed { n, t, utc: (t == 0).then_some(rows.start) }, &mut bytes)
            .unwrap();
    }
    log.finish(&mut bytes).unwrap();
    bytes
}

#[test]
fn overlapping_dumps_give_each_row_once_in_any_order_and_compact_again() {
    let dumps = dumps(&[500, 510, 1300, 2200, 2200, 3000]);
    for order in [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [3, 0, 5, 1, 2, 4]] {
        let logs = order.map(|index| &dumps[index][..]);
        let again = logs[1..].iter().fold(logs[0].to_vec(), |so_far, next| {
            compact(&[&so_far, next], &Compaction::default())
        });
        for log in [all(&logs), open(&again)] {
            let (scan, mut rows) =
                (log.scan("s").unwrap(), shown(log.scan("s").unwrap().columns(["n", "_row"])));
            rows.sort_by_key(|row| row.split(' ').next().unwrap().parse::<u32>().unwrap());
            assert!(
                rows == Vec::from_iter((0..3000).map(|n| format!("{n} {n}")))
                    && scan.count().unwrap() == 3000
                    && scan.clashes().unwrap().is_empty()
            );
        }
    }
}

#[test]
fn rows_with_one_key_and_other_content_are_both_kept_each_with_its_own_date() {
    let (first, clone) = (boot("a", 0, "1", 100..150), boot("a", 0, "1", 900..960));
    let log = all(&[&first, &clone, &clone, &first]);
    let (scan, expected) = (
        log.scan("s").unwrap(),
        [&first, &clone].map(|log| shown(open(log).scan("s").unwrap().columns(KEYS))).concat(),
    );
    assert!(
        scan.clashes().unwrap()[0]
            .to_string()
            .starts_with("rows 0..50 of stream \"s\" in boot 0 of device \"a\" differ")
    );
    assert_eq!(shown(scan.columns(KEYS)), expected);
    let compacted = compact(&[&first, &clone], &Compaction::default());
    assert_eq!(
        shown(all(&[&compacted, &clone, &first]).scan("s").unwrap().columns(KEYS)),
        expected
    );
}

#[test]
fn a_copy_makes_up_for_damage() {
    let whole = &crate::support::awkward::LOGS[5];
    let mut damaged = whole.clone();
    damaged[100_000] ^= 1;
    let mut found = numbers(all(&[&damaged, whole, whole]).scan("s").unwrap().skip_damaged());
    found.sort_unstable();
    assert!(found == Vec::from_iter(0..30_000));
}

#[test]
fn compacting_keeps_keys_metadata_dates_and_losses_in_large_blocks() {
    let logs: Vec<_> = (0..60)
        .map(|n| {
            boot(
                ["a", "b", "c"][n as usize % 3],
                n / 3,
                ["1.0", "1.1"][n as usize / 40],
                1000 * n..1000 * n + 300,
            )
        })
        .collect();
    let logs: Vec<_> = logs.iter().map(Vec::as_slice).collect();
    let once = compact(&logs[..45], &Compaction::default());
    let twice = open(&compact(&[&[&once[..]], &logs[30..]].concat(), &Compaction::default()));
    assert_eq!(
        shown(twice.scan("s").unwrap().columns(KEYS)),
        shown(all(&logs).scan("s").unwrap().columns(KEYS))
    );
    let [stream] = twice.streams() else { panic!("{:?}", twice.streams()) };
    assert_eq!((stream.blocks, stream.lost_rows, stream.versions[0].children.len()), (1, 180, 3));

    for log in [twice, all(&logs)] {
        let mut batches = log
            .scan("s")
            .unwrap()
            .filter(
                "_device == b and _meta.firmware == '1.1' and _utc >= '1970-01-01 15:00:00'"
                    .parse()
                    .unwrap(),
            )
            .batches()
            .unwrap();
        assert_eq!(
            (
                batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
                batches.effort().rows_skipped
            ),
            (600, 53 * 300)
        );
    }
}

#[test]
fn compacting_edits_columns_and_deleted_rows_stay_deleted() {
    let (early, late, mut options) =
        (boot("a", 0, "1", 0..100), boot("a", 0, "1", 0..120), Compaction::default());
    let edits = [
        Edit::Drop("utc".into()),
        Edit::Rename("t".into(), "uptime".into()),
        Edit::Add("note".into(), LeafType::Number(NumberType::U8)),
    ];
    options.edits = edits.map(|edit| ("s".into(), edit)).into();
    options
        .deletions
        .insert("s".into(), "n < 3 or n in (50, 51) or n > 96 or utc > 5".parse().unwrap());
    options.keys.insert("s".into(), "n".into());
    let edited = compact(&[&early], &options);
    assert_eq!(
        shown(open(&edited).scan("s").unwrap().with_column("_row").row_range(46..48)),
        ["49 49 49 null", "52 52 52 null"]
    );
    assert_eq!(open(&edited).stream("s").unwrap().key.as_deref(), Some("n"));

    let kept = Vec::from_iter((3..50).chain(52..97).chain(100..120));
    let again = compact(&[&edited, &late], &Compaction::default());
    assert_eq!(
        [
            numbers(open(&again).scan("s").unwrap()),
            numbers(all(&[&again, &late]).scan("s").unwrap())
        ],
        [kept.clone(), kept]
    );
    assert_eq!(shown(open(&again).scan("s").unwrap().columns(["uptime"])).last().unwrap(), "119");

    options.edits = vec![("s".into(), Edit::Drop("nothing".into()))];
    assert!(matches!(open(&early).compact(&options, Vec::new()), Err(Error::Edit(_))));
}

fn deleting(filter: &str) -> Compaction {
    let mut options = Compaction::default();
    options.deletions.insert("s".into(), filter.parse().unwrap());
    options
}

fn editing(edit: Edit) -> Compaction {
    let mut options = Compaction::default();
    options.edits.push(("s".into(), edit));
    options
}

fn keyed(logs: &[&[u8]]) -> Vec<String> {
    shown(all(logs).scan("s").unwrap().columns(KEYS))
}

#[test]
fn dates_outlive_the_row_or_the_field_of_their_anchor() {
    let log = boot("a", 0, "1", 100..105);
    for (options, first) in [(deleting("t < 2"), 2), (editing(Edit::Drop("utc".into())), 0)] {
        let again = compact(&[&compact(&[&log], &options)], &Compaction::default());
        assert_eq!(keyed(&[&again]), keyed(&[&log])[first..]);
    }
}

#[test]
fn a_longer_copy_of_a_clashing_log_shares_its_anchors() {
    let logs = [0..5, 100..103, 100..105].map(|rows| boot("a", 0, "1", rows));
    let logs = logs.each_ref().map(Vec::as_slice);
    let expected = [keyed(&logs[..1]), keyed(&logs[2..])].concat();
    assert_eq!(
        [keyed(&logs), keyed(&[&compact(&logs, &Compaction::default())])],
        [expected.clone(), expected]
    );
}

#[test]
fn deletions_compacted_again_neither_return_nor_double_other_rows() {
    let [half, whole] = [0..50, 0..100].map(|rows| boot("a", 0, "1", rows));
    for (filter, rows) in [("t < 50", 100), ("t < 60", 90), ("t >= 0", 50)] {
        let both =
            compact(&[&half, &compact(&[&whole], &deleting(filter))], &Compaction::default());
        assert_eq!([keyed(&[&both]).len(), keyed(&[&both, &whole]).len()], [rows; 2]);
    }

    #[derive(Record)]
    struct Row {
        n: u32,
        odd: bool,
    }
    let long =
        log_of(IDENTITY, |log| add(log, "s", (0..300_000).map(|n| Row { n, odd: n % 2 == 1 })));
    let again = compact(&[&compact(&[&long], &deleting("odd == true"))], &Compaction::default());
    assert_eq!(all(&[&again, &long]).scan("s").unwrap().count().unwrap(), 150_000);
}

#[test]
fn edits_can_be_repeated_and_a_renamed_field_is_still_compared() {
    let [early, late, clone] = [0..50, 0..60, 900..950].map(|rows| boot("a", 0, "1", rows));
    let rename = |new: &str| editing(Edit::Rename("n".into(), new.into()));
    let renamed = compact(&[&compact(&[&early], &editing(Edit::Drop("utc".into())))], &rename("m"));
    assert_eq!(all(&[&renamed, &clone]).scan("s").unwrap().count().unwrap(), 100);
    let again = compact(&[&renamed], &rename("k"));
    assert_eq!(
        shown(all(&[&again, &late]).scan("s").unwrap().columns(["k"])),
        Vec::from_iter((0..60).map(|n| n.to_string()))
    );

    let add = |name: &str| editing(Edit::Add(name.into(), LeafType::Number(NumberType::U8)));
    assert_eq!(
        keyed(&[&compact(&[&compact(&[&early], &add("z")), &late], &add("z"))]),
        keyed(&[&late])
    );
    let mut retype = add("n");
    retype.edits.insert(0, ("s".into(), Edit::Drop("n".into())));
    assert!(matches!(open(&early).compact(&retype, Vec::new()), Err(Error::DuplicateField(_))));
}

#[test]
fn losses_add_up_over_versions_and_logs_but_not_over_copies() {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 2048]);
    let mut log = Writer::new(&mut buffer, Config::new(IDENTITY)).unwrap();
    let (old, new) = (log.stream::<Timed>("s").unwrap(), log.stream::<Noisy>("s").unwrap());
    log.split().0.count_lost(old, 10).unwrap();
    log.split().0.count_lost(new, 20).unwrap();
    log.finish(&mut bytes).unwrap();
    let logs = [&bytes[..], &bytes, &boot("a", 0, "1", 0..5), &boot("a", 0, "2", 100..105)];
    let compacted = compact(&logs, &Compaction::default());
    for log in [all(&logs), open(&compacted), all(&[&compacted, &bytes])] {
        assert_eq!(log.health().lost_rows, 36);
    }
}

#[test]
fn a_compacted_log_with_a_changed_byte_gives_the_same_keys_or_an_error() {
    let whole =
        compact(&[&boot("a", 0, "1", 100..105), &boot("b", 1, "2", 0..5)], &deleting("t == 0"));
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        let log = open(&bytes);
        if !log.health().is_damaged() {
            assert_eq!(keyed(&[&bytes]), keyed(&[&whole]), "{at}");
        }
    }
    assert!(open(&whole[..whole.len() / 2]).health().is_damaged());
}

#[test]
fn compacting_copies_blobs() {
    #[derive(Record)]
    struct Shots {
        n: u32,
        images: Vec<Option<Blob>>,
    }
    let bytes = log_of(IDENTITY, |log| {
        let stream = log.stream::<Shots>("s").unwrap();
        for n in 0..9u32 {
            let images = (0..n % 4)
                .map(|index| {
                    (index != 1).then(|| {
                        log.write_blob(
                            stream,
                            "images",
                            &vec![n as u8; (n * index * 5000) as usize][..],
                        )
                        .unwrap()
                    })
                })
                .collect();
            log.push(stream, &Shots { n, images }).unwrap();
        }
    });
    let compacted = compact(&[&bytes, &bytes], &Compaction::default());
    assert!(
        shown(all(&[&compacted, &bytes]).scan("s").unwrap())
            == shown(open(&bytes).scan("s").unwrap())
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn compacting_any_copies_and_deletions_changes_no_row_that_is_read(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let mut logs = Vec::from_iter((0..4).map(|_| boot("a", 0, "1", 0..rng.u32(1..40))));
        for _ in 0..6 {
            let inputs = Vec::from_iter((0..rng.usize(1..4)).map(|_| &logs[rng.usize(..logs.len())][..]));
            let (mut expected, gone) = (keyed(&inputs), rng.u32(..40)..rng.u32(..60));
            expected.retain(|row| !gone.contains(&row.split(' ').next().unwrap().parse().unwrap()));
            let compacted = compact(&inputs, &deleting(&format!("n >= {} and n < {}", gone.start, gone.end)));
            prop_assert_eq!([keyed(&[&compacted]), keyed(&[&compacted, &compacted])], [expected.clone(), expected]);
            logs.push(compacted);
        }
    }

    #[test]
    fn any_schema_is_compacted_unchanged(seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let tree = model::schema(&mut rng);
        let rows = model::values(&mut rng, &tree, 300);
        let bytes = log_of(IDENTITY, |log| {
            let stream = log.dynamic_stream("s", &tree).unwrap();
            rows.iter().for_each(|row| log.push(stream, &model::Typed(&tree, row)).unwrap());
        });
        let compacted = compact(&[&bytes], &Compaction::default());
        prop_assert!(shown(all(&[&compacted, &bytes]).scan("s").unwrap()) == shown(open(&bytes).scan("s").unwrap()));
    }
}

#[test]
fn folders_and_globs_are_read_in_order_and_a_bad_file_can_be_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir_all(path("b/empty")).unwrap();
    for (generation, name) in
        (0..).zip(["a.silt", "b/LOG0000.SLT", "c[1].silt", "d.bin", ".hidden.silt"])
    {
        std::fs::write(
            path(name),
            log_of(Identity { generation, ..IDENTITY }, |log| add(log, "s", [noisy(generation)])),
        )
        .unwrap();
    }
    let read = |names: &[&str], skip_bad_files| {
        Reader::open_all(
            names.iter().map(|name| path(name)),
            OpenOptions { skip_bad_files, verified: false },
        )
    };
    for (names, rows) in [
        (&[""][..], &[0, 1, 2][..]),
        (&["d.bin", "*.silt"], &[3, 0, 2]),
        (&["c[1].silt", "**/*.SLT", "b"], &[2, 1]),
    ] {
        assert_eq!(numbers(read(names, false).unwrap().scan("s").unwrap()), rows);
    }
    assert!(
        ["b/empty", "*.none"]
            .iter()
            .all(|name| matches!(read(&[name], true), Err(Error::NoFiles(_))))
    );

    std::fs::write(path("b/bad.silt"), "not a log").unwrap();
    assert!(read(&[""], false).unwrap_err().to_string().contains("bad.silt: not a siltlog file"));
    let log = read(&[""], true).unwrap();
    assert_eq!(
        (
            log.bad_files().len(),
            numbers(log.scan("s").unwrap().filter(siltlog::Filter::compare(
                "_file",
                siltlog::Comparison::Equal,
                path("a.silt").display()
            )))
        ),
        (1, vec![0])
    );
}
