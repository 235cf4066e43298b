"""Join the results of one family of routines by laying their columns side by side.

Several algorithms on one graph each give a row for every vertex. When kernels made them, the rows are in the same
order, so there is nothing to look up.
"""

from collections.abc import Callable, Sequence

from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan.expressions import Column
from tailrace.plan.runtime import Runner


def align_joins(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    def change(node: n.Node) -> n.Node:
        if not isinstance(node, n.Join) or node.how not in ("inner", "left") or node.condition or len(node.keys) != 1:
            return node
        left, right = (_Side.of(each, settled) for each in node.inputs)
        if not (left and right and left.routine.family is right.routine.family):
            return node
        if node.keys[0][0] not in left.keys or node.keys[0][1] not in right.keys:
            return node
        inputs, family = left.routine.inputs + right.routine.inputs, left.routine.family
        run, description = _Aligned(node, left, right), left.routine.description
        return n.Routine(node.step, inputs, run, node.fields, description, family, left.keys | right.keys)

    return n.rebuild(*roots, change=change, stop=settled)


@frozen
class _Side:
    """Fields that are picked or renamed from a routine's."""

    routine: n.Routine
    origins: dict[str, str]

    @classmethod
    def of(cls, node: n.Node, settled: Callable[[n.Node], bool]) -> _Side | None:
        origins = {name: name for name in node.fields}
        while isinstance(node, n.Project) and not node.verified and not settled(node):
            copied = {name: value.name for name, value in node.columns.items() if isinstance(value, Column)}
            if len(copied) < len(node.columns):
                return None
            origins, node = {name: copied[origin] for name, origin in origins.items()}, node.input
        return cls(node, origins) if isinstance(node, n.Routine) and not settled(node) else None

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(name for name, origin in self.origins.items() if origin in self.routine.keys)

    def run(self, runner: Runner, inputs: Sequence[n.Node]) -> n.Node:
        result, step = self.routine.run(runner, *inputs), self.routine.step
        if isinstance(result, n.Table):
            return n.Table(step, (), result.data.select(list(self.origins.values())).rename_columns(list(self.origins)))
        columns = {name: Column(result.fields[origin], (), origin) for name, origin in self.origins.items()}
        return n.Project(step, (result,), columns)


@frozen
class _Aligned:
    join: n.Join
    left: _Side
    right: _Side

    def __call__(self, runner: Runner, *inputs: n.Node) -> n.Node:
        split = len(self.left.routine.inputs)
        left, right = self.left.run(runner, inputs[:split]), self.right.run(runner, inputs[split:])
        if not (isinstance(left, n.Table) and isinstance(right, n.Table)):
            return n.with_inputs(self.join, (left, right))
        columns = left.data.columns + right.data.columns
        return n.Table(self.join.step, (), left.data.from_arrays(columns, list(self.join.fields)))
