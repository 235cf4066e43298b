"""What folders hold, for one listing."""

import os
import stat
from pathlib import Path

from tailrace.errors import SourceError
from tailrace.frozen import frozen
from tailrace.storage.files import is_in_store, is_local, local_path, locate
from tailrace.storage.manifest import UNFINISHED, require_finished


@frozen
class Entry:
    path: str
    folder: bool
    size: int = 0
    modified: int = 0
    special: bool = False  # a pipe, socket or device
    member: str | None = None  # of the zip archive at `path`

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Tree:
    """Remembers what it has learnt from a store, which is slow to ask."""

    def __init__(self) -> None:
        self._known: dict[str, list[Entry]] = {}
        self._whole: set[str] = set()

    def first_unseen(self, folder: str) -> str:
        """This folder or the nearest above it that may be unfinished, as the listing has not shown what it holds."""
        while folder in self._known and folder.count("/") > len("//"):
            folder = folder.rpartition("/")[0]
        return folder

    def take_whole(self, root: str) -> None:
        """A store gives a thousand names a request, however deep they lie."""
        if root not in self._whole and is_in_store(root):
            entries = _remote_entries(root, recursive=True)
            below: dict[str, list[Entry]] = {root: []} | {entry.path: [] for entry in entries if entry.folder}
            for entry in entries:
                below.setdefault(entry.path.rpartition("/")[0], []).append(entry)
            self._known |= below
            self._whole.update(below)

    def child(self, folder: str, name: str) -> Entry | None:
        if folder in self._known:
            return next((child for child in self.children(folder) if child.name == name), None)
        return entry_at(f"{folder}/{name}")

    def children(self, folder: str) -> list[Entry]:
        """In order, unless they say that the folder is unfinished."""
        if is_local(folder):
            children = _local_children(folder)
        elif folder in self._known:
            children = self._known[folder]
        else:
            children = self._known[folder] = _remote_entries(folder, recursive=False)
        if any(child.name == UNFINISHED for child in children):
            require_finished(folder)
        return sorted(children, key=lambda child: child.path)


def entry_at(path: str) -> Entry | None:
    if is_local(path):
        return _local_entry(path, local_path(f"{path}/" if path in ("", "file://") else path))
    from pyarrow.fs import FileType

    system, inner = locate(path)
    info = system.get_file_info(inner)
    return None if info.type == FileType.NotFound else Entry(path, not info.is_file, info.size or 0, info.mtime_ns or 0)


def _local_entry(path: str, system_path: str) -> Entry | None:
    try:
        status = os.stat(system_path)
    except PermissionError:
        raise
    except OSError, ValueError:
        return None
    folder = stat.S_ISDIR(status.st_mode)
    return Entry(path, folder, status.st_size, status.st_mtime_ns, not (folder or stat.S_ISREG(status.st_mode)))


def _local_children(folder: str) -> list[Entry]:
    _refuse_loop(system_path := folder.removeprefix("file://") or "/")
    children = []
    for child in list(os.scandir(system_path)):
        path = f"{folder}/{child.name}"
        is_folder = child.is_dir(follow_symlinks=False)
        # A link that leads nowhere stays, so that reading it fails.
        children.append(Entry(path, True) if is_folder else _local_entry(path, child.path) or Entry(path, False))
    return children


def _remote_entries(folder: str, *, recursive: bool) -> list[Entry]:
    from pyarrow.fs import FileSelector

    system, inner = locate(folder)
    entries = []
    for info in system.get_file_info(FileSelector(inner, recursive=recursive)):
        name = info.path[len(inner) + 1 :] if recursive else info.base_name
        entries.append(Entry(f"{folder}/{name}", not info.is_file, info.size or 0, info.mtime_ns or 0))
    return entries


def _refuse_loop(folder: str) -> None:
    if os.path.islink(folder) and any(above.samefile(folder) for above in Path(folder).parents):
        raise SourceError(f"the link {folder} leads back to a folder above it")
