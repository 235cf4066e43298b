"""Sample data, and the expected values for it: from plain Python and from plain DuckDB."""

import datetime as dt
import functools
import math
import random
from decimal import Decimal

import duckdb
import pyarrow as pa

NAN, INF = math.nan, math.inf

# Awkward values of each type, by the name of a field that holds them.
SAMPLES = {
    "flag": (bool, [True, False]),
    "small": ("int32", [-(2**31), -1, 0, 7, 2**31 - 1]),
    "big": (int, [-(2**63), -1, 0, 5, 2**63 - 1]),
    "real": (float, [-INF, -1.5, -0.0, 0.0, 2.25, INF, NAN]),
    "single": ("float32", [-0.0, 0.5, 0.0, NAN]),
    "money": ("decimal(38,2)", [Decimal("9" * 36 + ".98"), Decimal("9" * 36 + ".99"), Decimal("-0.01"), Decimal(0)]),
    "word": (str, ["", "a", "a\0", "ab", "B", "é", "\uffff", "😀", "${x}'"]),
    "blob": (bytes, [b"", b"\0", b"\0\0", b"\x7f", b"\xff"]),
    "day": (dt.date, [dt.date(1900, 1, 1), dt.date(1970, 1, 1), dt.date(2024, 2, 29)]),
    "time": (dt.datetime, [dt.datetime(1969, 12, 31, 23, 59, 59, 999999), dt.datetime(2024, 3, 10, 2, 30)]),
    "items": (list[int], [[], [None], [None, 1], [1], [1, None], [1, 0], [2]]),
    "pair": (
        {"a`${b}": str, "c": list[str]},
        [{"a`${b}": a, "c": c} for a in (None, "x") for c in (None, [], [None], ["y"])],
    ),
}


def tables(seed):
    pick = random.Random(seed).choice
    numbers = [None, 0, 1, 1, 2, 3]
    a = [{"id": i, "k": pick([*numbers, 4]), "x": pick(numbers), "s": pick([None, "", "a", "b"])} for i in range(20)]
    b = [{"id": i, "k": pick([*numbers, 5]), "y": pick(numbers)} for i in range(12)]
    return {"a": pa.Table.from_pylist(a), "b": pa.Table.from_pylist(b)}


def plain_duckdb(query, data):
    with duckdb.connect(config={"default_null_order": "nulls_first_on_asc_last_on_desc"}) as connection:
        for name, table in data.items():
            connection.register(name, table)
        return connection.execute(query).fetchall()


def rank(value):
    """A sort key under which null is the smallest value, also when nested, and NaN the largest float."""
    if value is None:
        return (0,)
    if isinstance(value, dict | list | tuple):
        return (1, [rank(each) for each in (value.values() if isinstance(value, dict) else value)])
    return (2,) if value != value else (1, value)


def ordered(rows, *keys):
    """Sort dicts by field names; a leading minus descends."""

    def compare(first, second):
        for key in keys:
            a, b = rank(first[key.lstrip("-")]), rank(second[key.lstrip("-")])
            if a != b:
                return -1 if (a < b) != key.startswith("-") else 1
        return 0

    return sorted(rows, key=functools.cmp_to_key(compare))


def distinct(values):
    found = []
    for value in sorted(values, key=rank):
        if not found or rank(found[-1]) != rank(value):
            found.append(value)
    return found


def alike(a, b):
    """Equality in which NaN equals NaN, and floats may differ in their last digits."""
    if isinstance(a, dict) and isinstance(b, dict):
        return list(a) == list(b) and alike(list(a.values()), list(b.values()))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(alike, a, b, strict=True))
    if isinstance(a, float) and isinstance(b, float):
        return (a != a and b != b) or math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-12)
    return a == b


def assert_alike(actual, expected):
    assert len(actual) == len(expected), (actual, expected)
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, dict):
            assert list(got) == list(wanted)
            wrong = {name: (got[name], value) for name, value in wanted.items() if not alike(got[name], value)}
            assert not wrong, wrong
        else:
            assert alike(got, wanted), (actual, expected)
