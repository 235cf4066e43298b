"""The text that says why a row failed, with the offending values in it."""

from collections.abc import Iterator
from string import Formatter

from tailrace.plan import types as t
from tailrace.plan.functions.floats import brief_float_text
from tailrace.plan.functions.signatures import is_nested
from tailrace.plan.functions.table import Failure, Site

_SHOWN = 200  # characters of a value


def reason_for(failure: Failure, site: Site) -> str:
    return " || ".join(_pieces(failure, site))


def _pieces(failure: Failure, site: Site) -> Iterator[str]:
    if callable(failure.reason):
        for piece in failure.reason(site.call):
            if isinstance(piece, int):
                yield _argument(site, piece)
            else:
                yield site.constant(piece) if isinstance(piece, str) else piece(site)
        return
    for text, position, _, conversion in Formatter().parse(failure.reason):
        if text:
            yield site.constant(text)
        if position:
            yield f"coalesce({site[int(position)]}, 'null')" if conversion else _argument(site, int(position))


def _argument(site: Site, position: int) -> str:
    return shown(site, site[position], site.types[position])


def shown(site: Site, value: str, kind: t.Type) -> str:
    if is_nested(kind):
        return site.constant(f"a {kind}")
    if kind in t.FLOATS:
        text = brief_float_text(site, site.cast(value, kind, t.FLOAT64))
    elif kind == t.BYTES:
        text = f"'0x' || substr({site.apply('to_hex', (value, kind))}, 1, {_SHOWN})"
    elif kind == t.TEXT:
        text = f"""'"' || substr({value}, 1, {_SHOWN}) || '"'"""
    else:
        text = site.cast(value, kind, t.TEXT)
    return f"coalesce({text}, 'null')"
