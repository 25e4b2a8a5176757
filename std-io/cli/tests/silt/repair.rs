//! `silt verify` and `silt recover`.

use std::fs;

use siltlog_tests::card::SdCard;
use siltlog_tests::sweep::{CardRig, Rig, RingRig};
use siltlog_tests::workload::Boot;

use crate::{Folder, fails};

const BOOT: Boot = Boot { updated: true, rows: 2000, seed: 1 };

fn numbers(folder: &Folder, log: &str) -> Vec<u32> {
    let run = folder.silt(&format!("cat {log} --columns n"));
    assert_eq!(run.status, 0, "{}", run.err);
    run.out.lines().skip(1).map(|line| line.parse().unwrap()).collect()
}

fn card() -> CardRig {
    let mut rig = CardRig::new(SdCard::formatted(3, 512), 8192, 8);
    rig.run(BOOT);
    rig
}

#[test]
fn a_dump_of_a_ring_reads_as_it_is_and_recovers_to_a_plain_log() {
    let (folder, mut rig) = (Folder::new(), RingRig::<4, 1024>::new(6));
    rig.run(BOOT);
    folder.write("flash.bin", rig.flash.dump());
    let rows = numbers(&folder, "flash.bin");
    assert!(rows[0] > 0 && rows.iter().copied().eq(rows[0]..2000));
    let verified = folder.silt("verify flash.bin");
    assert!(
        verified.status == 0
            && verified
                .out
                .ends_with("intact and unfinished; the ring has overwritten its start.\n"),
        "{}",
        verified.out
    );

    assert_eq!(folder.silt("recover flash.bin -o clean.silt").status, 0);
    assert_eq!(numbers(&folder, "clean.silt"), rows);
}

#[test]
fn a_card_whose_file_system_is_ruined_gives_every_row() {
    let (folder, mut image) = (Folder::new(), card().card.image());
    let data = image.windows(2).position(|bytes| bytes == siltlog::core::frame::MARKER).unwrap();
    image[..data].fill(0x5a);
    folder.write("card.img", &image);
    assert_eq!(folder.silt("recover card.img -o clean.silt").status, 0);
    assert!(numbers(&folder, "clean.silt").into_iter().eq(0..2000));
    assert!(folder.silt("verify clean.silt").out.ends_with("The log is intact and finished.\n"));

    fails(folder.silt("recover card.img -o card.img --force"), 1, "must not be the input");
    assert!(fs::read(folder.path("card.img")).unwrap() == image);
    fails(folder.silt("recover schema.json -o none.silt"), 1, "header");
}

#[test]
fn damage_is_placed_by_offset_and_rows_and_recovered_around() {
    let (folder, mut log) = (Folder::new(), card().card.files().unwrap().remove(0).1);
    folder.write("whole.slt", &log);
    log[3072..3584].fill(0x33);
    folder.write("hurt.slt", &log);

    let verified = folder.silt("verify hurt.slt");
    let line = |start: &str| {
        verified
            .out
            .lines()
            .find(|line| line.starts_with(start))
            .unwrap_or_else(|| panic!("{}", verified.out))
    };
    let range = |line: &str| {
        let (start, end) = line.split_whitespace().nth(2).unwrap().split_once("..").unwrap();
        start.parse::<u32>().unwrap()..end.parse().unwrap()
    };
    assert!(
        verified.status == 3
            && range(line("damaged")).contains(&3300)
            && line("intact").contains("rows 0..")
    );

    assert_eq!(folder.silt("recover hurt.slt -o clean.silt").status, 3);
    let mut expected = numbers(&folder, "whole.slt");
    expected.retain(|n| !range(line("missing")).contains(n));
    assert_eq!(numbers(&folder, "clean.silt"), expected);
}
