//! Milliseconds, counted by the interrupt that samples the IMU.

use core::sync::atomic::{AtomicU32, Ordering};

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::watch::{Receiver, Watch};

/// QEMU's clock is made to run fast: this is 40,000 instructions on its Cortex-M4.
const CYCLES_A_MS: u32 = 1000;

static NOW: AtomicU32 = AtomicU32::new(0);
static TICKS: Watch<CriticalSectionRawMutex, (), 2> = Watch::new();

/// Lets a task wait for the next millisecond.
pub type Ticker = Receiver<'static, CriticalSectionRawMutex, (), 2>;

pub fn start(mut timer: SYST) {
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(CYCLES_A_MS - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

/// For the interrupt to call.
pub fn tick() {
    NOW.store(now() + 1, Ordering::Relaxed);
    TICKS.sender().send(());
}

pub fn now() -> u32 {
    NOW.load(Ordering::Relaxed)
}

pub fn micros() -> u64 {
    1000 * u64::from(now())
}

pub fn ticker() -> Ticker {
    TICKS.receiver().expect("two tasks wait for ticks")
}
