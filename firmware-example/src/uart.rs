//! Sending on the first UART of QEMU's boards. On real hardware, the HAL's driver takes its place.

use embedded_io::{ErrorKind, ErrorType, Write};

/// The UART, at 115200 baud.
pub struct Uart(());

impl Uart {
    /// Turns the transmitter on.
    pub fn start() -> Self {
        chip::start();
        Self(())
    }
}

impl ErrorType for Uart {
    type Error = ErrorKind;
}

impl Write for Uart {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        bytes.iter().copied().for_each(chip::send);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}

struct Register(usize);

#[allow(unsafe_code, reason = "each address is a register of the UART, which nothing else uses")]
impl Register {
    fn get(self) -> u32 {
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    fn set(self, value: u32) {
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// The CMSDK UART of `mps2-an386`.
#[cfg(target_abi = "eabihf")]
mod chip {
    use super::Register;

    const DATA: Register = Register(0x4000_4000);
    const STATE: Register = Register(0x4000_4004);
    const CONTROL: Register = Register(0x4000_4008);
    const DIVIDER: Register = Register(0x4000_4010);
    const TX_FULL: u32 = 1;
    const TX_ENABLE: u32 = 1;

    pub fn start() {
        DIVIDER.set(25_000_000 / 115_200);
        CONTROL.set(TX_ENABLE);
    }

    pub fn send(byte: u8) {
        DATA.set(byte.into());
        while STATE.get() & TX_FULL != 0 {}
    }
}

/// The nRF51 UART of `microbit`.
#[cfg(not(target_abi = "eabihf"))]
mod chip {
    use super::Register;

    const START_TX: Register = Register(0x4000_2008);
    const TX_READY: Register = Register(0x4000_211c);
    const ENABLE: Register = Register(0x4000_2500);
    const DATA: Register = Register(0x4000_251c);
    const BAUD_RATE: Register = Register(0x4000_2524);
    const ENABLED: u32 = 4;
    const BAUD_115200: u32 = 0x01d7_e000;

    pub fn start() {
        ENABLE.set(ENABLED);
        BAUD_RATE.set(BAUD_115200);
        START_TX.set(1);
    }

    pub fn send(byte: u8) {
        TX_READY.set(0);
        DATA.set(byte.into());
        while TX_READY.get() == 0 {}
    }
}
