"""The data source `silt` for Spark.

>>> siltlog.spark.register(spark)
>>> imu = spark.read.format("silt").option("stream", "imu").load("fleet/")
>>> imu.write.format("silt").mode("append").save("s3://logs/imu")
"""

from pyspark.sql import SparkSession

from ._source import SiltDataSource

__all__ = ["SiltDataSource", "register"]


def register(spark: SparkSession) -> None:
    """Adds the format `silt` to a session. Its executors need this package too."""
    spark.dataSource.register(SiltDataSource)
