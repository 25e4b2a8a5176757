//! Making a clean log of whatever frames some bytes still hold, in any order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use siltlog_core::content::{Content, Piece, SectorMark};
use siltlog_core::frame::{self, Frame, FrameError, FrameKernels, Head, Key, Kind};

use crate::kernels::Host;
use crate::read::{Source, Window, dump, walk};
use crate::{Error, LogInfo, Result};

/// The frames of one run of a log, by boot and position. A log that starts anew under the same
/// identity has several runs.
type Run = BTreeMap<(u32, u64), Range<u64>>;

/// The logs in a file that may be damaged, a dump of flash, or the image of a whole card.
pub struct Salvage {
    source: Source,
    logs: Vec<(LogInfo, Key, Vec<u8>)>,
    runs: HashMap<Key, Vec<Run>>,
    /// The start of the log is missing because a ring has overwritten it.
    is_ring: bool,
}

/// What [`Salvage::write`] wrote, and what it could not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovered {
    /// The rows in the new log.
    pub rows: u64,
    /// The frames that are missing among those that were found.
    pub lost_frames: u64,
    /// The rows of intact blocks that have lost their schema or one of their pages.
    pub lost_rows: u64,
}

impl Salvage {
    /// Searches all of a file, which is only read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::search(
            Source::open(path).map_err(|cause| Error::Open { path: path.into(), cause })?,
            false,
        )
    }

    /// Searches bytes that are in memory.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::search(Source::Memory(bytes.into()), false)
    }

    fn search(source: Source, is_ring: bool) -> Result<Self> {
        let (mut logs, mut has_marks, mut scratch) = (Vec::new(), false, Vec::new());
        let mut keys = HashSet::new();
        each_frame(&source, |offset, frame, key, input| {
            has_marks |= frame.head.kind == Kind::SECTOR && SectorMark::parse(input).is_some();
            if key == Key::HEADER
                && frame.head.kind.is_header()
                && let Content::Header(header) =
                    walk::content(Host::default(), frame, offset, &mut scratch)?
                && keys.insert(header.identity.key())
            {
                let (info, key) = (LogInfo::of(&header), header.identity.key());
                logs.push((info, key, body(frame)));
            }
            Ok(())
        })?;
        if has_marks
            && !is_ring
            && let Some((log, _)) = dump::unwind(Window::new(&source).at(0, source.len() as usize)?)
        {
            return Self::search(Source::Memory(log.into()), true);
        }
        if logs.is_empty() {
            return Err(Error::NoHeader);
        }

        let mut runs = HashMap::<Key, Vec<Run>>::new();
        each_frame(&source, |offset, frame, mut key, _| {
            let Head { kind, position, boot } = frame.head;
            if key == Key::HEADER
                && kind.is_header()
                && let Content::Header(header) =
                    walk::content(Host::default(), frame, offset, &mut scratch)?
            {
                key = header.identity.key();
            }
            if keys.contains(&key) {
                let runs = runs.entry(key).or_default();
                if runs.last().is_none_or(|run| position == 0 && run.contains_key(&(boot, 0))) {
                    runs.push(Run::new());
                }
                runs.last_mut()
                    .expect("there is one now")
                    .entry((boot, position))
                    .or_insert(offset..offset + frame.len as u64);
            }
            Ok(())
        })?;
        Ok(Self { source, logs, runs, is_ring })
    }

    /// The logs that have an intact header, in the order in which they were found.
    pub fn logs(&self) -> impl ExactSizeIterator<Item = &LogInfo> + Clone {
        self.logs.iter().map(|log| &log.0)
    }

    /// Writes one of the [`logs`](Self::logs), finished and with no damage. Its boots and row
    /// numbers are kept.
    pub fn write(&self, log: usize, out: impl Write) -> Result<Recovered> {
        let (_, key, header) = &self.logs[log];
        let mut copier = Copier {
            window: Window::new(&self.source),
            key: *key,
            out,
            position: 0,
            recovered: Recovered::default(),
        };
        for run in self.runs.get(key).into_iter().flatten() {
            copier.copy(run, header, self.is_ring)?;
        }
        copier.out.flush()?;
        Ok(copier.recovered)
    }
}

/// Visits everything that is shaped like a frame, with the key that it would verify under.
fn each_frame(
    source: &Source,
    mut visit: impl FnMut(u64, &Frame, Key, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut window, host, mut offset, mut least) = (Window::new(source), Host::default(), 0, 2);
    while offset < source.len() {
        let input = window.at(offset, std::mem::replace(&mut least, 2))?;
        match Frame::with_key(host, input) {
            Err(FrameError::Incomplete { needed })
                if offset + (input.len() as u64) < source.len() =>
            {
                least = needed.min(2 * input.len());
                continue;
            }
            Ok((frame, key)) => visit(offset, &frame, key, input)?,
            Err(_) => {}
        }
        offset += host.find_marker(&input[1..]).map_or(input.len().max(2) - 1, |at| at + 1) as u64;
    }
    Ok(())
}

fn body(frame: &Frame) -> Vec<u8> {
    frame
        .body_with(Host::default(), &mut vec![0; frame.scratch_len()])
        .expect("the scratch was sized")
        .into()
}

fn key_of(kind: Kind, log: Key) -> Key {
    if kind.is_header() { Key::HEADER } else { log }
}

struct Copier<W> {
    window: Window,
    key: Key,
    out: W,
    position: u64,
    recovered: Recovered,
}

impl<W: Write> Copier<W> {
    fn read(&mut self, bytes: &Range<u64>) -> Result<(Head, Vec<u8>)> {
        let input = self.window.at(bytes.start, (bytes.end - bytes.start) as usize)?;
        let (frame, key) = Frame::with_key(Host::default(), input).map_err(|_| Error::Changed)?;
        if key == key_of(frame.head.kind, self.key) {
            Ok((frame.head, body(&frame)))
        } else {
            Err(Error::Changed)
        }
    }

    fn put(&mut self, kind: Kind, boot: u32, body: &[u8]) -> Result<()> {
        let mut bytes = vec![0; frame::max_encoded_len(body.len())];
        let len = frame::encode(
            Host::default(),
            key_of(kind, self.key),
            Head { kind, position: self.position, boot },
            body,
            &mut bytes,
        );
        self.position += 1;
        Ok(self.out.write_all(&bytes[..len.expect("the frame was within the limits before")])?)
    }

    fn copy(&mut self, run: &Run, header: &[u8], is_ring: bool) -> Result<()> {
        let mut schemas = HashSet::new();
        for bytes in run.values() {
            let (head, body) = self.read(bytes)?;
            if let Ok(Content::Schema(schema)) = Content::parse(head.kind, &body) {
                schemas.insert((head.boot, schema.number));
            }
        }

        let (mut expected, mut last_boot) = ((!is_ring).then_some(0), 0);
        let mut pages = HashMap::<(u32, u32), usize>::new();
        self.position = 0;
        for bytes in run.values() {
            let (Head { kind, position, boot }, body) = self.read(bytes)?;
            if kind == Kind::SEQUEL && self.position == 0 {
                expected = None;
            }
            self.recovered.lost_frames += position.saturating_sub(expected.unwrap_or(position));
            (expected, last_boot) = (Some(position.saturating_add(1)), boot);
            if self.position == 0 && !kind.is_header() {
                self.put(Kind::HEADER, boot, header)?;
            }

            let content = Content::parse(kind, &body)
                .map_err(|cause| Error::Frame { offset: bytes.start, cause })?;
            let (block, whole) = match content {
                Content::Tail => continue,
                Content::Block(block) => (Some(block), true),
                Content::Directory(paged) => (
                    Some(paged.block),
                    paged.chunks().fold(true, |whole, (value, len)| {
                        pages.remove(&(boot, value)) == Some(len) && whole
                    }),
                ),
                Content::Piece(page @ Piece { value, .. }) if kind == Kind::PAGE => {
                    *pages.entry((boot, value)).or_default() += page.decoded_len();
                    (None, true)
                }
                _ => (None, true),
            };
            let rows = block.map_or(0, |block| block.rows as u64);
            if whole && block.is_none_or(|block| schemas.contains(&(boot, block.schema))) {
                self.put(if kind.is_header() { Kind::HEADER } else { kind }, boot, &body)?;
                self.recovered.rows += rows;
            } else {
                // A ring leaves its oldest blocks without schemas as a matter of course.
                self.recovered.lost_rows +=
                    if is_ring && self.recovered.rows == 0 { 0 } else { rows };
            }
        }
        self.put(Kind::TAIL, last_boot, &[])
    }
}
