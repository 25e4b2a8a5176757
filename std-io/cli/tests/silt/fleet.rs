//! Choosing rows, and many logs at once.

use std::fmt::Write;

use crate::{Folder, fails};

const SCHEMA: &str = r#"{"columns": [{"name": "t", "type": "u32", "clock": "utc"}, {"name": "id", "type": "u16"}], "time_column": "t", "time_unit": "s"}"#;

/// Two devices in `fleet`, each with a row a minute from 1970 on.
fn fleet() -> Folder {
    let folder = Folder::new();
    folder.write("schema.json", SCHEMA);
    folder.write(
        "can.csv",
        (0..3000).fold("t,id\n".to_owned(), |mut csv, n| {
            writeln!(csv, "{},{}", 60 * n, n * 7 % 1000).map(|()| csv).unwrap()
        }),
    );
    std::fs::create_dir(folder.path("fleet")).unwrap();
    for (device, options) in [("van-1", "--ram 4096 --key id"), ("van-2", "--key t")] {
        assert_eq!(folder.silt(&format!("import can.csv --schema schema.json --device {device} {options} -o fleet/{device}.silt")).status, 0);
    }
    folder
}

#[test]
fn rows_are_chosen_by_number_time_filter_key_and_split() {
    let folder = fleet();
    let rows = |arguments: &str| {
        let run = folder.silt(arguments);
        assert_eq!(run.status, 0, "{}", run.err);
        run.out.lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    for (options, expected) in [
        ("--rows 2..4", "120,14 180,21"),
        ("--rows 2999..", "179940,993"),
        ("--tail 1", "179940,993"),
        ("--tail 2 --where id==7", "60060,7 120060,7"),
        ("--from 60 --to 180", "60,7 120,14"),
        ("--from 1970-01-02 --to 1970-01-02T01:02:00+01:00", "86400,80 86460,87"),
        ("--where t~>=~1000~and~id~==~291 -c t,_row", "36780,613 96780,1613 156780,2613"),
    ] {
        ["van-1", "van-2"].into_iter().for_each(|device| {
            assert_eq!(rows(&format!("cat fleet/{device}.silt {options}")), expected, "{options}")
        });
    }
    assert_eq!(
        [
            rows("get fleet/van-1.silt 0x123 -c t"),
            rows("get fleet/van-2.silt 120"),
            rows("get fleet 7 --key id --tail 1 -c _device")
        ],
        ["36780 96780 156780", "120,14", "van-2"]
    );
    assert_eq!(
        (0..7)
            .map(|part| rows(&format!("cat fleet --split {part}/7")))
            .filter(|rows| !rows.is_empty())
            .collect::<Vec<_>>()
            .join(" "),
        rows("cat fleet/*.silt")
    );
    assert!(folder.silt("get fleet/van-1.silt 291 --stats").err.contains("; 3 blocks read, "));

    fails(folder.silt("cat fleet --where id=="), 2, "expected a value");
    fails(folder.silt("cat fleet --from yesterday"), 2, "a date such as");
    fails(folder.silt("cat fleet --split 2/2"), 2, "counts from 0");
    fails(folder.silt("get fleet"), 2, "the key after the files");
}

#[test]
fn a_fleet_is_summed_up_and_compacted_and_a_bad_file_is_listed() {
    let folder = fleet();
    std::fs::copy(folder.path("fleet/van-1.silt"), folder.path("fleet/van-1-again.silt")).unwrap();
    folder.write("fleet/bad.silt", "no log");
    let info = folder.silt("info fleet");
    for line in [
        "files       3, with",
        "devices     2",
        "3 intact, 0 damaged, 1 unreadable",
        "bad.silt: not a siltlog file",
        "3000 of them copies",
        "version 0, in 3 files",
    ] {
        assert!(info.status == 3 && info.out.contains(line), "{}", info.out);
    }
    fails(folder.silt("cat fleet"), 1, "--skip-bad");
    fails(
        folder.silt("compact fleet --skip-bad --force -o fleet/van-2.silt"),
        1,
        "must not be the input",
    );
    fails(
        folder.silt(
            "compact fleet --skip-bad --rename id=can --add note=string --delete t>60 -o all.silt",
        ),
        3,
        "wrote 4 rows",
    );
    assert_eq!(
        folder.silt("cat all.silt -c _device,t,can,note").out,
        "_device,t,can,note\nvan-1,0,0,\nvan-1,60,7,\nvan-2,0,0,\nvan-2,60,7,\n"
    );
    assert_eq!(folder.silt("verify all.silt").status, 0);
}
