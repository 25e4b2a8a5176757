//! Counting instructions and stack, on QEMU's `mps2-an386` with `-icount shift=0`.
#![allow(unsafe_code, reason = "painting the stack and reading SysTick")]

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;

/// An instruction takes a nanosecond, and the board's clock runs at 25 MHz.
const INSTRUCTIONS_PER_TICK: u64 = 40;
const TICK_MASK: u32 = (1 << 24) - 1;
const PAINTED_WORDS: usize = 2048;
const PAINT: u32 = 0x5117_5117;

pub struct Meter {
    ticks: u64,
    longest: u64,
    stack: usize,
}

impl Meter {
    pub fn new() -> Self {
        // SAFETY: nothing else in this program uses SysTick.
        let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(TICK_MASK);
        timer.enable_counter();
        Self { ticks: 0, longest: 0, stack: 0 }
    }

    /// Adds the cost of `work`, which must take under 600 million instructions.
    #[inline(always)]
    pub fn measure<T>(&mut self, work: impl FnOnce() -> T) -> T {
        #[inline(never)]
        fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        let bottom = (cortex_m::register::msp::read() as *mut u32).wrapping_sub(PAINTED_WORDS);
        for word in 0..PAINTED_WORDS {
            // SAFETY: this RAM is below the stack pointer and far above the statics, and no
            // interrupt is enabled.
            unsafe { bottom.add(word).write_volatile(PAINT) };
        }
        let start = SYST::get_current();
        let result = in_own_frame(work);
        let end = SYST::get_current();
        let mut untouched = 0;
        // SAFETY: as above.
        while untouched < PAINTED_WORDS && unsafe { bottom.add(untouched).read_volatile() } == PAINT
        {
            untouched += 1;
        }
        assert!(untouched > 0, "the stack grew past the paint");
        let ticks = u64::from(start.wrapping_sub(end) & TICK_MASK);
        (self.ticks, self.longest) = (self.ticks + ticks, self.longest.max(ticks));
        self.stack = self.stack.max(4 * (PAINTED_WORDS - untouched));
        result
    }

    pub fn report(&self, name: &str) {
        let [all, longest] = [self.ticks, self.longest].map(|ticks| ticks * INSTRUCTIONS_PER_TICK);
        defmt::info!("{=str} {} {} {}", name, all, longest, self.stack);
    }
}
