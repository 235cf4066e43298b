"""Test each condition that cannot fail as early as it may be, and let a scan skip what it rules out.

DuckDB leaves a condition with a cast in it where it is, and no engine can tell our readers which files to skip.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.comparisons import comparison_in
from tailrace.plan.expressions import Call, Column, Expression, column, columns_in, substitute
from tailrace.plan.functions import all_of, can_fail
from tailrace.plan.functions.cost import is_quick
from tailrace.plan.steps import Step

# By side, the joins that give its rows as they are or not at all.
_KEEPS_ROWS_OF = (("inner", "cross", "left", "semi", "anti"), ("inner", "cross", "right"))


class _Test(NamedTuple):
    condition: Expression
    names: set[str]  # of the fields that it reads
    step: Step

    def renamed(self, names: Mapping[str, str]) -> _Test:
        if all(names[name] == name for name in self.names):
            return self

        def rename(part: Expression) -> Expression:
            return column(names[part.name], part.type) if isinstance(part, Column) else part

        return _Test(substitute(self.condition, rename), {names[name] for name in self.names}, self.step)


def filter_early(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    """No condition passes a step that could fail on the rows it removes, or rows that another node reads."""
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    if not (moving := {node for node in nodes if isinstance(node, n.Filter) and not can_fail(node.condition)}):
        return list(roots)
    uses = n.count_uses(*roots, stop=settled)
    arriving: dict[n.Node, list[_Test]] = {}
    after: dict[n.Node, list[_Test]] = {}
    before: dict[n.Node, list[list[_Test]]] = {}  # for each input
    for node in reversed(nodes):
        tests = arriving.pop(node, [])
        after[node], before[node] = ([], [[*_tests_of(node), *tests]]) if node in moving else _divided(node, tests)
        for place, below in enumerate(node.inputs):
            if uses[below] == 1 and not settled(below):
                arriving[below], before[node][place] = before[node][place], []

    made: dict[n.Node, n.Node] = {}
    for node in nodes:
        inputs = list(map(_filtered, (made.get(each, each) for each in node.inputs), before[node], strict=True))
        plain = inputs[0] if node in moving else n.with_inputs(node, inputs)
        made[node] = _filtered(_narrowed(plain, after[node]), after[node])
    return [made.get(root, root) for root in roots]


def _tests_of(node: n.Filter) -> Iterator[_Test]:
    pending = [node.condition]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and part.function == "and":
            pending.extend(reversed(part.arguments))
        else:
            yield _Test(part, columns_in(part), node.step)


def _divided(node: n.Node, tests: list[_Test]) -> tuple[list[_Test], list[list[_Test]]]:
    """The tests that stay after a node, and those for each of its inputs."""
    copied = _copied_fields(node) if tests else [None] * len(node.inputs)
    staying, below = list[_Test](), [list[_Test]() for _ in node.inputs]
    for test in tests:
        ways = [(place, names) for place, names in enumerate(copied) if names and test.names <= names.keys()]
        if staying and isinstance(node, n.Project) and not is_quick(test.condition):
            ways = []  # the earlier test may be there to spare it a long text
        for place, names in ways:
            below[place].append(test.renamed(names))
        if not ways:
            staying.append(test)
        elif isinstance(node, n.Join) and len(ways) == 1:
            below[1 - ways[0][0]] += _on_other_keys(node, ways[0][0], test)
    return staying, below


def _copied_fields(node: n.Node) -> Sequence[Mapping[str, str] | None]:
    """For each input, its names for the fields on which a row may as well be dropped there."""
    match node:
        case n.Project() if not can_fail(*node.columns.values(), *node.verified):
            return [{name: value.name for name, value in node.columns.items() if isinstance(value, Column)}]
        case n.Sort() | n.Union():
            return [{name: name for name in node.fields}] * len(node.inputs)
        case n.Explode():
            return [{name: name for name in node.input.fields if name != node.name}]
        case n.Join():
            sides = zip(node.inputs, _KEEPS_ROWS_OF, strict=True)
            return [{name: name for name in side.fields} if node.how in kinds else None for side, kinds in sides]
    return [None] * len(node.inputs)


def _on_other_keys(join: n.Join, side: int, test: _Test) -> list[_Test]:
    """A test of one side's keys holds of the keys that they match. Floats may be equal and differ, as zeros do."""
    rows = join.inputs[side]

    def origin(name: str) -> object:
        """A key may be a copy of the field."""
        value = rows.columns[name] if isinstance(rows, n.Project) else name
        return value.name if isinstance(value, Column) else value

    keys = {origin(pair[side]): pair[1 - side] for pair in join.keys if not t.holds(rows.fields[pair[side]], *t.FLOATS)}
    if all(origin(name) in keys for name in test.names) and is_quick(test.condition):
        return [test.renamed({name: keys[origin(name)] for name in test.names})]
    return []


def _narrowed(node: n.Node, tests: Sequence[_Test]) -> n.Node:
    if not (isinstance(node, n.Scan) and tests):
        return node
    partition = set(node.source.partition_fields)
    keep = [test.condition for test in tests if partition and test.names <= partition]
    comparisons = filter(None, (comparison_in(test.condition) for test in tests if test.condition not in keep))
    return replace(node, keep=(*node.keep, *keep), comparisons=(*node.comparisons, *comparisons))


def _filtered(node: n.Node, tests: Sequence[_Test]) -> n.Node:
    for step, run in groupby(tests, lambda test: test.step):
        node = n.Filter(step, (node,), all_of([test.condition for test in run]))
    return node
