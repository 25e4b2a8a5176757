//! Firmware that logs with siltlog, with no allocator: a monitoring station, a camera trap, a black
//! box that keeps a flash ring across resets, a flight logger on Embassy, and a buoy that sleeps.
#![no_std]

pub mod blackbox;
#[cfg(target_os = "none")]
pub mod board;
pub mod buoy;
pub mod camera;
pub mod sensors;
pub mod station;
#[cfg(target_os = "none")]
pub mod uart;

/// Has `defmt` and panics speak on the console of the computer that runs QEMU.
#[macro_export]
macro_rules! console {
    () => {
        #[cfg(target_os = "none")]
        use defmt_semihosting as _;

        #[cfg(target_os = "none")]
        #[panic_handler]
        fn panic(info: &core::panic::PanicInfo) -> ! {
            $crate::board::exit(Err(defmt::Display2Format(info)))
        }
    };
}

/// The `main` of a program that needs a board, when it is built for a computer.
#[macro_export]
macro_rules! needs_a_board {
    () => {
        #[cfg(not(target_os = "none"))]
        fn main() -> Result<(), &'static str> {
            Err("this program needs a board: build it for a Cortex-M, and run it under QEMU")
        }
    };
}

/// Makes a program of a module's `run`, which logs to a file on the computer that runs QEMU; or,
/// built for that computer, to the same file directly.
#[macro_export]
macro_rules! program {
    ($module:ident, $file:literal) => {
        $crate::console!();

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
