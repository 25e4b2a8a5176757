//! A brown-out or a panic at each point of a workload, and a cut at each step of the commit it makes.

use std::cell::Cell;

use embedded_io::{ErrorType, Write};
use fastrand::Rng;
use siltlog_core::interrupts::Shared;
use siltlog_core::record::{Leaves, Place, Record, Shred};
use siltlog_core::storage::flash::{Ring, WhenFull};
use siltlog_core::writer::Lent;
use siltlog_core::{WriteError, Writer};

use super::{Case, IDENTITY, Rig, RingRig};
use crate::flash::Flash;
use crate::power::Tear;
use crate::workload::{After, BUFFER_LEN, Boot, after};

const ROWS: u32 = 90;

type Medium<'a> = Ring<&'a mut Flash<8, 512>>;

struct Device<'a> {
    log: Writer<Lent<'a>>,
    ring: Medium<'a>,
    pushed: u32,
    committed: u32,
    /// The flash's steps when the emergency commit began.
    emergency: Option<u64>,
}

fn commit(device: &mut Device) {
    device.emergency = Some(device.ring.flash().power.steps);
    if device.log.commit(&mut device.ring).is_ok() {
        device.committed = device.pushed;
    }
}

/// A row or a medium that lets the handler in before and after all that it does.
struct Watched<'a, T>(T, &'a dyn Fn());

impl Shred for Watched<'_, After> {
    fn shred(&self, at: Place, leaves: &mut impl Leaves) {
        self.1();
        self.0.shred(at, leaves);
        self.1();
    }
}

impl<W: ErrorType> ErrorType for Watched<'_, W> {
    type Error = W::Error;
}

impl<W: Write> Write for Watched<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, W::Error> {
        self.1();
        self.0.write(bytes).inspect(|_| self.1())
    }

    fn flush(&mut self) -> Result<(), W::Error> {
        self.1();
        self.0.flush().inspect(|()| self.1())
    }
}

/// Logs until the handler has run at `point`. Returns whether it did, and when its commit began.
fn run(rig: &mut RingRig<8, 512>, point: u64, panics: bool) -> (bool, Option<u64>) {
    let mut buffer = [0; BUFFER_LEN];
    let (ring, config) =
        Ring::mount(&mut rig.flash, 0..16 * 512, WhenFull::Overwrite, IDENTITY, &mut buffer)
            .unwrap();
    let mut log = Writer::new(&mut buffer, config).unwrap();
    let stream = log.dynamic_stream("s", After::SCHEMA).unwrap();
    let mut device = Device { log, ring, pushed: 0, committed: 0, emergency: None };
    let (shared, points, is_inside) = (Shared::new(), Cell::new(0), Cell::new(false));
    shared.set(&mut device);
    let handler = || match points.replace(points.get() + 1) == point {
        true if panics => assert_eq!(shared.with(commit) == Err(WriteError::Busy), is_inside.get()),
        true => shared.as_soon_as_free(commit),
        false => {}
    };
    while points.get() <= point && rig.model.pushed() < ROWS {
        let n = rig.model.push(true);
        is_inside.set(true);
        let logged = shared.with(|Device { log, ring, pushed, committed, .. }| {
            let mut medium = Watched(ring, &handler);
            log.write(stream, &Watched(after(n), &handler), &mut medium).unwrap();
            *pushed += 1;
            if n == ROWS / 4 {
                log.commit(&mut medium).unwrap();
                *committed = *pushed;
            }
        });
        logged.unwrap();
        is_inside.set(false);
        handler();
    }
    let (has_run, Device { pushed, committed, emergency, ref ring, .. }) =
        (points.get() > point, device);
    assert!(
        panics || !has_run || committed == pushed || ring.flash().power.is_off(),
        "a brown-out commits every row"
    );
    rig.model.commit(0..committed);
    (has_run, emergency)
}

/// A case's `boot` is 0 for a brown-out and 1 for a panic, its `step` the point, and its
/// `recovery_step` the step of the emergency commit that is cut.
pub fn sweep(seed: u64, mut chosen: impl FnMut(Case) -> bool) -> Result<u64, (Case, String)> {
    let (mut cuts, fresh) = (0, RingRig::new(16));
    for boot in 0..2 {
        for step in 0.. {
            let mut whole = fresh.clone();
            let (true, began) = run(&mut whole, step, boot == 1) else { break };
            let steps = whole.flash.power.steps;
            // The last of these is past the commit's end, and so no cut.
            for (recovery_step, cut) in (0..).zip(began.unwrap_or(steps)..=steps) {
                let (case, mut rng) = (
                    Case { seed, boot, step, recovery_step },
                    Rng::with_seed(seed << 32 | step << 8 | recovery_step),
                );
                if chosen(case) {
                    let mut rig = fresh.clone();
                    rig.power_up(Some((cut, Tear::ALL[rng.usize(..4)])), rng.u64(..));
                    run(&mut rig, step, boot == 1);
                    rig.clone()
                        .check()
                        .map_err(|fault| (case, format!("after the emergency, {fault}")))?;
                    rig.power_up(None, rng.u64(..));
                    rig.run(Boot { updated: true, rows: 5, seed });
                    rig.check().map_err(|fault| (case, format!("after the recovery, {fault}")))?;
                    cuts += u64::from(cut < steps);
                }
            }
        }
    }
    Ok(cuts)
}
