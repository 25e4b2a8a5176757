import datetime
import io
import pickle
import signal
import subprocess
import sys
import threading
import time

import duckdb
import polars
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import siltlog

ROWS = 100_000
IMU = pa.schema(
    [
        pa.field("t", pa.uint64(), False, {"silt.time_unit": "ms", "silt.clock": "utc"}),
        pa.field("accel", pa.int16(), False, {"silt.unit": "g", "silt.scale": "0.5"}),
        pa.field("id", pa.uint64()),
    ]
)


@pytest.fixture(scope="module")
def table():
    t = pa.array(range(0, 10 * ROWS, 10), pa.uint64())
    accel = pa.array([row * row % 2003 - 1000 for row in range(ROWS)], pa.int16())
    ids = pa.array(
        [2**64 - 1 - row * 7919 % 100_003 if row % 5 else None for row in range(ROWS)], pa.uint64()
    )
    return pa.table([t, accel, ids], schema=IMU)


@pytest.fixture(scope="module")
def path(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "imu.silt"
    siltlog.write(table, path, "imu", device="probe", key="id", metadata={"firmware": "1.2"})
    return path


@pytest.mark.parametrize("take", [siltlog.read, lambda path: siltlog.open(path).scan()])
def test_every_library_takes_the_rows_more_than_once(path, table, take):
    rows = take(path)
    for _ in range(2):
        assert pa.table(rows).equals(table)
        assert polars.DataFrame(rows).equals(polars.DataFrame(table))
        joined = duckdb.sql("select count(*), sum(a.accel) from rows a join rows b using (t)")
        assert joined.fetchall() == [(ROWS, pc.sum(table["accel"]).as_py())]
    frame = rows.to_pandas()
    assert frame["id"][1] == table["id"][1].as_py() and frame["id"].isna().sum() == ROWS // 5
    assert rows.schema.field("accel").metadata[b"silt.unit"] == b"g"


def test_a_table_is_shared_and_outlives_its_maker(path, table):
    rows = siltlog.read(path)
    first, second = pa.table(rows), polars.DataFrame(rows).to_arrow()
    assert first["t"].chunk(0).buffers()[1].address == second["t"].chunk(0).buffers()[1].address
    del rows, second
    assert first.equals(table)


def test_options_choose_what_silt_does(path, silt):
    date = datetime.datetime(
        1970, 1, 1, 1, 0, 2, tzinfo=datetime.timezone(datetime.timedelta(hours=1))
    )
    for options, arguments in [
        (
            {"where": "accel < -990 and id is not null"},
            ["--where", "accel < -990 and id is not null"],
        ),
        (
            {"start": 100, "end": date, "scaled": True},
            "--from 100 --to 1970-01-01T00:00:02Z --scaled".split(),
        ),
        ({"rows": range(5, 9), "cast": {"accel": "f32"}}, "--rows 5..9 --cast accel=f32".split()),
        ({"rows": slice(-3, None), "rename": {"id": "n"}}, "--tail 3 --rename id=n".split()),
        (
            {"rows": range(2), "columns": ["_device", "_meta.firmware", "_row"]},
            "--rows ..2 -c _device,_meta.firmware,_row".split(),
        ),
    ]:
        found = pa.table(siltlog.read(path, **options)).to_pylist()
        printed = silt("cat", path, "-f", "jsonl", *arguments)
        assert (
            found
            and found
            == polars.read_ndjson(
                io.StringIO(printed), schema=polars.DataFrame(siltlog.read(path, **options)).schema
            ).to_dicts()
        )
    dated = pa.table(siltlog.read(path, columns="accel", utc=True, rows=range(200, 201)))
    assert dated.to_pylist() == [{"_utc": date, "accel": 200 * 200 % 2003 - 1000}]


def test_an_open_log_tells_seeks_and_looks_up(path, table):
    log = siltlog.open(path, verify=True)
    stream = log.streams["imu"]
    assert (stream.rows, stream.key, stream.lost_rows) == (ROWS, "id", 0)
    assert stream.schema.equals(IMU) and log.metadata == {"firmware": "1.2"}
    assert log.headers[0].device == "probe" and log.health.finished and not log.health.damaged
    assert pa.table(log.get(table["id"][77].as_py())).equals(table.slice(77, 1))
    assert pa.table(log.get(770, field="t")).equals(table.slice(77, 1))

    scan = log.scan(batch_rows=1)
    batches = list(scan)
    assert len(batches) > 1 and pa.Table.from_batches(batches).equals(table)
    assert log.read(start=10 * ROWS - 10).stats.blocks_read == 1 < scan.stats.blocks_read
    splits = pickle.loads(pickle.dumps(log.splits(size=20_000)))
    parts = [pa.table(split.scan()) for split in splits]
    assert len(parts) > 1 and pa.concat_tables(parts).equals(table)


def test_all_kinds_of_source(path, table, tmp_path, s3):
    head, tail = table.slice(0, 10), table.slice(10, 10)
    for folder in (tmp_path, f"{s3}/sources"):
        siltlog.write(head, f"{folder}/a.silt")
        siltlog.write(tail, f"{folder}/b.silt")
        for source in (folder, f"{folder}/*.silt", [f"{folder}/a.silt", f"{folder}/b.silt"]):
            assert pa.table(siltlog.read(source)).equals(table.slice(0, 20))
    content = path.read_bytes()
    with path.open("rb") as file:
        for source in (content, bytearray(content), memoryview(content), file, [content, path]):
            assert pa.table(siltlog.read(source)).equals(table)


def test_mistakes_name_their_cause(path, tmp_path):
    for options, message in [
        ({"stream": "gps"}, 'no stream "gps"'),
        ({"columns": ["x"]}, 'no column "x"'),
        ({"where": "t >"}, "expected a value"),
        ({"cast": {"t": "int"}}, "is not bool"),
        ({"rows": range(0, 9, 2)}, "consecutive"),
    ]:
        with pytest.raises(siltlog.ArgumentError, match=message):
            siltlog.read(path, **options)
    with pytest.raises(TypeError, match="'scale' is not among"):
        siltlog.read(path, scale=True)
    with pytest.raises(TypeError, match="binary file"):
        siltlog.read(io.StringIO("text"))
    with pytest.raises(FileNotFoundError, match="nowhere"):
        siltlog.read(tmp_path / "nowhere")
    with pytest.raises(siltlog.Error, match="not a siltlog file"):
        siltlog.read(b"t,x\n1,2\n")

    (tmp_path / "bad.silt").write_text("junk")
    siltlog.write(pa.table({"n": [1]}), tmp_path / "other.silt", "other")
    log = siltlog.open([path, tmp_path], skip_bad_files=True)
    assert "bad.silt" in log.health.bad_files[0]
    with pytest.raises(siltlog.ArgumentError, match=r"\['imu', 'other'\]"):
        log.read()


def test_damage_says_what_is_lost_and_how_to_go_on(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    # Opening finds it only if it verifies what the index covers.
    for verify in (False, True):
        log = siltlog.open(content, verify=verify)
        with pytest.raises(
            siltlog.DamageError, match=r"(rows|bytes) \d+\.\.\d+.*skip_damaged=True"
        ):
            log.read()
        rest = log.read(skip_damaged=True)
        assert 0 < len(rest) < ROWS and (rest.stats.damage or log.health.damaged)
    with pytest.raises((OSError, pa.ArrowException), match="skip_damaged=True"):
        pa.table(siltlog.open(content).scan())
    torn = siltlog.open(path.read_bytes()[:-3])
    assert len(torn.read()) == ROWS and not torn.health.finished


def test_rows_that_clash_are_both_kept_with_a_warning(tmp_path):
    for n in (1, 2):
        siltlog.write(pa.table({"n": [n]}), tmp_path / f"{n}.silt", generation=1)
    with pytest.warns(siltlog.LogWarning):
        assert len(siltlog.read(tmp_path)) == 2


@pytest.fixture
def stalling(tmp_path):
    """A pipe, which cannot be read until someone writes it."""
    subprocess.run(["mkfifo", tmp_path / "pipe"], check=True)
    return tmp_path / "pipe"


def test_other_threads_run_while_one_reads(path, stalling):
    found = []
    reader = threading.Thread(target=lambda: found.append(len(siltlog.read(stalling))))
    reader.start()
    stalling.write_bytes(path.read_bytes())
    reader.join()
    assert found == [ROWS]


@pytest.mark.parametrize(
    "work",
    [
        "siltlog.read(pipe)",
        "siltlog.write(endless, out)",
    ],
)
def test_ctrl_c_interrupts(work, stalling):
    program = f"""
import itertools, sys, pyarrow as pa, siltlog
pipe, out = sys.argv[1:]
batch = pa.record_batch({{"n": range(100_000)}})
endless = pa.RecordBatchReader.from_batches(batch.schema, itertools.repeat(batch))
try:
    print(flush=True)
    {work}
except KeyboardInterrupt:
    sys.exit(42)
"""
    command = [sys.executable, "-c", program, stalling, stalling.with_name("out")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        try:
            assert child.wait(30) == 42
        finally:
            child.kill()
    assert list(stalling.parent.iterdir()) == [stalling]
