//! `silt get`.

use anyhow::Result;
use clap::Args;

use crate::cat::Cat;
use crate::{Outcome, Usage};

/// Print the rows that have a key
#[derive(Args)]
#[command(
    override_usage = "silt get [OPTIONS] <FILE>... <KEY>",
    after_help = "KEY is a number, text, or 0x and hex. Put -- before one that starts with a minus.\n\nExample:\n  silt get can.silt 0x123"
)]
pub struct Get {
    #[command(flatten)]
    cat: Cat,
    /// The field to look in [default: the key of the stream's index, or else its time]
    #[arg(long, value_name = "FIELD")]
    key: Option<String>,
}

impl Get {
    pub fn run(mut self) -> Result<Outcome> {
        let paths = &mut self.cat.selection.logs.paths;
        let value = paths
            .pop()
            .filter(|_| !paths.is_empty())
            .ok_or(Usage("give the key after the files".into()))?;
        self.cat.selection.key = Some((self.key, value.to_string_lossy().into()));
        self.cat.run()
    }
}
