//! Installing what the checks need.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::firmware::QEMU;
use crate::{root, run, target_dir};

fn answers(program: &str, arguments: &[&str]) -> bool {
    Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success())
}

/// Whether QEMU is installed.
pub fn has_qemu() -> bool {
    answers(QEMU, &["--version"])
}

/// Installs QEMU, unless it is there.
pub fn qemu() -> Result<()> {
    program(QEMU, QEMU, "qemu")
}

/// Installs Chromium, unless it is there.
pub fn chromium() -> Result<()> {
    program("chromium", "chromium", "chromium")
}

/// Installs Java, which Spark needs, unless it is there.
pub fn java() -> Result<()> {
    program("java", "default-jre-headless", "openjdk@17")
}

/// Installs a program from Debian's `package`, or else Homebrew's `formula`.
fn program(name: &str, package: &str, formula: &str) -> Result<()> {
    if answers(name, &["--version"]) {
        return Ok(());
    }
    eprintln!("xtask: installing {name}");
    if answers("apt-get", &["--version"]) {
        let is_root = Command::new("id").arg("-u").output()?.stdout.trim_ascii() == b"0";
        let apt = || {
            let mut command = Command::new(if is_root { "env" } else { "sudo" });
            command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
            command
        };
        run(apt().arg("update"))?;
        run(apt().args(["install", "-y", "--no-install-recommends", package]))
    } else if answers("brew", &["--version"]) {
        run(Command::new("brew").args(["install", formula]))
    } else {
        bail!("the checks need {name}: install it")
    }
}

/// Installs a Rust target, unless it is there.
pub fn target(name: &str) -> Result<()> {
    let folder =
        Command::new("rustc").args(["--print", "target-libdir", "--target", name]).output()?.stdout;
    if fs::read_dir(String::from_utf8(folder)?.trim()).is_ok_and(|mut files| files.next().is_some())
    {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", name]))
        .with_context(|| format!("the Rust target {name} is missing"))
}

/// Installs rustfmt and clippy, unless they are there.
pub fn components() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if !answers(env!("CARGO"), &[subcommand, "--version"]) {
            run(Command::new("rustup").args(["component", "add", component]))?;
        }
    }
    Ok(())
}

/// Installs cargo-fuzz, unless it is there.
pub fn cargo_fuzz() -> Result<()> {
    if answers(env!("CARGO"), &["fuzz", "--version"]) {
        Ok(())
    } else {
        run(&mut crate::cargo("install --debug --locked cargo-fuzz@0.13.2"))
    }
}

/// A Python that has `tests/requirements.txt`, in an environment of its own, which is made if need be.
pub fn python() -> Result<PathBuf> {
    let (environment, wanted) =
        (target_dir().join("python"), root().join("tests/requirements.txt"));
    let python = environment.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    // Tests run side by side, and only one may install.
    fs::create_dir_all(&environment)?;
    let lock = File::create(environment.join("lock"))?;
    lock.lock()?;
    let installed = environment.join("requirements.txt");
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        run(Command::new("python3").args(["-m", "venv"]).arg(&environment))
            .context("the checks need Python 3 with venv")?;
        run(Command::new(&python)
            .args("-m pip install --quiet --disable-pip-version-check -r".split(' '))
            .arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    Ok(python)
}
