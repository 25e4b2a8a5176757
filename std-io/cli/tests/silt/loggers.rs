//! CSV without a schema, as loggers and spreadsheets save it.

use crate::{Folder, Run, fails};

const CLEAN: &str = "time,place,volts,count,on
2024-03-19T10:00:00,café,3.25,1200,true
2024-03-19T22:30:05,5°C,-0.5,-7,false
2024-03-20T00:00:00,,1234.5,,true
";
const TYPES: &str = "time:i64:timestamp[s] place:string? volts:f64 count:i64? on:bool";

impl Folder {
    fn guess(&self, csv: impl AsRef<[u8]>, options: &str) -> Run {
        self.write("data.csv", csv);
        self.silt(format!("import data.csv -o data.silt --force {options}").trim_end())
    }

    /// Each column's name, type, and unit or type name.
    fn types(&self) -> String {
        let schema: serde_json::Value =
            serde_json::from_str(&self.silt("schema data.silt").out).unwrap();
        let column = |column: &serde_json::Value| {
            let parts = ["name", "type", "unit", "type_name"].map(|key| column[key].as_str());
            parts.into_iter().flatten().collect::<Vec<_>>().join(":")
                + if column["nullable"] == true { "?" } else { "" }
        };
        schema["columns"].as_array().unwrap().iter().map(column).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn reads(&self, csv: impl AsRef<[u8]>, options: &str, types: &str, rows: &str) -> String {
        let run = self.guess(&csv, options);
        let found = (run.status, self.types(), self.silt("cat data.silt").out);
        assert_eq!(
            found,
            (0, types.into(), rows.into()),
            "{}{}",
            String::from_utf8_lossy(csv.as_ref()),
            run.err
        );
        run.err
    }
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let (folder, european) = (Folder::new(), CLEAN.replace(',', ";").replace('.', ","));
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let dated = |dates: [&str; 3]| {
        (rows.lines().zip(dates)).fold(format!("{header}\n"), |text, (row, date)| {
            format!("{text}{date}{}\n", &row[19..])
        })
    };
    let quoted: String =
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect();
    let texts = [
        CLEAN.into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",\n"),
        CLEAN
            .replace("true", "TRUE")
            .replace("1200", "\"1,200\"")
            .replace("1234", "\"1,234")
            .replace(".5,,", ".5\",,"),
        CLEAN.replace(",,true", ",N/A,true").replace("-7", "\u{2212}7"),
        european.clone(),
        european.replace("1234", "1.234").replace("1200", "1.200"),
        format!("sep=;\n{european}"),
        quoted,
        format!(
            "\u{feff}\"Logger 7\nSerial,123\n\n{header}\n-,-,-,-,-\n,,,,\n{rows}\n\nEnd of data\n\0\0\0"
        ),
        format!("# made by a logger\n{CLEAN}Total,,1237.25,1193,\n"),
        CLEAN.replace("2024-03-20", &format!("# reset\n{header}\n2024-03-20")),
        dated(["19.03.2024 10:00:00", "19.03.2024 22:30:05", "20.03.2024"]),
        dated(["3/19/24 10:00 AM", "3/19/24 10:30:05 PM", "3/20/24 12:00 AM"]),
        dated([
            "19-Mar-24 10:00",
            "\"Tuesday, March 19th, 2024 22:30:05\"",
            "Wed Mar 20 00:00:00 2024",
        ]),
        dated(["2024/03/19 10:00:00", "20240319T223005", "2024-03-19 24:00:00"]),
    ];
    let utf16 =
        |to: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(to).collect();
    let encoded = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        CLEAN.chars().map(|c| c as u8).collect(),
    ];
    for variant in texts.map(String::into_bytes).into_iter().chain(encoded) {
        folder.reads(variant, "", TYPES, CLEAN);
    }
    assert_eq!(
        folder.silt("cat data.silt -c count --from 2024-03-19T12:00:00Z --to 2024-03-20").out,
        "count\n-7\n"
    );
}

#[test]
fn headers_give_names_units_and_the_time() {
    let folder = Folder::new();
    let notes = folder.reads(
        "\"TOA5\",\"17\",\"CR9\"\n\"TIMESTAMP\",\"RECORD\",\"Air\",\"Code\"\n\"TS\",\"RN\",\"degC\",\"\"\n\"\",\"\",\"Smp\",\"Smp\"\n\"2022-01-02 03:04:05.5\",0,\"NAN\",\"012.50\"\n\"2022-01-02 03:04:06\",1,2,\"7\"\n",
        "",
        "TIMESTAMP:i64:timestamp[ms] RECORD:i64 Air:f64:degC Code:string",
        "TIMESTAMP,RECORD,Air,Code\n2022-01-02T03:04:05.500,0,NaN,\"012.50\"\n2022-01-02T03:04:06,1,2,\"7\"\n",
    );
    assert!(
        notes.contains("names are on line 2, their units on line 3, and the rows start at line 5"),
        "{notes}"
    );
    assert!(folder.silt("info data.silt").out.contains("CR9"));
    folder.reads(
        "Time\tDate\tDepth [m]\tUnit\tUnit\tHeat (°C)\tP(SUM)\ta[0]\t\n23:59:59\t01.02.2013\t1,5\t V \tA\t\t0x1F\t007\n",
        "",
        "Time:i64:timestamp[s] Date:i32:date Depth:f64:m Unit:string Unit_2:string Heat:f64:°C? P(SUM):i64 a[0]:string",
        "Time,Date,Depth,Unit,Unit_2,Heat,P(SUM),a[0]\n2013-02-01T23:59:59,2013-02-01,1.5,V,A,,31,\"007\"\n",
    );
    folder.reads(
        "\"At, GMT+01:00\",n\n2024-01-01 00:30,1\n",
        "",
        "At, GMT+01:00:i64:timestamp[s, UTC] n:i64",
        "\"At, GMT+01:00\",n\n2023-12-31T23:30:00Z,1\n",
    );
    assert_eq!(
        folder.silt("cat data.silt -c n,At,~GMT+01:00 -f jsonl").out,
        "{\"n\":1,\"At, GMT+01:00\":\"2023-12-31T23:30:00Z\"}\n"
    );
    folder.reads(
        "  1   2.5\n 20  13.5\n",
        "--separator space",
        "column1:i64 column2:f64",
        "column1,column2\n1,2.5\n20,13.5\n",
    );
    folder.reads("400,500\n1,2\n", "--header 1", "400:i64 500:i64", "\"400\",\"500\"\n1,2\n");
    for (csv, options) in
        [("x,time_ms\n1,2\n", ""), ("x,Time (ms)\n1,2\n", ""), ("x,tick\n1,2\n", "--time tick=ms")]
    {
        folder.guess(csv, options);
        assert!(folder.silt("schema data.silt").out.contains(r#""time_unit": "ms""#), "{csv}");
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    let folder = Folder::new();
    let dates = "day,n\n01/02/2024,1\n01/03/2024,2\n";
    fails(
        folder.guess(dates, ""),
        1,
        r#""01/02/2024" on line 2; say so with --dates dmy or --dates mdy"#,
    );
    let thousands = "a\tb\n1,234\t1\n";
    fails(
        folder.guess(thousands, ""),
        1,
        r#"the comma in "1,234" on line 2 may be a decimal mark"#,
    );
    fails(folder.guess("a;b\n1.234;1\n", ""), 1, "--decimal point or --decimal comma");
    fails(
        folder.guess("a,b\n1,2\n1,2,5\n3,4\n", ""),
        1,
        "line 3: cell 3 has a value but no heading",
    );
    fails(folder.guess(b"PK\x03\x04\x14\0\0\0", ""), 1, "save a spreadsheet as CSV");
    fails(folder.guess("", ""), 1, "the file is empty");
    assert!(!folder.path("data.silt").exists());

    folder.reads(dates, "--dates mdy", "day:i32:date n:i64", "day,n\n2024-01-02,1\n2024-01-03,2\n");
    folder.reads(dates, "--dates dmy", "day:i32:date n:i64", "day,n\n2024-02-01,1\n2024-03-01,2\n");
    folder.reads(thousands, "--decimal comma", "a:f64 b:i64", "a,b\n1.234,1\n");
    folder.reads(thousands, "--decimal point", "a:i64 b:i64", "a,b\n1234,1\n");
    fails(
        folder.guess("day\n01/13/2024\n", "--dates dmy"),
        1,
        r#"line 2, column "day": "01/13/2024" does not fit"#,
    );
}

#[test]
fn odd_lines_do_not_pass_for_the_header_nor_odd_cells_for_the_dialect() {
    let folder = Folder::new();
    for (csv, types, rows) in [
        ("temp\n21.5\nERR\n21.6\n21.5\n", "temp:string", 4),
        ("t,v\n0,1\nSD error,retrying\n1,2\n2,3\n3,4\n", "t:string v:string", 5),
        ("name,score\nann,5\nbob,absent\ncy,3\ndi,4\ned,5\n", "name:string score:string", 5),
        (
            "name,a,b\nann,absent,absent\nbob,2,3\ncy,3,4\ndi,4,5\n",
            "name:string a:string b:string",
            4,
        ),
        ("name,,city\nann,a,Rome\nbob,b,Oslo\n", "name:string column2:string city:string", 2),
        (",name,city\n0,ann,Rome\n1,bob,Oslo\n", "column1:i64 name:string city:string", 2),
        ("1000,ovf,3\n2000,1,3\n3000,2,3\n", "column1:i64 column2:string column3:i64", 3),
        (
            "x-axis,1,2\nsecond,Volt,Volt\n0,1,2\n1,1,2\n",
            "x-axis:i64:second 1:i64:Volt 2:i64:Volt",
            2,
        ),
        ("Device,ABC\nSerial,123\nn,temp\n1,2.5\n2,3.5\n3,4\n", "n:i64 temp:f64", 3),
        (
            "n,volts,channels\n0,3.301,\"1,2\"\n1,3.298,\"1,2\"\n",
            "n:i64 volts:f64 channels:string",
            2,
        ),
        ("0;21,5\n1;21,6\n", "column1:i64 column2:f64", 2),
        ("# n a\n1 2\n4 5\n", "n:i64 a:i64", 2),
        ("Depth (m)   Heat (C)\n0     1.5\n10    2.5\n", "Depth:i64:m Heat:f64:C", 2),
    ] {
        let run = folder.guess(csv, "");
        assert!(
            run.err.contains(&format!("wrote {rows} rows")) && folder.types() == types,
            "{csv}{}{}",
            run.err,
            folder.types()
        );
    }
    folder.reads(
        b"n,I (\xb5A),dust [\xb5g/m\xb3]\n1,2,3\n",
        "",
        "n:i64 I:i64:µA dust:i64:µg/m³",
        "n,I,dust\n1,2,3\n",
    );
    fails(folder.guess("temp\n21,5\n22,5\n", ""), 1, "--separator , or --decimal comma");
    folder.reads("temp\n21,5\n22,5\n", "--decimal comma", "temp:f64", "temp\n21.5\n22.5\n");
    fails(folder.guess("a\tb\n1.234\t1,5\n", ""), 1, "--decimal point or");
    fails(folder.guess("day\n24.01.13\n24.01.14\n", ""), 1, "--dates dmy or --dates ymd");

    // With no clock that has dates, a column of them serves, and otherwise no row is passed over in silence.
    folder.guess("day,n\n2024-01-01,1\n2024-01-02,5\n", "");
    assert_eq!(folder.silt("cat data.silt -c n --from 2024-01-02").out, "n\n5\n");
    assert_eq!(folder.silt("plot data.silt --x day -o day.html").status, 0);
    folder.guess("time_ms,n\n1,1\n", "");
    fails(folder.silt("cat data.silt --from 2024-01-02"), 2, "has no dates");
}

#[test]
fn a_late_value_counts_as_much_as_an_early_one() {
    let folder = Folder::new();
    // The last rows lie past the first sheet.
    let padding = "x".repeat(200);
    for (early, late, ty, shown, note) in [
        ("1", "2.5", "f64", "2.5", ""),
        ("1", "", "i64?", "", ""),
        ("", "3", "i64?", "3", ""),
        ("1", "18446744073709551615", "u64", "18446744073709551615", ""),
        ("1.5", "9007199254740993", "string", "\"9007199254740993\"", "is text"),
        ("1", "007", "string", "\"007\"", "is text"),
        ("1", "ERR", "string", "ERR", r#""ERR" on line 2002 is unlike "1" on line 2"#),
        ("1", "NA", "i64?", "", "words such as NA are null in the column \"v\": line 2002"),
        ("1,234", "1,234.5", "f64", "1234.5", ""),
        ("01/02/2024", "01/13/2024", "i32:date", "2024-01-13", ""),
        ("01/01/2024", "13/01/2024", "i32:date", "2024-01-13", ""),
        (
            "2024-01-01",
            "2024-01-01 00:00:00.000001",
            "i64:timestamp[us]",
            "2024-01-01T00:00:00.000001",
            "",
        ),
        ("2024-01-01", "2024-02-30", "string", "\"2024-02-30\"", "is text"),
    ] {
        let run = folder.guess(
            format!("v\tpad\n{}{late}\t{padding}\n", format!("{early}\t{padding}\n").repeat(2000)),
            "",
        );
        let last = folder.silt("cat data.silt -c v --tail 1").out;
        assert_eq!(
            (folder.types(), last),
            (format!("v:{ty} pad:string"), format!("v\n{shown}\n")),
            "{late}: {}",
            run.err
        );
        assert!(run.err.contains(note) && run.err.contains("wrote 2001 rows"), "{}", run.err);
    }
    let mut latin = format!("v,pad\n{}", format!("a,{padding}\n").repeat(6000)).into_bytes();
    latin.extend(b"5\xb0C caf\xe9,x\nlast");
    fails(folder.guess(latin, ""), 0, "rows end early, and their other cells are null: line 6003");
    assert_eq!(folder.silt("cat data.silt --tail 2").out, "v,pad\n5°C café,x\nlast,\n");
}

#[test]
fn any_text_comes_back_through_csv() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(7));
    let pieces = [
        "=", "'", "-", "+", "@", "1", ".", "a", " ", "\"", ",", ";", "\t", "\n", "\r", "é", "#",
        "NA",
    ];
    let mut text = || {
        Some((0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>())
            .filter(|_| rng.u8(..9) > 0)
    };
    let lines: String = (0..20_000)
        .map(|n| format!("{}\n", serde_json::json!({"n": n, "a": text(), "b": text()})))
        .collect();
    folder.write("data.jsonl", &lines);
    assert_eq!(folder.silt("import data.jsonl -o first.silt").status, 0);
    folder.write("found.json", folder.silt("schema first.silt").out);
    let csv = folder.silt("cat first.silt").out;
    for options in ["", "--schema found.json"] {
        let run = folder.guess(&csv, options);
        assert!(folder.silt("cat data.silt -f jsonl").out == lines, "{}", run.err);
    }
}

#[test]
fn a_schema_brings_back_structs_arrays_and_decimals() {
    let folder = Folder::new();
    folder.write("schema.json", r#"{"columns": [
        {"name": "t", "type": "u64", "wraps": 8},
        {"name": "price", "type": "i64", "type_name": "decimal(9, 2)"},
        {"name": "at", "type": "array", "len": 2, "element": {"type": "i8"}, "nullable": true},
        {"name": "fix", "type": "struct", "fields": [{"name": "kind", "type": "enum", "variants": ["none", "gps"]}, {"name": "age", "type": "u8", "nullable": true}]}
    ], "time_column": "t", "time_unit": "s"}"#);
    let csv = "t,price,at[0],at[1],fix.kind,fix.age\n250,12.00,1,-2,gps,\n4,-0.5,,,none,3\n";
    assert_eq!(folder.import(csv).status, 0);
    assert_eq!(folder.silt("cat data.silt").out, csv.replace("\n4,-0.5", "\n260,-0.50"));
    fails(
        folder.import(csv.replace("1,-2", "1,")),
        1,
        r#"line 2: only some cells of "at" are empty"#,
    );
    fails(folder.import(csv.replace("12.00", "12.001")), 1, r#""12.001" does not fit"#);
}
