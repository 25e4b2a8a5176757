import pyarrow as pa
import pytest
from pyspark.errors import AnalysisException

import siltlog


def stored(folder):
    table = pa.table(siltlog.read(folder))
    return sorted(zip(table["id"].to_pylist(), table["payload"].to_pylist(), strict=True))


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "frames").mkdir()
    table = pa.table({"id": pa.array([1, 2], pa.uint32()), "payload": [b"\0\xff", b""]})
    siltlog.write(table, tmp_path / "frames/a.silt", "can")
    return tmp_path / "frames"


def test_a_view_is_described_loaded_and_rewritten(spark, frames, tmp_path):
    def open_view():
        spark.sql(f"CREATE OR REPLACE TEMPORARY VIEW frames USING silt OPTIONS (path '{frames}')")

    open_view()
    described = [row[:2] for row in spark.sql("DESCRIBE frames").collect()]
    assert described == [("id", "bigint"), ("payload", "binary")]

    text = tmp_path / "new.csv"
    text.write_text("3,C0FFEE,\n4,,AP+A\n")
    spark.sql(
        f"CREATE TEMPORARY VIEW text (id INT, hex STRING, base64 STRING) "
        f"USING csv OPTIONS (path '{text}')"
    )
    spark.sql(
        "INSERT INTO frames SELECT id, coalesce(unhex(hex), unbase64(base64)) FROM text "
        "UNION ALL VALUES (5, X'80')"
    )
    new = [(3, b"\xc0\xff\xee"), (4, b"\0\xff\x80"), (5, b"\x80")]
    assert stored(frames) == [(1, b"\0\xff"), (2, b""), *new]

    rewrite = (
        "INSERT OVERWRITE frames SELECT if(id = 5, 6, id), if(id = 1, X'01', payload) "
        "FROM frames WHERE payload != X''"
    )
    with pytest.raises(Exception, match="has changed since it was loaded"):
        spark.sql(rewrite)
    open_view()
    spark.sql(rewrite)
    assert stored(frames) == [(1, b"\1"), *new[:2], (6, b"\x80")]
    assert siltlog.open(frames).streams["can"].schema.field("id").type == pa.uint32()

    open_view()
    assert spark.sql("SELECT id FROM frames WHERE payload = X'C0FFEE'").collect() == [(3,)]


def test_an_external_table_needs_its_path_in_each_statement(spark, frames):
    spark.sql(f"CREATE TABLE external USING silt LOCATION '{frames}'")
    assert [row[1] for row in spark.sql("DESCRIBE external").collect()] == ["bigint", "binary"]
    with pytest.raises(AnalysisException, match="Spark does not pass on the options"):
        spark.sql("SELECT * FROM external").collect()

    table = f"external WITH (path = '{frames}')"
    spark.sql(f"CREATE VIEW current AS SELECT * FROM {table}")
    assert len(spark.sql("SELECT * FROM current").collect()) == 2
    spark.sql(f"INSERT INTO {table} VALUES (3, X'FE')")
    assert sorted(spark.sql("SELECT * FROM current").collect()) == stored(frames)
    spark.sql(f"INSERT OVERWRITE {table} SELECT * FROM current WHERE id != 2")
    assert stored(frames) == [(1, b"\0\xff"), (3, b"\xfe")]

    for statement in ("UPDATE external SET id = 1", "DELETE FROM external WHERE id = 1"):
        with pytest.raises(Exception, match="does not support"):
            spark.sql(statement)
    spark.sql("DROP TABLE external")
    assert len(stored(frames)) == 2


def test_a_table_is_created_from_a_query_only_outside_sql(spark, tmp_path):
    query = "SELECT 1 id, X'00FF' payload"
    with pytest.raises(AnalysisException, match="Spark does not pass on the options"):
        spark.sql(f"CREATE TABLE made USING silt OPTIONS (path '{tmp_path}') AS {query}")
    assert not spark.catalog.tableExists("made")

    spark.sql(query).write.saveAsTable("made", format="silt", path=str(tmp_path))
    assert spark.table("made").columns == ["id", "payload"]
    assert stored(tmp_path) == [(1, b"\0\xff")]
