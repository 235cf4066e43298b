"""Opening a run's sources, and accounting for every row of them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

from tailrace.engines.ledger import Ledger
from tailrace.engines.path_fields import files_meeting
from tailrace.engines.session import Session, View
from tailrace.engines.sql.relation import Relation
from tailrace.plan import nodes as n

if TYPE_CHECKING:
    from tailrace.plan.rewrites.known_ranges import Ranges
    from tailrace.schemes.source import Source
    from tailrace.storage.files import File


def source_of(scan: n.Scan) -> Source:
    return cast("Source", scan.source)


class Scans:
    def __init__(self, session: Session, ledger: Ledger) -> None:
        self._session, self._ledger = session, ledger
        self._opened: list[tuple[n.Scan, View]] = []
        self._listed: dict[Source, list[File]] = {}
        self._kept: dict[object, list[File]] = {}

    def ranges(self, scan: n.Scan) -> Ranges:
        return self._session.ranges(source_of(scan), partial(self._files, scan), scan.fields)

    def size(self, scan: n.Scan) -> int:
        return sum(file.size for file in self._files(scan))

    def open(self, scan: n.Scan) -> Relation:
        files = self._files(scan)
        trap = partial(self._ledger.note, scan, scan.step) if scan.step.trap else None
        view = self._session.scan(source_of(scan).narrowed(scan.comparisons), files, scan.fields, trap)
        self._opened.append((scan, view))
        return replace(Relation.of(view), size=self.size(scan))

    def account(self) -> None:
        for scan, view in self._opened:
            rows = self._session.rows_read(view) + self._ledger.failures(scan)
            self._ledger.outcome.read[source_of(scan).label] += rows
            self._ledger.require_survivors(scan, scan.step, rows)

    def _files(self, scan: n.Scan) -> list[File]:
        """Those that can meet the scan's conditions. They are listed once, so a plan reads what it was made for."""
        if (source := source_of(scan)) not in self._listed:
            self._listed[source] = source.files()
        if (key := (source, scan.keep)) not in self._kept:
            self._kept[key] = files_meeting(scan.keep, source, self._listed[source])
        return self._kept[key]
