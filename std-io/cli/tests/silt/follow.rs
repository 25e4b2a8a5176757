//! Following a log: the library's follower, and the command on files, pipes and serial ports.

mod command;
mod follower;
#[cfg(unix)]
mod serial;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use siltlog::core::frame::MARKER;
use siltlog::{Config, Identity, Record, WriteOptions, Writer};

use crate::{Folder, Run};

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Record)]
struct Tick {
    n: u32,
}

fn config(device: &'static str, generation: u32) -> Config<'static> {
    Config::new(Identity { device: device.as_bytes(), generation })
}

fn writer<'a>(bytes: &'a mut Vec<u8>, config: Config) -> Writer<&'a mut Vec<u8>> {
    let mut options = WriteOptions::default();
    (options.config, options.buffer_len, options.indexed) = (config, 256 << 10, false);
    Writer::new(bytes, options).unwrap()
}

/// A finished log of one stream, with a frame for each row.
fn log_of<T: Record + siltlog::core::record::Row<T>>(
    config: Config,
    rows: impl IntoIterator<Item = T>,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut log = writer(&mut bytes, config);
    let stream = log.stream::<T>("ticks").unwrap();
    for row in rows {
        log.push(stream, &row).unwrap();
        log.commit().unwrap();
    }
    log.finish().unwrap();
    bytes
}

fn ticks(config: Config, numbers: std::ops::Range<u32>) -> Vec<u8> {
    log_of(config, numbers.map(|n| Tick { n }))
}

/// Where each frame starts. Of [`ticks`], the first are the header, the schema, a row, and copies of
/// the first two; so row `n` after that is frame `n + 4`.
fn starts(log: &[u8]) -> Vec<usize> {
    memchr::memmem::find_iter(log, &MARKER).collect()
}

/// `silt follow`, while it runs.
struct Following {
    child: Child,
    out: Receiver<String>,
    err: Receiver<String>,
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap() + "\n"))
    });
    receiver
}

fn spawn(folder: &Folder, arguments: &str) -> Child {
    Command::new(env!("CARGO_BIN_EXE_silt"))
        .arg("follow")
        .args(arguments.split(' '))
        .current_dir(folder.0.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

impl Following {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut child = spawn(folder, arguments);
        let (out, err) = (lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        Self { child, out, err }
    }

    fn send(&mut self, bytes: &[u8]) {
        std::io::Write::write_all(self.child.stdin.as_mut().unwrap(), bytes).unwrap();
    }

    #[track_caller]
    fn prints(&self, expected: &str) {
        for line in expected.split_inclusive('\n') {
            assert_eq!(self.out.recv_timeout(TIMEOUT).as_deref(), Ok(line));
        }
    }

    #[track_caller]
    fn says(&self, note: &str) {
        while !self.err.recv_timeout(TIMEOUT).expect(note).contains(note) {}
    }

    /// Waits for the end, and gives what has not been looked at yet.
    fn ends(mut self) -> Run {
        let rest = |lines: &Receiver<String>| {
            let mut text = String::new();
            loop {
                match lines.recv_timeout(TIMEOUT) {
                    Ok(line) => text += &line,
                    Err(mpsc::RecvTimeoutError::Disconnected) => return text,
                    Err(error) => panic!("{error}, after {text}"),
                }
            }
        };
        let (out, err) = (rest(&self.out), rest(&self.err));
        Run { status: self.child.wait().unwrap().code().unwrap(), out, err }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
