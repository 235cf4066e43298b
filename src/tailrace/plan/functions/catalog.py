"""Every scalar function, by subject and by name."""

from tailrace.plan.functions import (
    arithmetic,
    casts,
    encodings,
    floats,
    lists,
    logic,
    numbers,
    ranges,
    records,
    regexes,
    swapping,
    text,
    time_text,
    times,
)
from tailrace.plan.functions.table import Function

SUBJECTS = {
    "Conditions and nulls": logic.ROWS,
    "Arithmetic": arithmetic.ROWS,
    "Numbers": numbers.ROWS,
    "Casts": casts.ROWS,
    "Text": text.ROWS,
    "Regexes": regexes.ROWS,
    "Bytes and digests": encodings.ROWS,
    "Dates and times": times.ROWS + time_text.ROWS,
    "Lists": lists.ROWS,
    "Records and maps": records.ROWS,
}

FUNCTIONS: dict[str, list[Function]] = {}
for _rows in [*SUBJECTS.values(), [encodings.BUCKET, floats.BRIEF_TEXT, logic.TRIED, ranges.WITHIN, swapping.SWAP]]:
    for _row in _rows:
        FUNCTIONS.setdefault(_row.name, []).append(_row)
