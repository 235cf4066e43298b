"""A folder for spilled data that does not pile up when runs are killed."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress

_PREFIX = "tailrace-spill-"


class ScratchFolder:
    """It is locked for as long as its process lives. Making one removes those that nobody holds."""

    def __init__(self, parent: str) -> None:
        for name in os.listdir(parent):
            if name.startswith(_PREFIX):
                with suppress(OSError):  # in use, or another user's
                    _remove(path := os.path.join(parent, name), _lock(path))
        while True:
            self.path = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
            try:
                self._descriptor: int | None = _lock(self.path)
            except BlockingIOError, FileNotFoundError:  # another run swept it up before it was locked
                continue
            except OSError:  # NFS locks no folder, so there nobody sweeps either
                self._descriptor = None
            break

    def close(self) -> None:
        _remove(self.path, self._descriptor)


def _lock(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(folder)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: str, descriptor: int | None) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if descriptor is not None:
        os.close(descriptor)
