//! Blobs and paged chunks: where their pieces are, and reading them back.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use siltlog_core::content::{Content, Piece};
use siltlog_core::frame::{Frame, Key};

use super::column::grow;
use super::source::{Source, Window};
use super::survey::Session;
use super::walk::{self, Place};
use crate::kernels::{Host, HostInflater};
use crate::{Error, Result};

/// The key that the frames of a value verify with, and where they are.
type Frames = (Key, Vec<Range<u64>>);

/// The pieces that a scan has passed, by value.
pub struct Pieces {
    values: HashMap<(Session, u32), Frames>,
    window: Window,
    unescaped: Vec<u8>,
    inflater: HostInflater,
}

/// How far a value has been read.
pub struct Cursor {
    value: (Session, u32),
    len: usize,
    pieces_read: usize,
    bytes_read: usize,
}

impl Cursor {
    pub fn new(session: Session, value: u32, len: usize) -> Self {
        Self { value: (session, value), len, pieces_read: 0, bytes_read: 0 }
    }
}

impl Pieces {
    pub fn new(source: &Source) -> Self {
        Self {
            values: HashMap::new(),
            window: Window::new(source),
            unescaped: Vec::new(),
            inflater: HostInflater::default(),
        }
    }

    pub fn note(&mut self, place: Place, piece: &Piece) {
        let session = place.session();
        self.values
            .entry((session, piece.value))
            .or_insert((place.key, Vec::new()))
            .1
            .push(place.bytes);
    }

    pub fn forget(&mut self, session: Session, value: u32) {
        self.values.remove(&(session, value));
    }

    /// Appends a whole value to `out`. Memory is taken as its pieces bear it out.
    pub fn read(&mut self, mut cursor: Cursor, out: &mut Vec<u8>) -> Result<()> {
        while self.read_piece(&mut cursor, out)? {}
        Ok(())
    }

    /// Verifies the next piece and appends it to `out`, unless the value is complete.
    fn read_piece(&mut self, cursor: &mut Cursor, out: &mut Vec<u8>) -> Result<bool> {
        if cursor.bytes_read == cursor.len {
            return Ok(false);
        }
        let found = self
            .values
            .get(&cursor.value)
            .and_then(|(key, places)| Some((*key, places.get(cursor.pieces_read)?)));
        let lost = || Error::LostPiece {
            offset: found.map(|(_, bytes)| bytes.start),
            within: cursor.bytes_read,
        };
        let (key, bytes) = found.ok_or_else(lost)?;
        let input = self.window.at(bytes.start, (bytes.end - bytes.start) as usize)?;
        let frame = Frame::parse(Host::default(), input, key).map_err(|_| lost())?;
        match walk::content(Host::default(), &frame, bytes.start, &mut self.unescaped)? {
            Content::Piece(piece)
                if (piece.value, piece.offset as usize) == (cursor.value.1, cursor.bytes_read)
                    && piece.decoded_len() <= cursor.len - cursor.bytes_read =>
            {
                let decoded = piece.decode(&mut self.inflater, grow(out, piece.decoded_len()));
                decoded
                    .map_err(|cause| Error::Frame { offset: bytes.start, cause: cause.into() })?;
                (cursor.pieces_read, cursor.bytes_read) =
                    (cursor.pieces_read + 1, cursor.bytes_read + piece.decoded_len());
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
    pub(super) fn new(pieces: &'a mut Pieces, cursor: Cursor) -> Self {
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
