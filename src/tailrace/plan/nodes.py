"""The closed set of plan nodes. A node checks itself when built and knows its output fields.

Only `Scan`, `Project`, `Filter`, `Check` and `Transform` can fail on a row. Pipes compute any
fallible key or argument of another node in a `Project` below it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Literal, Protocol

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.comparisons import Comparison
from tailrace.plan.expressions import AggregateCall, Expression, SortKey, WindowCall, column
from tailrace.plan.functions import can_fail
from tailrace.plan.steps import Step
from tailrace.plan.types import Fields

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.runtime import Runner, TaskMaker

HIDDEN = "\0"  # starts the name of a field that we add for a while, and that users never see

JoinKind = Literal["inner", "left", "right", "outer", "semi", "anti", "cross"]


class Readable(Protocol):
    """What a plan knows of a source; `schemes.source.Source` is the whole of it."""

    @property
    def fields(self) -> Fields: ...

    @property
    def partition_fields(self) -> Fields: ...


@frozen(eq=False)
class Node:
    step: Step
    inputs: tuple[Node, ...]
    fields: Fields = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "fields", self._output_fields())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.fields})"

    def _output_fields(self) -> Fields:
        return self.input.fields

    @property
    def input(self) -> Node:
        return self.inputs[0]


@frozen(eq=False)
class Scan(Node):
    """Rows from files. `keep` holds conditions on partition fields, which rule whole files out.

    `comparisons` are conditions on stored fields, by which a scheme may skip rows. The filters above still test all.
    """

    source: Readable
    columns: tuple[str, ...]
    keep: tuple[Expression, ...] = ()
    comparisons: tuple[Comparison, ...] = ()

    def _output_fields(self) -> Fields:
        return self.source.fields.pick(self.columns)


@frozen(eq=False)
class Table(Node):
    """Rows in memory, in the Arrow types of `plan.arrow`."""

    data: pa.Table

    def _output_fields(self) -> Fields:
        from tailrace.plan.arrow import fields_of

        return fields_of(self.data.schema)


@frozen(eq=False)
class Project(Node):
    """One output row for each input row. `verified` expressions give no field, but their failures count."""

    columns: Mapping[str, Expression]
    verified: tuple[Expression, ...] = ()

    def _output_fields(self) -> Fields:
        return Fields({name: value.type for name, value in self.columns.items()})


@frozen(eq=False)
class Filter(Node):
    condition: Expression

    def _output_fields(self) -> Fields:
        require_condition(self.condition)
        return self.input.fields


@frozen(eq=False)
class Check(Node):
    """Fails each row whose condition is not true, unless the run's level is below `level`."""

    condition: Expression
    reason: Expression
    level: str = "strict"

    def _output_fields(self) -> Fields:
        require_condition(self.condition)
        return self.input.fields


@frozen(eq=False)
class Explode(Node):
    """A row for each item of the list `name`, which the item replaces. `position` adds its index, from 0."""

    name: str
    position: str | None = None

    def _output_fields(self) -> Fields:
        kind = self.input.fields.type_of(self.name)
        if not isinstance(kind, t.List):
            raise PlanError(f'"{self.name}" is {kind}, and only a list can be exploded')
        exploded = Fields({**self.input.fields, self.name: kind.item})
        return exploded + {self.position: t.INT64} if self.position else exploded


@frozen(eq=False)
class Aggregate(Node):
    """A row for each distinct key; with no keys, exactly one row."""

    keys: tuple[str, ...]
    calls: Mapping[str, AggregateCall]

    def _output_fields(self) -> Fields:
        return _comparable(self.input.fields, self.keys) + {name: call.type for name, call in self.calls.items()}


@frozen(eq=False)
class Window(Node):
    """Appends a field for each call. Those that depend on ties have one partition and one order."""

    calls: Mapping[str, WindowCall]

    def _output_fields(self) -> Fields:
        return self.input.fields + {name: call.type for name, call in self.calls.items()}


@frozen(eq=False)
class Join(Node):
    """Two inputs that share no field name, with keys of equal types. `condition` must hold as well."""

    how: JoinKind
    keys: tuple[tuple[str, str], ...]
    nulls_equal: bool = False
    condition: Expression | None = None
    small: Literal["left", "right"] | None = None

    def _output_fields(self) -> Fields:
        left, right = (side.fields for side in self.inputs)
        for left_key, right_key in self.keys:
            first, second = _comparable(left, (left_key,))[left_key], right.type_of(right_key)
            if first != second:
                raise PlanError(f'the keys "{left_key}" ({first}) and "{right_key}" ({second}) differ in type')
        if self.condition is not None and can_fail(self.condition):
            raise PlanError("a join's condition must not be able to fail; compute its parts as fields first")
        both = left + right
        return left if self.how in ("semi", "anti") else both


class Union(Node):
    """Every row of every input."""

    def _output_fields(self) -> Fields:
        for other in self.inputs[1:]:
            if other.fields != self.input.fields:
                raise PlanError(f"the pipes' fields differ: ({self.input.fields}) and ({other.fields})")
        return self.input.fields


@frozen(eq=False)
class Sort(Node):
    """An order, which holds through later row-wise nodes, also when they drop its keys."""

    keys: tuple[SortKey, ...]

    def _output_fields(self) -> Fields:
        _comparable(self.input.fields, tuple({key.name: None for key in self.keys}))
        return self.input.fields


@frozen(eq=False)
class Limit(Node):
    """The first rows in the input's order, with ties settled by the fields' values unless `any_rows` will do."""

    count: int
    offset: int = 0
    any_rows: bool = False


@frozen(eq=False)
class Transform(Node):
    """Python code over batches. With `keys`, a task sees whole groups, one after another, each in `order`."""

    make_task: TaskMaker
    output: Fields
    keys: tuple[str, ...] | None = None
    order: tuple[SortKey, ...] = ()
    arguments: tuple[str, ...] | None = None  # the only fields that it looks at, if it passes all on and adds to them

    def _output_fields(self) -> Fields:
        _comparable(self.input.fields, self.keys or ())
        return self.output


@frozen(eq=False)
class Routine(Node):
    """Work whose plan depends on the data, such as a loop: `run(runner, *inputs)` returns the result's node.

    Routines of one `family` promise to read a shared input once between them. Those with `keys` promise more: each
    of these fields has the family's keys, once each, in one order whenever the result is a `Table`; and a second call
    of `run` computes nothing again.
    """

    run: Callable[..., Node]
    output: Fields
    description: str = ""
    family: object = field(default_factory=object)
    keys: frozenset[str] = frozenset()

    def _output_fields(self) -> Fields:
        return self.output

    def expand(self, runner: Runner) -> Node:
        return self.run(runner, *self.inputs)


@frozen(eq=False)
class Generated(Node):
    """Rows that a kernel makes on demand, each time that `batches` is called, already in `order`."""

    batches: Callable[[], Iterator[pa.RecordBatch]]
    output: Fields
    rows: int | None
    order: tuple[SortKey, ...] = ()

    def _output_fields(self) -> Fields:
        return self.output


@frozen(eq=False)
class Kept(Node):
    """Rows that a running engine holds; see `Runner.keep`."""

    output: Fields
    rows: int

    def _output_fields(self) -> Fields:
        return self.output


@frozen(eq=False)
class Cache(Node):
    """Keeps its rows for later runs in this process, in `held`, by engine."""

    held: dict[object, object] = field(default_factory=dict)


@frozen(eq=False)
class Checkpoint(Node):
    """A restart point on disk. Flows split here; an engine passes the rows through."""

    path: str


Graft = tuple[Node, Callable[[Node], Node]]  # a node that stays, and how to build on it


def walk(*roots: Node, stop: Callable[[Node], bool] = lambda node: False) -> Iterator[Node]:
    """Every distinct node, inputs before their users. The inputs of a node that `stop` picks are left out."""
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if not stop(node):
                stack.extend((upstream, False) for upstream in reversed(node.inputs))


def rebuild(*roots: Node, change: Callable[[Node], Node], stop: Callable[[Node], bool]) -> list[Node]:
    """Remake plans from the sources up, passing each node through `change`. What `stop` picks stays as it is."""
    changed: dict[Node, Node] = {}
    for node in walk(*roots, stop=stop):
        changed[node] = node if stop(node) else change(with_inputs(node, [changed[each] for each in node.inputs]))
    return [changed[root] for root in roots]


def graft(*roots: Node, grafts: Mapping[Node, Graft], stop: Callable[[Node], bool]) -> list[Node]:
    """Remake plans, building each node in `grafts` anew on what has become of the node that its graft names."""
    changed: dict[Node, Node] = {}
    for node in walk(*roots, stop=stop):
        if node in grafts:
            below, build = grafts[node]
            changed[node] = build(changed[below])
        else:
            changed[node] = node if stop(node) else with_inputs(node, [changed[each] for each in node.inputs])
    return [changed[root] for root in roots]


def replace_nodes(*roots: Node, replacements: Mapping[Node, Node]) -> list[Node]:
    """Remake plans with some of their nodes exchanged for others."""
    changed = dict(replacements)
    for node in walk(*roots, stop=replacements.__contains__):
        if node not in changed:
            changed[node] = with_inputs(node, (changed[each] for each in node.inputs))
    return [changed[root] for root in roots]


def with_inputs(node: Node, inputs: Iterable[Node]) -> Node:
    inputs = tuple(inputs)
    return node if inputs == node.inputs else replace(node, inputs=inputs)


def stacked(node: Node, above: Iterable[Node]) -> Node:
    """Remake a run of nodes, each with one input, on top of another."""
    for each in above:
        node = with_inputs(each, [node])
    return node


def count_uses(*roots: Node, stop: Callable[[Node], bool]) -> Counter[Node]:
    """How many readers each node has. A family of routines is one reader."""
    uses, families = Counter(roots), set[tuple[object, Node]]()
    for node in walk(*roots, stop=stop):
        if isinstance(node, Routine) and not stop(node):
            families.update((node.family, each) for each in node.inputs)
        elif not stop(node):
            uses.update(node.inputs)
    uses.update(each for _, each in families)
    return uses


def selection(step: Step, node: Node, names: Iterable[str]) -> Node:
    """Just these fields of a node, in this order."""
    wanted = list(names)
    if wanted == list(node.fields):
        return node
    return Project(step, (node,), columns_of(node, wanted))


def columns_of(node: Node, names: Iterable[str]) -> dict[str, Expression]:
    return {name: column(name, node.fields.type_of(name)) for name in names}


def require_condition(condition: Expression) -> None:
    if condition.type != t.BOOL:
        raise PlanError(f"a condition must be true or false, and this one is {condition.type}")


def _comparable(fields: Fields, names: tuple[str, ...]) -> Fields:
    for name in names:
        if not t.is_orderable(fields.type_of(name)):
            raise PlanError(f'"{name}" is {fields[name]}, and maps cannot be compared, sorted or grouped')
    return fields.pick(names)
