//! The log of the flight example: its messages, and the rows that it lost.

use xtask::firmware::{M0, M4};

use crate::{Folder, fails};

#[test]
fn messages_are_spelled_out_only_by_their_own_build() {
    let folder = Folder::with_log();
    for (board, name) in [(M4, "other.elf"), (M0, "own.elf")] {
        let firmware = board.build_example("flight").unwrap();
        firmware.run(folder.0.path()).unwrap();
        std::fs::copy(firmware.path, folder.path(name)).unwrap();
        std::fs::copy(folder.path("flight.silt"), folder.path(name).with_extension("silt"))
            .unwrap();
    }
    let run = folder.silt("cat own.silt --elf own.elf");
    let lines: Vec<Vec<_>> = run.out.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        (run.status, lines.len(), &lines[0][..]),
        (0, 6, &["t", "level", "message", "location"][..]),
        "{}",
        run.err
    );
    assert!(
        run.out.contains("INFO,\"armed, with 4096 bytes for the log\"")
            && lines[5][1..3] == ["WARN", "fault 4 of motor 3"],
        "{}",
        run.out
    );

    let followed = folder.silt("follow own.silt --elf own.elf");
    assert!(followed.out == run.out && followed.err.contains("lost on the device"));
    assert!(folder.silt("follow own.silt --elf other.elf").err.contains("add --elf for the build"));

    fails(folder.silt("cat own.silt --elf other.elf"), 1, "other.elf is of another build");
    fails(folder.silt("cat own.silt --elf data.csv"), 1, "data.csv is not an ELF file");
    fails(folder.silt("cat data.silt --elf own.elf"), 1, "no stream of defmt messages");
    let partly = folder.silt("cat own.silt other.silt --elf own.elf");
    assert!(
        partly.out.matches("<message").count() == 5
            && partly.err.contains("add --elf for the build")
    );
    assert_eq!(
        folder
            .silt("cat own.silt other.silt --elf own.elf --elf other.elf")
            .out
            .matches("armed")
            .count(),
        2
    );

    let info = folder.silt("info own.silt");
    let json: serde_json::Value =
        serde_json::from_str(&folder.silt("info own.silt --json").out).unwrap();
    let lost = json["streams"][0]["lost_rows"].as_u64().unwrap();
    assert!(
        info.status == 0 && lost > 0 && info.out.contains(&format!(", {lost} rows lost")),
        "{}",
        info.out
    );
}
