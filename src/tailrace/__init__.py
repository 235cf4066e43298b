"""Tailrace: batch dataflow that gives the same rows on DuckDB and on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tailrace.dsl.aggregates import count as count
    from tailrace.dsl.expr import Expr as Expr
    from tailrace.dsl.expr import col as col
    from tailrace.dsl.expr import lit as lit
    from tailrace.dsl.expr import when as when
    from tailrace.dsl.functions import arctan2 as arctan2
    from tailrace.dsl.functions import coalesce as coalesce
    from tailrace.dsl.functions import concat as concat
    from tailrace.dsl.functions import concat_ws as concat_ws
    from tailrace.dsl.functions import date as date
    from tailrace.dsl.functions import fail as fail
    from tailrace.dsl.functions import format as format
    from tailrace.dsl.functions import from_epoch as from_epoch
    from tailrace.dsl.functions import greatest as greatest
    from tailrace.dsl.functions import least as least
    from tailrace.dsl.functions import list_of as list_of
    from tailrace.dsl.functions import map_from_lists as map_from_lists
    from tailrace.dsl.functions import map_of as map_of
    from tailrace.dsl.functions import record as record
    from tailrace.dsl.grouping import Grouped as Grouped
    from tailrace.dsl.iterate import iterate as iterate
    from tailrace.dsl.pipe import Pipe as Pipe
    from tailrace.dsl.python.counters import count_up as count_up
    from tailrace.dsl.python.steps import udf as udf
    from tailrace.dsl.selectors import ALL as ALL
    from tailrace.dsl.selectors import all_but as all_but
    from tailrace.dsl.selectors import dedup_fields as dedup_fields
    from tailrace.dsl.selectors import difference_fields as difference_fields
    from tailrace.dsl.sink import Sink as Sink
    from tailrace.dsl.sources import read as read
    from tailrace.dsl.sources import table as table
    from tailrace.dsl.sql import expr as expr
    from tailrace.dsl.sql import sql as sql
    from tailrace.dsl.windows import cume_dist as cume_dist
    from tailrace.dsl.windows import dense_rank as dense_rank
    from tailrace.dsl.windows import ntile as ntile
    from tailrace.dsl.windows import percent_rank as percent_rank
    from tailrace.dsl.windows import rank as rank
    from tailrace.dsl.windows import row_number as row_number
    from tailrace.engines.local.engine import LocalEngine as LocalEngine
    from tailrace.engines.session import Engine as Engine
    from tailrace.engines.spark.engine import SparkEngine as SparkEngine
    from tailrace.errors import EngineError as EngineError
    from tailrace.errors import OutputError as OutputError
    from tailrace.errors import PlanError as PlanError
    from tailrace.errors import RowError as RowError
    from tailrace.errors import SourceError as SourceError
    from tailrace.errors import TailraceError as TailraceError
    from tailrace.errors import UsageError as UsageError
    from tailrace.graph.graph import Graph as Graph
    from tailrace.graph.shape import UnknownVertex as UnknownVertex
    from tailrace.plan.runtime import BadLine as BadLine
    from tailrace.plan.steps import Trap as Trap
    from tailrace.plan.types import Fields as Fields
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
    from tailrace.schemes.delimited import Delimited as Delimited
    from tailrace.schemes.jsonlines import JsonLines as JsonLines
    from tailrace.schemes.parquet import Parquet as Parquet
    from tailrace.schemes.scheme import Scheme as Scheme
    from tailrace.schemes.scheme import Split as Split
    from tailrace.schemes.sequencefile import SequenceFile as SequenceFile
    from tailrace.schemes.tap import Tap as Tap
    from tailrace.schemes.textline import TextLine as TextLine
    from tailrace.settings import Settings as Settings
    from tailrace.storage.preview import find_files as find_files
    from tailrace.storage.preview import first_bytes as first_bytes

# Names load on first use, so that `import tailrace` and `tailrace --help` stay quick.
_EXPORTS = {
    "graph.graph": ("Graph",),
    "graph.shape": ("UnknownVertex",),
    "dsl.aggregates": ("count",),
    "dsl.windows": ("cume_dist", "dense_rank", "ntile", "percent_rank", "rank", "row_number"),
    "dsl.sql": ("expr", "sql"),
    "dsl.expr": ("Expr", "col", "lit", "when"),
    "dsl.functions": (
        "arctan2",
        "coalesce",
        "concat",
        "concat_ws",
        "date",
        "fail",
        "format",
        "from_epoch",
        "greatest",
        "least",
        "list_of",
        "map_from_lists",
        "map_of",
        "record",
    ),
    "dsl.pipe": ("Pipe",),
    "dsl.grouping": ("Grouped",),
    "dsl.sink": ("Sink",),
    "dsl.sources": ("read", "table"),
    "dsl.iterate": ("iterate",),
    "dsl.python.steps": ("udf",),
    "dsl.python.counters": ("count_up",),
    "dsl.selectors": ("ALL", "all_but", "dedup_fields", "difference_fields"),
    "engines.local.engine": ("LocalEngine",),
    "engines.session": ("Engine",),
    "engines.spark.engine": ("SparkEngine",),
    "plan.runtime": ("BadLine",),
    "schemes.delimited": ("Delimited",),
    "schemes.jsonlines": ("JsonLines",),
    "schemes.parquet": ("Parquet",),
    "schemes.scheme": ("Scheme", "Split"),
    "schemes.tap": ("Tap",),
    "schemes.textline": ("TextLine",),
    "plan.steps": ("Trap",),
    "plan.types": ("Fields",),
    "report.extras": ("Report",),
    "run.cascade": ("Cascade",),
    "run.flow": ("Flow",),
    "run.listeners": ("Listener",),
    "run.statistics": ("FlowStatistics", "Statistics"),
    "run.job": ("Job", "current_settings", "job"),
    "run.side_files": ("side_file",),
    "schemes.avro": ("Avro",),
    "schemes.sequencefile": ("SequenceFile",),
    "storage.preview": ("find_files", "first_bytes"),
    "settings": ("Settings",),
    "errors": (
        "EngineError",
        "OutputError",
        "PlanError",
        "RowError",
        "SourceError",
        "UsageError",
        "TailraceError",
    ),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            from tailrace.errors import suggestion

            is_method = name in ("sum", "mean", "min", "max", "first", "last")
            hint = f' Write col("x").{name}().' if is_method else suggestion(name, _HOMES)
            raise AttributeError(f'tailrace has no "{name}".{hint}')
        globals()[name] = value = getattr(import_module(f"tailrace.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
