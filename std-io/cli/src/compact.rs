//! `silt compact`.

use std::io::BufWriter;

use anyhow::{Context, Result};
use clap::Args;
use siltlog::{Compaction, Edit, Filter, store};

use crate::input::{Logs, note_some, only_stream, outcome};
use crate::output::Output;
use crate::progress::Progress;
use crate::{Outcome, terminal};

/// Make one log with large blocks of many small ones, which are only read
#[derive(Args)]
#[command(
    after_help = "Examples:\n  silt compact uploads/ -o fleet.silt\n  silt compact fleet.silt new/ --stream gps --drop raw --delete \"_device == 'test-1'\" -o next.silt"
)]
pub struct Compact {
    #[command(flatten)]
    logs: Logs,
    #[command(flatten)]
    output: Output,
    /// The stream that the options below are about, if there are several; all streams are written
    #[arg(short, long, value_name = "NAME")]
    stream: Option<String>,
    /// Leave out the rows for which this is true
    #[arg(long, value_name = "FILTER")]
    delete: Option<Filter>,
    /// Leave out a field
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    drop: Vec<String>,
    /// Rename a field
    #[arg(long, value_name = "FIELD=NAME", value_parser = rename)]
    rename: Vec<Edit>,
    /// Add a field that is null in every row
    #[arg(long, value_name = "FIELD=TYPE", value_parser = add)]
    add: Vec<Edit>,
    /// The field to look rows up by, which gets bloom filters [default: the inputs' key, or the time]
    #[arg(long, value_name = "FIELD")]
    key: Option<String>,
}

fn rename(text: &str) -> Result<Edit> {
    text.split_once('=')
        .map(|(field, name)| Edit::Rename(field.into(), name.into()))
        .context("expected FIELD=NAME")
}

fn add(text: &str) -> Result<Edit> {
    crate::selection::typed(text).map(|(field, ty)| Edit::Add(field, ty))
}

impl Compact {
    pub fn run(self) -> Result<Outcome> {
        let inputs = self
            .logs
            .paths
            .iter()
            .map(|path| store::list(path))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        self.output.check_not_among(inputs.iter().map(|input| input.path.as_path()))?;
        let (log, mut options) = (self.logs.open()?, Compaction::default());
        let edits: Vec<_> =
            self.drop.into_iter().map(Edit::Drop).chain(self.rename).chain(self.add).collect();
        if !edits.is_empty() || self.delete.is_some() || self.key.is_some() || self.stream.is_some()
        {
            let name = only_stream(&log, self.stream.as_deref())?.name.clone();
            options.edits = edits.into_iter().map(|edit| (name.clone(), edit)).collect();
            options.deletions.extend(self.delete.map(|filter| (name.clone(), filter)));
            options.keys.extend(self.key.map(|key| (name, key)));
        }
        options.skip_damaged = true;

        let (done, len) = self.output.write(|file| {
            let progress = Progress::written("compacting");
            Ok((
                log.compact(&options, BufWriter::new(progress.wrap_write(file)))?,
                file.metadata()?.len(),
            ))
        })?;
        note_some(done.clashes.iter().map(ToString::to_string), "other rows clash too");
        let deleted = if done.deleted > 0 {
            format!(", and left out {}", done.deleted)
        } else {
            String::new()
        };
        terminal::note(format_args!(
            "wrote {} rows of {} bytes of logs in {len} bytes to {}{deleted}",
            done.rows,
            log.byte_len(),
            self.output.path.display()
        ));
        Ok(outcome(&log, &done.skipped))
    }
}
