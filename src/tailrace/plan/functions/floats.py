"""Floats as text, alike on both engines."""

from collections.abc import Iterable

from tailrace.plan import types as t
from tailrace.plan.functions.signatures import takes
from tailrace.plan.functions.spelling import INFINITY
from tailrace.plan.functions.table import Function, Site


def _is_plain(number: str) -> str:
    """Whether Java writes the number without an exponent, and so as Python does."""
    return f"{number} = 0 OR abs({number}) >= 1e-3 AND abs({number}) < 1e7"


def float_text(site: Site, number: str) -> str:
    """The text that Python's `repr` gives."""
    if not site.spark:
        return f"replace(CAST({number} AS VARCHAR), '-nan', 'nan')"
    size, java = f"abs({number})", f"CAST({number} AS STRING)"
    # Java's digits read back, but they are not always the fewest that do, nor the nearest.
    shortest = _first_to_read_back(number, (f"format_string('%.{places}e', {number})" for places in (14, 15, 16)))
    is_whole = f"{size} >= 1e15 AND {size} < {2**63}e0"
    # A shared part is computed for every row, and costs nothing where it is null.
    whole = site.share(f"CASE WHEN {is_whole} THEN CAST(TRY_CAST({number} AS BIGINT) AS DECIMAL(20,0)) END")
    digits = site.share(
        _first_to_read_back(number, (f"CAST(bround({whole}, {-cut}) AS STRING)" for cut in (4, 3, 2, 1, 0)))
    )
    from_whole = f"regexp_replace({digits}, '^(-?.)', '$1.') || 'e+' || (length({digits}) - IF({number} < 0, 2, 1))"
    scientific = site.share(f"CASE WHEN {is_whole} THEN {from_whole} ELSE {shortest} END")
    fixed = f"regexp_replace(TRY_CAST(CAST({java} AS DECIMAL(38,21)) AS STRING), '([0-9])0*$', '$1')"
    return (
        f"CASE WHEN {_is_plain(number)} THEN {java}"
        f" WHEN {size} >= 1e-4 AND {size} < 1e16 THEN {fixed}"
        f" WHEN {size} >= {INFINITY} THEN lower(replace({java}, 'inity', ''))"
        f" WHEN {size} = 5e-324 THEN lower(replace({java}, '4.9', '5'))"
        f" WHEN {size} > 0 THEN regexp_replace({scientific}, '[.]?0*e', 'e') END"
    )


def _first_to_read_back(number: str, texts: Iterable[str]) -> str:
    *shorter, longest = texts
    attempts = (f"WHEN TRY_CAST({text} AS DOUBLE) = {number} THEN {text}" for text in shorter)
    return f"CASE {' '.join(attempts)} ELSE {longest} END"


def brief_float_text(site: Site, number: str) -> str:
    """Ten digits or so, for a message. The SQL is short: Spark runs a long stage slowly, even the parts not reached."""
    # The engines round a tie differently, so it is nudged off.
    rounded = f"printf('%.9e', {number} * 0.99999999999998e0)"
    return (
        f"CASE WHEN {_is_plain(number)} THEN CAST({number} AS STRING) WHEN abs({number}) < 1e-307 THEN 'nearly 0'"
        f" WHEN isnan({number}) THEN 'nan' WHEN {number} IS NOT NULL"
        f" THEN replace(lower(regexp_replace({rounded}, '[.]?0*e', 'e')), 'inity', '') END"
    )


# For the reasons of checks. An exact text has shared parts, which an engine would compute for every row.
BRIEF_TEXT = Function(
    "brief_text", takes(t.FLOAT64, gives=t.TEXT), "", "Ten digits or so.", lambda site: brief_float_text(site, site[0])
)
