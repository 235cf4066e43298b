"""Reads a file whose lengths cannot be trusted, and whose blocks are separated by a sync marker."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.kernels import records as k
from tailrace.schemes.scheme import Split

if TYPE_CHECKING:
    import pyarrow as pa

MAX_BLOCK = 1 << 30  # stored or decompressed; it keeps Arrow's 32-bit offsets from overflowing
BATCH_BYTES = 1 << 22  # decoded at once: enough to hide Python's share, and few enough to stay in the cache

_READ_AHEAD = 1 << 16


class Damaged(OSError):
    """Bytes that break the format's rules. `storage.files.reading` adds the file's name."""


class Cursor:
    """A position in a range of a file."""

    def __init__(self, stream: pa.NativeFile, start: int, end: int) -> None:
        stream.seek(start)
        self._stream, self._buffer = stream, b""
        self._at = 0
        self.position, self.end = start, end

    @property
    def left(self) -> int:
        return self.end - self.position

    def peek(self, size: int) -> memoryview:
        """Up to `size` bytes, which stay unread."""
        size = min(size, self.left)
        held = len(self._buffer) - self._at
        if held < size:
            more = self._stream.read(min(max(size - held, _READ_AHEAD), self.left - held))
            self._buffer, self._at = self._buffer[self._at :] + more, 0
            if len(self._buffer) < size:
                raise Damaged("it became shorter while it was being read")
        return memoryview(self._buffer)[self._at : self._at + size]

    def checked(self, size: int) -> int:
        """A size that the file announced, if it can be true."""
        if not 0 <= size <= self.left:
            raise Damaged(f"{size} bytes are announced at byte {self.position}, where {self.left} are left")
        require_within_limit(size)
        return size

    def take(self, size: int) -> memoryview:
        taken = self.peek(self.checked(size))
        self._at += size
        self.position += size
        return taken

    def zigzag(self) -> int:
        return self._number(*k.read_zigzag(ahead := self.peek(k.LONGEST_NUMBER), 0, len(ahead)))

    def vint(self) -> int:
        return self._number(*k.read_vint(ahead := self.peek(k.LONGEST_NUMBER), 0, len(ahead)))

    def int32(self) -> int:
        return int.from_bytes(self.take(4), "big", signed=True)

    def expect(self, marker: bytes) -> None:
        if self.take(len(marker)) != marker:
            raise Damaged(f"the sync marker at byte {self.position - len(marker)} is wrong")

    def _number(self, number: int, size: int) -> int:
        if size < 0:
            raise Damaged(f"the number at byte {self.position} is unfinished")
        self.take(size)
        return number


def batch_bytes(types: int) -> int:
    """Python's share of the work comes for each column of each batch, so wide rows get larger batches."""
    return min(max(BATCH_BYTES, types << 13), 16 * BATCH_BYTES)


def require_within_limit(size: int) -> None:
    if size > MAX_BLOCK:
        raise Damaged(f"a block has more than {MAX_BLOCK >> 20} MiB, which is the most that Tailrace reads")


def spelt(spelling: int, number: int) -> bytes:
    out = bytearray(k.LONGEST_NUMBER)
    return bytes(out[: k.write_number(out, 0, spelling, number)])


def share_of(stream: pa.NativeFile, split: Split, marker: bytes, first: int) -> Cursor | None:
    """A cursor from the split's first marker to the next split's, if it has one. The file's data starts at `first`."""
    size, limit = split.file.size, split.start + split.size
    start = first if split.start <= first else _find(stream, marker, split.start, limit)
    if start is None or (start >= limit and split.end is not None):
        return None
    end = _find(stream, marker, limit, size)
    return Cursor(stream, start, size if end is None else end)


def _find(stream: pa.NativeFile, marker: bytes, start: int, limit: int) -> int | None:
    for at in range(start, limit, _READ_AHEAD):
        stream.seek(at)
        found: int = stream.read(min(_READ_AHEAD, limit - at) + len(marker) - 1).find(marker)
        if found >= 0:
            return at + found
    return None
