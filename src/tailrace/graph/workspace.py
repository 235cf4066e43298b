"""The running engine, as the algorithms that are written with pipes see it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from tailrace.dsl.expr import Expr, col
from tailrace.dsl.pipe import Pipe
from tailrace.plan import types as t
from tailrace.plan.nodes import Kept, Transform
from tailrace.plan.runtime import Runner, Task

_SENT_NUMBERS, _SENT_TEXTS = 5_000_000, 1_000_000  # the most vertices to send to every task, in place of a shuffle


class TooManyRounds(Exception):
    """A graph needs so many rounds that a kernel would be quicker."""


@dataclass
class Workspace:
    runner: Runner
    most_rounds: int | None = None
    rounds: int = 0

    def keep(self, pipe: Pipe) -> Pipe:
        return Pipe(self.runner.keep(pipe.node))

    def release(self, *kept: Pipe) -> None:
        self.runner.release(*(cast(Kept, pipe.node) for pipe in kept))

    def renew(self, old: Pipe, new: Pipe) -> Pipe:
        """Keep the next state of a loop, and free the last."""
        kept = self.keep(new)
        self.release(old)
        return kept

    def rows(self, pipe: Pipe) -> list[dict[str, Any]]:
        return cast(list[dict[str, Any]], self.runner.collect(pipe.node).to_pylist())

    def totals(self, pipe: Pipe, **aggregates: Expr) -> list[Any]:
        return list(self.rows(pipe.agg(**aggregates))[0].values())

    def start_round(self) -> None:
        self.rounds += 1
        if self.most_rounds is not None and self.rounds > self.most_rounds:
            raise TooManyRounds
        self.runner.report_round(self.rounds)


def size(kept: Pipe) -> int:
    return cast(Kept, kept.node).rows


def attach(
    rows: Pipe, kept: Pipe, at: str, how: Literal["inner", "left", "semi", "anti"] = "inner", **values: str | Expr
) -> Pipe:
    """Join kept rows, one a `vertex`, to the field `at`, and take the given values from them."""
    most = _SENT_NUMBERS if kept.fields["vertex"] in t.INTEGERS else _SENT_TEXTS
    taken = {name: col(value) if isinstance(value, str) else value for name, value in values.items()}
    other = kept.select(**{at: col("vertex")}, **taken)
    return rows.join(other, on=at, how=how, small="right" if size(kept) <= most else None)


def through(rows: Pipe, task: Task, fields: t.Fields, keys: tuple[str, ...] | None = None) -> Pipe:
    """Pass batches through a task, where they are or, with `keys`, a group after another."""
    return Pipe(Transform(replace(rows.node.step, trap=None), (rows.node,), lambda _: task, fields, keys))
