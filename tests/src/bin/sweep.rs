//! The long power-cut sweep, of all media or those whose names start alike:
//! `sweep CUTS [FIRST_SEED [NAME]]`, or `sweep replay ...` as a failure prints it.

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
        sweep(number(0)?.max(1), number(1)?, arguments.get(2).map_or("", String::as_str))
    };
    outcome.inspect_err(|failure| eprintln!("{failure}")).map_err(|_| "the sweep failed".into())
}

fn sweep(wanted: u64, mut seed: u64, name: &str) -> Result<(), String> {
    let media: Vec<_> = MEDIA.into_iter().filter(|medium| medium.starts_with(name)).collect();
    let media = if media.is_empty() { vec![name] } else { media };
    let mut cuts = vec![0; media.len()];
    while cuts.iter().sum::<u64>() < wanted {
        for (medium, cuts) in media.iter().zip(&mut cuts) {
            let sample = if medium.contains("131072") { LARGE_SAMPLE } else { 1 };
            *cuts += run(medium, seed, |case| (case.step + case.seed).is_multiple_of(sample))?;
        }
        println!(
            "seed {seed}: {} cuts so far, {:?}",
            cuts.iter().sum::<u64>(),
            media.iter().zip(&cuts).collect::<Vec<_>>()
        );
        seed += 1;
    }
    Ok(())
}
