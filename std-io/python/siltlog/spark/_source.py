"""What Spark asks first."""

from pyspark.sql.datasource import DataSource
from pyspark.sql.types import StructType

from ._reader import FilteringReader, Reader, infer_schema
from ._settings import Settings
from ._writer import Writer


class SiltDataSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "silt"

    def schema(self) -> StructType:
        return infer_schema(Settings.parse(self.options))

    def reader(self, schema: StructType) -> Reader:
        settings = Settings.parse(self.options)
        return (FilteringReader if settings.push_filters else Reader)(settings, schema)

    def writer(self, schema: StructType, overwrite: bool) -> Writer:
        return Writer(Settings.parse(self.options), schema, overwrite)
