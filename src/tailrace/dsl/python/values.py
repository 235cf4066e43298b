"""Python values to Arrow, exactly: a value that does not fit its type is refused, never bent."""

import datetime
import decimal
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

import pyarrow as pa

from tailrace.plan import types as t
from tailrace.plan.arrow import arrow_schema, arrow_type, type_of

_FIRST, _LAST = (end.replace(tzinfo=datetime.UTC) for end in (datetime.datetime.min, datetime.datetime.max))
_CLASSES: dict[t.Type, type | tuple[type, ...]] = {
    t.BOOL: bool,
    t.INT32: numbers.Integral,
    t.INT64: numbers.Integral,
    t.FLOAT32: numbers.Real,
    t.FLOAT64: numbers.Real,
    t.TEXT: str,
    t.BYTES: (bytes, bytearray, memoryview),
    t.DATE: datetime.date,
    t.TIMESTAMP: datetime.datetime,
    t.INSTANT: datetime.datetime,
}
_NESTED_CLASSES: dict[type, type | tuple[type, ...]] = {
    t.Decimal: (decimal.Decimal, int),
    t.List: (list, tuple),
    t.Map: Mapping,
    t.Record: Mapping,
}


class Misfit(Exception):
    """Some value is not of its field's type."""


def misfits_among[T](
    items: list[T], convert: Callable[[list[T]], object], first: int = 0
) -> Iterator[tuple[int, Misfit]]:
    """The places of the items that cannot be converted, found by halving."""
    try:
        convert(items)
    except Misfit as misfit:
        if len(items) == 1:
            yield first, misfit
        elif half := len(items) // 2:
            yield from misfits_among(items[:half], convert, first)
            yield from misfits_among(items[half:], convert, first + half)


def as_table(rows: Sequence[Mapping[str, object]], fields: t.Fields) -> pa.Table:
    """Take the fields from each row, ignoring other keys. One batch could not hold over 2 GB of a field."""
    columns = []
    for name, kind in fields.items():
        try:
            columns.append(as_column(name, [row[name] for row in rows], kind))
        except KeyError:
            raise Misfit(f'no value for the field "{name}"') from None
        except TypeError, IndexError:
            raise Misfit(f"a row must be a dict, not {rows[0]!r:.100}") from None
    return pa.Table.from_arrays(columns, schema=arrow_schema(fields))


def as_column(name: str, values: list[Any], kind: t.Type | None) -> pa.Array:
    """A field's values as an array of its type, which follows from them if it is None."""
    try:
        return as_array(values, kind or type_of(pa.array(values, from_pandas=False).type, name))
    except Misfit as misfit:
        raise Misfit(f'the field "{name}" {misfit}') from None
    except (pa.ArrowException, OverflowError) as error:
        raise Misfit(f'the values of the field "{name}" have no one type: {error}') from None


def as_array(values: list[Any], kind: t.Type) -> pa.Array:
    _require_fit(values, kind, kind)
    try:
        return pa.array(values, arrow_type(kind), from_pandas=False)
    except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
        culprit = f" {values[0]!r:.100}" if len(values) == 1 else " a value"
        raise Misfit(f"is {kind} and cannot hold{culprit}: {error}") from None


def _require_fit(values: list[Any], kind: t.Type, whole: t.Type) -> None:
    """Refuse what Arrow would quietly convert: 2.0 for an integer, a time for a date, text for a list."""

    def refuse(strays: Iterable[object], why: str = "") -> None:
        for stray in strays:
            raise Misfit(f"is {whole} and cannot hold {stray!r:.100}{why}")

    for found in set(map(type, values)) - {NoneType}:
        if not _is_of(found, kind):
            refuse(value for value in values if type(value) is found)
    if isinstance(kind, t.Primitive | t.Decimal) and kind not in (t.TIMESTAMP, t.INSTANT, t.FLOAT32):
        return
    present = [value for value in values if value is not None]
    match kind:
        case t.List(item):
            _require_fit(list(chain.from_iterable(present)), item, whole)
        case t.Map(key, item):
            _require_fit(list(chain.from_iterable(present)), key, whole)
            _require_fit([each for value in present for each in value.values()], item, whole)
        case t.Record(fields):
            if unknown := set[str]().union(*present).difference(fields):
                refuse(value for value in present if not unknown.isdisjoint(value))
            for name, inner in fields.items():
                _require_fit([value.get(name) for value in present], inner, whole)
        case t.FLOAT32:
            refuse(value for value in present if math.inf > _size(value) >= t.FLOAT32_LIMIT)
        case _:
            zoned = kind == t.INSTANT
            why = ": an instant has a zone, and a timestamp has none"
            refuse((value for value in present if (value.tzinfo is None) == zoned), why)
            if zoned:
                edges = (value for value in present if not 1 < value.year < 9999)
                why = ": in UTC it is outside the years 1 to 9999"
                refuse((value for value in edges if not _FIRST <= value <= _LAST), why)


def _size(number: float) -> float:
    return abs(number if isinstance(number, int) else float(number))  # NumPy would compare in the number's own width


def _is_of(found: type, kind: t.Type) -> bool:
    if found.__name__ == "bool":  # NumPy's too
        return kind == t.BOOL
    if kind == t.DATE and issubclass(found, datetime.datetime):
        return False
    return issubclass(found, _CLASSES.get(kind) or _NESTED_CLASSES[type(kind)])
