"""Reading a family's rows, and deciding on the way whether kernels will work on them."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import pyarrow as pa

from tailrace.dsl.expr import col
from tailrace.dsl.pipe import Pipe
from tailrace.graph.piped import PipedFamily
from tailrace.graph.shape import Family, bound, flag_field
from tailrace.plan.arrow import arrow_schema
from tailrace.plan.nodes import Table
from tailrace.plan.runtime import Runner

if TYPE_CHECKING:
    from tailrace.graph.interned import InternedFamily

SMALL_GRAPH = 100_000  # rows on which DuckDB is done too soon for kernels to repay their start
_LARGE_ON_A_CLUSTER = 16 << 20  # bytes of edges, which repay starting Python on the executors
_MOST_EDGES_ON_A_DRIVER, _MEMORY_ON_A_DRIVER = 10_000_000, 2 << 30
_READ_AHEAD_BYTES = 64 << 20  # with more, the readers would crowd out the interning


class Loaded:
    """A family during one run. `interned` is None if its graphs are left to the engine."""

    def __init__(self, runner: Runner, family: Family, edges: Pipe, listed: Pipe | None) -> None:
        self._runner, self._family = runner, family
        self._spread_bytes = _spread_bytes(runner, runner.size_of(edges.node))
        self._edges, self._listed = _plain_edges(family, edges), listed
        if listed is not None:
            self._listed = listed.select(id=col("id").cast(family.id_type))
        self._small: list[pa.RecordBatch] | None = None
        self.interned: InternedFamily | None = None
        if runner.kernel_memory:
            self._read()

    @property
    def is_small(self) -> bool:
        return self._small is not None

    @cached_property
    def piped(self) -> PipedFamily:
        return PipedFamily(self._runner, self._family, self._edges, self._listed, self._spread_bytes)

    def intern_after_all(self) -> None:
        small, self._small = self._small, None
        self.interned = self._intern(small or (), self._runner.kernel_memory)

    @property
    def may_come_to_the_driver(self) -> bool:
        return not self._runner.kernel_memory and self.piped.most_edges <= _MOST_EDGES_ON_A_DRIVER

    @cached_property
    def on_the_driver(self) -> InternedFamily | None:
        with closing(self._batches()) as batches:
            return self._intern(batches, _MEMORY_ON_A_DRIVER)

    def _read(self) -> None:
        with closing(self._batches()) as batches:
            first, rows = deque[pa.RecordBatch](), 0
            for batch in batches:
                first.append(batch)
                rows += batch.num_rows
                if rows > SMALL_GRAPH:
                    self.interned = self._intern(chain(_drained(first), batches), self._runner.kernel_memory)
                    return
        self._small = list(first)
        self._edges = _from_batches(self._edges, first)
        if self._listed is not None:
            self._listed = _from_batches(self._listed, first)

    def _batches(self) -> Generator[pa.RecordBatch]:
        for pipe in [self._edges] if self._listed is None else [self._listed, self._edges]:
            yield from self._runner.batches(pipe.node)

    def _intern(self, batches: Iterable[pa.RecordBatch], memory: int) -> InternedFamily | None:
        """Read on this thread while another interns."""
        from tailrace.graph.interned import InternedFamily

        interned = InternedFamily(self._runner, self._family)
        waiting: deque[tuple[Future[bool], int]] = deque()
        waiting_bytes = 0

        def fits_with(batch: pa.RecordBatch) -> bool:
            if interned.nbytes <= memory:
                interned.add(batch)
            return interned.nbytes <= memory

        with ThreadPoolExecutor(1, "tailrace-intern") as pool:
            for batch in batches:
                waiting.append((pool.submit(fits_with, batch), batch.nbytes))
                waiting_bytes += waiting[-1][1]
                while waiting_bytes > min(_READ_AHEAD_BYTES, memory // 4):
                    fits, done_bytes = waiting.popleft()
                    waiting_bytes -= done_bytes
                    if not fits.result():
                        return None
        return interned if all(fits.result() for fits, _ in waiting) and interned.finish() else None


def _spread_bytes(runner: Runner, size: int | None) -> int:
    """Roughly the size of a large graph on a cluster, and 0 for any other."""
    return size if not runner.kernel_memory and size and size >= _LARGE_ON_A_CLUSTER else 0


def _plain_edges(family: Family, edges: Pipe) -> Pipe:
    """`src`, `dst`, any `weight` as int64 or float64, and a flag for each condition."""
    values = {"src": col(family.src).cast(family.id_type), "dst": col(family.dst).cast(family.id_type)}
    if family.weight is not None:
        values["weight"] = col(family.weight).cast(int if family.whole_weights else float)
    flags = {flag_field(place): bound(each).fill_null(False) for place, each in enumerate(family.conditions)}
    return edges.select(**values, **flags)


def _drained(batches: deque[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    while batches:
        yield batches.popleft()


def _from_batches(like: Pipe, batches: Iterable[pa.RecordBatch]) -> Pipe:
    schema = arrow_schema(like.fields)
    return Pipe(Table(like.node.step, (), pa.Table.from_batches([b for b in batches if b.schema == schema], schema)))
