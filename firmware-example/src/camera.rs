//! A camera trap. It logs a picture 256 times the size of its log's buffer, a line at a time, and
//! goes on reporting meanwhile.

use embedded_io::Write;
use heapless::Vec;
use siltlog_core::writer::IoError;
use siltlog_core::{Blob, Identity, Record, Writer};

/// The picture's height and width.
pub const LINES: u16 = 1024;

/// A picture.
#[derive(Record, Debug)]
pub struct Shot {
    /// When its last line was read, by a 16-bit timer.
    #[silt(time = "ms", wraps)]
    pub t: u16,
    /// A byte for each pixel.
    pub image: Blob,
}

/// What the camera noticed in one line.
#[derive(Record, Debug, PartialEq)]
pub struct Report {
    /// When, by the same timer.
    #[silt(time = "ms", wraps)]
    pub t: u16,
    /// How it is doing.
    pub state: State,
    /// Where the line was brightest: the column, and how bright.
    pub highlights: Vec<(u16, u8), 3>,
}

/// What the camera is doing.
#[derive(Record, Debug, PartialEq)]
pub enum State {
    /// All is well.
    Reading,
    /// It is changing its exposure.
    Adjusting {
        /// By how much.
        #[silt(unit = "EV")]
        step: f32,
    },
    /// Something went wrong.
    Fault(Fault),
}

/// What can go wrong.
#[derive(Record, Debug, PartialEq)]
pub enum Fault {
    /// The sensor did not answer.
    Timeout,
    /// It answered with this error code.
    Bus(u8),
}

/// A made-up line of pixels.
pub fn line(y: u16) -> [u8; LINES as usize] {
    core::array::from_fn(|x| ((x * x / 512) ^ (usize::from(y) * 3)) as u8)
}

/// A made-up report on a line.
pub fn report(y: u16) -> Report {
    let state = match y % 100 {
        17 => State::Adjusting { step: f32::from(y % 7) / 2.0 - 1.5 },
        60 => State::Fault(Fault::Timeout),
        61 => State::Fault(Fault::Bus(y as u8)),
        _ => State::Reading,
    };
    Report {
        t: y.wrapping_mul(150),
        state,
        highlights: (0..y % 4).map(|spot| (y / 2 + 90 * spot, 255 - spot as u8)).collect(),
    }
}

/// Takes one picture.
pub fn run<W: Write>(medium: &mut W) -> Result<(), IoError<W::Error>> {
    let mut buffer = [0; 4096];
    let mut log = Writer::new(&mut buffer, Identity { device: b"camera-2", generation: 1 })?;
    let shots = log.stream::<Shot>("shots")?;
    let reports = log.stream::<Report>("reports")?;

    let mut image = log.begin_blob(shots, "image")?;
    for y in 0..LINES {
        log.write_blob(&mut image, &line(y), medium)?;
        log.write(reports, &report(y), medium)?;
    }
    log.write(shots, &Shot { t: report(LINES).t, image: image.finish() }, medium)?;
    log.finish(medium)
}
