"""SQL's scalar functions and operators, each written with the functions of our table."""

import re
from collections.abc import Callable, Sequence
from inspect import signature

from sqlglot import exp

from tailrace.dsl.sql import constants
from tailrace.dsl.sql.constants import Interval
from tailrace.dsl.sql.syntax import Tree, only, unsupported
from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.plan.expressions import Expression, Literal
from tailrace.plan.functions import call, cast, lenient, literal, render

type Bind = Callable[[Tree], Expression]

_ONE, _ZERO, _SPACE = literal(1), literal(0), literal(" ")

_PARTS = {
    **{name: name for name in ("year", "quarter", "month", "week", "day", "hour", "minute", "second")},
    "isodow": "weekday",
    "isoyear": "iso_year",
    "doy": "day_of_year",
    "dayofyear": "day_of_year",
}
# These take the arguments of the table's function, in its order.
_SAME = (
    "abs sign floor ceil trunc sqrt exp ln log10 sin cos tan power coalesce least greatest concat concat_ws "
    "lower upper length substring left right reverse starts_with ends_with repeat md5 sha1 sha256 to_base64 "
    "from_base64 hash make_date add_months list_contains list_concat list_reverse list_min list_max list_sum "
    "map_keys map_values map_contains"
)
_RENAMED = {
    **{name: name for name in _SAME.split()},
    **{name: function for name, function in _PARTS.items() if name != "doy"},
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "pow": "power",
    "ceiling": "ceil",
    "mod": "remainder",
    "xor": "bit_xor",
    "isnan": "is_nan",
    "isfinite": "is_finite",
    "nullif": "null_if",
    "ifnull": "coalesce",
    "try": "or_null",
    "last_day": "month_end",
    "substr": "substring",
    "char_length": "length",
    "octet_length": "byte_length",
    "replace": "replace_text",
    "contains": "contains_text",
    "hex": "to_hex",
    "unhex": "from_hex",
    "array": "list_of",
    "array_length": "list_len",
    "array_contains": "list_contains",
    "map": "map_of",
    "list_distinct": "list_unique",
}


def _text(value: Expression, what: str = "this argument") -> str:
    return constants.text(value, what)


def _whole(value: Expression) -> int:
    if not (isinstance(value, Literal) and type(value.value) is int):
        raise PlanError(f"this argument must be a whole number, not {render(value)}")
    return value.value


def _strip(name: str) -> Callable[..., Expression]:
    return lambda text, characters=_SPACE: call(name, text, options=(_text(characters),))


def _pad(name: str) -> Callable[..., Expression]:
    """SQL also cuts a text that is too long."""
    return lambda text, width, fill=_SPACE: call("left", call(name, text, width, options=(_text(fill),)), width)


def _position(text: Expression, part: Expression) -> Expression:
    return lenient(call("add", call("find", text, part), _ONE))


def _part(name: str, time: Expression) -> Expression:
    if name.lower() not in _PARTS:
        raise PlanError(f'"{name}" is not a part of a time. Parts: {", ".join(_PARTS)}')
    return call(_PARTS[name.lower()], time)


def _split_part(text: Expression, separator: Expression, number: Expression) -> Expression:
    pieces = call("split_text", text, options=(_text(separator),))
    place = _whole(number)
    if place == 0:
        raise PlanError("the parts are counted from 1, or from -1 at the end")
    present = call("ge", call("list_len", pieces), literal(abs(place)))
    return call(
        "when", present, lenient(element(pieces, number)), call("is_not_null", text), literal(""), literal(None)
    )


def _boundaries(unit: Expression, start: Expression, end: Expression) -> Expression:
    options = (constants.unit(_text(unit)),)
    return call("time_since", *(call("truncate", time, options=options) for time in (end, start)), options=options)


def _pattern(value: Expression) -> str:
    return _text(value, "a regex")


_REWRITTEN: dict[str, Callable[..., Expression]] = {
    "round": lambda number, digits=_ZERO: call("round", number, options=(_whole(digits),)),
    "ltrim": _strip("lstrip"),
    "rtrim": _strip("rstrip"),
    "lpad": _pad("pad_start"),
    "rpad": _pad("pad_end"),
    "instr": _position,
    "strpos": _position,
    "string_split": lambda text, separator: call("split_text", text, options=(_text(separator),)),
    "split_part": _split_part,
    "regexp_matches": lambda text, regex: call("contains_regex", text, options=(_pattern(regex),)),
    "regexp_full_match": lambda text, regex: call("full_match", text, options=(_pattern(regex),)),
    "regexp_extract": lambda text, regex, group: call("extract", text, options=(_pattern(regex), _whole(group))),
    "regexp_extract_all": lambda text, regex: call("extract_all", text, options=(_pattern(regex),)),
    "regexp_split": lambda text, regex: call("split", text, options=(_pattern(regex), None)),
    "regexp_replace": lambda text, regex, new: call("replace_regex", text, options=(_pattern(regex), _text(new), True)),
    "date_part": lambda part, time: _part(_text(part), time),
    "date_trunc": lambda unit, time: call("truncate", time, options=(constants.unit(_text(unit)),)),
    "date_sub": lambda unit, start, end: call("time_since", end, start, options=(constants.unit(_text(unit)),)),
    "date_diff": _boundaries,
    "strftime": lambda time, format: call("format_time", time, options=(_text(format),)),
    "strptime": lambda text, format: call("parse_time", text, options=(_text(format), t.TIMESTAMP)),
    "array_to_string": lambda texts, separator: call("list_join", texts, options=(_text(separator, "a separator"),)),
    "list_sort": lambda items: call("list_sort", items, options=(False,)),
    "error": lambda reason: call("fail", reason, options=(t.NULL,)),
}
NAMES = sorted([*_RENAMED, *_REWRITTEN, "struct"])


def apply(name: str, arguments: Sequence[Expression]) -> Expression:
    if name in _RENAMED:
        return call(_RENAMED[name], *arguments)
    try:
        signature(_REWRITTEN[name]).bind(*arguments)
    except TypeError:
        raise PlanError(f"{name} takes ({', '.join(signature(_REWRITTEN[name]).parameters)})") from None
    return _REWRITTEN[name](*arguments)


def written(name: str, arguments: Sequence[Tree], bind: Bind) -> Expression:
    return _record(arguments, bind) if name == "struct" else apply(name, [bind(each) for each in arguments])


def special(tree: Tree, bind: Bind) -> Expression:
    """The functions that have a syntax of their own."""

    def arguments(*names: str) -> list[Expression]:
        return [bind(tree.args[name]) for name in names if tree.args.get(name)]

    match tree:
        case exp.Extract():
            return _part(tree.name, bind(tree.expression))
        case exp.Substring():
            return call("substring", *arguments("this", "start", "length"))
        case exp.StrPosition():
            only(tree, "this", "substr")
            return _position(*arguments("this", "substr"))
        case exp.Trim():
            name = {"LEADING": "lstrip", "TRAILING": "rstrip"}.get(tree.text("position").upper(), "strip")
            return _strip(name)(*arguments("this", "expression"))
        case exp.Array():
            return call("list_of", *map(bind, tree.expressions))
        case exp.Struct():
            return _record(tree.expressions, bind)
        case exp.AtTimeZone():
            time, zone = arguments("this", "zone")
            return call("to_zone" if time.type == t.INSTANT else "from_zone", time, options=(_text(zone),))
        case exp.CurrentDate() | exp.CurrentTime() | exp.CurrentTimestamp():
            raise unsupported("the clock, which differs from run to run,", tree, "Put the time into the query")
        case exp.Interval():
            raise unsupported("an interval that is not added to a time or subtracted from one", tree)
        case exp.Query():
            raise unsupported("a query in place of an expression", tree, "Use tr.sql")
        case exp.Alias():
            raise unsupported("a name after an expression", tree, "Name it with a keyword, as in assign(name=...)")
    raise unsupported(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(tree).__name__).upper(), tree)


def _record(members: Sequence[Tree], bind: Bind) -> Expression:
    named = []
    for member in members:
        match member:
            case exp.PropertyEQ():
                named.append((member.name, bind(member.expression)))
            case exp.Alias() | exp.Column():
                named.append((member.alias_or_name, bind(member.unalias())))
            case _:
                raise unsupported("a member of a struct with no name", member, "Write struct(x + 1 AS name)")
    return call("record", *(value for _, value in named), options=tuple(name for name, _ in named))


def operate(name: str, left: Expression, right: Expression) -> Expression:
    """An infix operator, some of which mean another function for dates and lists."""
    if name == "concat" and isinstance(left.type, t.List):
        return call("list_concat", left, right)
    if name == "concat" and t.TEXT in (left.type, right.type):
        return call("concat", cast(left, t.TEXT), cast(right, t.TEXT))
    if name == "subtract" and left.type == right.type == t.DATE:
        return call("time_since", left, right, options=("day",))
    if name in ("add", "subtract") and left.type == t.DATE and right.type in t.INTEGERS:
        return shifted(left, ("add_days", right), back=name == "subtract")
    return call(name, left, right)


def shifted(time: Expression, interval: Interval, back: bool) -> Expression:
    function, amount = interval
    return call(function, time, call("negate", amount) if back else amount)


def element(collection: Expression, key: Expression) -> Expression:
    """`x[key]`. SQL counts a list's items from 1; negative numbers count from the end."""
    if isinstance(collection.type, t.Map):
        return call("map_get", collection, key)
    if isinstance(collection.type, t.Record):
        return call("field", collection, options=(_text(key, "a record's field name"),))
    if isinstance(key, Literal) and type(key.value) is int and key.value:
        return call("list_get", collection, literal(key.value - (key.value > 0)))
    zero = call("fail", literal("SQL counts a list's items from 1, and the index is 0"), options=(t.INT64,))
    index = call("when", call("gt", key, _ZERO), call("subtract", key, _ONE), call("eq", key, _ZERO), zero, key)
    return call("list_get", collection, index)
