//! The ring on a strict simulated flash.

use siltlog::{Error, Identity, Reader};
use siltlog_core::reader::{ReadError, Rows};
use siltlog_core::record::FieldType;
use siltlog_core::scanner::Gap;
use siltlog_core::storage::flash::{FlashError, Ring, WhenFull};
use siltlog_core::writer::IoError;
use siltlog_core::{Record, WriteError, Writer};
use siltlog_tests::flash::Flash;
use siltlog_tests::sweep;

use crate::support::{IDENTITY, Noisy, noisy, open, read_rows, span};

type Small = Flash<8, 1024>;

fn whole<const WORD: usize, const SECTOR: usize>(
    flash: &Flash<WORD, SECTOR>,
) -> std::ops::Range<u32> {
    0..(flash.wear.erases.len() * SECTOR) as u32
}

/// One boot, which commits every ten rows. Returns the first row that was not committed.
fn boot<const WORD: usize, const SECTOR: usize>(
    flash: &mut Flash<WORD, SECTOR>,
    when_full: WhenFull,
    identity: Identity,
    rows: std::ops::Range<u32>,
) -> u32 {
    let (mut buffer, range) = ([0; 1024], whole(flash));
    let (mut ring, config) = Ring::mount(flash, range, when_full, identity, &mut buffer).unwrap();
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    for first in rows.clone().step_by(10) {
        (first..rows.end.min(first + 10)).for_each(|n| log.push(stream, &noisy(n)).unwrap());
        match log.commit(&mut ring) {
            Err(IoError::Medium(FlashError::Full)) => return first,
            committed => committed.unwrap(),
        }
    }
    rows.end
}

#[test]
fn a_sample_of_power_cuts_loses_invents_and_repeats_nothing() {
    for medium in sweep::MEDIA {
        let one_in = match medium {
            "card" => 2,
            "emergency" => 1,
            _ if medium.starts_with("journal") || medium.starts_with("upload") => 61,
            "32x131072x3" => 4999,
            _ => 23,
        };
        let cuts = sweep::run(medium, 7, |case| case.step % one_in == 1 % one_in)
            .unwrap_or_else(|failure| panic!("{failure}"));
        assert!(cuts >= 10, "only {cuts} cuts in {medium}");
    }
}

#[test]
fn a_torn_stamp_is_not_uploaded_as_if_its_cell_were_settled() {
    let cuts = sweep::run("upload-4x512", 1, |case| case.boot == 1 && case.step < 30);
    assert!(cuts.unwrap() > 0);
}

#[test]
fn wear_is_even_and_no_word_is_written_twice() {
    let mut flash = Small::new(16);
    for first in (0..30_000).step_by(250) {
        boot(&mut flash, WhenFull::Overwrite, IDENTITY, first..first + 250);
    }
    let erases = &flash.wear.erases;
    assert!(erases.iter().all(|&count| count > 10 && count.abs_diff(erases[0]) <= 1), "{erases:?}");
    assert_eq!(flash.wear.refused, 0);
    let (dump, per_sector) = (flash.dump(), 1024 / 10);
    assert!(span(&dump).end == 30_000 && span(&dump).len() > 10 * per_sector, "{:?}", span(&dump));
    assert!(open(&dump).health().overwritten && !open(&dump).health().is_damaged());
}

#[test]
fn a_mount_reads_few_sectors_and_seldom_costs_an_erase() {
    let mut flash = Flash::<4, 4096>::new(1024);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..40_000);
    let erases: u64 = flash.wear.erases.iter().sum();
    for n in 40_000..40_040 {
        flash.wear.reads.fill(0);
        boot(&mut flash, WhenFull::Overwrite, IDENTITY, n..n + 1);
        assert!(flash.wear.reads.iter().filter(|&&reads| reads > 0).count() <= 4 * 10);
    }
    assert!(flash.wear.erases.iter().sum::<u64>() - erases <= 3);
    assert_eq!(span(&flash.dump()), 0..40_040);
}

#[test]
fn a_commit_after_erasing_ahead_does_not_erase() {
    let (mut flash, mut buffer) = (Small::new(8), [0; 1024]);
    let (mut ring, config) =
        Ring::mount(&mut flash, 0..8192, WhenFull::Overwrite, IDENTITY, &mut buffer).unwrap();
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.stream::<Noisy>("s").unwrap();
    for n in 0..2000 {
        ring.erase_ahead().unwrap();
        let erases = ring.flash().wear.erases.clone();
        log.push(stream, &noisy(n)).unwrap();
        log.commit(&mut ring).unwrap();
        assert_eq!(ring.flash().wear.erases, erases);
    }
    assert_eq!(span(&flash.dump()).end, 2000);
}

#[test]
fn a_ring_that_stops_keeps_its_start_until_a_new_generation() {
    let mut flash = Small::new(6);
    let end = boot(&mut flash, WhenFull::Stop, IDENTITY, 0..10_000);
    assert_eq!(boot(&mut flash, WhenFull::Stop, IDENTITY, 20_000..20_010), 20_000);
    let kept = span(&flash.dump());
    assert!(kept.start == 0 && kept.end >= end && end > 400, "{kept:?} {end}");

    assert_eq!(
        boot(&mut flash, WhenFull::Stop, Identity { generation: 2, ..IDENTITY }, 50..70),
        70
    );
    assert_eq!(span(&flash.dump()), 50..70);
    assert!(
        open(&flash.dump()).health().incidents.iter().any(|incident| incident.gap == Gap::Stale)
    );
}

#[test]
fn rings_that_cannot_work_are_refused() {
    let mount = |flash: &mut Small, range| {
        Ring::mount(flash, range, WhenFull::Overwrite, IDENTITY, &mut [0; 512]).err()
    };
    let mut flash = Small::new(8);
    assert!(matches!(Reader::from_bytes(flash.dump()), Err(Error::Blank)));
    for range in [0..2048, 100..8192, 0..9216] {
        assert_eq!(mount(&mut flash, range), Some(FlashError::Geometry));
    }
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..500);
    assert_eq!(mount(&mut flash, 0..4096), Some(FlashError::OtherRing));

    let (mut tiny, mut buffer) = (Flash::<4, 256>::new(3), [0; 2048]);
    let (_, config) =
        Ring::mount(&mut tiny, 0..768, WhenFull::Overwrite, IDENTITY, &mut buffer).unwrap();
    let refusal = Writer::new(&mut buffer, config).and_then(|mut log| {
        log.stream::<Noisy>("a stream whose name alone takes a good part of a sector").map(drop)
    });
    assert!(matches!(refusal, Err(WriteError::MediumTooSmall { .. })), "{refusal:?}");
}

#[test]
fn a_word_that_will_not_take_a_write_costs_no_row() {
    let mut flash = Small::new(8);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..10);
    flash.spoil(800);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 10..300);
    assert_eq!((flash.wear.refused, span(&flash.dump())), (1, 0..300));
}

#[test]
fn a_dump_may_have_other_things_around_the_ring() {
    let mut flash = Flash::<32, 2048>::new(5);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..5000);
    let program = crate::support::signals::bytes(&mut fastrand::Rng::with_seed(1), 12_345);
    assert_eq!(span(&[&program[..], &flash.dump(), &[0xff; 777]].concat()), span(&flash.dump()));
}

#[test]
fn the_device_reads_what_the_desktop_does() {
    let (mut flash, mut buffer) = (Small::new(8), [0; 1024]);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..3000);
    let expected = read_rows::<Noisy>(&flash.dump(), "s");
    let (mut ring, _) =
        Ring::mount(&mut flash, 0..8192, WhenFull::Overwrite, IDENTITY, &mut buffer).unwrap();
    let (mut reader, mut rows) = (
        siltlog_core::Reader::new(ring.source(), "s", Noisy::SCHEMA, &mut buffer).unwrap(),
        Vec::new(),
    );
    while let Some(block) = reader.next_block().transpose() {
        match block {
            Err(ReadError::Damaged { .. }) if rows.is_empty() => {}
            block => rows.extend(
                Rows::<Noisy, { Noisy::COLUMNS }>::new(&block.unwrap())
                    .unwrap()
                    .map(Result::unwrap),
            ),
        }
    }
    assert_eq!(rows, expected);
}

#[test]
fn a_newest_sector_that_has_lost_its_mark_is_kept() {
    let mut flash = Small::new(8);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 0..250);
    flash.flip(flash.wear.erases.iter().rposition(|&erases| erases > 0).unwrap() * 1024 + 9);
    assert_eq!(span(&flash.dump()), 0..250);
    boot(&mut flash, WhenFull::Overwrite, IDENTITY, 250..400);
    assert_eq!(span(&flash.dump()), 0..400);
}

#[test]
fn a_log_beside_a_dump_is_recovered_too_and_once_however_many_copies_there_are() {
    let mut flash = Small::new(8);
    boot(&mut flash, WhenFull::Overwrite, Identity { device: b"ring", generation: 1 }, 0..250);
    let plain =
        crate::support::log_of(IDENTITY, |log| crate::support::add(log, "s", (7..9).map(noisy)));
    let salvage =
        siltlog::Salvage::from_bytes([&plain[..], &flash.dump(), &plain].concat()).unwrap();
    for (log, rows) in [0..250, 7..9].into_iter().enumerate() {
        let mut recovered = Vec::new();
        salvage.write(log, &mut recovered).unwrap();
        assert_eq!(span(&recovered), rows);
    }
}
