"""The task that streams each group through a function."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO, Any, NamedTuple

import pyarrow as pa

from tailrace.dsl.python.from_arrow import Row, as_rows
from tailrace.dsl.python.task import BATCH_ROWS, Pace, PythonTask
from tailrace.dsl.python.values import Misfit, as_table, misfits_among
from tailrace.plan import types as t
from tailrace.plan.runtime import Note
from tailrace.plan.steps import Step

_SMALL, _CHECKED_AT_ONCE = 64, 128  # rows, and groups


class _SmallGroup(NamedTuple):
    rows: list[Row]
    results: list[Row]


class _InputFailed(BaseException):
    """Carries an error from further up the pipe through the user's function, past its `except Exception`."""


class GroupTask(PythonTask):
    """Each result gains its group's keys. Under a trap, a failing group gives nothing and all its rows are trapped."""

    def __init__(self, function: Callable[..., Any], keys: t.Fields, fields: t.Fields, step: Step) -> None:
        super().__init__(step)
        self._function, self._keys, self._fields = function, keys, fields

    def _process(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch | Note]:
        groups = (rows for _, rows in groupby(_rows_of(batches), self._key_getter()))
        results = self._run_trapped(groups) if self._step.trap else chain.from_iterable(map(self._run, groups))
        pace = Pace()
        try:
            while chunk := list(islice(results, pace.rows)):
                yield from (item for item in chunk if not isinstance(item, dict))
                made = self._convert([item for item in chunk if isinstance(item, dict)])
                pace.adjust(len(chunk), made)
                yield from made.to_batches()
        except _InputFailed as carrier:
            raise carrier.args[0] from carrier.args[0].__cause__

    def _run(self, rows: Iterator[Row]) -> Iterator[Row | Note]:
        first = next(rows)
        key = {name: first[name] for name in self._keys}
        try:
            yield from self._results(key, chain([first], rows))
        except Exception as error:
            yield self._failed(key, error)

    def _run_trapped(self, groups: Iterator[Iterator[Row]]) -> Iterator[Row | Note]:
        """A misfit must fail its own group, not a later batch. Small groups are checked many at a time."""
        unchecked: list[_SmallGroup] = []
        for rows in groups:
            head, rest, made = list(islice(rows, _SMALL)), _Spool(), _Spool()
            key = {name: head[0][name] for name in self._keys}
            results = self._results(key, map(dict.copy, chain(head, map(rest.add, rows))))
            try:
                chunk = list(islice(results, _SMALL))
                if is_small := max(len(head), len(chunk)) < _SMALL:
                    unchecked.append(_SmallGroup(head, chunk))
                while chunk and not is_small:
                    as_table(chunk, self._fields)
                    for result in chunk:
                        made.add(result)
                    chunk = list(islice(results, BATCH_ROWS))
            except Exception as error:
                yield from self._checked(unchecked)
                yield from (self._failed(row, error) for row in chain(head, rest, rows))
            else:
                if not is_small or len(unchecked) == _CHECKED_AT_ONCE:
                    yield from chain(self._checked(unchecked), made)
        yield from self._checked(unchecked)

    def _checked(self, groups: list[_SmallGroup]) -> Iterator[Row | Note]:
        """Empty the list, giving each group's results, or else its rows as failures."""

        def convert(some: list[_SmallGroup]) -> pa.Table:
            return as_table([result for group in some for result in group.results], self._fields)

        misfits = dict(misfits_among(groups, convert)) if groups else {}
        for place, (rows, results) in enumerate(groups):
            yield from (self._failed(row, misfits[place]) for row in rows) if place in misfits else results
        groups.clear()

    def _results(self, key: Row, rows: Iterator[Row]) -> Iterator[Row]:
        results = self._function(rows)
        for result in [results] if isinstance(results, Mapping) else results or ():
            if not isinstance(result, Mapping):
                raise Misfit(f"a row must be a dict, not {result!r:.100}")
            yield {**key, **result}

    def _convert(self, results: list[Row]) -> pa.Table:
        try:
            return as_table(results, self._fields)
        except Misfit:
            for place, misfit in misfits_among(results, lambda some: as_table(some, self._fields)):
                self._failed({name: results[place][name] for name in self._keys}, misfit)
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
        for batch in Pace(BATCH_ROWS).slices(batches):
            yield from as_rows(batch)
    except Exception as error:
        raise _InputFailed(error) from None


class _Spool:
    """Rows in order, on disk once they are many."""

    def __init__(self) -> None:
        self._items: list[Row] = []
        self._file: IO[bytes] | None = None
        self._chunks = 0

    def add(self, item: Row) -> Row:
        if len(self._items) == 8 * BATCH_ROWS:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (closed when read or collected)
            pickle.dump(self._items, self._file)
            self._items, self._chunks = [], self._chunks + 1
        self._items.append(item)
        return item

    def __iter__(self) -> Iterator[Row]:
        if self._file:
            with self._file as file:
                file.seek(0)
                for _ in range(self._chunks):
                    yield from pickle.load(file)
        yield from self._items
