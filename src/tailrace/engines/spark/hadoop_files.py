"""One of Hadoop's file systems as one of PyArrow's, so that schemes and the commit need know nothing of it."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyarrow.fs import FileInfo, FileSelector, FileSystemHandler, FileType

_BUFFER_BYTES = 4 << 20
_ERRORS = {"FileNotFoundException": FileNotFoundError, "AccessControlException": PermissionError}


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        kind = error.java_exception.getClass().getSimpleName()
        raise _ERRORS.get(kind, OSError)(f"{kind}: {error.java_exception.getMessage()}") from error


class HadoopHandler(FileSystemHandler):  # type: ignore[misc]
    def __init__(self, jvm: Any, system: Any, root: str) -> None:
        self._jvm, self._system, self._root = jvm, system, root
        self._path_class = jvm.org.apache.hadoop.fs.Path

    def __eq__(self, other: object) -> bool:
        return self is other

    def get_type_name(self) -> str:
        return self._root

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[FileInfo]:
        return [self._info(path) for path in paths]

    def get_file_info_selector(self, selector: FileSelector) -> list[FileInfo]:
        try:
            return list(self._below(selector.base_dir, selector.recursive))
        except FileNotFoundError:
            if selector.allow_not_found:
                return []
            raise

    @_as_os_errors()
    def create_dir(self, path: str, recursive: bool) -> None:
        if not self._system.mkdirs(self._path(path)):
            raise OSError(f"cannot make the folder {self._root}{path}")

    def delete_dir(self, path: str) -> None:
        self._delete(path, recursive=True)

    def delete_file(self, path: str) -> None:
        self._delete(path, recursive=False)

    @_as_os_errors()
    def move(self, source: str, destination: str) -> None:
        old, new = self._path(source), self._path(destination)
        if not self._system.rename(old, new):  # HDFS replaces a file only when told to, and then in one step
            hadoop = self._jvm.org.apache.hadoop.fs
            overwrite = hadoop.Options.Rename.OVERWRITE
            options = self._jvm.java.lang.reflect.Array.newInstance(overwrite.getClass(), 1)
            options[0] = overwrite
            hadoop.FileUtil.rename(self._system, old, new, options)

    @_as_os_errors()
    def open_input_file(self, path: str) -> pa.NativeFile:
        place = self._path(path)
        size = self._system.getFileStatus(place).getLen()
        return pa.PythonFile(io.BufferedReader(_Input(self._jvm, self._system.open(place), size), _BUFFER_BYTES), "r")

    def open_input_stream(self, path: str) -> pa.NativeFile:
        return self.open_input_file(path)

    @_as_os_errors()
    def open_output_stream(self, path: str, metadata: object) -> pa.NativeFile:
        stream = self._system.create(self._path(path), True)
        return pa.PythonFile(io.BufferedWriter(_Output(self._jvm, stream), _BUFFER_BYTES), "w")

    def _unused(self, *arguments: object) -> None:
        raise NotImplementedError("Tailrace does not need this of a file system")

    copy_file = delete_dir_contents = delete_root_dir_contents = open_append_stream = _unused

    def _path(self, path: str) -> Any:
        return self._path_class(f"{self._root}{path or '/'}")

    def _info(self, path: str) -> FileInfo:
        try:
            with _as_os_errors():
                return _described(path, self._system.getFileStatus(self._path(path)))
        except FileNotFoundError:
            return FileInfo(path, FileType.NotFound)

    def _below(self, folder: str, recursive: bool) -> Iterator[FileInfo]:
        with _as_os_errors():
            statuses = list(self._system.listStatus(self._path(folder)))
        for status in statuses:
            info = _described(f"{folder.rstrip('/')}/{status.getPath().getName()}", status)
            yield info
            if recursive and info.type == FileType.Directory:
                yield from self._below(info.path, recursive)

    @_as_os_errors()
    def _delete(self, path: str, *, recursive: bool) -> None:
        if not self._system.delete(self._path(path), recursive):
            missing = not self._system.exists(self._path(path))
            raise (FileNotFoundError if missing else OSError)(f"cannot delete {self._root}{path}")


def _described(path: str, status: Any) -> FileInfo:
    if status.isDirectory() or status.isSymlink():  # viewfs shows its mount points as links
        return FileInfo(path, FileType.Directory)
    return FileInfo(path, FileType.File, size=status.getLen(), mtime_ns=status.getModificationTime() * 1_000_000)


class _Stream(io.RawIOBase):
    """Bytes pass to and from Java through a scratch file, as Py4J would spell each of them out in text."""

    def __init__(self, jvm: Any, stream: Any) -> None:
        self._stream, self._position = stream, 0
        self._java_io, self._copy = jvm.java.io, jvm.org.apache.commons.io.IOUtils.copyLarge
        self._scratch = tempfile.NamedTemporaryFile(prefix="tailrace-", buffering=0)  # noqa: SIM115

    def tell(self) -> int:
        return self._position

    @_as_os_errors()
    def close(self) -> None:
        if not self.closed:
            super().close()
            self._scratch.close()
            self._stream.close()


class _Input(_Stream):
    def __init__(self, jvm: Any, stream: Any, size: int) -> None:
        super().__init__(jvm, stream)
        self._size = size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    @_as_os_errors()
    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        self._stream.seek(self._position)
        scratch = self._java_io.FileOutputStream(self._scratch.name)
        try:
            self._copy(self._stream, scratch, 0, len(buffer))
        finally:
            scratch.close()
        self._scratch.seek(0)
        count: int = self._scratch.readinto(buffer)
        self._position += count
        return count


class _Output(_Stream):
    def writable(self) -> bool:
        return True

    @_as_os_errors()
    def write(self, data: Any) -> int:
        self._scratch.seek(0)
        count = self._scratch.write(data)
        scratch = self._java_io.FileInputStream(self._scratch.name)
        try:
            self._copy(scratch, self._stream, 0, count)
        finally:
            scratch.close()
        self._position += count
        return count
