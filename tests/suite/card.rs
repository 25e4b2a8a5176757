//! Files on an SD card, on a real FAT image.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use embedded_sdmmc::Block;
use siltlog::{Identity, Reader};
use siltlog_core::storage::card::{Card, CardError, Files};
use siltlog_core::writer::IoError;
use siltlog_core::{Blob, Record, Writer};
use siltlog_tests::card::{Noon, SdCard};
use siltlog_tests::power::Tear;
use siltlog_tests::sweep::{CardRig, Rig};
use siltlog_tests::workload::Boot;

use crate::support::{IDENTITY, open, read_rows, signals};

const FILES: Files = Files { prefix: "LOG", len: 32 << 10, count: 4 };

#[derive(Record, Debug, PartialEq)]
struct Sample {
    n: u32,
    noise: u64,
}

fn sample(n: u32) -> Sample {
    Sample { n, noise: fastrand::Rng::with_seed(n.into()).u64(..) }
}

/// One boot, which commits every 500 rows. Returns the first row that was not committed.
fn boot(card: &SdCard, identity: Identity, rows: std::ops::Range<u32>) -> u32 {
    let (mut buffer, mut stage) = ([0; 4096], vec![Block::new(); 8]);
    let (mut card, config) =
        Card::mount(card, Noon, FILES, identity, &mut stage, &mut buffer).unwrap();
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Sample>("s").unwrap();
    for first in rows.clone().step_by(500) {
        let written = (first..rows.end.min(first + 500))
            .try_for_each(|n| log.write(stream, &sample(n), &mut card));
        match written.and_then(|()| log.commit(&mut card)) {
            Err(IoError::Medium(CardError::Full)) => return first,
            committed => committed.unwrap(),
        }
    }
    rows.end
}

/// The rows of each file, read alone.
fn rows(card: &SdCard) -> Vec<Vec<Sample>> {
    let files = card
        .files()
        .unwrap()
        .into_iter()
        .filter(|file| file.0.starts_with("LOG"))
        .map(|file| file.1);
    files
        .filter(|file| !matches!(Reader::from_bytes(file.clone()), Err(siltlog::Error::Blank)))
        .map(|file| read_rows(&file, "s"))
        .collect()
}

#[test]
fn a_log_goes_on_after_a_reboot_through_files_that_each_read_alone() {
    for card in [SdCard::formatted(8, 1024), SdCard::formatted(40, 512)] {
        for first in (0..9000).step_by(1500) {
            boot(&card, IDENTITY, first..first + 1500);
        }
        let names: Vec<_> = card.files().unwrap().into_iter().map(|file| file.0).collect();
        assert_eq!(names, ["LOG0000.SLT", "LOG0001.SLT", "LOG0002.SLT", "LOG0003.SLT"]);
        assert_eq!(rows(&card).len(), 3);
        assert!(rows(&card).into_iter().flatten().eq((0..9000).map(sample)));
    }
}

#[test]
fn logging_writes_each_sector_once_many_at_a_time_and_no_metadata() {
    let card = SdCard::formatted(8, 1024);
    boot(&card, IDENTITY, 0..0);
    let prepared = std::mem::take(&mut card.state.borrow_mut().writes);
    let end = boot(&card, IDENTITY, 0..4000) + boot(&card, IDENTITY, 4000..50_000) - 4000;
    assert!(
        end < 50_000
            && rows(&card).into_iter().flatten().take(end as usize).eq((0..end).map(sample))
    );

    let writes = card.state.borrow().writes.clone();
    let sectors: Vec<_> =
        writes.iter().flat_map(|&(first, len)| first..first + len as u32).collect();
    assert_eq!(sectors.iter().collect::<HashSet<_>>().len(), sectors.len());
    // The FAT and the directory were written more than once as the files were made.
    assert!(
        sectors
            .iter()
            .all(|&sector| prepared.iter().filter(|write| write.0 == sector).count() == 1)
    );
    assert!(sectors.len() > 3 * writes.len(), "{writes:?}");
}

#[test]
fn another_generation_starts_in_the_next_file() {
    let card = SdCard::formatted(8, 1024);
    boot(&card, IDENTITY, 0..2);
    boot(&card, Identity { generation: 2, ..IDENTITY }, 7..8);
    boot(&card, IDENTITY, 9..10);
    assert_eq!(rows(&card), [vec![sample(0), sample(1)], vec![sample(7)], vec![sample(9)]]);
}

#[test]
fn files_that_cannot_work_are_refused() {
    let card = SdCard::formatted(8, 1024);
    boot(&card, IDENTITY, 0..2);
    let mount =
        |files| Card::mount(&card, Noon, files, IDENTITY, &mut [Block::new()], &mut [0; 512]).err();
    assert!(matches!(mount(Files { len: 1000, ..FILES }), Some(CardError::Layout)));
    assert!(matches!(mount(Files { len: 1024, ..FILES }), Some(CardError::OtherFiles)));
    assert!(matches!(
        mount(Files { prefix: "BIG", len: 64 << 20, count: 1 }),
        Some(CardError::Card(_))
    ));
    assert_eq!(rows(&card), [[sample(0), sample(1)]]);
}

#[test]
fn a_blob_may_span_files() {
    #[derive(Record)]
    struct Shot(Blob);

    let (card, image) =
        (SdCard::formatted(8, 1024), signals::bytes(&mut fastrand::Rng::with_seed(1), 70_000));
    let (mut buffer, mut stage) = ([0; 4096], [Block::new()]);
    let (mut medium, config) =
        Card::mount(&card, Noon, FILES, IDENTITY, &mut stage, &mut buffer).unwrap();
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let shots = log.stream::<Shot>("s").unwrap();
    let mut blob = log.begin_blob(shots, "value").unwrap();
    log.write_blob(&mut blob, &image, &mut medium).unwrap();
    log.write(shots, &Shot(blob.finish()), &mut medium).unwrap();
    log.commit(&mut medium).unwrap();

    let log = Reader::concat(card.files().unwrap()[..3].iter().map(|file| open(&file.1))).unwrap();
    let batch = log.scan("s").unwrap().batches().unwrap().next().unwrap().unwrap();
    assert!(batch.column(0).as_binary::<i32>().value(0) == image);
}

/// Adding files is the one time that the FAT and the directory are written beside a log.
#[test]
fn torn_metadata_loses_no_committed_row() {
    let mut rig = CardRig::new(SdCard::formatted(3, 512), 4096, 4);
    rig.run(Boot { updated: false, rows: 900, seed: 1 });
    rig.files.count += 2;
    let (boot, mut ruined) = (Boot { updated: true, rows: 20, seed: 2 }, 0);
    rig.power_up(None, 0);
    for step in 0..rig.clone().run(boot) {
        for tear in Tear::ALL {
            let mut torn = rig.clone();
            torn.power_up(Some((step, tear)), step);
            torn.run(boot);
            torn.check_image().unwrap_or_else(|fault| panic!("{tear:?} at step {step}: {fault}"));
            ruined += usize::from(torn.check().is_err());
        }
    }
    assert!(ruined > 0, "no cut reached the file system");
}

#[test]
fn deleting_an_early_file_does_not_send_the_log_back_over_later_ones() {
    let card = SdCard::formatted(8, 1024);
    boot(&card, IDENTITY, 0..4000);
    let (first, card) = (rows(&card)[1][0].n, card.without("LOG0000.SLT").unwrap());
    boot(&card, IDENTITY, 4000..9000);
    assert!(rows(&card).into_iter().flatten().eq((first..9000).map(sample)));
}
