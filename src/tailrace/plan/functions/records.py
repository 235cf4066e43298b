"""Records and maps."""

from collections.abc import Mapping, Sequence
from typing import Any

from tailrace.plan import types as t
from tailrace.plan.expressions import Call
from tailrace.plan.functions.literals import constant_of
from tailrace.plan.functions.signatures import ANY, RECORD, T, V, Variable, is_nested, takes
from tailrace.plan.functions.spelling import list_of, size_of
from tailrace.plan.functions.table import Failure, Function, Site

# The engines disagree on whether 0.0 and -0.0 are one key.
KEY = Variable("key", lambda kind: not is_nested(kind) and kind not in t.FLOATS)
_MAP = t.Map(T, V)


def record_of(site: Site, members: Mapping[str, str], kind: t.Type) -> str:
    if site.spark:
        record = f"named_struct({', '.join(f'{site.constant(name)}, {value}' for name, value in members.items())})"
        # Spark takes a constant field for one that is never null, and Arrow then refuses a null record.
        # A type, unlike a literal, has no way to keep `${` from being substituted.
        return record if "${" in str(kind) else f"CAST({record} AS {site.type_name(kind)})"
    return f"struct_pack({', '.join(f'{site.quoted(name)} := {value}' for name, value in members.items())})"


def _record_type(kinds: Sequence[Any], names: tuple[Any, ...]) -> t.Type:
    return t.Record(t.Fields(zip(names, kinds, strict=True)))


def _entries_type(kinds: Sequence[Any], _: object) -> t.Type:
    return t.List(t.Record(t.Fields({"key": kinds[0].key, "value": kinds[0].value})))


def _field(site: Site) -> str:
    name = site.constant(site.options[0])
    return f"{site[0]}[{name}]" if site.spark else f"struct_extract({site[0]}, {name})"


def _map_from(site: Site, keys: str, values: str) -> str:
    distinct = f"array_distinct(array_compact({keys}))" if site.spark else f"list_distinct({keys})"
    size = size_of(site, keys)
    sound = site.share(f"{size_of(site, distinct)} = {size} AND {size_of(site, values)} = {size}")
    return f"{'map_from_arrays' if site.spark else 'map'}(CASE WHEN {sound} THEN {keys} END, {values})"


def _map_of(site: Site) -> str:
    if not site.arguments:
        return site.fill("CAST(map() AS {type})")
    return _map_from(
        site, site.share(list_of(site, site.arguments[::2])), site.share(list_of(site, site.arguments[1::2]))
    )


def _has_sound_keys(call: Call) -> bool:
    keys = [constant_of(key) for key in call.arguments[::2]]
    return None not in keys and len(set(keys)) == len(keys)


ROWS = [
    Function(
        "record",
        takes(repeated=(ANY,), gives=_record_type),
        "tr.record(name=a, ...)",
        "A record with these fields.",
        lambda site: record_of(site, dict(zip(site.options, site.arguments, strict=True)), site.call.type),
    ),
    Function(
        "field",
        takes(RECORD, gives=lambda kinds, options: kinds[0].fields.type_of(options[0])),
        "r.field(name)",
        "One field; null if the record is.",
        _field,
    ),
    Function(
        "map_of",
        takes(repeated=(KEY, V), gives=t.Map(KEY, V)),
        "tr.map_of({key: a, ...})",
        "A map with these entries. A key is not a float, nor nested.",
        _map_of,
        fails=Failure(
            "a key is null or repeated", "a map's key is null or repeated", "{value} IS NULL", _has_sound_keys
        ),
    ),
    Function(
        "map_from_lists",
        takes(t.List(KEY), t.List(V), gives=t.Map(KEY, V)),
        "tr.map_from_lists(keys, values)",
        "Pairs keys with values by position.",
        lambda site: _map_from(site, site[0], site[1]),
        fails=Failure(
            "a key is null or repeated, or the lengths differ",
            "a map's key is null or repeated, or its keys and values differ in number",
        ),
    ),
    Function(
        "map_get",
        takes(t.Map(KEY, V), KEY, gives=V),
        "m.map.get(key)",
        "Null if the key is absent, as Python's `dict.get`.",
        "map_extract_value({0}, {1})",
        "try_element_at({0}, {1})",
    ),
    Function(
        "map_contains",
        takes(t.Map(KEY, V), KEY, gives=t.BOOL),
        "m.map.contains(key)",
        "Whether the key is there.",
        "map_contains({0}, {1})",
        "map_contains_key({0}, {1})",
    ),
    Function("map_keys", takes(_MAP, gives=t.List(T)), "m.map.keys()", "In the order of the entries.", "map_keys({0})"),
    Function("map_values", takes(_MAP, gives=t.List(V)), "m.map.values()", "In the same order.", "map_values({0})"),
    Function(
        "map_entries",
        takes(_MAP, gives=_entries_type),
        "m.map.items()",
        "A list of records with the fields `key` and `value`.",
        "map_entries({0})",
    ),
    Function(
        "map_len",
        takes(_MAP, gives=t.INT64),
        "m.map.len()",
        "The number of entries.",
        lambda site: f"CAST({size_of(site, f'map_keys({site[0]})')} AS BIGINT)",
    ),
]
