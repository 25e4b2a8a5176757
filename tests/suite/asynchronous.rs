//! Async flash, with futures that are dropped and writes that fail.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use embassy_futures::block_on;
use fastrand::Rng;
use siltlog_core::Writer;
use siltlog_core::storage::flash::{Clocks, Layout, Ring, WhenFull, asynch};
use siltlog_tests::flash::{Flash, Slow};

use crate::support::{IDENTITY, Noisy, noisy, open, read_rows, span};

type Chip = Flash<4, 1024>;

/// Polls a future so many times, and then drops it.
fn poll<T>(future: impl Future<Output = T>, times: usize) -> Option<T> {
    let mut future = pin!(future);
    (0..times).find_map(|_| match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => Some(outcome),
        Poll::Pending => None,
    })
}

#[test]
fn blocking_and_async_rings_write_the_same_bytes() {
    let (mut blocking, mut awaited, mut buffer) = (Chip::new(8), Chip::new(8), [0; 1024]);
    for boot in 0..5 {
        let (mut ring, config) =
            Ring::mount(&mut blocking, 0..8192, WhenFull::Overwrite, IDENTITY, &mut buffer)
                .unwrap();
        let mut log = Writer::new(&mut buffer, config).unwrap();
        let stream = log.stream::<Noisy>("s").unwrap();
        for n in boot * 500..(boot + 1) * 500 {
            log.push(stream, &noisy(n)).unwrap();
            if n % 100 == 99 { log.commit(&mut ring) } else { log.drain(&mut ring) }.unwrap();
        }
        drop(log);

        block_on(async {
            let (mut ring, config) = asynch::Ring::mount(
                Slow(&mut awaited),
                0..8192,
                WhenFull::Overwrite,
                IDENTITY,
                &mut buffer,
            )
            .await
            .unwrap();
            let mut log = Writer::new(&mut buffer, config).unwrap();
            let stream = log.stream::<Noisy>("s").unwrap();
            for n in boot * 500..(boot + 1) * 500 {
                log.push(stream, &noisy(n)).unwrap();
                if n % 100 == 99 {
                    log.commit_async(&mut ring).await
                } else {
                    log.drain_async(&mut ring).await
                }
                .unwrap();
            }
        });
    }
    assert!(blocking.dump() == awaited.dump() && span(&awaited.dump()).end == 2500);
}

#[test]
fn dropped_futures_and_failed_writes_cost_a_ring_no_row() {
    for seed in 0..60 {
        let (mut flash, mut rng, mut buffer) = (Chip::new(256), Rng::with_seed(seed), [0; 1024]);
        for boot in 0..3 {
            flash.spoil(rng.usize(..20_000));
            let (mut ring, config) = block_on(asynch::Ring::mount(
                Slow(&mut flash),
                0..256 << 10,
                WhenFull::Stop,
                IDENTITY,
                &mut buffer,
            ))
            .unwrap();
            let mut log = Writer::new(&mut buffer, config).unwrap();
            let stream = log.stream::<Noisy>("s").unwrap();
            for n in boot * 300..(boot + 1) * 300 {
                while log.try_push(stream, &noisy(n)).is_err() {
                    poll(log.drain_async(&mut ring), rng.usize(1..40));
                }
                while n % 50 == 49
                    && poll(log.commit_async(&mut ring), rng.usize(1..40)) != Some(Ok(()))
                {
                }
            }
            drop(log);
            assert_eq!(span(&ring.into_flash().0.dump()), 0..(boot + 1) * 300);
        }
    }
}

#[test]
fn dropped_futures_cost_a_journal_and_its_upload_no_committed_row() {
    for seed in 0..20 {
        let (mut flash, mut rng, mut buffer) = (Chip::new(200), Rng::with_seed(seed), [0; 2048]);
        let layout =
            Layout { journal: 2048..5120, ring: 5120..200 << 10, when_full: WhenFull::Stop };
        let mut log = block_on(asynch::Journal::mount(
            Slow(&mut flash),
            layout,
            IDENTITY,
            Clocks::RanOn,
            &mut buffer,
        ))
        .unwrap();
        let (stream, mut committed) = (log.stream::<Noisy>("s").unwrap(), Vec::new());
        for n in 0..400 {
            let patience = if rng.u8(..8) == 0 { rng.usize(1..200) } else { usize::MAX };
            committed.extend(
                poll(log.commit(stream, &noisy(n)), patience)
                    .map(|outcome| outcome.map(|()| n).unwrap()),
            );
        }
        while poll(log.repack(), rng.usize(1..1000)).transpose().unwrap().is_none() {}

        let folder = tempfile::tempdir().unwrap();
        let mut server =
            siltlog::Receiver::open(folder.path().join("log"), IDENTITY.key()).unwrap();
        let mut upload = block_on(asynch::Upload::mount(&mut log, 0..2048)).unwrap();
        while upload.unconfirmed(&mut log) > 0 {
            while let Some(Ok(Some(packet))) =
                poll(upload.next_packet(&mut log, &mut [0; 200]), rng.usize(5..60))
            {
                server.accept(packet).unwrap();
            }
            poll(upload.accept(&mut log, &server.receipt(51).unwrap()), rng.usize(1..200));
        }

        let dump = log.into_flash().0.dump();
        let found: Vec<_> = read_rows::<Noisy>(&dump, "s").into_iter().map(|row| row.n).collect();
        assert!(
            committed.len() < 400
                && found.is_sorted_by(|a, b| a < b)
                && committed.iter().all(|n| found.contains(n))
        );
        assert_eq!(
            open(&std::fs::read(folder.path().join("log")).unwrap()).stream("s").unwrap().rows,
            found.len() as u64
        );
    }
}
