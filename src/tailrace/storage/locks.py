"""One run at a time for each output. A lock that a killed run held needs nobody to clear it."""

import fcntl
import json
import os
import threading
import time
from contextlib import suppress

from tailrace.storage.place import Place

BEAT_SECONDS = 5.0
LEASE_SECONDS = 60.0

_CLAIM = ".claim"
_ATTEMPTS = 10


class Taken(Exception):
    """Another run has the output."""


class FileLock:
    """The operating system's lock, on a file in a local folder. It ends with the process."""

    def __init__(self, folder: Place) -> None:
        self._file = folder / "lock"
        for retries_left in reversed(range(_ATTEMPTS)):
            try:
                self._acquire()
                break
            except FileNotFoundError:  # a run that was leaving removed the file or its folder just then
                if not retries_left:
                    raise

    def _acquire(self) -> None:
        self._file.parent.make_folder()
        self._descriptor = os.open(self._file.path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not self.is_held():
                raise FileNotFoundError(self._file.path)
        except OSError as error:
            os.close(self._descriptor)
            if isinstance(error, BlockingIOError):
                raise Taken from None
            raise

    def is_held(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._descriptor), os.stat(self._file.path))
        except FileNotFoundError:
            return False

    def release(self) -> None:
        if self.is_held():
            self._file.remove_file()
        os.close(self._descriptor)


class Lease:
    """A claim file that is rewritten every few seconds, where there are no locks.

    A run writes its claim and then looks for others, so of two that start together at least one sees the other.
    """

    def __init__(self, folder: Place, run: str) -> None:
        self._claim = folder / f"{run}{_CLAIM}"
        self._released = threading.Event()
        folder.make_folder()
        self._write_claim()
        self._heart = threading.Thread(target=self._beat, name="tailrace-lease", daemon=True)
        self._heart.start()
        try:
            for other in folder.children():
                if other.endswith(_CLAIM) and other != self._claim.name:
                    self._outlast(folder / other)
        except BaseException:
            self.release()
            raise

    def is_held(self) -> bool:
        return self._claim.exists()

    def release(self) -> None:
        self._released.set()
        self._heart.join()
        self._claim.remove_file()

    def _write_claim(self) -> None:
        self._claim.write(json.dumps({"machine": _machine(), "process": os.getpid(), "at": time.time()}).encode())

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(OSError):  # the next beat may get through, and the commit checks the claim anyway
                if not self.is_held():
                    return
                self._write_claim()

    def _outlast(self, rival: Place) -> None:
        """Wait until another claim proves dead, and remove it. Raise if it shows life."""
        first = rival.read()
        while first is not None and not _process_is_gone(first) and self._age_of(rival) < LEASE_SECONDS:
            time.sleep(BEAT_SECONDS / 5)
            latest = rival.read()
            if latest is None:
                return
            if latest != first:
                raise Taken
        rival.remove_file()

    def _age_of(self, rival: Place) -> float:
        """By the store's clock, which our own claim shows, since machines' clocks differ."""
        ours, theirs = self._claim.version(), rival.version()
        if ours is None:
            raise Taken
        return ((ours.modified or 0) - (theirs.modified or 0)) / 1e9 if theirs else LEASE_SECONDS


def _machine() -> str:
    """Names the set of processes whose ids this one can see."""
    namespace = "/proc/self/ns/pid"
    return f"{os.uname().nodename} {os.readlink(namespace) if os.path.exists(namespace) else ''}"


def _process_is_gone(claim: bytes) -> bool:
    try:
        owner = json.loads(claim)
        if owner["machine"] == _machine():
            os.kill(owner["process"], 0)  # signal 0 only asks
    except ProcessLookupError:
        return True
    except ValueError, KeyError, PermissionError:
        pass
    return False
