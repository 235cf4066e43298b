"""Comparing rows, and saying readably how they differ."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

type Row = Mapping[str, object]
type Expected = Iterable[Row | tuple[object, ...]]

TOLERANCE = 1e-9
_ROWS_SHOWN = 10


def assert_rows(
    actual: Iterable[Row],
    expected: Expected,
    *,
    ordered: bool = False,
    tolerance: float = TOLERANCE,
    what: str = "rows",
) -> None:
    """Fail unless these are the same rows, each as often, and with `ordered` in the same order.

    An expected row is a dict, or a tuple in the order of the fields. Floats may differ by `tolerance`, relatively.
    """
    __tracebackhide__ = True
    found = list(actual)
    wanted = [_as_dict(row, list(found[0]) if found else []) for row in expected]
    missing, extra = _unmatched(wanted, found, tolerance)
    if missing or extra:
        lines = [f"{what}: expected {len(wanted):,} and found {len(found):,}"]
        lines += _listed("missing", "-", missing) + _listed("unexpected", "+", extra)
        if missing and extra:
            lines.append(_nearest(missing[0], extra, tolerance))
        raise AssertionError("\n".join(lines))
    for number, (first, second) in enumerate(zip(wanted, found, strict=True) if ordered else ()):
        if not _same(first, second, tolerance):
            raise AssertionError(f"{what}: right, but in another order. At position {number}:\n- {first}\n+ {second}")


def _as_dict(row: Row | tuple[object, ...], names: Sequence[str]) -> Row:
    if isinstance(row, Mapping):
        return row
    if not isinstance(row, tuple):
        raise TypeError(f"an expected row is a dict or a tuple, not {row!r}")
    return dict(zip(names if len(names) == len(row) else map(str, range(len(row))), row, strict=True))


def _unmatched(wanted: Sequence[Row], found: Sequence[Row], tolerance: float) -> tuple[list[Row], list[Row]]:
    """Pair off equal rows by hash, and then search only among those that agree in all but their floats."""
    missing, extra = _without(wanted, found), _without(found, wanted)
    candidates: dict[Hashable, list[Row]] = {}
    for row in extra:
        candidates.setdefault(_key(row, numbers=False), []).append(row)
    unpaired = []
    for row in missing:
        near = candidates.get(_key(row, numbers=False), [])
        match = next((index for index, other in enumerate(near) if _same(row, other, tolerance)), None)
        if match is None:
            unpaired.append(row)
        else:
            del near[match]
    return unpaired, [row for rows in candidates.values() for row in rows]


def _without(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    available = Counter(map(_key, others))
    left = []
    for row in rows:
        available[key := _key(row)] -= 1
        if available[key] < 0:
            left.append(row)
    return left


def _key(value: object, *, numbers: bool = True) -> Hashable:
    match value:
        case Mapping():
            return frozenset((name, _key(inner, numbers=numbers)) for name, inner in value.items())
        case list() | tuple():
            return tuple(_key(inner, numbers=numbers) for inner in value)
        case bool():
            return bool, value  # True is not 1
        case int() | float() if not numbers:
            return float
        case float() if math.isnan(value):
            return float, "nan"
    return value


def _same(first: object, second: object, tolerance: float) -> bool:
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_same(first[name], second[name], tolerance) for name in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(_same(*pair, tolerance) for pair in zip(first, second, strict=True))
    if _key(first) == _key(second):
        return True
    inexact = {type(first), type(second)} in ({float}, {float, int})
    return inexact and math.isclose(first, second, rel_tol=tolerance)  # type: ignore[arg-type]


def _listed(title: str, sign: str, rows: Sequence[Row]) -> list[str]:
    more = [f"  and {len(rows) - _ROWS_SHOWN:,} more"] if len(rows) > _ROWS_SHOWN else []
    return [f"{title}:", *(f"{sign} {row}" for row in rows[:_ROWS_SHOWN]), *more] if rows else []


def _nearest(row: Row, others: Sequence[Row], tolerance: float) -> str:
    def differing(other: Row) -> list[str]:
        return [
            f"{name} is {_shown(other, name)}, not {_shown(row, name)}"
            for name in {**row, **other}
            if name not in row or name not in other or not _same(row[name], other[name], tolerance)
        ]

    fewest = min(map(differing, others), key=len)
    return f"nearest to the first missing row: {'; '.join(fewest)}"


def _shown(row: Row, name: str) -> str:
    return repr(row[name]) if name in row else "absent"
