"""Tailrace: batch dataflow that gives the same rows on DuckDB and on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.errors import TailraceError as TailraceError
    from tailrace.report.extras import Report as Report
    from tailrace.run.cascade import Cascade as Cascade
    from tailrace.run.flow import Flow as Flow
    from tailrace.run.job import Job as Job
    from tailrace.run.job import current_settings as current_settings
    from tailrace.run.job import job as job
    from tailrace.run.listeners import Listener as Listener
    from tailrace.run.side_files import side_file as side_file
    from tailrace.run.statistics import FlowStatistics as FlowStatistics
    from tailrace.run.statistics import Statistics as Statistics
    from tailrace.schemes.avro import Avro as Avro
    from tailrace.schemes.sequencefile import SequenceFile as SequenceFile
    from tailrace.settings import Settings as Settings

# Names load on first use, so that `import tailrace` and `tailrace --help` stay quick.
_EXPORTS = {
    "report.extras": ("Report",),
    "run.cascade": ("Cascade",),
    "run.flow": ("Flow",),
    "run.listeners": ("Listener",),
    "run.statistics": ("FlowStatistics", "Statistics"),
    "run.job": ("Job", "current_settings", "job"),
    "run.side_files": ("side_file",),
    "schemes.avro": ("Avro",),
    "schemes.sequencefile": ("SequenceFile",),
    "settings": ("Settings",),
    "errors": ("TailraceError",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            from tailrace.errors import suggestion

            raise AttributeError(f'tailrace has no "{name}".{suggestion(name, _HOMES)}')
        globals()[name] = value = getattr(import_module(f"tailrace.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
