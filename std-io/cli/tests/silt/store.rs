//! `s3://` paths, against an S3 server on this machine.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use siltlog::core::schema::{Field, Schema};
use siltlog::{Tree, Value, Writer};

use crate::{CSV, Folder, Run, fails};

struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(xtask::setup::python().unwrap());
        let process = command
            .args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = Self { process, port };
        assert!((0..600).any(|_| {
            TcpStream::connect(("127.0.0.1", port))
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(100)))
                .is_ok()
        }));
        assert!(server.ask("PUT /logs").contains(" 200 "));
        server
    }

    fn ask(&self, request: &str) -> String {
        let (mut stream, mut answer) =
            (TcpStream::connect(("127.0.0.1", self.port)).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).map(|_| answer).unwrap()
    }

    /// A port that leads to the server, and refuses the second part of any upload.
    fn faulty(&self) -> u16 {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.port);
        let own = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut start = [0; 200];
                let len = client.peek(&mut start).unwrap();
                if String::from_utf8_lossy(&start[..len]).contains("partNumber=2") {
                    client.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
                    std::thread::spawn(move || std::io::copy(&mut client, &mut std::io::sink()));
                    continue;
                }
                let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                for (mut from, mut to) in
                    [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
                {
                    std::thread::spawn(move || {
                        std::io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
                    });
                }
            }
        });
        own
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn silt(folder: &Folder, port: u16, arguments: &str) -> Run {
    let endpoint = format!("http://127.0.0.1:{port}");
    folder.silt_with(
        arguments,
        &[
            ("AWS_ENDPOINT", &endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
        ],
    )
}

#[test]
fn every_command_reads_and_writes_objects() {
    let (server, folder) = (Server::start(), Folder::with_log());
    let succeeds = |arguments: &str| {
        let run = silt(&folder, server.port, arguments);
        assert_eq!(run.status, 0, "{arguments}: {}", run.err);
        run.out
    };
    std::fs::create_dir_all(folder.path("inputs/more")).unwrap();
    folder.write("inputs/more/data.csv", CSV);
    folder.write("inputs/schema.json", crate::SCHEMA);
    succeeds("import inputs -o s3://logs/inputs.bin");
    succeeds("extract s3://logs/inputs.bin -o s3://logs/inputs");
    succeeds("import s3://logs/inputs -o again.silt");
    assert_eq!(succeeds("cat again.silt"), succeeds("cat s3://logs/inputs.bin"));

    succeeds(
        "import s3://logs/inputs/more/data.csv --schema s3://logs/inputs/schema.json -o s3://logs/fleet/a~b.silt",
    );
    succeeds("recover s3://logs/fleet/a~b.silt -o s3://logs/fleet/deeper/copy.silt");
    succeeds("compact s3://logs/fleet -o s3://logs/all.silt");
    succeeds("export s3://logs/all.silt -o s3://logs/all.parquet");
    for path in ["s3://logs/all.silt", "s3://logs/fleet/", "s3://logs/fleet/a*.silt", "s3://logs"] {
        assert_eq!(succeeds(&format!("cat {path}")), succeeds("cat data.silt"), "{path}");
    }
    assert!(
        succeeds("info s3://logs/fleet").contains("4 of them copies")
            && succeeds("verify s3://logs/all.silt").contains("intact and finished")
    );
    fails(silt(&folder, server.port, "compact data.silt -o s3://logs/all.silt"), 1, "--force");
    fails(
        silt(&folder, server.port, "cat s3://logs/none.silt"),
        1,
        "no logs in s3://logs/none.silt",
    );
    fails(
        silt(&folder, server.port, "compact data.silt -o s3://none/all.silt"),
        1,
        "cannot write s3://none/all.silt",
    );
}

#[test]
fn a_column_fetches_little_and_a_failed_upload_leaves_nothing() {
    let (server, folder, mut rng) = (Server::start(), Folder::new(), fastrand::Rng::with_seed(1));
    let names: Vec<_> = (0..30).map(|index| format!("c{index}")).collect();
    let mut schema = [0; 512];
    let tree = Tree::of(
        Schema::build(
            &names.iter().map(|name| Field::of::<u32>(name)).collect::<Vec<_>>(),
            &mut schema,
        )
        .unwrap(),
    );
    let mut log = Writer::create(folder.path("wide.silt")).unwrap();
    let stream = log.dynamic_stream("wide", &tree).unwrap();
    (0..100_000)
        .for_each(|_| log.push(stream, &[(); 30].map(|()| Value::U32(rng.u32(..) >> 8))).unwrap());
    log.finish().unwrap();

    fails(
        silt(&folder, server.faulty(), "compact wide.silt -o s3://logs/wide.silt"),
        1,
        "cannot write s3://logs/wide.silt",
    );
    assert!(
        !server.ask("GET /logs?list-type=2").contains("wide")
            && !server.ask("GET /logs?uploads").contains("wide")
    );

    assert_eq!(silt(&folder, server.port, "compact wide.silt -o s3://logs/wide.silt").status, 0);
    let run = silt(&folder, server.port, "cat s3://logs/wide.silt --columns c14 --stats");
    let counts: Vec<u64> = run.err.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(
        run.out == folder.silt("cat wide.silt --columns c14").out
            && counts[1] > 8 << 20
            && counts[0] * 10 < counts[1],
        "{}",
        run.err
    );
}
