"""Running a pipe at once, for its rows in memory or on the screen."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING, Any

from tailrace.plan import types as t
from tailrace.plan.nodes import Node

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

    from tailrace.engines.session import Context, Engine

_WIDEST_CELL = 60
_NOTEBOOK_ROWS = 10


class Results:
    """The methods of `Pipe` that run it. `engine` defaults to the running job's, else to the local one."""

    node: Node
    name: str | None

    def rows(self, engine: str | Engine | None = None) -> list[dict[str, Any]]:
        """Every row, as a dict."""
        from tailrace.dsl.python.from_arrow import as_rows

        return as_rows(self.to_arrow(engine))

    def to_arrow(self, engine: str | Engine | None = None) -> pa.Table:
        """Every row, as a PyArrow table."""
        from tailrace.engines.execute import collect

        return collect(*self._setting(engine), self.node)

    def to_pandas(self, engine: str | Engine | None = None) -> pd.DataFrame:
        """Every row, in columns backed by Arrow, so that integers with nulls stay integers."""
        import pandas as pd

        return self.to_arrow(engine).to_pandas(types_mapper=pd.ArrowDtype)

    def to_polars(self, engine: str | Engine | None = None) -> pl.DataFrame:
        """Every row, as a Polars frame."""
        import polars as pl

        return pl.DataFrame(self.to_arrow(engine))

    def show(self, n: int = 20, engine: str | Engine | None = None) -> None:
        """Print the first `n` rows that turn up, reading no more than they need. No trap is written."""
        cells, more = self._cells(n, engine)
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        numeric = [kind in t.INTEGERS + t.FLOATS or isinstance(kind, t.Decimal) for kind in self.node.fields.values()]
        cells.insert(1, ["-" * width for width in widths])
        for row in cells:
            print("  ".join(map(_pad, row, widths, numeric, strict=True)).rstrip())
        if more:
            print("...")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _repr_html_(self) -> str:
        [names, *rows], more = self._cells(_NOTEBOOK_ROWS, None)
        kinds = [str(kind) for kind in self.node.fields.values()]
        head = _html_row("th", names) + _html_row("td", kinds)
        body = "".join(_html_row("td", row) for row in [*rows, *[["…"] * len(names)] * more])
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    def _cells(self, count: int, engine: str | Engine | None) -> tuple[list[list[str]], bool]:
        """The names and the first rows as text, and whether there are more."""
        from tailrace.dsl.python.from_arrow import as_rows
        from tailrace.engines.execute import preview

        rows = as_rows(preview(*self._setting(engine), self.node, count + 1))
        lines = [self.node.fields, *(row.values() for row in rows[:count])]
        return [[_cell(value) for value in line] for line in lines], len(rows) > count

    def _setting(self, engine: str | Engine | None) -> tuple[Engine, Context]:
        from tailrace.engines.choice import ambient, choose
        from tailrace.engines.session import Context

        settings = ambient().settings
        return choose(engine, settings), Context(self.name or str(self.node.step), settings)


def _cell(value: object) -> str:
    text = "null" if value is None else str(value)
    text = "".join(character if character.isprintable() else repr(character)[1:-1] for character in text[:200])
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - _width(text))
    return space + text if right else text + space


def _html_row(tag: str, cells: list[str]) -> str:
    import html

    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
