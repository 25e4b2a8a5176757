//! Uploads over a link that loses, repeats and reorders.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use siltlog::{Error, Identity, Receiver};
use siltlog_core::Writer;
use siltlog_core::content::Receipt;
use siltlog_core::storage::flash::{FlashError, Ring, Upload, WhenFull};
use siltlog_core::writer::IoError;
use siltlog_tests::flash::Flash;

use crate::support::{IDENTITY, Noisy, noisy, open, span};

type Chip = Flash<4, 1024>;

const CURSOR: Range<u32> = 0..2048;

/// One boot of a device.
fn boot<T>(
    flash: &mut Chip,
    when_full: WhenFull,
    work: impl FnOnce(&mut Ring<&mut Chip>, &mut Upload, siltlog::Config) -> T,
) -> T {
    let range = CURSOR.end..1024 * flash.wear.erases.len() as u32;
    let (mut ring, config) =
        Ring::mount(flash, range, when_full, IDENTITY, &mut [0; 1024]).unwrap();
    let mut upload = Upload::mount(&mut ring, CURSOR).unwrap();
    work(&mut ring, &mut upload, config)
}

/// Commits every hundred rows, and returns the first that was not committed.
fn log(flash: &mut Chip, when_full: WhenFull, rows: Range<u32>) -> u32 {
    boot(flash, when_full, |ring, _, config| {
        let mut buffer = [0; 1024];
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<Noisy>("s").unwrap();
        let mut is_full = |&first: &u32| {
            (first..first + 100).for_each(|n| log.push(stream, &noisy(n)).unwrap());
            log.commit(ring)
                .inspect_err(|error| assert_eq!(*error, IoError::Medium(FlashError::Full)))
                .is_err()
        };
        rows.clone().step_by(100).find(&mut is_full).unwrap_or(rows.end)
    })
}

/// A round in boots of its own, to a server that may have restarted. Returns the packets sent.
fn round(flash: &mut Chip, server: &mut Receiver, len: usize, loss: f32, rng: &mut Rng) -> usize {
    let mut packets = Vec::new();
    // A few in each wake.
    while boot(flash, WhenFull::OverwriteConfirmed, |ring, upload, _| {
        let before = packets.len();
        packets.extend((0..20).map_while(|_| {
            upload.next_packet(ring, &mut vec![0; len]).unwrap().map(<[u8]>::to_vec)
        }));
        upload.save(ring).unwrap();
        packets.len() > before
    }) {}
    let sent = packets.len();
    packets.retain(|_| rng.f32() >= loss);
    packets.extend_from_within(..packets.len() / 10);
    rng.shuffle(&mut packets);
    packets.iter().for_each(|packet| server.accept(packet).unwrap());
    let receipt = server.receipt(len).unwrap();
    if rng.f32() >= loss {
        boot(flash, WhenFull::OverwriteConfirmed, |ring, upload, _| {
            upload.accept(ring, &receipt).unwrap()
        });
    }
    sent
}

fn unconfirmed(flash: &mut Chip) -> u64 {
    boot(flash, WhenFull::OverwriteConfirmed, |ring, upload, _| upload.unconfirmed(ring))
}

fn receiver(folder: &Path) -> Receiver {
    Receiver::open(folder.join("log.silt"), IDENTITY.key()).unwrap()
}

fn received(folder: &Path) -> Vec<u8> {
    std::fs::read(folder.join("log.silt")).unwrap()
}

#[test]
fn with_30_percent_lost_and_the_rest_shuffled_the_server_gets_exactly_the_rows() {
    for (seed, len) in [24, 51, 51, 51, 222, 1400].into_iter().enumerate() {
        let (mut flash, mut rng, folder) =
            (Chip::new(40), Rng::with_seed(seed as u64), tempfile::tempdir().unwrap());
        (0..5).for_each(|boot| {
            _ = log(&mut flash, WhenFull::OverwriteConfirmed, boot * 1000..(boot + 1) * 1000)
        });
        let (mut server, mut sent, total) =
            (receiver(folder.path()), 0, unconfirmed(&mut flash) as usize);
        for _ in 0..2000 {
            if unconfirmed(&mut flash) > 0 {
                sent += round(&mut flash, &mut server, len, 0.3, &mut rng);
            }
        }
        assert_eq!(
            (unconfirmed(&mut flash), span(&received(folder.path())), span(&flash.dump())),
            (0, 0..5000, 0..5000)
        );
        // A perfect sender needs 1 / 0.7 times the packets of a link that loses none.
        assert!(
            !server.has_gaps() && sent < 2 * total.div_ceil(len.min(400) - 7),
            "{sent} packets of {len} for {total} bytes"
        );
    }
}

#[test]
fn a_ring_overwrites_only_what_is_confirmed_and_a_server_may_restart() {
    let (mut flash, mut rng, folder) =
        (Chip::new(10), Rng::with_seed(1), tempfile::tempdir().unwrap());
    let mut committed = Vec::new();
    for first in (0..6).map(|lap| lap * 10_000) {
        let end = log(&mut flash, WhenFull::OverwriteConfirmed, first..first + 10_000);
        assert!((1000..2000).contains(&(end - first)), "{first}..{end}");
        committed.extend(first..end);
        while unconfirmed(&mut flash) > 0 {
            // It forgets what came out of order, and a write of its own was torn.
            let mut server = receiver(folder.path());
            std::fs::write(
                folder.path().join("log.silt"),
                [received(folder.path()), b"torn".into()].concat(),
            )
            .unwrap();
            (0..5).for_each(|_| _ = round(&mut flash, &mut server, 51, 0.3, &mut rng));
        }
    }
    let log = open(&received(folder.path()));
    let found: Vec<_> =
        log.scan("s").unwrap().rows::<Noisy>().unwrap().map(|row| row.unwrap().n).collect();
    assert!(
        found.is_sorted_by(|a, b| a < b)
            && committed.iter().all(|n| found.binary_search(n).is_ok())
    );
}

#[test]
fn what_a_ring_overwrote_unsent_is_reported_and_not_waited_for() {
    let (mut flash, mut rng, folder) =
        (Chip::new(10), Rng::with_seed(1), tempfile::tempdir().unwrap());
    let mut server = receiver(folder.path());
    for rows in [0..500, 500..9000] {
        log(&mut flash, WhenFull::Overwrite, rows);
        round(&mut flash, &mut server, 51, 0.0, &mut rng);
    }
    let (log, kept) = (open(&received(folder.path())), span(&flash.dump()));
    let found: Vec<_> = log
        .scan("s")
        .unwrap()
        .skip_damaged()
        .rows::<Noisy>()
        .unwrap()
        .map(|row| row.unwrap().n)
        .collect();
    assert!(log.health().is_damaged() && unconfirmed(&mut flash) == 0);
    assert_eq!(found, (0..500).chain(kept).collect::<Vec<_>>());
}

#[test]
fn what_is_damaged_or_foreign_is_refused() {
    let (mut flash, folder) = (Chip::new(10), tempfile::tempdir().unwrap());
    log(&mut flash, WhenFull::Stop, 0..100);
    let (mut server, other) =
        (receiver(folder.path()), Identity { generation: 2, ..IDENTITY }.key());
    boot(&mut flash, WhenFull::Stop, |ring, upload, _| {
        assert_eq!(upload.next_packet(ring, &mut [0; 23]), Err(FlashError::PacketTooShort));
        assert!(matches!(Upload::mount(ring, 1024..3072), Err(FlashError::Layout)));
        let (packet, receipt) = (
            upload.next_packet(ring, &mut [0; 51]).unwrap().unwrap().to_vec(),
            server.receipt(51).unwrap(),
        );
        let damaged = |bytes: Vec<u8>| {
            (0..bytes.len()).flat_map(move |at| {
                [bytes[..at].to_vec(), [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat()]
            })
        };
        damaged(packet.clone())
            .chain([receipt.clone()])
            .for_each(|bytes| assert!(matches!(server.accept(&bytes), Err(Error::BadPacket))));
        damaged(receipt)
            .chain([packet])
            .for_each(|bytes| assert_eq!(upload.accept(ring, &bytes), Err(FlashError::BadReceipt)));

        let (ahead, mut bytes) =
            (Receipt { confirmed: 9000, next: 9000, ..Receipt::default() }, [0; 51]);
        for (key, refusal) in
            [(other, FlashError::BadReceipt), (IDENTITY.key(), FlashError::ServerIsAhead)]
        {
            let len = ahead.encode(key, &mut bytes).unwrap();
            assert_eq!(upload.accept(ring, &bytes[..len]), Err(refusal));
        }
    });
    assert!(matches!(
        Receiver::open(folder.path().join("log.silt"), IDENTITY.key()),
        Err(Error::Locked(_))
    ));
    drop(server);
    std::fs::write(folder.path().join("notes"), "mine").unwrap();
    for name in ["log.silt", "notes"] {
        assert!(matches!(
            Receiver::open(folder.path().join(name), other),
            Err(Error::NotThisUpload(_))
        ));
    }
}

#[test]
fn a_boot_that_only_uploads_sends_the_last_commit_wherever_it_ended() {
    for rows in 190..330 {
        let (mut flash, mut rng, folder) =
            (Chip::new(10), Rng::with_seed(1), tempfile::tempdir().unwrap());
        boot(&mut flash, WhenFull::Stop, |ring, _, config| {
            let mut buffer = [0; 4096];
            let mut log = Writer::new(&mut buffer, config).unwrap();
            let stream = log.stream::<Noisy>("s").unwrap();
            (0..rows).for_each(|n| log.push(stream, &noisy(n)).unwrap());
            log.commit(ring).unwrap();
        });
        round(&mut flash, &mut receiver(folder.path()), 222, 0.0, &mut rng);
        assert_eq!(span(&received(folder.path())), 0..rows);
    }
}

#[test]
fn a_ring_that_fills_between_commits_is_freed_by_uploading() {
    let (mut flash, folder) = (Chip::new(8), tempfile::tempdir().unwrap());
    let mut server = receiver(folder.path());
    boot(&mut flash, WhenFull::OverwriteConfirmed, |ring, upload, config| {
        let mut buffer = [0; 1024];
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<Noisy>("s").unwrap();
        for n in 0..=5000 {
            let mut step = |ring: &mut Ring<_>| {
                if n < 5000 { log.write(stream, &noisy(n), ring) } else { log.commit(ring) }
            };
            if step(ring).is_err() | (n == 5000) {
                while let Some(packet) = upload.next_packet(ring, &mut [0; 51]).unwrap() {
                    server.accept(packet).unwrap();
                }
                upload.accept(ring, &server.receipt(51).unwrap()).unwrap();
                step(ring).unwrap();
            }
        }
    });
    round(&mut flash, &mut server, 51, 0.0, &mut Rng::with_seed(1));
    assert_eq!(span(&received(folder.path())), 0..5000);
}
