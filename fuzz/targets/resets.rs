//! A flash ring or a journal against a model, through any series of boots and power cuts.
#![no_main]

use arbitrary::Arbitrary;
use siltlog_tests::power::Tear;
use siltlog_tests::sweep::{Rig, RingRig, UploadingRig};
use siltlog_tests::workload::Boot;

#[derive(Arbitrary, Debug)]
struct Run {
    updated: bool,
    rows: u8,
    seed: u8,
    cut: Option<(u8, u8)>,
}

fn check(mut rig: impl Rig, runs: &[Run]) {
    for run in runs.iter().take(24) {
        let cut = run
            .cut
            .map(|(step, tear)| (step.into(), Tear::ALL[usize::from(tear) % Tear::ALL.len()]));
        rig.power_up(cut, run.seed.into());
        rig.run(Boot { updated: run.updated, rows: run.rows.into(), seed: run.seed.into() });
    }
    rig.check().unwrap();
}

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Run>)| match input.0 % 5 {
    0 => check(RingRig::<1, 256>::new(20), &input.1),
    1 => check(RingRig::<8, 1024>::new(8), &input.1),
    2 => check(UploadingRig::<4, 512>::new(2, 40), &input.1),
    3 => check(UploadingRig::<16, 1024>::new(3, 40), &input.1),
    _ => check(RingRig::<32, 512>::new(12), &input.1),
});
