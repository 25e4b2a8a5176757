//! Files on a desktop.

use fastrand::Rng;
use siltlog::{Error, Reader, Record, Writer};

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

    let (reader, mut bytes) = (Reader::open(&path).unwrap(), std::fs::read(&path).unwrap());
    bytes[1000] ^= 1;
    for changed in [&bytes[..], &bytes[..500]] {
        std::fs::write(&path, changed).unwrap();
        assert!(matches!(
            reader.scan("camera").unwrap().batches().unwrap().next(),
            Some(Err(Error::Changed))
        ));
    }
}
