"""Spark's filters as a log's. One that would not mean just the same is left out."""

from __future__ import annotations

import datetime
import math
import sys
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
from pyarrow import types
from pyspark.sql import datasource as spark

from ._types import has_nanoseconds, readable

_OPERATORS: dict[type[spark.Filter], str] = {
    spark.EqualTo: "==",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
}
_EPOCH = datetime.datetime.fromisoformat("1970-01-01T00:00+00:00")
_SURROGATES = range(0xD800, 0xE000)


class _Untranslatable(Exception):
    pass


def translate(filter: spark.Filter, stored: pa.Schema, shown: pa.Schema) -> str | None:
    """`stored` has all fields of the stream, and `shown` the types that Spark sees."""
    try:
        return _condition(filter, stored, shown)
    except _Untranslatable:
        return None


def _condition(filter: Any, stored: pa.Schema, shown: pa.Schema) -> str:
    if isinstance(filter, spark.Not):
        return f"not ({_condition(filter.child, stored, shown)})"
    leaf = _leaf(stored, filter.attribute)
    # A schema of the user's own may have converted it.
    if _leaf(shown, filter.attribute) not in (readable(leaf), readable(leaf, True)):
        raise _Untranslatable
    name = _quote(".".join(filter.attribute), "`")
    match filter:
        case spark.IsNull() | spark.EqualNullSafe(value=None):
            return f"{name} is null"
        case spark.IsNotNull():
            return f"{name} is not null"
        case spark.EqualNullSafe(value=value):
            return f"{name} is not null and {_compare(name, leaf, '==', value)}"
        case spark.In(value=values) if values:
            return " or ".join(_compare(name, leaf, "==", value) for value in values)
        case spark.StringStartsWith(value=prefix) if prefix and types.is_string(leaf):
            least, beyond = (_literal(leaf, text) for text in (prefix, _successor(prefix)))
            return f"{name} >= {least} and {name} < {beyond}"
        case _ if type(filter) in _OPERATORS:
            return _compare(name, leaf, _OPERATORS[type(filter)], filter.value)
    raise _Untranslatable


def _leaf(schema: pa.Schema, path: Sequence[str]) -> pa.DataType:
    own = pa.struct(schema)
    for depth, name in enumerate(path):
        if not types.is_struct(own) or own.get_field_index(name) < 0:
            raise _Untranslatable
        # A filter would take a field that is named `a.b` for the `b` in `a`.
        if depth + 1 < len(path) and any(field.name.startswith(f"{name}.") for field in own):
            raise _Untranslatable
        own = own.field(name).type
    if types.is_nested(own):
        raise _Untranslatable
    return own


def _compare(name: str, leaf: pa.DataType, operator: str, value: object) -> str:
    if isinstance(value, datetime.datetime) and has_nanoseconds(leaf):
        return _compare_truncated(name, operator, value)
    if types.is_floating(leaf) and operator in (">", ">="):
        # To Spark, NaN is greater than all numbers.
        return f"not {name} {'<=' if operator == '>' else '<'} {_literal(leaf, value)}"
    return f"{name} {operator} {_literal(leaf, value)}"


def _compare_truncated(name: str, operator: str, value: datetime.datetime) -> str:
    """A microsecond stands for all nanoseconds that are truncated to it, which is towards 1970."""
    since_epoch = value.replace(tzinfo=value.tzinfo or _EPOCH.tzinfo) - _EPOCH
    ticks = since_epoch // datetime.timedelta(microseconds=1) * 1000
    least, most = ticks - 999 * (ticks <= 0), ticks + 999 * (ticks >= 0)
    if operator == "==":
        return f"({name} >= {least} and {name} <= {most})"
    return f"{name} {operator} {least if operator in ('<', '>=') else most}"


def _literal(leaf: pa.DataType, value: object) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() if not types.is_time(leaf):
            return str(value)
        # A half float's literal would be rounded.
        case float() if not math.isnan(value) and not types.is_float16(leaf):
            return repr(value)
        case Decimal():
            return f"{value:f}"
        case str() if types.is_string(leaf):
            return _quote(value, "'")
        case bytes() | bytearray():
            return f"0x{value.hex()}"
        case datetime.date():
            return _quote(value.isoformat(), "'")
    raise _Untranslatable


def _successor(prefix: str) -> str:
    """The least text that is greater than all that start so."""
    following = ord(prefix[-1]) + 1
    if following > sys.maxunicode or following in _SURROGATES:
        raise _Untranslatable
    return prefix[:-1] + chr(following)


def _quote(text: str, mark: str) -> str:
    return mark + text.replace(mark, mark * 2) + mark
