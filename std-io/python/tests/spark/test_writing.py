import uuid

import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql.pandas.types import from_arrow_schema

import siltlog


def ids(folder):
    return sorted(pa.table(siltlog.read(folder))["id"].to_pylist())


def save(frame, folder, mode, **options):
    frame.write.format("silt").mode(mode).save(str(folder), **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def writer(source):
    def make(folder, table, overwrite=False, **options):
        return source(folder, **options).writer(from_arrow_schema(table.schema), overwrite)

    return make


@pytest.fixture
def write_without_spark(writer):
    def write(folder, table, overwrite=False, **options):
        own = writer(folder, table, overwrite, **options)
        own.commit([own.write(iter(table.to_batches()))])

    return write


def test_a_retried_task_writes_once_and_a_failed_job_nothing(spark, tmp_path):
    def fail_after_rows(batches):
        yield from batches
        task = TaskContext.get()
        if task.partitionId() == 1 and task.attemptNumber() == 0:
            raise RuntimeError("the first attempt fails")

    rows = spark.range(0, 50_000, numPartitions=2)
    save(rows.mapInArrow(fail_after_rows, rows.schema), tmp_path, "append", fileSize=1)
    assert ids(tmp_path) == list(range(50_000))
    before = contents(tmp_path)
    assert all(name.startswith("part-") for name in before)

    failing = rows.selectExpr("if(id < 49999, id, raise_error('the last row fails')) id")
    with pytest.raises(Exception, match="the last row fails"):
        save(failing, tmp_path, "overwrite", fileSize=1)
    after = contents(tmp_path)
    assert {name: own for name, own in after.items() if name.endswith(".silt")} == before


def test_s3_takes_equal_rows_and_an_overwrite_of_what_is_read(spark, load, s3):
    folder = f"{s3}/spark-write"
    save(spark.range(0, 4, numPartitions=2).selectExpr("7L id"), folder, "append")
    assert ids(folder) == [7] * 4
    save(load(folder).selectExpr("id + 1 id"), folder, "overwrite")
    assert ids(folder) == [8] * 4


def test_an_empty_frame_leaves_its_schema(spark, load, tmp_path):
    siltlog.write(pa.table({"old": [1]}), tmp_path / "old.silt")
    save(spark.range(0), tmp_path, "overwrite")
    frame = load(tmp_path)
    assert (frame.dtypes, frame.collect()) == ([("id", "bigint")], [])


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path, s3):
    return str(tmp_path) if request.param == "local" else f"{s3}/{uuid.uuid4().hex}"


def test_only_committed_attempts_are_seen(writer, write_without_spark, folder):
    write_without_spark(folder, pa.table({"id": [1]}))
    table = pa.table({"id": [2]})
    aborted, committed = writer(folder, table, overwrite=True), writer(folder, table)
    attempts = [own.write(iter(table.to_batches())) for own in (aborted, committed, committed)]
    assert ids(folder) == [1]
    aborted.abort([attempts[0], None])
    committed.commit([attempts[2]])
    assert ids(folder) == [1, 2]
    with pytest.raises(FileNotFoundError, match="no logs"):
        siltlog.open(f"{folder}/*/*.staged")


def test_a_commit_that_fails_keeps_the_old_rows_alone(writer, write_without_spark, tmp_path):
    write_without_spark(tmp_path, pa.table({"id": [1]}))
    before, table = contents(tmp_path), pa.table({"id": [2]})
    job = writer(tmp_path, table, overwrite=True)
    tasks = [job.write(iter(table.to_batches())) for _ in range(2)]
    (tmp_path / tasks[1].names[0]).unlink()
    with pytest.raises(FileNotFoundError):
        job.commit(tasks)
    job.abort(tasks)
    assert contents(tmp_path) == before


def test_an_overwrite_deletes_only_the_logs_that_it_found(writer, tmp_path):
    (tmp_path / "day").mkdir()
    for name in ("a.silt", "day/LOG00001.SLT", ".hidden.silt", "a.silt.bak"):
        siltlog.write(pa.table({"id": [1]}), tmp_path / name)
    (tmp_path / "day/notes.txt").write_text("keep")
    table = pa.table({"id": [2]})
    job = writer(tmp_path, table, overwrite=True)
    siltlog.write(pa.table({"id": [3]}), tmp_path / "late.silt")
    job.commit([job.write(iter(table.to_batches()))])

    assert ids(tmp_path) == [2, 3]
    kept = {name for name in contents(tmp_path) if not name.startswith("part-")}
    assert kept == {".hidden.silt", "a.silt.bak", "day/notes.txt", "late.silt"}


def test_an_append_takes_the_stream_and_types_of_the_folder(write_without_spark, tmp_path):
    time = pa.field("id", pa.uint64(), False, {"silt.time_unit": "us"})
    accel = pa.field("accel", pa.list_(pa.field("item", pa.uint8(), False), 2), False)
    siltlog.write(pa.table([[1], [[1, 2]]], pa.schema([time, accel])), tmp_path / "a.silt", "imu")
    rows = pa.table({"id": [2], "accel": pa.array([[3, 255]], pa.list_(pa.int16())), "new": ["x"]})
    write_without_spark(tmp_path, rows, key="new", metadata='{"job": "nightly"}')

    log = siltlog.open(tmp_path)
    assert pa.table(log.read("imu", ["id", "accel", "new", "_meta.job"])).to_pydict() == {
        "id": [1, 2],
        "accel": [[1, 2], [3, 255]],
        "new": [None, "x"],
        "_meta.job": [None, "nightly"],
    }
    with pytest.raises(siltlog.Error, match="'id' does not fit uint64"):
        write_without_spark(tmp_path, pa.table({"id": [-1]}))
    with pytest.raises(siltlog.ArgumentError, match="'id' is string, and uint64 in the logs"):
        write_without_spark(tmp_path, pa.table({"id": ["3"]}))


def test_of_two_joined_times_the_first_stays_one(source, tmp_path):
    times = [pa.field(name, pa.int64(), metadata={"silt.time_unit": "us"}) for name in "ab"]
    columns = from_arrow_schema(pa.schema([]))
    for time in times:
        siltlog.write(pa.table([[1]], pa.schema([time])), tmp_path / f"{time.name}.silt")
        columns.add(source(tmp_path / f"{time.name}.silt").schema()[0])
    source(tmp_path / "joined").writer(columns, False).commit([])
    written = siltlog.read(tmp_path / "joined").schema
    assert [b"silt.time_unit" in (own.metadata or {}) for own in written] == [True, False]


@pytest.mark.parametrize(
    ("name", "overwrite", "options", "message"),
    [
        ("", True, {"stream": "imu"}, r"would delete the streams \['gps'\]"),
        ("", False, {}, "name a stream"),
        ("", True, {"where": "id > 1"}, "where is only for reading"),
        ("imu.silt", True, {}, "is a file"),
        ("*.silt", True, {}, "one folder"),
    ],
)
def test_a_write_that_could_lose_rows_is_refused(
    writer, tmp_path, name, overwrite, options, message
):
    table = pa.table({"id": [1]})
    for stream in ("imu", "gps"):
        siltlog.write(table, tmp_path / f"{stream}.silt", stream)
    with pytest.raises(siltlog.ArgumentError, match=message):
        writer(tmp_path / name, table, overwrite, **options)


def test_a_folder_may_be_named_like_a_log(write_without_spark, folder):
    for number in (1, 2):
        write_without_spark(f"{folder}/out.silt", pa.table({"id": [number]}), overwrite=True)
        assert ids(f"{folder}/out.silt") == [number]
