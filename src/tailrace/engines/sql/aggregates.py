"""Prints aggregate and window calls, by filling in the templates of their tables."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_DOWN, Decimal

from tailrace.engines.sql.dialect import Dialect
from tailrace.engines.sql.ordering import direction, inverted, nulls_first, order_term
from tailrace.frozen import frozen
from tailrace.plan import types as t
from tailrace.plan.expressions import AggregateCall, Column, Expression, Literal, WindowCall
from tailrace.plan.functions.aggregates import AGGREGATES, Row, Settings, row_for, value_type
from tailrace.plan.functions.literals import UNROUNDED
from tailrace.plan.functions.signatures import TIMES
from tailrace.plan.functions.windows import FRAMED, WINDOWS, Frame, Offset, distance, is_aggregate, shape_of
from tailrace.plan.types import Type

_SHARE = t.Decimal(16, 15)


@frozen
class _Value:
    sql: str
    type: Type


def print_aggregate(call: AggregateCall, columns: Mapping[str, str], dialect: Dialect) -> str:
    """The SQL of a call whose arguments are columns and literals."""
    return _aggregate(call, _values(call.arguments, columns, dialect), "", dialect)


def print_window(call: WindowCall, columns: Mapping[str, str], dialect: Dialect) -> str:
    """The SQL of a call whose arguments are columns and literals, with its OVER clauses."""
    shape, values = shape_of(call), _values(call.arguments, columns, dialect)
    own, keys = values[: shape.own], values[shape.own :]
    partition, order = keys[: shape.partition], list(zip(keys[shape.partition :], shape.descending, strict=True))
    takes_frame = is_aggregate(call) or call.function in FRAMED
    over = _over(partition, order, shape.frame if takes_frame else None, dialect)
    if call.function == "count_distinct" and dialect.name == "spark":
        return _spark_count_distinct(own[0], partition, over, shape.frame, dialect)
    if is_aggregate(call):
        return _aggregate(call, own, over, dialect)
    template = _spelling(row_for(WINDOWS, call.function, value_type(call.arguments[: shape.own])), dialect)
    named = dict(zip(("x", "default"), (value.sql for value in own), strict=False))
    return template.format(over=over, n=call.options[1], **named)


def _values(arguments: Sequence[Expression], columns: Mapping[str, str], dialect: Dialect) -> list[_Value]:
    def sql(argument: Expression) -> str:
        if isinstance(argument, Column):
            return columns[argument.name]
        assert isinstance(argument, Literal)
        # The cast keeps a number in an ORDER BY from being read as a position.
        return f"CAST({dialect.literal(argument.value, argument.type)} AS {dialect.type(argument.type)})"

    return [_Value(sql(argument), argument.type) for argument in arguments]


def _spelling(row: Row, dialect: Dialect) -> str:
    return row.spark if dialect.name == "spark" and row.spark else row.duckdb


def _aggregate(call: AggregateCall | WindowCall, values: Sequence[_Value], over: str, dialect: Dialect) -> str:
    template = _spelling(row_for(AGGREGATES, call.function, values[0].type if values else t.NULL), dialect)
    if not values:
        return template.format(over=over)
    settings = call.options[-1]
    assert isinstance(settings, Settings)
    value, *keys = values
    exact = _Value(_unsigned_zero(value, dialect), value.type)
    order = list(zip(keys, settings.descending, strict=True))
    sorter = (_DuckDBSorter if dialect.name == "duckdb" else _SparkSorter)(exact, order, over)
    scale = getattr(value.type, "scale", 0)
    return template.format(
        x=value.sql,
        digits=f"CAST({value.sql} * {10**scale}BD AS BIGINT)",
        unit=f"{Decimal(1).scaleb(-scale):f}BD",
        exact=exact.sql,
        unsigned=_plus_zero(value.type, dialect),
        over=over,
        type=dialect.type(call.type),
        fraction=dialect.literal(settings.fraction, t.FLOAT64),
        share=dialect.literal(_as_share(settings.fraction or 0), _SHARE),
        by=keys[0].sql if keys else None,
        key=sorter.key(),
        sorted=sorter.list(keep_nulls=False),
        sorted_with_nulls=sorter.list(keep_nulls=True),
        sorted_distinct=sorter.distinct(),
    )


def _as_share(fraction: float) -> Decimal:
    """As floats, 0.07 of 100 rows is a little over 7. Without its last digits, 5 / 6 of 6 is not over 5 either."""
    return Decimal(str(float(fraction))).quantize(Decimal(f"1e-{_SHARE.scale}"), ROUND_DOWN, UNROUNDED)


def as_key(sql: str, kind: Type, dialect: Dialect) -> str:
    """An engine would move a filter on a bare key across its join or window, even one that tells -0.0 from 0.0."""
    return _unsigned_zero(_Value(sql, kind), dialect)


def _unsigned_zero(value: _Value, dialect: Dialect) -> str:
    """0.0 and -0.0 tie, and each engine would keep whichever it met first or last."""
    return f"({value.sql}{_plus_zero(value.type, dialect)})" if value.type in t.FLOATS else value.sql


def _plus_zero(kind: Type, dialect: Dialect) -> str:
    return f" + CAST(0 AS {dialect.type(kind)})" if kind in t.FLOATS else ""


@frozen
class _Sorter:
    """Sorts a group's values by an order, and then by themselves."""

    value: _Value
    order: Sequence[tuple[_Value, bool]]
    over: str


class _DuckDBSorter(_Sorter):
    def key(self) -> str:
        terms = [*self.order, (self.value, False)]
        pairs = (f"{nulls_first(key.sql, key.type)}, '{direction(descending)}'" for key, descending in terms)
        return f"create_sort_key({', '.join(pairs)})"

    def list(self, keep_nulls: bool) -> str:
        return self._sorted("", "" if keep_nulls else self._present())

    def distinct(self) -> str:
        return self._sorted("DISTINCT ", self._present())

    def _present(self) -> str:
        return f" FILTER (WHERE {self.value.sql} IS NOT NULL)"

    def _sorted(self, quantifier: str, present: str) -> str:
        if t.holds(self.value.type, t.List, t.Record):
            # An ORDER BY inside the aggregate takes half as long again for records.
            pairs = f"list({quantifier}{{'k': {self.key()}, 'v': {self.value.sql}}}){present}{self.over}"
            values = f"list_transform(list_sort({pairs}), lambda pair: pair.v)"
        elif self.order:
            values = f"list({self.value.sql} ORDER BY {self.key()}){present}{self.over}"
        else:
            values = f"list_sort(list({quantifier}{self.value.sql}){present}{self.over}, 'ASC', 'NULLS FIRST')"
        return f"coalesce({values}, [])"


class _SparkSorter(_Sorter):
    def key(self) -> str:
        keys = (inverted(key.sql, key.type) if descending else key.sql for key, descending in self.order)
        members = "".join(f"'k{place}', {key}, " for place, key in enumerate(keys))
        return f"named_struct({members}'v', {self.value.sql})"

    def list(self, keep_nulls: bool) -> str:
        if not (self.order or keep_nulls):
            return f"sort_array(collect_list({self.value.sql}){self.over})"
        entry = self.key() if keep_nulls else f"CASE WHEN {self.value.sql} IS NOT NULL THEN {self.key()} END"
        return f"sort_array(collect_list({entry}){self.over}).v"

    def distinct(self) -> str:
        if not self.over:
            return f"sort_array(collect_list(DISTINCT {self.value.sql}))"
        return f"array_distinct({self.list(keep_nulls=False)})"


def _spark_count_distinct(value: _Value, partition: Sequence[_Value], over: str, frame: Frame, dialect: Dialect) -> str:
    """Spark has no DISTINCT over a window. Ranks from both ends count a partition without holding it."""
    if not frame.is_whole:
        return f"CAST(size(array_distinct(collect_list({_unsigned_zero(value, dialect)}){over})) AS BIGINT)"
    up, down = (f"dense_rank(){_over(partition, [(value, flag)], None, dialect)}" for flag in (False, True))
    return f"(CAST({up} AS BIGINT) + {down} - 1 - max(CAST({value.sql} IS NULL AS INT)){over})"


def _over(
    partition: Sequence[_Value], order: Sequence[tuple[_Value, bool]], frame: Frame | None, dialect: Dialect
) -> str:
    keys = ", ".join(as_key(key.sql, key.type, dialect) for key in partition)
    clauses = [f"PARTITION BY {keys}"] if partition else []
    if frame and frame.measures_key:
        order = [(_Value(_as_number(key, frame, dialect), t.INT64), descending) for key, descending in order]
    if order:
        clauses.append(f"ORDER BY {', '.join(order_term(key.sql, key.type, flag, dialect) for key, flag in order)}")
    if order and frame:
        start, end = _bound(frame.start, "PRECEDING"), _bound(frame.end, "FOLLOWING")
        clauses.append(f"{frame.unit.upper()} BETWEEN {start} AND {end}")
    return f" OVER ({' '.join(clauses)})"


def _as_number(key: _Value, frame: Frame, dialect: Dialect) -> str:
    """A key in the unit of its frame's offsets, and wide enough that adding one cannot overflow."""
    sql = key.sql
    if key.type in TIMES:
        sql = f"epoch_us({sql})" if dialect.name == "duckdb" else f"unix_micros(CAST({sql} AS TIMESTAMP_LTZ))"
    is_narrow = key.type in (t.INT32, *TIMES) and max(abs(distance(frame.start)), abs(distance(frame.end))) < 2**62
    return f"CAST({sql} AS {dialect.type(t.INT64 if is_narrow else t.Decimal(37, getattr(key.type, 'scale', 0)))})"


def _bound(offset: Offset, unbounded: str) -> str:
    if offset is None:
        return f"UNBOUNDED {unbounded}"
    steps = distance(offset)
    return f"{abs(steps)} {'PRECEDING' if steps < 0 else 'FOLLOWING'}" if steps else "CURRENT ROW"
