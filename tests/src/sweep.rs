//! Cuts the power at every step of a workload, and again at every step of the recovery.

use std::fmt;

use embedded_sdmmc::Block;
use embedded_storage::nor_flash::ReadNorFlash;
use fastrand::Rng;
use siltlog::{Identity, Reader, Salvage};
use siltlog_core::storage::card::{Card, Files};
use siltlog_core::storage::ring::{Ring, WhenFull};

use crate::card::{Noon, SdCard};
use crate::flash::Flash;
use crate::power::{Power, Tear};
use crate::workload::{BUFFER_LEN, Boot, Model};

/// The identity of every log in the sweeps.
pub const IDENTITY: Identity = Identity { device: b"rig", generation: 1 };

/// A medium with a log on it, and the model of that log.
pub trait Rig: Clone {
    /// Switches the power on, until it is cut. `seed` decides what the cut leaves.
    fn power_up(&mut self, cut: Option<(u64, Tear)>, seed: u64);

    /// Mounts and runs, and returns the steps taken.
    fn run(&mut self, boot: Boot) -> u64;

    /// Reads the medium as a desktop does, and compares it with the model.
    fn check(&mut self) -> Result<(), String>;
}

/// A ring on flash.
#[derive(Clone)]
pub struct RingRig<const WORD: usize, const SECTOR: usize> {
    /// The flash.
    pub flash: Flash<WORD, SECTOR>,
    model: Model,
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

/// Files on a card.
#[derive(Clone)]
pub struct CardRig {
    /// The card.
    pub card: SdCard,
    /// The files that the firmware asks for.
    pub files: Files<'static>,
    model: Model,
}

impl CardRig {
    /// A card that has only been formatted.
    pub fn new(card: SdCard, len: u32, count: u32) -> Self {
        Self { card, files: Files { prefix: "LOG", len, count }, model: Model::default() }
    }

    /// Checks what can be recovered from the card's image, with no help from its file system.
    pub fn check_image(&self) -> Result<(), String> {
        let mut log = Vec::new();
        let recovered =
            Salvage::from_bytes(self.card.image()).and_then(|salvage| salvage.write(0, &mut log));
        self.model.check(recovered.and_then(|_| Reader::from_bytes(log)), 0)
    }
}

impl Rig for CardRig {
    fn power_up(&mut self, cut: Option<(u64, Tear)>, seed: u64) {
        let state = self.card.state.get_mut();
        (state.power, state.rng) = (Power { steps: 0, cut }, Rng::with_seed(seed));
    }

    fn run(&mut self, boot: Boot) -> u64 {
        let mut stage = [Block::new(), Block::new(), Block::new()];
        let mounted =
            Card::mount(&self.card, Noon, self.files, IDENTITY, &mut stage, &mut [0; BUFFER_LEN]);
        let finished = mounted.ok().and_then(|(mut card, config)| {
            self.model.run(boot, config, &mut card, |_, _| Some(()))
        });
        let power = &self.card.state.get_mut().power;
        assert_eq!(finished.is_none(), power.is_off(), "only a cut may stop the firmware");
        power.steps
    }

    fn check(&mut self) -> Result<(), String> {
        let files = self
            .card
            .files()
            .map_err(|error| error.to_string())?
            .into_iter()
            .map(|(_, content)| Reader::from_bytes(content));
        // A file whose only sector is torn holds no log yet.
        let logs = files.filter(|log| {
            !matches!(log, Err(siltlog::Error::Blank | siltlog::Error::NotALog { .. }))
        });
        self.model.check(logs.collect::<Result<Vec<_>, _>>().and_then(Reader::concat), 0)
    }
}

/// One history of cuts: enough to replay it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    /// Decides the workload and what the cuts leave.
    pub seed: u64,
    /// The boot that is cut, and at which step.
    pub boot: u64,
    /// The step of the first cut.
    pub step: u64,
    /// The step at which the next boot is cut in turn.
    pub recovery_step: u64,
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} {} {}", self.seed, self.boot, self.step, self.recovery_step)
    }
}

/// Sweeps a workload of three boots, of which the second brings a new schema, and returns the cuts
/// made. Only the cases that `chosen` picks are run.
fn sweep<R: Rig>(
    mut rig: R,
    rows: u32,
    seed: u64,
    mut chosen: impl FnMut(Case) -> bool,
) -> Result<u64, (Case, String)> {
    let mut cuts = 0;
    for number in 0..3 {
        let boot = Boot { updated: number > 0, rows, seed: seed * 3 + number };
        let before = rig.clone();
        rig.power_up(None, 0);
        for step in 0..rig.run(boot) {
            let mut rng = Rng::with_seed(seed << 32 | number << 24 | step);
            let tear = |rng: &mut Rng| Tear::ALL[rng.usize(..4)];
            let (mut torn, mut first_cut) = (None, Some((tear(&mut rng), rng.u64(..))));
            let recovery = Boot { rows: 5, seed: rng.u64(..), ..boot };
            for recovery_step in 0..MAX_RECOVERY_STEPS {
                let (case, mut rng) =
                    (Case { seed, boot: number, step, recovery_step }, rng.fork());
                if !chosen(case) {
                    continue;
                }
                if let Some((tear, seed)) = first_cut.take() {
                    let torn = torn.insert(before.clone());
                    torn.power_up(Some((step, tear)), seed);
                    torn.run(boot);
                    torn.clone()
                        .check()
                        .map_err(|fault| (case, format!("after the first cut, {fault}")))?;
                    cuts += 1;
                }
                let mut again: R = torn.clone().expect("it was cut above");
                again.power_up(Some((recovery_step, tear(&mut rng))), rng.u64(..));
                if again.run(recovery) <= recovery_step {
                    again
                        .check()
                        .map_err(|fault| (case, format!("after the recovery, {fault}")))?;
                    break;
                }
                again.power_up(None, rng.u64(..));
                again.run(recovery);
                again.check().map_err(|fault| (case, format!("after both cuts, {fault}")))?;
                cuts += 1;
            }
        }
    }
    Ok(cuts)
}

const MAX_RECOVERY_STEPS: u64 = 64;

/// The media that [`run`] knows: flash by word, sector and count, and the card.
pub const MEDIA: [&str; 8] = [
    "1x256x20",
    "4x256x24",
    "32x256x28",
    "8x512x10",
    "6x768x8",
    "16x2048x6",
    "32x131072x3",
    "card",
];

/// Sweeps one of the [`MEDIA`], and returns the cuts made. A failure says how to replay it.
pub fn run(medium: &str, seed: u64, chosen: impl FnMut(Case) -> bool) -> Result<u64, String> {
    let swept = match medium {
        "1x256x20" => sweep(RingRig::<1, 256>::new(20), 350, seed, chosen),
        "4x256x24" => sweep(RingRig::<4, 256>::new(24), 400, seed, chosen),
        "32x256x28" => sweep(RingRig::<32, 256>::new(28), 400, seed, chosen),
        "8x512x10" => sweep(RingRig::<8, 512>::new(10), 400, seed, chosen),
        "6x768x8" => sweep(RingRig::<6, 768>::new(8), 450, seed, chosen),
        "16x2048x6" => sweep(RingRig::<16, 2048>::new(6), 900, seed, chosen),
        "32x131072x3" => sweep(RingRig::<32, 131_072>::new(3), 25_000, seed, chosen),
        "card" => {
            let mut rig = CardRig::new(SdCard::formatted(3, 512), 4096, 16);
            rig.run(Boot { updated: false, rows: 0, seed });
            sweep(rig, 400, seed, chosen)
        }
        other => return Err(format!("there is no medium {other:?}; there are {MEDIA:?}")),
    };
    swept.map_err(|(case, fault)| {
        format!(
            "{fault}\nreplay it with: cargo run --release --bin sweep -- replay {medium} {case}"
        )
    })
}
