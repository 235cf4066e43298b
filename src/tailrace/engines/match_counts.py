"""Count a regex's matches by running it once for each distinct piece of text, not once for each line.

If no match can hold a space or a comma, the matches in a text are those in the pieces between its spaces and commas.
A kernel counts the pieces. The plan's own steps then run on the distinct ones, and add up their counts.
"""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from queue import SimpleQueue

import pyarrow as pa

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, column
from tailrace.plan.functions import call, can_fail
from tailrace.plan.functions.aggregates import aggregate
from tailrace.plan.regex import only_within_pieces
from tailrace.plan.runtime import Runner

_WEIGHT = f"{n.HIDDEN}weight"
_SMALL_BYTES = 8 << 20  # below this, loading the kernel takes longer than it saves
_MOST_COUNTER_BYTES = 256 << 20
_ROOM_ON_AN_EXECUTOR = (1, 512 << 20)  # threads, and memory of which a counter takes a quarter
_NOT_LETTERS = "".join(filter(lambda character: not character.isalpha(), map(chr, range(128))))


def count_matches_by_piece(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    uses = n.count_uses(*roots, stop=settled)
    changed: dict[n.Node, n.Node] = {}
    for node in n.walk(*roots, stop=settled):
        if settled(node):
            changed[node] = node
        elif shape := _Shape.of(node, uses, settled):
            changed[node] = shape.rewritten(changed[shape.steps[0].input])
        else:
            changed[node] = n.with_inputs(node, (changed[each] for each in node.inputs))
    return [changed[root] for root in roots]


@dataclass(frozen=True)
class _Shape:
    """A count, over row-wise steps that see nothing of a text field but its matches."""

    count: n.Aggregate
    steps: list[n.Node]  # from the first that reads the text
    text: str
    separators: str
    lowered: bool

    @classmethod
    def of(cls, node: n.Node, uses: Counter[n.Node], settled: Callable[[n.Node], bool]) -> _Shape | None:
        if not isinstance(node, n.Aggregate) or not node.keys:
            return None
        if any(each.function != "count_rows" for each in node.calls.values()):
            return None
        steps: list[n.Node] = []
        step = node.input
        while _is_harmless(step) and uses[step] == 1 and not settled(step):
            steps.insert(0, step)
            if isinstance(step, n.Explode) and (found := _matching(step)) and uses[step.input] == 1:
                return None if settled(step.input) else cls(node, [step.input, *steps], *found)
            step = step.input
        return None

    def rewritten(self, texts: n.Node) -> n.Node:
        step = self.count.step
        fields = t.Fields({self.text: t.TEXT, _WEIGHT: t.INT64})
        weight = column(_WEIGHT, t.INT64)

        def count_pieces(runner: Runner, rows: n.Node) -> n.Node:
            room = (runner.threads, runner.kernel_memory) if runner.kernel_memory else _ROOM_ON_AN_EXECUTOR
            task = _Counting(self.separators.encode(), self.lowered, list(fields), *room)
            return n.Transform(step, (rows,), lambda _: task, fields)

        source = n.selection(step, texts, [self.text])
        node: n.Node = n.Routine(step, (source,), count_pieces, fields, "a kernel counts the pieces of each text")
        for each in self.steps:
            node = replace(each, inputs=(node,))
            node = replace(node, columns={**node.columns, _WEIGHT: weight}) if isinstance(node, n.Project) else node
        [total] = aggregate("sum", weight).arguments
        summed = n.Aggregate(step, (node,), self.count.keys, {_WEIGHT: total})  # type: ignore[dict-item]
        count = call("or_null", call("cast", column(_WEIGHT, total.type), options=(t.INT64,)))
        keys = {key: column(key, summed.fields[key]) for key in self.count.keys}
        return n.Project(step, (summed,), {**keys, **dict.fromkeys(self.count.calls, count)})


def _is_harmless(node: n.Node) -> bool:
    """Whether a step treats equal rows alike and never fails, so that it may see one in place of many."""
    match node:
        case n.Project(columns=columns, verified=verified):
            return not can_fail(*columns.values(), *verified)
        case n.Filter(condition=condition):
            return not can_fail(condition)
    return isinstance(node, n.Explode) and node.position is None


def _matching(explode: n.Explode) -> tuple[str, str, bool] | None:
    """The text field, the separators and whether the text is lower-cased, if just its matches are exploded."""
    project = explode.input
    if not isinstance(project, n.Project) or list(project.columns) != [explode.name] or project.verified:
        return None
    matches = project.columns[explode.name]
    if not isinstance(matches, Call) or matches.function != "extract_all" or can_fail(matches):
        return None
    text = matches.arguments[0]
    lowered = isinstance(text, Call) and text.function == "lower"
    text = text.arguments[0] if lowered else text
    regex = str(matches.options[0])
    separators = "".join(character for character in _NOT_LETTERS if only_within_pieces(regex, character))
    return (text.name, separators, lowered) if isinstance(text, Column) and " " in separators else None


@dataclass(frozen=True)
class _Counting:
    """A task from texts to pieces with their counts. A piece may come more than once."""

    separators: bytes
    lowered: bool
    names: list[str]
    threads: int
    memory: int

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        first: list[pa.RecordBatch] = []
        size = 0
        while size < _SMALL_BYTES:
            if (batch := next(batches, None)) is None:
                return (self._weighted(each[0]) for each in first)
            first.append(batch)
            size += batch.nbytes
        return self._count(chain(first, batches))

    def _weighted(self, pieces: pa.Array, counts: pa.Array | None = None) -> pa.RecordBatch:
        if counts is None:
            ones = pa.py_buffer((1).to_bytes(8, sys.byteorder) * len(pieces))
            counts = pa.Array.from_buffers(pa.int64(), len(pieces), [None, ones])
        return pa.RecordBatch.from_arrays([pieces, counts], self.names)

    def _count(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from tailrace.kernels.pieces import PieceCounter

        most_bytes = min(_MOST_COUNTER_BYTES, self.memory // (4 * self.threads))
        new_counter = partial(PieceCounter, self.separators, fold_case=self.lowered)
        idle: SimpleQueue[PieceCounter] = SimpleQueue()
        for _ in range(self.threads):
            idle.put(new_counter())

        def add(texts: pa.Array) -> list[pa.RecordBatch]:
            counter = idle.get()
            try:
                results = [self._weighted(pa.concat_arrays(long))] if (long := counter.add(texts)) else []
                if counter.nbytes > most_bytes:
                    results.append(self._weighted(*counter.result()))
                    counter = new_counter()
                return results
            finally:
                idle.put(counter)

        with ThreadPoolExecutor(self.threads, "tailrace-count") as pool:
            running: deque[Future[list[pa.RecordBatch]]] = deque()
            for batch in batches:
                running.append(pool.submit(add, batch[0]))
                if len(running) > 2 * self.threads:
                    yield from running.popleft().result()
            for future in running:
                yield from future.result()
        total = idle.get()
        while not idle.empty():
            total.merge(idle.get())
        yield self._weighted(*total.result())
