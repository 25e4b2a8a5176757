//! What people see: `info`, several streams at once, and a real terminal.

use std::io::Read;
use std::process::{Command, Stdio};

use siltlog::{Record, WriteOptions, Writer};

use crate::Folder;

const SILT: &str = env!("CARGO_BIN_EXE_silt");

#[derive(Record)]
struct Fast {
    #[silt(time = "us")]
    t: u64,
    #[silt(unit = "V")]
    volts: f32,
    noise: [u32; 2],
}

#[derive(Record)]
struct Slow<'a> {
    #[silt(time = "ms")]
    t: u32,
    text: &'a str,
}

/// Two boots, each of so many fast rows and two slow ones.
fn two_boots(rows: u64) -> Folder {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(1));
    for _ in 0..2 {
        let mut log = Writer::append(folder.path("two.silt"), WriteOptions::default()).unwrap();
        let (fast, slow) =
            (log.stream::<Fast>("fast").unwrap(), log.stream::<Slow>("slow").unwrap());
        (0..rows).for_each(|row| {
            log.push(
                fast,
                &Fast {
                    t: 500 + row * 1000,
                    volts: (300 + row % 9) as f32 / 100.0,
                    noise: [rng.u32(..), rng.u32(..)],
                },
            )
            .unwrap()
        });
        [(0, "up"), (2, "\x1b[2J\u{9b}")]
            .into_iter()
            .for_each(|(t, text)| log.push(slow, &Slow { t, text }).unwrap());
        log.finish().unwrap();
    }
    folder
}

/// What a shell command draws on a terminal of 30 columns.
fn drawn(folder: &Folder, command: &str) -> String {
    let mut script = Command::new("script");
    script.args([
        "-qec",
        &format!("stty rows 24 cols 30; {}", command.replace("silt cat", &format!("{SILT} cat"))),
        "/dev/null",
    ]);
    let output = script
        .current_dir(folder.0.path())
        .env("TERM", "xterm")
        .env("NO_COLOR", "1")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap().replace("\r\n", "\n")
}

#[test]
fn streams_are_interleaved_by_boot_and_time() {
    let folder = two_boots(3);
    let order = |line: &str| {
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        format!("{}{} ", line["stream"].as_str().unwrap(), line["row"]["t"])
    };
    assert_eq!(
        folder.silt("cat two.silt -f jsonl").out.lines().map(order).collect::<String>(),
        "slow0 fast500 fast1500 slow2 fast2500 ".repeat(2)
    );
    let table = folder.silt("cat two.silt -f table").out;
    let lines: Vec<_> =
        table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        [&lines[0], &lines[3], &lines[5]],
        [
            "0.000000 s slow t=0 ms text=up",
            r"0.002000 s slow t=2 ms text=\u{1b}[2J\u{9b}",
            "-- another boot --"
        ]
    );
    assert!(lines[2].starts_with("0.001500 s fast t=1500 us volts=3.01 V noise=["), "{table}");
}

#[test]
fn info_says_what_fills_the_log() {
    // With so many rows the blocks are in pages.
    for rows in [1001, 40_001] {
        let folder = two_boots(rows);
        let info: serde_json::Value =
            serde_json::from_str(&folder.silt("info two.silt --json").out).unwrap();
        let (stream, number) =
            (&info["streams"][0], |value: &serde_json::Value| value.as_f64().unwrap());
        assert_eq!(
            [&info["boots"], &stream["boots"], &stream["clock_ns"]["first"], &stream["seconds"]]
                .map(number),
            [2.0, 2.0, 500e3, (rows - 1) as f64 / 500.0]
        );
        let columns = stream["columns"][0].as_array().unwrap();
        let bits: Vec<_> = columns
            .iter()
            .map(|column| 8.0 * number(&column["bytes"]) / number(&column["values"]))
            .collect();
        assert!(bits[0] < 0.5 && bits[1] < 5.0 && (32.0..33.0).contains(&bits[3]), "{bits:?}");
        let share = columns.iter().map(|column| number(&column["bytes"])).sum::<f64>()
            / number(&stream["bytes"]);
        assert!((0.98..1.0).contains(&share), "{share}");
        assert!(
            columns[0]["coding"] == "even steps"
                && columns[1]["coding"].as_str().unwrap().starts_with("decimal"),
            "{columns:?}"
        );
        let text = folder.silt("info two.silt").out;
        assert!(
            text.contains(" in 2 boots, 1000.0 rows a second") && text.contains("boots       2"),
            "{text}"
        );
    }
}

#[test]
fn a_terminal_gets_a_table_that_fits_and_no_control_characters() {
    let folder = two_boots(1);
    assert_eq!(
        drawn(&folder, "silt cat two.silt -s fast --tail 1"),
        "silt: 2 of 4 columns fit; choose some with --columns, or see all with --format table\nt (us)  volts (V)  …\n──────  ─────────  …\n   500          3  …\n"
    );
    assert!(drawn(&folder, "silt cat two.silt -s fast -f table").contains("noise[1]"));
    for options in ["", "-s slow", "-s slow -f csv", "-f jsonl"] {
        let text = drawn(&folder, &format!("silt cat two.silt {options}"));
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn long_work_has_a_bar_on_a_terminal_only() {
    let folder = two_boots(1);
    // Opening a pipe takes as long as its writer does.
    let slowly = "(sleep 1.5; cat two.silt) | silt cat /dev/stdin -s slow -f csv";
    assert!(drawn(&folder, slowly).contains("opening"));
    assert!(!drawn(&folder, &format!("{slowly} 2>&1 | cat")).contains("opening"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = two_boots(20_000);
    for arguments in [
        "cat two.silt -s fast",
        "cat two.silt -f jsonl",
        "cat two.silt -f table",
        "info two.silt",
        "schema two.silt -s fast",
        "verify two.silt",
        "completions bash",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut child = Command::new(SILT)
            .args(arguments.split(' '))
            .current_dir(folder.0.path())
            .stdout(writer)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = String::new();
        child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert_eq!((child.wait().unwrap().code(), said.as_str()), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn every_command_has_examples_and_completes() {
    let folder = Folder::new();
    let help = folder.silt("--help").out;
    let commands: Vec<_> = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(commands.len() > 10);
    for command in commands {
        assert!(folder.silt(&format!("{command} --help")).out.contains("Example"), "{command}");
    }
    folder.write("silt.bash", folder.silt("completions bash").out);
    let complete = "source silt.bash; COMP_WORDS=(silt import --dat); COMP_CWORD=2; _silt silt --dat import; echo $COMPREPLY";
    assert_eq!(
        Command::new("bash")
            .args(["-c", complete])
            .current_dir(folder.0.path())
            .output()
            .unwrap()
            .stdout,
        b"--dates\n"
    );
}
