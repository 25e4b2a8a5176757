"""The fields that a DataFrame's columns are written as."""

from __future__ import annotations

import pyarrow as pa
from pyarrow import types
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructField, StructType

from .. import ArgumentError
from ._types import readable, stored_field, with_nulls

_TIME_ATTRIBUTES = (b"silt.time_unit", b"silt.clock")


def stored_schema(columns: StructType, appended_to: pa.Schema | None) -> pa.Schema:
    """Keeps the types and attributes of the logs that are appended to, or else that were read."""
    if len(set(columns.names)) < len(columns):
        raise ArgumentError(f"the columns {columns.names} do not all have their own names")
    existing = {field.name: field for field in appended_to or []}
    fields = [
        _field(column, given, existing.get(column.name))
        for column, given in zip(columns, to_arrow_schema(columns, timezone="UTC"), strict=True)
    ]
    return pa.schema(_with_one_time(fields))


def _field(column: StructField, given: pa.Field, existing: pa.Field | None) -> pa.Field:
    if existing is None:
        read_from = stored_field(column)
        chosen = read_from if read_from and _is_read_as(read_from.type, given.type) else given
    elif _is_read_as(existing.type, given.type) or (
        types.is_integer(existing.type) and _is_whole(given.type)
    ):
        chosen = existing
    else:
        raise ArgumentError(
            f"{column.name!r} is {column.dataType.simpleString()}, and {existing.type} in the logs "
            "that it is appended to: cast it to the type that they are read as"
        )
    return pa.field(column.name, chosen.type, column.nullable, chosen.metadata)


def _is_read_as(stored: pa.DataType, given: pa.DataType) -> bool:
    # Nulls where the log has none are found in the values, as Spark often only allows for them.
    readings = (readable(with_nulls(stored), truncate) for truncate in (False, True))
    return with_nulls(given) in readings


def _is_whole(number: pa.DataType) -> bool:
    return bool(types.is_integer(number) or (types.is_decimal(number) and number.scale == 0))


def _with_one_time(fields: list[pa.Field]) -> list[pa.Field]:
    """A join can bring the time fields of two streams together. The first stays the time."""
    times = [field.name for field in fields if _TIME_ATTRIBUTES[0] in (field.metadata or {})]

    def plain(field: pa.Field) -> pa.Field:
        pairs = field.metadata.items()
        return field.with_metadata({key: own for key, own in pairs if key not in _TIME_ATTRIBUTES})

    return [plain(field) if field.name in times[1:] else field for field in fields]
