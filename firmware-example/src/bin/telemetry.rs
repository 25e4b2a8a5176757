//! Runs the station, and sends its log out of the board's UART, for `silt follow`.
#![cfg_attr(target_os = "none", no_std, no_main)]

firmware_example::console!();
firmware_example::needs_a_board!();

#[cfg(target_os = "none")]
#[cortex_m_rt::entry]
fn main() -> ! {
    use firmware_example::{board, station, uart::Uart};

    board::exit(station::run(&mut Uart::start()))
}
