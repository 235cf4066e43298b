"""What a run did: rows read, written and trapped, the user's counters, and why each flow ran or did not."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from tailrace.errors import listing, suggestion

if TYPE_CHECKING:
    from tailrace.engines.ledger import StageTime

FORMAT_VERSION = 1

Status = Literal["ran", "skipped", "failed", "not started", "would run"]


@dataclass(frozen=True)
class FlowStatistics:
    """One flow's part in a run. `read` counts good and bad rows; `read`, `written` and `trapped` are by path."""

    name: str
    status: Status
    reason: str = ""  # why it ran, or why not
    engine: str | None = None
    started: float | None = None  # seconds since 1970
    seconds: float = 0.0
    read: Mapping[str, int] = field(default_factory=dict)
    written: Mapping[str, int] = field(default_factory=dict)
    trapped: Mapping[str, int] = field(default_factory=dict)
    counters: Mapping[str, int] = field(default_factory=dict)
    stages: Sequence[StageTime] = ()
    samples: Mapping[str, Sequence[Mapping[str, object]]] = field(default_factory=dict)  # each trap's first rows
    error: str | None = None

    def summary(self) -> str:
        """A line on how the flow ended, then one for each tap and counter."""
        timing = f" in {self.seconds:.2f} s on {self.engine}" if self.engine else ""
        reason = f" ({self.reason})" if self.reason else ""
        tallies = {"read": self.read, "wrote": self.written, "trapped": self.trapped, "counted": self.counters}
        lines = [(verb, f"{amount:,}", name) for verb, tally in tallies.items() for name, amount in tally.items()]
        width = max((len(amount) for _, amount, _ in lines), default=0)
        details = (f"  {verb:<7} {amount:>{width}}  {name}" for verb, amount, name in lines)
        return "\n".join([f"{self.name}: {self.status}{timing}{reason}", *details])

    def _record(self) -> dict[str, object]:
        record = {name: value for name, value in vars(self).items() if name != "samples"}
        stages = [{"name": stage.name, "rows": stage.rows, "seconds": stage.seconds} for stage in self.stages]
        return record | {"stages": stages}


@dataclass(frozen=True, repr=False)
class Statistics:
    """The result of `run`. Its counts are summed over the flows; `statistics["name"]` is one flow's."""

    name: str
    flows: tuple[FlowStatistics, ...]
    seconds: float = 0.0

    def __getitem__(self, flow: str) -> FlowStatistics:
        by_name = {one.name: one for one in self.flows}
        if flow not in by_name:
            raise KeyError(f'no flow "{flow}".{suggestion(flow, by_name)} Flows: {listing(by_name)}')
        return by_name[flow]

    def __repr__(self) -> str:
        return self.summary()

    @property
    def succeeded(self) -> bool:
        """Whether no flow failed or was held back."""
        return all(flow.status not in ("failed", "not started") for flow in self.flows)

    @property
    def read(self) -> dict[str, int]:
        """Rows of each source, good and bad."""
        return total(flow.read for flow in self.flows)

    @property
    def written(self) -> dict[str, int]:
        """Rows of each sink."""
        return total(flow.written for flow in self.flows)

    @property
    def trapped(self) -> dict[str, int]:
        """Rows of each trap."""
        return total(flow.trapped for flow in self.flows)

    @property
    def counters(self) -> dict[str, int]:
        """The user's counters."""
        return total(flow.counters for flow in self.flows)

    @property
    def samples(self) -> dict[str, list[Mapping[str, object]]]:
        """The first rows of each trap."""
        samples: dict[str, list[Mapping[str, object]]] = {}
        for flow in self.flows:
            for path, rows in flow.samples.items():
                samples.setdefault(path, []).extend(rows)
        return samples

    def summary(self) -> str:
        """The text that closes a run on the command line."""
        lines = [flow.summary() for flow in self.flows]
        if len(self.flows) > 1:
            statuses = Counter(flow.status for flow in self.flows)
            tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
            lines.append(f"{self.name}: {tally} ({self.seconds:.2f} s)")
        return "\n".join(lines)

    def to_json(self) -> str:
        """The totals and each flow's numbers, for a scheduler or a dashboard. It holds no row's values."""
        totals = {"read": self.read, "written": self.written, "trapped": self.trapped, "counters": self.counters}
        record = {"version": FORMAT_VERSION, "name": self.name, "succeeded": self.succeeded, "seconds": self.seconds}
        return json.dumps({**record, **totals, "flows": [flow._record() for flow in self.flows]}, indent=2)


def total(tallies: Iterable[Mapping[str, int]]) -> dict[str, int]:
    amounts: Counter[str] = Counter()
    for tally in tallies:
        amounts.update(tally)
    return dict(amounts)


def statistics_of(error: BaseException) -> Statistics | None:
    """What had been done when `run` raised this error."""
    statistics = getattr(error, "statistics", None)
    return statistics if isinstance(statistics, Statistics) else None
