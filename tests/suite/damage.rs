//! Logs that are cut, damaged, stale or hostile: right rows and a report, never a wrong row.

use fastrand::Rng;
use siltlog::{Error, Reader, RowRange};
use siltlog_core::content::ContentError;
use siltlog_core::frame::{Kind, MARKER};
use siltlog_core::scanner::Gap;
use siltlog_core::{Config, Identity, Record, Writer};

use crate::support::model::{self, Typed};
use crate::support::{Found, IDENTITY, frames, open, read_rows, rebuild};

#[derive(Record, Clone, Debug, PartialEq)]
struct Entry {
    n: u32,
    volts: Option<f32>,
    blob: Vec<u8>,
}

fn entry(n: u32) -> Entry {
    Entry {
        n,
        volts: (n % 3 != 1).then_some(n as f32 / 100.0),
        blob: [&MARKER[..], b"ok"][n as usize % 2].into(),
    }
}

/// A finished log, and the length and rows of it after each commit.
fn write(
    config: impl Into<Config<'static>>,
    rows: &[Entry],
    commit_every: usize,
) -> (Vec<u8>, Vec<(usize, usize)>) {
    let (mut buffer, mut out, mut commits) = ([0; 4096], Vec::new(), Vec::new());
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Entry>("s").unwrap();
    for (index, block) in rows.chunks(commit_every).enumerate() {
        block.iter().for_each(|row| log.write(stream, row, &mut out).unwrap());
        log.commit(&mut out).unwrap();
        commits.push((out.len(), index * commit_every + block.len()));
    }
    log.finish(&mut out).unwrap();
    (out, commits)
}

fn entries(range: std::ops::Range<u32>) -> Vec<Entry> {
    range.map(entry).collect()
}

fn sample() -> Vec<u8> {
    write(IDENTITY, &entries(0..121), 40).0
}

fn salvage(log: &Reader) -> Vec<Entry> {
    log.scan("s").map_or(Vec::new(), |scan| {
        scan.skip_damaged().rows().unwrap().map(Result::unwrap).collect()
    })
}

fn gaps(log: &Reader) -> Vec<Gap> {
    log.health().incidents.iter().map(|incident| incident.gap).collect()
}

#[test]
fn a_cut_at_any_byte_keeps_the_committed_rows() {
    let (log, commits) = write(IDENTITY, &entries(0..121), 40);
    let header = frames(&log)[0].bytes.end;
    for cut in 0..log.len() {
        let garbage: Vec<_> =
            std::iter::repeat_with(|| Rng::with_seed(cut as u64).u8(..)).take(40).collect();
        for after in [&[][..], &[0; 40], &[0xff; 40], &garbage] {
            let bytes = [&log[..cut], after].concat();
            let Ok(reader) = Reader::from_bytes(bytes.clone()) else {
                assert!(cut < header);
                continue;
            };
            let rows = salvage(&reader);
            let committed =
                commits.iter().rfind(|commit| commit.0 <= cut).map_or(0, |commit| commit.1);
            assert!(
                rows.len() >= committed && rows == entries(0..rows.len() as u32),
                "cut at {cut}"
            );
            assert!(!reader.health().is_damaged());
            let torn = bytes[frames(&bytes).last().unwrap().bytes.end..]
                .iter()
                .any(|&byte| byte != 0 && byte != 0xff);
            assert_eq!(gaps(&reader), [Gap::Torn][..usize::from(torn)]);
        }
    }
}

#[test]
fn any_flipped_bit_costs_only_its_frame_and_is_reported() {
    let log = sample();
    for (index, frame) in frames(&log).iter().enumerate() {
        let lost = match frame.head.kind {
            Kind::BLOCK => u32::from(frame.body[1])..u32::from(frame.body[1] + frame.body[2]),
            Kind::ROW => 120..121,
            _ => 0..0,
        };
        for bit in 8 * frame.bytes.start..8 * frame.bytes.end {
            let mut bytes = log.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let reader = open(&bytes);
            assert_eq!(
                salvage(&reader),
                (0..121).filter(|n| !lost.contains(n)).map(entry).collect::<Vec<_>>(),
                "bit {bit}"
            );

            let (health, place) =
                (reader.health(), frame.bytes.start as u64..frame.bytes.end as u64);
            let gap =
                if frame.head.kind == Kind::TAIL { Gap::Torn } else { Gap::Damaged { frames: 1 } };
            assert_eq!(
                health.incidents,
                [siltlog::Incident { gap, bytes: place }],
                "frame {index}"
            );
            assert_eq!(reader.scan("s").unwrap().batches().is_err(), gap != Gap::Torn);
            if frame.head.kind == Kind::BLOCK {
                assert_eq!(
                    health.missing_rows,
                    [RowRange {
                        stream: "s".into(),
                        boot: 0,
                        rows: lost.start.into()..lost.end.into()
                    }]
                );
            }
        }
    }
}

#[test]
fn a_frame_that_is_zeroed_or_dropped_is_damage_and_not_padding() {
    let mut log = sample();
    let block =
        frames(&log).into_iter().rfind(|frame| frame.head.kind == Kind::BLOCK).unwrap().bytes;
    log[block.clone()].fill(0);
    assert_eq!(gaps(&open(&log)), [Gap::Damaged { frames: 1 }]);
    log.drain(block.clone());
    let error = open(&log).scan("s").unwrap().batches().err().unwrap().to_string();
    assert!(
        error.contains(&format!("at bytes {0}..{0}", block.start))
            && error.contains("rows 80..120"),
        "{error}"
    );
}

#[test]
fn a_tear_that_a_later_boot_wrote_after_is_not_damage() {
    let (first, commits) = write(IDENTITY, &entries(0..80), 40);
    let torn = &first[..commits[1].0 - 9];
    let mut config = Config::new(IDENTITY);
    (config.boot, config.position) = (1, frames(torn).len() as u64);
    let log = [torn, &write(config, &entries(80..120), 40).0].concat();
    let reader = open(&log);
    assert_eq!((gaps(&reader), reader.health().is_damaged()), (vec![Gap::Torn], false));
    assert_eq!(salvage(&reader), [entries(0..40), entries(80..120)].concat());
}

#[test]
fn an_older_log_underneath_is_never_read() {
    for older in
        [Identity { generation: 0, ..IDENTITY }, Identity { device: b"other", generation: 9 }]
    {
        let old = write(older, &entries(1000..9000), 7).0;
        let (new, commits) = write(IDENTITY, &entries(0..121), 7);
        for (len, rows) in commits {
            let mut medium = [&new[..len], &old[len..]].concat();
            assert_eq!(read_rows::<Entry>(&medium, "s"), entries(0..rows as u32));
            assert_eq!(gaps(&open(&medium)), [Gap::Stale]);

            // Even when the only headers left are the older log's.
            for frame in frames(&new[..len]).iter().filter(|frame| frame.head.kind == Kind::HEADER)
            {
                medium[frame.bytes.clone()].fill(0xff);
            }
            assert_eq!(salvage(&open(&medium)), entries(0..rows as u32));
        }
    }
}

#[test]
fn a_device_that_starts_anew_is_read_on() {
    for next in [IDENTITY, Identity { generation: 2, ..IDENTITY }] {
        let log =
            [write(IDENTITY, &entries(0..50), 20).0, write(next, &entries(50..90), 20).0].concat();
        assert_eq!(read_rows::<Entry>(&log, "s"), entries(0..90));
        assert_eq!(open(&log).logs().len(), next.generation as usize);
    }
}

#[test]
fn a_receiver_that_joins_late_never_takes_a_value_for_a_log() {
    let rows: Vec<_> = (0..200).map(|n| Entry { n, volts: None, blob: sample() }).collect();
    let log = write(IDENTITY, &rows, 1).0;
    let starts: Vec<_> = frames(&log)
        .iter()
        .filter(|frame| frame.head.kind == Kind::ROW)
        .map(|frame| frame.bytes.start)
        .collect();
    for start in (1..1500).step_by(7) {
        assert!(
            salvage(&open(&log[start..])) == rows[starts.partition_point(|&row| row < start)..],
            "from byte {start}"
        );
    }
}

#[test]
fn a_receiver_that_loses_bytes_picks_up_again() {
    let mut config = Config::new(IDENTITY);
    config.repeat_len = Some(500);
    let (log, commits) = write(config, &entries(0..3000), 10);
    let mut rng = Rng::with_seed(2);
    for _ in 0..50 {
        // It joins late, and later drops a few bytes: all whole blocks after a repeat still arrive.
        let (start, drop) = (rng.usize(1..3000), rng.usize(5000..9000));
        let reader = open(&[&log[start..drop], &log[drop + rng.usize(1..4)..]].concat());
        let (found, first) =
            (salvage(&reader), commits.iter().find(|commit| commit.0 >= start).unwrap().1);
        assert!(
            found.len() + first >= 3000 - 20
                && found.is_sorted_by(|a, b| a.n < b.n)
                && found.iter().all(|row| *row == entry(row.n))
        );
        assert!(reader.health().is_damaged());

        // With no way back, as on a live wire, it starts at the next header.
        let mut scanner = siltlog_core::scanner::Scanner::new();
        let header = frames(&log)
            .into_iter()
            .find(|frame| frame.bytes.start >= start && frame.head.kind == Kind::HEADER)
            .unwrap();
        while scanner.key().is_none() {
            scanner
                .next(siltlog_core::coding::Plain, &log[start + scanner.offset() as usize..], false)
                .unwrap();
        }
        assert!(
            start + scanner.offset() as usize <= header.bytes.start
                && header.bytes.start < start + 800
        );
    }
}

#[test]
fn what_is_not_a_log_is_refused() {
    for bytes in [vec![], b"t,volts\n1,3.3\n".into(), MARKER.repeat(100_000)] {
        assert!(matches!(Reader::from_bytes(bytes), Err(Error::NotALog { .. })));
    }
    assert!(matches!(Reader::from_bytes(vec![0xff; 4096]), Err(Error::Blank)));
}

fn altered(index: usize, alter: impl FnOnce(&mut Found)) -> Result<Vec<Entry>, Error> {
    let mut frames = frames(&sample());
    alter(&mut frames[index]);
    Reader::from_bytes(rebuild(&frames))?.scan("s")?.rows()?.collect()
}

#[test]
fn what_a_later_version_writes_is_refused_by_name_or_skipped() {
    let message = |result: Result<_, Error>| result.unwrap_err().to_string();
    assert_eq!(
        message(altered(0, |header| header.body[0] = 2)),
        "at byte 0: the log is in format 2, and this siltlog reads format 1: upgrade siltlog"
    );
    let feature =
        message(altered(0, |header| drop(header.body.splice(8..9, *b"\x01\x09encrypted"))));
    assert!(feature.contains(r#"requires the feature "encrypted""#), "{feature}");
    assert!(message(altered(3, |frame| frame.head.kind = Kind(0x21))).contains("kind 0x21"));
    assert_eq!(altered(3, |frame| frame.head.kind = Kind(0x61)).unwrap(), entries(0..121));
}

#[test]
fn a_block_that_claims_too_many_rows_is_refused_before_memory_is_taken() {
    for rows in [&[0xff, 0xff, 0xff, 0x1f][..], &[0xff, 0xff, 0xff, 0xff, 0x7f]] {
        let mut frames = frames(&sample());
        frames[2].body.splice(2..3, rows.iter().copied());
        let read = Reader::from_bytes(rebuild(&frames))
            .and_then(|log| log.scan("s")?.batches()?.collect::<Result<Vec<_>, _>>());
        assert!(matches!(
            read,
            Err(Error::Frame { cause: ContentError::TooLarge, .. }
                | Error::Column { cause: ContentError::TooLarge, .. })
        ));
    }
}

#[test]
fn altered_frames_with_good_checksums_never_panic() {
    let (mut refused, mut read) = (0, 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (tree, mut bytes) = (model::schema(&mut rng), Vec::new());
        let mut options = siltlog::WriteOptions::default();
        (options.config, options.buffer_len) = (IDENTITY.into(), 1 << 20);
        let mut log = siltlog::Writer::new(&mut bytes, options).unwrap();
        let stream = log.dynamic_stream("s", &tree).unwrap();
        model::values(&mut rng, &tree, [1, 50, 50, 50][seed as usize % 4])
            .iter()
            .for_each(|row| log.push(stream, &Typed(&tree, row)).unwrap());
        log.finish().unwrap();
        for _ in 0..40 {
            let mut frames = frames(&bytes)[..3].to_vec();
            let body = &mut frames[[1, 2, 2, 2][rng.usize(..4)]].body;
            let at = rng.usize(..body.len());
            body[at] = if rng.bool() { rng.u8(..) } else { body[at] ^ 1 << rng.u8(..8) };
            match Reader::from_bytes(rebuild(&frames))
                .and_then(|log| log.scan("s")?.batches()?.collect::<Result<Vec<_>, _>>())
            {
                Ok(_) => read += 1,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 1000 && read > 1000, "{refused} refused and {read} read");
}
