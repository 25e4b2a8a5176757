//! The interrupt, the tasks and the panic handler.

use embassy_executor::Spawner;
use firmware_example::board::{HostFile, exit};
use firmware_example::sensors::Sensors;
use firmware_example::station::{Event, Imu};
use siltlog_core::interrupts::{Message, Queue, Shared};
use siltlog_core::writer::{Access, Deadline, Lent, Outbox, Recorder};
use siltlog_core::{Identity, Stream, WriteError, Writer};
use static_cell::{ConstStaticCell, StaticCell};

use crate::card::Card;
use crate::clock::{self, now};

const FLIGHT_MS: u32 = 5200;
/// The Cortex-M0 has too little RAM to ride out a stall, and its log says what that cost.
const BUFFER_LEN: usize = if cfg!(target_has_atomic = "32") { 16 << 10 } else { 4 << 10 };

static SAMPLES: Queue<Imu, 32> = Queue::new();
static LOG: Shared<Recorder<Lent>> = Shared::new();
siltlog_core::defmt_logger!(static MESSAGES: Messages<512>, clock::micros);

#[cortex_m_rt::exception]
fn SysTick() {
    static mut SENSORS: Sensors = Sensors::new();
    if now() < FLIGHT_MS {
        // If the queue is full, the log will say so.
        let _ = SAMPLES.push(Imu { t: clock::micros(), ..SENSORS.imu() });
    }
    clock::tick();
}

struct Streams {
    imu: Stream<Imu>,
    faults: Stream<Event<'static>>,
    messages: Stream<Message<'static>>,
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    static BUFFER: ConstStaticCell<[u8; BUFFER_LEN]> = ConstStaticCell::new([0; _]);
    static RECORDER: StaticCell<Recorder<Lent>> = StaticCell::new();

    let mut log =
        Writer::new(BUFFER.take(), Identity { device: b"quad-2", generation: 1 }).unwrap();
    let streams = Streams {
        imu: log.stream("imu").unwrap(),
        faults: log.stream("faults").unwrap(),
        messages: log.stream("messages").unwrap(),
    };
    log.reserve(streams.faults, 4, 32).unwrap();
    let (recorder, outbox) = log.into_parts();
    LOG.set(RECORDER.init(recorder));

    let card = Card { file: HostFile::create(c"flight.silt").unwrap(), ticker: clock::ticker() };
    spawner.spawn(store(outbox, card).unwrap());
    clock::start(cortex_m::Peripherals::take().unwrap().SYST);
    defmt::info!("armed, with {=usize} bytes for the log", BUFFER_LEN);
    gather(streams).await.unwrap();
}

/// Pushes what has come, and begins a commit every second.
async fn gather(streams: Streams) -> Result<(), WriteError> {
    let (mut ticker, mut deadline, mut second) = (clock::ticker(), Deadline::new(1000), 0);
    let crashes = HostFile::open(c"crash").is_ok();
    loop {
        ticker.changed().await;
        let landed = now() >= FLIGHT_MS;
        let all_taken =
            SAMPLES.transfer(&LOG, streams.imu)? & MESSAGES.transfer(&LOG, streams.messages)?;
        if landed && all_taken {
            return (&LOG).access(Recorder::finish);
        }
        // Late in a stall, when the IMU has taken all the room that it can.
        if now() >= 1000 * second + 1450 {
            second += 1;
            let fault = Event { t: clock::micros(), alarm: true, message: "motor 3 is slow" };
            (&LOG).access(|log| log.push(streams.faults, &fault))?;
            defmt::warn!("fault {} of motor {=u8}", second, 3);
            assert!(!crashes || second < 3, "motor 3 has stopped");
        }
        deadline.check(&LOG, now().into())?;
    }
}

/// Writes what is sealed. The recorder is free whenever this waits for the card.
#[embassy_executor::task]
async fn store(mut outbox: Outbox<&'static mut [u8]>, mut card: Card) {
    while now() < FLIGHT_MS + 800 {
        outbox.drain_async(&LOG, &mut card).await.unwrap();
        card.ticker.changed().await;
    }
    exit(Ok::<_, ()>(()))
}

/// The card may be in the middle of a write, so the rest of the rows go to a spare medium.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    cortex_m::interrupt::disable();
    let rescued = HostFile::create(c"rescue.silt")
        .is_ok_and(|mut spare| LOG.with(|log| log.rescue(&mut spare)) == Ok(Ok(())));
    exit(if rescued && HostFile::open(c"crash").is_ok() {
        Ok(())
    } else {
        Err(defmt::Display2Format(info))
    })
}
