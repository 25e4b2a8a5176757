//! The example firmware under QEMU.

use std::io::Read;

use firmware_example::camera::{self, Report, Shot};
use firmware_example::sensors::Sensors;
use firmware_example::station::{self, Imu};
use xtask::firmware::{Board, M0, M4};

use crate::support::{open, read_rows};

fn runs_like_the_host(board: Board) {
    let folder = tempfile::tempdir().unwrap();
    let messages = board.build_example("station").unwrap().run(folder.path()).unwrap();
    assert_eq!(messages.last().unwrap(), "the log is finished");
    let log = std::fs::read(folder.path().join("station.silt")).unwrap();

    let mut on_host = Vec::new();
    station::run(&mut on_host).unwrap();
    assert!(log == on_host, "a device and a desktop write the same bytes");

    let mut sensors = Sensors::default();
    for (index, sample) in (1..).zip(read_rows::<Imu>(&log, "imu")) {
        assert_eq!(sample, sensors.imu());
        if index % station::IMU_RATE == 0 {
            sensors.climate();
        }
    }
    let rows: Vec<_> = open(&log).streams().iter().map(|stream| stream.rows).collect();
    assert_eq!(rows, [6000, 30, 7]);
}

#[test]
fn on_cortex_m4f() {
    runs_like_the_host(M4);
}

#[test]
fn on_cortex_m0_with_16_kib() {
    runs_like_the_host(M0);
}

#[test]
fn a_nested_enum_a_list_and_a_megabyte_on_cortex_m0() {
    let folder = tempfile::tempdir().unwrap();
    M0.build_example("camera").unwrap().run(folder.path()).unwrap();
    let log = std::fs::read(folder.path().join("camera.silt")).unwrap();
    assert_eq!(
        read_rows::<Report>(&log, "reports"),
        (0..camera::LINES).map(camera::report).collect::<Vec<_>>()
    );

    let mut shots = open(&log).scan("shots").unwrap().rows::<Shot>().unwrap();
    let (shot, mut image) = (shots.next().unwrap().unwrap(), Vec::new());
    shots.blob(shot.image).unwrap().read_to_end(&mut image).unwrap();
    assert!(
        image.len() == 1 << 20
            && image == (0..camera::LINES).flat_map(camera::line).collect::<Vec<_>>()
    );
}
