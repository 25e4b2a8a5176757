//! 64 KiB of flash, with sectors of 4 KiB and words of 4 bytes.

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

pub const SECTOR: usize = 4096;
pub const FLASH_LEN: u32 = 16 * SECTOR as u32;

/// NOR flash that counts.
pub struct Counting {
    pub bytes: Vec<u8>,
    pub programmed: u64,
    pub erased: u64,
}

impl Counting {
    pub fn blank() -> Self {
        Self { bytes: vec![0xff; FLASH_LEN as usize], programmed: 0, erased: 0 }
    }
}

impl ErrorType for Counting {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Counting {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.copy_from_slice(&self.bytes[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.bytes.len()
    }
}

impl NorFlash for Counting {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = SECTOR;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.erased += u64::from(to - from) / SECTOR as u64;
        self.bytes[from as usize..to as usize].fill(0xff);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.programmed += bytes.len() as u64;
        self.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old &= new);
        Ok(())
    }
}
