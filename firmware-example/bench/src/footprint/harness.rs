//! What the programs that measure flash have in common. They are linked, never run.

use core::convert::Infallible;
use core::hint::black_box;

/// A medium that the optimiser cannot see through.
pub struct Port;

impl embedded_io::ErrorType for Port {
    type Error = Infallible;
}

impl embedded_io::Write for Port {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        Ok(black_box(black_box(bytes).len()))
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    loop {
        black_box(crate::run(&mut Port));
    }
}

/// In the program only if something in it can panic.
#[inline(never)]
fn panic_code_is_linked() -> ! {
    loop {
        cortex_m::asm::bkpt();
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    panic_code_is_linked()
}
