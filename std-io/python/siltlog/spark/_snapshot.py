"""Spark lists a view's files only once, so rewriting it later would drop the rows added since.

A writer learns nothing of the query but its columns, so their metadata says what was loaded.
"""

from pyspark.sql.types import StructType

from .. import ArgumentError

_FOLDER, _BYTE_LEN = "silt.loaded_from", "silt.loaded_bytes"


def record(columns: StructType, folder: str, byte_len: int) -> None:
    for column in columns:
        column.metadata |= {_FOLDER: folder, _BYTE_LEN: byte_len}


def check_unchanged(columns: StructType, folder: str, byte_len: int) -> None:
    loaded = (column.metadata for column in columns)
    if any(own.get(_FOLDER) == folder and own.get(_BYTE_LEN) != byte_len for own in loaded):
        raise ArgumentError(
            f"{folder} has changed since it was loaded, and overwriting it could lose the newer "
            "rows: load it, or create its view, again"
        )
