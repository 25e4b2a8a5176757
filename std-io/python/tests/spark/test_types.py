import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql.types import ByteType, LongType, StructType

import siltlog

MOST = 2**64 - 1
NANOSECONDS = 1_777_777_777_123_456_789
FIX = pa.struct(
    [pa.field("id", pa.uint64(), False), ("raw", pa.binary()), ("at", pa.timestamp("ns", "UTC"))]
)
AXES = pa.list_(pa.field("item", pa.uint16(), False), 2)
WIDE = "1" + "0" * 50 + ".25"
# Each column's type and value in the log, its type in Spark, and what Spark prints.
COLUMNS = {
    "u8": (pa.uint8(), 255, "smallint", "255"),
    "u16": (pa.uint16(), 65535, "int", "65535"),
    "u32": (pa.uint32(), 2**32 - 1, "bigint", "4294967295"),
    "u64": (pa.uint64(), MOST, "decimal(20,0)", str(MOST)),
    "half": (pa.float16(), 1.5, "float", "1.5"),
    "bytes": (pa.binary(), b"\0\xff", "binary", "[00 FF]"),
    "mac": (pa.binary(2), b"\x80\0", "binary", "[80 00]"),
    "ns": (pa.timestamp("ns", "UTC"), NANOSECONDS, "bigint", str(NANOSECONDS)),
    "zoned": (pa.timestamp("s", "Asia/Tokyo"), 1_800_000_000, "timestamp", "2027-01-15 13:45:00"),
    "naive": (pa.timestamp("ms"), 1500, "timestamp_ntz", "1970-01-01 00:00:01.5"),
    "day": (pa.date64(), 86_400_000, "date", "1970-01-02"),
    "noon": (pa.time32("s"), 43_200, "time(6)", "12:00:00"),
    "span": (pa.duration("s"), 1, "interval day to second", "INTERVAL '0 00:00:01' DAY TO SECOND"),
    "price": (pa.decimal128(5, 2), Decimal("-1.25"), "decimal(5,2)", "-1.25"),
    "wide": (pa.decimal256(60, 2), Decimal(WIDE), "string", WIDE),
    "accel": (AXES, [1, 65535], "array<int>", "[1, 65535]"),
    "fixes": (
        pa.list_(FIX),
        [{"id": MOST, "raw": b"\xfe", "at": 1}, None],
        "array<struct<id:decimal(20,0),raw:binary,at:bigint>>",
        f"[{{{MOST}, [FE], 1}}, NULL]",
    ),
}


def test_values_arrive_intact_and_go_back_as_they_were(load, tmp_path):
    table = pa.table({name: pa.array([own[1], None], own[0]) for name, own in COLUMNS.items()})
    unit = table.schema.field("u16").with_metadata({"silt.unit": "g", "silt.scale": "0.25"})
    table = table.set_column(1, unit, table["u16"])
    siltlog.write(table, tmp_path / "types.silt")

    frame = load(tmp_path / "types.silt")
    assert frame.dtypes == [(name, own[2]) for name, own in COLUMNS.items()]
    lines = frame._show_string(truncate=False).splitlines()
    values, nulls = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines[3:5])
    assert values == [own[3] for own in COLUMNS.values()]
    assert set(nulls) == {"NULL"}

    frame.write.format("silt").mode("append").save(str(tmp_path / "copy"))
    original, copy = (pa.table(siltlog.read(tmp_path / name)) for name in ("types.silt", "copy"))
    assert copy.equals(table)
    assert [field.metadata for field in copy.schema] == [own.metadata for own in original.schema]


def test_a_map_is_a_list_of_entries_unless_the_schema_says(spark, load, tmp_path):
    frame = spark.sql("select map('a', 1, 'b', null) tags, named_struct('x', X'00') fix")
    frame.write.format("silt").mode("append").save(str(tmp_path))
    assert load(tmp_path).dtypes[0] == ("tags", "array<struct<key:string,value:int>>")
    assert load(tmp_path, schema=frame.schema).collect() == [({"a": 1, "b": None}, (b"\0",))]


def test_nanoseconds_are_truncated_on_request_and_in_utc(read_without_spark, tmp_path):
    times = pa.array([NANOSECONDS], pa.timestamp("ns", "UTC"))
    siltlog.write(pa.table({"t": times}), tmp_path / "a.silt")
    date = datetime.datetime.fromisoformat("2026-05-03T03:09:37.123456+00:00")

    assert read_without_spark(tmp_path, utc=True) == {"t": [NANOSECONDS], "_utc": [date]}
    assert read_without_spark(tmp_path, nanoseconds="truncate") == {"t": [date]}
    assert read_without_spark(tmp_path, utc=True, nanoseconds="long")["_utc"] == [NANOSECONDS]


def test_a_value_that_does_not_fit_a_given_schema_is_an_error(read_without_spark, tmp_path):
    siltlog.write(pa.table({"id": [300, None]}), tmp_path / "a.silt")
    with pytest.raises(siltlog.ArgumentError, match="'id' does not fit int8"):
        read_without_spark(tmp_path, schema=StructType().add("id", ByteType()))
    with pytest.raises(siltlog.ArgumentError, match="'id' cannot be null"):
        read_without_spark(tmp_path, schema=StructType().add("id", LongType(), nullable=False))
