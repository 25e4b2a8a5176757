//! A dictionary of byte strings that stops growing when it is full.
//!
//! The dictionary is only an index. The values themselves lie back to back in a slice that the
//! caller keeps, so a value that finds no room in the index is simply stored as it is.
//!
//! ```
//! use siltlog_core::coding::dictionary::{Dictionary, Lookup, index_len};
//!
//! let mut index = [0; index_len(4, 2)];
//! let mut dictionary = Dictionary::new(&mut index, 4)?;
//! assert_eq!(dictionary.intern(b"", b"wifi"), Lookup::Added(0));
//! assert_eq!(dictionary.intern(b"wifi", b"gps"), Lookup::Added(1));
//! assert_eq!(dictionary.intern(b"wifigps", b"imu"), Lookup::Full);
//! assert_eq!(dictionary.intern(b"wifigpsimu", b"gps"), Lookup::Known(1));
//! # Ok::<(), siltlog_core::coding::Error>(())
//! ```

use super::Error;

/// Colliding values cost a bounded time: a longer chain is not followed to its end.
const MAX_PROBES: usize = 32;

/// The bytes of index that `entries` values take, spread over `buckets` hash chains.
pub const fn index_len(buckets: usize, entries: usize) -> usize {
    2 * buckets + 4 * entries
}

/// What [`Dictionary::intern`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The value is this entry.
    Known(u16),
    /// The value became this entry, and the caller must append it to the stored values.
    Added(u16),
    /// The value is new, but the index is full or the entries would pass 65,535 bytes.
    Full,
}

/// An index of distinct values, in lent memory.
#[derive(Debug)]
pub struct Dictionary<'a> {
    /// One more than the newest entry of each chain.
    buckets: &'a mut [[u8; 2]],
    /// Where each entry ends in the stored values, and one more than the next entry of its chain.
    entries: &'a mut [[[u8; 2]; 2]],
    len: u16,
}

impl<'a> Dictionary<'a> {
    /// An empty dictionary. One bucket for every four to eight entries is a good ratio.
    pub fn new(index: &'a mut [u8], buckets: usize) -> Result<Self, Error> {
        let dictionary = Self::resume(index, buckets, 0).ok_or(Error::OutputFull)?;
        dictionary.buckets.fill([0; 2]);
        Ok(dictionary)
    }

    /// Takes up an index that holds `len` entries already.
    pub(crate) fn resume(index: &'a mut [u8], buckets: usize, len: u16) -> Option<Self> {
        let (buckets, entries) = index.as_chunks_mut().0.split_at_mut_checked(buckets)?;
        Some(Self { buckets, entries: entries.as_chunks_mut().0, len })
    }

    /// Finds `value`, or adds it if there is room. `stored` starts with every value that was
    /// added, in order. Once it holds anything else, nothing more is added.
    pub fn intern(&mut self, stored: &[u8], value: &[u8]) -> Lookup {
        self.try_intern(stored, value).unwrap_or(Lookup::Full)
    }

    fn try_intern(&mut self, stored: &[u8], value: &[u8]) -> Option<Lookup> {
        let bucket = ((u64::from(hash(value)) * self.buckets.len() as u64) >> 32) as usize;
        let newest = *self.buckets.get(bucket)?;
        let mut link = newest;
        for _ in 0..MAX_PROBES {
            let Some(entry) = u16::from_le_bytes(link).checked_sub(1) else { break };
            let [end, next] = *self.entries.get(usize::from(entry))?;
            if stored.get(self.start(entry)?..u16::from_le_bytes(end).into())? == value {
                return Some(Lookup::Known(entry));
            }
            link = next;
        }

        let entry = self.len;
        if self.start(entry)? != stored.len() {
            return None;
        }
        let end = u16::try_from(stored.len() + value.len()).ok()?;
        *self.entries.get_mut(usize::from(entry))? = [end.to_le_bytes(), newest];
        self.len = entry.checked_add(1)?;
        *self.buckets.get_mut(bucket)? = self.len.to_le_bytes();
        Some(Lookup::Added(entry))
    }

    fn start(&self, entry: u16) -> Option<usize> {
        let Some(before) = entry.checked_sub(1) else { return Some(0) };
        Some(u16::from_le_bytes(self.entries.get(usize::from(before))?[0]).into())
    }
}

fn hash(value: &[u8]) -> u32 {
    let mix = |hash: u32, word: u32| (hash.rotate_left(5) ^ word).wrapping_mul(0x9e37_79b1);
    let (words, rest) = value.as_chunks();
    let hash = words.iter().fold(value.len() as u32, |h, &word| mix(h, u32::from_le_bytes(word)));
    rest.iter().fold(hash, |hash, &byte| mix(hash, byte.into()))
}
