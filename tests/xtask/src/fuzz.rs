//! Running the targets in `fuzz/`.

use anyhow::{Result, ensure};

use crate::{cargo, run, setup};

/// Runs each target for so many seconds; a seed of zero is a random one. `fuzz/artifacts` gets any
/// input that fails.
pub fn all(seconds: u32, seed: u32) -> Result<()> {
    setup::cargo_fuzz()?;
    let listed = String::from_utf8(cargo("fuzz list").output()?.stdout)?;
    ensure!(!listed.is_empty(), "cargo-fuzz lists no targets");
    for target in listed.lines() {
        eprintln!("xtask: fuzzing {target} for {seconds} s");
        // With no sanitizer, stable Rust will do.
        let limits = format!(
            "-max_total_time={seconds} -seed={seed} -timeout=20 -len_control=10 -verbosity=0 -print_final_stats=1"
        );
        run(&mut cargo(&format!(
            "fuzz run --sanitizer none --codegen-units 16 {target} -- {limits}"
        )))?;
    }
    Ok(())
}
