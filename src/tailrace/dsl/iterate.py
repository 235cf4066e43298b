"""Loops: a step applied to its own result, round after round."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal

from tailrace.dsl.arguments import require_count
from tailrace.dsl.expr import col
from tailrace.dsl.pipe import Pipe
from tailrace.errors import PlanError, RowError
from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.plan import types as t
from tailrace.plan.runtime import Runner
from tailrace.plan.steps import Step, building, within

Until = Literal["stable", "empty"] | Callable[[Pipe, Pipe], Pipe]

_DEFAULT_ROUNDS = 1000


def iterate(
    start: Pipe, step: Callable[[Pipe], Pipe], *, until: Until | None = None, rounds: int | None = None
) -> Pipe:
    """Apply `step` to `start`, then to its result, and so on. Each round's rows are stored, so plans do not grow.

    Args:
        start: The rows before the first round.
        step: Makes the next rows from the last, with the same fields. Other pipes that it uses are computed once.
        until: When to stop: `"stable"` once a round changes nothing; `"empty"` once a round gives no rows, and the
            result is then the rows of `start` and of every round; or a function of the previous and the new rows,
            once the pipe that it returns is empty.
        rounds: With `until`, the run fails if it needs more rounds than this (1,000 by default). Alone, the number
            of rounds. With neither, the loop runs until stable.
    """
    with building("iterate", start.name, start.current_trap) as here:
        if rounds is not None:
            require_count("rounds", rounds)
        if not (until in (None, "stable", "empty") or callable(until)):
            raise PlanError(f'until is "stable", "empty" or a function of two pipes, not {until!r}')
        until = "stable" if until is None and rounds is None else until
        if until == "stable" and not all(map(t.is_orderable, start.fields.values())):
            raise PlanError("rows with maps cannot be compared; give until a function, or give rounds")
        loop = _Loop(here, start, step, until, _DEFAULT_ROUNDS if rounds is None else rounds)
        loop = replace(loop, constants=loop.find_constants())
        return start._then(n.Routine(here, (start.node, *loop.constants), loop.run, start.fields, "a loop"))


@frozen
class _Loop:
    here: Step
    start: Pipe
    step: Callable[[Pipe], Pipe]
    until: Until | None
    rounds: int
    constants: tuple[n.Node, ...] = ()

    def find_constants(self) -> tuple[n.Node, ...]:
        """The pipes from outside the loop: the nodes that two trial rounds have in common."""
        first, second = (self._round(n.Kept(self.here, (), self.start.fields, 0)) for _ in range(2))
        common = set(n.walk(first))
        return tuple(node for node in n.walk(second, stop=common.__contains__) if node in common)

    def run(self, runner: Runner, start: n.Node, *constants: n.Node) -> n.Node:
        kept = dict(zip(self.constants, map(runner.keep, constants), strict=True))
        history = [runner.keep(start)]
        for number in range(1, self.rounds + 1):
            runner.report_round(number)
            history.append(runner.keep(*n.replace_nodes(self._round(history[-1]), replacements=kept)))
            finished = self._is_finished(runner, history[-2], history[-1], kept)
            if self.until != "empty":
                runner.release(history.pop(0))
            if finished:
                break
        else:
            if self.until is not None:
                raise RowError(f"{self.here}: the loop has not finished after {self.rounds:,} rounds; raise rounds=")
        runner.release(*kept.values())
        return n.Union(self.here, tuple(history)) if len(history) > 1 else history[0]

    def _round(self, rows: n.Node) -> n.Node:
        with within(None):
            result = self.step(self.start._then(rows))
        if not isinstance(result, Pipe):
            raise PlanError(f"the step must return a pipe, not {result!r:.100}")
        if dict(result.fields) != dict(rows.fields):
            raise PlanError(f"the step must keep the fields ({rows.fields}), and it gives ({result.fields})")
        return n.selection(self.here, result.node, rows.fields)

    def _is_finished(self, runner: Runner, previous: n.Kept, current: n.Kept, kept: Mapping[n.Node, n.Node]) -> bool:
        if self.until is None or self.until == "empty":
            return self.until == "empty" and current.rows == 0
        if self.until == "stable" and previous.rows != current.rows:
            return False
        with within(self.here):
            remaining = (_changed_rows if self.until == "stable" else self.until)(Pipe(previous), Pipe(current))
        witnesses = runner.keep(*n.replace_nodes(remaining.node, replacements=kept))
        runner.release(witnesses)
        return witnesses.rows == 0


def _changed_rows(previous: Pipe, current: Pipe) -> Pipe:
    side = f"{n.HIDDEN}side"
    both = previous.assign(**{side: -1}).union(current.assign(**{side: 1}))
    return both.group_by(*current.fields).agg(**{side: col(side).sum()}).filter(col(side) != 0)
