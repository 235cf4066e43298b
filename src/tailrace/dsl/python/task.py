"""What every Python task shares: counting, and what becomes of a row that fails."""

from __future__ import annotations

import os
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from tailrace.dsl.python.counters import counting
from tailrace.dsl.python.values import Misfit
from tailrace.errors import RowError
from tailrace.plan.runtime import BadRow, Counted, Note
from tailrace.plan.steps import Step

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 4096  # as Python objects, rows take many times their size in Arrow
BATCH_BYTES = 16 << 20
_LONGEST_REASON = 2000  # an exception may quote a whole value


class PythonTask(ABC):
    def __init__(self, step: Step) -> None:
        self._step = step

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        amounts, arrived = Counter[str](), 0

        def counted() -> Iterator[pa.RecordBatch]:
            nonlocal arrived
            for batch in batches:
                arrived += batch.num_rows
                if batch.num_rows:
                    yield batch

        results = self._process(counted())
        while True:
            with counting(amounts):  # not across the yield, where other code runs
                result = next(results, None)
            if result is None:
                break
            yield result
        yield Counted(amounts, arrived)

    @abstractmethod
    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]: ...

    def _failed(self, row: Mapping[str, object], error: Exception) -> BadRow:
        """The note for the trap. Without a trap, the run ends here, with the user's exception as the cause."""
        if isinstance(error, MemoryError):
            raise error
        bad = BadRow(reason_for(error), row)
        if self._step.trap is None:
            raise RowError(f"{self._step}: {bad.describe()}") from error
        return bad


def reason_for(error: Exception) -> str:
    if isinstance(error, Misfit):
        return f"the function's result does not fit: {error}"
    said = f"{type(error).__name__}: {error}"
    said = said if len(said) <= _LONGEST_REASON else f"{said[:_LONGEST_REASON]}..."
    for frame, line in traceback.walk_tb(error.__traceback__):
        if name := _users_file(frame.f_code.co_filename):
            return f"{said} (at {name}:{line})"
    return said


@cache
def _users_file(path: str) -> str | None:
    return None if os.path.dirname(path) == os.path.dirname(__file__) else os.path.basename(path)


class Pace:
    """How many rows to take next: at first one, if nothing is known of what a function makes of them."""

    def __init__(self, rows: int = 1) -> None:
        self.rows = rows

    def slices(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            start = 0
            while start < batch.num_rows:
                piece = batch.slice(start, self.rows)
                start += piece.num_rows
                yield piece

    def adjust(self, rows: int, made: pa.Table) -> None:
        self.rows = max(1, min(BATCH_ROWS, 8 * self.rows, rows * BATCH_BYTES // max(made.nbytes, 1)))
