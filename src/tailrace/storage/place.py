"""A path on any PyArrow file system, with the few operations that staging and committing need."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import pyarrow.fs as arrow_fs
from pyarrow.fs import FileType

from tailrace.storage.files import locate

T = TypeVar("T")

_STORES_WITHOUT_FOLDERS = ("s3", "gcs")
_LARGEST_S3_COPY = 5 * 2**30
_REQUESTS_AT_ONCE = 16


class Version(NamedTuple):
    """What tells one state of a file from another. `modified` is in nanoseconds, or None if it is not known yet."""

    size: int
    modified: int | None

    def describes(self, found: Version) -> bool:
        return self.size == found.size and self.modified in (None, found.modified)


@dataclass(frozen=True)
class Place:
    system: arrow_fs.FileSystem
    path: str

    @classmethod
    def of(cls, path: str) -> Place:
        """Where a user's path leads, through any links."""
        place = cls(*locate(path))
        return cls(place.system, os.path.realpath(place.path) if place.is_local else place.path.rstrip("/"))

    def __truediv__(self, name: str) -> Place:
        return Place(self.system, posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Place:
        return Place(self.system, posixpath.dirname(self.path))

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, arrow_fs.LocalFileSystem)

    def ancestors(self) -> Iterator[Place]:
        """The folders above, nearest first, without the root."""
        above = self.parent
        while above.name and not above.name.endswith(":"):
            yield above
            above = above.parent

    def holds(self, other: Place) -> bool:
        """Whether the other place is this one or lies inside it."""
        same_system = self.system.type_name == other.system.type_name
        return same_system and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    def kind(self) -> FileType:
        return self.system.get_file_info(self.path).type

    def exists(self) -> bool:
        return bool(self.kind() != FileType.NotFound)

    def version(self) -> Version | None:
        """None unless this is a file."""
        info = self.system.get_file_info(self.path)
        return Version(info.size, info.mtime_ns) if info.is_file else None

    def children(self) -> list[arrow_fs.FileInfo]:
        return list(self.system.get_file_info(arrow_fs.FileSelector(self.path, allow_not_found=True)))

    def contents(self) -> dict[str, Version]:
        """Every file below, by relative path. A link counts as a file, so nothing outside is ever reached."""
        if self.is_local:
            return dict(_local_contents(self.path, "")) if os.path.isdir(self.path) else {}
        below = self.system.get_file_info(arrow_fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        start = len(self.path) + 1
        return {info.path[start:]: Version(info.size, info.mtime_ns) for info in below if info.is_file}

    def read(self) -> bytes | None:
        """None unless this is a file."""
        if self.kind() != FileType.File:
            return None
        with self.system.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write(self, content: bytes) -> None:
        with self.system.open_output_stream(self.path, compression=None) as stream:
            stream.write(content)
        self.sync()

    def sync(self) -> None:
        """Wait until the disk has a local file or folder, so that a power cut cannot undo what follows."""
        if self.is_local:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def make_folder(self) -> None:
        if self.is_local:
            os.makedirs(self.path, exist_ok=True)
        elif self.system.type_name not in _STORES_WITHOUT_FOLDERS:
            self.system.create_dir(self.path, recursive=True)

    def move_to(self, destination: Place) -> None:
        """Move a file, replacing any file that is there."""
        if self.is_local:
            os.replace(self.path, destination.path)
        elif self.system.type_name == "s3" and self.system.get_file_info(self.path).size > _LARGEST_S3_COPY:
            arrow_fs.copy_files(
                self.path, destination.path, source_filesystem=self.system, destination_filesystem=self.system
            )
        else:
            self.system.move(self.path, destination.path)

    def remove_file(self) -> None:
        with suppress(FileNotFoundError):
            (os.remove if self.is_local else self.system.delete_file)(self.path)

    def remove_folder(self) -> None:
        with suppress(FileNotFoundError):
            (shutil.rmtree if self.is_local else self.system.delete_dir)(self.path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            if self.is_local:
                os.rmdir(self.path)
            elif not self.children():
                self.system.delete_dir(self.path)

    def each(self, action: Callable[[T], object], items: Iterable[T]) -> None:
        """Do a file operation for each item: several at once where each waits for a server."""
        if self.is_local:
            for item in items:
                action(item)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            list(pool.map(action, items))


def _local_contents(folder: str, prefix: str) -> Iterator[tuple[str, Version]]:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _local_contents(entry.path, f"{prefix}{entry.name}/")
        else:
            status = entry.stat(follow_symlinks=False)
            yield prefix + entry.name, Version(status.st_size, status.st_mtime_ns)
