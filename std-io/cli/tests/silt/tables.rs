//! Flat tables: import, print, export and inspect.

use std::fs::{self, File};

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use siltlog::{Reader, Record, Writer};

use crate::{CSV, Folder, fails};

#[test]
fn csv_comes_out_as_it_went_in() {
    let folder = Folder::with_log();
    assert_eq!(folder.silt("cat data.silt").out, CSV);
    assert_eq!(
        folder.silt("import data.csv --schema schema.json --ram 1024 -o small.silt").status,
        0
    );
    assert_eq!(folder.silt("cat small.silt --format csv").out, CSV);
    assert_eq!(
        folder.silt("cat data.silt --columns level,on").out,
        "level,on\n-128,true\n,false\n127,true\n0,false\n"
    );
}

#[test]
fn json_lines_and_tables() {
    let folder = Folder::with_log();
    let lines = folder.silt("cat data.silt --format jsonl").out;
    let expected = [
        r#"{"t":18446744073709551615,"on":true,"level":-128,"volts":3.31,"note":"a, \"b\"\nc","raw":"00ff"}"#,
        r#"{"t":2,"on":false,"level":null,"volts":-0.0,"note":"","raw":""}"#,
        r#"{"t":3,"on":true,"level":127,"volts":"NaN","note":null,"raw":"1ec0"}"#,
    ];
    assert_eq!(lines.lines().take(3).collect::<Vec<_>>(), expected);
    let table = "note       volts (V)\n---------  ---------\na, \"b\"\\nc       3.31\n                  -0\n                 NaN\n温度\n";
    assert_eq!(folder.silt("cat data.silt --format table --columns note,volts").out, table);
}

#[test]
fn csv_as_people_save_it_gives_the_same_table() {
    let clean = "t,on,level,volts,note,raw\n1,true,5,3.25,a b,0a\n2,false,,,,ff\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into(),
        clean.replace(',', "\t").into(),
        clean.replace(',', ";").replace("3.25", "3,25").into(),
        format!("\u{feff}Logger 7, rev. 2\n\n{clean}\n,,,,,\n").into(),
        clean
            .replace("t,on,level", "T, On ,LEVEL")
            .replace("true", "TRUE")
            .replace(",5,", ", +5.0,")
            .into(),
        "raw,t,on,level,volts,note,\n0A,1,1,5,3.25,a b,\nFF,2,0,,,,".into(),
        clean
            .replace(',', ", ")
            .replace("a b", "\"a b\"")
            .replace("1, true", "1.00E+00, true")
            .into(),
        clean.replace('\n', ",remarks\n").into(),
        utf16,
    ];
    let folder = Folder::new();
    for variant in variants {
        let run = folder.import(&variant);
        assert_eq!(
            (run.status, folder.silt("cat data.silt").out),
            (0, clean.into()),
            "{}{}",
            String::from_utf8_lossy(&variant),
            run.err
        );
    }
}

#[test]
fn nulls_in_a_single_column_survive() {
    let folder = Folder::new();
    folder.write("schema.json", r#"{"columns": [{"name": "x", "type": "u8", "nullable": true}]}"#);
    folder.import("x\r\n1\r\n\r\n3\r\n");
    assert_eq!(folder.silt("cat data.silt").out, "x\n1\n\n3\n");
}

#[test]
fn a_cell_that_does_not_fit_is_named_and_nothing_is_written() {
    let folder = Folder::new();
    for (row, message) in [
        ("5,true,128,1,x,00", r#"line 7, column "level": "128" does not fit the type i8"#),
        ("5,true,1.5,1,x,00", r#""1.5" does not fit the type i8"#),
        ("5,true,1,1e39,x,00", r#""1e39" does not fit the type f32"#),
        ("5,true,1,1e-60,x,00", r#""1e-60" does not fit the type f32"#),
        ("5,true,1,\"1,23\",x,00", "the decimal mark of this column is a point"),
        (",true,1,1,x,00", r#"column "t": the cell is empty"#),
        ("5,yes,1,1,x,00", "does not fit the type bool"),
        ("5,true,1,1,x,0g", "is not bytes in hex"),
        ("5,true,1", "the line has 3 cells, and the header has 6"),
        ("5,true,1,1,x,00,7", "cell 7 has a value but no heading"),
        ("5,true,1,1,x,\"00", "line 7: a quote is never closed"),
        (
            "5,true,1,1,\"x,00\n6,true,1,1,\"y,00",
            "line 7: a quoted cell goes on after its closing quote",
        ),
    ] {
        fails(folder.import(format!("{CSV}{row}\n")), 1, message);
    }
    let late = [CSV.as_bytes(), &b"5,true,1,1,x,00\n".repeat(5000), b"1,1,1,1,\xb0C,00\n"].concat();
    fails(folder.import(late), 1, "line 5007 is not UTF-8");
    fails(folder.import(CSV.replace("volts", "amps")), 1, r#"the header has no column "volts""#);
    fails(folder.import(CSV.replace("raw\n", "raw,raw\n")), 1, r#"the column "raw" stands twice"#);
    folder.write("data.csv", CSV);
    fails(
        folder.silt("import data.csv --schema schema.json --ram 300 -o data.silt"),
        1,
        "--ram 300 is too little",
    );
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn exports_hold_the_same_table() {
    let folder = Folder::with_log();
    let expected: Vec<_> = Reader::open(folder.path("data.silt"))
        .unwrap()
        .scan("data")
        .unwrap()
        .batches()
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        [
            folder.silt("export data.silt -o out.arrow").status,
            folder.silt("export data.silt -o out.parquet").status
        ],
        [0, 0]
    );
    let open = |name| File::open(folder.path(name)).unwrap();
    let arrow: Result<Vec<RecordBatch>, _> =
        arrow_ipc::reader::FileReader::try_new(open("out.arrow"), None).unwrap().collect();
    let parquet = ParquetRecordBatchReaderBuilder::try_new(open("out.parquet")).unwrap();
    assert_eq!(*parquet.schema(), expected[0].schema());
    assert_eq!(parquet.build().unwrap().next().unwrap().unwrap().columns(), expected[0].columns());
    assert_eq!(arrow.unwrap(), expected);
    fails(folder.silt("export data.silt -o out.arrow"), 1, "add --force");
    fails(folder.silt("export data.silt -o out.xlsx"), 2, ".arrow or .parquet");
}

#[test]
fn damage_is_skipped_with_status_3_and_a_torn_end_only_noted() {
    let folder = Folder::with_log();
    let mut log = fs::read(folder.path("data.silt")).unwrap();
    folder.write("torn.silt", &log[..log.len() - 3]);
    let run = folder.silt("cat torn.silt");
    assert_eq!(run.out, CSV);
    fails(run, 0, "the log is unfinished");

    let block = log.windows(6).position(|bytes| bytes == "温度".as_bytes()).unwrap();
    log[block] ^= 4;
    folder.write("damaged.silt", log);
    let run = folder.silt("cat damaged.silt");
    assert_eq!(run.out.lines().count(), 1);
    fails(run, 3, "1 frame is damaged or missing at bytes");
    let info: serde_json::Value =
        serde_json::from_str(&folder.silt("info damaged.silt --json").out).unwrap();
    assert_eq!(info["health"]["incidents"][0]["kind"], "damaged");
    fails(folder.silt("info data.csv"), 1, "data.csv: not a siltlog file");
    fails(folder.silt("info nowhere.silt"), 1, "cannot open nowhere.silt");
}

#[test]
fn info_gives_the_schema() {
    let folder = Folder::with_log();
    let text = folder.silt("info data.silt").out;
    assert!(
        text.contains("health      intact, finished")
            && text.contains("data: 4 rows in 1 block")
            && text.contains("volts     f32?     V"),
        "{text}"
    );
    let info: serde_json::Value =
        serde_json::from_str(&folder.silt("info data.silt --json").out).unwrap();
    let stream = &info["streams"][0];
    assert_eq!((&stream["rows"], &stream["schemas"][0]["time_unit"]), (&4.into(), &"us".into()));
    assert_eq!(
        stream["schemas"][0]["columns"][3],
        serde_json::json!({"name": "volts", "type": "f32", "nullable": true, "unit": "V"})
    );
}

#[test]
fn several_streams_nested_fields_and_hostile_text() {
    #[derive(Record)]
    struct Pose {
        position: Option<[i16; 2]>,
        marks: Vec<u16>,
    }
    #[derive(Record)]
    struct Message<'a> {
        text: &'a str,
    }
    let folder = Folder::new();
    let mut log = Writer::create(folder.path("two.silt")).unwrap();
    let (poses, messages) =
        (log.stream::<Pose>("pose").unwrap(), log.stream::<Message>("message").unwrap());
    log.push(poses, &Pose { position: None, marks: vec![] }).unwrap();
    log.push(poses, &Pose { position: Some([1, -2]), marks: vec![3, 4] }).unwrap();
    ["=1+2", "-1.5", "\x1b[2J"]
        .into_iter()
        .for_each(|text| log.push(messages, &Message { text }).unwrap());
    log.finish().unwrap();

    fails(folder.silt("cat two.silt"), 2, "choose one with --stream: pose, message");
    fails(folder.silt("cat two.silt --stream poses"), 1, r#"no stream "poses""#);
    fails(folder.silt("cat two.silt --stream pose --columns x"), 1, r#"no column "x""#);
    assert_eq!(
        folder.silt("cat two.silt --stream pose").out,
        "position[0],position[1],marks\n,,[]\n1,-2,\"[3,4]\"\n"
    );
    assert!(
        folder
            .silt("cat two.silt --format jsonl")
            .out
            .contains(r#"{"stream":"pose","row":{"position":[1,-2],"marks":[3,4]}}"#)
    );
    assert_eq!(
        folder.silt("cat two.silt --stream message").out,
        "text\n\"'=1+2\"\n\"-1.5\"\n\x1b[2J\n"
    );
    assert_eq!(
        folder.silt("cat two.silt --stream message --verbatim").out,
        "text\n=1+2\n\"-1.5\"\n\x1b[2J\n"
    );
    assert!(folder.silt("cat two.silt --format table").out.ends_with("\\u{1b}[2J\n"));
}
