//! Links for the example's boards, and picks the type of row that `replay` logs.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-env-changed=SILT_ROW");
    let row = var("SILT_ROW")
        .unwrap_or_else(|_| concat!(env!("CARGO_MANIFEST_DIR"), "/src/imu_row.rs").into());
    println!("cargo::rustc-env=ROW_SOURCE={row}");
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "none") {
        println!("cargo::rustc-link-arg-bins=-Tlink.x");
        for program in ["replay", "wake", "interrupt"] {
            println!("cargo::rustc-link-arg-bin={program}=-Tdefmt.x");
        }
    }
}
