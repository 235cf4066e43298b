"""Arrow batches that DuckDB reads as a table, as often as it likes."""

import os
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from contextvars import copy_context

import pyarrow as pa

from tailrace.engines.local.allowance import Allowance
from tailrace.engines.sql.names import column_names
from tailrace.plan.arrow import arrow_schema, conform
from tailrace.plan.types import Fields

# DuckDB gives each batch to one thread.
_BATCH_ROWS = 1 << 17


class Stream(ABC):
    """Batches that can be read again from the start."""

    def __init__(self, fields: Fields) -> None:
        self.fields, self.schema = fields, arrow_schema(fields)

    def feed(self) -> Feed:
        return Feed(self)

    @abstractmethod
    def batches(self) -> Generator[pa.RecordBatch]: ...


class GeneratedStream(Stream):
    def __init__(self, fields: Fields, make: Callable[[], Iterator[pa.RecordBatch]]) -> None:
        super().__init__(fields)
        self._make = make

    def batches(self) -> Generator[pa.RecordBatch]:
        yield from self._make()


class Feed:
    """A stream as one query sees it. DuckDB reports a reader's error as mere text, so the feed keeps the error."""

    def __init__(self, stream: Stream) -> None:
        self.error: BaseException | None = None
        self._stream = stream
        self._context = copy_context()  # DuckDB's own threads know nothing of the run, such as its S3 endpoint
        self._names = column_names(stream.schema.names)
        self._schema = pa.schema(zip(self._names, stream.schema.types, strict=True))
        self._readers: list[Generator[pa.RecordBatch]] = []

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        self._readers.append(self._renamed())
        return pa.RecordBatchReader.from_batches(self._schema, self._readers[-1]).__arrow_c_stream__()

    def close(self) -> None:
        for reader in self._readers:
            with suppress(ValueError):  # one of DuckDB's threads is still inside it
                reader.close()

    def _renamed(self) -> Generator[pa.RecordBatch]:
        batches, context = self._stream.batches(), self._context.copy()
        try:
            while (batch := context.run(next, batches, None)) is not None:
                renamed = conform(batch, self._schema)  # DuckDB would take other types' bytes as they come
                yield from (renamed.slice(start, _BATCH_ROWS) for start in range(0, len(batch), _BATCH_ROWS))
        except Exception as error:
            self.error = error
            raise
        finally:
            context.run(batches.close)


class HeldStream(Stream):
    """Batches in memory while the allowance lasts, and the rest in a scratch file that has no name."""

    def __init__(self, fields: Fields, batches: Iterable[pa.RecordBatch], allowance: Allowance, scratch: str) -> None:
        super().__init__(fields)
        self.rows = self.size = 0
        self._in_memory: list[pa.RecordBatch] = []
        self._spilled: list[tuple[int, int]] = []
        taken = 0
        for batch in batches:
            self.rows += batch.num_rows
            self.size += (size := batch.nbytes)
            if not self._spilled and allowance.take(size):
                self._in_memory.append(batch)
                taken += size
            else:
                self._spill(batch, scratch)
        weakref.finalize(self, allowance.give_back, taken)

    def batches(self) -> Generator[pa.RecordBatch]:
        yield from self._in_memory
        yield from self._read_spilled()

    def shares(self, count: int) -> Iterator[Iterator[pa.RecordBatch]]:
        """The rows, in order, as `count` runs of nearly equal length. Each must be read before the next."""
        batches = self.batches()
        rest = pa.RecordBatch.from_pylist([], self.schema)

        def take(rows: int) -> Iterator[pa.RecordBatch]:
            nonlocal rest
            while rows:
                batch = rest if len(rest) else next(batches)
                head, rest = batch.slice(0, rows), batch.slice(min(rows, len(batch)))
                rows -= len(head)
                yield head

        return (take((self.rows + count - 1 - index) // count) for index in range(count))

    def _spill(self, batch: pa.RecordBatch, scratch: str) -> None:
        if not self._spilled:
            self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115  (lives as long as the stream)
            weakref.finalize(self, self._file.close)
        message = batch.serialize()
        self._spilled.append((self._file.tell(), message.size))
        self._file.write(message)
        self._file.flush()

    def _read_spilled(self) -> Iterator[pa.RecordBatch]:
        for offset, size in self._spilled:
            yield pa.ipc.read_record_batch(pa.py_buffer(os.pread(self._file.fileno(), size, offset)), self.schema)
