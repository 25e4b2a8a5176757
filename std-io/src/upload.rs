//! The server's side of an upload: packets in any order become a log in a file.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use siltlog_core::content::{Packet, Receipt};
use siltlog_core::frame::Key;

use crate::file::sync_folder;
use crate::{Error, Result, SyncedFile};

/// Packets past this much wait no longer; a later receipt asks for them again.
const MAX_WAITING_LEN: usize = 16 << 20;
/// What a packet that waits takes beside its bytes.
const WAITING_COST: usize = 64;

/// Gathers the packets of one log of one device. The file grows with each receipt, and is a log
/// that can be read at any time.
///
/// ```
/// # use siltlog::{Identity, Receiver};
/// # let (folder, packets) = (tempfile::tempdir()?, Vec::<Vec<u8>>::new());
/// # let path = folder.path().join("buoy-4.silt");
/// let mut receiver = Receiver::open(&path, Identity { device: b"buoy-4", generation: 1 }.key())?;
/// for packet in packets {
///     receiver.accept(&packet)?;
/// }
/// let receipt = receiver.receipt(51)?; // send this to the device
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Receiver {
    file: SyncedFile,
    /// Where the key, `confirmed` and `len` are kept.
    record: PathBuf,
    key: Key,
    /// The address below which the file has everything, and the file's length then.
    confirmed: u64,
    len: u64,
    /// What lies above that: bytes by their address, and the ends of stretches that have none.
    waiting: BTreeMap<u64, Vec<u8>>,
    voids: BTreeMap<u64, u64>,
    waiting_len: usize,
}

impl Receiver {
    /// Starts the file, or goes on with it. Beside it lies its record, with `.upload` added to the
    /// name. If the server does not know a device's generation, [`Packet::parse`] gives the key.
    pub fn open(path: impl AsRef<Path>, key: Key) -> Result<Self> {
        let path = path.as_ref();
        let (file, record) = (
            SyncedFile::open(path, OpenOptions::new().create(true))?,
            path.with_added_extension("upload"),
        );
        let mut receiver = Self {
            file,
            record,
            key,
            confirmed: 0,
            len: 0,
            waiting: BTreeMap::new(),
            voids: BTreeMap::new(),
            waiting_len: 0,
        };
        let (stored, foreign) = (fs::metadata(path)?.len(), || Error::NotThisUpload(path.into()));
        match fs::read_to_string(&receiver.record) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                if stored == 0 {
                    receiver.save(0, 0)?
                } else {
                    return Err(foreign());
                }
            }
            text => match text?
                .split_whitespace()
                .map(str::parse)
                .collect::<Result<Vec<u64>, _>>()
                .as_deref()
            {
                Ok(&[own, confirmed, len]) if own == u64::from(key.0) && len <= stored => {
                    (receiver.confirmed, receiver.len) = (confirmed, len)
                }
                _ => return Err(foreign()),
            },
        }
        Ok(receiver)
    }

    /// Takes a packet, new or not. One that is damaged or of another log is refused, and does no harm.
    pub fn accept(&mut self, packet: &[u8]) -> Result<()> {
        let Packet { addresses, bytes, .. } = Packet::parse(packet)
            .filter(|packet| packet.log == self.key)
            .ok_or(Error::BadPacket)?;
        if self.waiting_len > MAX_WAITING_LEN {
            self.store()?;
        }
        if addresses.end <= self.confirmed
            || self.waiting_len > MAX_WAITING_LEN && addresses.start > self.confirmed
        {
            return Ok(());
        }
        if bytes.is_empty() {
            let end = self.voids.entry(addresses.start).or_default();
            self.waiting_len += if *end == 0 { WAITING_COST } else { 0 };
            *end = addresses.end.max(*end);
        } else {
            let known = self.waiting.entry(addresses.start).or_default();
            self.waiting_len += if known.is_empty() { WAITING_COST } else { 0 }
                + bytes.len().saturating_sub(known.len());
            known.extend(bytes.iter().skip(known.len()));
        }
        Ok(())
    }

    /// Stores and syncs all that has no gap before it, and returns the answer for the device: what is
    /// confirmed, and as much of what is missing as `max_len` bytes can say.
    pub fn receipt(&mut self, max_len: usize) -> Result<Vec<u8>> {
        self.store()?;
        let mut held: Vec<_> = self
            .waiting
            .iter()
            .map(|(&start, bytes)| (start, start + bytes.len() as u64))
            .chain(self.voids.iter().map(|(&start, &end)| (start, end)))
            .collect();
        held.sort_unstable();
        let mut receipt =
            Receipt { confirmed: self.confirmed, next: self.confirmed, ..Receipt::default() };
        for (start, end) in held {
            if start > receipt.next {
                let _ = receipt.missing.push(receipt.next..start);
            }
            receipt.next = receipt.next.max(end);
        }
        let mut bytes = vec![0; max_len.min(512)];
        let len = receipt.encode(self.key, &mut bytes).map_err(|_| Error::ReceiptTooShort)?;
        bytes.truncate(len);
        Ok(bytes)
    }

    /// Whether packets have arrived that a gap keeps out of the file, or have not been stored yet.
    pub fn has_gaps(&self) -> bool {
        self.waiting_len > 0
    }

    /// Writes and syncs all that has no gap before it, as a receipt does.
    pub fn store(&mut self) -> Result<()> {
        let (mut at, mut ready) = (self.confirmed, Vec::new());
        let (mut waiting, mut voids, mut void_end) =
            (self.waiting.iter().peekable(), self.voids.iter().peekable(), 0);
        loop {
            if let Some((&start, bytes)) = waiting.next_if(|packet| *packet.0 <= at) {
                let new = bytes.get((at - start) as usize..).unwrap_or_default();
                ready.extend_from_slice(new);
                at += new.len() as u64;
            } else if let Some((_, &end)) = voids.next_if(|void| *void.0 <= at) {
                void_end = end.max(void_end);
            } else if void_end > at {
                // Bytes that came before the device overwrote them are kept.
                at = waiting.peek().map_or(void_end, |packet| void_end.min(*packet.0));
            } else {
                break;
            }
        }
        if at > self.confirmed {
            // Anything past the recorded length is of a write that failed, and was never confirmed.
            self.file.truncate(self.len)?;
            self.file.write_all(&ready)?;
            self.file.flush()?;
            self.save(at, self.len + ready.len() as u64)?;
            (self.waiting, self.voids) = (self.waiting.split_off(&at), self.voids.split_off(&at));
            self.waiting_len = self.waiting.values().map(Vec::len).sum::<usize>()
                + WAITING_COST * (self.waiting.len() + self.voids.len());
        }
        Ok(())
    }

    fn save(&mut self, confirmed: u64, len: u64) -> io::Result<()> {
        let draft = self.record.with_added_extension("new");
        let mut file = File::create(&draft)?;
        file.write_all(format!("{} {confirmed} {len}\n", self.key.0).as_bytes())?;
        file.sync_all()?;
        fs::rename(draft, &self.record)?;
        // From here on the record may say so, and the file must not be cut shorter.
        (self.confirmed, self.len) = (confirmed, len);
        sync_folder(&self.record)
    }
}
