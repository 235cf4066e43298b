"""Reading a source with its scheme's own reader, several splits at once."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import groupby, islice
from queue import Empty, Queue

import pyarrow as pa

from tailrace.engines.local.streams import Stream
from tailrace.engines.session import NoteTaker
from tailrace.errors import RowError
from tailrace.plan.runtime import BadLine
from tailrace.plan.types import Fields
from tailrace.schemes.parquet import Parquet
from tailrace.schemes.scheme import Skipped
from tailrace.schemes.source import Source
from tailrace.settings import Settings
from tailrace.storage.files import File, is_in_store

_SPLIT_BYTES, _FURTHEST_REACH = 8 << 20, 16
_WAITING_BATCHES = 8
_THREADS_FOR_A_STORE, _MEMORY_FOR_EACH = 8, 512 << 20
_BAD_LINES_IN_A_RUN = 1 << 10


class ScanStream(Stream):
    def __init__(
        self,
        source: Source,
        files: Sequence[File],
        fields: Fields,
        trap: NoteTaker | None,
        settings: Settings,
        advance: Callable[[float], None],
    ) -> None:
        super().__init__(fields)
        self._rows: int | None = None  # known once the stream has been read to its end
        shares = source.splits(files, _split_bytes(source, files, fields))
        self._reads = [partial(source.read, share, list(fields)) for share in shares]
        self._trap, self._threads, self._advance = trap, _threads_for(source, settings), advance
        self._bad_lines_told = 0

    def batches(self) -> Generator[pa.RecordBatch]:
        rows = bad_lines = 0
        reads = [partial(_in_runs, read, _BAD_LINES_IN_A_RUN if self._trap else 1) for read in self._reads]
        for done, items in enumerate(_read_ahead(reads, self._threads), 1):
            for item in items:
                if isinstance(item, list):
                    for bad in item:
                        bad_lines += 1
                        self._tell(bad, bad_lines)
                else:
                    rows += item.num_rows
                    if not isinstance(item, Skipped):
                        yield item
            self._advance(done / len(self._reads))
        self._rows = rows

    def count(self) -> int:
        """The good rows, with those that the scheme skips."""
        if self._rows is None:
            deque(self.batches(), maxlen=0)
        return self._rows or 0

    def _tell(self, bad: BadLine, number: int) -> None:
        if self._trap is None:
            raise RowError(bad.describe_untrapped())
        if number > self._bad_lines_told:  # a second pass meets the same lines in the same order
            self._bad_lines_told = number
            self._trap(bad)


def _split_bytes(source: Source, files: Sequence[File], fields: Fields) -> int:
    """Each split waits for a store. Of Parquet only some fields are fetched, so it must reach further for its bytes."""
    are_large = sum(file.size for file in files) > _SPLIT_BYTES * len(files)  # small ones are fetched whole
    if are_large and type(source.scheme) is Parquet and is_in_store(files[0].path):
        return _SPLIT_BYTES * min(len(source.fields) // max(len(fields), 1), _FURTHEST_REACH)
    return _SPLIT_BYTES


def _threads_for(source: Source, settings: Settings) -> int:
    """Those that read from a store mostly wait, so there are more of them where the memory allows."""
    if not any(map(is_in_store, source.paths)):
        return settings.threads
    return max(settings.threads, min(_THREADS_FOR_A_STORE, settings.memory // _MEMORY_FOR_EACH))


def _in_runs(
    read: Callable[[], Iterable[pa.RecordBatch | BadLine]], longest: int
) -> Iterator[pa.RecordBatch | list[BadLine]]:
    """Bad lines wait together. One by one, a few would use up the places, and stop the reading ahead."""
    for are_bad, items in groupby(read(), lambda item: isinstance(item, BadLine)):
        if are_bad:
            while run := list(islice(items, longest)):
                yield run
        else:
            yield from items


def _read_ahead[T](reads: Sequence[Callable[[], Iterable[T]]], threads: int) -> Iterator[Iterable[T]]:
    """Each read's items, in order, while threads work a bounded way ahead."""
    stopped = threading.Event()
    waiting: deque[Queue[T | BaseException | None]] = deque()

    def produce(read: Callable[[], Iterable[T]], queue: Queue[T | BaseException | None]) -> None:
        try:
            for item in () if stopped.is_set() else read():
                queue.put(item)
                if stopped.is_set():
                    return
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    def consume(queue: Queue[T | BaseException | None]) -> Iterator[T]:
        while (item := queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item

    pool, unstarted = ThreadPoolExecutor(threads, "tailrace-read"), iter(reads)
    try:
        while True:
            for read in islice(unstarted, 2 * threads - len(waiting)):
                waiting.append(Queue(_WAITING_BATCHES))
                pool.submit(copy_context().run, produce, read, waiting[-1])
            if not waiting:
                return
            yield consume(waiting[0])
            waiting.popleft()
    finally:
        stopped.set()
        for queue in waiting:
            _drain(queue)
        pool.shutdown(cancel_futures=True)


def _drain[T](queue: Queue[T]) -> None:
    """Unblock a producer, so that it sees that it should stop."""
    try:
        while True:
            queue.get_nowait()
    except Empty:
        return
