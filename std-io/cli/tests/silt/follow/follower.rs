//! The library's follower, given bytes as a wire would.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use siltlog::core::frame::Kind;
use siltlog::core::scanner::Gap;
use siltlog::{
    Arrival, Awaited, BOOT, Blob, Config, DEVICE, Error, Follower, ROW, Reader, Record, Scan,
};

use super::{Tick, config, starts, ticks, writer};

#[derive(Record)]
struct Mixed {
    #[silt(time = "ms")]
    t: u32,
    noise: Option<u64>,
    words: Vec<String>,
    raw: Vec<u8>,
}

#[derive(Record)]
struct Shot {
    image: Option<Blob>,
}

/// Two boots of three streams, with row frames, blocks, pages, blobs that rows share, and padding.
fn random_log(random: &mut fastrand::Rng) -> Vec<u8> {
    let (mut bytes, mut config) = (Vec::new(), config("probe", 1));
    (config.page_len, config.repeat_len) = (random.usize(64..400), Some(random.u32(500..4000)));
    config.alignment = 1 << random.u8(..6);
    for boot in 0..2 {
        (config.boot, config.position) = (boot, starts(&bytes).len() as u64);
        let mut log = writer(&mut bytes, config);
        let (ticks, mixed) =
            (log.stream::<Tick>("ticks").unwrap(), log.stream::<Mixed>("mixed").unwrap());
        let (shots, mut image) = (log.stream::<Shot>("shots").unwrap(), None);
        for t in 0..random.u32(20..50) {
            match random.u8(..7) {
                0 | 1 => log.commit().unwrap(),
                2 => log.push(ticks, &Tick { n: t }).unwrap(),
                3 => log.push(shots, &Shot { image }).unwrap(),
                4 => {
                    let content: Vec<_> = (0..random.usize(..900)).map(|_| random.u8(..)).collect();
                    image = Some(log.write_blob(shots, "image", &content[..]).unwrap());
                }
                _ => (0..random.u8(1..60)).for_each(|_| {
                    let row = Mixed {
                        t,
                        noise: random.bool().then(|| random.u64(..)),
                        words: (0..random.u8(..3)).map(|_| random.u8(..9).to_string()).collect(),
                        raw: [0x1e, 0xc0, 0x1e, 0xc1, random.u8(..)][random.usize(..5)..].into(),
                    };
                    log.push(mixed, &row).unwrap();
                }),
            }
        }
        log.finish().unwrap();
    }
    bytes
}

fn arrivals(follower: &mut Follower, bytes: &[u8]) -> Vec<Arrival> {
    follower.push(bytes);
    std::iter::from_fn(|| follower.poll().unwrap()).collect()
}

/// All that comes of some bytes, in pieces of the lengths that `len` gives.
fn follow(
    mut follower: Follower,
    mut bytes: &[u8],
    mut len: impl FnMut() -> usize,
) -> Vec<Arrival> {
    let mut all = Vec::new();
    while let Some(piece) = bytes.split_off(..len().min(bytes.len()).max(1)) {
        all.extend(arrivals(&mut follower, piece));
    }
    follower.end();
    all.extend(arrivals(&mut follower, &[]));
    all
}

/// The rows of each stream that has any, with their keys.
fn tables<'a>(
    scans: impl Iterator<Item = (&'a str, Scan)>,
) -> BTreeMap<&'a str, Vec<arrow_array::ArrayRef>> {
    let mut all = BTreeMap::<_, Vec<RecordBatch>>::new();
    for (stream, scan) in scans {
        for batch in scan.with_column(BOOT).with_column(ROW).skip_damaged().batches().unwrap() {
            all.entry(stream).or_default().push(batch.unwrap());
        }
    }
    let joined =
        |batches: Vec<RecordBatch>| concat_batches(batches[0].schema_ref(), &batches).unwrap();
    all.into_iter().map(|(stream, batches)| (stream, joined(batches).columns().into())).collect()
}

fn scans(arrivals: &[Arrival]) -> impl Iterator<Item = (&str, Scan)> {
    arrivals.iter().filter_map(|arrival| match arrival {
        Arrival::Rows(excerpt) => Some((excerpt.stream(), excerpt.scan().unwrap())),
        _ => None,
    })
}

fn numbers(arrivals: &[Arrival]) -> Vec<u32> {
    scans(arrivals)
        .flat_map(|(_, scan)| scan.rows::<Tick>().unwrap())
        .map(|row| row.unwrap().n)
        .collect()
}

fn missing_frames(arrivals: &[Arrival]) -> u64 {
    let of = |arrival: &Arrival| match arrival {
        Arrival::Incident(siltlog::Incident { gap: Gap::Damaged { frames }, .. }) => *frames,
        _ => 0,
    };
    arrivals.iter().map(of).sum()
}

fn orphans(arrivals: &[Arrival]) -> u64 {
    arrivals
        .iter()
        .map(|arrival| if let Arrival::Orphaned(rows) = arrival { *rows } else { 0 })
        .sum()
}

#[test]
fn any_way_of_cutting_a_log_gives_the_rows_of_the_reader() {
    let mut has_pages = false;
    for seed in 0..48 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = random_log(&mut random);
        has_pages |= starts(&bytes)
            .iter()
            .any(|&at| bytes[at + 2] < 0x80 && bytes[at + 3] == Kind::DIRECTORY.0);
        let is_damaged = seed % 2 == 1;
        for _ in 0..if is_damaged { 6 } else { 0 } {
            let at = random.usize(..bytes.len() - 40);
            let noise: Vec<_> = (0..random.u8(..4)).map(|_| random.u8(..)).collect();
            bytes.splice(at..at + random.usize(..40), noise);
        }
        let log = Reader::from_bytes(bytes.clone()).unwrap();
        let expected =
            tables(log.streams().iter().map(|own| (&*own.name, log.scan(&own.name).unwrap())));
        assert!(!expected.is_empty(), "seed {seed}");
        for follower in [Follower::new(), Follower::of_file()] {
            let most = 1 << random.u8(..16);
            let found = follow(follower, &bytes, || random.usize(1..=most));
            assert!(tables(scans(&found)) == expected, "seed {seed}, pieces of up to {most}");
            assert!(is_damaged || missing_frames(&found) + orphans(&found) == 0, "seed {seed}");
        }
    }
    assert!(has_pages);
}

#[test]
fn a_row_comes_with_the_last_byte_of_its_frame_even_after_a_corrupt_length() {
    let (log, mut follower) = (ticks(config("probe", 1), 0..4), Follower::new());
    let at = starts(&log);
    assert_eq!(numbers(&arrivals(&mut follower, &log[..at[6] - 1])), [0]);
    assert_eq!(numbers(&arrivals(&mut follower, &log[at[6] - 1..at[6]])), [1]);

    assert!(arrivals(&mut follower, &[0x1e, 0xc0, 0xff, 0xff, 0x3f, 4]).is_empty());
    let found: Vec<_> =
        log[at[7]..at[8]].chunks(1).flat_map(|byte| arrivals(&mut follower, byte)).collect();
    assert_eq!((numbers(&found), missing_frames(&found)), (vec![3], 1));
    assert!(found.iter().any(|own| matches!(own, Arrival::Missing(rows) if rows.rows == (2..3))));
}

fn repeating() -> Config<'static> {
    let mut config = config("probe", 1);
    config.repeat_len = Some(400);
    config
}

#[test]
fn joining_at_any_byte_gives_every_whole_frame_once_the_schema_repeats() {
    let log = ticks(repeating(), 0..100);
    let at = starts(&log);
    for start in at[5]..=at[8] {
        let mut follower = Follower::new();
        assert_eq!(follower.awaited(), Some(Awaited::Log { skipped: 0 }));
        let mut found = arrivals(&mut follower, &log[start..at[12]]);
        assert_eq!((numbers(&found), follower.awaited()), (vec![], Some(Awaited::Schema)));
        found.extend(arrivals(&mut follower, &log[at[12]..]));
        let first = at.partition_point(|&own| own < start) as u32 - 4;
        assert_eq!(numbers(&found), Vec::from_iter(first..100));
        assert_eq!((missing_frames(&found), follower.awaited()), (0, None));
        let (_, scan) = scans(&found).next().unwrap();
        assert_eq!(
            scan.columns([DEVICE]).batches().unwrap().next().unwrap().unwrap()[DEVICE].null_count(),
            0
        );
    }
}

#[test]
fn what_waits_is_bounded_and_what_is_given_up_is_counted() {
    let log = ticks(repeating(), 0..100);
    let at = starts(&log);
    let found = follow(Follower::new().with_limit(1000), &log[at[5]..], || 9);
    let dropped = orphans(&found) as u32;
    assert!(dropped > 0 && numbers(&found) == Vec::from_iter(1 + dropped..100));
    assert_eq!(orphans(&follow(Follower::new(), &log[at[5]..at[9]], || 9)), 4);

    let mut bytes = Vec::new();
    let mut log = writer(&mut bytes, config("camera", 1));
    let shots = log.stream::<Shot>("shots").unwrap();
    for len in [10_000, 10_000, 20_000, 10_000] {
        let image = Some(log.write_blob(shots, "image", &vec![7; len][..]).unwrap());
        log.push(shots, &Shot { image }).unwrap();
        log.commit().unwrap();
    }
    log.finish().unwrap();
    let found = follow(Follower::new().with_limit(1000), &bytes, || 999);
    let is_whole =
        scans(&found).map(|(_, scan)| scan.batches().unwrap().all(|batch| batch.is_ok()));
    assert_eq!(Vec::from_iter(is_whole), [true, true, false, true]);
}

#[test]
fn a_wire_goes_on_with_whichever_log_comes_next() {
    let mut rebooted = config("probe", 5);
    rebooted.boot = 1;
    let first = ticks(config("probe", 5), 0..30);
    let unfinished = &first[..first.len() - 3];
    for next in
        [config("probe", 5), rebooted, config("probe", 6), config("probe", 2), config("other", 1)]
    {
        let next = ticks(next, 30..70);
        // The start of the next log may be lost with the reset.
        for (lost, len) in [(0, 1), (0, 9999), (starts(&next)[2], 1), (starts(&next)[2], 9999)] {
            let bytes = [unfinished, b"boot loader 1.2\r\n", &next[lost..]].concat();
            let found = follow(Follower::new(), &bytes, || len);
            assert_eq!(numbers(&found), Vec::from_iter(0..70), "{lost} lost, in pieces of {len}");
        }
    }
}

#[test]
fn a_file_keeps_to_its_own_log() {
    let (old, new) = (ticks(config("probe", 1), 100..140), ticks(config("probe", 2), 0..2));
    let bytes = [&new, &old[starts(&old)[3]..]].concat();
    assert_eq!(numbers(&follow(Follower::of_file(), &bytes, || 50)), [0, 1]);
}

#[test]
fn bytes_without_a_frame_are_an_error_only_at_their_end() {
    let mut follower = Follower::new();
    assert!(arrivals(&mut follower, b"hello").is_empty());
    assert_eq!(follower.awaited(), Some(Awaited::Log { skipped: 5 }));
    follower.end();
    assert!(matches!(follower.poll(), Err(Error::NotALog { len: 5 })));
}
