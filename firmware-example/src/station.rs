//! What the station logs, and when. This is the same on a microcontroller and on a desktop.

use embedded_io::Write;
use siltlog_core::writer::IoError;
use siltlog_core::{Config, Identity, Record, Writer};

use crate::sensors::Sensors;

/// The fast sensor.
#[derive(Record, Clone, Debug, PartialEq)]
pub struct Imu {
    /// When it was sampled.
    #[silt(time = "us")]
    pub t: u64,
    /// Raw counts.
    #[silt(unit = "g", scale = 0.000122)]
    pub accel: [i16; 3],
    /// Raw counts.
    #[silt(unit = "deg/s", scale = 0.0175)]
    pub gyro: [i16; 3],
}

/// The slow sensor.
#[derive(Record, Debug, PartialEq)]
pub struct Climate {
    /// When it was sampled.
    #[silt(time = "us")]
    pub t: u64,
    /// Of the air.
    #[silt(unit = "°C")]
    pub temperature: f32,
    /// Missing when the probe does not answer.
    #[silt(unit = "%")]
    pub humidity: Option<u8>,
}

/// Something that happened.
#[derive(Record, Debug, PartialEq)]
pub struct Event<'a> {
    /// When it did.
    #[silt(time = "us")]
    pub t: u64,
    /// Whether someone should look.
    pub alarm: bool,
    /// What it was.
    pub message: &'a str,
}

/// How often the fast sensor is sampled, a second.
pub const IMU_RATE: u32 = 200;
/// How long the station runs.
pub const SECONDS: u32 = 30;

/// Logs to `medium`, and commits every five seconds.
pub fn run<W: Write>(medium: &mut W) -> Result<(), IoError<W::Error>> {
    let mut config = Config::new(Identity { device: b"station-7", generation: 1 });
    config.metadata = &[("firmware", env!("CARGO_PKG_VERSION"))];
    let mut buffer = [0; 4096];
    let mut log = Writer::new(&mut buffer, config)?;
    let imu = log.stream::<Imu>("imu")?;
    let climate = log.stream::<Climate>("climate")?;
    let events = log.stream::<Event>("events")?;

    let mut sensors = Sensors::default();
    log.push(events, &Event { t: 0, alarm: false, message: "station started" })?;
    for tick in 1..=SECONDS * IMU_RATE {
        let sample = sensors.imu();
        log.push(imu, &sample)?;
        if let Some(event) = sensors.event() {
            log.push(events, &event)?;
        }
        if tick % IMU_RATE == 0 {
            log.push(climate, &sensors.climate())?;
        }
        if tick % (5 * IMU_RATE) == 0 { log.commit(medium)? } else { log.drain(medium)? }
    }
    log.finish(medium)
}
