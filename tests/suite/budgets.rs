//! What logging may cost a Cortex-M4. The measurements are the same on every run, so the budgets
//! stand just above them: lower one when it is beaten, and raise one only for a reason.

use firmware_example::sensors::Sensors;
use siltlog_core::Record;
use xtask::measure;

use crate::support::read_rows;

const INSTRUCTIONS_A_ROW: u64 = 750;
const STACK: u64 = 1000;
const FLASH_FOR_INTEGERS: u64 = 21_300;
const FLASH_FOR_ALL_TYPES: u64 = 33_200;

#[test]
fn instructions_and_stack() {
    #[derive(Record, Debug, PartialEq)]
    struct Sample {
        counter: u32,
        gyro: [i16; 3],
        accel: [i16; 3],
    }
    let mut sensors = Sensors::default();
    let rows: Vec<_> = (0..6000)
        .map(|counter| (counter, sensors.imu()))
        .map(|(counter, imu)| Sample { counter, gyro: imu.gyro, accel: imu.accel })
        .collect();
    let encoded: Vec<_> = rows
        .iter()
        .map(|row| postcard::to_allocvec(&(row.counter, row.gyro, row.accel)).unwrap())
        .collect();
    let replay = &measure::replay(None, &encoded).unwrap()["siltlog"];
    assert_eq!(read_rows::<Sample>(&replay.output, "data"), rows);

    let (instructions, stack) = (replay.instructions / 6000, replay.stack);
    assert!(
        (100..=INSTRUCTIONS_A_ROW).contains(&instructions) && (100..=STACK).contains(&stack),
        "{instructions} instructions a row, {stack} bytes of stack"
    );
}

#[test]
fn flash_with_no_panic_code() {
    for (program, budget) in [("integers", FLASH_FOR_INTEGERS), ("all-types", FLASH_FOR_ALL_TYPES)]
    {
        let footprint = measure::footprint(program).unwrap();
        assert_eq!(footprint.unwanted, [""; 0], "{program}");
        assert!(footprint.flash <= budget, "{program} takes {} bytes", footprint.flash);
    }
    assert!(
        !measure::footprint("heatshrink").unwrap().unwanted.is_empty(),
        "the check finds panic code where there is some"
    );
}
