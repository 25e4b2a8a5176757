import sys
from pathlib import Path

import pyarrow as pa
import pyspark
import pytest
from pyspark.sql import SparkSession
from pyspark.sql.datasource import CaseInsensitiveDict

import siltlog.spark

# Short jobs end before the optimising compiler would pay.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
PUSHDOWN = "spark.sql.python.filterPushdown.enabled"


@pytest.fixture(scope="session")
def spark(tmp_path_factory, importable, s3):
    """Two executor processes. They inherit the variables that those fixtures set."""
    # Workers keep their files in Spark's home. Without its `python` folder they import the
    # installed PySpark, and not a zip file that each would have to compile.
    home = tmp_path_factory.mktemp("spark")
    for part in ("bin", "jars"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    variables = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_DIRS": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": JAVA_OPTIONS,
        "spark.executor.extraJavaOptions": JAVA_OPTIONS,
        "spark.log.level": "OFF",
        "spark.master.rest.enabled": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.session.timeZone": "Asia/Kathmandu",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.task.maxFailures": "2",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        builder = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
        with builder.getOrCreate() as session:
            siltlog.spark.register(session)
            yield session


@pytest.fixture
def pushdown(spark):
    spark.conf.set(PUSHDOWN, True)
    yield
    spark.conf.unset(PUSHDOWN)


@pytest.fixture
def load(spark):
    return lambda path, **options: spark.read.format("silt").load(str(path), **options)


@pytest.fixture
def source():
    """The data source as Spark makes it, for tests that need no job."""

    def make(path, **options):
        texts = {name: str(value) for name, value in {"path": path, **options}.items()}
        return siltlog.spark.SiltDataSource(CaseInsensitiveDict(texts))

    return make


@pytest.fixture
def read_without_spark(source):
    def read(path, filters=None, schema=None, **options):
        own = source(path, push_filters=filters is not None, **options)
        reader = own.reader(schema or own.schema())
        if filters is not None:
            reader.pushFilters(filters)
        batches = [batch for part in reader.partitions() for batch in reader.read(part)]
        return pa.Table.from_batches(batches).to_pydict() if batches else {}

    return read
