//! Runs the black box on the flash in `flash.bin`, which `silt` reads as it is.
#![cfg_attr(target_os = "none", no_std, no_main)]

firmware_example::console!();
firmware_example::needs_a_board!();

#[cfg(target_os = "none")]
#[cortex_m_rt::entry]
fn main() -> ! {
    use firmware_example::board::{HostFlash, exit};

    match HostFlash::open(c"flash.bin") {
        Ok(flash) => exit(firmware_example::blackbox::run(flash, |readings| {
            defmt::info!("committed {}", readings)
        })),
        Err(error) => exit(Err(error)),
    }
}
