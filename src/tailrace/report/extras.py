"""The tables and charts that a job adds to its run's report."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tailrace.errors import PlanError, listing, suggestion

if TYPE_CHECKING:
    from tailrace.dsl.pipe import Pipe

Row = Mapping[str, Any]

MOST_ROWS = {"table": 1000, "bar": 100, "scatter": 5000}


class Extra(NamedTuple):
    title: str
    kind: str  # a key of MOST_ROWS
    rows: list[Row]
    cut_short: bool
    x: str = ""
    y: str = ""
    log: bool = False


class Report:
    """What a job's `after` function adds to the page that `--report` writes.

    Rows are dicts or a pipe. A pipe is run only if the page was asked for, which `wanted` tells.
    """

    def __init__(self, *, wanted: bool = True) -> None:
        self.wanted = wanted
        self.extras: list[Extra] = []

    def table(self, title: str, rows: Pipe | Iterable[Row]) -> None:
        """Add a table of the first 1,000 rows."""
        if self.wanted:
            self.extras.append(_extra(title, "table", rows))

    def chart(
        self,
        title: str,
        rows: Pipe | Iterable[Row],
        *,
        x: str,
        y: str,
        kind: Literal["bar", "scatter"] = "bar",
        log: bool = False,
    ) -> None:
        """Add a chart: a bar of length `y` for each label `x` (the first 100), or points (the first 5,000).

        `log` makes the axes that show numbers logarithmic.
        """
        if kind not in ("bar", "scatter"):
            raise PlanError(f'chart "{title}": the kind is "{kind}"; choose from bar, scatter')
        if not self.wanted:
            return
        extra = _extra(title, kind, rows)._replace(x=x, y=y, log=log)
        for row in extra.rows:
            for name in (x, y):
                if name not in row:
                    raise PlanError(
                        f'chart "{title}": no field "{name}".{suggestion(name, row)} Fields: {listing(row)}'
                    )
            for name in (x, y) if kind == "scatter" else (y,):
                if row[name] is not None and not hasattr(row[name], "__float__"):
                    raise PlanError(f'chart "{title}": "{name}" must be a number, and one is {row[name]!r}')
        self.extras.append(extra)


def _extra(title: str, kind: str, rows: Pipe | Iterable[Row]) -> Extra:
    from tailrace.dsl.pipe import Pipe

    most = MOST_ROWS[kind]
    taken: list[Row] = list(rows.limit(most + 1).rows() if isinstance(rows, Pipe) else islice(rows, most + 1))
    return Extra(title, kind, taken[:most], cut_short=len(taken) > most)
