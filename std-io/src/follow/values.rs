//! The pieces of blobs and the pages of large blocks, kept until their rows come.

use std::collections::BTreeMap;

use super::wire::Body;

/// Values may take so many times the memory of blocks, as one blob can be far larger than any block.
const LIMIT_FACTOR: usize = 16;

/// Frames by the number of their value. Numbers rise, so the lowest is dropped first.
struct Shelf {
    values: BTreeMap<u32, Vec<Body>>,
    weight: usize,
    limit: usize,
}

impl Shelf {
    fn new(limit: usize) -> Self {
        Self { values: BTreeMap::new(), weight: 0, limit }
    }

    fn add(&mut self, value: u32, body: Body) {
        self.weight += body.weight();
        self.values.entry(value).or_default().push(body);
        while let Some(&oldest) = self.values.keys().next().filter(|_| self.weight > self.limit) {
            self.take(oldest);
        }
    }

    fn take(&mut self, value: u32) -> Vec<Body> {
        let frames = self.values.remove(&value).unwrap_or_default();
        self.weight -= frames.iter().map(Body::weight).sum::<usize>();
        frames
    }
}

pub struct Values {
    waiting: Shelf,
    /// Blobs that a row has had. A later row may have the same one.
    used: Shelf,
}

impl Values {
    pub fn new(limit: usize) -> Self {
        Self { waiting: Shelf::new(limit.saturating_mul(LIMIT_FACTOR)), used: Shelf::new(limit) }
    }

    pub fn add(&mut self, value: u32, piece: Body) {
        self.waiting.add(value, piece);
    }

    /// The pages that have come of a chunk, which only one block has.
    pub fn take(&mut self, value: u32) -> Vec<Body> {
        self.waiting.take(value)
    }

    /// The pieces that have come of a blob.
    pub fn share(&mut self, value: u32) -> Vec<Body> {
        let mut pieces = self.used.take(value);
        pieces.extend(self.waiting.take(value));
        pieces.iter().for_each(|piece| self.used.add(value, piece.clone()));
        pieces
    }
}
