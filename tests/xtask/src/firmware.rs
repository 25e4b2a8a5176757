//! Building firmware and running it under QEMU.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use defmt_decoder::{DecodeError, Table};
use wait_timeout::ChildExt;

use crate::{cargo, run, target_dir};

/// The emulator.
pub const QEMU: &str = "qemu-system-arm";

/// The core builds for this too, though no firmware runs on it here.
pub const RISCV_TARGET: &str = "riscv32imc-unknown-none-elf";

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// A board that QEMU emulates.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    /// Its core, for people.
    pub name: &'static str,
    /// The Rust target.
    pub target: &'static str,
    machine: &'static str,
}

/// A Cortex-M4F with plenty of RAM.
pub const M4: Board =
    Board { name: "Cortex-M4F", target: "thumbv7em-none-eabihf", machine: "mps2-an386" };
/// A Cortex-M0 with 16 KiB of RAM.
pub const M0: Board =
    Board { name: "Cortex-M0", target: "thumbv6m-none-eabi", machine: "microbit" };

/// A program for a board.
pub struct Firmware {
    board: Board,
    /// Its ELF file.
    pub path: PathBuf,
}

impl Board {
    /// Builds a program of the example, for size.
    pub fn build_example(self, program: &str) -> Result<Firmware> {
        self.build("--package firmware-example", program, "firmware-small", |_| {})
    }

    /// Builds a program with this Cargo profile; `adjust` may add to the command.
    pub fn build(
        self,
        package: &str,
        program: &str,
        profile: &str,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Firmware> {
        let mut command = cargo(&format!(
            "build --quiet {package} --bin {program} --target {} --profile {profile}",
            self.target
        ));
        adjust(&mut command);
        run(&mut command)?;
        Ok(Firmware {
            board: self,
            path: target_dir().join(self.target).join(profile).join(program),
        })
    }
}

impl Firmware {
    /// Runs the program to its end with `folder` as its files, and returns what it said by defmt.
    pub fn run(&self, folder: &Path) -> Result<Vec<String>> {
        let (ended, messages) = self.run_for(folder, TIME_LIMIT)?;
        ensure!(ended, "the firmware hung on {}, after saying {messages:?}", self.board.name);
        Ok(messages)
    }

    /// Like [`run`](Self::run), but kills QEMU after `limit`, and says whether the program ended first.
    pub fn run_for(&self, folder: &Path, limit: Duration) -> Result<(bool, Vec<String>)> {
        let console = folder.join("console.defmt");
        let status = self.emulate(folder, "none", File::create(&console)?.into(), limit)?;
        let messages = self.decode(&fs::read(console)?)?;
        ensure!(
            status.is_none_or(|status| status.success()),
            "the firmware failed on {}, after saying {messages:?}",
            self.board.name
        );
        Ok((status.is_some(), messages))
    }

    /// Runs the program to its end, with the board's UART wired to `line`. What it says by defmt
    /// goes there too.
    pub fn run_with_uart(&self, folder: &Path, line: impl Into<Stdio>) -> Result<()> {
        let status = self.emulate(folder, "stdio", line.into(), TIME_LIMIT)?;
        ensure!(
            status.is_some_and(|status| status.success()),
            "the firmware hung or failed on {}",
            self.board.name
        );
        Ok(())
    }

    /// QEMU's status, unless it had to be killed after `limit`.
    fn emulate(
        &self,
        folder: &Path,
        serial: &str,
        out: Stdio,
        limit: Duration,
    ) -> Result<Option<ExitStatus>> {
        let mut qemu = Command::new(QEMU)
            .args(["-machine", self.board.machine, "-icount", "shift=0"])
            .args(["-display", "none", "-monitor", "none", "-serial", serial])
            .args(["-semihosting-config", "enable=on,target=native", "-kernel"])
            .arg(&self.path)
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(out)
            .spawn()
            .with_context(|| format!("cannot run {QEMU}; `cargo xtask test` installs it"))?;
        let status = qemu.wait_timeout(limit)?;
        if status.is_none() {
            qemu.kill()?;
            qemu.wait()?;
        }
        Ok(status)
    }

    fn decode(&self, console: &[u8]) -> Result<Vec<String>> {
        let table =
            Table::parse(&fs::read(&self.path)?)?.context("the firmware has no defmt table")?;
        let mut decoder = table.new_stream_decoder();
        decoder.received(console);
        let mut messages = Vec::new();
        loop {
            match decoder.decode() {
                Ok(frame) => messages.push(frame.display_message().to_string()),
                Err(DecodeError::UnexpectedEof) => return Ok(messages),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
