"""Tasks that see whole Arrow batches."""

import secrets
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from tailrace.dsl.python.counters import counting_if_successful
from tailrace.dsl.python.from_arrow import as_rows
from tailrace.dsl.python.rows import Shape
from tailrace.dsl.python.task import PythonTask, reason_for
from tailrace.dsl.python.values import Misfit
from tailrace.errors import RowError
from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema, flaw_in, type_of
from tailrace.plan.runtime import Note
from tailrace.plan.steps import Step


class BatchTask(PythonTask):
    """Under a trap, a failing batch is halved until the rows at fault are found: batch sizes then change nothing."""

    def __init__(self, function: Callable[[pa.RecordBatch], Any], shape: Shape, step: Step) -> None:
        super().__init__(step)
        self._function, self._shape = function, shape

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        for batch in batches:
            yield from self._attempt(batch)

    def _attempt(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch | Note]:
        try:
            with counting_if_successful():
                made = self._convert(self._function(batch), batch.num_rows)
        except Exception as error:
            if batch.num_rows == 1:
                yield self._failed(as_rows(batch)[0], error)
            elif self._step.trap is None:
                raise RowError(f"{self._step}: {reason_for(error)}, in a batch of {batch.num_rows:,} rows") from error
            else:
                yield from self._attempt(batch.slice(0, batch.num_rows // 2))
                yield from self._attempt(batch.slice(batch.num_rows // 2))
        else:
            yield from self._shape.combine(batch, made).to_batches()

    def _convert(self, result: Any, rows: int) -> pa.Table:
        fields = self._shape.fields
        if not (isinstance(result, dict) or hasattr(result, "__arrow_c_stream__")):
            raise Misfit(f"map_batches needs an Arrow batch or table, or a dict of columns, not {result!r:.100}")
        table = pa.table(result)
        if self._shape.added and table.num_rows != rows:
            raise Misfit(f"with adds=, a batch of {rows:,} rows must give as many, not {table.num_rows:,}")
        for name, kind in fields.items():
            if name not in table.schema.names:
                raise Misfit(f'no column for the field "{name}"')
            found = table[name].type
            if found != pa.null() and _family(type_of(found, name)) not in _accepted(kind):
                raise Misfit(f'the field "{name}" is {kind}, and the column is {found}')
        table = table.select(list(fields)).cast(arrow_schema(fields))
        if flaw := flaw_in(table):
            raise Misfit(flaw)
        return table.combine_chunks()


def _family(kind: t.Type) -> object:
    if kind in t.INTEGERS or kind in t.FLOATS:
        return int if kind in t.INTEGERS else float
    return kind if isinstance(kind, t.Primitive) else type(kind)


def _accepted(kind: t.Type) -> set[object]:
    return {_family(kind), int} if kind in t.FLOATS else {_family(kind)}


class DebugTask(PythonTask):
    def __init__(self, prefix: str, names: list[str], every: int, step: Step) -> None:
        super().__init__(step)
        self._prefix, self._names, self._every = prefix, names, every

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        seen = 0
        for batch in batches:
            shown = batch.select(self._names).take(pa.arange(-seen % self._every, batch.num_rows, self._every))
            for row in as_rows(shown):
                print(f"{self._prefix}: {row}", file=sys.stderr)
            seen += batch.num_rows
            yield batch


class NumberingTask(PythonTask):
    """Adds a mark that is this task's own, and each row's place among the task's rows."""

    def __init__(self, mark: str, place: str, step: Step) -> None:
        super().__init__(step)
        self._mark, self._place = mark, place

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        mark, seen = pa.scalar(secrets.randbits(63), pa.int64()), 0
        for batch in batches:
            places = pa.arange(seen, seen + batch.num_rows)
            yield batch.append_column(self._mark, pa.repeat(mark, batch.num_rows)).append_column(self._place, places)
            seen += batch.num_rows
