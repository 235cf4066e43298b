"""Paths, the file systems behind them, and the files that a source lists."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from getpass import getuser
from typing import TYPE_CHECKING

from tailrace.errors import PlanError, SourceError
from tailrace.storage.compression import codec_of, decompressing
from tailrace.storage.partitions import Partition
from tailrace.storage.remote import REQUESTS_AT_ONCE, ArrowFileSystems

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.fs import FileSystem

type PathLike = str | os.PathLike[str]
type Resolver = Callable[[str], tuple[FileSystem, str]]

_SMALL_BYTES = 2 << 20  # which take about as long to arrive as a request takes to be answered
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_resolver: ContextVar[Resolver | None] = ContextVar("file systems", default=None)
_confinement: ContextVar[str | None] = ContextVar("confining folder", default=None)
_default: ContextVar[str | None] = ContextVar("default file system", default=None)


def is_local(path: str) -> bool:
    return path.startswith("file://") or not _URI.match(path)


def is_in_store(path: str) -> bool:
    """Whether PyArrow reaches it on S3, where each read and each folder's listing is a slow request."""
    return not is_local(path) and locate(path)[0].type_name == "s3"


def absolute(path: PathLike) -> str:
    """One spelling of a path: a full local path or a URI, with no slash at its end. Applying it twice is safe."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise PlanError(f"{path!r} is not a path")
    text = os.fspath(path)
    if (default := _default.get()) and is_local(text) and not text.startswith("file:"):
        text = default + posixpath.normpath(posixpath.join(f"/user/{getuser()}", text))
    if is_local(text):
        full = inner = local_path(text)
    else:
        protocol, _, rest = text.partition("://")
        full, inner = f"{protocol.lower()}://{rest.rstrip('/')}", f"/{protocol.lower()}/{rest.rstrip('/')}"
    if folder := _confinement.get():
        full = inner if f"{inner}/".startswith(f"{folder}/") else folder + inner
    return f"file://{full}" if default and is_local(full) else full


def local_path(path: str) -> str:
    """The operating system's name for a local path."""
    return os.path.abspath(os.path.expanduser(re.sub(r"\Afile:(//)?(?=/)", "", path)))


def locate(path: str) -> tuple[FileSystem, str]:
    """The file system that holds a path, and that system's name for it."""
    path = absolute(path)
    if not is_local(path):
        return (_resolver.get() or ArrowFileSystems())(path)
    from pyarrow.fs import LocalFileSystem

    return LocalFileSystem(), local_path(path)


def using_file_systems(resolver: Resolver) -> AbstractContextManager[None]:
    """Let `resolver` locate what is not local, as `ArrowFileSystems(settings)` does. New threads need the context."""
    return _holding(_resolver, resolver)


def using_default_file_system(uri: str) -> AbstractContextManager[None]:
    """Put paths with no protocol on this file system, as Hadoop's `fs.defaultFS` does. `file:` paths stay local."""
    protocol, _, rest = uri.partition("://")
    return _holding(_default, None if is_local(uri) else f"{protocol}://{rest.rstrip('/')}")


def confined_to(folder: str) -> AbstractContextManager[None]:
    """Map every path, local or not, to one under a local folder, so that a job under test touches nothing else."""
    return _holding(_confinement, local_path(folder))


@contextmanager
def _holding[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@dataclass(frozen=True)
class File:
    """A file to read, or one member of a zip archive."""

    path: str  # as `absolute` spells it
    size: int  # in bytes; for a member, once unzipped
    modified: int  # in nanoseconds since 1970
    member: str | None = None
    partition: Partition = ()  # from the `field=value` folders that lead to it
    root: str = ""  # the path or pattern under which it was listed

    @property
    def name(self) -> str:
        """How users name it."""
        return self.path if self.member is None else f"{self.path}/{self.member}"

    @property
    def splittable(self) -> bool:
        """Whether reading can start in the middle at no extra cost."""
        return self.member is None and codec_of(self.path) is None

    def open(self, *expected: range) -> pa.NativeFile:
        """Open its stored bytes for random access. From S3, the `expected` ranges start to arrive at once."""
        import pyarrow as pa

        if self.member is None:
            return open_path(self.path, *expected)
        from tailrace.storage.archives import open_member

        return pa.PythonFile(open_member(self.path, self.modified, self.member, open_path), mode="r")

    def stream(self, *expected: range) -> pa.NativeFile:
        """Open its contents, decompressed, to read from the start."""
        if not self.size and codec_of(self.name):
            raise EOFError("it has no bytes, not even a header")
        return decompressing(self.open(*expected), self.name)


@dataclass(frozen=True)
class HeldFile(File):
    """A file whose contents are in memory."""

    contents: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, contents: bytes) -> HeldFile:
        return cls("(memory)", len(contents), 0, contents=contents)

    def open(self, *expected: range) -> pa.NativeFile:
        import pyarrow as pa

        return pa.BufferReader(self.contents)


def open_path(path: str, *expected: range) -> pa.NativeFile:
    import pyarrow as pa

    if is_local(path):
        return pa.OSFile(os.fsencode(local_path(path)))
    if not is_in_store(path):
        return open_remote(path)
    from tailrace.storage.downloads import Download

    return pa.PythonFile(Download(partial(copy_context().run, open_remote, path), expected), mode="r")


def open_remote(path: str) -> pa.NativeFile:
    """As its file system opens it, with nothing fetched ahead."""
    system, inner = locate(path)
    return system.open_input_file(inner)


def each_at[T, R](path: str, action: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """What an action on files near this path gives for each item. In a store, many wait for it side by side."""
    if len(items) < 2 or not is_in_store(path):
        return list(map(action, items))
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()
    with ThreadPoolExecutor(REQUESTS_AT_ONCE, "tailrace-request") as pool:
        return list(pool.map(lambda item: context.copy().run(action, item), items))


def is_worth_holding(file: File) -> bool:
    """Whether it is small and in a store, so that one request for all of it is quickest."""
    return file.size <= _SMALL_BYTES and not file.member and is_in_store(file.path)


def held_copy(file: File) -> HeldFile:
    with reading(file.name), open_remote(file.path) as stream:
        contents = stream.read()
    return HeldFile(file.path, len(contents), file.modified, None, file.partition, file.root, contents)


@contextmanager
def reading(name: str, doubt: str = ", which may be damaged or cut off") -> Iterator[None]:
    """Report a failure to read a file as a `SourceError` that names it."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise SourceError(f"cannot read {name}: {os.strerror(error.errno) if error.errno else error}") from error
    except MemoryError:
        raise
    except _signs_of_damage() as error:
        doubt = ", which uses what PyArrow lacks" if isinstance(error, NotImplementedError) else doubt
        raise SourceError(f"cannot read {name}{doubt}: {error}") from error


def _signs_of_damage() -> tuple[type[Exception], ...]:
    """Called only once there is an error, which spares a clean run these imports."""
    import zipfile
    import zlib

    import pyarrow as pa
    from zlib_ng import zlib_ng

    return OSError, EOFError, UnicodeError, pa.ArrowException, zipfile.BadZipFile, zlib.error, zlib_ng.error
