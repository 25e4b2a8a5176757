//! The log of a device that commits a row at a time, and loses its RAM in between.

use heapless::Vec;

use super::notebook::{MAX_FRAME_LEN, MIN_SCRATCH_LEN, Notebook, Page};
use super::ring::{Place, Ring};
use super::{Clocks, FlashError, IoError, Layout, NorFlash, Writer, flavor};
use crate::coding::Plain;
use crate::content::{Checkpoint, Identity, Opening};
use crate::frame::{self, FrameKernels, Kind};
use crate::limits::MAX_JOURNAL_STREAMS;
use crate::reader::{ListDecoder, Replay};
use crate::record::{Dynamic, Record, Row};
use crate::schema::Schema;
use crate::writer::{Equipment, Lent, Stream, WriteError};

/// A row may take this share of the buffer,
pub const ROW_SHARE: usize = 8;
/// and of a sector.
const SECTOR_SHARE: usize = 4;

pub type Failure<F> = IoError<FlashError<<F as embedded_storage::nor_flash::ErrorType>::Error>>;

pub struct Declared<'a> {
    pub name: &'a str,
    pub schema: Schema<'a>,

    equipment: fn(Schema) -> Equipment,
    pub lists: Option<ListDecoder>,
    fingerprint: u32,
}

impl<'a> Declared<'a> {
    pub fn add_to<T, const STREAMS: usize>(
        &self,
        log: &mut Writer<Lent<'a, STREAMS>>,
    ) -> Result<Stream<T>, WriteError> {
        log.split().0.add(self.name, self.schema, &(self.equipment)(self.schema))
    }
}

/// What the firmware says of its log on every wake.
pub struct Outline<'a> {
    pub identity: Identity<'a>,
    pub metadata: &'a [(&'a str, &'a str)],
    pub streams: Vec<Declared<'a>, MAX_JOURNAL_STREAMS>,
}

impl Outline<'_> {
    /// A boot goes on for as long as this stays the same.
    pub fn fingerprint(&self, buffer: &[u8]) -> u32 {
        let texts = self.metadata.iter().flat_map(|(key, value)| [key, value]);
        let crc = texts.fold(buffer.len() as u32, |crc, text| {
            Plain.crc32(crc ^ text.len() as u32, text.as_bytes())
        });
        self.streams
            .iter()
            .fold(crc, |crc, stream| Plain.crc32(crc, &stream.fingerprint.to_le_bytes()))
    }
}

/// A ring, and in front of it a few sectors that take single rows. When those are full, their rows
/// are repacked into blocks in the ring. Mount it on each wake, add the same streams in the same
/// order, and [`commit`](Self::commit).
pub struct Journal<'a, F> {
    pub(super) ring: Ring<F>,
    pub(super) notebook: Notebook,
    pub(super) outline: Outline<'a>,
    pub(super) buffer: &'a mut [u8],
    /// The newest sector, if there is one. It is taken during a call, and after one that failed or
    /// was dropped it is read from the flash again.
    known: Option<Option<Page>>,
    /// Where the ring's log ends.
    pub(super) end: Option<(u32, usize)>,
}

#[flavor]
impl<'a, F: NorFlash> Journal<'a, F> {
    /// Mounts the journal and its ring. `buffer` is for repacking, and has to be eight times as long
    /// as the longest row. Nothing is written, unless the clocks have restarted.
    pub async fn mount(
        flash: F,
        layout: Layout,
        identity: Identity<'a>,
        clocks: Clocks,
        buffer: &'a mut [u8],
    ) -> Result<Self, Failure<F>> {
        if let more @ 1.. = (4 * MIN_SCRATCH_LEN).saturating_sub(buffer.len()) {
            return Err(WriteError::BufferTooSmall { more }.into());
        }
        let ring = Ring::new(flash, layout.ring.clone(), layout.when_full, identity.key())
            .map_err(IoError::Medium)?;
        let notebook =
            Notebook::new(&ring.sectors.chip, layout.journal, &[layout.ring], Kind::JOURNAL)
                .map_err(IoError::Medium)?;
        if 2 * notebook.count > ring.sectors.count {
            return Err(IoError::Medium(FlashError::Layout));
        }
        let outline = Outline { identity, metadata: &[], streams: Vec::new() };
        let mut journal = Self { ring, notebook, outline, buffer, known: None, end: None };
        let mut page = journal.take_page().await?;
        if let (Clocks::Restarted, Some(page)) = (clocks, &mut page) {
            journal
                .notebook
                .close(&mut journal.ring.sectors.chip, page)
                .await
                .map_err(IoError::Medium)?;
        }
        journal.known = Some(page);
        Ok(journal)
    }

    /// Sets keys and values for the header. A change begins a boot, so they must not vary from wake to wake.
    pub fn set_metadata(&mut self, metadata: &'a [(&'a str, &'a str)]) {
        self.outline.metadata = metadata;
    }

    /// Adds a stream whose rows are `T`.
    #[inline]
    pub fn stream<T: Record>(&mut self, name: &'a str) -> Result<Stream<T>, WriteError> {
        self.add(
            name,
            T::SCHEMA,
            |_| const { Equipment::of(T::SCHEMA) },
            const { Replay::lists_of(T::SCHEMA) },
        )
    }

    /// Adds a stream whose schema was built at run time.
    pub fn dynamic_stream(
        &mut self,
        name: &'a str,
        schema: Schema<'a>,
    ) -> Result<Stream<Dynamic>, WriteError> {
        self.add(name, schema, Equipment::any, Replay::lists_of(schema))
    }

    fn add<T>(
        &mut self,
        name: &'a str,
        schema: Schema<'a>,
        equipment: fn(Schema) -> Equipment,
        lists: Option<ListDecoder>,
    ) -> Result<Stream<T>, WriteError> {
        let Equipment { checksum, wrapping_clock, .. } = equipment(schema);
        if wrapping_clock.is_some() {
            return Err(WriteError::WrappingClock);
        }
        let (number, fingerprint) =
            (self.outline.streams.len() as u16, Plain.crc32(checksum, name.as_bytes()));
        self.outline
            .streams
            .push(Declared { name, schema, equipment, lists, fingerprint })
            .map_err(|_| WriteError::TooManyStreams)?;
        Ok(Stream::new(number, fingerprint))
    }

    /// Whether the next commit begins a boot, once the streams are added. Earlier anchors do not date
    /// its rows, so that is the time to log one.
    pub fn begins_boot(&self) -> bool {
        !self.is_current(self.known.as_ref().and_then(Option::as_ref))
    }

    /// Makes a row durable, and first repacks the others if there is no room for it. If the flash
    /// fails or the future is dropped, the row may be in the log or not.
    pub async fn commit<T, R: Row<T> + ?Sized>(
        &mut self,
        stream: Stream<T>,
        row: &R,
    ) -> Result<(), Failure<F>> {
        let mut page = self.take_page().await?;
        // A full sector, a word that takes no write, and then a sector that is new.
        for attempts_left in (0..3).rev() {
            let is_current = self.is_current(page.as_ref());
            let (entry, scratch) = pack::<F, T, R>(&self.outline, stream, row, self.buffer)?;
            if let Some(open) = page.as_mut().filter(|_| is_current)
                && self
                    .notebook
                    .append(&mut self.ring.sectors.chip, open, Kind::ENTRY, entry, scratch)
                    .await
                    .map_err(IoError::Medium)?
            {
                self.known = Some(page);
                return Ok(());
            }
            if attempts_left > 0 {
                page = Some(self.make_room(page, is_current).await?);
            }
        }
        Err(IoError::Medium(FlashError::Verify))
    }

    /// Moves all rows to the ring now, so that they can be uploaded or read. Add the streams first.
    /// It costs an erase, and a small block compresses less well.
    pub async fn repack(&mut self) -> Result<(), Failure<F>> {
        let page = self.take_page().await?;
        let is_empty = self.is_current(page.as_ref())
            && page.as_ref().is_some_and(|page| page.next_entry == Some(0));
        self.known = Some(if is_empty { page } else { Some(self.move_to_ring(page).await?) });
        Ok(())
    }

    /// Gives the flash back.
    pub fn into_flash(self) -> F {
        self.ring.into_flash()
    }

    async fn take_page(&mut self) -> Result<Option<Page>, Failure<F>> {
        if let Some(page) = self.known.take() {
            return Ok(page);
        }
        let page = self
            .notebook
            .newest(&mut self.ring.sectors.chip, self.buffer)
            .await
            .map_err(IoError::Medium)?
            .map(|found| found.0);
        match self.checkpoint(page.as_ref()) {
            Some(checkpoint) => self.go_back_to(&checkpoint),
            None => {
                self.ring.find_end(self.buffer).await.map_err(IoError::Medium)?;
                self.end = self.ring.settled;
            }
        }
        Ok(page)
    }

    pub(super) fn go_back_to(&mut self, checkpoint: &Checkpoint) {
        self.ring.restart(
            checkpoint.first,
            checkpoint.newest + 1,
            Place::Resume(checkpoint.len as usize),
            checkpoint.boot,
        );
        self.end = self.ring.written();
    }

    /// The checkpoint of a page, if that is of this log.
    pub(super) fn checkpoint(&self, page: Option<&Page>) -> Option<Checkpoint> {
        page.filter(|page| page.opening.log == self.ring.next.key)?.opening.checkpoint()
    }

    /// Whether the page's boot goes on. After a cut or restarted clocks, the page is closed.
    pub(super) fn is_current(&self, page: Option<&Page>) -> bool {
        let checkpoint = self.checkpoint(page.filter(|page| page.next_entry.is_some()));
        checkpoint.is_some_and(|checkpoint| {
            checkpoint.fingerprint == self.outline.fingerprint(self.buffer)
        })
    }

    /// Goes on in the next sector, unless that is the last that is free, which repacking needs.
    #[inline(never)]
    async fn make_room(
        &mut self,
        page: Option<Page>,
        is_current: bool,
    ) -> Result<Page, Failure<F>> {
        match page {
            Some(mut page @ Page { next_entry: Some(entries), .. })
                if is_current
                    && page.opening.sequence - page.opening.first + 2 < self.notebook.count =>
            {
                let chip = &mut self.ring.sectors.chip;
                let sequence =
                    self.notebook.turn(chip, Some(&mut page)).await.map_err(IoError::Medium)?;
                self.notebook
                    .open(chip, Opening { sequence, entries, ..page.opening }, self.buffer)
                    .await
                    .map_err(IoError::Medium)
            }
            page => self.move_to_ring(page).await,
        }
    }
}

/// The body of a row's entry, and the rest of the buffer. A writer packs it, as it does any single row.
#[inline(never)]
fn pack<'b, F: NorFlash, T, R: Row<T> + ?Sized>(
    outline: &Outline,
    stream: Stream<T>,
    row: &R,
    buffer: &'b mut [u8],
) -> Result<(&'b [u8], &'b mut [u8]), WriteError> {
    let declared = outline
        .streams
        .get(usize::from(stream.number))
        .filter(|declared| declared.fingerprint == stream.fingerprint)
        .ok_or(WriteError::ForeignStream)?;
    let (entry, rest) = buffer.split_at_mut(buffer.len() / ROW_SHARE);
    let mut log = Writer::with_streams::<1>(&mut *rest, outline.identity)?;
    let (own, (recorder, _)) = (declared.add_to::<T, 1>(&mut log)?, log.split());
    recorder.try_push(own, row)?;
    let (cost, body) = recorder.pack()?;
    // The stream's number takes the place of the schema's and the row's, a byte each.
    let body = body.get_mut(1..).ok_or(WriteError::Broken)?;
    body[0] = stream.number as u8;

    let len = frame::max_encoded_len(body.len()) + super::chip::MAX_WORD_LEN;
    if let more @ 1.. = len.max(cost.min(ROW_SHARE * entry.len())).saturating_sub(entry.len()) {
        return Err(WriteError::BufferTooSmall { more: ROW_SHARE * more });
    }
    if SECTOR_SHARE * body.len() > F::ERASE_SIZE || len > MAX_FRAME_LEN {
        return Err(WriteError::MediumTooSmall { needed: SECTOR_SHARE * body.len() });
    }
    let len = crate::coding::cursor::copy(body, entry);
    drop(log);
    Ok((&entry[..len], rest))
}
