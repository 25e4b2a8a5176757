"""Reading: the driver cuts a stream into splits, and each task scans one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
from pyspark.sql.datasource import DataSourceReader, Filter, InputPartition
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from .. import Error, Log, open
from . import _snapshot
from ._filters import translate
from ._settings import Settings
from ._types import convert, to_spark_field

_LEAST_SPLIT_SIZE, _MOST_SPLIT_SIZE = 4 << 20, 128 << 20
# A data source is not told how many cores there are.
_WANTED_SPLITS = 64


def _open(settings: Settings) -> Log:
    return open(settings.paths, skip_bad_files=settings.skip_bad_files)


def infer_schema(settings: Settings) -> StructType:
    log, options = _open(settings), settings.scan_options
    options["utc"] = settings.utc
    fields = log.scan(settings.stream, settings.columns, settings.where, **options).schema
    columns = StructType(
        [to_spark_field(field, settings.truncates_nanoseconds(field.name)) for field in fields]
    )
    # A catalog keeps the schema for good, but has the files listed for each query.
    if len(settings.paths) == 1 and not settings.is_in_catalog:
        _snapshot.record(columns, settings.paths[0], log.byte_len)
    return columns


class Reader(DataSourceReader):
    def __init__(self, settings: Settings, schema: StructType) -> None:
        self._settings = settings
        self._schema = to_arrow_schema(schema, timezone="UTC")

    def partitions(self) -> list[InputPartition]:
        settings, log = self._settings, _open(self._settings)
        # What is wrong with the columns or the filter fails here, and not in every task.
        self._stored_schema(log, self._schema.names, settings.where)
        size = settings.split_size or min(
            max(log.byte_len // _WANTED_SPLITS, _LEAST_SPLIT_SIZE), _MOST_SPLIT_SIZE
        )
        where = " and ".join(f"({own})" for own in self._conditions(log)) or None
        splits = log.splits(settings.stream, size, settings.skip_damaged)
        return [InputPartition((split, where)) for split in splits]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        # Spark makes up a partition if there is none.
        if partition is None or partition.value is None:
            return
        split, where = partition.value
        for batch in split.scan(self._schema.names, where, **self._settings.scan_options):
            yield convert(batch, self._schema, self._settings.truncates_nanoseconds)

    def _conditions(self, log: Log) -> Iterator[str]:
        if self._settings.where is not None:
            yield self._settings.where

    def _stored_schema(self, log: Log, columns: list[str] | None, where: str | None) -> pa.Schema:
        return log.scan(self._settings.stream, columns, where, **self._settings.scan_options).schema


class FilteringReader(Reader):
    """Prunes by the query's filters too.

    It is not the default, because Spark keeps one reader for each `load`: the last query's filters
    also apply to a later one that has none, and to the other side of a self-join or union.
    """

    _filters: tuple[Filter, ...] = ()

    def pushFilters(self, filters: list[Filter]) -> list[Filter]:
        self._filters = tuple(filters)
        # Spark checks them all again, since it is not yet known which the log can take.
        return filters

    def _conditions(self, log: Log) -> Iterator[str]:
        yield from super()._conditions(log)
        try:
            every = self._stored_schema(log, None, None)
        except Error:
            # Versions conflict in a column that is not read.
            return
        chosen = self._stored_schema(log, self._schema.names, None)
        stored = pa.schema({field.name: field for field in [*every, *chosen]}.values())
        for filter in self._filters:
            if condition := translate(filter, stored, self._schema):
                # The log refuses some, such as those on blobs.
                with suppress(Error):
                    self._stored_schema(log, self._schema.names, condition)
                    yield condition
