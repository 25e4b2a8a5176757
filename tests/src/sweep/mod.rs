//! Cuts the power at every step of a workload, and again at every step of the recovery.

mod card;
mod emergency;
mod ring;
mod uploading;

use std::fmt;

pub use card::CardRig;
use fastrand::Rng;
pub use ring::RingRig;
use siltlog::Identity;
pub use uploading::UploadingRig;

use crate::card::SdCard;
use crate::power::Tear;
use crate::workload::Boot;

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

const MAX_RECOVERY_STEPS: u64 = 128;

/// What [`run`] knows: rings by word, sector and count; the card; journals and rings that upload, by
/// word, sector and the journal's sectors; and the emergency commit.
pub const MEDIA: [&str; 15] = [
    "1x256x20",
    "4x256x24",
    "32x256x28",
    "8x512x10",
    "6x768x8",
    "16x2048x6",
    "32x131072x3",
    "card",
    "journal-1x512x2",
    "journal-4x512x3",
    "journal-6x768x2",
    "journal-32x1024x3",
    "upload-4x512",
    "upload-32x512",
    "emergency",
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
        "journal-1x512x2" => sweep(UploadingRig::<1, 512>::new(2, 8), 130, seed, chosen),
        "journal-4x512x3" => sweep(UploadingRig::<4, 512>::new(3, 7), 130, seed, chosen),
        "journal-6x768x2" => sweep(UploadingRig::<6, 768>::new(2, 6), 150, seed, chosen),
        "journal-32x1024x3" => sweep(UploadingRig::<32, 1024>::new(3, 6), 110, seed, chosen),
        "upload-4x512" => sweep(UploadingRig::<4, 512>::new(0, 16), 450, seed, chosen),
        "upload-32x512" => sweep(UploadingRig::<32, 512>::new(0, 16), 450, seed, chosen),
        "emergency" => emergency::sweep(seed, chosen),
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
