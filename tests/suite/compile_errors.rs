//! What cannot be logged does not compile, and the error says what to do.

use std::fs;

const CASES: [(&str, &str); 10] = [
    ("struct A { len: usize }", "log any other type as one of those: `#[silt(as = u32"),
    ("struct B { inner: Option<Option<u8>> }", "wrap the inner `Option`"),
    ("struct C { samples: [u16; 5000] }", "log long arrays as slices"),
    (
        "struct D { #[silt(time = \"min\")] t: u32 }",
        "a time unit is \"s\", \"ms\", \"us\" or \"ns\"",
    ),
    ("struct E { #[silt(time = \"s\")] t: bool }", "`time` and `utc` need a number"),
    ("struct F { #[silt(units = \"V\")] v: u8 }", "expected one of: unit, scale"),
    ("struct G { a: u8, #[silt(rename = \"a\")] b: u8 }", "the name `a` is taken"),
    ("struct H;", "at least one field"),
    ("union I { a: u8 }", "log an enum instead"),
    ("struct J { #[silt(time = \"s\", wraps)] t: Option<u8> }", "not an `Option`"),
];

#[test]
fn each_says_what_to_do() {
    let folder = xtask::target_dir().join("compile-errors");
    fs::create_dir_all(folder.join("examples")).unwrap();
    let core = xtask::root().join("core");
    fs::write(folder.join("Cargo.toml"), format!("[workspace]\n[package]\nname = 'cases'\nedition = '2024'\n[dependencies]\nsiltlog-core.path = {core:?}")).unwrap();
    fs::copy(xtask::root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    for (source, advice) in CASES {
        fs::write(
            folder.join("examples/case.rs"),
            format!("#[derive(siltlog_core::Record)] {source} fn main() {{}}"),
        )
        .unwrap();
        let output = xtask::cargo("check --offline --quiet --example case")
            .current_dir(&folder)
            .output()
            .unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && errors.contains(advice), "{source}\n{errors}");
    }
}
