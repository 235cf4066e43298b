"""A float as the text that Python's `repr` gives, on both engines."""

from __future__ import annotations

from tailrace.plan.functions.table import Site


def float_text(site: Site, number: str) -> str:
    if not site.spark:
        return f"replace(CAST({number} AS VARCHAR), '-nan', 'nan')"
    size, java = f"abs({number})", f"CAST({number} AS STRING)"
    # Java's digits always read back, but it may give more than are needed, and it turns to exponents sooner.
    digits = f"CASE WHEN {size} < 1e15 AND {size} >= 1e-4 THEN {java} ELSE {_scientific(site, number)} END"
    shortest = site.share(digits)
    plain = f"regexp_replace(TRY_CAST(CAST({shortest} AS DECIMAL(38,21)) AS STRING), '([0-9])0*$', '$1')"
    return (
        f"CASE WHEN {size} = 0 OR {size} >= 1e-3 AND {size} < 1e7 THEN {java}"
        f" WHEN {size} >= CAST('inf' AS DOUBLE) THEN lower(replace({java}, 'inity', ''))"
        f" WHEN {size} >= 1e-4 AND {size} < 1e16 THEN {plain}"
        f" ELSE regexp_replace({shortest}, '[.]?0*e', 'e') END"
    )


def _scientific(site: Site, number: str) -> str:
    fifteen, sixteen, seventeen = (f"format_string('%.{places}e', {number})" for places in (14, 15, 16))
    attempts = (f"WHEN TRY_CAST({text} AS DOUBLE) = {number} THEN {text}" for text in (fifteen, sixteen))
    return f"CASE {' '.join(attempts)} ELSE {seventeen} END"
