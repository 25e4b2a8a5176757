"""The folder that a job writes to, on a file system or on S3."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from pyarrow import fs

from .. import ArgumentError, _native

_S3 = "s3://"


@dataclass(frozen=True)
class Folder:
    """Its methods take and give paths within it."""

    url: str

    def url_of(self, name: str) -> str:
        return f"{self.url}/{name}"

    def logs(self) -> list[str]:
        files, root = self._open()
        if files.get_file_info(root).is_file:
            raise ArgumentError(f"{self.url} is a file, and Spark writes a folder of logs")
        found = files.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
        paths = (PurePosixPath(file.path).relative_to(root) for file in found if file.is_file)
        return sorted(filter(_native.is_log, map(str, paths)))

    def make(self, subfolder: str) -> None:
        if not self.url.startswith(_S3):
            os.makedirs(self.url_of(subfolder), exist_ok=True)

    def move_all(self, new_names: dict[str, str]) -> None:
        """If one move fails, the files that were already moved are deleted."""
        files, root = self._open()
        try:
            for old, new in new_names.items():
                files.move(f"{root}/{old}", f"{root}/{new}")
        except BaseException:
            self.delete(list(new_names.values()))
            raise

    def delete(self, names: list[str]) -> None:
        files, root = self._open()
        for name in names:
            with suppress(FileNotFoundError):
                files.delete_file(f"{root}/{name}")

    def delete_subfolder(self, subfolder: str) -> None:
        files, root = self._open()
        with suppress(FileNotFoundError):
            files.delete_dir(f"{root}/{subfolder}")

    def _open(self) -> tuple[fs.FileSystem, str]:
        if not self.url.startswith(_S3):
            return fs.LocalFileSystem(), self.url
        # Arrow finds the keys itself, but not all of the variables that the extension goes by.
        store = fs.S3FileSystem(
            region=_aws_variable("REGION", "DEFAULT_REGION") or "us-east-1",
            endpoint_override=_aws_variable("ENDPOINT_URL_S3", "ENDPOINT_URL", "ENDPOINT"),
        )
        return store, self.url.removeprefix(_S3)


def _aws_variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(f"AWS_{name}") for name in names)), None)
