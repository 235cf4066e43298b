"""docs/functions.md is generated from the function table. Run this file to write it."""

import re
from itertools import groupby
from pathlib import Path

import tailrace as tr
from tailrace.plan.functions.catalog import SUBJECTS

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
OPENING = """\
<!-- Generated from the function table by `python tests/expressions/test_reference.py`. -->
# Functions

Every scalar function, each with the same result on both engines. [What expressions mean](meaning.md) has the rules
that they share, and [Aggregates](aggregates.md) the functions of many rows.

A function gives null if an argument is null, unless it says otherwise. An argument is widened to the type shown: an
`int32` to `int64`, an integer to a decimal, any number to `float64`. `T` and `V` stand for any type, `time` for a date,
timestamp or instant, `scalar` for what is not a list, record or map, and `comparable` for what holds no map.

Where a function fails, the row fails. `.or_null()` after any expression gives null instead, and so does `strict=False`
on casts, parsers and `list.get`.

A few methods of `Expr` are short for these: `is_between`, `clip`, `replace`, `str.strip_prefix`, `str.strip_suffix`,
`str.zfill` and `dt.date`. `a.replace({old: new, ...})` is a `tr.when` for each key, otherwise `a`: so each `new` must
share a type with `a`. `None` may be on either side.
"""


def cell(*texts):
    return "<br>".join(dict.fromkeys(filter(None, texts))).replace("|", "\\|")


def code(text):
    return f"<code>{text.replace('|', '&#124;')}</code>" if "|" in text else f"`{text}`"


def types_of(row):
    result = row.signature.result
    return code(f"({row.signature})" if callable(result) else f"({row.signature}) → {result}")


def page():
    lines = [OPENING]
    for subject, rows in SUBJECTS.items():
        casts = subject == "Casts"
        lines += [f"## {subject}\n"]
        lines += ["`a.cast(type)` converts:\n\n| Cast | Meaning | Fails if |\n|---|---|---|"] * casts
        lines += ["| Function | Types | Meaning | Fails if |\n|---|---|---|---|"] * (not casts)
        usages = [row.usage for row in rows]
        in_order = sorted(rows, key=lambda row: usages.index(row.usage))
        for (usage, meaning, fails), alike in groupby(
            in_order, lambda row: (row.usage, row.meaning, row.fails and row.fails.when)
        ):
            first = [usage] if casts else [code(usage), cell(*map(types_of, alike))]
            lines.append(f"| {' | '.join([*first, cell(meaning), cell(fails)])} |")
        lines.append("")
    return "\n".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), f"run python {__file__}"


def test_each_usage_names_something_that_exists():
    for row in (row for rows in SUBJECTS.values() for row in rows):
        if usage := re.fullmatch(r"(\w+)\.([\w.]+)\(.*", row.usage):
            found = tr if usage[1] == "tr" else tr.col("a")
            for name in usage[2].split("."):
                found = getattr(found, name)
            assert callable(found), row.usage


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
