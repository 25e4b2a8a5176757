//! The second pass: decoding the wanted columns of one stream's blocks.

use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Block, Content, ContentError, Directory};
use siltlog_core::frame::Kind;
use siltlog_core::limits::MAX_DECODED_LEN;

use super::column::ColumnData;
use super::pieces::{Cursor, Pieces};
use super::strings::Scratch;
use super::survey::Session;
use super::walk::{Item, Walk};
use super::{RowRange, Scan};
use crate::kernels::Host;
use crate::{Error, Result};

/// The rows of one block among those that were decoded.
#[derive(Clone)]
pub struct Segment {
    pub session: Session,
    pub rows: Range<u64>,
}

/// Consecutive rows of one file and one version of the schema. Columns that are not wanted are `None`.
pub struct Decoded {
    pub file: usize,
    pub version: usize,
    pub rows: usize,
    pub segments: Vec<Segment>,
    pub columns: Vec<Option<ColumnData>>,
    len: usize,
}

impl Decoded {
    /// The session and number of each row.
    pub fn row_keys(&self) -> impl Iterator<Item = (Session, u64)> {
        self.segments
            .iter()
            .flat_map(|segment| segment.rows.clone().map(|row| (segment.session, row)))
    }
}

/// The pass through one file.
struct FilePass {
    file: usize,
    walk: Walk,
    pieces: Pieces,
    /// The stream's rows that the survey found, and that have not been reached.
    rows_left: u64,
}

pub struct Blocks {
    decoder: Decoder,
    pass: Option<FilePass>,
    next_file: usize,
    /// The start of the next batch, which the last could not take.
    held: Option<Decoded>,
}

struct Decoder {
    scan: Scan,
    /// For each version, which columns to decode.
    wanted: Vec<Vec<bool>>,
    /// Blobs are wanted. They are numbered by boot, so a batch then has only one.
    blobs: bool,
    host: Host,
    scratch: Scratch,
    skipped: Vec<RowRange>,
}

impl Blocks {
    pub fn new(scan: Scan, wanted: Vec<Vec<bool>>, blobs: bool) -> Result<Self> {
        let health = &scan.catalog.health;
        if health.is_damaged() && !scan.skip_damaged {
            return Err(Error::Damaged(health.notes().take(4).collect::<Vec<_>>().join("; ")));
        }
        let decoder = Decoder {
            scan,
            wanted,
            blobs,
            host: Host::default(),
            scratch: Scratch::default(),
            skipped: Vec::new(),
        };
        Ok(Self { decoder, pass: None, next_file: 0, held: None })
    }

    pub fn scan(&self) -> &Scan {
        &self.decoder.scan
    }

    /// The pieces of the file that the last rows came from.
    pub fn pieces(&mut self) -> Option<&mut Pieces> {
        self.pass.as_mut().map(|pass| &mut pass.pieces)
    }

    pub fn skipped(&self) -> &[RowRange] {
        &self.decoder.skipped
    }

    /// Leaves out rows that have lost a piece, or fails if that was not asked for.
    pub fn skip(&mut self, segment: Segment, cause: Error) -> Result<()> {
        self.decoder.skip(segment, cause)
    }

    /// Ends the scan with an error about a file.
    pub fn fail(&mut self, file: usize, error: Error) -> Error {
        (self.pass, self.held, self.next_file) = (None, None, usize::MAX);
        self.scan().catalog.locate(file, error)
    }

    /// The next batch of rows. After an error there are no more.
    pub fn next(&mut self) -> Result<Option<Decoded>> {
        loop {
            if self.held.is_none() && self.pass.as_ref().is_none_or(|pass| pass.rows_left == 0) {
                let Some(pass) = self.decoder.open(self.next_file) else { return Ok(None) };
                (self.pass, self.next_file) = (Some(pass), self.next_file + 1);
            }
            let pass = self.pass.as_mut().expect("it was opened above");
            let file = pass.file;
            match self.decoder.fill(pass, &mut self.held) {
                Ok(None) => {}
                filled => return filled.map_err(|error| self.fail(file, error)),
            }
        }
    }
}

impl Decoder {
    fn open(&self, file: usize) -> Option<FilePass> {
        let catalog = &self.scan.catalog;
        let log = catalog.files.get(file)?;
        let own = catalog.versions[file].iter().filter(|(_, found)| self.scan.reads(**found));
        let rows_left = own.map(|(id, _)| log.survey.schemas[id].rows).sum();
        Some(FilePass {
            file,
            walk: Walk::new(&log.source, log.ring_key, false),
            pieces: Pieces::new(&log.source),
            rows_left,
        })
    }

    /// Decodes blocks until there is a batch, or the file has no more.
    fn fill(&mut self, pass: &mut FilePass, held: &mut Option<Decoded>) -> Result<Option<Decoded>> {
        let FilePass { file, walk, pieces, rows_left } = pass;
        let (catalog, batch_rows, mut batch) =
            (self.scan.catalog.clone(), self.scan.batch_rows, held.take());
        let is_full = |batch: &Decoded| batch.rows >= batch_rows || batch.len >= MAX_DECODED_LEN;
        if *rows_left == 0 || batch.as_ref().is_some_and(is_full) {
            return Ok(batch);
        }
        let ended = walk.run(|item| {
            let Item::Frame(place, content) = item else { return Ok(ControlFlow::Continue(())) };
            let (schema, block) = match content {
                Content::Block(block) => (block.schema, Some(block)),
                Content::Directory(paged) => (paged.block.schema, Some(paged.block)),
                Content::Piece(piece) => (piece.schema, None),
                _ => return Ok(ControlFlow::Continue(())),
            };
            let ours = catalog.versions[*file]
                .get(&(place.session(), schema))
                .filter(|found| self.scan.reads(**found));
            let (Some(&(_, version)), Some(block)) = (ours, block) else {
                if let (Some(_), Content::Piece(piece)) = (ours, content)
                    && (self.blobs || place.head.kind == Kind::PAGE)
                {
                    pieces.note(place, &piece);
                }
                return Ok(ControlFlow::Continue(()));
            };

            let segment = Segment {
                session: place.session(),
                rows: block.first_row..block.first_row + block.rows as u64,
            };
            let continues = |batch: &Decoded| {
                batch.version == version
                    && (!self.blobs || batch.segments[0].session == segment.session)
            };
            let target = if batch.as_ref().is_none_or(continues) { &mut batch } else { &mut *held };
            let (offset, expected) = (
                place.bytes.start,
                std::mem::replace(
                    rows_left,
                    rows_left.checked_sub(block.rows as u64).ok_or(Error::Changed)?,
                ),
            );
            let gathered = match content {
                Content::Directory(paged) => {
                    self.gather(&paged, version, segment.session, pieces, offset).map(Some)
                }
                _ => Ok(None),
            };
            match gathered {
                Ok(chunks) => {
                    let target = target.get_or_insert_with(|| self.start(*file, version, expected));
                    let block = chunks.as_ref().map_or(block, |chunks| block.with_chunks(chunks));
                    self.append(target, &block, chunks.is_some(), offset)?;
                    target.segments.push(segment);
                }
                Err(cause) => self.skip(segment, cause)?,
            }
            let done = *rows_left == 0 || held.is_some() || batch.as_ref().is_some_and(is_full);
            Ok(if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if ended { Err(Error::Changed) } else { Ok(batch) }
    }

    fn skip(&mut self, Segment { session, rows }: Segment, cause: Error) -> Result<()> {
        let missing =
            RowRange { stream: self.scan.stream().name.clone(), boot: session.boot, rows };
        match cause {
            Error::LostPiece { .. } if self.scan.skip_damaged => self.skipped.push(missing),
            // A ring overwrites the start of a value before the row that has it.
            Error::LostPiece { within: 0, .. } if self.scan.catalog.health.overwritten => {
                self.skipped.push(missing)
            }
            Error::LostPiece { .. } => {
                return Err(Error::Damaged(format!("{missing} are lost, as {cause}")));
            }
            other => return Err(other),
        }
        Ok(())
    }

    fn start(&self, file: usize, version: usize, rows_left: u64) -> Decoded {
        let stream = self.scan.stream();
        let columns = &stream.columns[version];
        // Only a hint, from row counts that no decoder has checked yet.
        let rows = rows_left
            .min((self.scan.batch_rows as u64).saturating_add(stream.rows / stream.blocks));
        let capacity = if stream.versions.len() > 1 || self.blobs {
            0
        } else {
            rows.min((MAX_DECODED_LEN / 8 / columns.len()) as u64) as usize
        };
        let columns = columns
            .iter()
            .zip(&self.wanted[version])
            .map(|(&column, wanted)| wanted.then(|| ColumnData::new(column, capacity)));
        Decoded { file, version, rows: 0, segments: Vec::new(), columns: columns.collect(), len: 0 }
    }

    /// The wanted chunks of a large block, from their pages.
    fn gather(
        &self,
        paged: &Directory,
        version: usize,
        session: Session,
        pieces: &mut Pieces,
        offset: u64,
    ) -> Result<Vec<u8>> {
        let (mut chunks, mut outcome) = (Vec::new(), Ok(()));
        for ((value, len), &wanted) in paged.chunks().zip(&self.wanted[version]) {
            if wanted && outcome.is_ok() {
                outcome = match chunks.len().saturating_add(len) {
                    ..=MAX_DECODED_LEN => {
                        pieces.read(Cursor::new(session, value, len), &mut chunks)
                    }
                    _ => Err(Error::Frame { offset, cause: ContentError::TooLarge }),
                };
            }
            pieces.forget(session, value);
        }
        outcome.map(|()| chunks)
    }

    /// Adds a block, which has all the columns or `only_wanted` ones.
    fn append(
        &mut self,
        decoded: &mut Decoded,
        block: &Block,
        only_wanted: bool,
        offset: u64,
    ) -> Result<()> {
        let (stream, mut chunks) = (self.scan.stream(), block.chunks());
        for (index, (&column, data)) in
            stream.columns[decoded.version].iter().zip(&mut decoded.columns).enumerate()
        {
            let failed = |cause| Error::Column {
                offset,
                column: stream.versions[decoded.version].column_names().swap_remove(index),
                cause,
            };
            match data {
                Some(data) => {
                    let chunk = chunks.next_chunk(column).map_err(failed)?;
                    data.append(self.host, chunk, block.rows, &mut chunks, &mut self.scratch)
                        .map_err(failed)?;
                }
                None if only_wanted => {}
                None => _ = chunks.next_chunk(column).map_err(failed)?,
            }
        }
        decoded.rows += block.rows;
        decoded.len += chunks.finish().map_err(|cause| Error::Frame { offset, cause })?;
        Ok(())
    }
}
