"""The table of window functions, and the windows that they and the aggregates run over."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from tailrace.errors import PlanError
from tailrace.frozen import frozen
from tailrace.plan import functions
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Column, Expression, WindowCall, column, substitute
from tailrace.plan.functions.aggregates import (
    ANYTHING,
    COUNT,
    NOTHING,
    REAL,
    SAME,
    Row,
    aggregate,
    require_orderable,
    row_for,
    value_type,
)
from tailrace.plan.types import Fields, Type

type Offset = int | datetime.timedelta | None

_MAX_ROWS = 2**31 - 1  # Spark counts the rows of a frame in 32 bits

# fmt: off
WINDOWS = (
    Row("row_number", "tr.row_number()", "The row's place in its partition, from 1.", NOTHING, COUNT,
        "CAST(row_number(){over} AS BIGINT)"),
    Row("rank", "tr.rank()", "One more than the number of rows before this one and its ties.", NOTHING, COUNT,
        "CAST(rank(){over} AS BIGINT)"),
    Row("dense_rank", "tr.dense_rank()", "A rank that leaves no gap after ties.", NOTHING, COUNT,
        "CAST(dense_rank(){over} AS BIGINT)"),
    Row("percent_rank", "tr.percent_rank()", "(rank - 1) / (rows - 1), and 0 for a lone row.", NOTHING, REAL,
        "percent_rank(){over}"),
    Row("cume_dist", "tr.cume_dist()", "The share of the rows that come before this one or tie with it.", NOTHING, REAL,
        "cume_dist(){over}"),
    Row("ntile", "tr.ntile(n)", "Which of `n` runs of near-equal size the row is in, from 1.", NOTHING, COUNT,
        "CAST(ntile({n}){over} AS BIGINT)"),
    Row("lag", "x.lag(n=1, default=None)", "The value `n` rows earlier, or the default if there is no such row.",
        ANYTHING, SAME, "lag({x}, {n}, {default}){over}"),
    Row("lead", "x.lead(n=1, default=None)", "The value `n` rows later, or the default if there is no such row.",
        ANYTHING, SAME, "lead({x}, {n}, {default}){over}"),
    Row("first_value", "x.first_value()", "The value of the frame's first row.", ANYTHING, SAME,
        "first_value({x}){over}"),
    Row("last_value", "x.last_value()", "The value of the frame's last row.", ANYTHING, SAME,
        "last_value({x}){over}"),
    Row("first_present", "x.first_value(skip_nulls=True)", "The frame's first value that is not null.", ANYTHING, SAME,
        "first_value({x} IGNORE NULLS){over}", "first_value({x}, true){over}"),
    Row("last_present", "x.last_value(skip_nulls=True)", "The frame's last value that is not null: a forward fill.",
        ANYTHING, SAME, "last_value({x} IGNORE NULLS){over}", "last_value({x}, true){over}"),
)
# fmt: on

_NAMES = {row.name for row in WINDOWS}
_SAME_FOR_TIES = {"rank", "dense_rank", "percent_rank", "cume_dist"}
_OPPOSITE = {"first_value": "last_value", "first_present": "last_present"}
_OPPOSITE |= {last: first for first, last in _OPPOSITE.items()}
FRAMED = set(_OPPOSITE)


@frozen
class Frame:
    """Rows from `start` to `end`, counted from the current row in rows or in the order's key. None is unbounded."""

    unit: Literal["rows", "range"]
    start: Offset
    end: Offset

    @property
    def is_whole(self) -> bool:
        return self.start is None and self.end is None

    @property
    def measures_key(self) -> bool:
        return self.unit == "range" and bool(self.start or self.end)


WHOLE = Frame("rows", None, None)
RUNNING = Frame("range", None, 0)
ROW_BY_ROW = Frame("rows", None, 0)


@frozen
class Shape:
    """The first option of a window call, whose arguments are the function's own, the partition and the order."""

    own: int
    partition: int
    descending: tuple[bool, ...]
    frame: Frame


@frozen
class Over:
    """A window. `order` pairs each key with whether it descends."""

    partition: tuple[Expression, ...] = ()
    order: tuple[tuple[Expression, bool], ...] = ()
    frame: Frame | None = None

    def __post_init__(self) -> None:
        require_orderable(*self.partition, *(key for key, _ in self.order))
        if self.frame and not self.frame.is_whole:
            _check_frame(self.frame, [key.type for key, _ in self.order])

    def around(self, kind: Type, arguments: tuple[Expression, ...], name: str, *options: object) -> WindowCall:
        frame = self.frame or (RUNNING if self.order else WHOLE)
        order = () if frame.is_whole and name not in _NAMES else self.order
        shape = Shape(len(arguments), len(self.partition), tuple(descending for _, descending in order), frame)
        return WindowCall(kind, (*arguments, *self.partition, *(key for key, _ in order)), name, (shape, *options))


def window(name: str, over: Over, *arguments: Expression, n: int | None = None) -> WindowCall:
    """Check and build a call of a function of the table."""
    if not over.order:
        raise PlanError(f"{name} depends on the order of the rows, so its window needs an order")
    if over.frame and name not in FRAMED:
        raise PlanError(f"{name} looks at the whole partition, so its window takes no frame")
    least = 1 if name == "ntile" else 0
    if n is not None and not (type(n) is int and least <= n <= _MAX_ROWS):
        raise PlanError(f"{name} takes a whole number from {least} to {_MAX_ROWS}, not {n!r}")
    kind = value_type(arguments)
    return over.around(row_for(WINDOWS, name, kind).gives.of(kind), arguments, name, n)


def offset_window(name: str, over: Over, value: Expression, n: int, default: Expression) -> WindowCall:
    """Build `lag` or `lead`, whose value and default must come to one type."""
    kind = functions.common_type(value.type, default.type)
    if kind is None:
        raise PlanError(f"{name} of {value.type} cannot default to {default.type}")
    return window(name, over, functions.cast(value, kind), functions.cast(default, kind), n=n)


def edge_value(edge: str, over: Over, value: Expression, skip_nulls: bool) -> Expression:
    """The value at the "first" or "last" row of the frame, which by default ends at the current row."""
    if over.order and not over.frame:
        over = replace(over, frame=ROW_BY_ROW)
    if not over.frame or over.frame.unit == "rows" or over.frame.is_whole:
        return window(f"{edge}_{'present' if skip_nulls else 'value'}", over, value)
    # Rows that tie share a range, and extending the order to settle the tie would part them.
    nulls_away = [(functions.call("is_null", value), edge == "last")] if skip_nulls else []
    return windowed(aggregate(edge, value, [*nulls_away, *over.order]), over)


def windowed(aggregated: Expression, over: Over) -> Expression:
    """Run what `aggregate` built over a window in place of a group."""
    call = aggregated
    while not isinstance(call, AggregateCall):
        call = call.arguments[0]
    moved = over.around(call.type, call.arguments, call.function, *call.options)
    return substitute(aggregated, lambda part: moved if part is call else part)


def is_aggregate(call: WindowCall) -> bool:
    return call.function not in _NAMES


def shape_of(call: WindowCall) -> Shape:
    shape = call.options[0]
    assert isinstance(shape, Shape)
    return shape


def partitioned(call: Expression, keys: tuple[Expression, ...]) -> Expression:
    """Split a call's partitions further, by more keys."""
    assert isinstance(call, WindowCall)
    shape = shape_of(call)
    arguments = (*call.arguments[: shape.own], *keys, *call.arguments[shape.own :])
    shape = replace(shape, partition=shape.partition + len(keys))
    return replace(call, arguments=arguments, options=(shape, *call.options[1:]))


def runs_to_the_end(call: WindowCall) -> bool:
    """Whether the call's frame starts near the current row and ends with the partition."""
    frame = shape_of(call).frame
    return frame.start is not None and frame.end is None


def numbering(call: WindowCall) -> WindowCall:
    """Each row's place in the call's window."""
    shape = shape_of(call)
    return WindowCall(t.INT64, call.arguments[shape.own :], "row_number", (replace(shape, own=0), None))


def backwards(call: WindowCall, place: Column) -> WindowCall:
    """A call that `runs_to_the_end`, as one that runs from the start. `place` holds its `numbering`."""
    shape, arguments = shape_of(call), call.arguments
    descending = tuple(not flag for flag in shape.descending)
    if shape.frame.unit == "rows":  # equal rows, too, must come in the opposite order
        arguments, descending = (*arguments[: shape.own + shape.partition], place), (True,)
    shape = replace(shape, descending=descending, frame=Frame(shape.frame.unit, None, -(shape.frame.start or 0)))
    function = _OPPOSITE.get(call.function, call.function)
    return WindowCall(call.type, arguments, function, (shape, *call.options[1:]))


def window_of(call: WindowCall) -> tuple[tuple[object, ...], int, tuple[bool, ...]]:
    """Its keys, how many of them partition it, and which of the rest descend. Calls alike in these share a sort."""
    shape = shape_of(call)
    keys = tuple(key.name if isinstance(key, Column) else key for key in call.arguments[shape.own :])
    return keys, shape.partition, shape.descending


def depends_on_ties(call: WindowCall) -> bool:
    """Whether it matters which of two tied rows is first."""
    frame = shape_of(call).frame
    counts_rows = frame.unit == "rows" and not frame.is_whole
    return counts_rows if is_aggregate(call) else call.function not in _SAME_FOR_TIES


def settled(call: WindowCall, fields: Fields) -> WindowCall:
    """Extend the order by the row's other fields, if the result `depends_on_ties`."""
    if not depends_on_ties(call):
        return call
    shape = shape_of(call)
    used = {key.name for key in call.arguments[shape.own :] if isinstance(key, Column)}
    rest = tuple(column(name, kind) for name, kind in fields.items() if name not in used)
    shape = replace(shape, descending=shape.descending + (False,) * len(rest))
    return replace(call, arguments=call.arguments + rest, options=(shape, *call.options[1:]))


def _check_frame(frame: Frame, keys: Sequence[Type]) -> None:
    if not keys:
        raise PlanError("a window with a frame needs an order")
    bounds = [bound for bound in (frame.start, frame.end) if bound is not None]
    if frame.measures_key:
        _check_range(bounds, keys)
    elif any(bound and not (type(bound) is int and abs(bound) < _MAX_ROWS) for bound in bounds):
        raise PlanError(f"a frame of rows takes whole numbers below {_MAX_ROWS}, not ({frame.start!r}, {frame.end!r})")
    if len(bounds) == 2 and distance(bounds[0]) > distance(bounds[1]):
        raise PlanError(f"the frame starts at {frame.start}, after its end at {frame.end}")


def _check_range(bounds: Sequence[Offset], keys: Sequence[Type]) -> None:
    if len(keys) > 1:
        raise PlanError("a range of values needs an order with a single key, whose nulls count as the smallest")
    is_time = keys[0] in (t.DATE, t.TIMESTAMP, t.INSTANT)
    if not (is_time or keys[0] in t.INTEGERS or (isinstance(keys[0], t.Decimal) and keys[0].precision <= 28)):
        raise PlanError(f"a range of values needs an order by an integer, a decimal or a time, not by {keys[0]}")
    for bound in bounds:
        if bound and (type(bound) is not (datetime.timedelta if is_time else int) or abs(distance(bound)) >= 2**63):
            wanted = "a datetime.timedelta of under 290,000 years" if is_time else "a 64-bit integer"
            raise PlanError(f"a range of {keys[0]} takes {wanted}, not {bound!r}")


def distance(offset: Offset) -> int:
    """An offset as a number; a span of time is in microseconds."""
    return offset // datetime.timedelta(microseconds=1) if isinstance(offset, datetime.timedelta) else offset or 0
