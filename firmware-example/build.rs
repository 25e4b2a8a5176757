//! Tells the linker which of QEMU's boards the target stands for.

use std::env::var;

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::rerun-if-changed=memory");
    if var("CARGO_CFG_TARGET_OS")? == "none" {
        let board = if var("TARGET")?.starts_with("thumbv6m") { "microbit" } else { "mps2-an386" };
        println!("cargo::rustc-link-search={}/memory/{board}", var("CARGO_MANIFEST_DIR")?);
        println!("cargo::rustc-link-arg-bins=-Tlink.x");
        println!("cargo::rustc-link-arg-bins=-Tdefmt.x");
        // The ID that tells `silt cat --elf` which build logged a message.
        println!("cargo::rustc-link-arg-bin=flight=--build-id=sha1");
        println!(
            "cargo::rustc-link-arg-bin=flight=-T{}/memory/build-id.x",
            var("CARGO_MANIFEST_DIR")?
        );
    }
    Ok(())
}
