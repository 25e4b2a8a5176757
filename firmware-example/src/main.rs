//! Runs the station, and writes its log to `station.silt`.
#![cfg_attr(target_os = "none", no_std, no_main)]

use firmware_example::station;

#[cfg(target_os = "none")]
#[cortex_m_rt::entry]
fn main() -> ! {
    use firmware_example::board::{HostFile, exit};
    use siltlog_core::writer::IoError;

    defmt::info!("logging for {} s, with the IMU at {} Hz", station::SECONDS, station::IMU_RATE);
    let file = HostFile::create(c"station.silt").map_err(IoError::Medium);
    let result = file.and_then(|mut file| station::run(&mut file));
    exit(result.inspect(|()| defmt::info!("the log is finished")))
}

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::fs::File::create("station.silt")?;
    Ok(station::run(&mut embedded_io_adapters::std::FromStd::new(file))?)
}
