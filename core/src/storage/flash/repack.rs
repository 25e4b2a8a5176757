//! Moving a journal's rows into its ring.
//!
//! The ring's log ends at the journal's checkpoint, whatever lies after it. So nothing has changed
//! until the new checkpoint is written, and a repacking that is cut short is simply done again.

use core::cell::RefCell;

use super::journal::{Declared, Failure, Journal, Outline, ROW_SHARE};
use super::notebook::{Bookmark, Notebook, Page, Stretch};
use super::ring::{Place, Ring};
use super::sectors::Sectors;
use super::source::next_found;
use super::{FlashError, IoError, NorFlash, Write, Writer, drain, flavor};
use crate::content::{Checkpoint, Opening};
use crate::limits::MAX_JOURNAL_STREAMS;
use crate::reader::Replay;
use crate::reader::frames::{Found, Frames};
use crate::record::Dynamic;
use crate::writer::{Config, Extent, Lent, Stream, WriteError};

type Log<'a> = Writer<Lent<'a, MAX_JOURNAL_STREAMS>>;

/// The ring, or only a count of what it would be given.
struct Target<'a, F> {
    ring: &'a mut Ring<F>,
    rehearsed: Option<u64>,
}

impl<F: NorFlash> embedded_io::ErrorType for Target<'_, F> {
    type Error = FlashError<F::Error>;
}

#[flavor(AFIT)]
impl<F: NorFlash> Write for Target<'_, F> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        let Some(len) = &mut self.rehearsed else { return self.ring.write(bytes).await };
        *len += bytes.len() as u64;
        Ok(bytes.len())
    }

    async fn flush(&mut self) -> Result<(), Self::Error> {
        let Some(len) = &mut self.rehearsed else { return self.ring.flush().await };
        *len += Sectors::<F>::WORD as u64;
        Ok(())
    }
}

#[flavor]
impl<F: NorFlash> Journal<'_, F> {
    /// Repacks, begins a boot unless the page's goes on, and opens an empty sector.
    pub(super) async fn move_to_ring(
        &mut self,
        mut page: Option<Page>,
    ) -> Result<Page, Failure<F>> {
        let (begins_boot, old) = (!self.is_current(page.as_ref()), self.checkpoint(page.as_ref()));
        let entries = page.as_ref().filter(|_| old.is_some()).map(|page| page.opening.clone());
        let start = match old {
            Some(checkpoint) => checkpoint,
            None => {
                let (boot, position) =
                    self.ring.find_end(self.buffer).await.map_err(IoError::Medium)?;
                Checkpoint { boot, position, ..Checkpoint::default() }
            }
        };

        // A device that wakes to a full ring, or with streams that cannot work, must not wear the flash.
        let (room, journal_len) =
            (self.room().await, u64::from(self.notebook.count - 1) * F::ERASE_SIZE as u64);
        if begins_boot || room < 4 * journal_len + u64::from(self.ring.kept_len() / 4) {
            let (_, len) =
                self.write(start.clone(), entries.as_ref(), begins_boot, Some(0)).await?;
            if len > Some(room) {
                return Err(IoError::Medium(FlashError::Full));
            }
        }

        let sequence = self
            .notebook
            .turn(&mut self.ring.sectors.chip, page.as_mut())
            .await
            .map_err(IoError::Medium)?;
        let (mut checkpoint, _) = self.write(start, entries.as_ref(), begins_boot, None).await?;
        let (newest, len) = self.ring.written().ok_or(WriteError::Broken)?;
        (checkpoint.first, checkpoint.newest, checkpoint.len) =
            (self.ring.next.first, newest, len as u32);
        let opening = Opening {
            sequence,
            sectors: self.notebook.count,
            first: sequence,
            entries: 0,
            log: self.ring.next.key,
            state: checkpoint.to_state(),
        };
        let page = self
            .notebook
            .open(&mut self.ring.sectors.chip, opening, self.buffer)
            .await
            .map_err(IoError::Medium)?;
        self.go_back_to(&checkpoint);
        Ok(page)
    }

    /// What the ring can take without erasing what it must keep, the checkpoint's own sector included.
    async fn room(&mut self) -> u64 {
        let (ring, payload) = (&mut self.ring, Sectors::<F>::PAYLOAD);
        let sectors = ring.limit().saturating_sub(ring.next.sequence).min(ring.sectors.count - 1);
        let place = ring.place;
        let rest = match place {
            Place::Resume(offset) if ring.can_resume(offset).await => {
                payload - offset - Sectors::<F>::WORD
            }
            _ => 0,
        };
        u64::from(sectors) * payload as u64 + rest as u64
    }

    /// Writes the entries and then the start of a boot, or only counts their bytes.
    async fn write(
        &mut self,
        mut at: Checkpoint,
        entries: Option<&Opening>,
        begins_boot: bool,
        rehearsed: Option<u64>,
    ) -> Result<(Checkpoint, Option<u64>), Failure<F>> {
        let (fingerprint, row_len) =
            (self.outline.fingerprint(self.buffer), self.buffer.len() / ROW_SHARE);
        let mut target = Target { ring: &mut self.ring, rehearsed };
        if let Some(opening) = entries {
            match at.fingerprint == fingerprint {
                true => {
                    target
                        .compress(&self.notebook, opening, &self.outline, &mut at, self.buffer)
                        .await?
                }
                false => target.copy(&self.notebook, opening, &mut at, self.buffer).await?,
            }
            at.boot = at.boot.saturating_add(begins_boot.into());
        }
        if begins_boot {
            target.begin_boot(&self.outline, &mut at, self.buffer).await?;
        }
        Ok((Checkpoint { fingerprint, row_len: row_len as u32, ..at }, target.rehearsed))
    }
}

#[flavor]
impl<F: NorFlash> Target<'_, F> {
    fn config<'a>(&self, outline: &Outline<'a>, at: &Checkpoint) -> Config<'a> {
        let mut config = Config::new(outline.identity);
        (config.boot, config.position, config.metadata) = (at.boot, at.position, outline.metadata);
        config.extent = Extent::Ring { len: self.ring.kept_len() };
        config
    }

    async fn commit(&mut self, log: &mut Log<'_>, at: &mut Checkpoint) -> Result<(), Failure<F>> {
        log.split().0.seal()?;
        drain(log, self).await.map(|()| log.split().0.suspend(at))
    }

    /// Writes the header and the schemas, with the buffer that their rows will be repacked in.
    #[inline(never)]
    async fn begin_boot(
        &mut self,
        outline: &Outline<'_>,
        at: &mut Checkpoint,
        buffer: &mut [u8],
    ) -> Result<(), Failure<F>> {
        let row_len = buffer.len() / ROW_SHARE;
        let mut log = Writer::with_streams(&mut buffer[2 * row_len..], self.config(outline, at))?;
        outline
            .streams
            .iter()
            .try_for_each(|stream| stream.add_to::<Dynamic, _>(&mut log).map(drop))?;
        log.split().0.check_room(row_len)?;
        self.commit(&mut log, at).await
    }

    /// The next entry's body, and how many are missing before it. None was longer than `longest`.
    async fn next_entry<'f>(
        &mut self,
        frames: &'f mut Frames<'_>,
        place: &mut Bookmark,
        longest: usize,
    ) -> Result<Option<(&'f [u8], u64)>, WriteError> {
        let mut missing = 0;
        loop {
            match next_found(frames, &mut Stretch { chip: &mut self.ring.sectors.chip, place })
                .await
            {
                Some(Found::Frame(spot)) => {
                    let body = frames.body(spot);
                    return Ok(Some((&frames.buffer()[body], missing)));
                }
                Some(Found::Damage { frames, .. }) => missing = frames,
                // Either a torn length, or a row of firmware that had a larger buffer.
                Some(Found::Oversized { len, .. }) if len <= longest => {
                    return Err(WriteError::BufferTooSmall { more: ROW_SHARE * len });
                }
                Some(Found::Oversized { .. }) => {}
                None => return Ok(None),
            }
        }
    }

    #[inline(never)]
    async fn compress(
        &mut self,
        notebook: &Notebook,
        opening: &Opening,
        outline: &Outline<'_>,
        at: &mut Checkpoint,
        buffer: &mut [u8],
    ) -> Result<(), Failure<F>> {
        let row_len = buffer.len() / ROW_SHARE;
        let (window, rest) = buffer.split_at_mut(row_len);
        let (scratch, rest) = rest.split_at_mut(row_len);
        let (mut frames, mut place) = notebook.entries::<F>(opening, window);
        let (mut log, mut streams) = (
            Writer::with_streams(rest, self.config(outline, at))?,
            heapless::Vec::<Stream<Dynamic>, MAX_JOURNAL_STREAMS>::new(),
        );
        for stream in &outline.streams {
            let _ = streams.push(stream.add_to(&mut log)?);
        }
        log.split().0.resume(at);
        let mut skipped = 0;
        while let Some((entry, missing)) = self.next_entry(&mut frames, &mut place, 0).await? {
            skipped += missing;
            loop {
                let pushed = at.row(entry).ok().and_then(|row| {
                    let (&Declared { schema, lists, .. }, stream) = (
                        outline.streams.get(row.schema as usize)?,
                        *streams.get(row.schema as usize)?,
                    );
                    Some(log.try_push(
                        stream,
                        &Replay {
                            row,
                            schema,
                            lists,
                            scratch: RefCell::new(bytemuck::pod_align_to_mut(scratch).1),
                        },
                    ))
                });
                drain(&mut log, self).await?;
                match pushed {
                    Some(Ok(())) => {}
                    Some(Err(WriteError::Full)) => continue,
                    Some(Err(WriteError::Mismatch { .. })) | None => skipped += 1,
                    Some(Err(error)) => return Err(error.into()),
                }
                break;
            }
        }
        log.split().0.skip(skipped);
        self.commit(&mut log, at).await
    }

    /// Rows of other firmware, whose schemas this one lacks, stay as they are.
    #[inline(never)]
    async fn copy(
        &mut self,
        notebook: &Notebook,
        opening: &Opening,
        at: &mut Checkpoint,
        buffer: &mut [u8],
    ) -> Result<(), Failure<F>> {
        let (window, scratch) = buffer.split_at_mut(buffer.len() / 4);
        let (mut frames, mut place) = notebook.entries::<F>(opening, window);
        while let Some((entry, missing)) =
            self.next_entry(&mut frames, &mut place, at.row_len as usize).await?
        {
            let frame = at.unfold(opening.log, missing, entry, scratch).map_err(|_| {
                WriteError::BufferTooSmall { more: Checkpoint::unfolded_len(entry.len()) }
            })?;
            self.write_all(frame).await.map_err(IoError::Medium)?;
        }
        Ok(())
    }
}
