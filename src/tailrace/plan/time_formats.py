"""Python's `strftime` formats, checked and taken apart. Names of months and days are English."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tailrace.errors import PlanError
from tailrace.frozen import frozen

MONTH_NAMES = "January February March April May June July August September October November December".split()  # noqa: SIM905
DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905


@frozen
class Directive:
    code: str
    part: str  # of a time; a format that is read may give each once
    java: str  # the letters that write it on Spark, if there are any
    wide: str = ""  # a regex for what it reads, if it can be read
    narrow: str = ""  # and for the same without leading zeros


def _names(names: list[str], length: int | None = None) -> str:
    return f"(?ai:{'|'.join(name[:length] for name in names)})"


_ROWS = [
    Directive("Y", "year", "yyyy", "[0-9]{4}"),
    Directive("y", "year", "yy", "[0-9]{2}"),
    Directive("m", "month", "MM", "1[0-2]|0[1-9]", "[1-9]"),
    Directive("b", "month", "MMM", _names(MONTH_NAMES, 3)),
    Directive("B", "month", "MMMM", _names(MONTH_NAMES)),
    Directive("d", "day", "dd", "3[01]|[12][0-9]|0[1-9]", "[1-9]"),
    Directive("j", "day of the year", "DDD", "36[0-6]|3[0-5][0-9]|[12][0-9]{2}|0[1-9][0-9]|00[1-9]", "[1-9][0-9]?"),
    Directive("a", "weekday", "EEE", _names(DAY_NAMES, 3)),
    Directive("A", "weekday", "EEEE", _names(DAY_NAMES)),
    Directive("H", "hour", "HH", "2[0-3]|[01][0-9]", "[0-9]"),
    Directive("I", "hour", "hh", "1[0-2]|0[1-9]", "[1-9]"),
    Directive("p", "half of the day", "a", "(?ai:am|pm)"),
    Directive("M", "minute", "mm", "[0-5][0-9]", "[0-9]"),
    Directive("S", "second", "ss", "[0-5][0-9]", "[0-9]"),
    Directive("f", "fraction", "SSSSSS", "[0-9]{6}", "[0-9]{1,5}"),
    Directive("z", "offset", "", "Z|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?"),
    Directive("G", "ISO year", ""),
    Directive("V", "ISO week", ""),
    Directive("u", "weekday", ""),
]
_DIRECTIVES = {row.code: row for row in _ROWS}
_DIRECTIVES |= {
    f"-{code}": Directive(f"-{code}", row.part, row.java[0], row.wide, row.narrow)
    for code, row in _DIRECTIVES.items()
    if code in "mdHIMS"
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}

Pieces = tuple[str | Directive, ...]


@lru_cache(maxsize=256)
def pieces_of(format: str) -> Pieces:
    """A format's directives and the text between them."""
    spelt_out = re.sub("(?s)%.", lambda found: _SHORTHANDS.get(found[0], found[0]), format)
    pieces: list[str | Directive] = []
    for piece in re.findall("(?s)%-?.?|[^%]+", spelt_out):
        if piece == "%%" or not piece.startswith("%"):
            pieces.append(piece.replace("%%", "%"))
        elif piece[1:] in _DIRECTIVES:
            pieces.append(_DIRECTIVES[piece[1:]])
        else:
            known = " ".join([*(f"%{code}" for code in _DIRECTIVES), *_SHORTHANDS])
            raise PlanError(f'the format "{format}" uses {piece}, which is not one of {known}')
    if not any(isinstance(piece, Directive) for piece in pieces):
        raise PlanError(f'the format "{format}" has no directive. Write it as in Python: "%Y-%m-%d %H:%M:%S"')
    return tuple(pieces)


@frozen
class Reading:
    """How to read a format: a regex for the whole text, with a group for each directive."""

    regex: str
    codes: tuple[str, ...]


def reading_of(format: str) -> Reading:
    pieces = pieces_of(format)
    directives = [piece for piece in pieces if isinstance(piece, Directive)]
    _require_readable(format, directives)
    regex = ""
    for piece, in_full in with_widths(pieces):
        if isinstance(piece, str):
            regex += "[ \t]+".join(map(re.escape, re.split("[ \t]+", piece)))
        else:
            regex += f"({piece.wide})" if in_full or not piece.narrow else f"({piece.wide}|{piece.narrow})"
    return Reading(rf"\A[ \t]*{regex}[ \t\r\n]*\Z", tuple(each.code.lstrip("-") for each in directives))


def with_widths(pieces: Pieces) -> Iterator[tuple[str | Directive, bool]]:
    """Each piece, and whether it needs its leading zeros: beside another number, it could be read in two ways."""
    for before, piece, after in zip(("", *pieces), pieces, (*pieces[1:], ""), strict=False):
        yield piece, _is_number(before) or _is_number(after)


def _is_number(piece: str | Directive) -> bool:
    return isinstance(piece, Directive) and piece.code not in "aAbBpz"


def _require_readable(format: str, directives: list[Directive]) -> None:
    parts, codes = [each.part for each in directives], {each.code.lstrip("-") for each in directives}
    problem = None
    if unreadable := [each.code for each in directives if not each.wide]:
        problem = f"%{unreadable[0]} can be written but not read"
    elif repeated := [part for part in parts if parts.count(part) > 1]:
        problem = f"it gives the {repeated[0]} twice"
    elif "j" in codes and {"month", "day"} & set(parts):
        problem = "%j cannot go with a month or a day"
    elif ("I" in codes) != ("p" in codes):
        problem = "%I and %p need each other"
    if problem:
        raise PlanError(f'the format "{format}" cannot be read: {problem}')
