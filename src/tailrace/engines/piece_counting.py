"""The task that counts the pieces of texts, on several threads and in bounded memory."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from queue import SimpleQueue

import numpy as np
import pyarrow as pa

from tailrace.frozen import frozen
from tailrace.kernels.arrays import as_arrow
from tailrace.kernels.pieces import PieceCounter
from tailrace.kernels.threads import map_ahead

_MOST_COUNTER_BYTES = 256 << 20


@frozen
class PieceCounting:
    """From texts to pieces with their counts. A piece may come more than once."""

    separators: bytes
    followers: bytes
    lowered: bool
    names: list[str]
    threads: int
    memory: int

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        most_bytes = min(_MOST_COUNTER_BYTES, self.memory // (4 * self.threads))
        new_counter = partial(PieceCounter, self.separators, self.followers, fold_case=self.lowered)
        idle: SimpleQueue[PieceCounter] = SimpleQueue()
        for _ in range(self.threads):
            idle.put(new_counter())

        def add(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
            counter = idle.get()
            try:
                results = [self._weighted(pa.concat_arrays(long))] if (long := counter.add(batch[0])) else []
                if counter.nbytes > most_bytes:
                    results.append(self._weighted(*counter.result()))
                    counter = new_counter()
                return results
            finally:
                idle.put(counter)

        yield from chain.from_iterable(map_ahead(add, batches, self.threads))
        total = idle.get()
        while not idle.empty():
            total.merge(idle.get())
        yield self._weighted(*total.result())

    def _weighted(self, pieces: pa.Array, counts: pa.Array | None = None) -> pa.RecordBatch:
        weights = as_arrow(np.ones(len(pieces), np.int64)) if counts is None else counts
        return pa.RecordBatch.from_arrays([pieces, weights], self.names)
