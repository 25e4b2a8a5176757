//! The `silt` program, run as people run it.

mod fleet;
mod follow;
mod formats;
mod loggers;
mod messages;
mod nested;
mod packing;
mod plot;
mod repair;
mod schemas;
#[cfg(feature = "s3")]
mod store;
mod tables;
mod terminal;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const SCHEMA: &str = r#"{"columns": [
    {"name": "t", "type": "u64", "nullable": false},
    {"name": "on", "type": "bool"},
    {"name": "level", "type": "i8", "nullable": true},
    {"name": "volts", "type": "f32", "nullable": true, "unit": "V"},
    {"name": "note", "type": "string", "nullable": true},
    {"name": "raw", "type": "bytes"}
], "time_column": "t", "time_unit": "us"}"#;

const CSV: &str = "t,on,level,volts,note,raw
18446744073709551615,true,-128,3.31,\"a, \"\"b\"\"\nc\",00ff
2,false,,-0,\"\",\"\"
3,true,127,NaN,,1ec0
4,false,0,,温度,ab
";

struct Folder(TempDir);

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("schema.json", SCHEMA);
        folder
    }

    fn with_log() -> Self {
        let folder = Self::new();
        assert_eq!(folder.import(CSV).status, 0);
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn silt(&self, arguments: &str) -> Run {
        self.silt_with(arguments, &[])
    }

    /// Arguments are split at spaces; `~` stands for one within an argument.
    fn silt_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Run {
        let output = Command::new(env!("CARGO_BIN_EXE_silt"))
            .args(arguments.split(' ').map(|argument| argument.replace('~', " ")))
            .env_clear()
            .envs(variables.iter().copied())
            .current_dir(self.0.path())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run {
            status: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    fn import(&self, csv: impl AsRef<[u8]>) -> Run {
        self.write("data.csv", csv);
        self.silt("import data.csv --schema schema.json -o data.silt --force")
    }
}

#[track_caller]
fn fails(run: Run, status: i32, message: &str) {
    assert!(
        run.status == status && run.err.contains(message),
        "status {}: {}",
        run.status,
        run.err
    );
}
