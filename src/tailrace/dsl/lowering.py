"""Expressions into nodes. An aggregate, window or Python call is lifted into a node of its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count

from tailrace.errors import PlanError, listing
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.expressions import (
    AggregateCall,
    Column,
    Expression,
    Literal,
    PythonCall,
    WindowCall,
    column,
    columns_in,
    parts,
    replace_parts,
)
from tailrace.plan.functions import cast, storable
from tailrace.plan.functions.windows import depends_on_ties, settled, window_of
from tailrace.plan.steps import Step


def project(step: Step, node: n.Node, columns: Mapping[str, Expression]) -> n.Node:
    if not columns:
        raise PlanError("no field would be left")
    computed = {name: value for name, value in columns.items() if not isinstance(value, Column)}
    node, lifted = lift(step, node, [_typed(value) for value in computed.values()])
    return n.Project(step, (node,), {**columns, **dict(zip(computed, lifted, strict=True))})


def extend(step: Step, node: n.Node, columns: Mapping[str, Expression]) -> n.Node:
    """Add fields, or replace them in place."""
    return project(step, node, {**all_columns(node), **columns}) if columns else node


def keep(step: Step, node: n.Node, condition: Expression) -> n.Node:
    lifted, [condition] = lift(step, node, [condition])
    return n.selection(step, n.Filter(step, (lifted,), condition), node.fields)


def aggregate(step: Step, node: n.Node, keys: Mapping[str, Expression], values: Mapping[str, Expression]) -> n.Node:
    """A row for each key, with the values. Outside an aggregate, a value may use only the keys."""
    t.Fields((name, value.type) for name, value in (*keys.items(), *values.items()))  # refuses a name used twice
    every_part = list(parts(*values.values()))
    calls = [part for part in every_part if isinstance(part, AggregateCall)]
    node, plain = as_fields(step, node, [*keys.values(), *computed_arguments(calls)])
    results = dict(zip(calls, hidden_names(node), strict=False))
    key_names = tuple(dict.fromkeys(plain[key].name for key in keys.values()))
    grouped = n.Aggregate(step, (node,), key_names, {results[call]: _with_fields(call, plain) for call in calls})

    after: dict[Expression, Expression] = {call: column(name, call.type) for call, name in results.items()}
    after |= {key: plain[key] for key in keys.values()}
    # The name of a computed key stands for the key.
    named = (part for part in every_part if isinstance(part, Column) and part.name in keys)
    after |= {
        part: plain[keys[part.name]]
        for part in named
        if part.name not in key_names and part.type == keys[part.name].type
    }
    columns = {name: replace_parts(value, after) for name, value in (*keys.items(), *values.items())}
    for name, value in columns.items():
        if loose := columns_in(value).difference(grouped.fields):
            raise PlanError(
                f'"{name}" uses "{min(loose)}", which differs within a group; aggregate it, as in '
                f'col("{min(loose)}").max(), or group by it. Keys: {listing(keys)}'
            )
    return project(step, grouped, columns)


def as_fields(step: Step, node: n.Node, expressions: Iterable[Expression]) -> tuple[n.Node, dict[Expression, Column]]:
    """Give each expression a field to stand for it, hidden unless the expression is one already."""
    fresh = hidden_names(node)
    names = {value: value.name if isinstance(value, Column) else next(fresh) for value in expressions}
    added = {name: value for value, name in names.items() if not isinstance(value, Column)}
    node = extend(step, node, added)
    return node, {value: column(name, node.fields[name]) for value, name in names.items()}


def lift(step: Step, node: n.Node, expressions: Sequence[Expression]) -> tuple[n.Node, list[Expression]]:
    """Move window and Python calls into hidden fields, the innermost first."""
    row = t.Fields()
    while calls := _innermost_calls(expressions):
        row = row or node.fields
        node, plain = as_fields(step, node, computed_arguments(calls))
        results = dict(zip(calls, hidden_names(node), strict=False))
        windows = {results[call]: _with_fields(call, plain) for call in calls if isinstance(call, WindowCall)}
        node, row = _windowed(step, node, windows, row)
        for call in calls:
            if isinstance(call, PythonCall):
                node = _calling(step, node, _with_fields(call, plain), results[call])
        lifted: dict[Expression, Expression] = {call: column(name, call.type) for call, name in results.items()}
        expressions = [replace_parts(value, lifted) for value in expressions]
    return node, list(expressions)


def all_columns(node: n.Node) -> dict[str, Expression]:
    return {name: _shared_column(name, kind) for name, kind in node.fields.items()}


def hidden_names(node: n.Node) -> Iterator[str]:
    return (name for number in count() if (name := f"{n.HIDDEN}{number}") not in node.fields)


# Long pipes of wide rows would otherwise make millions of equal objects.
_shared_column = lru_cache(maxsize=1 << 14)(column)


def _innermost_calls(expressions: Sequence[Expression]) -> list[WindowCall | PythonCall]:
    innermost, holding = [], set[Expression]()
    for part in parts(*expressions):
        if isinstance(part, AggregateCall):
            raise PlanError(
                f"{part.function} is an aggregate: use it in agg(), not inside another aggregate, or add .over()"
            )
        if not holding.isdisjoint(part.arguments):
            holding.add(part)
        elif isinstance(part, WindowCall | PythonCall):
            holding.add(part)
            innermost.append(part)
    return innermost


def _windowed(step: Step, node: n.Node, calls: Mapping[str, WindowCall], row: t.Fields) -> tuple[n.Node, t.Fields]:
    """Add the calls' fields. Ties are settled by `row`, which is given back with those that can tell equal rows apart.

    Two sorts would each order equal rows their own way, so one follows the other.
    """
    sorts: dict[object, dict[str, WindowCall]] = defaultdict(dict)
    for name, call in calls.items():
        if depends_on_ties(call):
            sorts[window_of(call)][name] = call
    others = {name: call for name, call in calls.items() if not depends_on_ties(call)}
    for alike in sorts.values():
        node = n.Window(step, (node,), others | {name: settled(call, row) for name, call in alike.items()})
        row, others = row + {name: call.type for name, call in alike.items()}, {}
    return n.Window(step, (node,), others) if others else node, row


def _calling(step: Step, node: n.Node, call: PythonCall, name: str) -> n.Node:
    from tailrace.dsl.python.rows import ScalarTask

    output, arguments = node.fields + {name: call.type}, tuple(sorted(columns_in(call)))
    return n.Transform(step, (node,), partial(ScalarTask, call, name), output, arguments=arguments)


def computed_arguments(calls: Iterable[Expression]) -> list[Expression]:
    return [argument for call in calls for argument in call.arguments if not isinstance(argument, Literal)]


def _with_fields[E: Expression](call: E, plain: Mapping[Expression, Expression]) -> E:
    return replace(call, arguments=tuple(plain.get(argument, argument) for argument in call.arguments))


def _typed(value: Expression) -> Expression:
    """A field needs a type; a bare None is text, as an empty column of a file would be."""
    return cast(value, storable(value.type))
