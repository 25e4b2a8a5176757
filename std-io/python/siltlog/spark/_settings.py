"""Spark's options, which are all text, checked and given types."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import ArgumentError, Options


@dataclass(frozen=True)
class Settings:
    paths: list[str]
    is_in_catalog: bool
    stream: str | None = None
    columns: list[str] | None = None
    where: str | None = None
    utc: bool = False
    scaled: bool = False
    cast: dict[str, str] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    nanoseconds: str | None = None
    skip_damaged: bool = False
    skip_bad_files: bool = False
    split_size: int | None = None
    push_filters: bool = False
    key: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    # S3 renames by copying, which it does in one request only up to 5 GB.
    file_size: int = 2 << 30

    @classmethod
    def parse(cls, options: Mapping[str, str]) -> Settings:
        values: dict[str, Any] = {}
        is_in_catalog = "provider" in options
        for name, text in options.items():
            if (option := _BY_SPELLING.get(name.lower().replace("_", ""))) is None:
                # A catalog adds what it knows of a table, such as its owner.
                if is_in_catalog:
                    continue
                raise ArgumentError(f"{name!r} is not among the options {', '.join(_PARSERS)}")
            try:
                values[option] = _PARSERS[option](text)
            except ValueError as error:
                raise ArgumentError(f"the option {option} cannot be {text!r}: {error}") from None
        paths = values.pop("path", []) + values.pop("paths", [])
        if not paths:
            raise ArgumentError(
                "there is no path. Spark does not pass on the options of a table in its catalog: "
                "use a temporary view, or name them again, as in `FROM t WITH (path = '...')`"
            )
        return cls(paths, is_in_catalog, **values)

    @property
    def scan_options(self) -> Options:
        rename: Any = self.rename
        return Options(
            scaled=self.scaled,
            cast=self.cast,
            rename=rename,
            skip_damaged=self.skip_damaged,
            # Spark gives each task one core.
            threads=1,
        )

    def truncates_nanoseconds(self, column: str) -> bool:
        # `_utc` is worked out and not stored, so truncating it loses nothing of the log.
        return self.nanoseconds == "truncate" if self.nanoseconds else column == "_utc"


def _path(text: str) -> str:
    """As all machines of a cluster can use it, whatever their working folders."""
    if not text:
        raise ValueError("it is empty")
    if text.startswith(("s3://", "s3a://")):
        return "s3://" + text.partition("://")[2].rstrip("/")
    local = re.sub(r"^file:(//)?(?=/)", "", text)
    if re.match(r"\w+://", local):
        raise ValueError("only local paths and s3:// are supported")
    return os.path.abspath(local)


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected {' or '.join(choices)}")
        return text.lower()

    return parse


def _flag(text: str) -> bool:
    return _one_of("true", "false")(text) == "true"


def _size(text: str) -> int:
    if not (size := re.fullmatch(r"([1-9]\d*)([kmg]?)b?", text.lower())):
        raise ValueError("expected bytes, such as 65536 or 64m")
    return int(size[1]) << {"": 0, "k": 10, "m": 20, "g": 30}[size[2]]


def _names(text: str) -> list[str]:
    names = json.loads(text) if text.startswith("[") else [own.strip() for own in text.split(",")]
    if not names or not all(isinstance(name, str) and name for name in names):
        raise ValueError("expected names with commas between them, or a JSON array of names")
    return list(names)


def _pairs(text: str) -> dict[str, str]:
    pairs = json.loads(text) if text.lstrip().startswith("{") else None
    if pairs is None or not all(isinstance(value, str) for value in pairs.values()):
        raise ValueError('expected a JSON object of strings, such as {"a": "b"}')
    return dict(pairs)


_PARSERS: dict[str, Callable[[str], object]] = {
    "path": lambda text: [_path(text)],
    "paths": lambda text: [_path(own) for own in _names(text)],
    "stream": str,
    "columns": _names,
    "where": str,
    "utc": _flag,
    "scaled": _flag,
    "cast": _pairs,
    "rename": _pairs,
    "nanoseconds": _one_of("long", "truncate"),
    "skip_damaged": _flag,
    "skip_bad_files": _flag,
    "split_size": _size,
    "push_filters": _flag,
    "key": str,
    "metadata": _pairs,
    "file_size": _size,
}
_BY_SPELLING = {name.replace("_", ""): name for name in _PARSERS}
