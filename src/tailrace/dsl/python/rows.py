"""Tasks that call a function once a row."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tailrace.dsl.python.from_arrow import as_rows, as_values
from tailrace.dsl.python.task import Pace, PythonTask
from tailrace.dsl.python.values import Misfit, as_array, as_table, misfits_among
from tailrace.frozen import frozen
from tailrace.kernels.arrays import as_arrow
from tailrace.plan.expressions import Column, Literal, PythonCall
from tailrace.plan.runtime import Note
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields


@frozen
class Shape:
    """The fields that a function returns, and whether they join the input row or take its place."""

    fields: Fields
    added: bool

    def combine(self, rows: pa.RecordBatch, made: pa.Table) -> pa.Table:
        if not self.added:
            return made
        return pa.Table.from_arrays([*rows.columns, *made.columns], [*rows.schema.names, *made.schema.names])


class MapTask(PythonTask):
    """One result for each row."""

    def __init__(self, function: Callable[..., Any], shape: Shape, step: Step) -> None:
        super().__init__(step)
        self._function, self._shape = function, shape

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        pace = Pace()
        for batch in pace.slices(batches):
            results, failures = self._call_each(batch)
            try:
                made = self._assemble(batch, *_without(results, failures))
            except Misfit:
                failures |= self._misfits(*_without(results, failures))
                made = self._assemble(batch, *_without(results, failures))
            if failed := sorted(failures):
                yield from map(
                    self._failed, as_rows(_taken(batch, failed)), map(failures.__getitem__, failed), strict=True
                )
            pace.adjust(batch.num_rows, made)
            yield from made.to_batches()

    def _call_each(self, batch: pa.RecordBatch) -> tuple[list[Any], dict[int, Exception]]:
        """A result for each row called, and the exceptions by row. With no trap, the first exception ends the calls."""
        results: list[Any] = []
        failures: dict[int, Exception] = {}
        calls = self._calls(batch)
        while len(results) < batch.num_rows and (self._step.trap or not failures):
            try:
                results.extend(islice(calls, batch.num_rows - len(results)))
                if len(results) < batch.num_rows:  # the function raised it, and `extend` took it for the end
                    raise StopIteration
            except Exception as error:
                failures[len(results)] = error
                results.append(None)
        return results, failures

    def _misfits(self, rows: Sequence[int], results: list[Any]) -> dict[int, Exception]:
        return {rows[place]: misfit for place, misfit in misfits_among(results, self._convert)}

    def _calls(self, batch: pa.RecordBatch) -> Iterator[Any]:
        """Unlike a generator, a `map` goes on to the next row after an exception."""
        return map(self._function, as_rows(batch))

    def _convert(self, results: list[Any]) -> pa.Table:
        return as_table(results, self._shape.fields)

    def _assemble(self, batch: pa.RecordBatch, rows: Sequence[int], results: list[Any]) -> pa.Table:
        made = self._convert(results)
        whole = len(results) == batch.num_rows or not self._shape.added
        return self._shape.combine(batch if whole else _taken(batch, rows), made)


def _taken(batch: pa.RecordBatch, rows: ArrayLike) -> pa.RecordBatch:
    return batch.take(as_arrow(np.asarray(rows, np.int64)))


def _without(results: list[Any], failures: Mapping[int, Exception]) -> tuple[Sequence[int], list[Any]]:
    """The rows that have not failed, and their results."""
    if not failures:
        return range(len(results)), results
    rows = [row for row in range(len(results)) if row not in failures]
    return rows, [results[row] for row in rows]


class FlatMapTask(MapTask):
    """Any number of results for each row. A row that fails gives none."""

    def _calls(self, batch: pa.RecordBatch) -> Iterator[Any]:
        return map(self._results_of, as_rows(batch))

    def _results_of(self, row: Mapping[str, Any]) -> list[Any]:
        results = self._function(row)
        if results is None or isinstance(results, Mapping):
            raise Misfit(f"flat_map needs a list or a generator of dicts, not {results!r:.100}")
        # A generator may yield one dict again and again, changing it in between.
        return [result.copy() if type(result) is dict else result for result in results]

    def _convert(self, results: list[Any]) -> pa.Table:
        return as_table([each for result in results for each in result], self._shape.fields)

    def _assemble(self, batch: pa.RecordBatch, rows: Sequence[int], results: list[Any]) -> pa.Table:
        made = self._convert(results)
        if not self._shape.added:
            return made
        return self._shape.combine(_taken(batch, np.repeat(rows, list(map(len, results)))), made)


class ScalarTask(MapTask):
    """A function of some fields' values, whose result becomes the field `name`."""

    def __init__(self, call: PythonCall, name: str, step: Step) -> None:
        super().__init__(call.function, Shape(Fields({name: call.type}), added=True), step)
        self._call, self._name = call, name

    def _calls(self, batch: pa.RecordBatch) -> Iterator[Any]:
        arguments = [
            as_values(batch[argument.name]) if isinstance(argument, Column) else repeat(argument.value)
            for argument in self._call.arguments
            if isinstance(argument, Column | Literal)
        ]
        return map(self._function, *arguments, strict=True) if arguments else map(operator.call, repeat(self._function))

    def _convert(self, results: list[Any]) -> pa.Table:
        try:
            return pa.table({self._name: as_array(results, self._call.type)})
        except Misfit as misfit:
            raise Misfit(f"its type {misfit}") from None
