"""Running an algorithm, with kernels if the graph was interned and otherwise with pipes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from tailrace.dsl.pipe import Pipe
from tailrace.frozen import frozen
from tailrace.graph.piped import Piped, PipedFamily
from tailrace.graph.shape import Shape
from tailrace.graph.workspace import TooManyRounds, Workspace
from tailrace.plan.nodes import Node, Table
from tailrace.plan.runtime import Runner
from tailrace.plan.steps import Step, within
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.graph.interned import Interned

ROUNDS_ON_A_SMALL_GRAPH: int | None = 100
ROUNDS_ON_A_CLUSTER = 50  # of a search, after which its edges are better fetched


class Algorithm(ABC):
    """The two ways give the same rows. `given` are pipes that the user passed, such as the vertices to start from."""

    is_search = False  # whether it takes a round for each edge of some path

    @property
    def gives_every_vertex(self) -> bool:
        """Whether the result has a row for each vertex; with kernels, in the order of their codes."""
        return True

    @abstractmethod
    def fields(self, shape: Shape) -> Fields: ...

    @abstractmethod
    def with_pipes(self, graph: Piped, *given: Pipe) -> Pipe: ...

    @abstractmethod
    def with_kernels(self, graph: Interned, *given: Pipe) -> pa.Table: ...


@frozen(eq=False)
class Run:
    """What a graph's `Routine` calls. Its inputs are the edges, the vertices if listed, and the given pipes."""

    step: Step
    shape: Shape
    algorithm: Algorithm

    def __call__(self, runner: Runner, *inputs: Node) -> Node:
        with within(self.step):
            return runner.once(self, lambda: self._result(runner, *map(Pipe, inputs)))

    def _result(self, runner: Runner, edges: Pipe, *given: Pipe) -> Node:
        from tailrace.graph.loading import Loaded

        family = self.shape.family
        listed, given = (given[0], given[1:]) if family.listed else (None, given)
        loaded = runner.once((family, len(family.conditions)), lambda: Loaded(runner, family, edges, listed))
        if loaded.is_small:
            with suppress(TooManyRounds):
                return self._with_pipes(loaded.piped, Workspace(runner, ROUNDS_ON_A_SMALL_GRAPH), given)
            loaded.intern_after_all()
        interned = loaded.interned
        if self.algorithm.is_search and loaded.may_come_to_the_driver:
            with suppress(TooManyRounds):
                return self._with_pipes(loaded.piped, Workspace(runner, ROUNDS_ON_A_CLUSTER), given)
            interned = loaded.on_the_driver
        if interned is None:
            return self._with_pipes(loaded.piped, Workspace(runner), given)

        from tailrace.graph.interned import Interned

        return Table(self.step, (), self.algorithm.with_kernels(Interned(self.shape, interned, runner), *given))

    def _with_pipes(self, held: PipedFamily, work: Workspace, given: Sequence[Pipe]) -> Node:
        result = self.algorithm.with_pipes(Piped(self.shape, held, work), *given)
        return result.select(*self.algorithm.fields(self.shape)).node
