//! A log in files on an SD card, through `embedded-sdmmc`.
//!
//! The files are created and filled before anything is logged. From then on, commits go to whole
//! sectors of their own and nothing touches the FAT or the directory, not even a change of file.

mod volume;

use embedded_io::ErrorKind;
use embedded_sdmmc::{Block, BlockDevice, TimeSource};
use volume::{Volume, filler};

use crate::coding::cursor::copy;
use crate::content::Identity;
use crate::frame::{Head, Key, MARKER, PADDING};
use crate::reader::frames::{Found, Frames};
use crate::reader::{ReadError, Source};
use crate::scanner::Scanner;
use crate::writer::{Config, Extent};

/// The most sectors in one write, and so the most that a cut can leave written out of order.
const MAX_WRITE_SECTORS: usize = 64;
/// A sector that fails to read this often in a row, and again once another has been read, is torn.
const READ_ATTEMPTS: usize = 3;

/// The files of a log, in the root directory: `LOG0000.SLT`, `LOG0001.SLT` and so on.
#[derive(Clone, Copy, Debug)]
pub struct Files<'a> {
    /// Up to four capitals or digits.
    pub prefix: &'a str,
    /// The length of each, a multiple of 512. Being a `u32`, it is below the 4 GiB that FAT allows.
    pub len: u32,
    /// How many there are, up to 10,000. More can be added at a later mount.
    pub count: u32,
}

impl Files<'_> {
    fn sectors(&self) -> u32 {
        self.len / Block::LEN_U32
    }
}

/// Why a card failed. After any of these, no committed row is lost and a write can be retried.
#[derive(Debug, thiserror::Error)]
pub enum CardError<E: core::error::Error + 'static> {
    /// The card or its file system failed.
    #[error("the card failed: {0}")]
    Card(#[from] embedded_sdmmc::Error<E>),
    /// Every file is full.
    #[error("every file of the log is full")]
    Full,
    /// The files or the stage are not as their documents require.
    #[error(
        "a log needs 1 to 10,000 files of whole sectors, a prefix of up to 4 letters, and a stage of at least one sector"
    )]
    Layout,
    /// A file of one of the names exists, with another length.
    #[error("the card has a file of that name with another length")]
    OtherFiles,
}

impl<E: core::error::Error> embedded_io::Error for CardError<E> {
    fn kind(&self) -> ErrorKind {
        if matches!(self, Self::Full) { ErrorKind::OutOfMemory } else { ErrorKind::Other }
    }
}

#[cfg(all(feature = "defmt", target_os = "none"))]
impl<E: core::error::Error> defmt::Format for CardError<E> {
    fn format(&self, out: defmt::Formatter) {
        defmt::Display2Format(self).format(out);
    }
}

/// A card that is mounted. Give it to the writer as its medium.
pub struct Card<'a, D: BlockDevice, T: TimeSource> {
    volume: Volume<'a, D, T>,
    /// The first sector that the log has not reached.
    end: u32,
    stage: &'a mut [Block],
    staged: usize,
}

impl<'a, D: BlockDevice, T: TimeSource> Card<'a, D, T> {
    /// Mounts the first partition, creates the files that are missing, and returns the card with
    /// the configuration that goes on with its log, in the next boot. After a log of another
    /// identity, a new one starts in the next file.
    ///
    /// Bytes gather in `stage`, and go to the device straight from there, up to 64 sectors a write.
    /// `scratch` is needed only during the call: lend it the buffer that the writer is about to get.
    pub fn mount<'i>(
        device: D,
        time: T,
        files: Files<'a>,
        identity: Identity<'i>,
        stage: &'a mut [Block],
        scratch: &mut [u8],
    ) -> Result<(Self, Config<'i>), CardError<D::Error>> {
        let sound = files.len > 0
            && files.len.is_multiple_of(Block::LEN_U32)
            && (1..=10_000).contains(&files.count)
            && files.prefix.len() <= 4;
        if !sound || stage.is_empty() || files.count.checked_mul(files.sectors()).is_none() {
            return Err(CardError::Layout);
        }
        let stage_len = stage.len().min(MAX_WRITE_SECTORS);
        let mut card = Self {
            volume: Volume::prepare(device, time, files)?,
            end: 0,
            stage: &mut stage[..stage_len],
            staged: 0,
        };
        card.end = card.find_end()?;

        let mut config = Config::new(identity);
        let last = card.last_head(identity.key(), scratch)?;
        if let Some((head, _)) = last {
            (config.boot, config.position) =
                (head.boot.saturating_add(1), head.position.saturating_add(1));
        }
        let file_start = card.end - card.end % files.sectors();
        let begun = last.is_some_and(|(_, sector)| sector >= file_start);
        if !begun && card.has_frames(file_start)? {
            card.skip_to_next_file()?;
        }
        config.alignment = Block::LEN;
        config.extent = Extent::Files {
            len: files.len,
            used: card.end % files.sectors() * Block::LEN_U32,
            begun,
        };
        Ok((card, config))
    }

    /// The log as it stands on the card, for a [`Reader`](crate::Reader).
    pub fn source(&mut self) -> CardSource<'_, 'a, D, T> {
        CardSource::new(&mut self.volume, 0, self.end)
    }

    /// The bytes that the files can still take.
    pub fn room(&self) -> u64 {
        u64::from(self.sectors() - self.end) * Block::LEN as u64 - self.staged as u64
    }

    /// Gives the device and the clock back. What has not been flushed is dropped.
    pub fn into_parts(self) -> (D, T) {
        self.volume.into_parts()
    }

    fn sectors(&self) -> u32 {
        self.volume.files.count * self.volume.files.sectors()
    }

    fn is_used(&mut self, sector: u32) -> Result<bool, CardError<D::Error>> {
        Ok(read_or_torn(&mut self.volume, sector)?.contents != filler(sector).contents)
    }

    /// The last frame of a log in this file or the one before, and the sector in which it starts.
    fn last_head(
        &mut self,
        key: Key,
        scratch: &mut [u8],
    ) -> Result<Option<(Head, u32)>, CardError<D::Error>> {
        let mut back = 1;
        loop {
            let start = self.end.saturating_sub(back);
            let mut source = CardSource::new(&mut self.volume, start, self.end);
            let (mut frames, mut last) = (Frames::new(Scanner::for_key(key), scratch), None);
            loop {
                match frames.next(&mut source) {
                    Ok(Some(Found::Frame(spot))) if frames.key() == Some(key) => last = Some(spot),
                    Ok(Some(_)) => {}
                    Err(ReadError::Source(error)) => return Err(error),
                    // A header of a later version ends what this one can continue.
                    Ok(None) | Err(_) => break,
                }
            }
            if last.is_some() || start == 0 || back > self.volume.files.sectors() {
                return Ok(
                    last.map(|spot| (spot.head, start + (spot.offset / Block::LEN as u64) as u32))
                );
            }
            back *= 2;
        }
    }

    /// Whether a boot began anywhere from this sector on, or there are only torn writes.
    fn has_frames(&mut self, from: u32) -> Result<bool, CardError<D::Error>> {
        for sector in from..self.end {
            if read_or_torn(&mut self.volume, sector)?.contents.starts_with(&MARKER) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// One past the last sector that is used. A cut write may have left unused ones before it.
    fn find_end(&mut self) -> Result<u32, CardError<D::Error>> {
        let (total, file_len) = (self.sectors(), self.volume.files.sectors());
        // Earlier files may have been deleted, and made anew.
        let mut low = total - file_len;
        while low > 0 && !self.is_used(low)? {
            low -= file_len;
        }
        loop {
            let mut high = total;
            while low < high {
                let middle = low.midpoint(high);
                if self.is_used(middle)? { low = middle + 1 } else { high = middle }
            }
            let nearby = low..total.min(low.saturating_add(MAX_WRITE_SECTORS as u32));
            match nearby.into_iter().find_map(|sector| {
                self.is_used(sector).map(|used| used.then_some(sector)).transpose()
            }) {
                Some(used) => low = used? + 1,
                None => return Ok(low),
            }
        }
    }

    /// Pads out the file, so that the used sectors stay together.
    fn skip_to_next_file(&mut self) -> Result<(), CardError<D::Error>> {
        self.stage.iter_mut().for_each(|block| block.contents.fill(PADDING));
        while let left @ 1.. = self.end.next_multiple_of(self.volume.files.sectors()) - self.end {
            self.staged = self.stage.len().min(left as usize) * Block::LEN;
            self.write_stage()?;
        }
        Ok(())
    }

    fn write_stage(&mut self) -> Result<(), CardError<D::Error>> {
        let blocks = &self.stage[..self.staged / Block::LEN];
        self.volume.write(self.end, blocks)?;
        (self.end, self.staged) = (self.end + blocks.len() as u32, 0);
        Ok(())
    }
}

/// A sector, or padding if it cannot be read although the card works.
fn read_or_torn<D: BlockDevice, T: TimeSource>(
    volume: &mut Volume<D, T>,
    sector: u32,
) -> Result<Block, CardError<D::Error>> {
    match (0..READ_ATTEMPTS).find_map(|_| volume.read(sector).ok()) {
        Some(block) => Ok(block),
        // The card may only have come back just now, so it gets a last try.
        None => volume
            .locate(sector)
            .and_then(|_| volume.check_alive())
            .map(|()| volume.read(sector).unwrap_or_default()),
    }
}

impl<D: BlockDevice, T: TimeSource> embedded_io::ErrorType for Card<'_, D, T> {
    type Error = CardError<D::Error>;
}

impl<D: BlockDevice, T: TimeSource> embedded_io::Write for Card<'_, D, T> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        if self.staged == self.stage.len() * Block::LEN {
            self.write_stage()?;
        }
        if self.room() == 0 && !bytes.is_empty() {
            self.write_stage()?;
            return Err(CardError::Full);
        }
        let taken = copy(
            bytes,
            &mut self.stage[self.staged / Block::LEN].contents[self.staged % Block::LEN..],
        );
        self.staged += taken;
        Ok(taken)
    }

    /// Pads to a sector, so call it only between frames, as a commit does.
    fn flush(&mut self) -> Result<(), Self::Error> {
        if let used @ 1.. = self.staged % Block::LEN {
            self.stage[self.staged / Block::LEN].contents[used..].fill(PADDING);
            self.staged += Block::LEN - used;
        }
        self.write_stage()
    }
}

/// The bytes of a card's log, through all of its files.
pub struct CardSource<'c, 'a, D: BlockDevice, T: TimeSource> {
    volume: &'c mut Volume<'a, D, T>,
    sectors: core::ops::Range<u32>,
    read: u64,
}

impl<'c, 'a, D: BlockDevice, T: TimeSource> CardSource<'c, 'a, D, T> {
    fn new(volume: &'c mut Volume<'a, D, T>, start: u32, end: u32) -> Self {
        Self { volume, sectors: start..end, read: 0 }
    }
}

impl<D: BlockDevice, T: TimeSource> Source for CardSource<'_, '_, D, T> {
    type Error = CardError<D::Error>;

    fn read(&mut self, out: &mut [u8]) -> Result<usize, Self::Error> {
        let sector = self.sectors.start + (self.read / Block::LEN as u64) as u32;
        if sector == self.sectors.end {
            return Ok(0);
        }
        let len = copy(
            &read_or_torn(self.volume, sector)?.contents[self.read as usize % Block::LEN..],
            out,
        );
        self.read += len as u64;
        Ok(len)
    }

    fn end(&self) -> u64 {
        self.sectors.len() as u64 * Block::LEN as u64
    }

    fn seek(&mut self, place: u64) -> Result<(), Self::Error> {
        self.read = place.min(self.end());
        Ok(())
    }
}
