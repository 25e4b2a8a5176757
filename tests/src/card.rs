//! An SD card with a real FAT file system, made and read by the `fatfs` crate.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use embedded_sdmmc::{Block, BlockCount, BlockDevice, BlockIdx, TimeSource, Timestamp};
use fastrand::Rng;

use crate::power::{Power, Tear};

/// The partition starts here.
const FIRST_SECTOR: usize = 8;

/// A card whose torn sectors are lost whole. Cloning it copies only what has been written.
#[derive(Clone)]
pub struct SdCard {
    formatted: Arc<[u8]>,
    /// What changes.
    pub state: RefCell<State>,
}

/// What has happened to a card.
#[derive(Clone)]
pub struct State {
    /// Sectors that have been written; `None` if one cannot be read.
    sectors: HashMap<u32, Option<[u8; Block::LEN]>>,
    /// Each write's first sector and length.
    pub writes: Vec<(u32, usize)>,
    /// Decides what torn sectors hold.
    pub rng: Rng,
    /// The supply.
    pub power: Power,
}

impl SdCard {
    /// A card of so many MiB, with clusters of this length. The size decides on FAT16 or FAT32.
    pub fn formatted(mebibytes: usize, cluster_len: u32) -> Self {
        let mut image = vec![0; mebibytes << 20];
        let sectors = (image.len() / Block::LEN - FIRST_SECTOR) as u32;
        let options = fatfs::FormatVolumeOptions::new().bytes_per_cluster(cluster_len);
        fatfs::format_volume(Cursor::new(&mut image[FIRST_SECTOR * Block::LEN..]), options)
            .unwrap();
        let entry =
            [[0; 4], [0x0e, 0, 0, 0], (FIRST_SECTOR as u32).to_le_bytes(), sectors.to_le_bytes()];
        image[446..462].copy_from_slice(entry.as_flattened());
        image[510..512].copy_from_slice(&[0x55, 0xaa]);
        Self::with_image(image)
    }

    fn with_image(image: Vec<u8>) -> Self {
        let state = State {
            sectors: HashMap::new(),
            writes: Vec::new(),
            rng: Rng::with_seed(0),
            power: Power::default(),
        };
        Self { formatted: image.into(), state: state.into() }
    }

    /// The whole card, with zeros where it cannot be read, as a rescue tool leaves them.
    pub fn image(&self) -> Vec<u8> {
        let mut image = self.formatted.to_vec();
        for (&sector, bytes) in &self.state.borrow().sectors {
            image[sector as usize * Block::LEN..][..Block::LEN]
                .copy_from_slice(&bytes.unwrap_or([0; _]));
        }
        image
    }

    /// The card after a desktop has deleted a file.
    pub fn without(&self, name: &str) -> io::Result<Self> {
        let mut image = self.image();
        volume(&mut image)?.root_dir().remove(name)?;
        Ok(Self::with_image(image))
    }

    /// The name and content of each file, as a desktop sees them.
    pub fn files(&self) -> io::Result<Vec<(String, Vec<u8>)>> {
        let mut image = self.image();
        let volume = volume(&mut image)?;
        let read = |entry: io::Result<fatfs::DirEntry<_>>| {
            let (entry, mut content) = (entry?, Vec::new());
            entry
                .is_file()
                .then(|| entry.to_file())
                .ok_or(io::ErrorKind::IsADirectory)?
                .read_to_end(&mut content)?;
            Ok((entry.file_name(), content))
        };
        volume.root_dir().iter().map(read).collect()
    }
}

fn volume(image: &mut [u8]) -> io::Result<fatfs::FileSystem<Cursor<&mut [u8]>>> {
    fatfs::FileSystem::new(
        Cursor::new(&mut image[FIRST_SECTOR * Block::LEN..]),
        fatfs::FsOptions::new(),
    )
}

impl BlockDevice for &SdCard {
    type Error = io::Error;

    fn read(&self, blocks: &mut [Block], start: BlockIdx) -> io::Result<()> {
        let state = self.state.borrow();
        for (sector, block) in (start.0..).zip(blocks) {
            let formatted =
                || self.formatted.get(sector as usize * Block::LEN..)?.first_chunk().copied();
            block.contents = state
                .sectors
                .get(&sector)
                .copied()
                .unwrap_or_else(formatted)
                .filter(|_| !state.power.is_off())
                .ok_or(io::ErrorKind::Other)?;
        }
        Ok(())
    }

    /// Each sector is a step.
    fn write(&self, blocks: &[Block], start: BlockIdx) -> io::Result<()> {
        let state = &mut *self.state.borrow_mut();
        state.writes.push((start.0, blocks.len()));
        for (sector, block) in (start.0..).zip(blocks) {
            if state.power.is_off() {
                break;
            }
            let mut bytes = Some(block.contents);
            match state.power.step() {
                None => {}
                Some(Tear::Garbage) => bytes.iter_mut().for_each(|bytes| state.rng.fill(bytes)),
                Some(Tear::Blank) => bytes = Some([[0, 0xff][state.rng.usize(..2)]; _]),
                Some(Tear::Unstable) if state.rng.bool() => break,
                Some(Tear::Unstable) => {}
                Some(Tear::Unreadable) => bytes = None,
            }
            state.sectors.insert(sector, bytes);
        }
        if state.power.is_off() { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    }

    fn num_blocks(&self) -> io::Result<BlockCount> {
        Ok(BlockCount((self.formatted.len() / Block::LEN) as u32))
    }
}

/// A clock that stands still.
pub struct Noon;

impl TimeSource for Noon {
    fn get_timestamp(&self) -> Timestamp {
        Timestamp::from_calendar(2027, 1, 1, 12, 0, 0).unwrap()
    }
}
