"""Opening logs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from . import _native
from ._errors import ArgumentError, LogWarning
from ._scan import Choice, Key, Options, Scan, Table, spell

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Unpack

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class Header:
    """Whose log it is."""

    device: str
    generation: int
    metadata: dict[str, str]


@dataclass(frozen=True)
class Health:
    """What opening has found. It is complete only with `verify=True`."""

    damaged: bool
    """Something that was once whole is gone. A torn end is no damage."""
    finished: bool
    lost_rows: int
    """Those that the device had no room for."""
    notes: list[str]
    bad_files: list[str]
    """Why each file was left out by `skip_bad_files`."""


@dataclass(frozen=True)
class Stream:
    """All that has one name, in any of the files."""

    _log: Log = field(repr=False)
    name: str
    lost_rows: int
    key: str | None
    """The field that `Log.get` looks in."""

    @property
    def rows(self) -> int:
        """How many there are. One that several files hold counts once."""
        return self._log._log.count(self.name)[0]

    @property
    def schema(self) -> pyarrow.Schema:
        return self._log.scan(self.name, skip_damaged=True).schema


@dataclass(frozen=True)
class Split:
    """A part of a stream that can be pickled, and read on any machine that reaches its files."""

    _bytes: bytes = field(repr=False)

    def scan(
        self,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        **options: Unpack[Options],
    ) -> Scan:
        """As `Log.scan`, but without `rows`."""
        if options.get("rows") is not None:
            raise ArgumentError("a split cannot count the stream's rows")
        return Scan(_native.Scan.of_split(self._bytes, Choice(columns, where, options, 0)))


class Log:
    """One or more open logs. Streams of one name are one table, in which copies come once."""

    def __init__(self, log: _native.Log) -> None:
        self._log = log

    def __repr__(self) -> str:
        return f"<siltlog.Log of {self.byte_len} bytes: {', '.join(self.streams)}>"

    @property
    def byte_len(self) -> int:
        return self._log.byte_len()

    @property
    def streams(self) -> dict[str, Stream]:
        return {stream["name"]: Stream(self, **stream) for stream in self._log.streams()}

    @cached_property
    def headers(self) -> list[Header]:
        """One for each log, and more where its metadata changed."""
        return [
            Header(header["device"], header["generation"], dict(header["metadata"]))
            for header in self._log.headers()
        ]

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that all headers share."""
        pairs = [header.metadata.items() for header in self.headers] or [{}.items()]
        return dict(pair for pair in pairs[0] if all(pair in other for other in pairs))

    @cached_property
    def health(self) -> Health:
        return Health(**self._log.health())

    def scan(
        self,
        stream: str | None = None,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        **options: Unpack[Options],
    ) -> Scan:
        """Chooses rows without reading them: for batches, or for more than fits in memory.

        `stream` may be left out if there is only one. `columns` may have `_utc`, `_file`,
        `_device`, `_generation`, `_boot`, `_row` and `_meta.KEY`. `where` is a filter such as
        `"t >= 1000 and id in (1, 2)"`.
        """
        return self._scan(stream, columns, where, options)

    def read(
        self,
        stream: str | None = None,
        columns: Sequence[str] | None = None,
        where: str | None = None,
        **options: Unpack[Options],
    ) -> Table:
        """Reads into memory what `scan` chooses."""
        return self._scan(stream, columns, where, options).read()

    def get(
        self,
        key: Key,
        stream: str | None = None,
        columns: Sequence[str] | None = None,
        *,
        field: str | None = None,
        **options: Unpack[Options],
    ) -> Table:
        """The rows that have a key in `field`: by default the index's, or else the time."""
        return self._scan(stream, columns, None, options, (field, spell(key))).read()

    def splits(
        self, stream: str | None = None, size: int = 128 << 20, skip_damaged: bool = False
    ) -> list[Split]:
        """Cuts a stream into parts of about so many bytes. Together they have each row once."""
        return [Split(part) for part in self._log.splits(self._name(stream), size, skip_damaged)]

    def _name(self, stream: str | None) -> str:
        names = [own["name"] for own in self._log.streams()] if stream is None else [stream]
        if len(names) != 1:
            raise ArgumentError(f"name a stream, as the log has {names or 'none'}")
        return names[0]

    def _scan(
        self,
        stream: str | None,
        columns: Sequence[str] | None,
        where: str | None,
        options: Options,
        key: tuple[str | None, str] | None = None,
    ) -> Scan:
        name = self._name(stream)
        count, clashes = self._log.count(name)
        if clashes:
            more = f", and {len(clashes) - 1} more clashes" if len(clashes) > 1 else ""
            warnings.warn(clashes[0] + more, LogWarning, stacklevel=3)
        choice = Choice(columns, where, options, count, key)
        return Scan(_native.Scan.of_log(self._log, name, choice))


def open(
    source: Source | Sequence[Source], *, verify: bool = False, skip_bad_files: bool = False
) -> Log:
    """Opens a file, a folder, a glob, any of those after `s3://`, or a list of them.

    Bytes and binary file objects will do too; a file object is read to its end at once. `verify`
    checks every byte now, instead of each when it is read. `skip_bad_files` leaves out a file that
    cannot be opened, and lists it in `Log.health`.
    """
    sources = source if isinstance(source, (list, tuple)) else [source]
    paths = [os.fspath(own) for own in sources if isinstance(own, (str, os.PathLike))]
    if not sources:
        raise ArgumentError("there is nothing to open")
    if len(paths) == len(sources):
        return Log(_native.Log.open(paths, verify, skip_bad_files))

    def one(source: object) -> _native.Log:
        if isinstance(source, str | os.PathLike):
            return _native.Log.open([os.fspath(source)], verify, skip_bad_files)
        content = source.read() if hasattr(source, "read") else source
        if not isinstance(content, bytes | bytearray | memoryview):
            raise TypeError(f"expected a path, bytes or a binary file, and got {type(source)}")
        return _native.Log.from_bytes(bytes(content), verify)

    logs = [one(own) for own in sources]
    return Log(logs[0] if len(logs) == 1 else _native.Log.concat(logs))


def read(
    source: Source | Sequence[Source],
    stream: str | None = None,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    **options: Unpack[Options],
) -> Table:
    """Reads a stream of some logs into memory. See `open`, `Log.scan` and `Options`."""
    return open(source)._scan(stream, columns, where, options).read()
