"""The accounts of one run: rows read, written and trapped, counters, and the time of each stage."""

from __future__ import annotations

import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from tailrace.engines import trap_records
from tailrace.errors import RowError
from tailrace.plan.runtime import BadLine, BadRow, Counted, Note
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE_SIZE = 20


@dataclass(frozen=True)
class StageTime:
    name: str
    rows: int | None
    seconds: float


@dataclass
class Outcome:
    read: Counter[str] = field(default_factory=Counter)  # by source; bad lines count as read
    written: dict[str, int] = field(default_factory=dict)
    trapped: Counter[str] = field(default_factory=Counter)
    counters: Counter[str] = field(default_factory=Counter)
    stages: list[StageTime] = field(default_factory=list)
    samples: dict[str, list[dict[str, object]]] = field(default_factory=dict)  # the first rows of each trap


class Ledger:
    """Takes notes from any thread. Trapped rows wait in scratch files until the run commits."""

    def __init__(self, scratch: str) -> None:
        self.outcome = Outcome()
        self._scratch = scratch
        self._spools: dict[str, IO[bytes]] = {}
        self._failures: Counter[object] = Counter()
        self._arrivals: Counter[object] = Counter()
        self._first_failure: dict[object, str] = {}
        self._lock = threading.Lock()

    def note(self, account: object, step: Step, note: Note) -> None:
        """Add to the counters, or trap a row; a step without a trap fails. Failures add up by `account`."""
        with self._lock:
            if isinstance(note, Counted):
                self.outcome.counters.update(note.amounts)
                self._arrivals[account] += note.rows
            elif step.trap is None:
                raise RowError(f"{step}: {note.describe()}")
            else:
                self._failures[account] += 1
                if account not in self._first_failure:
                    self._first_failure[account] = note.describe()
                self._trap(step, note)

    def trap_rows(self, account: object, step: Step, batch: pa.RecordBatch, fields: Fields) -> None:
        """Trap a batch of rows at once. Those that a sample or a message may show go through `note`."""
        assert step.trap
        path, limit = step.trap.path, step.trap.limit
        is_over = limit is not None and self.outcome.trapped[path] + len(batch) > limit
        singly = len(batch) if is_over else _SAMPLE_SIZE
        for row in trap_records.bad_rows(batch[:singly]):
            self.note(account, step, row)
        if rest := batch[singly:]:
            with self._lock:
                self._failures[account] += len(rest)
                self.outcome.trapped[path] += len(rest)
                self._spools[path].write(trap_records.lines_of(step, rest, fields))

    def arrivals(self, account: object) -> int:
        return self._arrivals[account]

    def failures(self, account: object) -> int:
        return self._failures[account]

    def require_survivors(self, account: object, step: Step, arrived: int) -> None:
        """Losing every row points to a mistake in the flow, not to bad data."""
        if step.trap and not step.trap.allow_all and 0 < arrived == self._failures[account]:
            raise RowError(
                f"{step}: every row failed, {arrived:,} in all. The first: {self._first_failure[account]}. "
                "If that is expected, give the trap allow_all=True"
            )

    def trapped_lines(self, path: str) -> Iterator[pa.RecordBatch]:
        if not (spool := self._spools.get(path)):
            return
        spool.seek(0)
        while lines := spool.read(1 << 22) + spool.readline():
            yield trap_records.as_batch(lines)

    def close(self) -> None:
        for spool in self._spools.values():
            spool.close()

    def _trap(self, step: Step, note: BadLine | BadRow) -> None:
        assert step.trap
        path, limit = step.trap.path, step.trap.limit
        self.outcome.trapped[path] += 1
        if limit is not None and self.outcome.trapped[path] > limit:
            raise RowError(f"{step}: the trap {path} is over its limit of {limit:,} rows. The last: {note.describe()}")
        record = trap_records.record_of(step, note)
        if len(sample := self.outcome.samples.setdefault(path, [])) < _SAMPLE_SIZE:
            sample.append(record)
        if path not in self._spools:
            self._spools[path] = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115  (closed in `close`)
        self._spools[path].write(trap_records.line_of(record))
