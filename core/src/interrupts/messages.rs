//! The messages of `defmt`, on their way to a stream of the log.

use core::cell::RefCell;

use critical_section::{CriticalSection, Mutex, RestoreState};
use heapless::{Deque, Vec};

use super::queue::hand_over;
use crate::writer::{Access, Stream, WriteError};

/// One call of a `defmt` macro. `silt cat --elf` spells it out.
#[derive(crate::Record, Clone, Copy, Debug, PartialEq)]
#[silt(crate = crate)]
pub struct Message<'a> {
    /// When it was logged.
    #[silt(time = "us")]
    pub t: u64,
    /// Which firmware logged it: see [`build_of`](Self::build_of).
    pub build: u64,
    /// Its format string, in that firmware's table.
    pub index: u16,
    /// The rest of `defmt`'s frame, unencoded.
    #[silt(type_name = "defmt")]
    pub arguments: &'a [u8],
}

impl Message<'_> {
    /// The most bytes of a message, as `defmt` has it. A longer one is counted as lost.
    pub const MAX_LEN: usize = u8::MAX as usize;

    /// What messages call the firmware that has this GNU build ID: its first eight bytes.
    pub fn build_of(id: &[u8]) -> u64 {
        id.iter().take(8).fold(0, |build, &byte| build << 8 | u64::from(byte))
    }
}

/// A message waits behind its length and its time.
const PREFIX_LEN: usize = 1 + size_of::<u64>();

/// `N` bytes of messages. [`defmt_logger!`](crate::defmt_logger) makes one, and has `defmt` fill it.
pub struct Messages<const N: usize> {
    waiting: Mutex<RefCell<Waiting<N>>>,
    build_id: fn() -> &'static [u8],
}

struct Waiting<const N: usize> {
    bytes: Deque<u8, N>,
    /// How many of them are whole messages.
    whole: usize,
    lost: u64,
    /// The messages that are begun, each within the one before, and what ends the first's critical section.
    depth: u32,
    restore: Option<RestoreState>,
    /// The last to be begun can still be kept.
    is_open: bool,
}

impl<const N: usize> Waiting<N> {
    fn write(&mut self, bytes: &[u8]) {
        let fits = self.bytes.len() - self.whole + bytes.len() <= PREFIX_LEN + Message::MAX_LEN;
        if self.is_open && !(fits && bytes.iter().all(|&byte| self.bytes.push_back(byte).is_ok())) {
            self.abandon();
        }
    }

    fn abandon(&mut self) {
        self.lost += u64::from(core::mem::take(&mut self.is_open));
        self.bytes.truncate(self.whole);
    }
}

impl<const N: usize> Messages<N> {
    /// An empty queue, for the firmware whose GNU build ID the function gives.
    pub const fn new(build_id: fn() -> &'static [u8]) -> Self {
        let waiting = Waiting {
            bytes: Deque::new(),
            whole: 0,
            lost: 0,
            depth: 0,
            restore: None,
            is_open: false,
        };
        Self { waiting: Mutex::new(RefCell::new(waiting)), build_id }
    }

    fn with<R>(
        &self,
        section: CriticalSection,
        work: impl FnOnce(&mut Waiting<N>) -> R,
    ) -> Result<R, WriteError> {
        Ok(work(&mut *self.waiting.borrow(section).try_borrow_mut().map_err(|_| WriteError::Busy)?))
    }

    /// Begins a message in a critical section that `restore` ends. One that is begun within another,
    /// as a panic's may be, takes its place; `restore` is then handed back, to be released at once.
    pub fn begin(
        &self,
        section: CriticalSection,
        t: u64,
        restore: RestoreState,
    ) -> Option<RestoreState> {
        let begun = self.with(section, |waiting| {
            waiting.abandon();
            (waiting.is_open, waiting.depth) = (true, waiting.depth + 1);
            waiting.write(&[0]);
            waiting.write(&t.to_le_bytes());
            waiting.restore.get_or_insert(restore);
            waiting.depth > 1
        });
        begun.unwrap_or(true).then_some(restore)
    }

    /// Adds to the message.
    pub fn write(&self, section: CriticalSection, bytes: &[u8]) {
        let _ = self.with(section, |waiting| waiting.write(bytes));
    }

    /// Ends the message, and hands back what ends the critical section unless it is within another.
    pub fn end(&self, section: CriticalSection) -> Option<RestoreState> {
        let ended = self.with(section, |waiting| {
            let len = (waiting.bytes.len() - waiting.whole).saturating_sub(PREFIX_LEN);
            if let (true, Some(place)) =
                (core::mem::take(&mut waiting.is_open), waiting.bytes.get_mut(waiting.whole))
            {
                *place = len as u8;
                waiting.whole = waiting.bytes.len();
            }
            waiting.depth = waiting.depth.saturating_sub(1);
            waiting.restore.take_if(|_| waiting.depth == 0)
        });
        ended.ok().flatten()
    }

    /// Moves the messages that are waiting to the writer, as [`Queue::transfer`](super::Queue::transfer) does rows.
    pub fn transfer(
        &self,
        mut log: impl Access,
        stream: Stream<Message>,
    ) -> Result<bool, WriteError> {
        log.access(|recorder| {
            recorder.count_lost(stream, 0)?;
            let (mut left, lost) = critical_section::with(|section| {
                self.with(section, |waiting| (waiting.whole, core::mem::take(&mut waiting.lost)))
            })?;
            recorder.count_lost(stream, lost)?;
            let (build, mut bytes) = (
                Message::build_of((self.build_id)()),
                Vec::<u8, { PREFIX_LEN + Message::MAX_LEN }>::new(),
            );
            while left > 0 {
                bytes.clear();
                critical_section::with(|section| {
                    self.with(section, |waiting| {
                        let len =
                            waiting.bytes.front().map_or(0, |&len| PREFIX_LEN + usize::from(len));
                        bytes.extend(waiting.bytes.iter().take(len).copied())
                    })
                })?;
                let Some((&[_, t @ ..], frame)) = bytes.split_first_chunk::<PREFIX_LEN>() else {
                    break;
                };
                let (index, arguments) = frame.split_first_chunk().unwrap_or((&[0; 2], &[]));
                let message = Message {
                    t: u64::from_le_bytes(t),
                    build,
                    index: u16::from_le_bytes(*index),
                    arguments,
                };
                let pop = |waiting: &mut Waiting<N>| {
                    bytes.iter().for_each(|_| _ = waiting.bytes.pop_front());
                    waiting.whole = waiting.whole.saturating_sub(bytes.len());
                };
                if !hand_over(recorder, stream, &message, || {
                    critical_section::with(|section| self.with(section, pop))
                })? {
                    return Ok(false);
                }
                left = left.saturating_sub(bytes.len());
            }
            Ok(true)
        })
    }
}

/// Makes `defmt` log to a static [`Messages`] of this name and length, with times from a
/// `fn() -> u64` that counts microseconds. The crate that uses it must depend on `defmt`.
///
/// The firmware has to be linked with `--build-id`, and with a script that keeps the note in flash,
/// at the symbol `__silt_build_id`: see `docs/realtime.md`.
#[macro_export]
macro_rules! defmt_logger {
    ($visibility:vis static $name:ident: Messages<$len:literal>, $now:expr) => {
        #[allow(unsafe_code, reason = "the linker gives the build ID")]
        $visibility static $name: $crate::interrupts::Messages<$len> = $crate::interrupts::Messages::new(|| {
            unsafe extern "C" {
                static __silt_build_id: [u8; 24];
            }
            // SAFETY: it is an ELF note in flash: 16 bytes of head, and an ID of at least 8.
            unsafe { &__silt_build_id[16..] }
        });

        #[allow(unsafe_code, reason = "`defmt::Logger` is an unsafe trait")]
        const _: () = {
            use $crate::interrupts::critical_section as section;

            #[defmt::global_logger]
            struct Logger;

            // SAFETY: a critical section lasts from `acquire` to `release`, and each is released
            // once, in the reverse order of acquiring, with the state that acquiring gave.
            unsafe impl defmt::Logger for Logger {
                fn acquire() {
                    let now: fn() -> u64 = $now;
                    let t = now();
                    unsafe {
                        let restore = section::acquire();
                        if let Some(nested) = $name.begin(section::CriticalSection::new(), t, restore) {
                            section::release(nested);
                        }
                    }
                }

                unsafe fn write(bytes: &[u8]) {
                    $name.write(unsafe { section::CriticalSection::new() }, bytes);
                }

                unsafe fn flush() {}

                unsafe fn release() {
                    if let Some(restore) = $name.end(unsafe { section::CriticalSection::new() }) {
                        unsafe { section::release(restore) }
                    }
                }
            }
        };
    };
}
