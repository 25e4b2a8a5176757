//! Logical types, exports, and imports of Parquet, Arrow and Avro.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use siltlog::{Reader, Record, WriteOptions, Writer};

use crate::{Folder, fails};

/// A log of one stream, with a block for each batch.
fn write_log(folder: &Folder, name: &str, batches: &[RecordBatch]) {
    let mut log = Writer::create(folder.path(name)).unwrap();
    let stream = log.arrow_stream("s", &batches[0].schema()).unwrap();
    for batch in batches {
        log.push_batch(stream, batch).unwrap();
        log.commit().unwrap();
    }
    log.finish().unwrap();
}

fn parsed(texts: &[&str], data_type: &DataType) -> ArrayRef {
    let texts = StringArray::from(texts.to_vec());
    match data_type {
        DataType::Duration(_) => cast(&cast(&texts, &DataType::Int64).unwrap(), data_type),
        DataType::FixedSizeBinary(_) => cast(&cast(&texts, &DataType::Binary).unwrap(), data_type),
        _ => cast(&texts, data_type),
    }
    .unwrap()
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

#[test]
fn filters_on_logical_types_select_the_same_rows_pruned_or_not() {
    use DataType::*;
    use TimeUnit::*;

    // In rising order. The second and fourth are not stored, and fall between ticks where they can.
    let dates = [
        "1500-01-01",
        "1969-12-30 23:59:59.9999",
        "1969-12-31",
        "1969-12-31 00:00:00.0001",
        "2500-05-01",
    ];
    let times = ["00:00:00", "11:59:59.9999999", "12:00:00", "12:00:00.0000001", "23:59:59"];
    let decimals = ["-70.25", "-1.505", "-1.5", "-14999e-4", "3"];
    let cases = [
        (Timestamp(Second, None), dates),
        (Timestamp(Millisecond, Some("+00:00".into())), dates),
        (Date32, dates),
        (Date64, dates),
        (Time32(Second), times),
        (Time64(Microsecond), times),
        (Duration(Microsecond), ["-5", "6.5", "7", "7.5", "8"]),
        (Decimal32(9, 2), decimals),
        (Decimal64(12, 2), decimals),
        (Decimal128(18, 2), decimals),
        (Decimal128(38, 2), ["-70.25", "-1.505", "-1.5", "2e30", "3e30"]),
        (Decimal256(76, 2), decimals),
        (Float16, ["-2", "3", "3.3", "4", "5"]),
        (FixedSizeBinary(2), ["aa", "b", "bb", "bbb", "cc"]),
    ];
    for (data_type, values) in cases {
        let folder = Folder::new();
        let stored = [0, 2, 4];
        let all = table([
            ("x", parsed(&stored.map(|place| values[place]), &data_type)),
            ("place", Arc::new(Int32Array::from(stored.map(|place| place as i32).to_vec()))),
        ]);
        write_log(&folder, "whole.silt", std::slice::from_ref(&all));
        write_log(&folder, "cut.silt", &[0, 1, 2].map(|row| all.slice(row, 1)));
        write_log(
            &folder,
            "twice.silt",
            &[0, 1, 2].map(|row| {
                arrow_select::concat::concat_batches(
                    &all.schema(),
                    &[all.slice(row, 1), all.slice(row, 1)],
                )
                .unwrap()
            }),
        );
        type Holds = fn(&usize, &usize) -> bool;
        let comparisons: [(_, Holds); 6] = [
            ("==", usize::eq),
            ("!=", usize::ne),
            ("<", usize::lt),
            ("<=", usize::le),
            (">", usize::gt),
            (">=", usize::ge),
        ];
        for (name, copies) in [("whole.silt", 1), ("cut.silt", 1), ("twice.silt", 2)] {
            let log = Reader::open(folder.path(name)).unwrap();
            for (symbol, holds) in comparisons {
                for (literal, value) in values.iter().enumerate() {
                    let filter = format!("x {symbol} '{value}'");
                    let scan = log.scan("s").unwrap().threads(1).filter(filter.parse().unwrap());
                    let found: Vec<_> = scan
                        .batches()
                        .unwrap()
                        .flat_map(|batch| {
                            let batch = batch.unwrap();
                            (0..batch.num_rows())
                                .map(move |row| batch.slice(row, 1).columns().to_vec())
                        })
                        .collect();
                    let expected: Vec<_> = (0..3)
                        .filter(|&row| holds(&stored[row], &literal))
                        .flat_map(|row| vec![all.slice(row, 1).columns().to_vec(); copies])
                        .collect();
                    assert_eq!(found, expected, "{data_type} in {name}: {filter}");
                }
            }
        }
    }
}

#[test]
fn logical_types_are_dated_cast_compacted_and_read_as_structs() {
    #[derive(Record, Debug, PartialEq)]
    struct Sale {
        at: i64,
        day: i64,
        price: i64,
    }

    let folder = Folder::new();
    let at = arrow_array::TimestampSecondArray::from(vec![60, 86_400]).with_timezone("Asia/Tokyo");
    let sales = table([
        ("at", Arc::new(at)),
        ("day", parsed(&["1970-01-03", "2024-05-01"], &DataType::Date32)),
        ("price", parsed(&["12.34", "-0.5"], &DataType::Decimal128(9, 2))),
    ]);
    write_log(&folder, "a.silt", &[sales]);
    assert_eq!(folder.silt("compact a.silt -o b.silt").status, 0);
    let last = "at,day,price\n1970-01-02T00:00:00Z,2024-05-01,-0.50\n";
    for options in [
        "--from 1970-01-02",
        "--from 61",
        "--where day>='2024-05-01'",
        "--tail 1 --scaled",
        "--tail 1 --cast at=string --cast day=string --cast price=string",
    ] {
        assert_eq!(
            folder.silt(&format!("cat b.silt {options}")).out.replace('"', ""),
            last,
            "{options}"
        );
    }
    assert_eq!(
        folder.silt("cat b.silt --rows ..1 --cast at=i64 --cast day=f32 --cast price=f64").out,
        "at,day,price\n60,2,12.34\n"
    );
    fails(folder.silt("cat b.silt --where day>2024"), 2, "a date such as");
    let mut rows = Reader::open(folder.path("b.silt")).unwrap().scan("s").unwrap().rows().unwrap();
    assert_eq!(rows.next().transpose().unwrap(), Some(Sale { at: 60, day: 2, price: 1234 }));
}

#[test]
fn versions_join_only_where_values_keep_their_meaning() {
    let folder = Folder::new();
    let versions: [(_, ArrayRef); 3] = [
        ("nulls.silt", Arc::new(arrow_array::NullArray::new(1))),
        ("whole.silt", Arc::new(Int64Array::from(vec![3]))),
        ("cents.silt", parsed(&["1.25"], &DataType::Decimal128(9, 2))),
    ];
    versions.into_iter().for_each(|(name, x)| write_log(&folder, name, &[table([("x", x)])]));
    assert_eq!(folder.silt("cat nulls.silt cents.silt").out, "x\n\n1.25\n");
    fails(folder.silt("cat whole.silt cents.silt"), 1, "--cast x=TYPE");
    assert_eq!(folder.silt("cat whole.silt cents.silt --cast x=f64").out, "x\n3\n1.25\n");
}

#[test]
fn a_type_name_counts_only_where_it_fits() {
    let named = |name: &str| {
        let metadata = [(siltlog::arrow::TYPE_NAME.to_owned(), name.to_owned())];
        let field = Field::new("x", DataType::Int64, false)
            .with_metadata(std::collections::HashMap::from(metadata));
        let tree = siltlog::arrow::from_schema(&Schema::new(vec![field])).unwrap();
        siltlog::arrow::to_field(&tree.children[0]).data_type().clone()
    };
    assert_eq!(
        named("timestamp[us, a], b]"),
        DataType::Timestamp(TimeUnit::Microsecond, Some("a], b".into()))
    );
    for name in [
        "date",
        "time[s]",
        "timestamp[h]",
        "timestamp[s, ]",
        "decimal(19, 0)",
        "decimal(0, 0)",
        "decimal(5,2)",
        "null",
    ] {
        assert_eq!(named(name), DataType::Int64, "{name}");
    }
}

#[test]
fn batches_that_a_stream_cannot_hold_are_refused_by_name() {
    let mut log = Writer::new(Vec::new(), WriteOptions::default()).unwrap();
    let hollow = Field::new("inner", DataType::Struct(Default::default()), true);
    let schema = Schema::new(vec![Field::new_struct("outer", vec![hollow], true)]);
    let error = log.arrow_stream("a", &schema).err().unwrap().to_string();
    assert!(error.contains("\"outer.inner\" has the Arrow type Struct"), "{error}");

    let [seconds, millis] = [TimeUnit::Second, TimeUnit::Millisecond]
        .map(|unit| table([("t", parsed(&["2024-05-01"], &DataType::Timestamp(unit, None)))]));
    let stream = log.arrow_stream("b", &seconds.schema()).unwrap();
    let error = log.push_batch(stream, &millis).unwrap_err().to_string();
    assert!(error.contains("\"t\" is timestamp[ms], not timestamp[s]"), "{error}");
}

/// Runs a class of the checks against other implementations.
fn check_in_python(class: &str) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/python/formats.py");
    let mut python = Command::new(xtask::setup::python().unwrap());
    xtask::run(python.args([script, env!("CARGO_BIN_EXE_silt"), class])).unwrap();
}

#[test]
fn pyarrow_agrees_on_tables() {
    check_in_python("Tables");
}

#[test]
fn files_of_fastavro_are_imported() {
    check_in_python("Avro");
}

#[test]
fn damaged_files_are_refused_without_a_panic() {
    check_in_python("Damage");
}

#[test]
fn python_decodes_the_mcap() {
    check_in_python("Mcap");
}

/// Writes `all.silt`, in which each stream has one row: its place among the names.
fn with_streams(names: &[&str]) -> Folder {
    let folder = Folder::new();
    let mut log = Writer::create(folder.path("all.silt")).unwrap();
    for (place, name) in (0..).zip(names) {
        let batch = table([("x", Arc::new(Int32Array::from(vec![place])))]);
        let stream = log.arrow_stream(name, &batch.schema()).unwrap();
        log.push_batch(stream, &batch).unwrap();
    }
    log.finish().unwrap();
    folder
}

fn listing(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn stream_names_stay_in_the_folder_and_apart() {
    let (long, cut) = ("é".repeat(100), "é".repeat(60));
    let names = [
        ("../up", "_._up"),
        ("/root", "_root"),
        ("a/b", "a_b_3"),
        ("a_b", "a_b"),
        ("a_b_2", "a_b_2"),
        ("c:\\x", "c__x"),
        ("imu", "imu"),
        ("IMU", "IMU_2"),
        ("nul.x", "_nul.x"),
        ("COM¹", "_COM¹"),
        ("-rf\n", "_rf_"),
        ("\u{d55c}", "\u{d55c}"),
        ("\u{1112}\u{1161}\u{11ab}", "\u{1112}\u{1161}\u{11ab}_2"),
        (&long, &cut),
    ];
    let folder = with_streams(&names.map(|name| name.0));
    assert_eq!(folder.silt("export all.silt --format csv -o out").status, 0);
    assert_eq!(listing(&folder, "."), ["all.silt", "out", "schema.json"]);
    assert_eq!(listing(&folder, "out").len(), names.len());
    for (place, (_, stem)) in names.iter().enumerate() {
        let text = fs::read_to_string(folder.path(&format!("out/{stem}.csv")));
        assert_eq!(text.ok(), Some(format!("x\n{place}\n")), "{stem}");
    }
}

#[test]
fn an_export_replaces_only_its_own_files_and_never_an_input() {
    let folder = with_streams(&["a", "b"]);
    fails(folder.silt("export all.silt -o all.csv"), 2, "--format csv -o FOLDER");
    fails(folder.silt("export all.silt -o out/"), 2, "add --format");
    fails(folder.silt("export all.silt -f mcap -o out/"), 2, "one file");
    fails(folder.silt("export all.silt -f mcap -o ./all.silt --force"), 1, "must not be the input");
    fails(folder.silt("export all.silt -f csv -o all.silt --force"), 1, "is not a folder");

    assert_eq!(folder.silt("export all.silt -s b -f jsonl -o out/").status, 0);
    folder.write("out/notes.txt", "mine");
    fails(folder.silt("export all.silt -f jsonl -o out"), 1, "add --force");
    assert_eq!(listing(&folder, "out"), ["b.jsonl", "notes.txt"]);
    assert_eq!(folder.silt("export all.silt -f jsonl -o out --force").status, 0);
    assert_eq!(listing(&folder, "out"), ["a.jsonl", "b.jsonl", "notes.txt"]);

    fs::copy(folder.path("all.silt"), folder.path("out/b.csv")).unwrap();
    fails(folder.silt("export out/b.csv -f csv -o out --force"), 1, "must not be the input");
}

#[test]
fn a_folder_whose_last_stream_fails_does_not_appear() {
    let folder = with_streams(&["a", "s"]);
    write_log(&folder, "text.silt", &[table([("x", parsed(&["one"], &DataType::Utf8))])]);
    fails(folder.silt("export all.silt text.silt -f parquet -o out"), 1, "--cast");
    assert_eq!(listing(&folder, "."), ["all.silt", "schema.json", "text.silt"]);
}
