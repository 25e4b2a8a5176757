//! The long power-cut sweep: `sweep CUTS [FIRST_SEED]`, or `sweep replay ...` as a failure prints it.

use std::error::Error;

use siltlog_tests::sweep::{Case, MEDIA, run};

/// Of the cuts in the largest sectors, which are slow to simulate, one in so many is made.
const LARGE_SAMPLE: u64 = 499;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |index: usize| arguments.get(index).map_or(Ok(0), |word| word.parse::<u64>());
    let outcome = if arguments.first().is_some_and(|word| word == "replay") && arguments.len() == 6
    {
        let case = Case {
            seed: number(2)?,
            boot: number(3)?,
            step: number(4)?,
            recovery_step: number(5)?,
        };
        run(&arguments[1], case.seed, |other| other == case).map(|_| println!("it passes"))
    } else {
        sweep(number(0)?.max(1), number(1)?)
    };
    outcome.inspect_err(|failure| eprintln!("{failure}")).map_err(|_| "the sweep failed".into())
}

fn sweep(wanted: u64, mut seed: u64) -> Result<(), String> {
    let mut cuts = [0; MEDIA.len()];
    while cuts.iter().sum::<u64>() < wanted {
        for (medium, cuts) in MEDIA.iter().zip(&mut cuts) {
            let sample = if medium.contains("131072") { LARGE_SAMPLE } else { 1 };
            *cuts += run(medium, seed, |case| (case.step + case.seed).is_multiple_of(sample))?;
        }
        println!(
            "seed {seed}: {} cuts so far, {:?}",
            cuts.iter().sum::<u64>(),
            MEDIA.iter().zip(cuts).collect::<Vec<_>>()
        );
        seed += 1;
    }
    Ok(())
}
