"""The hidden folder in which one run prepares one output, under a lock."""

import os
import stat
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import takewhile

from tailrace.storage.locks import FileLock, Lease, Taken
from tailrace.storage.manifest import STAGING, stem_for
from tailrace.storage.place import Place

_CURRENT_FOLDER = -100  # AT_FDCWD
_EXCHANGE = 2  # RENAME_EXCHANGE


class Staging:
    """Opening it clears what killed runs left; closing it removes all that was not committed."""

    def __init__(self, output: Place, run: str, *, single_file: bool) -> None:
        home = _home_of(output, single_file)
        self.is_inside = output.holds(home)
        self.folder = home / run
        with ExitStack() as undo:
            if output.is_local:
                made = list(takewhile(lambda folder: not folder.exists(), home.ancestors()))
            else:  # a store cannot remove a folder only if it is empty, so those that others share must stay
                made = [output] if self.is_inside and not output.exists() else []
            for folder in (*reversed(made), home):
                undo.callback(folder.remove_if_empty)
            self._lock = FileLock(home) if output.is_local else Lease(home, run)
            undo.callback(self._lock.release)
            for leftover, kind in home.children().items():
                if kind == "folder":
                    (home / leftover).remove_folder()
            undo.callback(self.folder.remove_folder)
            self.folder.make_folder()
            if output.is_local and output.exists():
                _keep_as_private(self.folder, output)
            self._undo = undo.pop_all()

    def close(self) -> None:
        self._undo.close()

    def require_lock(self) -> None:
        if not self._lock.is_held():
            raise Taken

    def draft(self, content: bytes) -> Place:
        """A finished file, ready to be moved into place."""
        file = self.folder / os.urandom(8).hex()
        file.write(content)
        return file

    @cached_property
    def ignores_case(self) -> bool:
        (self.folder / "probe").write(b"")
        return (self.folder / "PROBE").exists()

    @cached_property
    def can_exchange(self) -> bool:
        """Whether this folder's file system swaps two names in one step. Most of Linux's do; NFS does not."""
        if self.is_inside or not self.folder.is_local:
            return False
        first, second = self.folder / "first", self.folder / "second"
        first.make_folder()
        second.make_folder()
        try:
            exchange(first, second)
        except OSError, AttributeError:
            return False
        return True


def clear_leftovers(output: Place, *, single_file: bool) -> None:
    """Remove what a killed run staged, unless a live one is at work there."""
    with suppress(Taken, OSError):
        if _home_of(output, single_file).exists():
            Staging(output, os.urandom(6).hex(), single_file=single_file).close()


def exchange(first: Place, second: Place) -> None:
    import ctypes

    rename = ctypes.CDLL(None, use_errno=True).renameat2
    if rename(_CURRENT_FOLDER, os.fsencode(first.path), _CURRENT_FOLDER, os.fsencode(second.path), _EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), second.path)


def _keep_as_private(folder: Place, output: Place) -> None:
    """Those who may not read an output may not read its next rows either."""
    mode = os.stat(output.path).st_mode
    closed = (0 if mode & stat.S_IRGRP else stat.S_IRWXG) | (0 if mode & stat.S_IROTH else stat.S_IRWXO)
    with suppress(PermissionError):  # a file system without permissions
        os.chmod(folder.path, stat.S_IMODE(os.stat(folder.path).st_mode) & ~closed)


def _home_of(output: Place, single_file: bool) -> Place:
    if not single_file and _must_stage_inside(output):
        return output / STAGING
    return output.parent / f".{stem_for(output.name)}{STAGING}"


def _must_stage_inside(folder: Place) -> bool:
    """Whether the folder above may be closed to us, or on another disk."""
    if not folder.is_local:
        return True
    if not os.path.isdir(folder.path):
        return False
    return os.path.ismount(folder.path) or not os.access(folder.parent.path, os.W_OK)
