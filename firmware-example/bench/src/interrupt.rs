//! What a push from an interrupt costs; and an emergency commit before each instruction of a writer
//! in turn, each checked by reading its log back.
#![no_std]
#![no_main]

mod meter;

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use cortex_m::peripheral::SYST;
use embedded_io::{ErrorKind, ErrorType, Write};
use firmware_example::board::{HostFile, exit};
use meter::Meter;
use siltlog_core::interrupts::{Queue, Shared};
use siltlog_core::reader::{InMemory, Rows};
use siltlog_core::record::FieldType;
use siltlog_core::writer::Lent;
use siltlog_core::{Identity, Reader, Record, Writer};
use static_cell::StaticCell;

firmware_example::console!();

/// Enough to code a group, and to seal a block before and after a commit.
const ROWS: u32 = 44;
const PUSHES: u32 = 1000;

#[derive(Record, Clone, PartialEq)]
struct Sample {
    n: u32,
    axes: [i32; 3],
}

#[derive(Record, PartialEq)]
struct Count {
    n: u32,
}

struct Medium {
    written: heapless::Vec<u8, 512>,
    flushed: usize,
}

impl ErrorType for Medium {
    type Error = ErrorKind;
}

impl Write for Medium {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.written
            .extend_from_slice(bytes)
            .map(|()| bytes.len())
            .map_err(|_| ErrorKind::OutOfMemory)
    }

    fn flush(&mut self) -> Result<(), ErrorKind> {
        self.flushed = self.written.len();
        Ok(())
    }
}

struct Device {
    log: Writer<Lent<'static, 1>>,
    medium: Medium,
    pushed: u32,
    /// At the emergency commit: the rows that had been pushed, and the bytes that it left durable.
    saved: Option<(u32, usize)>,
}

static DEVICE: Shared<Option<Device>> = Shared::new();
static HAS_FIRED: AtomicBool = AtomicBool::new(false);
static DEFERRED: AtomicU32 = AtomicU32::new(0);

#[cortex_m_rt::exception]
fn SysTick() {
    timer().disable_interrupt();
    if !HAS_FIRED.swap(true, SeqCst) {
        DEFERRED.fetch_add(DEVICE.with(|_| ()).is_err().into(), SeqCst);
        DEVICE.as_soon_as_free(|device| {
            let Some(Device { log, medium, pushed, saved }) = device else { return };
            *saved = log.commit(medium).ok().map(|()| (*pushed, medium.flushed));
        });
    }
}

#[allow(unsafe_code, reason = "the handler and the main code take turns with SysTick")]
fn timer() -> SYST {
    // SAFETY: the main code arms it, and touches it again only when it is done with a run.
    unsafe { cortex_m::Peripherals::steal() }.SYST
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static QUEUE: Queue<Sample, { PUSHES as usize }> = Queue::new();
    static PLACE: StaticCell<Option<Device>> = StaticCell::new();
    #[inline(never)]
    fn interrupt(n: u32) -> bool {
        QUEUE.push(Sample { n, axes: core::hint::black_box([1, 2, 3]) }).is_ok()
    }
    let mut meter = Meter::new();
    assert!(meter.measure(|| (0..PUSHES).all(interrupt)));
    meter.report("push");

    DEVICE.set(PLACE.init(None));
    // A tick is 40 instructions, and the delays shift the run by each of those.
    let points = (2..)
        .flat_map(|ticks| (0..40).map(move |delay| (ticks, delay)))
        .take_while(|&(ticks, delay)| run(ticks, delay))
        .count();
    let counts = [points as u32, DEFERRED.load(SeqCst)].map(u32::to_le_bytes);
    exit(HostFile::create(c"push.out").and_then(|mut file| file.write_all(counts.as_flattened())))
}

/// Logs until the interrupt comes, checks what that saved, and says whether it came in time.
#[allow(unsafe_code, reason = "a delay that is exact, and a buffer for each run")]
fn run(ticks: u32, delay: u32) -> bool {
    static mut BUFFER: [u8; 448] = [0; _];
    let started = DEVICE.with(|device| {
        *device = None;
        // SAFETY: the only writer that had the buffer has just been dropped.
        let buffer = unsafe { (&raw mut BUFFER).as_mut() }.unwrap();
        let mut log =
            Writer::with_streams(buffer, Identity { device: b"d", generation: 1 }).unwrap();
        let stream = log.stream::<Count>("s").unwrap();
        *device = Some(Device {
            log,
            medium: Medium { written: heapless::Vec::new(), flushed: 0 },
            pushed: 0,
            saved: None,
        });
        stream
    });
    let (stream, mut timer) = (started.unwrap(), timer());
    HAS_FIRED.store(false, SeqCst);
    timer.disable_counter();
    timer.set_reload(ticks);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    // SAFETY: it only counts down. Three instructions a turn reach every remainder of 40.
    unsafe {
        core::arch::asm!("2: nop", "subs {0}, #1", "bcs 2b", inout(reg) delay => _, options(nomem, nostack))
    };

    for n in (0..ROWS).take_while(|_| !HAS_FIRED.load(SeqCst)) {
        let logged = DEVICE.with(|device| {
            let Device { log, medium, pushed, .. } = device.as_mut().unwrap();
            log.write(stream, &Count { n }, medium).unwrap();
            *pushed += 1;
            if n == 40 {
                log.commit(medium).unwrap();
            }
        });
        logged.unwrap();
    }
    timer.disable_interrupt();
    let has_fired = HAS_FIRED.swap(true, SeqCst);
    DEVICE.with(|device| assert!(!has_fired || holds_its_rows(device.as_ref().unwrap()))).unwrap();
    has_fired
}

fn holds_its_rows(Device { medium, saved, .. }: &Device) -> bool {
    let (&Some((pushed, len)), mut buffer, mut read) = (saved, [0; 256], 0) else { return false };
    let mut reader =
        Reader::new(InMemory::new(&medium.written[..len]), "s", Count::SCHEMA, &mut buffer)
            .unwrap();
    while let Some(block) = reader.next_block().unwrap() {
        for row in Rows::<Count, { Count::COLUMNS }>::new(&block).unwrap() {
            assert!(row == Ok(Count { n: read }));
            read += 1;
        }
    }
    read == pushed
}
