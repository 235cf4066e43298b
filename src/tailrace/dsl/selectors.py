"""Picking fields by name, position or pattern, and the arithmetic of field names."""

import re
from collections.abc import Callable, Iterable, Sequence

from tailrace.errors import PlanError, listing
from tailrace.frozen import frozen
from tailrace.plan.types import Fields


@frozen
class Selector:
    """A rule that picks fields once it knows a pipe's."""

    pick: Callable[[Fields], list[str]]


type Selection = str | int | re.Pattern[str] | Selector | Sequence[Selection]

ALL = Selector(list)


def all_but(*selection: Selection) -> Selector:
    """Every field except these."""
    return Selector(lambda fields: difference_fields(fields, resolve(fields, selection)))


def difference_fields(names: Iterable[str], removed: Iterable[str]) -> list[str]:
    """The names that are not among `removed`, in their order."""
    gone = set(removed)
    return [name for name in names if name not in gone]


def dedup_fields(*groups: Iterable[str]) -> list[str]:
    """Join lists of names as a join does: a name that an earlier list has gains `_` until it is unique."""
    result: dict[str, None] = {}
    for group in map(list, groups):
        own = set(group)
        for name in group:
            unique = name
            while unique in result or (unique != name and unique in own):
                unique += "_"
            result[unique] = None
    return list(result)


def resolve(fields: Fields, selection: Selection | Fields) -> list[str]:
    """The names that a selection picks, in its order."""
    match selection:
        case str():
            fields.type_of(selection)
            return [selection]
        case int() if not isinstance(selection, bool):
            if not -len(fields) <= selection < len(fields):
                raise PlanError(f"no field at position {selection}; positions count from 0. Fields: {listing(fields)}")
            return [list(fields)[selection]]
        case re.Pattern():
            if matching := [name for name in fields if selection.search(name)]:
                return matching
            raise PlanError(f"no field matches {selection.pattern!r}. Fields: {listing(fields)}")
        case Selector():
            return selection.pick(fields)
        case list() | tuple() | range() | Fields():
            return [name for each in selection for name in resolve(fields, each)]
    raise PlanError(f"expected a field's name, position or pattern, not {selection!r:.100}")
