"""Running plans to the end: staging sinks and traps, trying again when need be, and committing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from tailrace.engines.cached_traps import CachedTraps
from tailrace.engines.execution import Execution, is_cached
from tailrace.engines.ledger import Ledger, Outcome
from tailrace.engines.scanning import source_of
from tailrace.engines.session import Context, Engine, HeldRowsLost, Session
from tailrace.engines.stages import TrapNeeded
from tailrace.errors import EngineError
from tailrace.plan import nodes as n
from tailrace.schemes.output import Output, Target, Terms, Transaction
from tailrace.storage.interrupts import interrupts_restored

if TYPE_CHECKING:
    import pyarrow as pa


_RESTARTS = 3


def write(
    engine: Engine, context: Context, writes: Sequence[tuple[n.Node, Target]], terms: Terms | None = None
) -> Outcome:
    """Write each node's rows to its target. Nothing is committed until everything is staged."""

    def work(execution: Execution, outputs: list[Output]) -> dict[str, int]:
        roots = execution.plan([node for node, _ in writes])
        return {output.target.path: execution.write(root, output) for root, output in zip(roots, outputs, strict=True)}

    written, outcome = _run(
        engine, context, [node for node, _ in writes], [target for _, target in writes], work, terms
    )
    outcome.written = written
    return outcome


def collect(engine: Engine, context: Context, node: n.Node) -> pa.Table:
    """A node's rows, in memory. Its own traps are written as in a flow, but the run's is left to the run's flows."""
    context = replace(context, settings=context.settings | {"tailrace.trap": ""})
    return _run(engine, context, [node], [], lambda execution, _: execution.collect(node))[0]


def preview(engine: Engine, context: Context, node: n.Node, count: int) -> pa.Table:
    """The first rows that turn up. No more is read than they need, and no trap is written."""
    from tailrace.plan.arrow import table_of

    batches: list[pa.RecordBatch] = []
    with (
        engine.file_systems(context.settings),
        interrupts_restored(),
        closing(engine.open(context)) as session,
        closing(Ledger(context.settings.scratch)) as ledger,
    ):
        cached = CachedTraps([node], session, ledger)
        try:
            for batch in Execution(session, context, ledger, careful=True).batches(node):
                batches.append(batch)
                if sum(map(len, batches)) >= count:
                    break
        finally:
            cached.abandon()
    return table_of(batches, node.fields).slice(0, count)


def _run[T](
    engine: Engine,
    context: Context,
    roots: Sequence[n.Node],
    targets: Sequence[Target],
    work: Callable[[Execution, list[Output]], T],
    terms: Terms | None = None,
) -> tuple[T, Outcome]:
    nodes = list(n.walk(*roots))
    sources = [source_of(node) for node in nodes if isinstance(node, n.Scan)]

    def attempt(careful: bool) -> tuple[T, Outcome]:
        with (
            engine.file_systems(context.settings),
            Transaction(sources, context.settings, terms) as transaction,
            closing(Ledger(context.settings.scratch)) as ledger,
            _accounting_for_failure(ledger),
            interrupts_restored(),
            ExitStack() as stack,
        ):
            outputs = [transaction.stage(target) for target in targets]
            session = stack.enter_context(closing(engine.open(context)))
            traps = {path: transaction.stage(Target.trap(path)) for path in _trap_paths(roots, session, context)}
            execution = Execution(session, context, ledger, careful=careful)
            cached = CachedTraps(roots, session, ledger)
            try:
                result = work(execution, outputs)
                execution.finish()
                for path in dict.fromkeys([*traps, *ledger.outcome.trapped]):
                    _fill(traps.get(path) or transaction.stage(Target.trap(path)), path, cached, ledger)
                transaction.commit()
            except BaseException:
                cached.abandon()
                raise
            return result, ledger.outcome

    # Python functions run once a row, and loops and caches cost too much to repeat: with those there is no second try.
    careful = any(isinstance(node, n.Transform | n.Routine | n.Cache) for node in nodes)
    for _ in range(1 + _RESTARTS):
        try:
            return attempt(careful)
        except TrapNeeded:
            careful = True
        except HeldRowsLost:
            continue
    raise EngineError(f"the cluster lost the run's stored rows {_RESTARTS} times; check that its workers stay up")


def _fill(trap: Output, path: str, cached: CachedTraps, ledger: Ledger) -> None:
    lines = chain(cached.earlier_lines(path, trap.location), ledger.trapped_lines(path))
    if (first := next(lines, None)) is not None:
        trap.keep(trap.write_part(0, chain([first], lines)))


def _trap_paths(roots: Sequence[n.Node], session: Session, context: Context) -> list[str]:
    """The traps that this run fills or clears. One that only feeds a filled cache keeps the rows it took then."""
    nodes = n.walk(*roots, stop=partial(is_cached, session))
    own = (node.step.trap.path for node in nodes if node.step.trap and not isinstance(node, n.Cache))
    return list(filter(None, dict.fromkeys([*own, context.settings.get("tailrace.trap")])))


@contextmanager
def _accounting_for_failure(ledger: Ledger) -> Iterator[None]:
    """Leave on an error, as `outcome`, what helps to explain it. Counts of rows would only be partial."""
    try:
        yield
    except BaseException as error:
        error.outcome = Outcome(stages=ledger.outcome.stages, samples=ledger.outcome.samples)  # type: ignore[attr-defined]
        raise
