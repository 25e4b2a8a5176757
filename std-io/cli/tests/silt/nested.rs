//! JSON Lines, bytes as text, dates, and schemas that differ.

use siltlog::{Record, Writer};

use crate::{Folder, fails};

const LINES: &str = r#"{"id":18446744073709551615,"gain":0.5,"fix":{"ok":true,"satellites":[{"id":3,"tags":["a",null]},{"id":-9,"tags":[]}]},"note":null}
{"id":2,"gain":"NaN","fix":null,"note":null}
{"id":3,"gain":2.0,"fix":{"ok":false,"satellites":null},"note":"é\n"}
"#;

fn import(folder: &Folder, lines: &str, options: &str) -> crate::Run {
    folder.write("x.jsonl", lines);
    folder.silt(&format!("import x.jsonl -o x.silt --force{options}"))
}

#[test]
fn nested_json_lines_need_no_schema() {
    let folder = Folder::new();
    let untidy = format!(
        "\u{feff}{}\r\n\n",
        LINES.replace(r#","note":null"#, "").replace("2.0", "2").replace('\n', "\r\n")
    );
    for lines in [LINES, &untidy] {
        assert_eq!(import(&folder, lines, "").status, 0);
        assert_eq!(folder.silt("cat x.silt --format jsonl").out, LINES);
    }

    // What `silt info` says of the schema is a schema file.
    let info: serde_json::Value =
        serde_json::from_str(&folder.silt("info x.silt --json").out).unwrap();
    folder.write("found.json", info["streams"][0]["schemas"][0].to_string());
    assert_eq!(import(&folder, LINES, " --schema found.json --ram 2048").status, 0);
    assert_eq!(folder.silt("cat x.silt --format jsonl").out, LINES);
}

#[test]
fn json_that_no_schema_holds_is_refused_by_line_and_field() {
    let folder = Folder::new();
    for (lines, message) in [
        (
            "{\"a\":{\"b\":1}}\n{\"a\":{\"b\":\"x\"}}",
            r#"line 2: field "a": field "b": the value is a string, unlike those before it"#,
        ),
        ("{\"a\":9007199254740993}\n{\"a\":0.5}", "no one type holds all its numbers exactly"),
        ("{\"a\":{}}", "its objects are all empty"),
        ("[{\"a\":1}]", "this is an array"),
        ("{\n\"a\":1}", "one whole object on each line"),
        ("{\"a\":1e999}", "does not fit the type f64"),
        ("", "no objects"),
    ] {
        fails(import(&folder, lines, ""), 1, message);
    }
}

#[test]
fn a_schema_gives_enums_arrays_bytes_and_counters_that_wrap() {
    let folder = Folder::new();
    let columns = r#"[{"name":"t","type":"u64","wraps":8}, {"name":"mode","type":"enum","variants":["off","on"]},
        {"name":"xy","type":"array","len":2,"element":{"type":"i8"},"scale":0.1}, {"name":"raw","type":"bytes"}]"#;
    folder.write(
        "schema.json",
        format!(r#"{{"columns":{columns},"time_column":"t","time_unit":"ms"}}"#),
    );
    let lines = "{\"t\":250,\"mode\":\"on\",\"xy\":[3,-7],\"raw\":\"+/8=\"}\n{\"t\":4,\"mode\":\"off\",\"xy\":[0,1],\"raw\":\"\"}";
    fails(import(&folder, lines, " --schema schema.json"), 1, "add --binary base64");
    let options = " --schema schema.json --binary base64";
    fails(
        import(&folder, &lines.replace("off", "of"), options),
        1,
        r#""of" does not fit the type enum(off, on)"#,
    );
    fails(import(&folder, &lines.replace("250", "256"), options), 1, "a counter of 8 bits");
    fails(import(&folder, &lines.replace("[0,1]", "[0]"), options), 1, "has 1 elements");
    assert_eq!(import(&folder, lines, options).status, 0);
    assert_eq!(
        folder.silt("cat x.silt --scaled").out,
        "t,mode,xy[0],xy[1],raw\n250,on,0.3,-0.7,fbff\n260,off,0,0.1,\"\"\n"
    );
    assert_eq!(
        folder.silt("cat x.silt -c raw -f jsonl --binary base64").out,
        "{\"raw\":\"+/8=\"}\n{\"raw\":\"\"}\n"
    );
}

#[test]
fn rows_get_their_dates_and_boots() {
    #[derive(Record)]
    struct Tick(#[silt(time = "ms")] u32);
    #[derive(Record)]
    struct Anchor(#[silt(time = "ms")] u32, #[silt(utc = "s")] u32);
    let folder = Folder::new();
    for (name, anchored) in [("a.silt", true), ("b.silt", false)] {
        let mut log = Writer::create(folder.path(name)).unwrap();
        let (ticks, anchors) =
            (log.stream::<Tick>("ticks").unwrap(), log.stream::<Anchor>("anchors").unwrap());
        log.push(ticks, &Tick(250)).unwrap();
        anchored.then(|| log.push(anchors, &Anchor(1000, 1_798_761_600)).unwrap());
        log.finish().unwrap();
    }
    assert_eq!(
        folder.silt("cat a.silt b.silt -s ticks --utc --boot").out,
        "_utc,_boot,value\n2026-12-31T23:59:59.250Z,0,250\n,0,250\n"
    );
}

#[test]
fn a_conflict_names_the_options_that_settle_it() {
    let folder = Folder::new();
    for (name, line) in [("a", r#"{"id":"7"}"#), ("b", r#"{"id":8,"new":true}"#)] {
        folder.write("x.jsonl", line);
        folder.silt(&format!("import x.jsonl -o {name}.silt"));
    }
    let message = r#"field "id" is string in version 0 of the schema and i64 in version 1; convert both with --cast id=TYPE, or keep them apart with --rename id@0=NAME"#;
    fails(folder.silt("cat a.silt b.silt"), 1, message);
    assert_eq!(folder.silt("cat a.silt b.silt --cast id=u8").out, "id,new\n7,\n8,true\n");
    assert_eq!(
        folder.silt("cat a.silt b.silt --rename id@0=label").out,
        "label,id,new\n\"7\",,\n,8,true\n"
    );
}
