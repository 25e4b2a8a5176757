//! Files on a desktop.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use siltlog::{Error, Reader, Record, WriteOptions, Writer};

#[derive(Record, Debug, PartialEq)]
struct Capture {
    n: u32,
    image: Vec<u8>,
}

fn capture(n: u32) -> Capture {
    let mut image = vec![0; [10, 3000, 700_000][n as usize % 3]];
    Rng::with_seed(n.into()).fill(&mut image);
    Capture { n, image }
}

#[test]
fn frames_larger_than_a_read_come_back_from_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("camera.silt");
    let mut log = Writer::create(&path).unwrap();
    let stream = log.stream::<Capture>("camera").unwrap();
    (0..5).for_each(|n| log.push(stream, &capture(n)).unwrap());
    log.commit().unwrap();
    let early = Reader::open(&path).unwrap();

    // Dropping the writer commits, but does not finish.
    (5..10).for_each(|n| log.push(stream, &capture(n)).unwrap());
    drop(log);
    for (reader, rows) in [(early, 5), (Reader::open(&path).unwrap(), 10)] {
        assert!(
            reader
                .scan("camera")
                .unwrap()
                .rows::<Capture>()
                .unwrap()
                .map(Result::unwrap)
                .eq((0..rows).map(capture))
        );
        assert!(!reader.health().finished);
    }
    assert!(matches!(Writer::create(&path), Err(Error::Open { .. })), "a log is never replaced");
}

#[test]
fn a_file_that_changes_under_a_scan_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("camera.silt");
    let mut log = Writer::create(&path).unwrap();
    let stream = log.stream::<Capture>("camera").unwrap();
    log.push(stream, &capture(1)).unwrap();
    log.finish().unwrap();

    // A small file is read once, when it is opened, so this one is padded.
    let mut bytes = [std::fs::read(&path).unwrap(), vec![0; 256 << 10]].concat();
    std::fs::write(&path, &bytes).unwrap();
    let reader = Reader::open(&path).unwrap();
    bytes[1000] ^= 1;
    for changed in [&bytes[..], &bytes[..500]] {
        std::fs::write(&path, changed).unwrap();
        assert!(matches!(
            reader.scan("camera").unwrap().batches().unwrap().next(),
            Some(Err(Error::Changed | Error::Damaged(_)))
        ));
    }
}

#[derive(Record, Debug, PartialEq)]
struct Count {
    n: u64,
    noise: [u64; 4],
}

fn count(n: u64) -> Count {
    Count { n, noise: [Rng::with_seed(n).u64(..); 4] }
}

fn counts(log: &Reader) -> u64 {
    let rows = log
        .scan("counts")
        .map_or(Vec::new(), |scan| scan.rows::<Count>().unwrap().map(Result::unwrap).collect());
    assert!(rows.iter().zip(0..).all(|(row, n)| *row == count(n)));
    rows.len() as u64
}

#[test]
fn appending_to_a_log_cut_at_any_byte_leaves_no_damage() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.silt");
    let append = |rows: u64| {
        let first = Reader::open(&path).map_or(0, |log| counts(&log));
        let mut log = Writer::append(&path, WriteOptions::default()).unwrap();
        assert!(matches!(Writer::append(&path, WriteOptions::default()), Err(Error::Locked(_))));
        let stream = log.stream::<Count>("counts").unwrap();
        (first..first + rows).for_each(|n| log.push(stream, &count(n)).unwrap());
        log.finish().unwrap();
        let log = Reader::open(&path).unwrap();
        assert_eq!(
            (counts(&log), log.logs().len(), log.health().finished),
            (first + rows, 1, true)
        );
    };
    append(2);
    append(1);
    let whole = std::fs::read(&path).unwrap();
    for cut in 0..whole.len() {
        std::fs::write(&path, &whole[..cut]).unwrap();
        append(1);
        assert!(std::fs::read(&path).unwrap().starts_with(&whole[..cut]));
    }

    std::fs::write(&path, "notes, not a log").unwrap();
    assert!(matches!(Writer::append(&path, WriteOptions::default()), Err(Error::NotALog { .. })));
}

/// Runs itself as the writer that is killed.
#[test]
fn a_writer_that_is_killed_keeps_every_committed_row() {
    if let Some(path) = std::env::var_os("SILT_KILLED_LOG") {
        let first = Reader::open(&path).map_or(0, |log| counts(&log));
        let mut options = WriteOptions::default();
        options.config.block_len = 3000;
        let mut log = Writer::append(path, options).unwrap();
        let stream = log.stream::<Count>("counts").unwrap();
        for n in first..first + 100_000 {
            log.push(stream, &count(n)).unwrap();
            if n % 250 == 0 {
                log.commit().unwrap();
                println!("\ncommitted {n}");
            }
        }
        return;
    }
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let path = folder.path().join("log.silt");
    for _ in 0..20 {
        let mut writer = Command::new(std::env::current_exe().unwrap());
        writer.args([
            "--exact",
            "--nocapture",
            "files::a_writer_that_is_killed_keeps_every_committed_row",
        ]);
        let mut writer =
            writer.env("SILT_KILLED_LOG", &path).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines();
        let mut commits =
            lines.filter_map(|line| line.ok()?.strip_prefix("committed ")?.parse::<u64>().ok());
        let first = commits.next().unwrap();
        std::thread::sleep(Duration::from_micros(rng.u64(..15_000)));
        writer.kill().and_then(|()| writer.wait()).unwrap();
        assert!(counts(&Reader::open(&path).unwrap()) > commits.last().unwrap_or(first));
    }
}

#[test]
fn a_full_disk_loses_nothing_once_there_is_room() {
    struct Disk<'a>(&'a mut Vec<u8>, &'a std::cell::Cell<usize>);
    impl Write for Disk<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            match bytes.len().min(self.1.get() - self.0.len()) {
                0 => Err(io::ErrorKind::StorageFull.into()),
                len => self.0.write(&bytes[..len]),
            }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (mut bytes, size, mut options) =
        (Vec::new(), std::cell::Cell::new(0), WriteOptions::default());
    options.config.block_len = 2000;
    let mut log = Writer::new(Disk(&mut bytes, &size), options).unwrap();
    let stream = log.stream::<Count>("counts").unwrap();
    let make_room = |error: Error| {
        assert!(matches!(error, Error::Io(error) if error.kind() == io::ErrorKind::StorageFull));
        size.set(size.get() + 777);
    };
    for n in 0..1000 {
        while log.push(stream, &count(n)).map_err(make_room).is_err() {}
    }
    while log.commit().map_err(make_room).is_err() {}
    drop(log);
    assert!(counts(&Reader::from_bytes(bytes).unwrap()) == 1000 && size.get() > 20_000);
}
