//! `silt follow` on files and on standard input.

use std::fs::{self, OpenOptions};
use std::io::{Seek, SeekFrom, Write};

use siltlog::Record;

use super::{Following, Tick, config, log_of, spawn, starts, ticks, writer};
use crate::{Folder, Run, fails};

fn write_at(folder: &Folder, offset: usize, bytes: &[u8]) {
    let mut file = OpenOptions::new().write(true).open(folder.path("a.silt")).unwrap();
    file.seek(SeekFrom::Start(offset as u64)).unwrap();
    file.write_all(bytes).unwrap();
}

fn piped(folder: &Folder, arguments: &str, bytes: &[u8]) -> Run {
    let mut following = Following::start(folder, arguments);
    following.send(bytes);
    following.child.stdin = None;
    following.ends()
}

#[track_caller]
fn succeeds(run: Run, out: &str) {
    assert_eq!((run.status, &*run.out), (0, out), "{}", run.err);
}

#[test]
fn a_file_is_followed_from_before_it_exists_to_its_tail() {
    let (folder, log) = (Folder::new(), ticks(config("probe", 1), 0..3));
    let (following, cut) = (Following::start(&folder, "a.silt --new"), starts(&log)[6] + 5);
    following.says("waiting for a.silt to appear");
    folder.write("a.silt", "");
    following.says("waiting for a log");
    write_at(&folder, 0, &log[..cut]);
    following.prints("n\n0\n1\n");
    write_at(&folder, cut, &log[cut..]);
    succeeds(following.ends(), "2\n");
}

#[test]
fn a_file_that_was_filled_beforehand_is_followed_in_place() {
    let (log, old) = (ticks(config("probe", 2), 0..4), ticks(config("probe", 1), 100..200));
    let at = starts(&log);
    for filling in [vec![0; 1 << 20], vec![0xff; 4096], old] {
        let folder = Folder::new();
        folder.write("a.silt", filling);
        write_at(&folder, 0, &log[..at[6] + 5]);
        let following = Following::start(&folder, "a.silt --save copy.silt");
        following.prints("n\n0\n1\n");
        write_at(&folder, at[6], &log[at[6]..at[7]]);
        following.prints("2\n");
        write_at(&folder, at[7], &log[at[7]..]);
        succeeds(following.ends(), "3\n");
        assert_eq!(fs::read(folder.path("copy.silt")).unwrap(), log);
    }
}

#[test]
fn frames_after_a_long_hole_in_a_file_are_found() {
    let (folder, log) = (Folder::new(), ticks(config("probe", 1), 0..4));
    let at = starts(&log);
    folder.write("a.silt", [&log[..at[6]], &vec![0; 5 << 20], &log[at[7]..]].concat());
    let run = Following::start(&folder, "a.silt").ends();
    assert_eq!(run.out, "n\n0\n1\n3\n");
    fails(run, 3, "rows 2..3 of stream \"ticks\" in boot 0 are missing");
}

#[test]
fn a_file_that_is_cut_overwritten_or_replaced_is_read_again() {
    let folder = Folder::new();
    let unfinished = |generation, numbers| {
        let log = ticks(config("probe", generation), numbers);
        log[..*starts(&log).last().unwrap()].to_vec()
    };
    folder.write("a.silt", unfinished(1, 0..3));
    let following = Following::start(&folder, "a.silt --new");
    following.says("passed over the 3 rows");
    folder.write("a.silt", unfinished(2, 10..12));
    following.prints("n\n10\n11\n");
    write_at(&folder, 0, &unfinished(3, 20..21));
    following.prints("20\n");
    folder.write("b.silt", ticks(config("other", 1), 30..32));
    fs::rename(folder.path("b.silt"), folder.path("a.silt")).unwrap();
    let run = following.ends();
    assert!(run.err.contains("a.silt was replaced"), "{}", run.err);
    succeeds(run, "30\n31\n");
}

#[test]
fn a_late_receiver_is_told_what_it_waits_for_and_what_noise_took() {
    let (folder, mut config) = (Folder::new(), config("probe", 1));
    config.repeat_len = Some(200);
    let mut log = ticks(config, 0..60);
    let (mut following, at) = (Following::start(&folder, "-"), starts(&log));
    following.send(&log[at[5] + 3..at[6]]);
    following.says("waiting for a log");
    following.send(&log[at[6]..at[9]]);
    following.says("joined a log after its first 6 frames");
    following.says("waiting for the writer to repeat its schemas");
    log.remove(at[9] + 6);
    following.send(&log[at[9]..]);
    following.prints("n\n2\n3\n4\n6\n");
    following.child.stdin = None;
    let run = following.ends();
    assert!(run.out.ends_with("58\n59\n"));
    fails(run, 3, "1 frame is damaged or missing");
}

#[derive(Record)]
struct Wider {
    n: u64,
    #[silt(scale = 0.5)]
    level: u8,
}

#[test]
fn a_changed_schema_goes_on_unless_csv_cannot() {
    let (folder, config) = (Folder::new(), config("probe", 1));
    let (narrow, wide) = (ticks(config, 0..2), log_of(config, [Wider { n: 2, level: 3 }]));
    let both = [&narrow[..], &wide].concat();
    succeeds(
        piped(&folder, "- -s ticks -f jsonl --scaled", &both),
        "{\"n\":0}\n{\"n\":1}\n{\"n\":2,\"level\":1.5}\n",
    );
    succeeds(
        piped(&folder, "- --columns _device,n --where n>0", &both),
        "_device,n\nprobe,1\nprobe,2\n",
    );
    fails(piped(&folder, "-", &both), 1, "CSV needs fixed columns");

    let run = piped(&folder, "- --columns level", &[&wide[..], &narrow, &wide].concat());
    assert!(run.err.contains("its rows are left out"), "{}", run.err);
    succeeds(run, "level\n3\n3\n");
}

#[derive(Record)]
struct Said<'a> {
    text: &'a str,
}

#[test]
fn several_streams_come_in_order_and_csv_takes_one() {
    let (folder, mut bytes) = (Folder::new(), Vec::new());
    let mut log = writer(&mut bytes, config("probe", 1));
    let (ticks, said) = (log.stream::<Tick>("ticks").unwrap(), log.stream::<Said>("said").unwrap());
    log.push(said, &Said { text: "\x1b[2J" }).unwrap();
    log.commit().unwrap();
    log.push(ticks, &Tick { n: 1 }).unwrap();
    log.finish().unwrap();
    folder.write("a.silt", bytes);
    succeeds(folder.silt("follow a.silt -f table"), "said   text=\\u{1b}[2J\nticks  n=1\n");
    succeeds(folder.silt("follow a.silt -s ticks"), "n\n1\n");
    assert!(
        folder
            .silt("follow a.silt -f jsonl")
            .out
            .ends_with("{\"stream\":\"ticks\",\"row\":{\"n\":1}}\n")
    );
    fails(
        folder.silt("follow a.silt"),
        2,
        "CSV needs one stream, and the log has several; choose one with --stream: ticks, said",
    );
    fails(folder.silt("follow a.silt -s tocks"), 1, "no stream \"tocks\"");
    fails(folder.silt("follow a.silt -s ticks -c m"), 1, "no column \"m\"");
}

#[test]
fn mistakes_are_named() {
    let folder = Folder::with_log();
    fails(folder.silt("follow data.silt --baud 9600"), 2, "--baud is for a serial port");
    fails(folder.silt("follow - --new"), 2, "--new is for a file");
    fails(folder.silt("follow data.silt -c _utc"), 2, "_utc needs anchors");
    fails(folder.silt("follow ."), 1, "is a folder");
    fails(folder.silt("follow data.silt --elf data.csv"), 1, "not an ELF file");
    fails(folder.silt("follow data.silt --save data.csv"), 1, "add --force");
    fails(
        folder.silt("follow data.silt --save ./data.silt --force"),
        1,
        "must not name the source",
    );
    fails(piped(&folder, "-", b"hello"), 1, "standard input: not a siltlog file");
    assert_eq!(folder.silt("compact data.silt -o all.silt").status, 0);
    fails(folder.silt("follow all.silt"), 1, "a compacted log cannot be followed");

    succeeds(
        folder.silt("follow data.silt --save data.csv --force"),
        &folder.silt("cat data.silt").out,
    );
    assert_eq!(
        fs::read(folder.path("data.csv")).unwrap(),
        fs::read(folder.path("data.silt")).unwrap()
    );
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut child = spawn(&Folder::new(), "-");
    // Another test's child may hold the pipe for a moment, so rows go on until it has ended.
    let (log, mut input) = (ticks(config("probe", 1), 0..3), child.stdin.take().unwrap());
    child.stdout = None;
    while input.write_all(&log).is_ok() {}
    let output = child.wait_with_output().unwrap();
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && notes.lines().all(|note| note.contains("device")),
        "{notes}"
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_every_byte_saved() {
    let (folder, log) = (Folder::new(), ticks(config("probe", 1), 0..9));
    let (mut following, at) = (Following::start(&folder, "- --save copy.silt"), starts(&log));
    following.send(&log[..at[5]]);
    following.prints("n\n0\n");
    following.send(&log[at[5]..at[7] + 4]);
    following.prints("1\n2\n");
    let kill = format!("kill -INT {}", following.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    succeeds(following.ends(), "");
    assert_eq!(fs::read(folder.path("copy.silt")).unwrap(), log[..at[7] + 4]);
}
