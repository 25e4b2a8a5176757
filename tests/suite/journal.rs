//! The journal of a sensor that sleeps. Power cuts are in the sweep.

use siltlog::{Identity, Reader, Salvage};
use siltlog_core::reader::Rows;
use siltlog_core::record::{FieldType, Row};
use siltlog_core::storage::flash::{Clocks, FlashError, Journal, Layout, WhenFull};
use siltlog_core::writer::IoError;
use siltlog_core::{Record, WriteError};
use siltlog_tests::flash::Flash;

use crate::support::{IDENTITY, Noisy, noisy, open, read_rows, shown, span};

type Chip = Flash<4, 2048>;
type Outcome = Result<(), IoError<FlashError<embedded_storage::nor_flash::NorFlashErrorKind>>>;

fn layout(when_full: WhenFull) -> Layout {
    Layout { journal: 0..6144, ring: 6144..20_480, when_full }
}

fn wake_with<T: Record + Row<T>>(
    flash: &mut Chip,
    when_full: WhenFull,
    identity: Identity,
    clocks: Clocks,
    row: &T,
) -> Outcome {
    let mut buffer = [0; 4096];
    let mut log = Journal::mount(flash, layout(when_full), identity, clocks, &mut buffer)?;
    let stream = log.stream::<T>("s")?;
    log.commit(stream, row)
}

fn wake<T: Record + Row<T>>(flash: &mut Chip, row: &T) -> Outcome {
    wake_with(flash, WhenFull::Overwrite, IDENTITY, Clocks::RanOn, row)
}

fn logged(rows: u32) -> Chip {
    let mut flash = Chip::new(10);
    (0..rows).for_each(|n| wake(&mut flash, &noisy(n)).unwrap());
    flash
}

#[test]
fn a_wake_writes_its_row_and_at_most_20_bytes_and_reads_little() {
    let (mut flash, mut plain_wakes) = (logged(300), 0);
    for n in 300..8000 {
        let before = flash.wear.clone();
        wake(&mut flash, &noisy(n)).unwrap();
        if flash.wear.erases == before.erases {
            assert!(flash.wear.programmed - before.programmed <= 8 + 20);
            let reads = flash.wear.reads.iter().sum::<u64>() - before.reads.iter().sum::<u64>();
            assert!(
                flash.wear.reads[3..] == before.reads[3..] && reads <= 24,
                "{reads} reads for row {n}"
            );
            plain_wakes += 1;
        }
    }
    let (dump, kept) = (flash.dump(), span(&flash.dump()));
    assert!(
        plain_wakes > 7500 && kept.end == 8000 && kept.len() > 2200 && flash.wear.refused == 0,
        "{plain_wakes} {kept:?}"
    );
    // All of it is one boot, whose rows are numbered on.
    let keys = shown(open(&dump).scan("s").unwrap().columns([siltlog::BOOT, siltlog::ROW]));
    assert_eq!(keys, kept.clone().map(|n| format!("0 {n}")).collect::<Vec<_>>());

    let mut recovered = Vec::new();
    Salvage::from_bytes(dump).unwrap().write(0, &mut recovered).unwrap();
    assert_eq!(span(&recovered), kept);
}

#[test]
fn every_kind_of_field_in_several_streams_survives_repacking() {
    #[derive(Record, Debug, PartialEq)]
    enum State {
        Idle,
        Moving { speed: f32 },
    }
    #[derive(Record, Debug, PartialEq)]
    struct Scan {
        ok: bool,
        state: State,
        fix: Option<(f64, i64)>,
        note: Option<String>,
        networks: Vec<(String, Option<i8>, Vec<u16>)>,
    }
    let scan = |n: u32| Scan {
        ok: n.is_multiple_of(3),
        state: if n.is_multiple_of(2) {
            State::Idle
        } else {
            State::Moving { speed: n as f32 / 8.0 }
        },
        fix: (n % 5 > 1).then_some((f64::from(n) * -0.1, -i64::from(n) << 33)),
        note: (n % 7 < 2).then(|| "é".repeat(n as usize % 50)),
        networks: (0..n % 4)
            .map(|index| {
                (
                    format!("a network with a long name {}", index % 2),
                    (index > 0).then_some(-70),
                    vec![n as u16; index as usize],
                )
            })
            .collect(),
    };
    let (mut flash, mut buffer) = (Flash::<8, 4096>::new(12), [0; 8192]);
    for n in 0..300 {
        let layout = Layout { journal: 40_960..49_152, ring: 0..40_960, when_full: WhenFull::Stop };
        let mut log =
            Journal::mount(&mut flash, layout, IDENTITY, Clocks::RanOn, &mut buffer).unwrap();
        log.set_metadata(&[("firmware", "1.2")]);
        let (scans, others) =
            (log.stream::<Scan>("scans").unwrap(), log.stream::<Noisy>("s").unwrap());
        log.commit(scans, &scan(n)).unwrap();
        (2 * n..2 * n + 2).for_each(|n| log.commit(others, &noisy(n)).unwrap());
    }
    let dump = flash.dump();
    assert_eq!(
        (read_rows::<Scan>(&dump, "scans"), span(&dump)),
        ((0..300).map(scan).collect(), 0..600)
    );
    assert!(
        open(&dump).stream("scans").unwrap().blocks < 60
            && open(&dump).logs()[0].metadata[0].1 == "1.2"
    );
}

#[test]
fn restarted_clocks_begin_a_boot_even_if_that_wake_logs_nothing() {
    let mut flash = logged(3);
    Journal::mount(
        &mut flash,
        layout(WhenFull::Overwrite),
        IDENTITY,
        Clocks::Restarted,
        &mut [0; 4096],
    )
    .unwrap();
    (3..5).for_each(|n| wake(&mut flash, &noisy(n)).unwrap());
    assert_eq!(
        shown(open(&flash.dump()).scan("s").unwrap().columns([siltlog::BOOT, "n"])),
        ["0 0", "0 1", "0 2", "1 3", "1 4"]
    );
}

#[test]
fn a_full_ring_that_stops_keeps_every_row_and_is_not_worn_by_wakes() {
    let mut flash = Chip::new(10);
    let stop = |flash: &mut Chip, identity, n| {
        wake_with(flash, WhenFull::Stop, identity, Clocks::RanOn, &noisy(n))
    };
    let end = (0..).find(|&n| stop(&mut flash, IDENTITY, n).is_err()).unwrap();
    let worn = (flash.wear.programmed, flash.wear.erases.clone());
    (0..10).for_each(|n| {
        assert_eq!(stop(&mut flash, IDENTITY, n), Err(IoError::Medium(FlashError::Full)))
    });
    assert!(
        worn == (flash.wear.programmed, flash.wear.erases.clone())
            && end > 2500
            && span(&flash.dump()) == (0..end),
        "{end}"
    );

    (7..300).for_each(|n| stop(&mut flash, Identity { generation: 2, ..IDENTITY }, n).unwrap());
    assert_eq!(span(&flash.dump()), 7..300);
}

#[test]
fn a_flipped_bit_in_the_journal_costs_at_most_one_row_and_that_is_reported() {
    let whole = logged(230);
    for offset in (0..6144).step_by(7) {
        let mut flash = whole.clone();
        flash.flip(offset);
        for rows in [230, 400] {
            let log = open(&flash.dump());
            let found: Vec<_> = log
                .scan("s")
                .unwrap()
                .skip_damaged()
                .rows::<Noisy>()
                .unwrap()
                .map(|row| row.unwrap().n)
                .collect();
            let lost: Vec<_> = (0..rows).filter(|n| !found.contains(n)).collect();
            // The very last frame of any log cannot be told from a torn one.
            assert!(
                found.len() + lost.len() == rows as usize
                    && lost.len() <= 1
                    && (log.health().is_damaged() == (lost.len() == 1) || lost == [229]),
                "byte {offset}: {lost:?} {:?}",
                log.health().incidents
            );
            (230..400).for_each(|n| wake(&mut flash, &noisy(n)).unwrap());
        }
    }
}

#[test]
fn the_device_reads_its_rows_after_a_repack() {
    let (mut flash, mut buffer, mut window) = (logged(200), [0; 4096], [0; 4096]);
    let mut log = Journal::mount(
        &mut flash,
        layout(WhenFull::Overwrite),
        IDENTITY,
        Clocks::RanOn,
        &mut buffer,
    )
    .unwrap();
    log.stream::<Noisy>("s").unwrap();
    log.repack().unwrap();
    let (mut reader, mut rows) = (
        siltlog_core::Reader::new(log.source(), "s", Noisy::SCHEMA, &mut window).unwrap(),
        Vec::new(),
    );
    while let Some(block) = reader.next_block().unwrap() {
        rows.extend(Rows::<Noisy, { Noisy::COLUMNS }>::new(&block).unwrap().map(Result::unwrap));
    }
    assert_eq!(rows, (0..200).map(noisy).collect::<Vec<_>>());
}

#[test]
fn what_cannot_work_is_refused_and_costs_no_row() {
    #[derive(Record)]
    struct Note {
        text: String,
    }
    #[derive(Record)]
    struct Wrapping {
        #[silt(time = "ms", wraps)]
        t: u16,
    }
    let mut flash = logged(5);
    for (journal, ring) in [
        (0..2048, 6144..20_480),
        (0..8192, 6144..20_480),
        (100..6144, 6144..20_480),
        (0..8192, 8192..20_480),
    ] {
        let mounted = Journal::mount(
            &mut flash,
            Layout { journal, ring, when_full: WhenFull::Stop },
            IDENTITY,
            Clocks::RanOn,
            &mut [0; 4096],
        )
        .err();
        assert_eq!(mounted, Some(IoError::Medium(FlashError::Layout)));
    }
    let smaller = Layout { journal: 0..4096, ..layout(WhenFull::Stop) };
    assert_eq!(
        Journal::mount(&mut flash, smaller, IDENTITY, Clocks::RanOn, &mut [0; 4096]).err(),
        Some(IoError::Medium(FlashError::OtherRing))
    );
    assert_eq!(wake(&mut flash, &Wrapping { t: 1 }), Err(WriteError::WrappingClock.into()));
    assert!(matches!(
        wake(&mut flash, &Note { text: "x".repeat(600) }),
        Err(IoError::Writer(WriteError::BufferTooSmall { .. }))
    ));

    // A flash that does not answer is not an empty one.
    flash.power.cut = Some((0, siltlog_tests::power::Tear::Blank));
    assert!(matches!(wake(&mut flash, &noisy(5)), Err(IoError::Medium(FlashError::Flash(_)))));
    flash.power.cut = None;
    wake(&mut flash, &noisy(5)).unwrap();
    assert!(
        span(&flash.dump()) == (0..6)
            && Reader::from_bytes(flash.dump()).unwrap().streams().len() == 1
    );
}

#[test]
fn a_word_that_will_not_take_a_write_costs_no_row() {
    for offset in (200..400).step_by(4) {
        let mut flash = logged(2);
        flash.spoil(offset);
        (2..20).for_each(|n| wake(&mut flash, &noisy(n)).unwrap());
        assert_eq!((span(&flash.dump()), flash.wear.refused > 0), (0..20, true));
    }
}
