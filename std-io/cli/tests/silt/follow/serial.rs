//! `silt follow` on a serial port: a pseudo-terminal, with firmware under QEMU at its other end.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd};

use serialport::{SerialPort, TTYPort};
use xtask::firmware::{M0, M4};

use super::Following;
use crate::Folder;

/// The device's end of a pseudo-terminal, and the path of the port.
fn cable() -> (File, String) {
    let (device, port) = TTYPort::pair().unwrap();
    #[allow(unsafe_code, reason = "`device` keeps the descriptor open while it is borrowed")]
    let borrowed = unsafe { BorrowedFd::borrow_raw(device.as_raw_fd()) };
    (borrowed.try_clone_to_owned().unwrap().into(), port.name().unwrap())
}

#[test]
fn firmware_is_followed_through_its_uart_and_a_reset_until_it_is_unplugged() {
    let folder = Folder::new();
    M4.build_example("station").unwrap().run(folder.0.path()).unwrap();
    let rows = folder.silt("cat station.silt --stream imu").out;
    let (header, rows) = rows.split_at(rows.find('\n').unwrap() + 1);
    assert_eq!(rows.lines().count(), 6000);

    let (device, port) = cable();
    let following =
        Following::start(&folder, &format!("{port} --baud 921600 -s imu --save copy.silt"));
    following.says("at 921600 baud");
    for (board, header) in [(M4, header), (M0, "")] {
        let firmware = board.build_example("telemetry").unwrap();
        firmware.run_with_uart(folder.0.path(), device.try_clone().unwrap()).unwrap();
        following.prints(&format!("{header}{rows}"));
    }

    // Hanging up discards what has not been read, so wait for the frames after the last row.
    let (sent, start) =
        (fs::read(folder.path("station.silt")).unwrap().repeat(2), std::time::Instant::now());
    while fs::read(folder.path("copy.silt")).unwrap() != sent {
        assert!(start.elapsed() < super::TIMEOUT, "the copy differs from what was sent");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    drop(device);
    let run = following.ends();
    assert_eq!((run.status, &*run.out), (0, ""), "{}", run.err);
    assert_eq!(run.err, "silt: device \"station-7\", generation 1, boot 0\n".repeat(2));
}
