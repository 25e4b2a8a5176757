//! A journal or a ring that uploads as it goes, and overwrites only what is confirmed.

use std::ops::Range;

use fastrand::Rng;
use siltlog::Reader;
use siltlog_core::content::{Packet, Receipt};
use siltlog_core::record::{Record, Row};
use siltlog_core::storage::flash::{
    Clocks, FlashError, Journal, Layout, Ring, Upload, Uploadable, WhenFull,
};
use siltlog_core::writer::IoError;

use super::{IDENTITY, Rig};
use crate::flash::Flash;
use crate::power::{Power, Tear};
use crate::workload::{BUFFER_LEN, Boot, Model, after, before};

const CURSOR_SECTORS: usize = 2;
/// A dump must hold at least so many of the last rows, however many have been overwritten.
const KEPT_ROWS: u32 = 20;

/// A server that takes packets only in order.
#[derive(Clone, Default)]
struct Server {
    log: Vec<u8>,
    confirmed: u64,
}

impl Server {
    /// The device sends what it has, and a packet or the receipt may be lost.
    fn exchange<L: Uploadable>(
        &mut self,
        upload: &mut Upload,
        log: &mut L,
        mut is_lost: impl FnMut() -> bool,
    ) -> Option<()> {
        while let Some(Packet { addresses, bytes, .. }) =
            upload.next_packet(log, &mut [0; 51]).ok()?.map(|bytes| Packet::parse(bytes).unwrap())
        {
            if addresses.contains(&self.confirmed) && !is_lost() {
                self.log.extend(bytes.iter().skip((self.confirmed - addresses.start) as usize));
                self.confirmed = addresses.end;
            }
        }
        upload.save(log).ok()?;
        let mut receipt = [0; 51];
        let len = Receipt { confirmed: self.confirmed, next: self.confirmed, ..Receipt::default() }
            .encode(IDENTITY.key(), &mut receipt)
            .unwrap();
        if is_lost() { Some(()) } else { upload.accept(log, &receipt[..len]).ok() }
    }

    fn fetch_all<L: Uploadable>(&mut self, upload: &mut Upload, log: &mut L) -> Option<()> {
        (0..2).try_for_each(|_| self.exchange(upload, log, || false))
    }
}

/// The cursor's sectors, the journal's if it has any, and the ring's.
#[derive(Clone)]
pub struct UploadingRig<const WORD: usize, const SECTOR: usize> {
    flash: Flash<WORD, SECTOR>,
    layout: Layout,
    model: Model,
    server: Server,
}

impl<const WORD: usize, const SECTOR: usize> UploadingRig<WORD, SECTOR> {
    const CURSOR: Range<u32> = 0..(CURSOR_SECTORS * SECTOR) as u32;

    /// A journal and a ring of so many sectors.
    pub fn new(journal: usize, ring: usize) -> Self {
        let [start, middle, end] =
            [0, journal, journal + ring].map(|sector| ((CURSOR_SECTORS + sector) * SECTOR) as u32);
        Self {
            flash: Flash::new(CURSOR_SECTORS + journal + ring),
            layout: Layout {
                journal: start..middle,
                ring: middle..end,
                when_full: WhenFull::OverwriteConfirmed,
            },
            model: Model::default(),
            server: Server::default(),
        }
    }

    fn run_ring(&mut self, boot: Boot, fetch_all: bool) -> Option<()> {
        let (mut ring, config) = Ring::mount(
            &mut self.flash,
            self.layout.ring.clone(),
            self.layout.when_full,
            IDENTITY,
            &mut [0; BUFFER_LEN],
        )
        .ok()?;
        let (mut upload, mut rng) =
            (Upload::mount(&mut ring, Self::CURSOR).ok()?, Rng::with_seed(boot.seed));
        self.server.fetch_all(&mut upload, &mut ring)?;
        self.model.run(boot, config, &mut ring, |ring, _| match upload.unconfirmed(ring) {
            0..1000 if !fetch_all => self.server.exchange(&mut upload, ring, || rng.u8(..10) == 0),
            _ => self.server.fetch_all(&mut upload, ring),
        })
    }

    /// Commits one row, with nothing left in RAM from the last.
    fn wake<T: Record + Row<T>>(
        &mut self,
        row: fn(u32) -> T,
        updated: bool,
        rng: &mut Rng,
        fetch_all: bool,
    ) -> Option<()> {
        let (mut buffer, clocks) =
            ([0; 2048], if rng.u8(..100) == 0 { Clocks::Restarted } else { Clocks::RanOn });
        let mut journal =
            Journal::mount(&mut self.flash, self.layout.clone(), IDENTITY, clocks, &mut buffer)
                .ok()?;
        let (stream, mut upload) =
            (journal.stream::<T>("s").unwrap(), Upload::mount(&mut journal, Self::CURSOR).ok()?);
        let n = self.model.push(updated);
        match journal.commit(stream, &row(n)) {
            Err(IoError::Medium(FlashError::Full)) => {
                self.server.fetch_all(&mut upload, &mut journal)?;
                journal.commit(stream, &row(n)).ok()?
            }
            committed => committed.ok()?,
        }
        self.model.commit(n..n + 1);
        if fetch_all {
            self.server.fetch_all(&mut upload, &mut journal)?;
            journal.repack().ok()?;
            self.server.fetch_all(&mut upload, &mut journal)?;
        } else if rng.u8(..8) == 0 {
            self.server.exchange(&mut upload, &mut journal, || rng.u8(..10) == 0)?;
        }
        Some(())
    }

    fn run_boot(&mut self, boot: Boot, fetch_all: bool) -> Option<()> {
        let mut rng = Rng::with_seed(boot.seed);
        match (self.layout.journal.is_empty(), boot.updated) {
            (true, _) => self.run_ring(boot, fetch_all),
            (_, true) => {
                (0..boot.rows).try_for_each(|_| self.wake(after, true, &mut rng, fetch_all))
            }
            (_, false) => {
                (0..boot.rows).try_for_each(|_| self.wake(before, false, &mut rng, fetch_all))
            }
        }
    }
}

impl<const WORD: usize, const SECTOR: usize> Rig for UploadingRig<WORD, SECTOR> {
    fn power_up(&mut self, cut: Option<(u64, Tear)>, seed: u64) {
        (self.flash.power, self.flash.rng) = (Power { steps: 0, cut }, Rng::with_seed(seed));
    }

    fn run(&mut self, boot: Boot) -> u64 {
        let finished = self.run_boot(boot, false);
        assert_eq!(
            finished.is_none(),
            self.flash.power.is_off(),
            "only a cut may stop the firmware"
        );
        self.flash.power.steps
    }

    /// The dump must have the last rows; and once the device has sent the rest, the server all.
    fn check(&mut self) -> Result<(), String> {
        let erases = &self.flash.wear.erases[self.layout.ring.start as usize / SECTOR..];
        let kept =
            if erases.contains(&0) { 0 } else { self.model.pushed().saturating_sub(KEPT_ROWS) };
        self.model
            .check(Reader::from_bytes(self.flash.dump()), kept)
            .map_err(|fault| format!("in the dump, {fault}"))?;

        self.flash.power.cut = None;
        self.run_boot(Boot { updated: true, rows: 1, seed: 0 }, true)
            .ok_or("the last upload failed")?;
        self.model
            .check(Reader::from_bytes(self.server.log.clone()), 0)
            .map_err(|fault| format!("on the server, {fault}"))
    }
}
