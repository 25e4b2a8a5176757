import csv
import random
from functools import reduce

import pyarrow as pa
import pytest
from pyspark.sql import DataFrame
from pyspark.sql.datasource import GreaterThanOrEqual, InputPartition
from pyspark.sql.types import LongType, StructType

import siltlog


def samples(start, count):
    values = random.Random(start).choices(range(1 << 16), k=count)
    time = pa.field("t", pa.uint64(), metadata={"silt.time_unit": "us"})
    return pa.table(
        [range(start, start + count), values], pa.schema([time, ("value", pa.uint16())])
    )


def write_torn_and_overlapping(folder, silt):
    text, whole = folder.with_suffix(".csv"), folder.with_suffix(".silt")
    text.write_text("t,value\n" + "".join(f"{t},{t * t % 9973}\n" for t in range(20_000)))
    folder.mkdir()
    for device in ("a", "b"):
        silt("import", text, "--ram", 8192, "--device", device, "--force", "-o", whole)
        log = whole.read_bytes()
        (folder / f"{device}-early.silt").write_bytes(log[: len(log) // 3])
        (folder / f"{device}-late.silt").write_bytes(log[: len(log) * 3 // 4] + b"\xff" * 300)


def test_counts_and_sums_equal_the_command_lines(load, silt, s3, tmp_path):
    large, small, torn = tmp_path / "large.silt", tmp_path / "small", tmp_path / "torn"
    siltlog.write(samples(0, 400_000), large)
    small.mkdir()
    for number in range(300):
        siltlog.write(samples(number * 10, 10), small / f"{number}.silt", device=f"d{number}")
    write_torn_and_overlapping(torn, silt)
    for number in range(3):
        siltlog.write(samples(number, 5000), f"{s3}/spark-read/{number}.silt", device=f"d{number}")
    sources = [large, small, torn, f"{s3}/spark-read"]
    frames = [load(large, splitSize="128k"), load(small), load(torn, splitSize="32k")]
    frames.append(load(sources[3]))

    # Each executor has a working folder of its own.
    where = "spark_partition_id() task", "reflect('java.lang.System', 'getProperty', 'user.dir') at"
    tagged = [own.selectExpr(f"{n} source", "t", "value", *where) for n, own in enumerate(frames)]
    found = reduce(DataFrame.union, tagged).groupBy("source")
    found = found.agg(
        {"*": "count", "t": "sum", "value": "sum", "task": "collect_set", "at": "collect_set"}
    )
    found = sorted(found.collect())

    for source, totals in zip(sources, found, strict=True):
        rows = list(csv.DictReader(silt("cat", source).splitlines()))
        assert totals["count(1)"] == len(rows)
        for column in ("t", "value"):
            assert totals[f"sum({column})"] == sum(int(row[column]) for row in rows)
    assert len(found[0]["collect_set(task)"]) > 2
    assert len(found[0]["collect_set(at)"]) == 2
    assert len(found[1]["collect_set(task)"]) == 1
    assert 20_000 < found[2]["count(1)"] < 32_000


def test_a_folder_of_images_comes_back_unchanged(load, silt, tmp_path):
    noise = random.Random(1).randbytes
    images = {
        "empty.png": b"",
        "day 1/\u00e9t\u00e9.jpg": b"\xff\xd8\xff" + noise(70_000),
        "day 1/raw/large.tiff": b"II*\0" + noise(3_000_000),
        **{f"frames/{number}.png": b"\x89PNG" + noise(number * 100) for number in range(20)},
    }
    for name, content in images.items():
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(content)
    silt("import", tmp_path / "photos", "-o", tmp_path / "photos.silt")

    photos = load(tmp_path / "photos.silt", splitSize="1m")
    photos.write.format("silt").mode("append").save(str(tmp_path / "copy"))

    copy = pa.table(siltlog.read(tmp_path / "copy")).to_pydict()
    assert dict(zip(copy["name"], copy["content"], strict=True)) == images
    back = tmp_path / "back"
    silt("extract", tmp_path / "copy", "-o", back)
    files = [path for path in back.rglob("*") if path.is_file()]
    assert {str(path.relative_to(back)): path.read_bytes() for path in files} == images


def test_columns_and_filters_keep_clear_of_other_bytes(read_without_spark, tmp_path):
    path = tmp_path / "damaged.silt"
    siltlog.write(samples(0, 200_000), path)
    log = bytearray(path.read_bytes())
    # Nearly all bytes are those of `value`, which does not compress.
    log[len(log) // 4] ^= 1
    path.write_bytes(log)

    with pytest.raises(siltlog.DamageError):
        read_without_spark(path)
    assert 0 < len(read_without_spark(path, skipDamaged=True)["t"]) < 200_000
    only_t = StructType().add("t", LongType())
    assert read_without_spark(path, schema=only_t) == {"t": list(range(200_000))}
    assert list(read_without_spark(path, columns="t", where="t < 5")) == ["t"]
    last = [199_998, 199_999]
    assert read_without_spark(path, where="t >= 199998")["t"] == last
    assert read_without_spark(path, [GreaterThanOrEqual(("t",), 199_998)])["t"] == last


def test_options_shape_the_rows(source, read_without_spark, tmp_path):
    volts = pa.field("raw", pa.uint16(), metadata={"silt.scale": "0.5", "silt.unit": "V"})
    table = pa.table([[3], [7]], pa.schema([volts, ("id", pa.int8())]))
    siltlog.write(table, tmp_path / "a.silt", device="probe", metadata={"site": "roof"})
    (tmp_path / "bad.silt").write_text("no log")

    options = {"scaled": True, "rename": '{"raw": "volts"}', "cast": '{"id": "f64"}'}
    rows = read_without_spark(
        f"file:{tmp_path}", columns="volts, id, _device, _meta.site", skipBadFiles=True, **options
    )
    assert rows == {"volts": [1.5], "id": [7.0], "_device": ["probe"], "_meta.site": ["roof"]}
    assert source(tmp_path / "a.silt").schema()["raw"].metadata["silt.unit"] == "V"
    with pytest.raises(siltlog.Error, match="bad.silt"):
        source(tmp_path).schema()


def test_a_log_without_rows_has_none_to_read(source, tmp_path):
    siltlog.write(samples(0, 0), tmp_path / "empty.silt")
    reader = source(tmp_path).reader(source(tmp_path).schema())
    assert reader.partitions() == []
    assert list(reader.read(InputPartition(None))) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wher": "t > 1"}, "'wher' is not among the options"),
        ({"where": "t >"}, "expected a value"),
        ({"columns": "t,,value"}, "names with commas"),
        ({"columns": "speed"}, "speed"),
        ({"stream": "gps"}, "gps"),
        ({"splitSize": "0"}, "such as 65536"),
        ({"utc": "yes"}, "true or false"),
        ({"cast": "t=i64"}, "JSON object"),
        ({"paths": '["hdfs://host/logs"]'}, "only local paths and s3://"),
    ],
)
def test_a_bad_option_is_named(source, tmp_path, options, message):
    siltlog.write(samples(0, 1), tmp_path / "a.silt")
    with pytest.raises(siltlog.ArgumentError, match=message):
        source(tmp_path, **options).schema()
