//! What logging costs a Cortex-M4: instructions, stack and flash. All are the same on every run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::firmware::M4;

const PACKAGE: &str = "--package firmware-bench --features board";

/// One way to log a table, and what it took.
pub struct Replay {
    /// Instructions, from the first call to the last.
    pub instructions: u64,
    /// The most in one measurement, such as a wake.
    pub longest: u64,
    /// The deepest stack, in bytes.
    pub stack: u64,
    /// What it wrote.
    pub output: Vec<u8>,
}

/// Logs rows, given in postcard, with `siltlog`, `heatshrink` and `cobs`, all at `opt-level = 3`.
/// `row_source` declares their type, as `imu_row.rs` does for the default.
pub fn replay(row_source: Option<&Path>, rows: &[Vec<u8>]) -> Result<BTreeMap<String, Replay>> {
    run("replay", row_source, rows)
}

/// Likewise commits each row in a wake of its own, with `siltlog` and a `queue` of `sequential-storage`.
/// The output is the number of reads of the flash and their bytes, as `u32`s.
pub fn wake(row_source: Option<&Path>, rows: &[Vec<u8>]) -> Result<BTreeMap<String, Replay>> {
    run("wake", row_source, rows)
}

/// Pushes 1,000 rows of 16 bytes to a queue, and interrupts a writer before each of its instructions.
/// The output is the number of those interrupts, and of the ones that found the writer in use.
pub fn interrupt() -> Result<Replay> {
    run("interrupt", None, &[])?.remove("push").context("the firmware reported nothing")
}

impl Replay {
    /// An output that is two `u32`s.
    pub fn counts(&self) -> [u64; 2] {
        [0, 1].map(|index| u32::from_le_bytes(self.output.as_chunks().0[index]).into())
    }
}

fn run(
    program: &str,
    row_source: Option<&Path>,
    rows: &[Vec<u8>],
) -> Result<BTreeMap<String, Replay>> {
    let firmware = M4.build(PACKAGE, program, "firmware", |cargo| {
        cargo.envs(row_source.map(|path| ("SILT_ROW", path)));
    })?;
    let folder = tempfile::tempdir()?;
    let chunks = rows
        .chunks(32)
        .map(<[_]>::concat)
        .flat_map(|chunk| [(chunk.len() as u32).to_le_bytes().to_vec(), chunk]);
    fs::write(folder.path().join("rows.bin"), chunks.collect::<Vec<_>>().concat())?;
    let parse = |message: &String| {
        let [name, instructions, longest, stack] = message.split(' ').collect::<Vec<_>>()[..]
        else {
            bail!("the firmware said {message:?}")
        };
        let output = fs::read(folder.path().join(format!("{name}.out")))?;
        Ok((
            name.to_owned(),
            Replay {
                instructions: instructions.parse()?,
                longest: longest.parse()?,
                stack: stack.parse()?,
                output,
            },
        ))
    };
    firmware.run(folder.path())?.iter().map(parse).collect()
}

/// What linking a way to log adds to a program.
pub struct Footprint {
    /// Bytes of code and constants, `memcpy` and the like included.
    pub flash: u64,
    /// The symbols that show panic or formatting code.
    pub unwanted: Vec<String>,
}

/// Measures `integers`, `all-types`, `heatshrink` or `cobs`, at `opt-level = "s"`.
pub fn footprint(name: &str) -> Result<Footprint> {
    let mut footprint = whole_program(name)?;
    footprint.flash -= whole_program("baseline")?.flash;
    Ok(footprint)
}

fn whole_program(name: &str) -> Result<Footprint> {
    let firmware = M4.build(PACKAGE, &format!("footprint-{name}"), "firmware-small", |_| {})?;
    let bytes = fs::read(firmware.path)?;
    let elf = object::File::parse(&*bytes)?;
    let size = |name| {
        elf.section_by_name(name)
            .map(|section| section.size())
            .with_context(|| format!("the program has no {name}"))
    };
    let symbols =
        elf.symbols().filter(|symbol| symbol.size() > 0).filter_map(|symbol| symbol.name().ok());
    Ok(Footprint {
        flash: size(".text")? + size(".rodata")? + size(".data")?,
        unwanted: symbols
            .filter(|name| name.contains("panic") || name.contains("4core3fmt"))
            .map(Into::into)
            .collect(),
    })
}
