//! Which device each boot is of, and in what order a device's boots came.

use std::collections::{BTreeSet, HashMap};

use siltlog::{LogInfo, Reader};

/// Where a row is from.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    /// Its place in [`Origins::devices`].
    pub device: usize,
    /// Rises with each of the device's boots, through all its logs.
    pub order: usize,
    /// The boot's number in its log.
    pub boot: u32,
}

pub struct Origins {
    pub devices: Vec<String>,
    /// One for each of [`Reader::boots`].
    pub boots: Vec<Origin>,
}

impl Origins {
    pub fn of(log: &Reader) -> Self {
        let (mut devices, mut known, mut logs) = (Vec::new(), HashMap::new(), HashMap::new());
        let mut keys = Vec::new();
        for boot in log.boots() {
            let log = boot.log.as_deref();
            let device = *known.entry(log.map(|log| &log.device)).or_insert_with(|| {
                devices.push(log.map_or("unknown device".into(), LogInfo::device_name));
                devices.len() - 1
            });
            // A generation may be random, so logs keep the order in which they were given.
            let next = logs.len();
            let log = *logs.entry((device, log.map(|log| log.generation))).or_insert(next);
            keys.push((device, log, boot.number));
        }
        let sorted = Vec::from_iter(BTreeSet::from_iter(&keys));
        let origin = |key @ &(device, _, boot): &(usize, usize, u32)| {
            let first = sorted.partition_point(|other| other.0 < device);
            Origin { device, order: sorted.partition_point(|other| *other < key) - first, boot }
        };
        Self { devices, boots: keys.iter().map(origin).collect() }
    }
}
