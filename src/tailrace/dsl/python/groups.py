"""The task that streams each group through a function."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO, Any, Generic, TypeVar

import pyarrow as pa

from tailrace.dsl.python.from_arrow import Row, as_rows
from tailrace.dsl.python.task import BATCH_ROWS, PythonTask, slices
from tailrace.dsl.python.values import Misfit, as_batch
from tailrace.plan import types as t
from tailrace.plan.runtime import Note
from tailrace.plan.steps import Step

T = TypeVar("T")


class _InputFailed(BaseException):
    """Carries an error from further up the pipe through the user's function, past its `except Exception`."""


class GroupTask(PythonTask):
    """Each result gains its group's keys. Under a trap, a failing group gives nothing and all its rows are trapped."""

    def __init__(self, function: Callable[..., Any], keys: t.Fields, fields: t.Fields, step: Step) -> None:
        super().__init__(step)
        self._function, self._keys, self._fields = function, keys, fields

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        run = self._run_trapped if self._step.trap else self._run
        results = chain.from_iterable(run(rows) for _, rows in groupby(_rows_of(batches), self._key_getter()))
        try:
            while chunk := list(islice(results, BATCH_ROWS)):
                yield from (item for item in chunk if not isinstance(item, dict))
                yield self._convert([item for item in chunk if isinstance(item, dict)])
        except _InputFailed as carrier:
            raise carrier.args[0] from carrier.args[0].__cause__

    def _run(self, rows: Iterator[Row]) -> Iterator[Row | Note]:
        first = next(rows)
        key = {name: first[name] for name in self._keys}
        try:
            yield from self._results(key, chain([first], rows))
        except Exception as error:
            yield self._failed(key, error)

    def _run_trapped(self, rows: Iterator[Row]) -> Iterator[Row | Note]:
        arrived, made = _Spool[Row](), _Spool[Row]()
        recorded = (arrived.add(row).copy() for row in rows)
        first = next(recorded)
        results = self._results({name: first[name] for name in self._keys}, chain([first], recorded))
        try:
            while chunk := list(islice(results, BATCH_ROWS)):
                as_batch(chunk, self._fields)  # a misfit must fail this group, not a later batch
                for result in chunk:
                    made.add(result)
        except Exception as error:
            yield from (self._failed(row, error) for row in chain(arrived, rows))
        else:
            yield from made

    def _results(self, key: Row, rows: Iterator[Row]) -> Iterator[Row]:
        results = self._function(rows)
        for result in [results] if isinstance(results, Mapping) else results or ():
            if not isinstance(result, Mapping):
                raise Misfit(f"a row must be a dict, not {result!r:.100}")
            yield {**key, **result}

    def _convert(self, results: list[Row]) -> pa.RecordBatch:
        try:
            return as_batch(results, self._fields)
        except Misfit:
            for result in results:
                try:
                    as_batch([result], self._fields)
                except Misfit as misfit:
                    self._failed({name: result[name] for name in self._keys}, misfit)
            raise

    def _key_getter(self) -> Callable[[Row], object]:
        if not self._keys:
            return lambda row: None
        getter = itemgetter(*self._keys)
        if any(t.holds(kind, *t.FLOATS) for kind in self._keys.values()):
            return lambda row: repr(getter(row))  # NaN is one group, though not equal to itself
        return getter


def _rows_of(batches: Iterator[pa.RecordBatch]) -> Iterator[Row]:
    try:
        for batch in slices(batches):
            yield from as_rows(batch)
    except Exception as error:
        raise _InputFailed(error) from None


class _Spool(Generic[T]):
    """Items in order, on disk once they are many."""

    def __init__(self) -> None:
        self._items: list[T] = []
        self._file: IO[bytes] | None = None
        self._chunks = 0

    def add(self, item: T) -> T:
        if len(self._items) == 8 * BATCH_ROWS:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (closed when read or collected)
            pickle.dump(self._items, self._file)
            self._items, self._chunks = [], self._chunks + 1
        self._items.append(item)
        return item

    def __iter__(self) -> Iterator[T]:
        if self._file:
            with self._file as file:
                file.seek(0)
                for _ in range(self._chunks):
                    yield from pickle.load(file)
        yield from self._items
