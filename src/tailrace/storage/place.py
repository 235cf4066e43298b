"""A path, with the few operations that staging and committing need. A local one does without PyArrow's import."""

import errno
import os
import posixpath
import shutil
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Literal, NamedTuple, Self

from tailrace.storage.files import absolute, is_local, local_path, locate

type Kind = Literal["missing", "file", "folder", "special"]


class Version(NamedTuple):
    """What tells one state of a file from another. `modified` is in nanoseconds, or None if it is not known yet."""

    size: int
    modified: int | None

    def describes(self, found: Version) -> bool:
        return self.size == found.size and self.modified in (None, found.modified)


class Place(ABC):
    def __init__(self, system_name: str, path: str) -> None:
        self.system_name, self.path = system_name, path

    @staticmethod
    def of(path: str) -> Place:
        """Where a user's path leads, through any links."""
        if is_local(path := absolute(path)):
            return LocalPlace(os.path.realpath(local_path(path)))
        from tailrace.storage.remote_place import RemotePlace

        system, inner = locate(path)
        return RemotePlace(system, inner.rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return self._at(posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Self:
        return self._at(posixpath.dirname(self.path))

    @property
    def is_local(self) -> bool:
        return isinstance(self, LocalPlace)

    def ancestors(self) -> Iterator[Place]:
        """The folders above, nearest first, without the root."""
        above = self.parent
        while above.name and not above.name.endswith(":"):
            yield above
            above = above.parent

    def holds(self, other: Place) -> bool:
        """Whether the other place is this one or lies inside it."""
        return self.system_name == other.system_name and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    def exists(self) -> bool:
        return self.kind() != "missing"

    def is_file(self) -> bool:
        return self.kind() == "file"

    @abstractmethod
    def kind(self) -> Kind: ...

    @abstractmethod
    def version(self) -> Version | None:
        """None unless this is a file."""

    @abstractmethod
    def children(self) -> dict[str, Kind]:
        """What a folder holds, by name."""

    @abstractmethod
    def contents(self) -> dict[str, Version]:
        """Every file below, by relative path. A link counts as a file, so nothing outside is ever reached."""

    @abstractmethod
    def read(self) -> bytes | None:
        """None unless this is a file."""

    @abstractmethod
    def write(self, content: bytes) -> None: ...

    @abstractmethod
    def sync(self) -> None:
        """Wait until the disk has a file or folder, so that a power cut cannot undo what follows."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def move_to(self, destination: Place, size: int | None = None) -> None:
        """Put a staged file in place of any that is there. A store copies it, and clearing the staging removes it.

        Knowing its size spares a store a request.
        """

    @abstractmethod
    def remove_file(self) -> None: ...

    @abstractmethod
    def remove_folder(self) -> None: ...

    @abstractmethod
    def remove_if_empty(self) -> None: ...

    def each[T](self, action: Callable[[T], object], items: Iterable[T]) -> None:
        """Do a file operation for each item."""
        for item in items:
            action(item)

    def _at(self, path: str) -> Self:
        other = copy(self)
        other.path = path
        return other


class LocalPlace(Place):
    def __init__(self, path: str) -> None:
        super().__init__("local", path)

    def kind(self) -> Kind:
        if (status := self._status()) is None:
            return "missing"
        return "file" if stat.S_ISREG(status.st_mode) else "folder" if stat.S_ISDIR(status.st_mode) else "special"

    def version(self) -> Version | None:
        status = self._status()
        return Version(status.st_size, status.st_mtime_ns) if status and stat.S_ISREG(status.st_mode) else None

    def children(self) -> dict[str, Kind]:
        return {name: (self / name).kind() for name in os.listdir(self.path)} if self.exists() else {}

    def contents(self) -> dict[str, Version]:
        return dict(_contents(self.path, "")) if os.path.isdir(self.path) else {}

    def read(self) -> bytes | None:
        if self.kind() != "file":
            return None
        with open(self.path, "rb") as file:
            return file.read()

    def write(self, content: bytes) -> None:
        with open(self.path, "wb") as file:
            file.write(content)
        self.sync()

    def sync(self) -> None:
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def make_folder(self) -> None:
        os.makedirs(self.path, exist_ok=True)

    def move_to(self, destination: Place, size: int | None = None) -> None:
        os.replace(self.path, destination.path)

    def remove_file(self) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path)

    def remove_folder(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            os.rmdir(self.path)

    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self.path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                return None
            raise


def _contents(folder: str, prefix: str) -> Iterator[tuple[str, Version]]:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _contents(entry.path, f"{prefix}{entry.name}/")
        else:
            status = entry.stat(follow_symlinks=False)
            yield prefix + entry.name, Version(status.st_size, status.st_mtime_ns)
