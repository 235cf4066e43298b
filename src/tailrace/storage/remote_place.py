"""A place on one of PyArrow's file systems, such as S3 or HDFS."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pyarrow.fs import FileSelector, FileSystem, FileType

from tailrace.storage.place import Kind, Place, Version
from tailrace.storage.remote import REQUESTS_AT_ONCE
from tailrace.storage.s3 import Store

_KINDS: dict[FileType, Kind] = {
    FileType.NotFound: "missing",
    FileType.File: "file",
    FileType.Directory: "folder",
    FileType.Unknown: "special",
}
_STORES_WITHOUT_FOLDERS = ("s3", "gcs")


class RemotePlace(Place):
    def __init__(self, system: FileSystem, path: str) -> None:
        super().__init__(system.type_name, path)
        self._system = system

    def kind(self) -> Kind:
        return _KINDS[self._system.get_file_info(self.path).type]

    def is_file(self) -> bool:
        """Asked for its kind, S3 would go on to look for a folder of that name."""
        if not isinstance(self._system, Store):
            return super().is_file()
        try:
            with self._system.open_input_file(self.path):
                return True
        except FileNotFoundError:
            return False

    def version(self) -> Version | None:
        info = self._system.get_file_info(self.path)
        return Version(info.size, info.mtime_ns) if info.is_file else None

    def children(self) -> dict[str, Kind]:
        found = self._system.get_file_info(FileSelector(self.path, allow_not_found=True))
        return {info.base_name: _KINDS[info.type] for info in found}

    def contents(self) -> dict[str, Version]:
        below = self._system.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=True))
        start = len(self.path) + 1
        return {info.path[start:]: Version(info.size, info.mtime_ns) for info in below if info.is_file}

    def read(self) -> bytes | None:
        if not self.is_file():
            return None
        with self._system.open_input_stream(self.path, compression=None) as stream:
            return bytes(stream.read())

    def write(self, content: bytes) -> None:
        with self._system.open_output_stream(self.path, compression=None) as stream:
            stream.write(content)

    def sync(self) -> None:
        """A server has a file once it is closed."""

    def make_folder(self) -> None:
        if self.system_name not in _STORES_WITHOUT_FOLDERS:
            self._system.create_dir(self.path, recursive=True)

    def move_to(self, destination: Place, size: int | None = None) -> None:
        if isinstance(self._system, Store):
            self._system.copy(self.path, destination.path, size or self._system.get_file_info(self.path).size or 0)
        else:
            self._system.move(self.path, destination.path)

    def remove_file(self) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_file(self.path)

    def remove_folder(self) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_dir(self.path)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            if not self.children():
                self._system.delete_dir(self.path)

    def each[T](self, action: Callable[[T], object], items: Iterable[T]) -> None:
        """Several at once, since each waits for a server."""
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            list(pool.map(action, items))
