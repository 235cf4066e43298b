"""Lists, whose positions count from 0."""

from collections.abc import Sequence
from typing import Any

from tailrace.plan import types as t
from tailrace.plan.functions.literals import constant_of
from tailrace.plan.functions.signatures import COMPARABLE, NUMBER, SCALAR, T, as_decimal, takes
from tailrace.plan.functions.spelling import (
    LONGEST,
    clamped,
    filtered,
    item_at,
    list_of,
    mapped,
    negative_length,
    require_text,
    size_of,
    window,
    without_negative_zero,
)
from tailrace.plan.functions.table import Failure, Function, Site, Spelling

_SAME = takes(t.List(T), gives=t.List(T))
_SORTED = takes(t.List(SCALAR), gives=t.List(SCALAR))
_EXTREME = takes(t.List(SCALAR), gives=SCALAR)


def _item_type(site: Site) -> t.Type:
    kind = site.types[0]
    assert isinstance(kind, t.List)
    return kind.item


def _list_of(site: Site) -> str:
    return list_of(site, site.arguments) if site.arguments else f"CAST({list_of(site, [])} AS {site.fill('{type}')})"


def _get(site: Site) -> str:
    if (index := constant_of(site.call.arguments[1])) is not None:
        return item_at(site, site[0], max(-LONGEST, min(index + (index >= 0), LONGEST)))
    index = clamped(site, 1, -LONGEST, LONGEST)
    return item_at(site, site[0], f"{index} + CAST({index} >= 0 AS INTEGER)")


def _is_out_of_range(site: Site) -> str:
    size = size_of(site, site[0])
    index = constant_of(site.call.arguments[1])
    return (
        f"{size} <= {site[1]}" if index is not None and index >= 0 else f"{site[1]} NOT BETWEEN -{size} AND {size} - 1"
    )


def _place(site: Site) -> str:
    """Where the item first is, from 1; 0 if it is absent."""
    if site.spark:
        return site.fill("array_position({0}, {1})")
    return site.fill("CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN coalesce(list_position({0}, {1}), 0) END")


def _slice(site: Site) -> str:
    begin, length = window(site, size_of(site, site[0]), clamped(site, 1, -LONGEST, LONGEST))
    if site.spark:
        return f"slice({site[0]}, {begin}, {length})"
    return f"list_slice({site[0]}, {begin}, {begin} + {length} - 1)"


def _zeros_alike(site: Site) -> str:
    kind = _item_type(site)
    return mapped(site, site[0], lambda item: without_negative_zero(site, item, kind)) if kind in t.FLOATS else site[0]


def _sort(site: Site) -> str:
    descending = site.options[0]
    if site.spark:
        return f"sort_array({_zeros_alike(site)}, {'false' if descending else 'true'})"
    direction, nulls = ("DESC", "LAST") if descending else ("ASC", "FIRST")
    return f"list_sort({_zeros_alike(site)}, '{direction}', 'NULLS {nulls}')"


def _unique(site: Site) -> str:
    if site.spark:
        return f"sort_array(array_distinct({_zeros_alike(site)}))"
    values = site.share(f"list_sort(list_distinct({_zeros_alike(site)}))")  # which has no null
    return f"CASE WHEN list_count({site[0]}) < len({site[0]}) THEN list_prepend(NULL, {values}) ELSE {values} END"


def _extreme(name: str) -> Spelling:
    def spell(site: Site) -> str:
        return without_negative_zero(site, f"{'array' if site.spark else 'list'}_{name}({site[0]})", site.call.type)

    return spell


def _sum_type(kinds: Sequence[Any], _: object) -> t.Type:
    item = kinds[0].item
    if isinstance(item, t.Decimal):
        return t.Decimal(t.MAX_PRECISION, item.scale)
    return t.FLOAT64 if item in t.FLOATS else t.INT64


def _sum(site: Site) -> str:
    kind = t.Decimal(t.MAX_PRECISION, 0) if site.call.type == t.INT64 else site.call.type
    zero, item = site.constant(0, kind), _item_type(site)
    if not site.spark and item not in t.FLOATS and as_decimal(item).precision <= t.SUMMABLE_DIGITS:
        return site.fill("TRY_CAST(CASE WHEN {0} IS NOT NULL THEN coalesce(list_sum({0}), 0) END AS {type})")
    items = mapped(site, site[0], lambda each: f"coalesce({site.cast(each, item, kind)}, {zero})")
    if site.spark:
        total = f"aggregate({items}, {zero}, (total, item) -> try_add(total, item))"
    else:
        total = f"list_reduce({items}, lambda total, item: try(total + item), {zero})"
    return site.cast(total, kind, site.call.type)


def _join(site: Site) -> str:
    separator = site.constant(site.options[0])
    if site.spark:
        return f"array_join({site[0]}, {separator})"
    return f"CASE WHEN {site[0]} IS NOT NULL THEN coalesce(array_to_string({site[0]}, {separator}), '') END"


def _without_nulls(site: Site) -> str:
    return filtered(site, site[0], lambda item: f"{item} IS NOT NULL")


_SLICE = "From `start`, which counts from the end if it is negative."

ROWS = [
    Function("list_of", takes(repeated=(T,), gives=t.List(T)), "tr.list_of(a, b, ...)", "These values.", _list_of),
    Function(
        "list_len",
        takes(t.List(T), gives=t.INT64),
        "xs.list.len()",
        "The number of items, nulls included.",
        "len({0})",
        "CAST(array_size({0}) AS BIGINT)",
    ),
    Function(
        "list_get",
        takes(t.List(T), t.INT64, gives=T),
        "xs.list.get(index)",
        "A negative index counts from the end. `first()` and `last()` are the items 0 and -1.",
        _get,
        fails=Failure("there is no such item", "the list has no item {1}", _is_out_of_range),
    ),
    Function(
        "list_contains",
        takes(t.List(COMPARABLE), COMPARABLE, gives=t.BOOL),
        "xs.list.contains(a)",
        "Null only if the list or `a` is.",
        lambda site: f"{_place(site)} > 0",
    ),
    Function(
        "list_index",
        takes(t.List(COMPARABLE), COMPARABLE, gives=t.INT64),
        "xs.list.find(a)",
        "Where `a` first is; -1 if it is absent.",
        lambda site: f"CAST({_place(site)} AS BIGINT) - 1",
    ),
    Function("list_slice", takes(t.List(T), t.INT64, gives=t.List(T)), "xs.list.slice(start)", _SLICE, _slice),
    Function(
        "list_slice",
        takes(t.List(T), t.INT64, t.INT64, gives=t.List(T)),
        "xs.list.slice(start, length)",
        _SLICE,
        _slice,
        fails=negative_length(2),
    ),
    Function(
        "list_concat",
        takes(t.List(T), t.List(T), gives=t.List(T)),
        "xs + ys",
        "Null if either is null.",
        "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN list_concat({0}, {1}) END",
        "concat({0}, {1})",
    ),
    Function("list_reverse", _SAME, "xs.list.reverse()", "Last item first.", "{0}[:-:-1]", "reverse({0})"),
    Function("list_sort", _SORTED, "xs.list.sort(descending)", "Nulls are the smallest.", _sort),
    Function("list_unique", _SORTED, "xs.list.unique()", "Each value once, sorted.", _unique),
    Function("list_drop_nulls", _SAME, "xs.list.drop_nulls()", "The items that are not null.", _without_nulls),
    Function(
        "list_flatten",
        takes(t.List(t.List(T)), gives=t.List(T)),
        "xs.list.flatten()",
        "The items of the inner lists, skipping those that are null.",
        lambda site: f"flatten({_without_nulls(site)})",
    ),
    Function("list_min", _EXTREME, "xs.list.min()", "Skips nulls; null if there is no value.", _extreme("min")),
    Function("list_max", _EXTREME, "xs.list.max()", "Skips nulls; null if there is no value.", _extreme("max")),
    Function(
        "list_sum",
        takes(t.List(NUMBER), gives=_sum_type),
        "xs.list.sum()",
        "Skips nulls; 0 if there is no value.",
        _sum,
        fails=Failure("the sum overflows", "the sum of a list overflows", unless=lambda call: call.type == t.FLOAT64),
    ),
    Function(
        "list_join",
        takes(t.List(t.TEXT), gives=t.TEXT),
        "xs.list.join(sep)",
        "Skips nulls.",
        _join,
        check=lambda call: require_text("a separator", call.options[0]),
    ),
]
