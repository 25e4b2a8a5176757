//! The log's files on a FAT volume, as one run of sectors.
//!
//! `embedded-sdmmc` writes a sector at a time, and rewrites the directory when a file is flushed or
//! closed. So once the files exist it is kept from writing at all, and only asked where they lie.

use core::cell::Cell;
use core::fmt::Write;

use embedded_sdmmc::{
    Block, BlockCount, BlockDevice, BlockIdx, Error, Mode, RawDirectory, RawFile, TimeSource,
    VolumeIdx, VolumeManager,
};

use super::{CardError, Files};

/// A device whose writes can be turned into questions.
pub struct Guarded<D> {
    device: D,
    /// Whether the file system may write; if not, where it last would have.
    writable: bool,
    asked: Cell<BlockIdx>,
}

impl<D: BlockDevice> BlockDevice for Guarded<D> {
    type Error = D::Error;

    fn read(&self, blocks: &mut [Block], start: BlockIdx) -> Result<(), D::Error> {
        self.device.read(blocks, start)
    }

    fn write(&self, blocks: &[Block], start: BlockIdx) -> Result<(), D::Error> {
        self.asked.set(start);
        if self.writable { self.device.write(blocks, start) } else { Ok(()) }
    }

    fn num_blocks(&self) -> Result<BlockCount, D::Error> {
        self.device.num_blocks()
    }
}

/// What a sector holds until the log reaches it. Readers take it for padding, and as it spells the
/// sector's own number, no logged value is mistaken for it.
pub fn filler(sector: u32) -> Block {
    let bits = u64::from(sector) << 32 | u64::from(!sector);
    Block {
        contents: core::array::from_fn(
            |index| if bits >> (index % 64) & 1 == 1 { 0xff } else { 0 },
        ),
    }
}

pub struct Volume<'a, D: BlockDevice, T: TimeSource> {
    manager: VolumeManager<Guarded<D>, T, 1, 1, 1>,
    root: RawDirectory,
    pub files: Files<'a>,
    open: Option<(u32, RawFile)>,
}

impl<'a, D: BlockDevice, T: TimeSource> Volume<'a, D, T> {
    /// Opens the first partition, and creates and fills the files that it lacks.
    pub fn prepare(device: D, time: T, files: Files<'a>) -> Result<Self, CardError<D::Error>> {
        let manager = VolumeManager::new_with_limits(
            Guarded { device, writable: true, asked: Cell::new(BlockIdx(0)) },
            time,
            0,
        );
        let root = manager.open_root_dir(manager.open_raw_volume(VolumeIdx(0))?)?;
        let volume = Self { manager, root, files, open: None };
        for number in 0..files.count {
            let file = volume.open_file(number, Mode::ReadWriteCreateOrAppend)?;
            // A file gets its length only once it is full and closed.
            match volume.manager.file_length(file)? {
                0 => (0..files.sectors()).try_for_each(|sector| {
                    volume.manager.write(file, &filler(number * files.sectors() + sector).contents)
                })?,
                len if len != files.len => return Err(CardError::OtherFiles),
                _ => {}
            }
            volume.manager.close_file(file)?;
        }
        volume.manager.device(|device| device.writable = false);
        Ok(volume)
    }

    fn open_file(&self, number: u32, mode: Mode) -> Result<RawFile, CardError<D::Error>> {
        let mut name = heapless::String::<12>::new();
        write!(name, "{}{number:04}.SLT", self.files.prefix).map_err(|_| CardError::Layout)?;
        Ok(self.manager.open_file_in_dir(self.root, name.as_str(), mode)?)
    }

    /// Where on the card a sector of the files lies.
    pub fn locate(&mut self, sector: u32) -> Result<BlockIdx, CardError<D::Error>> {
        let (number, within) = (sector / self.files.sectors(), sector % self.files.sectors());
        if let Some((_, other)) = self.open.take_if(|open| open.0 != number) {
            self.manager.close_file(other)?;
        }
        let (_, file) = match self.open {
            Some(open) => open,
            None => *self.open.insert((number, self.open_file(number, Mode::ReadWriteAppend)?)),
        };
        self.manager.file_seek_from_start(file, within * Block::LEN_U32)?;
        self.manager.write(file, &[0; Block::LEN])?;
        Ok(self.manager.device(|device| device.asked.get()))
    }

    pub fn read(&mut self, sector: u32) -> Result<Block, CardError<D::Error>> {
        let (place, mut block) = (self.locate(sector)?, [Block::new()]);
        self.manager
            .device(|guarded| guarded.device.read(&mut block, place))
            .map_err(Error::DeviceError)?;
        let [block] = block;
        Ok(block)
    }

    /// Fails if the partition table cannot be read, which is a fault of the card and not of a sector.
    pub fn check_alive(&self) -> Result<(), CardError<D::Error>> {
        Ok(self
            .manager
            .device(|guarded| guarded.device.read(&mut [Block::new()], BlockIdx(0)))
            .map_err(Error::DeviceError)?)
    }

    /// Writes sectors, as many at a time as lie side by side on the card.
    pub fn write(
        &mut self,
        mut sector: u32,
        mut blocks: &[Block],
    ) -> Result<(), CardError<D::Error>> {
        while !blocks.is_empty() {
            let (start, mut len) = (self.locate(sector)?, 1);
            while (len as usize) < blocks.len() && self.locate(sector + len)?.0 == start.0 + len {
                len += 1;
            }
            let (run, rest) = blocks.split_at(len as usize);
            self.manager
                .device(|guarded| guarded.device.write(run, start))
                .map_err(Error::DeviceError)?;
            (sector, blocks) = (sector + len, rest);
        }
        Ok(())
    }

    pub fn into_parts(self) -> (D, T) {
        let (guarded, time) = self.manager.free();
        (guarded.device, time)
    }
}
