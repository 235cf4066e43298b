"""Reading from an object store, where each request takes tens of milliseconds but many can be under way at once."""

import io
import os
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import batched, groupby, islice

import pyarrow as pa

from tailrace.storage.remote import REQUESTS_AT_ONCE

BLOCK_BYTES = 256 << 10

_BLOCKS_A_REQUEST, _BLOCKS_AHEAD, _BLOCKS_KEPT, _MOST_BLOCKS = 16, 128, 64, 384


@cache
def _requests() -> ThreadPoolExecutor:
    """Threads that wait for a store. A task may wait for another only if that was submitted before it."""
    return ThreadPoolExecutor(REQUESTS_AT_ONCE, "tailrace-download")


os.register_at_fork(after_in_child=_requests.cache_clear)


class Download(io.RawIOBase):
    """An object, fetched in blocks ahead of its reader.

    Ahead means further on in the `expected` ranges. Outside them it means the next bytes, more of them in a long run.
    """

    def __init__(self, open_object: Callable[[], pa.NativeFile], expected: Iterable[range] = ()) -> None:
        self._object = _requests().submit(open_object)
        self._expected = sorted({block for span in expected for block in _blocks_of(span)})
        self._blocks: dict[int, tuple[Future[bytes], int]] = {}  # each one's request, and where in that it starts
        self._ever_asked: set[int] = set()
        self._last_read: dict[int, None] = {}
        self._position = 0
        self._ask_for(self._expected[:_BLOCKS_AHEAD])
        self._size: int = self._object.result().size()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a position before the start of the file was asked for")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        span = range(self._position, self._size if size < 0 else min(self._position + size, self._size))
        if not (blocks := _blocks_of(span)):
            return b""
        self._ask_for([*blocks, *self._ahead_of(blocks)])
        data = b"".join([self._take(block, span) for block in blocks])
        self._position += len(data)
        self._forget_old(blocks)
        return data

    def close(self) -> None:
        super().close()
        for request, _ in self._blocks.values():
            request.cancel()
        self._blocks.clear()

    def _ahead_of(self, wanted: range) -> list[int]:
        """Nothing while half of the way is covered, so that the requests stay large."""
        last = wanted[-1]
        following = bisect(self._expected, last)
        coming: Sequence[int] = self._expected[following : following + _BLOCKS_AHEAD]
        if self._expected[following - 1 : following] != [last]:
            first = wanted[0]
            while first - 1 in self._last_read:
                first -= 1
            coming = _blocks_of(range(self._size))[last + 1 :][: min(4 * (last - first), _BLOCKS_AHEAD)]
        if not coming or coming[len(coming) // 2] in self._ever_asked:
            return []
        return [each for each in coming if each not in self._ever_asked]

    def _ask_for(self, blocks: Sequence[int]) -> None:
        missing = [block for block in blocks if block not in self._blocks]
        for _, neighbours in groupby(enumerate(missing), lambda pair: pair[1] - pair[0]):
            for run in batched((block for _, block in neighbours), _BLOCKS_A_REQUEST, strict=False):
                request = _requests().submit(_fetch, self._object, run[0] * BLOCK_BYTES, len(run) * BLOCK_BYTES)
                self._blocks |= {block: (request, place * BLOCK_BYTES) for place, block in enumerate(run)}
        self._ever_asked.update(missing)

    def _take(self, block: int, span: range) -> memoryview:
        """The part of a block that lies in the span."""
        request, offset = self._blocks[block]
        start = block * BLOCK_BYTES
        data = memoryview(request.result())[offset : offset + BLOCK_BYTES]
        return data[max(span.start - start, 0) : span.stop - start]

    def _forget_old(self, just_read: range) -> None:
        """Readers step back a little, as to the start of a line. Some jump, and never come to what was ahead."""
        for block in just_read:
            self._last_read.pop(block, None)
            self._last_read[block] = None
        for block in list(islice(self._last_read, max(len(self._last_read) - _BLOCKS_KEPT, 0))):
            del self._last_read[block]
            self._blocks.pop(block, None)
        for block in list(islice(self._blocks, max(len(self._blocks) - _MOST_BLOCKS, 0))):
            del self._blocks[block]


def _blocks_of(span: range) -> range:
    return range(span.start // BLOCK_BYTES, -(-span.stop // BLOCK_BYTES)) if span else range(0)


def _fetch(opening: Future[pa.NativeFile], start: int, size: int) -> bytes:
    stream = opening.result()
    data: bytes = stream.read_at(size, min(start, stream.size()))
    return data
