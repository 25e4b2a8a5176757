//! Making a clean log of whatever frames some bytes still hold, in any order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use siltlog_core::content::{Content, Header, Piece, SectorMark};
use siltlog_core::frame::{self, Frame, FrameError, FrameKernels, Head, Key, Kind};

use crate::kernels::Host;
use crate::read::{Source, Window, dump, walk};
use crate::{Error, LogInfo, Result};

/// The frames of one run of a log, by boot and position. A log that starts anew under the same
/// identity has several runs.
type Run = BTreeMap<(u32, u64), Found>;

struct Found {
    bytes: Range<u64>,
    /// Its last bytes, which tell a copy of it from another frame.
    check: Option<[u8; 4]>,
}

/// The logs in a file that may be damaged, a dump of flash, or the image of a whole card.
pub struct Salvage {
    logs: Vec<Log>,
}

struct Log {
    info: LogInfo,
    key: Key,
    header: Vec<u8>,
    source: Source,
    runs: Vec<Run>,
    /// Its start may be missing because a ring has overwritten it.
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
        Self::search(Source::open(path.as_ref())?)
    }

    /// Searches bytes that are in memory.
    pub fn from_bytes(bytes: impl Into<bytes::Bytes>) -> Result<Self> {
        Self::search(Source::Memory(bytes.into()))
    }

    fn search(source: Source) -> Result<Self> {
        let (mut logs, has_marks) = find_logs(&source)?;
        if has_marks
            && let Some((unwound, layout)) =
                dump::unwind(Window::new(&source).at(0, source.len() as usize)?)
        {
            let ring = find_logs(&Source::Memory(unwound.into()))?
                .0
                .into_iter()
                .find(|log| log.key == layout.key);
            logs.retain(|log| ring.is_none() || log.key != layout.key);
            logs.splice(..0, ring.map(|log| Log { is_ring: true, ..log }));
        }
        if logs.is_empty() { Err(Error::NoHeader) } else { Ok(Self { logs }) }
    }

    /// The logs that have an intact header: that of a ring, and then others as they were found.
    pub fn logs(&self) -> impl ExactSizeIterator<Item = &LogInfo> + Clone {
        self.logs.iter().map(|log| &log.info)
    }

    /// Writes one of the [`logs`](Self::logs), finished and with no damage. Its boots and row
    /// numbers are kept.
    pub fn write(&self, log: usize, out: impl Write) -> Result<Recovered> {
        let Log { key, header, source, runs, is_ring, .. } = &self.logs[log];
        let mut copier = Copier {
            window: Window::new(source),
            key: *key,
            out,
            position: 0,
            recovered: Recovered::default(),
        };
        for run in runs {
            copier.copy(run, header, *is_ring)?;
        }
        copier.out.flush()?;
        Ok(copier.recovered)
    }
}

/// The logs that have an intact header, and whether there are marks of a ring.
fn find_logs(source: &Source) -> Result<(Vec<Log>, bool)> {
    let (mut logs, mut by_key, mut has_marks, mut scratch) =
        (Vec::new(), HashMap::new(), false, Vec::new());
    each_frame(source, |offset, frame, key, input| {
        has_marks |= frame.head.kind == Kind::SECTOR && SectorMark::parse(input).is_some();
        if let Some(header) = header(frame, key, offset, &mut scratch)? {
            let (info, key) = (LogInfo::of(&header), header.identity.key());
            by_key.entry(key).or_insert_with(|| {
                logs.push(Log {
                    info,
                    key,
                    header: body(frame),
                    source: source.clone(),
                    runs: Vec::new(),
                    is_ring: false,
                });
                logs.len() - 1
            });
        }
        Ok(())
    })?;

    each_frame(source, |offset, frame, key, input| {
        let key =
            header(frame, key, offset, &mut scratch)?.map_or(key, |header| header.identity.key());
        let Some(runs) = by_key.get(&key).map(|&log| &mut logs[log].runs) else { return Ok(()) };
        let Head { position, boot, .. } = frame.head;
        if runs.last().is_none_or(|run| position == 0 && run.contains_key(&(boot, 0))) {
            runs.push(Run::new());
        }
        let found = Found {
            bytes: offset..offset + frame.len as u64,
            check: input[..frame.len].last_chunk().copied(),
        };
        runs.last_mut().expect("there is one now").entry((boot, position)).or_insert(found);
        Ok(())
    })?;
    logs.iter_mut().for_each(|log| log.runs.dedup_by(absorb_copy));
    Ok((logs, has_marks))
}

/// A run that nowhere differs from the one before is a copy of it, such as a backup of a file.
fn absorb_copy(run: &mut Run, before: &mut Run) -> bool {
    let is_copy = run
        .iter()
        .all(|(place, found)| before.get(place).is_none_or(|other| other.check == found.check));
    if is_copy {
        before.extend(std::mem::take(run));
    }
    is_copy
}

fn header<'a>(
    frame: &Frame<'a>,
    key: Key,
    offset: u64,
    scratch: &'a mut Vec<u8>,
) -> Result<Option<Header<'a>>> {
    if key == Key::HEADER
        && frame.head.kind.is_header()
        && let Content::Header(header) = walk::content(Host::default(), frame, offset, scratch)?
    {
        return Ok(Some(header));
    }
    Ok(None)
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
        if key == self.key.for_kind(frame.head.kind) {
            Ok((frame.head, body(&frame)))
        } else {
            Err(Error::Changed)
        }
    }

    fn put(&mut self, kind: Kind, boot: u32, body: &[u8]) -> Result<()> {
        let mut bytes = vec![0; frame::max_encoded_len(body.len())];
        let len = frame::encode(
            Host::default(),
            self.key.for_kind(kind),
            Head { kind, position: self.position, boot },
            body,
            &mut bytes,
        );
        self.position += 1;
        Ok(self.out.write_all(&bytes[..len.expect("the frame was within the limits before")])?)
    }

    fn copy(&mut self, run: &Run, header: &[u8], is_ring: bool) -> Result<()> {
        let mut schemas = HashSet::new();
        for Found { bytes, .. } in run.values() {
            let (head, body) = self.read(bytes)?;
            if let Ok(Content::Schema(schema)) = Content::parse(head.kind, &body) {
                schemas.insert((head.boot, schema.number));
            }
        }

        let (mut expected, mut last_boot) = ((!is_ring).then_some(0), 0);
        let mut pages = HashMap::<(u32, u32), usize>::new();
        self.position = 0;
        for Found { bytes, .. } in run.values() {
            let (Head { kind, position, boot }, body) = self.read(bytes)?;
            if kind == Kind::SEQUEL && self.position == 0 {
                expected = None;
            }
            let lost = position.saturating_sub(expected.unwrap_or(position));
            self.recovered.lost_frames = self.recovered.lost_frames.saturating_add(lost);
            (expected, last_boot) = (Some(position.saturating_add(1)), boot);
            if self.position == 0 && !kind.is_header() {
                self.put(Kind::HEADER, boot, header)?;
            }

            let content = Content::parse(kind, &body)
                .map_err(|cause| Error::Frame { offset: bytes.start, cause })?;
            let (block, whole) = match content {
                // The frames move, so what an index says of their offsets would be wrong.
                Content::Tail | Content::Index(_) => continue,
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
