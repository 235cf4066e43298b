"""`replace` with a long mapping: a look-up in a hash table, where `when` would try the keys one by one."""

from collections.abc import Mapping
from typing import Any

from tailrace.plan import types as t
from tailrace.plan.functions.literals import LIMITS
from tailrace.plan.functions.logic import is_among
from tailrace.plan.functions.signatures import T, takes
from tailrace.plan.functions.spelling import item_at, list_of
from tailrace.plan.functions.table import Function, Site


def can_swap(kind: t.Type, mapping: Mapping[Any, object]) -> bool:
    """Whether all in the mapping is plainly of the type."""

    def fits(value: object) -> bool:
        if kind in LIMITS:
            return type(value) is int and -LIMITS[kind] <= value < LIMITS[kind]
        return kind == t.TEXT and type(value) is str and value.isprintable()  # DuckDB's enums take only bare literals

    values = (value for value in mapping.values() if value is not None)
    return all(map(fits, mapping)) and all(map(fits, values))


def _swap(site: Site) -> str:
    kind, (keys, values) = site.call.type, site.options

    def typed(constants: tuple[object, ...]) -> str:
        return f"CAST({list_of(site, [site.constants(constants, kind)])} AS {site.type_name(t.List(kind))})"

    if site.spark:
        found = f"try_element_at(map_from_arrays({typed(keys)}, {typed(values)}), {site[0]})"
    else:
        names = site.constants(map(str, keys), t.TEXT)
        code = f"enum_code(TRY_CAST(CAST({site[0]} AS VARCHAR) AS ENUM({names})))"
        found = item_at(site, typed(values), f"CAST({code} AS BIGINT) + 1")
    is_key = is_among(site, site[0], site.constants(keys, kind), many=True)  # DuckDB's cast is slow to miss
    return f"CASE WHEN {is_key} THEN {found} ELSE {site[0]} END"


SWAP = Function("replace", takes(T, gives=T), "", "The options are the keys, and what each is swapped for.", _swap)
