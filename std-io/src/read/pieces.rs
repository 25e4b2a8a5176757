//! Blobs and paged chunks: where their pieces are, and reading them back.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::{ControlFlow, Range};

use siltlog_core::content::{Content, Piece};
use siltlog_core::frame::{Frame, Kind, glance};

use super::column::grow;
use super::index::Context;
use super::journal::markers;
use super::source::Window;
use super::walk::{self, GLANCE_LEN, Item, Walk};
use crate::kernels::{Host, HostInflater};
use crate::{Error, Result};

/// A search for the start of a value first goes back so far.
const FIRST_SEARCH_LEN: u64 = 64 << 10;

/// The pieces of one session that a pass has come by, or has gone back for.
pub struct Pieces {
    /// By value, and by their offset in that: where their frames are.
    values: HashMap<u32, BTreeMap<u32, Range<u64>>>,
    context: Context,
    /// Where the pass began, and how far back from there has been searched.
    searched: Range<u64>,
    window: Window,
    unescaped: Vec<u8>,
    inflater: HostInflater,
}

/// How far a value has been read.
pub struct Cursor {
    value: u32,
    len: usize,
    read: usize,
}

impl Cursor {
    pub fn new(value: u32, len: usize) -> Self {
        Self { value, len, read: 0 }
    }
}

impl Pieces {
    pub fn new(window: Window, context: Context, start: u64) -> Self {
        Self {
            values: HashMap::new(),
            context,
            searched: start..start,
            window,
            unescaped: Vec::new(),
            inflater: HostInflater::default(),
        }
    }

    pub fn note(&mut self, bytes: Range<u64>, piece: &Piece) {
        self.values.entry(piece.value).or_default().insert(piece.offset, bytes);
    }

    pub fn knows(&self, value: u32) -> bool {
        self.values.contains_key(&value)
    }

    pub fn forget(&mut self, value: u32) {
        self.values.remove(&value);
    }

    /// Reads a range at once, and notes the pages that start in it. They are verified when they are used.
    pub fn look_in(&mut self, range: Range<u64>) -> Result<()> {
        let start = range.start.max(self.context.start).min(range.end);
        self.window = Window::over(&self.window.source, start..range.end)?;
        let bytes = self.window.at(start, 0)?;
        for at in markers(bytes) {
            if let Some((head, len, body)) = glance(&bytes[at..], &mut [0; GLANCE_LEN])
                && let (Kind::PAGE, true, Ok(page)) =
                    (head.kind, head.boot == self.context.session.boot, Piece::parse(body))
            {
                self.values
                    .entry(page.value)
                    .or_default()
                    .insert(page.offset, start + at as u64..start + (at + len) as u64);
            }
        }
        Ok(())
    }

    /// Where a piece is. A value may have begun before the pass did.
    fn find(&mut self, value: u32, offset: u32) -> Result<Option<Range<u64>>> {
        loop {
            let pieces = self.values.get(&value);
            let found = pieces.and_then(|pieces| pieces.get(&offset));
            // If a piece before it lies in what has been searched, it would too.
            let is_lost = pieces
                .and_then(|pieces| pieces.range(..offset).next_back())
                .is_some_and(|before| before.1.start >= self.searched.start);
            if found.is_some() || is_lost || self.searched.start <= self.context.start {
                return Ok(found.cloned());
            }
            let start = self
                .searched
                .start
                .saturating_sub(FIRST_SEARCH_LEN.max(self.searched.end - self.searched.start))
                .max(self.context.start);
            Walk::within(
                Window::new(&self.window.source),
                self.context.key,
                start..self.searched.start,
            )
            .run(|item| {
                if let Item::Frame(place, Content::Piece(piece)) = item
                    && place.head.boot == self.context.session.boot
                {
                    self.note(place.bytes, &piece);
                }
                Ok(ControlFlow::Continue(()))
            })?;
            self.searched.start = start;
        }
    }

    /// Appends a whole value to `out`. Memory is taken as its pieces bear it out.
    pub fn read(&mut self, mut cursor: Cursor, out: &mut Vec<u8>) -> Result<()> {
        while self.read_piece(&mut cursor, out)? {}
        Ok(())
    }

    /// Verifies the next piece and appends it to `out`, unless the value is complete.
    fn read_piece(&mut self, cursor: &mut Cursor, out: &mut Vec<u8>) -> Result<bool> {
        if cursor.read == cursor.len {
            return Ok(false);
        }
        let found = self.find(cursor.value, cursor.read as u32)?;
        let lost = || Error::LostPiece {
            offset: found.as_ref().map(|bytes| bytes.start),
            within: cursor.read,
        };
        let bytes = found.as_ref().ok_or_else(lost)?;
        let input = self.window.at(bytes.start, (bytes.end - bytes.start) as usize)?;
        let frame = Frame::parse(Host::default(), input, self.context.key).map_err(|_| lost())?;
        match walk::content(Host::default(), &frame, bytes.start, &mut self.unescaped)? {
            Content::Piece(piece)
                if (piece.value, piece.offset as usize) == (cursor.value, cursor.read)
                    && (1..=cursor.len - cursor.read).contains(&piece.decoded_len()) =>
            {
                let decoded = piece.decode(&mut self.inflater, grow(out, piece.decoded_len()));
                decoded
                    .map_err(|cause| Error::Frame { offset: bytes.start, cause: cause.into() })?;
                cursor.read += piece.decoded_len();
                Ok(true)
            }
            _ => Err(lost()),
        }
    }
}

/// The bytes of a blob, read a piece at a time. If one is lost, reading fails; it never ends early.
pub struct BlobReader<'a> {
    pieces: &'a mut Pieces,
    cursor: Cursor,
    piece: io::Cursor<Vec<u8>>,
}

impl<'a> BlobReader<'a> {
    pub(crate) fn new(pieces: &'a mut Pieces, cursor: Cursor) -> Self {
        Self { pieces, cursor, piece: io::Cursor::default() }
    }
}

impl io::Read for BlobReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece.get_mut().clear();
            self.piece.set_position(0);
            if !self
                .pieces
                .read_piece(&mut self.cursor, self.piece.get_mut())
                .map_err(io::Error::other)?
            {
                break;
            }
        }
        self.piece.read(out)
    }
}
