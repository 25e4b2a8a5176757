//! What is known of the stretches of a file: from its index, or from having passed through it.

use std::ops::Range;

use siltlog_core::content::{Content, IndexFrame, Part};
use siltlog_core::frame::{Frame, Head, Key, Kind, glance};

use super::journal::markers;
use super::source::{Source, Window};
use super::survey::Session;
use super::walk::{GLANCE_LEN, content};
use crate::Result;
use crate::kernels::Host;

/// A file of less than this is read sooner than searched.
pub const LEAST_INDEXED_LEN: u64 = 256 << 10;
/// The search for an index frame reads so much at a time,
const SEARCH_STEP: u64 = 76 << 10;
/// and gives up after this share of the file that is not pages, or after so much in all.
const SEARCHED_SHARE: u64 = 16;
const MOST_SEARCHED: u64 = 2 << 20;
/// Enough for the usual index frame.
const FRAME_LEN: u64 = 1536;

/// Whose frames a stretch has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Context {
    pub session: Session,
    pub key: Key,
    /// Where the session starts.
    pub start: u64,
}

/// A stretch of whole frames, in which each stream's rows are consecutive.
#[derive(Clone, Debug)]
pub struct Node {
    pub context: Context,
    pub bytes: Range<u64>,
    /// As [`Stretch::leaf`](siltlog_core::content::Stretch::leaf).
    pub leaf: Option<[u32; 2]>,
    pub parts: Vec<Part>,
}

/// An index frame that no later one covers, and what it does.
pub struct Root {
    pub bytes: Range<u64>,
    /// The first frame that it covers, and the last.
    pub ends: [Head; 2],
    pub nodes: Vec<Node>,
}

/// The nodes of an index frame that starts at `end`.
fn nodes(index: IndexFrame, context: Context, end: u64) -> Option<Vec<Node>> {
    let len = index.entries().try_fold(0u64, |len, (stretch, _)| len.checked_add(stretch.len))?;
    let mut start = end.checked_sub(len)?;
    let node = |(stretch, parts): (siltlog_core::content::Stretch, _)| {
        start += stretch.len;
        let leaf = stretch.leaf.map(|back| {
            if back.iter().all(|&back| u64::from(back) <= stretch.len) { back } else { [0; 2] }
        });
        Node { context, bytes: start - stretch.len..start, leaf, parts: Iterator::collect(parts) }
    };
    Some(index.entries().map(node).collect())
}

/// The head and the nodes of the index frame at an offset, if an intact one is there.
fn read(
    window: &mut Window,
    context: Context,
    offset: u64,
) -> Result<Option<(Head, u64, Vec<Node>)>> {
    window.expect(FRAME_LEN);
    let Some((Head { kind: Kind::INDEX, .. }, len, _)) =
        glance(window.at(offset, GLANCE_LEN)?, &mut [0; GLANCE_LEN])
    else {
        return Ok(None);
    };
    let Ok(frame) = Frame::parse(
        Host::default(),
        window.at(offset, len.min(MOST_SEARCHED as usize))?,
        context.key,
    ) else {
        return Ok(None);
    };
    Ok(match content(Host::default(), &frame, offset, &mut Vec::new()) {
        Ok(Content::Index(index)) => {
            nodes(index, context, offset).map(|nodes| (frame.head, index.frames, nodes))
        }
        _ => None,
    })
}

/// The roots that can be found from the end of a file, the last first. They are only claims, until a
/// pass from the start has come to where they say. That pass is given what follows the last.
pub fn roots(source: &Source, context: Context, pass: &mut Window) -> Result<Vec<Root>> {
    let (mut roots, mut end, mut searched) = (Vec::new(), source.len(), [0; 2]);
    let mut tail = Vec::new();
    while source.len() >= LEAST_INDEXED_LEN
        && end > 0
        && searched[0] < source.len() / SEARCHED_SHARE
        && searched[1] < MOST_SEARCHED
    {
        let start = end.saturating_sub(SEARCH_STEP.max(searched[1] / 2));
        let mut window = Window::over(source, start..end + FRAME_LEN)?;
        let bytes = window.at(start, 0)?;
        if roots.is_empty() && source.in_memory().is_none() {
            tail = [&bytes[..(end - start) as usize], &tail].concat();
        }
        let kinds: Vec<_> = markers(bytes)
            .take_while(|&at| start + (at as u64) < end)
            .filter_map(|at| {
                Some((start + at as u64, glance(&bytes[at..], &mut [0; GLANCE_LEN])?.0.kind))
            })
            .collect();
        let has_pages = kinds.iter().all(|frame| frame.1 == Kind::PAGE);
        (searched, end) = (
            [searched[0] + if has_pages { 0 } else { end - start }, searched[1] + end - start],
            start,
        );

        for &(offset, _) in kinds.iter().rev().filter(|frame| frame.1 == Kind::INDEX) {
            let Some((head, frames @ 1.., nodes)) = read(&mut window, context, offset)? else {
                continue;
            };
            if let (Some(first), Some(position)) =
                (nodes.first(), head.position.checked_sub(frames))
            {
                (end, searched) = (first.bytes.start, [0; 2]);
                roots.push(Root {
                    bytes: end..offset,
                    ends: [Head { position, ..head }, Head { position: head.position - 1, ..head }],
                    nodes,
                });
                // What comes before the first is a header and schemas, and needs no search.
                end = if end < SEARCH_STEP / 2 { 0 } else { end };
                break;
            }
        }
    }
    pass.keep(source.len() - tail.len() as u64, tail);
    Ok(roots)
}

impl Node {
    pub fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The nodes that this one was made of, unless it is a leaf or their frame is damaged.
    pub fn children(&self, source: &Source) -> Result<Option<Vec<Self>>> {
        if self.leaf.is_some() {
            return Ok(None);
        }
        let Some((_, _, mut nodes)) = read(&mut Window::new(source), self.context, self.bytes.end)?
        else {
            return Ok(None);
        };
        nodes.retain(|node| node.bytes.start >= self.bytes.start);
        let rows = |nodes: &[Self]| {
            nodes
                .iter()
                .flat_map(|node| &node.parts)
                .fold(0u64, |rows, part| rows.wrapping_add(part.rows))
        };
        let is_sound = nodes.len() > 1
            && nodes[0].bytes.start == self.bytes.start
            && nodes.iter().all(|node| node.len() > 0)
            && rows(&nodes) == rows(std::slice::from_ref(self));
        Ok(is_sound.then_some(nodes))
    }
}
