//! `silt plot`. What its pages show is checked in Chromium, by `tests/python/plot_in_browser.py`.

use std::fs;
use std::process::Command;

use siltlog::core::record::Row;
use siltlog::{Identity, Record, WriteOptions, Writer};

use crate::{Folder, fails};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--";

#[derive(Record)]
struct Sample {
    #[silt(time = "ms")]
    t: u32,
    #[silt(unit = "V", scale = 0.5)]
    level: i16,
}

#[derive(Record)]
struct Dated {
    #[silt(time = "ms")]
    t: u32,
    #[silt(utc = "s")]
    utc: Option<u32>,
    level: u8,
}

#[derive(Record)]
enum Mode {
    Idle,
    #[silt(rename = "</script><img src=x onerror=alert(1)><!--")]
    Hostile,
}

#[derive(Record)]
struct Fix {
    #[silt(unit = "m")]
    height: f32,
}

#[derive(Record)]
struct Shapes {
    #[silt(unit = "<b>g</b>")]
    accel: [i8; 2],
    fix: Option<Fix>,
    on: bool,
    mode: Mode,
    #[silt(rename = "</script><img src=x onerror=alert(1)><!--")]
    odd: f64,
    note: String,
}

impl Folder {
    /// Adds a boot to `NAME.silt`.
    fn boot<T: Record + Row<T>>(&self, name: &str, device: &str, rows: impl Iterator<Item = T>) {
        let mut options = WriteOptions::default();
        options.config.identity = Identity { device: device.as_bytes(), generation: 1 };
        options.buffer_len = 1 << 18;
        let mut log = Writer::append(self.path(&format!("{name}.silt")), options).unwrap();
        let stream = log.stream::<T>(if device == HOSTILE { HOSTILE } else { "s" }).unwrap();
        rows.for_each(|row| log.push(stream, &row).unwrap());
        log.finish().unwrap();
    }

    #[track_caller]
    fn plot(&self, page: &str, arguments: &str) -> String {
        let run = self.silt(&format!("plot {arguments} -o {page}.html"));
        assert_eq!((run.status, &*run.out), (0, ""), "{}", run.err);
        run.err
    }
}

fn ramp(times: impl Iterator<Item = u32>) -> impl Iterator<Item = Sample> {
    times.zip(0..).map(|(t, level)| Sample { t: 10 * t, level })
}

fn plot_long_logs(folder: &Folder) {
    let level = |t| match t {
        312_345 => 2000,
        400_001 => -600,
        _ => (t % 7) as i16,
    };
    folder.boot("spike", "a", (0..500_000).map(|t| Sample { t, level: level(t) }));
    assert_eq!(folder.plot("spike", "spike.silt"), "", "a pipe gets no progress bar");
    assert!(fs::metadata(folder.path("spike.html")).unwrap().len() < 4_500_000);
    folder.plot("part", "spike.silt --from 312000 --to 313000 --where level~<~1500");

    let shuffled = (0..5000).map(|row| row * 2003 % 5000);
    folder.boot("shuffled", "a", shuffled.map(|t| Sample { t, level: t as i16 }));
    folder.plot("shuffled", "shuffled.silt --points 100");

    let row = |row| (0..500).map(|at| format!("\"c{at}\":{}", at + row)).collect::<Vec<_>>();
    let rows: String = (0..20).map(|at| format!("{{{}}}\n", row(at).join(","))).collect();
    folder.write("wide.jsonl", rows);
    assert_eq!(folder.silt("import wide.jsonl -o wide.silt").status, 0);
    folder.plot("wide", "wide.silt");
}

fn plot_clocks(folder: &Folder) {
    folder.boot("boots", "a", ramp((0..300).chain(500..800)));
    folder.boot("boots", "a", ramp((0..400).chain(100..400)));
    folder.plot("boots", "boots.silt");

    folder.boot("late", "a", ramp((0..500).chain([497]).chain(500..1000)));
    folder.boot("other", "b", ramp(0..10));
    folder.plot("devices", "late.silt other.silt");

    for utc in [Some(1_800_000_000), None, Some(1_800_000_200)] {
        let row = |t: u32| Dated { t: 1000 * t, utc: utc.filter(|_| t == 0), level: t as u8 };
        folder.boot("dates", "a", (0..100).map(row));
    }
    folder.plot("dates", "dates.silt");

    (0..5).for_each(|_| folder.boot("restless", "a", ramp(0..3)));
    folder.plot("restless", "restless.silt --points 16");
}

fn plot_odd_values(folder: &Folder) {
    let odd = [1.5, f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, 2.5];
    let rows = odd.into_iter().zip(0..).map(|(odd, row)| Shapes {
        accel: [10 * row, -row],
        fix: (row != 1).then_some(Fix { height: 0.1 }),
        on: row > 2,
        mode: if row == 4 { Mode::Hostile } else { Mode::Idle },
        odd,
        note: HOSTILE.into(),
    });
    folder.boot("shapes", HOSTILE, rows);
    folder.plot("shapes", "shapes.silt");

    folder.plot("against", "other.silt --x level");
    folder.plot("one", "other.silt --tail 1");
    assert!(folder.plot("none", "other.silt --from 1000").contains("no rows to draw"));
}

#[test]
fn pages_show_their_logs_in_chromium() {
    let folder = Folder::new();
    plot_long_logs(&folder);
    plot_clocks(&folder);
    plot_odd_values(&folder);
    xtask::setup::chromium().unwrap();
    let script = xtask::root().join("tests/python/plot_in_browser.py");
    let python = xtask::setup::python().unwrap();
    xtask::run(Command::new(python).arg(script).arg(folder.0.path())).unwrap();
}

#[test]
fn mistakes_are_named_and_leave_no_page() {
    let folder = Folder::with_log();
    let plot = |options| folder.silt(&format!("plot data.silt -o out.html {options}"));
    fails(plot("--x note"), 2, "--x needs numbers or dates");
    fails(plot("--x speed"), 1, "speed");
    fails(plot("--columns t,note"), 1, "nothing to draw");
    fails(plot("--points 1"), 2, "--points");
    assert!(!folder.path("out.html").exists());
    fails(folder.silt("plot data.silt -o data.silt --force"), 1, "must not be the input");
    folder.plot("out", "data.silt");
    fails(plot("--x level"), 1, "add --force");
}
