//! What firmware logs in the sweeps, and the model of what has to survive.

use std::ops::Range;

use embedded_io::Write;
use fastrand::Rng;
use siltlog::Reader;
use siltlog_core::record::Row;
use siltlog_core::{Config, Record, Writer};

/// The length of the writer's buffer.
pub const BUFFER_LEN: usize = 900;

/// The row of the first firmware.
#[derive(Record)]
pub struct Before {
    n: u32,
    noise: u16,
}

/// The row after an update, which reads both.
#[derive(Record, Debug, PartialEq)]
pub struct After {
    /// Counts every row that was ever pushed.
    pub n: u32,
    noise: u32,
    /// Bytes that look like blank flash, padding or a marker.
    #[silt(compress = false)]
    awkward: Option<Vec<u8>>,
}

fn noise(n: u32) -> u16 {
    Rng::with_seed(n.into()).u16(..)
}

fn awkward(n: u32) -> Option<Vec<u8>> {
    noise(n).is_multiple_of(8).then(|| {
        [[0xff; 2], [0; 2], [0x1e, 0xc0]][n as usize % 3].repeat(usize::from(noise(n)) % 37)
    })
}

/// The `n`th row, as the first firmware logs it.
pub fn before(n: u32) -> Before {
    Before { n, noise: noise(n) }
}

/// The `n`th row, as the updated firmware logs it.
pub fn after(n: u32) -> After {
    After { n, noise: noise(n).into(), awkward: awkward(n) }
}

/// One run of the firmware, from its mount on.
#[derive(Clone, Copy, Debug)]
pub struct Boot {
    /// Whether the firmware has been updated.
    pub updated: bool,
    /// How many rows it logs, unless it is cut off.
    pub rows: u32,
    /// Decides when it commits.
    pub seed: u64,
}

/// What has been logged.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// For each row: whether it was committed, and whether by updated firmware.
    rows: Vec<(bool, bool)>,
}

impl Model {
    /// The rows pushed so far.
    pub fn pushed(&self) -> u32 {
        self.rows.len() as u32
    }

    /// Notes that a row is about to be pushed, and returns its number.
    pub fn push(&mut self, updated: bool) -> u32 {
        self.rows.push((false, updated));
        self.pushed() - 1
    }

    /// Notes that a commit of these rows has returned.
    pub fn commit(&mut self, rows: Range<u32>) {
        rows.for_each(|n| self.rows[n as usize].0 = true);
    }

    /// Runs a boot until it ends or the medium fails. `committed` is called after each commit.
    pub fn run<W: Write>(
        &mut self,
        boot: Boot,
        config: Config,
        medium: &mut W,
        committed: impl FnMut(&mut W, u32) -> Option<()>,
    ) -> Option<()> {
        if boot.updated {
            self.log(boot, config, medium, committed, after)
        } else {
            self.log(boot, config, medium, committed, before)
        }
    }

    fn log<T: Record + Row<T>, W: Write>(
        &mut self,
        boot: Boot,
        config: Config,
        medium: &mut W,
        mut committed: impl FnMut(&mut W, u32) -> Option<()>,
        row: impl Fn(u32) -> T,
    ) -> Option<()> {
        let (mut buffer, mut rng) = ([0; BUFFER_LEN], Rng::with_seed(boot.seed));
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<T>("s").unwrap();
        let end = self.pushed() + boot.rows;
        while self.pushed() < end {
            let first = self.pushed();
            for n in first..end.min(first + [1, 4, 30, 150][rng.usize(..4)]) {
                self.push(boot.updated);
                log.write(stream, &row(n), medium).ok()?;
            }
            log.commit(medium).ok()?;
            self.commit(first..self.pushed());
            committed(medium, self.pushed())?;
        }
        Some(())
    }

    /// Checks that the log is not damaged, that it has only rows that were pushed, each once and in
    /// order, and that it has every committed row from `kept` on.
    pub fn check(&self, log: siltlog::Result<Reader>, kept: u32) -> Result<(), String> {
        let read = |log: Reader| log.scan("s")?.rows::<After>()?.collect::<Result<Vec<_>, _>>();
        let found = match log.and_then(read) {
            Ok(found) => found,
            Err(
                siltlog::Error::Blank
                | siltlog::Error::NotALog { .. }
                | siltlog::Error::NoSuchStream { .. }
                | siltlog::Error::NoHeader,
            ) => Vec::new(),
            Err(error) => return Err(error.to_string()),
        };
        let lost = |rows: Range<u32>| {
            rows.filter(|&n| n >= kept)
                .find(|&n| self.rows[n as usize].0)
                .map_or(Ok(()), |n| Err(format!("the committed row {n} is lost")))
        };
        let mut next = 0;
        for row in found {
            let pushed = self
                .rows
                .get(row.n as usize)
                .filter(|_| row.n >= next)
                .ok_or(format!("{row:?} is repeated or was never pushed"))?;
            if row
                != (After {
                    n: row.n,
                    noise: noise(row.n).into(),
                    awkward: awkward(row.n).filter(|_| pushed.1),
                })
            {
                return Err(format!("{row:?} is not what was pushed"));
            }
            lost(next..row.n)?;
            next = row.n + 1;
        }
        lost(next..self.pushed())
    }
}
