"""The manual's tables of aggregates, windows and SQL's names. `python -m tests.sql.test_reference` rewrites them."""

import re
from pathlib import Path

import pytest

from tailrace.dsl.sql import calls, functions
from tailrace.plan.functions.aggregates import AGGREGATES
from tailrace.plan.functions.windows import WINDOWS

PAGES = [Path(__file__).parents[2] / "docs" / name for name in ("aggregates.md", "sql.md")]


def table(rows):
    lines = (f"| `{row.usage}` | {row.takes.name} | {row.gives.name} | {row.meaning} |" for row in rows)
    return "\n".join(["| Function | Takes | Gives | Meaning |", "|---|---|---|---|", *lines])


def sql_names():
    kinds = {"Scalar": functions.NAMES, "Aggregate": calls.AGGREGATES, "Window": calls.WINDOW_FUNCTIONS}
    lines = (f"| {kind} | {', '.join(f'`{name}`' for name in sorted(names))} |" for kind, names in kinds.items())
    return "\n".join(["| Kind | Names |", "|---|---|", *lines])


def regenerated(page):
    parts = {"aggregates": table(AGGREGATES), "windows": table(WINDOWS), "functions": sql_names()}
    marked = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
    text, count = marked.subn(lambda found: f"{found[1]}\n{parts[found[2]]}\n\n{found[3]}", page.read_text("utf-8"))
    assert count
    return text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_reference_is_current(page):
    assert page.read_text("utf-8") == regenerated(page), "run: python -m tests.sql.test_reference"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page), "utf-8")
