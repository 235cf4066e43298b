"""Opening a run's sources, and accounting for every row of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, cast

from tailrace.engines.ledger import Ledger
from tailrace.engines.session import Session, View
from tailrace.engines.sql.relation import Relation
from tailrace.plan import nodes as n
from tailrace.plan.functions import call

if TYPE_CHECKING:
    import pyarrow as pa

    from tailrace.plan.rewrites.known_ranges import Ranges
    from tailrace.schemes.source import Source
    from tailrace.storage.files import File

_FILE_NUMBER = f"{n.HIDDEN}file"


def source_of(scan: n.Scan) -> Source:
    return cast("Source", scan.source)


class Scans:
    def __init__(self, session: Session, ledger: Ledger, collect: Callable[[n.Node], pa.Table]) -> None:
        self._session, self._ledger, self._collect = session, ledger, collect
        self._opened: list[tuple[n.Scan, View]] = []
        self._listed: dict[object, list[File]] = {}

    def ranges(self, scan: n.Scan) -> Ranges:
        return self._session.ranges(source_of(scan), partial(self._files, scan), scan.fields)

    def open(self, scan: n.Scan) -> Relation:
        files = self._files(scan)
        trap = partial(self._ledger.note, scan, scan.step) if scan.step.trap else None
        view = self._session.scan(source_of(scan), files, scan.fields, trap)
        self._opened.append((scan, view))
        return replace(Relation.of(view), size=sum(file.size for file in files))

    def account(self) -> None:
        for scan, view in self._opened:
            rows = self._session.rows_read(view) + self._ledger.failures(scan)
            self._ledger.outcome.read[source_of(scan).label] += rows
            self._ledger.require_survivors(scan, scan.step, rows)

    def _files(self, scan: n.Scan) -> list[File]:
        """Listed once, so that a plan reads the files that it was made for."""
        if (key := (scan.source, scan.keep)) not in self._listed:
            self._listed[key] = self._wanted_files(scan)
        return self._listed[key]

    def _wanted_files(self, scan: n.Scan) -> list[File]:
        """The source's files, less those whose partition values fail the scan's conditions."""
        files = source_of(scan).files()
        if not scan.keep or not files:
            return files
        import pyarrow as pa

        values = source_of(scan).partition_values(files).append_column(_FILE_NUMBER, pa.arange(0, len(files)))
        wanted = n.Filter(scan.step, (n.Table(scan.step, (), values),), reduce(partial(call, "and"), scan.keep))
        return [files[number] for number in sorted(self._collect(wanted)[_FILE_NUMBER].to_pylist())]
