//! `cargo xtask`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use xtask::firmware::{M0, M4, RISCV_TARGET};
use xtask::{cargo, describe, fuzz, python, run, setup, target_dir};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the example firmware, and show its log read back
    Demo,
    /// Install what the checks need, and run them all
    Test,
    /// Build the Python wheel, and try it and an install from git in fresh environments
    Wheel,
    /// Run each fuzz target
    Fuzz {
        /// For how long each
        #[arg(long, default_value_t = 600)]
        seconds: u32,
    },
    /// Measure size, device cost and desktop speed beside the peers
    Bench {
        /// A folder of tables: see docs/performance.md
        corpus: PathBuf,
        /// Some of: size, device, flash, wear, flight, sleep, speed, convert, text, python, seek, scale [default: all]
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo(),
        Task::Test => test(),
        Task::Wheel => python::wheel(),
        Task::Fuzz { seconds } => fuzz::all(seconds, 0),
        Task::Bench { corpus, only } => {
            setup::qemu()?;
            setup::target(M4.target)?;
            run(&mut cargo("build --release --package siltlog-bench --package siltlog-python"))?;
            run(Command::new(target_dir().join("release/siltlog-bench"))
                .arg(std::path::absolute(corpus)?)
                .args(only))
        }
    }
}

fn demo() -> Result<()> {
    let folder = target_dir().join("demo");
    std::fs::create_dir_all(&folder)?;
    let program = |name: &str| Command::new(target_dir().join("debug").join(name));
    let missing = match setup::has_qemu() {
        true => setup::target(M4.target).err().map(|error| error.to_string()),
        false => Some("qemu-system-arm is not installed".into()),
    };
    if let Some(reason) = missing {
        println!("Running the firmware's logging code on this computer, because {reason}.");
        run(&mut cargo("build --quiet --package firmware-example"))?;
        run(program("station").current_dir(&folder))?;
    } else {
        println!("Running the firmware on a {} under QEMU.", M4.name);
        M4.build_example("station")?
            .run(&folder)?
            .iter()
            .for_each(|message| println!("  firmware: {message}"));
    }

    run(&mut cargo("build --package siltlog-cli"))?;
    for (arguments, lines) in [
        ("info", 40),
        ("cat --stream events --format table", 12),
        ("cat --stream climate --format table", 10),
        ("cat --stream imu --format table", 7),
    ] {
        let mut silt = program("silt");
        silt.args(arguments.split(' ')).arg("station.silt").current_dir(&folder);
        println!("\n$ {}", describe(&silt));
        let output = silt.output()?;
        anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8(output.stdout)?;
        text.lines()
            .take(lines)
            .chain(text.lines().nth(lines).map(|_| "..."))
            .for_each(|line| println!("{line}"));
    }
    println!("\nThe log is {}", folder.join("station.silt").display());
    Ok(())
}

fn test() -> Result<()> {
    setup::components()?;
    [M4.target, M0.target, RISCV_TARGET].into_iter().try_for_each(setup::target)?;
    // Installing is mostly waiting, which the builds need not do.
    let installing = std::thread::spawn(|| {
        [setup::qemu, setup::chromium, setup::java, python::lint]
            .into_iter()
            .try_for_each(|step| step())
    });

    let deny = "-- -D warnings";
    let steps = [
        "fmt --all --check".to_owned(),
        "fmt --manifest-path fuzz/Cargo.toml --check".to_owned(),
        format!("clippy --locked --manifest-path fuzz/Cargo.toml {deny}"),
        format!("clippy --locked --workspace --all-targets {deny}"),
        format!(
            "clippy --package firmware-example --package firmware-bench --features firmware-bench/board --target {} {deny}",
            M4.target
        ),
        format!(
            "clippy --package siltlog-core --no-default-features --target {} {deny}",
            M0.target
        ),
        format!("build --package siltlog-core --features async,defmt,sdmmc --target {RISCV_TARGET}"),
        format!("build --package siltlog-core --features alloc --target {}", M0.target),
        "doc --no-deps --package siltlog-core --package siltlog --features siltlog-core/async,siltlog-core/sdmmc"
            .to_owned(),
        "build --locked --workspace --all-targets".to_owned(),
    ];
    let started = Instant::now();
    let step = |step: &str| {
        eprintln!("xtask: at {} s, cargo {step}", started.elapsed().as_secs());
        run(cargo(step).env("RUSTDOCFLAGS", "-D warnings"))
    };
    let built = steps.iter().try_for_each(|own| step(own));
    installing.join().expect("installing does not panic").and(built)?;
    // The suite also runs the firmware under QEMU, and holds it to its budgets.
    step("test --locked --workspace")?;
    python::test()?;
    eprintln!("xtask: at {} s, fuzzing", started.elapsed().as_secs());
    fuzz::all(5, 1)
}
