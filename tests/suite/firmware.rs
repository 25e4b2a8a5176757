//! The example firmware under QEMU.

use std::io::Read;
use std::time::{Duration, Instant};

use firmware_example::blackbox::{self, Reading};
use firmware_example::buoy;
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

#[test]
fn killing_qemu_at_random_moments_keeps_every_committed_row() {
    let (folder, firmware) = (tempfile::tempdir().unwrap(), M0.build_example("blackbox").unwrap());
    let started = Instant::now();
    firmware.run(folder.path()).unwrap();
    let (whole_run, mut rng) = (started.elapsed(), fastrand::Rng::with_seed(1));
    let (mut committed, mut cut_while_logging, mut overwritten) = (0, 0, false);
    while cut_while_logging < 25 || !overwritten {
        assert!(
            started.elapsed() < Duration::from_secs(600),
            "only {cut_while_logging} runs were cut while logging"
        );
        let (ended, messages) =
            firmware.run_for(folder.path(), whole_run.mul_f64(0.1 + rng.f64())).unwrap();
        let commits: Vec<u32> = messages
            .iter()
            .filter_map(|message| message.strip_prefix("committed ")?.parse().ok())
            .collect();
        committed = commits.last().copied().unwrap_or(committed);
        cut_while_logging += usize::from(!ended && !commits.is_empty());

        let dump = std::fs::read(folder.path().join("flash.bin")).unwrap();
        let rows = read_rows::<Reading>(&dump, "readings");
        // Each boot reads the ring back, and goes on counting from its last row.
        let first =
            rows.iter().rposition(|row| row.n + 3000 < committed).map_or(0, |index| index + 1);
        assert!(
            rows[first..].iter().zip(rows[first].n..).all(|(row, n)| *row == blackbox::reading(n))
        );
        assert!(
            rows[first].n <= committed.saturating_sub(3000)
                && rows.last().unwrap().n + 1 >= committed
        );
        overwritten = open(&dump).health().overwritten;
    }
}

fn times(log: &siltlog::Reader) -> Vec<u64> {
    log.scan("imu").unwrap().rows::<Imu>().unwrap().map(|row| row.unwrap().t / 1000).collect()
}

#[test]
fn a_flight_on_embassy_writes_or_counts_every_sample_and_keeps_every_fault() {
    for (board, loses) in [(M4, false), (M0, true)] {
        let folder = tempfile::tempdir().unwrap();
        board.build_example("flight").unwrap().run(folder.path()).unwrap();
        let log = siltlog::Reader::open(folder.path().join("flight.silt")).unwrap();
        let (times, lost) = (times(&log), log.stream("imu").unwrap().lost_rows);
        assert_eq!((times.len() as u64 + lost, lost > 0), (5200, loses), "{}", board.name);
        assert!(times.is_sorted_by(|a, b| a < b) && log.health().finished);
        assert_eq!(log.stream("faults").unwrap().rows, 4);
    }
}

#[test]
fn a_panic_during_a_write_rescues_the_last_rows() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("crash"), "").unwrap();
    M4.build_example("flight").unwrap().run(folder.path()).unwrap();
    let [flight, rescue] = ["flight.silt", "rescue.silt"]
        .map(|name| siltlog::Reader::open(folder.path().join(name)).unwrap());
    let (committed, rescued) = (times(&flight), times(&rescue));
    assert!(
        committed.len() >= 2000
            && rescued.len() >= 440
            && committed.last() < rescued.first()
            && rescued.last() >= Some(&3449)
    );
}

#[test]
fn a_buoy_sleeps_through_resets_and_uploads_over_a_lossy_link() {
    let (folder, firmware, mut rng) = (
        tempfile::tempdir().unwrap(),
        M0.build_example("buoy").unwrap(),
        fastrand::Rng::with_seed(1),
    );
    let path = |name| folder.path().join(name);
    let mut server = siltlog::Receiver::open(path("shore.silt"), buoy::IDENTITY.key()).unwrap();
    for loss in [0.3, 0.3, 0.0] {
        firmware.run(folder.path()).unwrap();
        let uplink = std::fs::read(path("uplink.bin")).unwrap();
        let mut rest = &uplink[..];
        while let Some(&len) = rest.split_off_first() {
            let packet = rest.split_off(..usize::from(len)).unwrap();
            if rng.f32() >= loss {
                server.accept(packet).unwrap();
            }
        }
        std::fs::remove_file(path("uplink.bin")).unwrap();
        std::fs::write(path("downlink.bin"), server.receipt(buoy::PACKET_LEN).unwrap()).unwrap();
    }
    for name in ["shore.silt", "flash.bin"] {
        assert_eq!(
            read_rows::<buoy::Sea>(&std::fs::read(path(name)).unwrap(), "sea"),
            (0..1080).map(buoy::sea).collect::<Vec<_>>()
        );
    }
}
