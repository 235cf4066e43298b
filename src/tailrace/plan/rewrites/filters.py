"""Test each condition that cannot fail as early as it may be. DuckDB would leave one with a cast in it where it is."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import Call, Column, Expression, WindowCall, columns_in, parts, substitute
from tailrace.plan.functions import all_of, can_fail
from tailrace.plan.functions.cost import is_quick
from tailrace.plan.functions.windows import shape_of
from tailrace.plan.steps import Step

# By side, the joins that give its rows as they are or not at all.
_KEEPS_ROWS_OF = (("inner", "cross", "left", "semi", "anti"), ("inner", "cross", "right"))
_MOST_CALLS = 12  # in a test that takes in the fields computed before it


class Test(NamedTuple):
    condition: Expression
    names: set[str]  # of the fields that it reads
    step: Step

    def in_terms_of(self, values: Mapping[str, Expression]) -> Test | None:
        """None if a field is missing, or is computed in a way that is not worth doing twice."""
        if not self.names <= values.keys():
            return None
        if all(isinstance(values[name], Column) and columns_in(values[name]) == {name} for name in self.names):
            return self
        computed = [values[name] for name in self.names if not isinstance(values[name], Column)]
        condition = substitute(self.condition, lambda part: values[part.name] if isinstance(part, Column) else part)
        if computed and not (all(map(columns_in, computed)) and is_quick(*computed) and _is_short(condition)):
            return None
        return Test(condition, columns_in(condition), self.step)


def filter_early(roots: Sequence[n.Node], settled: Callable[[n.Node], bool]) -> list[n.Node]:
    """No condition passes a step that could fail on the rows it removes, or rows that another node reads."""
    nodes = [node for node in n.walk(*roots, stop=settled) if not settled(node)]
    if not (moving := {node for node in nodes if isinstance(node, n.Filter) and not can_fail(node.condition)}):
        return list(roots)
    uses = n.count_uses(*roots, stop=settled)
    arriving: dict[n.Node, list[Test]] = {}
    after: dict[n.Node, list[Test]] = {}
    before: dict[n.Node, list[list[Test]]] = {}  # for each input
    for node in reversed(nodes):
        tests = arriving.pop(node, [])
        after[node], before[node] = ([], [[*tests_of(node), *tests]]) if node in moving else _divided(node, tests)
        for place, below in enumerate(node.inputs):
            if uses[below] == 1 and not settled(below):
                arriving[below], before[node][place] = before[node][place], []

    made: dict[n.Node, n.Node] = {}
    for node in nodes:
        inputs = list(map(_filtered, (made.get(each, each) for each in node.inputs), before[node], strict=True))
        plain = inputs[0] if node in moving else n.with_inputs(node, inputs)
        made[node] = _filtered(plain, after[node])
    return [made.get(root, root) for root in roots]


def tests_of(node: n.Filter) -> Iterator[Test]:
    pending = [node.condition]
    while pending:
        part = pending.pop()
        if isinstance(part, Call) and part.function == "and":
            pending.extend(reversed(part.arguments))
        else:
            yield Test(part, columns_in(part), node.step)


def _divided(node: n.Node, tests: list[Test]) -> tuple[list[Test], list[list[Test]]]:
    """The tests that stay after a node, and those for each of its inputs."""
    sources = passable_fields(node) if tests else []
    staying, below = list[Test](), [list[Test]() for _ in node.inputs]
    for test in tests:
        ways = {side: moved for side, values in enumerate(sources) if values and (moved := test.in_terms_of(values))}
        if staying and isinstance(node, n.Project) and not is_quick(test.condition):
            ways = {}  # the earlier test may be there to spare it a long text
        for side, moved in ways.items():
            below[side].append(moved)
            if isinstance(node, n.Join) and len(ways) == 1:
                below[1 - side] += _on_other_keys(node, side, test)
        if not ways:
            staying.append(test)
    return staying, below


def passable_fields(node: n.Node) -> Sequence[Mapping[str, Expression]]:
    """For each input, the fields by which a row may as well be dropped there, in terms of that input's."""
    match node:
        case n.Project() if not can_fail(*node.columns.values(), *node.verified):
            return [node.columns]
        case n.Sort() | n.Union():
            return [n.columns_of(node, node.fields)] * len(node.inputs)
        case n.Explode():
            return [n.columns_of(node, node.input.fields.keys() - {node.name})]
        case n.Window():
            return [as_keys(node, set(node.input.fields).intersection(*map(_partition_of, node.calls.values())))]
        case n.Join():
            sides = zip(node.inputs, _KEEPS_ROWS_OF, strict=True)
            return [n.columns_of(rows, rows.fields if node.how in kinds else ()) for rows, kinds in sides]
    return []


def as_keys(node: n.Node, names: Iterable[str]) -> dict[str, Expression]:
    """The fields of which any test says the same for equal values. It could tell one zero from the other."""
    return n.columns_of(node, (name for name in names if not t.holds(node.fields[name], *t.FLOATS)))


def _partition_of(call: WindowCall) -> set[str]:
    shape = shape_of(call)
    return {key.name for key in call.arguments[shape.own :][: shape.partition] if isinstance(key, Column)}


def _on_other_keys(join: n.Join, side: int, test: Test) -> list[Test]:
    """A test of one side's keys holds of the keys that they match."""
    rows, others = join.inputs[side], as_keys(join.inputs[1 - side], (pair[1 - side] for pair in join.keys))

    def origin(name: str) -> object:
        """A key may be a copy of the field."""
        value = rows.columns[name] if isinstance(rows, n.Project) else name
        return value.name if isinstance(value, Column) else value

    keys = {origin(pair[side]): others[pair[1 - side]] for pair in join.keys if pair[1 - side] in others}
    moved = test.in_terms_of({name: keys[origin(name)] for name in test.names if origin(name) in keys})
    return [moved] if moved and is_quick(test.condition) else []


def _is_short(condition: Expression) -> bool:
    return sum(isinstance(part, Call) for part in parts(condition)) <= _MOST_CALLS


def _filtered(node: n.Node, tests: Sequence[Test]) -> n.Node:
    for step, run in groupby(tests, lambda test: test.step):
        node = n.Filter(step, (node,), all_of([test.condition for test in run]))
    return node
