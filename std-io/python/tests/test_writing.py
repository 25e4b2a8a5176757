import datetime
import decimal
import io

import duckdb
import pandas
import polars
import pyarrow as pa
import pytest

import siltlog

NOON = datetime.datetime(2026, 5, 1, 12)


def through_a_log(table):
    file = io.BytesIO()
    siltlog.write(table, file)
    return siltlog.read(file.getvalue())


def test_any_arrow_table_comes_back():
    table = pa.table(
        {
            "at": pa.array([NOON, None, NOON], pa.timestamp("ns", "Europe/Paris")),
            "day": [NOON.date(), None, datetime.date.min],
            "wait": [datetime.timedelta(days=-1), None, datetime.timedelta(0)],
            "price": pa.array([decimal.Decimal("-1.25"), None, 10**25], pa.decimal128(30, 2)),
            "big": pa.array([2**64 - 1, None, 0], pa.uint64()),
            "on": [True, None, False],
            "text": pa.array(["", None, "温度"], pa.string_view()),
            "raw": pa.array([b"\x1e\xc0", None, b""], pa.large_binary()),
            "kind": pa.array(["a", None, "a"]).dictionary_encode(),
            "fix": [{"ids": [2**63 - 1, None]}, None, {"ids": []}],
            "pair": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int8(), 2)),
            "nothing": pa.nulls(3),
        }
    )
    flat = table.drop_columns(["fix", "pair"])
    for part in (
        table,
        flat,
        table.slice(1),
        flat.slice(1),
        table.slice(0, 0),
        pa.concat_tables([flat] * 3),
    ):
        assert pa.table(through_a_log(part)).to_pylist() == part.to_pylist()
    assert through_a_log(table).schema.field("at").type == table["at"].type
    assert through_a_log(table).to_pandas()["fix"][0] == {"ids": [2**63 - 1, None]}


def test_a_blob_may_be_larger_than_a_row():
    values = [b"a", None, bytes(20 << 20), b""]
    with pytest.raises(siltlog.Error, match="row"):
        through_a_log(pa.table({"image": values}))
    field = pa.field("image", pa.binary(), metadata={"silt.blob": "compressed"})
    back = pa.table(through_a_log(pa.table([values], schema=pa.schema([field]))))
    assert back["image"].to_pylist() == values and back.schema[0].equals(field, check_metadata=True)


def test_data_frames_and_queries_can_be_written():
    columns = {"at": [NOON], "n": [1], "text": ["a"]}
    query = duckdb.sql("select timestamp '2026-05-01 12:00' as \"at\", 1 as n, 'a' as text")
    for table in (pandas.DataFrame(columns), polars.DataFrame(columns), query):
        assert pa.table(through_a_log(table)).to_pydict() == columns


def test_a_file_appears_whole_or_not_at_all(tmp_path, silt):
    path, table = tmp_path / "a.silt", pa.table({"n": [1, 2]})
    assert siltlog.write(table, path, "counts") == 2
    with pytest.raises(FileExistsError, match="overwrite=True"):
        siltlog.write(table, path)

    def failing():
        yield from table.to_batches()
        raise RuntimeError("the source broke")

    with pytest.raises(siltlog.Error, match="the source broke"):
        siltlog.write(
            pa.RecordBatchReader.from_batches(table.schema, failing()), path, overwrite=True
        )
    with pytest.raises(siltlog.Error, match="key"):
        siltlog.write(table, path, overwrite=True, key="missing")
    with pytest.raises(TypeError, match="Arrow table"):
        siltlog.write([1, 2], path)
    assert list(tmp_path.iterdir()) == [path] and silt("cat", path) == "n\n1\n2\n"

    siltlog.write(siltlog.open(path).scan(where="n > 1"), path, overwrite=True)
    assert silt("cat", path, "--stream", "counts") == "n\n2\n"
