"""What a line of JSON means, a value at a time. Arrow's reader stands in for this where it agrees."""

import binascii
import json
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from tailrace.plan import types as t
from tailrace.schemes.text.blocks import NOT_TEXT
from tailrace.schemes.text.parsing import shortened
from tailrace.schemes.text.rules import respeller

NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no such numbers, so they are written as strings
_NOT_FINITE_AS_READ = (*NOT_FINITE, "nan", "inf", "-inf")  # and as a trap has them
_UNCLOSED = "it is not JSON: a bracket is left open. The line is cut off, or part of a document of several lines"

type Converter = Callable[[Any], object]


class Fraction(str):
    """A number with a point or an exponent, as written, so that a decimal field loses no digit."""

    __slots__ = ()


class Unfit(ValueError):
    """A line or a value is not what its type needs."""


_DECODER = json.JSONDecoder(parse_float=Fraction, parse_constant=Fraction)


def decode_object(line: bytes, encoding: str) -> dict[str, Any]:
    try:
        value = _DECODER.decode(line.decode())
    except UnicodeDecodeError:
        raise Unfit(NOT_TEXT.format(encoding)) from None
    except json.JSONDecodeError as error:
        if b"\0" in line:
            raise Unfit(NOT_TEXT.format(encoding)) from None
        if error.pos == len(error.doc):
            raise Unfit(_UNCLOSED) from None
        raise Unfit(f"it is not JSON: {error.msg.removesuffix(' at')} at column {error.pos + 1}") from None
    except RecursionError, ValueError:
        raise Unfit("it nests too deeply, or has a number with too many digits") from None
    if not isinstance(value, dict):
        raise Unfit("it is not a JSON object; each line must hold one")
    return value


def record_converter(members: dict[str, Converter], path: str, closed: bool) -> Converter:
    """`closed` means that the keys were guessed, so that another key would be lost unasked."""

    def convert(value: Any) -> object:
        if closed and (new := next((key for key in value if key not in members), None)) is not None:
            raise Unfit(f'the key "{path}{new}" is not in the first rows; declare the fields')
        return {name: member(value.get(name)) for name, member in members.items()}

    return convert


def converter(kind: t.Type, path: str, closed: bool, any_text: bool) -> Converter:
    """From a decoded value to a Python value of the type. With `any_text`, text takes any value as its JSON."""
    accepted, convert = _rule(kind, path, closed, any_text)
    advice = " as in the first rows; declare the fields" if closed else ""

    def checked(value: Any) -> object:
        if value is None:
            return None
        try:
            converted = convert(value) if type(value) in accepted else None
        except Unfit:
            raise
        except ValueError, RecursionError:
            converted = None
        if converted is None:
            raise Unfit(f'{_shown(value)} in the field "{path}" is not {kind}{advice}')
        return converted

    return checked


def _rule(kind: t.Type, path: str, closed: bool, any_text: bool) -> tuple[tuple[type, ...], Converter]:
    """The classes of decoded value that a type accepts, and how it converts them: to None if it cannot."""
    match kind:
        case t.List(item):
            each = converter(item, path, closed, any_text)
            return (list,), lambda items: [each(item) for item in items]
        case t.Map(key, value):
            return (dict,), partial(_pairs, _key_converter(key, path), converter(value, path, closed, any_text), path)
        case t.Record(fields):
            members = {name: converter(inner, f"{path}.{name}", closed, any_text) for name, inner in fields.items()}
            return (dict,), record_converter(members, f"{path}.", closed)
        case t.TEXT:
            return ((str, int, bool, Fraction, list, dict) if any_text else (str,)), _text
        case t.BOOL:
            return (bool,), bool
        case t.BYTES:
            return (str,), lambda text: binascii.a2b_base64(text, strict_mode=True)
    parse = _parser(kind)
    if kind in t.FLOATS:
        return (
            int,
            Fraction,
            str,
        ), lambda value: None if type(value) is str and value not in _NOT_FINITE_AS_READ else parse(value)
    if kind in t.INTEGERS:
        return (int, Fraction), lambda value: parse(str(value).removesuffix(".0"))
    return ((int, Fraction, str) if isinstance(kind, t.Decimal) else (str,)), parse


def _parser(kind: t.Type) -> Converter:
    builders: dict[t.Type, Callable[[str], object]] = {
        t.BOOL: "true".__eq__,
        **dict.fromkeys(t.INTEGERS, int),
        **dict.fromkeys(t.FLOATS, float),
        t.DATE: date.fromisoformat,
        **dict.fromkeys((t.TIMESTAMP, t.INSTANT), datetime.fromisoformat),
    }
    respell, build = respeller(kind), builders.get(kind, Decimal)
    return lambda value: None if (plain := respell(str(value))) is None else build(plain)


def _pairs(keys: Converter, values: Converter, path: str, found: dict[str, Any]) -> list[tuple[object, object]]:
    spellings: dict[object, str] = {}
    for spelt in found:
        if (earlier := spellings.setdefault(keys(spelt), spelt)) != spelt:
            raise Unfit(f'{_shown(earlier)} and {_shown(spelt)} in the field "{path}" are the same key')
    return [(key, values(found[spelt])) for key, spelt in spellings.items()]


def _key_converter(kind: t.Type, path: str) -> Converter:
    if kind in (t.TEXT, t.BYTES):
        return converter(kind, path, False, False)
    parse = _parser(kind)

    def convert(key: str) -> object:
        if (parsed := parse(key)) is None:
            raise Unfit(f'the key {_shown(key)} in the field "{path}" is not {kind}')
        return parsed

    return convert


def _text(value: Any) -> str:
    text = value if type(value) is str else _as_json(value)
    text.encode()  # raises on half of a surrogate pair
    return text


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_as_json(key)}:{_as_json(item)}' for key, item in value.items())}}}"
    return str(value) if isinstance(value, Fraction) else json.dumps(value, ensure_ascii=False)


def _shown(value: Any) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return shortened(_as_json(value).encode(errors="backslashreplace").decode())
