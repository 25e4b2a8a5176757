//! `silt schema`.

/// What it prints for [`STREAMS`].
#[rustfmt::skip]
#[allow(dead_code, clippy::enum_variant_names)]
mod printed;

use siltlog::core::schema::TimeUnit::{Microseconds, Milliseconds, Seconds};
use siltlog::core::schema::{Field, Schema};
use siltlog::{Blob, Reader, Record, Tree, WriteOptions, Writer};

use crate::{CSV, Folder, fails};

const BYTE: Field = Field::of::<u8>("");
const SWITCH: Field = Field::enumeration("variant", &[Field::variant("Off"), Field::variant("On")]);

const IMU: &[Field] = &[
    Field::of::<u64>("t").time(Microseconds).clock("imu").wraps(24),
    Field::of::<[i16; 3]>("accel").unit("g").scale(0.000122),
    Field::of::<Option<f32>>("temperature").unit("°C").former_name("temp"),
    Field::of::<i64>("date").utc(Milliseconds),
    Field::of::<u32>("rtc").time(Seconds).scale(-1e-300),
    Field::of::<str>("note").compress(false),
    Field::of::<[u8]>("raw").type_name("app::Event"),
    Field::blob("image").compress(true).optional(),
];

const NESTED: &[Field] = &[
    Field::of::<u64>("t").time(Milliseconds).wraps(32).optional(),
    Field::list("levels", &BYTE),
    Field::list("gaps", &BYTE.optional()),
    Field::array("grid", &Field::array("", &BYTE.unit("V").optional(), 2), 3),
    Field::list(
        "satellites",
        &Field::structure("", &[BYTE.named("id"), Field::of::<[&str]>("tags")]),
    ),
    Field::of::<(bool, f64)>("pair").optional().unit("m"),
    SWITCH.named("switch"),
    // These only look like enums with data.
    Field::structure("tag_only", &[SWITCH]),
    Field::structure(
        "out_of_order",
        &[SWITCH, BYTE.named("On").optional(), BYTE.named("Off").optional()],
    ),
    Field::structure("required", &[SWITCH, BYTE.named("On")]),
];

const EVENTS: &[Field] = &[
    Field::enumeration(
        "variant",
        &[
            Field::variant("idle"),
            Field::variant("Idle").former_name("Asleep"),
            Field::variant("Self"),
            Field::variant("Moved").former_name("Went"),
            Field::variant("Maybe"),
            Field::variant("9 volts"),
            Field::variant("Inner"),
            Field::variant(""),
        ],
    ),
    Field::of::<str>("Self").optional(),
    Field::structure("Moved", &[Field::of::<u32>("t").time(Seconds), BYTE.named("type")])
        .optional()
        .former_name("Went"),
    Field::of::<(Option<u8>,)>("Maybe").optional(),
    Field::of::<(u8, u8)>("9 volts").unit("V").optional(),
    Field::structure("Inner", &[SWITCH, BYTE.named("On").optional()]).optional(),
];

const HOSTILE: &[Field] = &[
    BYTE.named("fn"),
    BYTE.named("gen"),
    BYTE.named("self"),
    BYTE.named("Self"),
    BYTE.named("_"),
    BYTE.named(""),
    BYTE.named("温度"),
    BYTE.named("Speed (km/h)"),
    BYTE.named("speed_km_h"),
    BYTE.named("r#at"),
    BYTE.named("a\")] pub x: u8, /* \\\n\u{1b}[2J\u{202e}").unit("\"\r\0"),
    SWITCH.named("option"),
    SWITCH.named("imu"),
];

const STREAMS: [(&str, &[Field], Schema); 4] = [
    ("imu", IMU, printed::Imu::SCHEMA),
    ("nested", NESTED, printed::Nested::SCHEMA),
    ("events", EVENTS, printed::Events::SCHEMA),
    ("record\n*/ \"\u{202e}", HOSTILE, printed::Record2::SCHEMA),
];

fn tree(fields: &[Field]) -> Tree {
    Tree::of(Schema::build(fields, &mut [0; 1024]).unwrap())
}

/// Adds a boot with these streams to a log.
fn declare(folder: &Folder, streams: &[(&str, &[Field])]) {
    let mut log = Writer::append(folder.path("a.silt"), WriteOptions::default()).unwrap();
    for (name, fields) in streams {
        log.dynamic_stream(name, &tree(fields)).unwrap();
    }
    log.finish().unwrap();
}

#[test]
fn the_printed_rust_compiles_to_the_very_same_schemas() {
    let folder = Folder::new();
    declare(&folder, &STREAMS.map(|(name, fields, _)| (name, fields)));
    let run = folder.silt("schema a.silt --format rust");
    assert_eq!((run.status, &*run.err), (0, ""));
    assert!(
        run.out == include_str!("schemas/printed.rs"),
        "schemas/printed.rs is not this:\n{}",
        run.out
    );
    for (_, fields, compiled) in STREAMS {
        assert_eq!(Tree::of(compiled), tree(fields));
    }
    assert!(
        folder
            .silt("schema a.silt -f rust -s events")
            .out
            .starts_with("use siltlog_core::Record;\n\n/// A row of the stream \"events\".\n")
    );
}

#[derive(Record)]
enum Event {
    Idle,
    Fix {
        #[silt(time = "s", clock = "gps")]
        t: u32,
        satellites: Vec<u16>,
    },
}

#[derive(Record)]
struct Shot {
    #[silt(time = "ms", wraps)]
    t: u16,
    #[silt(unit = "g", scale = 0.5)]
    accel: [i8; 2],
    event: Event,
    image: Blob,
}

#[test]
fn exported_rows_import_with_the_printed_json_as_the_same_table() {
    let folder = Folder::new();
    let mut log = Writer::create(folder.path("a.silt")).unwrap();
    let shots = log.stream::<Shot>("shots").unwrap();
    for (t, event) in [(65_000, Event::Idle), (9, Event::Fix { t: 1, satellites: vec![3, 4] })] {
        let image = log.write_blob(shots, "image", &b"jpeg"[..]).unwrap();
        log.push(shots, &Shot { t, accel: [1, -1], event, image }).unwrap();
    }
    log.finish().unwrap();

    let (rows, schema) = (folder.silt("cat a.silt -f jsonl").out, folder.silt("schema a.silt").out);
    assert!(rows.contains("\"t\":65545"), "{rows}");
    folder.write("rows.jsonl", &rows);
    folder.write("rows.json", &schema);
    let import = folder.silt("import rows.jsonl --schema rows.json -o b.silt");
    assert_eq!(import.status, 0, "{}", import.err);
    assert_eq!(
        (folder.silt("cat b.silt -f jsonl").out, folder.silt("schema b.silt").out),
        (rows, schema)
    );

    let imported = Reader::open(folder.path("b.silt")).unwrap().streams()[0].schema().unwrap();
    assert_eq!(imported.children[1..3], Tree::of(Shot::SCHEMA).children[1..3]);
    assert_eq!(imported.time_field().unwrap().name, "t");
}

#[test]
fn a_schema_file_gives_what_a_log_made_with_it_does() {
    let folder = Folder::new();
    assert_eq!(folder.import(CSV).status, 0);
    for format in ["json", "rust"] {
        let run = folder.silt(&format!("schema schema.json -s data -f {format}"));
        assert!(run.out.contains("volts"), "{}", run.err);
        assert_eq!(run.out, folder.silt(&format!("schema data.silt -f {format}")).out);
    }
    folder.write("bad.json", "{\"columns\": []}");
    fails(folder.silt("schema bad.json"), 1, "bad.json: a struct, array or enum is empty");
    fails(folder.silt("schema data.csv"), 1, "not a siltlog file");
}

#[test]
fn streams_and_versions_are_chosen() {
    let folder = Folder::new();
    declare(&folder, &[("a", &[BYTE.named("old")]), ("b", &[BYTE.named("x").unit("V")])]);
    declare(&folder, &[("a", &[BYTE.named("new")]), ("b", &[BYTE.named("x").unit("A")])]);
    let fields = |arguments: &str| {
        let out = folder.silt(&format!("schema a.silt -s a{arguments}")).out;
        (out.contains("old"), out.contains("new"))
    };
    assert_eq!(
        ["", " --version 0", " -f rust", " -f rust --version 0"].map(fields),
        [(true, true), (true, false), (false, true), (true, false)]
    );
    fails(folder.silt("schema a.silt"), 2, "choose one with --stream: a, b");
    fails(folder.silt("schema a.silt -s b"), 1, "choose one with --version");
    fails(folder.silt("schema a.silt -s b --version 2"), 2, "the last version");
}
