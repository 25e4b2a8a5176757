"""Writing: tasks stage files where no reader looks, and the driver then gives them logs' names."""

from __future__ import annotations

import glob
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.types import StructType

from .. import ArgumentError, Stream, open, write
from . import _snapshot
from ._folder import Folder
from ._settings import Settings
from ._stored import stored_schema
from ._types import convert, decode_schema, encode_schema

_DEFAULT_STREAM = "data"
# With these, a view shows something other than what its logs hold.
_READ_ONLY_OPTIONS = ("columns", "where", "utc", "scaled", "cast", "rename")


@dataclass
class Staged(WriterCommitMessage):
    """The files of one attempt at a task. Spark passes on only one attempt's."""

    names: list[str]


class Writer(DataSourceArrowWriter):
    def __init__(self, settings: Settings, columns: StructType, overwrite: bool) -> None:
        self._settings, self._folder = settings, _destination(settings)
        self._job = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{uuid.uuid4().hex[:16]}"
        self._staging = f"_staging-{self._job}"

        logs = self._folder.logs()
        existing = open(self._folder.url, skip_bad_files=True) if logs else None
        if existing and overwrite:
            _snapshot.check_unchanged(columns, self._folder.url, existing.byte_len)
        streams = existing.streams if existing else {}
        self._stream = _stream_name(settings, streams, overwrite)
        appended_to = None if overwrite else streams.get(self._stream)
        schema = stored_schema(columns, appended_to.schema if appended_to else None)
        # Pickling a fixed array's type would lose all about its element but the type.
        self._encoded_schema = encode_schema(schema)
        self._starts_stream = appended_to is None
        # They are listed now, so that a log that arrives while the job runs is not deleted unread.
        self._replaced = logs if overwrite else []

    def write(self, iterator: Iterator[pa.RecordBatch]) -> Staged:
        files = _in_files(iterator, self._settings.file_size)
        return Staged([self._stage(batches) for batches in files])

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        staged = [name for own in messages if isinstance(own, Staged) for name in own.names]
        if not staged and self._starts_stream:
            staged = [self._stage([])]
        self._folder.move_all(
            {name: f"part-{self._job}-{index:06}.silt" for index, name in enumerate(staged)}
        )
        self._folder.delete(self._replaced)
        self._folder.delete_subfolder(self._staging)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._folder.delete_subfolder(self._staging)

    def _stage(self, batches: Iterable[pa.RecordBatch]) -> str:
        identity, schema = uuid.uuid4().hex, decode_schema(self._encoded_schema)
        name = f"{self._staging}/{identity}.staged"
        converted = (convert(batch, schema) for batch in batches)
        self._folder.make(self._staging)
        write(
            pa.RecordBatchReader.from_batches(schema, converted),
            self._folder.url_of(name),
            self._stream,
            # Equal rows of two files would be copies if those shared a device and a generation.
            device=f"spark-{identity}",
            key=self._settings.key,
            metadata=self._settings.metadata,
        )
        return name


def _destination(settings: Settings) -> Folder:
    if len(settings.paths) > 1 or glob.has_magic(settings.paths[0]):
        raise ArgumentError(f"Spark writes to one folder, which {settings.paths} is not")
    for option in _READ_ONLY_OPTIONS:
        if getattr(settings, option):
            raise ArgumentError(f"the option {option} is only for reading")
    return Folder(settings.paths[0])


def _stream_name(settings: Settings, streams: dict[str, Stream], overwrite: bool) -> str:
    if settings.stream is None and len(streams) > 1 and not overwrite:
        raise ArgumentError(f"name a stream, as the folder has {list(streams)}")
    name = settings.stream or next(iter(streams), _DEFAULT_STREAM)
    if overwrite and (others := [other for other in streams if other != name]):
        raise ArgumentError(
            f"overwriting {name!r} would delete the streams {others} too: write to another folder"
        )
    return name


def _in_files(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[Iterator[pa.RecordBatch]]:
    total = 0

    def file_number(batch: pa.RecordBatch) -> int:
        nonlocal total
        start, total = total, total + batch.nbytes
        return start // size

    return (own for _, own in groupby(batches, file_number))
