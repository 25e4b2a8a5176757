//! A device's writer against a model, on a medium that stalls, fails and takes few bytes.
#![no_main]

use arbitrary::Arbitrary;
use embedded_io::{ErrorKind, ErrorType, Write};
use siltlog::Reader;
use siltlog_core::{Record, Writer};
use siltlog_tests::sweep::IDENTITY;

#[derive(Record, Arbitrary, Clone, Debug, PartialEq)]
struct Sample {
    a: i16,
    b: Option<u64>,
    note: Option<String>,
    lists: Vec<Vec<u8>>,
}

#[derive(Arbitrary, Debug)]
enum Operation {
    Push {
        stream: bool,
        row: Sample,
    },
    Write {
        stream: bool,
        row: Sample,
        times: u8,
        step: i8,
    },
    Drain,
    Commit,
    /// The medium takes so many bytes, and then fails once.
    Fail(u8),
}

struct Medium {
    bytes: Vec<u8>,
    fails_after: Option<usize>,
}

impl ErrorType for Medium {
    type Error = ErrorKind;
}

impl Write for Medium {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        if self.fails_after.take_if(|left| *left == 0).is_some() {
            return Err(ErrorKind::Other);
        }
        let len = bytes.len().min(self.fails_after.unwrap_or(usize::MAX));
        self.fails_after = self.fails_after.map(|left| left - len);
        self.bytes.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}

const NAMES: [&str; 2] = ["a", "b"];

/// The log must hold the start of each stream, with all that was committed.
fn check(log: &[u8], pushed: &[Vec<Sample>; 2], committed: [usize; 2]) {
    for ((name, pushed), committed) in NAMES.iter().zip(pushed).zip(committed) {
        let scan = Reader::from_bytes(log.to_vec()).and_then(|log| log.scan(name));
        let read: Vec<Sample> =
            scan.into_iter().flat_map(|scan| scan.rows().unwrap()).map(Result::unwrap).collect();
        assert!(read.len() >= committed && pushed.starts_with(&read));
    }
}

libfuzzer_sys::fuzz_target!(|input: (u16, Vec<Operation>)| {
    let mut buffer = vec![0; 1400 + usize::from(input.0 % 4096)];
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let streams = NAMES.map(|name| log.stream::<Sample>(name).unwrap());
    let mut medium = Medium { bytes: Vec::new(), fails_after: None };
    let (mut pushed, mut committed) = ([Vec::new(), Vec::new()], [0; 2]);
    for operation in input.1.into_iter().take(64) {
        match operation {
            Operation::Push { stream, row } => {
                let stream = usize::from(stream);
                pushed[stream].extend(log.push(streams[stream], &row).ok().map(|()| row));
            }
            Operation::Write { stream, mut row, times, step } => {
                for stream in std::iter::repeat_n(usize::from(stream), times.into()) {
                    row.a = row.a.wrapping_add(step.into());
                    pushed[stream].extend(
                        log.write(streams[stream], &row, &mut medium).ok().map(|()| row.clone()),
                    );
                }
            }
            Operation::Drain => drop(log.drain(&mut medium)),
            Operation::Commit if log.commit(&mut medium).is_ok() => {
                committed = pushed.each_ref().map(Vec::len)
            }
            Operation::Commit => {}
            Operation::Fail(after) => medium.fails_after = Some(after.into()),
        }
    }
    check(&medium.bytes, &pushed, committed);
    medium.fails_after = None;
    log.finish(&mut medium).unwrap();
    check(&medium.bytes, &pushed, pushed.each_ref().map(Vec::len));
});
