//! Where the bytes come from: telling what a path is, opening it, and waiting for more.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use siltlog::{Follower, GrowingFile, Growth, store};

use super::save::{Save, SaveOptions};
use super::stream::{PATIENCE, Stream};
use crate::{Usage, terminal};

const DEFAULT_BAUD: u32 = 115_200;
/// The pause between looks at a file.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Args)]
pub struct SourceOptions {
    /// The speed of a serial port, which is set to 8N1 [default: 115200]
    #[arg(short, long, value_name = "RATE", value_parser = clap::value_parser!(u32).range(1..))]
    baud: Option<u32>,
    /// Pass over the rows that a file has already
    #[arg(short, long)]
    new: bool,
    #[command(flatten)]
    save: SaveOptions,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stdin,
    Pipe,
    Port,
    File,
}

pub enum Input {
    Bytes(Vec<u8>),
    /// A file has nothing more for now.
    CaughtUp,
    /// A file's next bytes are from its start.
    Replaced,
    End,
}

enum Reading {
    /// With whether the last look at it found nothing to do.
    File(Box<GrowingFile>, Save, bool),
    Stream(Stream),
}

pub struct Source {
    pub name: String,
    kind: Kind,
    starts_with_old: bool,
    reading: Reading,
    interrupted: Arc<AtomicBool>,
}

impl Source {
    /// Opens a source once it exists, unless Ctrl-C comes first.
    pub fn open(path: &Path, options: &SourceOptions) -> Result<Option<Self>> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        options.save.check(if is_stdin { Path::new("/dev/stdin") } else { path })?;
        let (interrupted, mut has_waited) = (catch_interrupts()?, false);
        let kind = loop {
            if let Some(kind) = if is_stdin { Some(Kind::Stdin) } else { Kind::of(path)? } {
                break kind;
            }
            if !std::mem::replace(&mut has_waited, true) {
                terminal::note(format_args!("waiting for {name} to appear"));
            }
            if interrupted.load(Ordering::Relaxed) {
                return Ok(None);
            }
            std::thread::sleep(PAUSE);
        };
        if options.baud.is_some() && kind != Kind::Port {
            bail!(Usage(format!("--baud is for a serial port, which {name} is not")));
        }
        if options.new && kind != Kind::File {
            bail!(Usage(format!("--new is for a file, which {name} is not")));
        }

        let stream = |input: Box<dyn Read + Send>| {
            Stream::new(input, name.clone(), options.save.create()?, interrupted.clone())
                .map(Reading::Stream)
        };
        let reading = match kind {
            Kind::File => {
                Reading::File(GrowingFile::open(path)?.into(), options.save.create()?, false)
            }
            Kind::Stdin => stream(Box::new(io::stdin()))?,
            Kind::Pipe => {
                stream(Box::new(File::open(path).with_context(|| format!("cannot open {name}"))?))?
            }
            Kind::Port => {
                let baud = options.baud.unwrap_or(DEFAULT_BAUD);
                // A device that has just been plugged in gets its permissions a moment later.
                std::thread::sleep(if has_waited { PATIENCE } else { Duration::ZERO });
                let port = serialport::new(path.to_string_lossy(), baud).timeout(PATIENCE).open();
                let port = port.with_context(|| format!("cannot open {name} as a serial port"))?;
                let reading = stream(Box::new(port))?;
                terminal::note(format_args!("listening to {name} at {baud} baud"));
                reading
            }
        };
        let starts_with_old = options.new && !has_waited;
        Ok(Some(Self { name, kind, starts_with_old, reading, interrupted }))
    }

    pub fn is_port(&self) -> bool {
        self.kind == Kind::Port
    }

    /// Whether the bytes before it has first caught up are not to be shown.
    pub fn starts_with_old(&self) -> bool {
        self.starts_with_old
    }

    pub fn follower(&self) -> Follower {
        if self.kind == Kind::File { Follower::of_file() } else { Follower::new() }
    }

    /// A file ends where its log `is_finished` and no other follows. A device may start again.
    pub fn next(&mut self, is_finished: bool) -> Result<Input> {
        let (file, save, is_idle) = match &mut self.reading {
            Reading::Stream(stream) => return Ok(stream.next()?.map_or(Input::End, Input::Bytes)),
            Reading::File(file, save, is_idle) => (file, save, is_idle),
        };
        if *is_idle {
            std::thread::sleep(PAUSE);
        }
        if self.interrupted.load(Ordering::Relaxed) {
            return Ok(Input::End);
        }
        let growth = file.poll().with_context(|| self.name.clone())?;
        *is_idle = growth == Growth::Idle;
        Ok(match growth {
            Growth::Bytes(bytes) => save.write(&bytes).map(|()| Input::Bytes(bytes))?,
            Growth::Replaced => Input::Replaced,
            Growth::Idle | Growth::Searching if is_finished => Input::End,
            Growth::Idle | Growth::Searching => Input::CaughtUp,
        })
    }
}

impl Kind {
    /// What is at a path, if anything is yet.
    fn of(path: &Path) -> Result<Option<Self>> {
        let name = path.display();
        if store::is_remote(path) {
            bail!(Usage(format!(
                "{name} is in a store, where objects do not grow; use `silt cat`"
            )));
        }
        // Windows has no files for its ports.
        let number =
            path.to_str().and_then(|name| name.trim_start_matches(r"\\.\").strip_prefix("COM"));
        if cfg!(windows) && number.is_some_and(|number| number.parse::<u16>().is_ok()) {
            return Ok(Some(Self::Port));
        }
        Ok(Some(match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(error).with_context(|| format!("cannot open {name}")),
            Ok(metadata) if metadata.is_dir() => bail!("{name} is a folder; name one file in it"),
            Ok(metadata) if metadata.is_file() => Self::File,
            Ok(metadata) if is_device(&metadata) => Self::Port,
            Ok(_) => Self::Pipe,
        }))
    }
}

#[cfg(unix)]
fn is_device(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_device(_: &Metadata) -> bool {
    false
}

/// A flag that Ctrl-C sets. A second one ends the program at once, wherever it is stuck.
fn catch_interrupts() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, interrupted.clone())?;
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}
