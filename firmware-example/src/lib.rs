//! Firmware that logs with siltlog, with no allocator and 4 KiB of RAM for the log: a monitoring
//! station, a camera trap, and a black box that keeps a flash ring across resets.
#![no_std]

pub mod blackbox;
#[cfg(target_os = "none")]
pub mod board;
pub mod camera;
pub mod sensors;
pub mod station;

/// Makes a program of a module's `run`, which logs to a file on the computer that runs QEMU; or,
/// built for that computer, to the same file directly.
#[macro_export]
macro_rules! program {
    ($module:ident, $file:literal) => {
        #[cfg(target_os = "none")]
        #[cortex_m_rt::entry]
        fn main() -> ! {
            defmt::info!("logging to {=str}", $file.to_str().unwrap_or_default());
            let file = $crate::board::HostFile::create($file)
                .map_err(siltlog_core::writer::IoError::Medium);
            let result = file.and_then(|mut file| $crate::$module::run(&mut file));
            $crate::board::exit(result.inspect(|()| defmt::info!("the log is finished")))
        }

        #[cfg(not(target_os = "none"))]
        fn main() -> Result<(), Box<dyn std::error::Error>> {
            let file = std::fs::File::create($file.to_str()?)?;
            Ok($crate::$module::run(&mut embedded_io_adapters::std::FromStd::new(file))?)
        }
    };
}
