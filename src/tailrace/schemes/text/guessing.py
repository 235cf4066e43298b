"""The type of a column of text, judged from a sample. In doubt it stays text."""

import pyarrow as pa
import pyarrow.compute as pc

from tailrace.errors import PlanError
from tailrace.plan import types as t
from tailrace.schemes.text.parsing import padded_numbers, parse, with_point

# What every value must look like, beyond parsing. A float must not stand for a whole number too long for it.
_LOOKS: dict[t.Type, str] = {
    t.BOOL: r"(?i)true|false",
    t.INT64: r"-?\d+",
    t.FLOAT64: r"-?(?:\d{1,15}|\d*\.\d+(?:[eE][+-]?\d+)?|\d(?:e[+-]|E[+-])\d+)|-?inf|-?Infinity|nan|NaN",
    t.DATE: r"\d{4}-\d\d-\d\d",
    t.TIMESTAMP: r"\d{4}-.*",
    t.INSTANT: r"\d{4}-.*:.*(?:Z|[+-]\d\d:?(?:\d\d)?)",
}
# Formats that read the same text as different days go together.
_DAY_FORMATS = (
    ("%d/%m/%Y", "%m/%d/%Y"),
    ("%d-%m-%Y", "%m-%d-%Y"),
    ("%d.%m.%Y",),
    ("%Y/%m/%d",),
    ("%d-%b-%Y",),
    ("%d %b %Y",),
    ("%d %B %Y",),
    ("%b %d, %Y",),
    ("%B %d, %Y",),
)
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_GLANCE = 16  # values tried first, since most guesses fail at once


def guess_type(texts: pa.Array, decimal: str = ".") -> t.Type:
    """The first type that every value plainly is."""
    present = texts.drop_null()
    for kind in _LOOKS:
        spelled = with_point(present, decimal) if kind == t.FLOAT64 else present
        if len(present) and _all_are(spelled[:_GLANCE], kind) and _all_are(spelled, kind):
            only_words = kind == t.FLOAT64 and not pc.match_substring_regex(spelled, r"[.eE]").true_count
            return t.TEXT if only_words else kind
    return t.TEXT


def guess_date_format(texts: pa.Array, name: str) -> str | None:
    """The one usual format, other than ISO's, that every value has."""
    present = pc.unique(texts.drop_null())
    if not len(present) or pc.match_substring_regex(present, r"\A[\w ,./-]{3,13}\d\d[ ,./-]|\d{4}\z").false_count:
        return None
    for rivals in _DAY_FORMATS:
        for clock in _CLOCK_FORMATS:
            fitting = [day + clock for day in rivals if fits(present, day + clock)]
            if len(fitting) > 1:
                raise PlanError(
                    f'"{present[0]}" in the field "{name}" may have the day or the month first. '
                    f'Declare date_format="{fitting[0]}" or "{fitting[1]}", or declare the field as text'
                )
            if fitting:
                return fitting[0]
    return None


def fits(texts: pa.Array, date_format: str) -> bool:
    present = texts.drop_null()
    return bool(len(present)) and not any(parse(part, t.TIMESTAMP, date_format)[1] for part in (present[:1], present))


def type_of_format(date_format: str) -> t.Type:
    if "%z" in date_format:
        return t.INSTANT
    return t.TIMESTAMP if any(f"%{letter}" in date_format for letter in "HIMS") else t.DATE


def _all_are(texts: pa.Array, kind: t.Type) -> bool:
    if pc.match_substring_regex(texts, rf"\A *(?:{_LOOKS[kind]}) *\z").false_count:
        return False
    if kind in (t.INT64, t.FLOAT64) and padded_numbers(texts):
        return False
    return not parse(texts, kind)[1]
