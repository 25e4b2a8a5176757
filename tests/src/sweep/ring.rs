//! A ring under the sweep.

use embedded_storage::nor_flash::ReadNorFlash;
use fastrand::Rng;
use siltlog::Reader;
use siltlog_core::storage::flash::{Ring, WhenFull};

use super::{IDENTITY, Rig};
use crate::flash::Flash;
use crate::power::{Power, Tear};
use crate::workload::{BUFFER_LEN, Boot, Model};

/// A ring on flash.
#[derive(Clone)]
pub struct RingRig<const WORD: usize, const SECTOR: usize> {
    /// The flash.
    pub flash: Flash<WORD, SECTOR>,
    pub(super) model: Model,
    /// The rows that had been pushed at the start of each boot and each commit, and the erases then.
    progress: Vec<(u32, u64)>,
}

impl<const WORD: usize, const SECTOR: usize> RingRig<WORD, SECTOR> {
    /// A ring of so many sectors.
    pub fn new(sectors: usize) -> Self {
        Self { flash: Flash::new(sectors), model: Model::default(), progress: Vec::new() }
    }

    fn erases(&self) -> u64 {
        self.flash.wear.erases.iter().sum()
    }
}

impl<const WORD: usize, const SECTOR: usize> Rig for RingRig<WORD, SECTOR> {
    fn power_up(&mut self, cut: Option<(u64, Tear)>, seed: u64) {
        (self.flash.power, self.flash.rng) = (Power { steps: 0, cut }, Rng::with_seed(seed));
    }

    fn run(&mut self, boot: Boot) -> u64 {
        self.progress.push((self.model.pushed(), self.erases()));
        let range = 0..self.flash.capacity() as u32;
        let (mut ring, config) = Ring::mount(
            &mut self.flash,
            range,
            WhenFull::Overwrite,
            IDENTITY,
            &mut [0; BUFFER_LEN],
        )
        .unwrap();
        let finished = self.model.run(boot, config, &mut ring, |ring, pushed| {
            self.progress.push((pushed, ring.flash().wear.erases.iter().sum()));
            if pushed % 3 == 0 { ring.erase_ahead().ok() } else { Some(()) }
        });
        assert_eq!(
            finished.is_none(),
            self.flash.power.is_off(),
            "only a cut may stop the firmware"
        );
        self.flash.power.steps
    }

    /// The ring must keep the rows of its newest sectors: all but two, less a quarter for orphans,
    /// and two more for the schemas and for an erase that was made ahead of the oldest of them.
    fn check(&mut self) -> Result<(), String> {
        let kept_sectors = ((self.flash.wear.erases.len() as u64 - 2) * 3 / 4).saturating_sub(2);
        let is_recent = |&&(_, erases): &&(u32, u64)| erases + kept_sectors >= self.erases();
        let kept =
            self.progress.iter().find(is_recent).map_or(self.model.pushed(), |progress| progress.0);
        let wrapped =
            self.flash.wear.erases[1] > 1 || self.erases() > self.flash.wear.erases.len() as u64;
        self.model.check(Reader::from_bytes(self.flash.dump()), if wrapped { kept } else { 0 })
    }
}
