//! Installing what the checks need.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::firmware::QEMU;
use crate::{run, target_dir};

fn answers(program: &str, arguments: &[&str]) -> bool {
    Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success())
}

/// Whether QEMU is installed.
pub fn has_qemu() -> bool {
    answers(QEMU, &["--version"])
}

/// Installs QEMU, unless it is there.
pub fn qemu() -> Result<()> {
    if has_qemu() {
        return Ok(());
    }
    eprintln!("xtask: installing {QEMU}");
    if answers("apt-get", &["--version"]) {
        let is_root = Command::new("id").arg("-u").output()?.stdout.trim_ascii() == b"0";
        let apt = || {
            let mut command = Command::new(if is_root { "env" } else { "sudo" });
            command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
            command
        };
        run(apt().arg("update"))?;
        run(apt().args(["install", "-y", "--no-install-recommends", QEMU]))
    } else if answers("brew", &["--version"]) {
        run(Command::new("brew").args(["install", "qemu"]))
    } else {
        bail!("the checks run firmware under QEMU: install {QEMU}")
    }
}

/// Installs a Rust target, unless it is there.
pub fn target(name: &str) -> Result<()> {
    let folder =
        Command::new("rustc").args(["--print", "target-libdir", "--target", name]).output()?.stdout;
    if std::fs::read_dir(String::from_utf8(folder)?.trim())
        .is_ok_and(|mut files| files.next().is_some())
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

/// A Python that has pyarrow and an S3 server, in an environment of its own, which is made if need be.
pub fn python() -> Result<PathBuf> {
    let environment = target_dir().join("python");
    let python = environment.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    if !answers(&python.to_string_lossy(), &["-c", "import moto.server, pyarrow"]) {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment))
            .context("the checks need Python 3 with venv")?;
        run(Command::new(&python).args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "pyarrow",
            "moto[s3]",
            "flask",
            "flask-cors",
        ]))?;
    }
    Ok(python)
}
