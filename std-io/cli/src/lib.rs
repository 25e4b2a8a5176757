//! `silt`, the command line for siltlog files, as a library so that other packages can offer it.

mod binary;
mod cat;
mod compact;
mod export;
mod extract;
mod follow;
mod get;
mod import;
mod info;
mod input;
mod output;
mod plot;
mod print;
mod progress;
mod recover;
mod schema;
mod selection;
mod terminal;
mod timeline;
mod verify;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

/// Read, write and convert siltlog files.
#[derive(Parser)]
#[command(
    name = "silt",
    version,
    after_help = "Examples:\n  silt info flight.silt\n  silt cat flight.silt --stream imu\n  silt plot flight.silt -o flight.html\n  silt import station.csv -o station.silt\n\nExit status: 0 all read, 1 failure, 2 usage, 3 finished, but damaged blocks or files were skipped."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Info(info::Info),
    Cat(cat::Cat),
    Get(get::Get),
    Follow(follow::Follow),
    Plot(plot::Plot),
    Schema(schema::Schema),
    Import(import::Import),
    Export(export::Export),
    Extract(extract::Extract),
    Compact(compact::Compact),
    Verify(verify::Verify),
    Recover(recover::Recover),
    /// Print a script that completes silt's commands and options in a shell
    #[command(
        after_help = "Examples:\n  source <(silt completions bash)\n  silt completions fish > ~/.config/fish/completions/silt.fish"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that did not fail ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Complete,
    SkippedDamage,
}

/// A mistake in the command line that shows only once the input is open.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Outcome> {
    // Through memory, as the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "silt", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Outcome::Complete)
}

/// Runs a command line, the program's name first, and returns the exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let command = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let result = match command {
        Command::Info(info) => info.run(),
        Command::Cat(cat) => cat.run(),
        Command::Get(get) => get.run(),
        Command::Follow(follow) => follow.run(),
        Command::Plot(plot) => plot.run(),
        Command::Schema(schema) => schema.run(),
        Command::Compact(compact) => compact.run(),
        Command::Import(import) => import.run(),
        Command::Export(export) => export.run(),
        Command::Extract(extract) => extract.run(),
        Command::Verify(verify) => verify.run(),
        Command::Recover(recover) => recover.run(),
        Command::Completions { shell } => completions(shell),
    };
    match result {
        Ok(Outcome::Complete) => 0,
        Ok(Outcome::SkippedDamage) => 3,
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) => {
            terminal::note(format_args!("{error:#}"));
            if error.is::<Usage>() { 2 } else { 1 }
        }
    }
}
