//! The Python package: checking it, and trying it as it is installed.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{root, run, setup, target_dir};

fn package() -> PathBuf {
    root().join("std-io/python")
}

/// Runs a module of the checks' Python in a folder.
fn module(arguments: &str, folder: &Path) -> Result<()> {
    eprintln!("xtask: {arguments}");
    run(Command::new(setup::python()?).arg("-m").args(arguments.split(' ')).current_dir(folder))
}

fn link(original: &Path, link: &Path) -> Result<()> {
    let _ = fs::remove_file(link);
    #[cfg(unix)]
    return Ok(std::os::unix::fs::symlink(original, link)?);
    #[cfg(not(unix))]
    anyhow::bail!("linking {} needs Unix", original.display())
}

/// Makes `siltlog` importable from a folder, with the extension that Cargo has built in a profile.
/// Maturin would build its dependencies again, with other features.
pub fn stage(profile: &str, folder: &Path) -> Result<()> {
    const EXTENSION: &str = "_native.abi3.so";
    let (own, staged) = (package().join("siltlog"), folder.join("siltlog"));
    if staged != own {
        fs::create_dir(&staged)?;
        for entry in fs::read_dir(&own)? {
            let name = entry?.file_name();
            link(&own.join(&name), &staged.join(name))?;
        }
    }
    link(
        &target_dir().join(profile).join(format!("{DLL_PREFIX}_native{DLL_SUFFIX}")),
        &staged.join(EXTENSION),
    )
}

/// Formats, lints and types.
pub fn lint() -> Result<()> {
    ["ruff format --check", "ruff check"]
        .into_iter()
        .try_for_each(|check| module(check, root()))?;
    module("mypy", &package())
}

/// Runs the package's tests, with Spark's, once the workspace is built.
pub fn test() -> Result<()> {
    stage("debug", &package())?;
    module("pytest --quiet --durations 5", &package())
}

/// The numbers that a script of `tests/python` prints, one on each line.
pub fn numbers<const N: usize>(
    script: &str,
    arguments: &[&str],
    folder: &Path,
) -> Result<[f64; N]> {
    let mut command = Command::new(setup::python()?);
    let output = command
        .arg(root().join("tests/python").join(script))
        .args(arguments)
        .current_dir(folder)
        .env("PYTHONPATH", folder)
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let numbers =
        String::from_utf8(output.stdout)?.lines().map(str::parse).collect::<Result<Vec<_>, _>>()?;
    numbers.try_into().ok().with_context(|| format!("{script} did not print {N} numbers"))
}

/// Builds a wheel. Then installs it, and the last commit by its git URL, each in a fresh environment
/// outside the workspace, and has each write and read a log.
pub fn wheel() -> Result<()> {
    const TRY: &str = "import pyarrow, siltlog, siltlog._native as native, sys
assert native.__file__.startswith(sys.prefix)
siltlog.write(pyarrow.table({'n': [1, 2]}), 'a.silt')
assert pyarrow.table(siltlog.read('a.silt', where='n > 1')).to_pydict() == {'n': [2]}";
    let (wheels, url) = (
        target_dir().join("wheel"),
        format!("git+file://{}#subdirectory=std-io/python", root().display()),
    );
    let _ = fs::remove_dir_all(&wheels);
    // Maturin would pack the link that the tests use.
    let _ = fs::remove_file(package().join("siltlog/_native.abi3.so"));
    run(Command::new(setup::python()?)
        .args("-m pip wheel --quiet --no-deps . --wheel-dir".split(' '))
        .arg(&wheels)
        .current_dir(package()))?;
    let wheel = fs::read_dir(&wheels)?.next().context("no wheel was built")??.path();

    for source in [wheel.as_os_str(), url.as_ref()] {
        let folder = tempfile::tempdir()?;
        let program = |name: &str| {
            let mut command = Command::new(folder.path().join("bin").join(name));
            command.current_dir(folder.path()).env("CARGO_TARGET_DIR", target_dir());
            command
        };
        run(Command::new("python3").args(["-m", "venv"]).arg(folder.path()))?;
        run(program("pip")
            .args(["install", "--quiet", "--disable-pip-version-check"])
            .arg(source))?;
        run(program("python").args(["-c", TRY]))?;
        ensure!(
            program("silt").args(["cat", "a.silt"]).output()?.stdout == b"n\n1\n2\n",
            "its silt does not read the log"
        );
        println!("{} installs, and reads a log", source.display());
    }
    Ok(())
}
