"""Between the Arrow types of a log and the fewer that Spark has."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
from pyarrow import compute, types
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField

from .. import ArgumentError

# The key of a Spark column's metadata that holds the field it was read from, as Arrow IPC.
_STORED_FIELD = "silt.arrow_field"
_MAX_DECIMAL_DIGITS = 38
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def has_nanoseconds(leaf: pa.DataType) -> bool:
    return getattr(leaf, "unit", None) == "ns"


def _rebuilt(
    own: pa.DataType, child: Callable[[pa.Field], pa.Field], *, keep_length: bool
) -> pa.DataType:
    """A nested type with other children. A map becomes a list of its entries."""
    if types.is_struct(own):
        return pa.struct(map(child, own))
    is_fixed = keep_length and types.is_fixed_size_list(own)
    return pa.list_(child(own.field(0)), own.list_size if is_fixed else -1)


def with_nulls(own: pa.DataType) -> pa.DataType:
    """The same layout, with nulls allowed at every level."""

    def child(field: pa.Field) -> pa.Field:
        return field.with_type(with_nulls(field.type)).with_nullable(True)

    return _rebuilt(own, child, keep_length=True) if types.is_nested(own) else own


def readable(stored: pa.DataType, truncate_nanoseconds: bool = False) -> pa.DataType:
    """A type of Spark's that holds all values of a log's."""

    def child(field: pa.Field) -> pa.Field:
        return field.with_type(readable(field.type, truncate_nanoseconds))

    if types.is_nested(stored):
        return _rebuilt(stored, child, keep_length=False)
    if types.is_timestamp(stored) and (truncate_nanoseconds or not has_nanoseconds(stored)):
        return pa.timestamp("us", stored.tz and "UTC")
    if has_nanoseconds(stored):
        return pa.int64()
    if types.is_duration(stored):
        return pa.duration("us")
    if types.is_time(stored):
        return pa.time64("ns")
    if types.is_decimal(stored):
        digits = stored.precision - min(stored.scale, 0)
        fits = digits <= _MAX_DECIMAL_DIGITS
        return pa.decimal128(digits, max(stored.scale, 0)) if fits else pa.string()
    return pa.binary() if types.is_fixed_size_binary(stored) else _WIDER.get(stored, stored)


def encode_schema(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def decode_schema(encoded: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded)))


def to_spark_field(stored: pa.Field, truncate_nanoseconds: bool) -> StructField:
    metadata = {key.decode(): value.decode() for key, value in (stored.metadata or {}).items()}
    metadata[_STORED_FIELD] = encode_schema(pa.schema([stored]))
    spark_type = from_arrow_type(readable(stored.type, truncate_nanoseconds))
    return StructField(stored.name, spark_type, stored.nullable, metadata)


def stored_field(column: StructField) -> pa.Field | None:
    """The field that a column was read from, if Spark has passed it on unchanged."""
    if (encoded := column.metadata.get(_STORED_FIELD)) is None:
        return None
    return decode_schema(encoded).field(0)


def convert(
    batch: pa.RecordBatch, schema: pa.Schema, truncates: Callable[[str], bool] = lambda _: False
) -> pa.RecordBatch:
    """Gives the columns other types. A value that does not fit is an error."""

    def column(field: pa.Field) -> pa.Array:
        options = compute.CastOptions(
            with_nulls(field.type), allow_time_truncate=truncates(field.name)
        )
        try:
            array = batch.column(field.name).cast(options=options)
            _check_nulls(array, field)
        except (pa.ArrowException, ValueError) as error:
            raise ArgumentError(f"{field.name!r} does not fit {field.type}: {error}") from None
        return array

    converted = pa.record_batch(list(map(column, schema)), schema.names)
    return pa.record_batch(_Relabelled(converted, schema))


def _check_nulls(array: pa.Array, field: pa.Field) -> None:
    """Arrow's own check would also refuse the nulls that lie within a null struct or array."""
    if array.null_count and not field.nullable:
        raise ValueError(f"{field.name!r} cannot be null")
    if types.is_nested(field.type):
        inner = array.drop_null().flatten()
        for index, child in enumerate(inner if types.is_struct(field.type) else [inner]):
            _check_nulls(child, field.type.field(index))


@dataclass
class _Relabelled:
    """A batch under a schema of the same layout, which may have maps or forbid nulls."""

    batch: pa.RecordBatch
    schema: pa.Schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema.__arrow_c_schema__(), self.batch.__arrow_c_array__()[1]
