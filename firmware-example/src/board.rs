//! What QEMU's boards offer through semihosting: files on the host.
//! On real hardware, an SD card or a UART takes the place of [`HostFile`].

use core::ffi::CStr;

use cortex_m as _;
use embedded_io::{ErrorKind, ErrorType, Read, Write};
use embedded_storage::nor_flash::{self, NorFlash, NorFlashErrorKind, ReadNorFlash};
use semihosting::fs::{File, OpenOptions};
use semihosting::io::{Read as _, Seek as _, SeekFrom, Write as _};

/// A file in the folder that QEMU runs in.
pub struct HostFile(File);

impl HostFile {
    /// Opens a file to read.
    pub fn open(name: &CStr) -> Result<Self, ErrorKind> {
        File::open(name).map(Self).map_err(|_| ErrorKind::NotFound)
    }

    /// Opens a file to add to, and creates it if need be.
    pub fn append(name: &CStr) -> Result<Self, ErrorKind> {
        let mut file = OpenOptions::new()
            .read(true)
            .write(true)
            .open(name)
            .or_else(|_| File::create(name))
            .map_err(|_| ErrorKind::PermissionDenied)?;
        file.seek(SeekFrom::End(0)).map(|_| Self(file)).map_err(|_| ErrorKind::Other)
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

/// 64 KiB of NOR flash that outlasts QEMU, in a file that starts out erased.
pub struct HostFlash(File);

impl HostFlash {
    /// Its size.
    pub const LEN: u32 = 64 << 10;

    /// Opens the flash.
    pub fn open(name: &CStr) -> Result<Self, NorFlashErrorKind> {
        if let Ok(file) = OpenOptions::new().read(true).write(true).open(name)
            && file.metadata().is_ok_and(|metadata| metadata.len() == Self::LEN.into())
        {
            return Ok(Self(file));
        }
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(true).open(name);
        let mut flash = Self(file.map_err(|_| NorFlashErrorKind::Other)?);
        flash.erase(0, Self::LEN).map(|()| flash)
    }

    fn at(&mut self, offset: u32) -> semihosting::io::Result<&mut File> {
        self.0.seek(SeekFrom::Start(offset.into())).map(|_| &mut self.0)
    }
}

impl nor_flash::ErrorType for HostFlash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for HostFlash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), NorFlashErrorKind> {
        self.at(offset)
            .and_then(|file| file.read_exact(bytes))
            .map_err(|_| NorFlashErrorKind::Other)
    }

    fn capacity(&self) -> usize {
        Self::LEN as usize
    }
}

/// A little at a time, so that killing QEMU can tear a write or an erase.
impl NorFlash for HostFlash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), NorFlashErrorKind> {
        (from..to)
            .step_by(64)
            .try_for_each(|offset| self.at(offset)?.write_all(&[0xff; 64]))
            .map_err(|_| NorFlashErrorKind::Other)
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        nor_flash::check_write(self, offset, bytes.len())?;
        let written = self.at(offset).and_then(|file| {
            bytes.chunks(Self::WRITE_SIZE).try_for_each(|word| file.write_all(word))
        });
        written.map_err(|_| NorFlashErrorKind::Other)
    }
}

/// Ends QEMU, with a status that says whether `result` is an error.
pub fn exit(result: Result<(), impl defmt::Format>) -> ! {
    if let Err(error) = &result {
        defmt::error!("{}", error);
    }
    semihosting::process::exit(result.is_err().into())
}

#[allow(unsafe_code, reason = "cortex-m-rt requires it; the handler only reports and exits")]
#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    exit(Err("hard fault"))
}
