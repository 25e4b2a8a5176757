//! What QEMU's boards offer through semihosting: files on the host, and a console for defmt.
//! On real hardware, an SD card or a UART takes the place of [`HostFile`].

use core::ffi::CStr;

use embedded_io::{ErrorKind, ErrorType, Read, Write};
use semihosting::fs::File;
use semihosting::io::{Read as _, Write as _};
use {cortex_m as _, defmt_semihosting as _};

/// A file in the folder that QEMU runs in.
pub struct HostFile(File);

impl HostFile {
    /// Opens a file to read.
    pub fn open(name: &CStr) -> Result<Self, ErrorKind> {
        File::open(name).map(Self).map_err(|_| ErrorKind::NotFound)
    }

    /// Creates a file, or empties it.
    pub fn create(name: &CStr) -> Result<Self, ErrorKind> {
        File::create(name).map(Self).map_err(|_| ErrorKind::PermissionDenied)
    }
}

impl ErrorType for HostFile {
    type Error = ErrorKind;
}

impl Read for HostFile {
    fn read(&mut self, bytes: &mut [u8]) -> Result<usize, ErrorKind> {
        self.0.read(bytes).map_err(|_| ErrorKind::Other)
    }
}

impl Write for HostFile {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.0.write(bytes).map_err(|_| ErrorKind::Other)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}

/// Ends QEMU, with a status that says whether `result` is an error.
pub fn exit(result: Result<(), impl defmt::Format>) -> ! {
    if let Err(error) = &result {
        defmt::error!("{}", error);
    }
    semihosting::process::exit(result.is_err().into())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    exit(Err(defmt::Display2Format(info)))
}

#[allow(unsafe_code, reason = "cortex-m-rt requires it; the handler only reports and exits")]
#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    exit(Err("hard fault"))
}
