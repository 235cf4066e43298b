"""One run's private Spark session, and the few things that classic Spark and Spark Connect do differently."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.storagelevel import StorageLevel

from tailrace.errors import UsageError
from tailrace.frozen import frozen
from tailrace.settings import Settings
from tailrace.storage.files import is_local

if TYPE_CHECKING:
    from pyspark.accumulators import Accumulator
    from pyspark.sql import DataFrame, SparkSession

    from tailrace.engines.spark.hadoop import HadoopConfiguration

# What our SQL means, and what crosses to Python, depend on these, so no setting overrides them.
_MEANING = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
# Spark cannot know the size of what Python reads, and guesses next to nothing. Joins go by measured sizes instead.
_PLANNING = {
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.autoBroadcastJoinThreshold": "10MB",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
    "spark.sql.analyzer.maxIterations": "5000",  # a pass for each layer of nested SELECTs
    "spark.sql.constraintPropagation.enabled": "false",  # takes exponential time on long chains of steps
    "spark.sql.codegen.hugeMethodLimit": "8000",  # Java interprets a longer method, which a few guards make
}
# For a few rows, one interpreted task ends before generated code would have compiled.
FOR_FEW_ROWS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.maxSinglePartitionBytes": str(2**63 - 1),
}
# Collecting lists before a shuffle saves no bytes. After it, hashing would give way to a slower sort at 128 groups.
FOR_LISTS = {
    "spark.sql.execution.bypassPartialAggregation": "true",
    "spark.sql.execution.useObjectHashAggregateExec": "false",
}
# Spark weighs a batch for Python after every row, unless the limit is this one. Rows of a known size need no weighing.
FOR_FIXED_SIZES = {"spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1)}
_BATCH_LIMITS = (*FOR_FIXED_SIZES, "spark.sql.execution.arrow.maxRecordsPerBatch")
_SET_AT_START = ("spark.master", "spark.local.dir")  # a session accepts these later, to no effect

Progress = Callable[[float], None]


@frozen
class Held:
    """Rows that executors keep once `frame` has been computed."""

    frame: DataFrame
    free: Callable[[], object] = lambda: None


class Link(ABC):
    """A copy of a Spark session, for one run to change as it likes."""

    parallelism: int
    piece_bytes = 64 << 20  # what the driver may fetch at once
    in_process = False  # whether tasks run inside the driver's JVM, and so see this machine's files
    has_tailrace = False  # whether Python workers can import this very Tailrace

    def __init__(self, shared: SparkSession, private: SparkSession, settings: Settings) -> None:
        self.shared, self.spark = shared, private
        self.tag = f"tailrace-{uuid4().hex}"
        self._special: Mapping[str, str] = {}
        self._usual: Mapping[str, str] = {}
        self._set(_PLANNING)
        for key, value in settings.items():
            if key.startswith("spark.") and not key.startswith(("spark.hadoop.", "spark.remote")):
                self._apply(key, value)
        self._set(_MEANING)
        self.has_usual_batches = all(private.conf.get(key, None) is None for key in _BATCH_LIMITS)

    def plan_with(self, special: Mapping[str, str]) -> None:
        """Plan the next queries with these settings, in place of the last such."""
        if special != self._special:
            self._set(self._usual)
            self._special, self._usual = special, {key: str(self.spark.conf.get(key)) for key in special}
            self._set(special)

    @property
    def storage_level(self) -> StorageLevel:
        """Held rows have no lineage to rebuild them from, so a cluster keeps two copies."""
        return StorageLevel(True, True, False, True, 1 if self.in_process else 2)

    @abstractmethod
    def running(self, description: str, progress: Progress | None) -> AbstractContextManager[None]:
        """Name the jobs that this thread starts inside, report on them, and let `cancel` find them."""

    @abstractmethod
    def cancel(self) -> None: ...

    @abstractmethod
    def hold(self, frame: DataFrame) -> Held:
        """Cut a frame off from its plan. The first query of the result computes and keeps all its rows."""

    @abstractmethod
    def ship(self, file: Path, *, importable: bool) -> None:
        """Copy a file to the executors. Files of one name must have the same content."""

    def accumulator(self) -> Accumulator[dict[int, Any]] | None:
        """A dict that tasks can add to, where Spark has such a thing."""
        return None

    def hadoop_configuration(self) -> HadoopConfiguration | None:
        """How executors reach Hadoop's file systems, where the driver can reach them too."""
        return None

    def reaches(self, path: str) -> bool:
        """Whether Spark's own readers find the file that ours do."""
        return is_local(path)

    def close(self) -> None:  # noqa: B027
        """End the private session."""

    def _set(self, values: Mapping[str, str]) -> None:
        for key, value in values.items():
            self.spark.conf.set(key, value)

    def _apply(self, key: str, value: str) -> None:
        too_late = key in _SET_AT_START
        try:
            self._set({} if too_late else {key: value})
        except IllegalArgumentException as error:
            raise UsageError(f'Spark refuses the value of "{key}": {error}') from error
        except AnalysisException:
            too_late = True
        if too_late and not self._started_with(key, value):
            raise UsageError(
                f'"{key}" cannot change once Spark is running. Set it for the first run in this process, '
                "or where that Spark is started"
            )

    def _started_with(self, key: str, value: str) -> bool:
        return self.shared.conf.get(key, None) == value
