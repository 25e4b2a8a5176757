"""Rows: chosen and still to be read, or in memory."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from ._errors import ArgumentError

# pyarrow is imported where it is used, so that `silt` and Polars need not wait for it.
if TYPE_CHECKING:
    import pandas
    import pyarrow

Time = int | float | str | datetime.date
Key = Time | bytes


class Options(TypedDict, total=False):
    """What every way of reading takes, beside `columns` and `where`."""

    start: Time | None
    """Only rows from this time on: ticks of the time field, or a date, by default in UTC."""
    end: Time | None
    """Only rows before this time."""
    rows: range | slice | None
    """Only these of the stream's rows, before any filter. A slice may count from the end."""
    utc: bool
    """Add the column `_utc`: each row's date, where its clock has an anchor."""
    scaled: bool
    """Multiply each field by its scale."""
    cast: Mapping[str, str] | None
    """Convert fields, as in `{"id": "i64"}`."""
    rename: Mapping[str | tuple[str, int], str] | None
    """Rename fields: in every version of the schema, or as `(name, version)` in one."""
    skip_damaged: bool
    """Read the intact rows of a damaged log, instead of raising `DamageError`."""
    threads: int | None
    """By default, one for each core."""
    batch_rows: int | None
    """A batch takes whole blocks until it has so many rows."""


OPTIONS = Options.__optional_keys__


def spell(value: Key) -> str:
    """A value as a filter has it."""
    if isinstance(value, bytes):
        return "0x" + value.hex()
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


class Choice:
    """The options of a scan, as the extension takes them."""

    def __init__(
        self,
        columns: Sequence[str] | None,
        where: str | None,
        options: Options,
        count: int,
        key: tuple[str | None, str] | None = None,
    ) -> None:
        for name in options.keys() - OPTIONS:
            raise TypeError(f"{name!r} is not among the options {sorted(OPTIONS)}")
        start, end, rows = options.get("start"), options.get("end"), options.get("rows")
        if isinstance(rows, slice):
            rows = range(count)[rows]
        if rows is not None and (rows.step != 1 or rows.start < 0):
            raise ArgumentError("rows must be consecutive; only a slice can count from the end")

        self.columns = [columns] if isinstance(columns, str) else columns and list(columns)
        self.filter, self.key = where, key
        self.start = None if start is None else spell(start)
        self.end = None if end is None else spell(end)
        self.rows = None if rows is None else (rows.start, max(rows.start, rows.stop))
        self.utc, self.scaled = options.get("utc", False), options.get("scaled", False)
        self.casts = list((options.get("cast") or {}).items())
        self.renames = [
            (old, None, new) if isinstance(old, str) else (*old, new)
            for old, new in (options.get("rename") or {}).items()
        ]
        self.skip_damaged = options.get("skip_damaged", False)
        self.threads, self.batch_rows = options.get("threads"), options.get("batch_rows")


@dataclass(frozen=True)
class Stats:
    """What a read has cost, and what it has had to leave out."""

    bytes_read: int
    """From files or a store, by this and any other read of the same open log meanwhile."""
    blocks_read: int
    blocks_skipped: int
    rows_skipped: int
    """Those that an index ruled out, with no look at their blocks."""
    damage: list[str]
    """With `skip_damaged`: the rows that reading found lost. `Log.health` has the others."""


class Rows:
    """What pyarrow, Polars and DuckDB take as a table, as often as they like."""

    @property
    def schema(self) -> pyarrow.Schema:
        """The columns. Units and scales are in their metadata."""
        import pyarrow

        return pyarrow.schema(self)

    def to_pandas(self) -> pandas.DataFrame:
        """A data frame. Integers with nulls stay integers, as floats would round large ones."""
        import pandas
        import pyarrow

        table = pyarrow.table(self)
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pyarrow.types.is_integer(column.type) and column.null_count:
                values, missing = column.fill_null(0).to_numpy(), column.is_null().to_numpy()
                frame[name] = pandas.arrays.IntegerArray(values, missing, copy=True)
            elif pyarrow.types.is_nested(column.type) and has_inner_nulls(column.combine_chunks()):
                frame[name] = pandas.Series(column.to_pylist(), dtype=object)
        return frame


def has_inner_nulls(array: Any) -> bool:
    """Whether pandas would make floats of some integers within a struct or list."""
    import pyarrow

    if not pyarrow.types.is_nested(array.type):
        return bool(pyarrow.types.is_integer(array.type) and array.null_count)
    parts = array.flatten()
    return any(map(has_inner_nulls, parts if isinstance(parts, list) else [parts]))


class Table(Rows):
    """Rows in memory. Those who take them share that memory."""

    def __init__(self, batches: _native.Batches) -> None:
        self._table, self._stats = batches.collect(), batches.stats()

    @property
    def stats(self) -> Stats:
        return Stats(**self._stats)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<siltlog.Table of {len(self)} rows: {', '.join(self.schema.names)}>"

    def __arrow_c_schema__(self) -> object:
        return self._table.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.stream()


class Scan(Rows):
    """Rows that are read anew, a batch at a time, whenever someone takes them."""

    def __init__(self, scan: _native.Scan) -> None:
        self._scan = scan
        # Starting at once raises what is wrong with the log or the options here.
        self._pass, self._is_fresh = scan.batches(), True

    def _start(self) -> _native.Batches:
        fresh, self._is_fresh = self._is_fresh, False
        self._pass = batches = self._pass if fresh else self._scan.batches()
        return batches

    @property
    def stats(self) -> Stats:
        """Those of the latest read, so far."""
        return Stats(**self._pass.stats())

    def read(self) -> Table:
        """All rows, in memory."""
        return Table(self._start())

    def to_pandas(self) -> pandas.DataFrame:
        return self.read().to_pandas()

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        import pyarrow

        return map(pyarrow.record_batch, iter(self._start().next, None))

    def __repr__(self) -> str:
        return f"<siltlog.Scan of {', '.join(self.schema.names)}>"

    def __arrow_c_schema__(self) -> object:
        return self._pass.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._start().stream()
