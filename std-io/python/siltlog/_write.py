"""Writing tables."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO, Protocol

from . import _native


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


@dataclass
class Target:
    """Where and how to write, as the extension takes it."""

    path: str
    overwrite: bool
    stream: str | None
    device: str | None
    generation: int | None
    key: str | None
    metadata: list[tuple[str, str]]


def write(
    table: ArrowStream,
    path: str | os.PathLike[str] | BinaryIO,
    stream: str | None = None,
    *,
    overwrite: bool = False,
    device: str | None = None,
    generation: int | None = None,
    key: str | None = None,
    metadata: Mapping[str, str] | None = None,
) -> int:
    """Writes a table of pyarrow, Polars, pandas or DuckDB as a log, and returns its rows.

    The file, or `s3://` object, appears whole or not at all. The stream is named `data` unless
    it is given a name or was read from a log, so that a folder of such files is one table. `key`
    is the field to look rows up by. The generation is random, so that no two files hold copies.
    """
    if not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(f"expected an Arrow table or a data frame, and got {type(table)}")

    def write_to(file: str) -> int:
        pairs = list((metadata or {}).items())
        target = Target(file, overwrite, stream, device, generation, key, pairs)
        return _native.write(table.__arrow_c_stream__(), target)

    if isinstance(path, str | os.PathLike):
        return write_to(os.fspath(path))
    with tempfile.TemporaryDirectory() as folder:
        file = os.path.join(folder, "log")
        rows = write_to(file)
        with open(file, "rb") as log:
            shutil.copyfileobj(log, path)
        return rows
