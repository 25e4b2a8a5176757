import datetime
import math
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pytest
from pyspark.sql import DataFrame
from pyspark.sql import datasource as filters
from pyspark.sql.types import FloatType, LongType, StringType, StructType

import siltlog

ROWS = 5
TABLE = pa.table(
    {
        "id": range(ROWS),
        "f": pa.array([0.1, math.nan, -0.0, math.inf, None], pa.float32()),
        "half": pa.array([1.0, 2.0, 3.0, 4.0, None], pa.float16()),
        "u": pa.array([0, 2**63, 2**64 - 1, 7, None], pa.uint64()),
        "it`s": ["o'k", "O'K", "o'k or", "\u00e9", None],
        "raw": [b"\0\xff", b"", b"\x80", b"a", None],
        "at": pa.array([0, 1000, 20_700_000, -1, None], pa.timestamp("ms", "UTC")),
        "ns": pa.array([-1500, -999, 1000, 1999, None], pa.timestamp("ns")),
        "day": pa.array([0, 1, 2, -1, None], pa.date32()),
        "fix": [{"ok": True, "n": 1}, {"ok": False, "n": 2}, None, {"n": 3}, {"ok": True}],
        "a": [{"b": own} for own in range(ROWS)],
        "a.b": range(ROWS, 0, -1),
    }
)
# Spark pushes all of each. The session's zone is 5:30 ahead of UTC in 1970.
PREDICATES = [
    "f > 0.1f",
    "f >= double('nan') and id > 0",
    "f <= 0.0f",
    "f != 0.1f and half < 3.0001f",
    "not u <=> 7 and not `it``s` <=> 'O\\'K'",
    "u > 9223372036854775807 and raw in (X'', X'80', null)",
    "`it``s` like 'o\\'%' and raw >= X'00ff'",
    "`it``s` collate utf8_lcase = 'o\\'k' and day not in (date '1970-01-03', date '1969-12-31')",
    "at <= '1970-01-01 05:30:01' and at > '1970-01-01 05:29:59.9995'",
    "ns <= timestamp_ntz '1970-01-01 00:00:00.000001' and ns >= timestamp_ntz '1970-01-01'",
    "fix.ok is null and a.b >= 2 and `a.b` < 4",
]


@pytest.fixture
def log(tmp_path):
    siltlog.write(TABLE, tmp_path / "a.silt")
    return tmp_path / "a.silt"


def test_pushed_filters_change_no_result(load, log, pushdown):
    verdicts = load(log, nanoseconds="truncate").selectExpr("id", *PREDICATES).collect()
    expected = [(n, row.id) for n in range(len(PREDICATES)) for row in verdicts if row[n + 1]]
    assert {n for n, _ in expected} == set(range(len(PREDICATES)))

    frames = [
        load(log, nanoseconds="truncate", pushFilters=True).where(own).selectExpr(f"{n} n", "id")
        for n, own in enumerate(PREDICATES)
    ]
    assert reduce(DataFrame.union, frames).collect() == expected


def ids(frame):
    return [row.id for row in frame.select("id").collect()]


def test_no_filter_leaks_into_another_use_of_a_frame(load, log, pushdown):
    frame = load(log)
    assert ids(frame.where("id < 1").union(frame.where("id > 3"))) == [0, 4]
    assert ids(frame) == list(range(ROWS))


def test_spark_leaks_pushed_filters_which_is_why_they_are_opt_in(load, log, pushdown):
    frame = load(log, pushFilters=True)
    assert ids(frame.where("id > 3")) == [4]
    assert ids(frame) == [4], "Spark no longer leaks, so pushFilters can become the default"


def microsecond(number):
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=number)


EVERY = list(range(ROWS))


@pytest.mark.parametrize(
    ("pushed", "read"),
    [
        (filters.GreaterThan(("f",), 0.5), [1, 3]),
        (filters.Not(filters.GreaterThanOrEqual(("f",), 0.0)), []),
        (filters.LessThan(("f",), math.inf), [0, 2]),
        (filters.EqualTo(("u",), Decimal(2**64 - 1)), [2]),
        (filters.Not(filters.EqualNullSafe(("u",), Decimal(7))), [0, 1, 2, 4]),
        (filters.EqualNullSafe(("u",), None), [4]),
        (filters.In(("it`s",), ("o'k", "\u00e9")), [0, 3]),
        (filters.Not(filters.StringStartsWith(("it`s",), "o'")), [1, 3]),
        (filters.EqualTo(("raw",), b""), [1]),
        (filters.LessThan(("day",), datetime.date(1970, 1, 1)), [3]),
        (filters.EqualTo(("ns",), microsecond(1)), [2, 3]),
        (filters.GreaterThanOrEqual(("ns",), microsecond(0)), [1, 2, 3]),
        (filters.LessThanOrEqual(("ns",), microsecond(-1)), [0]),
        (filters.EqualTo(("fix", "ok"), True), [0, 4]),
        (filters.IsNotNull(("fix", "n")), [0, 1, 3]),
        (filters.EqualTo(("a.b",), 1), [4]),
        (filters.EqualTo(("a", "b"), 1), EVERY),
        (filters.EqualTo(("f",), math.nan), EVERY),
        (filters.LessThan(("half",), 3.0001), EVERY),
        (filters.Not(filters.In(("id",), (1, None))), EVERY),
        (filters.StringContains(("it`s",), "k"), EVERY),
    ],
    ids=str,
)
def test_which_rows_a_pushed_filter_leaves(read_without_spark, log, pushed, read):
    assert read_without_spark(log, [pushed], nanoseconds="truncate").get("id", []) == read


def test_a_column_that_a_given_schema_converts_is_left_to_spark(read_without_spark, log):
    schema = StructType().add("id", LongType()).add("u", StringType()).add("a.b", FloatType())
    pushed = [filters.LessThan(("u",), "2"), filters.LessThan(("a.b",), 1.5)]
    assert read_without_spark(log, pushed, schema)["id"] == EVERY


def test_a_filter_on_a_blob_is_left_to_spark(read_without_spark, silt, tmp_path):
    (tmp_path / "files").mkdir()
    for name in ("a", "b", "c"):
        (tmp_path / "files" / name).write_text(name)
    silt("import", tmp_path / "files", "-o", tmp_path / "files.silt")
    pushed = [filters.EqualTo(("content",), b"a"), filters.LessThan(("name",), "c")]
    assert read_without_spark(tmp_path / "files.silt", pushed)["content"] == [b"a", b"b"]
