"""The bad rows of the steps behind a cache. Those steps run once, and their rows must not be lost for that."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from tailrace.engines import trap_records
from tailrace.engines.execution import is_cached
from tailrace.engines.ledger import Ledger
from tailrace.engines.session import Session
from tailrace.plan import nodes as n
from tailrace.storage.place import Place

if TYPE_CHECKING:
    import pyarrow as pa


class CachedTraps:
    """Made before a run, while it is known which caches an earlier one filled."""

    def __init__(self, roots: Sequence[n.Node], session: Session, ledger: Ledger) -> None:
        self._engine, self._ledger = session.dialect.name, ledger
        caches = [node for node in n.walk(*roots) if isinstance(node, n.Cache)]
        self._unfilled = [cache for cache in caches if not is_cached(session, cache)]
        behind = n.walk(*(cache for cache in caches if is_cached(session, cache)))
        self._openings = tuple({trap_records.opening_of(node.step) for node in behind})

    def earlier_lines(self, path: str, location: str) -> Iterator[pa.RecordBatch]:
        """What a trap that is to be replaced holds from behind a filled cache, less what this run found again."""
        if not (self._openings and Place.of(location).exists()):
            return
        found_again = {hash(line) for batch in self._ledger.trapped_lines(path) for line in self._from_behind(batch)}
        for batch in trap_records.lines_in(location):
            if kept := [f"{line}\n" for line in self._from_behind(batch) if hash(line) not in found_again]:
                yield trap_records.as_batch("".join(kept).encode())

    def abandon(self) -> None:
        """The run writes no trap, so what it cached in place of bad rows must be computed again."""
        for cache in self._unfilled:
            # Spark tells of a source's bad lines only when a run ends.
            if self._ledger.outcome.trapped or any(
                isinstance(each, n.Scan) and each.step.trap for each in n.walk(cache)
            ):
                cache.held.pop(self._engine, None)

    def _from_behind(self, lines: pa.RecordBatch) -> Iterable[str]:
        return (line for line in lines["line"].to_pylist() if line.startswith(self._openings))
