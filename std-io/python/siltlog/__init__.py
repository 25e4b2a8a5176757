"""Read and write siltlog device logs as Arrow tables.

>>> imu = siltlog.read("fleet/", "imu", columns=["t", "accel"], where="t >= 1000")
>>> imu.to_pandas()  # or pyarrow.table(imu), polars.DataFrame(imu), duckdb.sql("from imu")
"""

import importlib
from types import ModuleType

from ._errors import ArgumentError, DamageError, Error, LogWarning
from ._log import Header, Health, Log, Split, Stream, open, read
from ._native import __version__ as __version__
from ._scan import Options, Scan, Stats, Table
from ._write import write

__all__ = [
    "ArgumentError",
    "DamageError",
    "Error",
    "Header",
    "Health",
    "Log",
    "LogWarning",
    "Options",
    "Scan",
    "Split",
    "Stats",
    "Stream",
    "Table",
    "open",
    "read",
    "write",
]


def __getattr__(name: str) -> ModuleType:
    # It needs PySpark, which most users do not have.
    if name == "spark":
        return importlib.import_module(".spark", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
