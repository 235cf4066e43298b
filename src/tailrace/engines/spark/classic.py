"""A link to a Spark whose driver is this process's JVM."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pyspark import SparkContext
from pyspark.accumulators import Accumulator, AccumulatorParam
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.classic.dataframe import DataFrame as ClassicFrame

from tailrace.engines.spark.hadoop import HadoopConfiguration, configuration_of, hadoop_keys
from tailrace.engines.spark.link import Held, Link, Progress
from tailrace.engines.spark.starting import DAEMON
from tailrace.settings import Settings
from tailrace.storage.interrupts import signals_held

_LARGEST_RESULT = 1 << 30
_POLL_SECONDS = 0.25
_DESCRIPTION = "spark.job.description"

_shipped: WeakKeyDictionary[SparkContext, set[str]] = WeakKeyDictionary()
_shipping = threading.Lock()


class _Merged(AccumulatorParam[dict[int, Any]]):
    """A task that runs twice writes the same keys twice, so it counts once."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, value1: dict[int, Any], value2: dict[int, Any]) -> dict[int, Any]:
        value1.update(value2)
        return value1


class ClassicLink(Link):
    def __init__(self, shared: SparkSession, settings: Settings) -> None:
        self._context = shared.sparkContext
        self._java: Any = self._context._jsc.sc()
        self.parallelism = max(self._context.defaultParallelism, 2)
        self.in_process = str(self._context.master).partition("[")[0] == "local"
        self.has_tailrace = self._java.conf().get("spark.python.daemon.module", "") == DAEMON
        self.piece_bytes = _piece_bytes(self._context)
        self._hadoop_keys = tuple(hadoop_keys(settings).items())
        super().__init__(shared, SparkSession(self._context, shared._jsparkSession.cloneSession()), settings)

    @contextmanager
    def running(self, description: str, progress: Progress | None) -> Iterator[None]:
        before = self._java.getLocalProperty(_DESCRIPTION)
        self._java.setLocalProperty(_DESCRIPTION, description)
        self._java.addJobTag(self.tag)
        done = threading.Event()
        if progress:
            threading.Thread(target=self._poll, args=(progress, done), name="spark-progress", daemon=True).start()
        # Left to PySpark, Ctrl-C would wait for the job to end. So it cancels the job, and is raised after that.
        cancelling = threading.Thread(target=self._keep_cancelling, args=(done,), daemon=True)
        try:
            with signals_held(cancelling.start):
                yield
        finally:
            done.set()
            self._java.removeJobTag(self.tag)
            self._java.setLocalProperty(_DESCRIPTION, before)

    def cancel(self) -> None:
        self._java.cancelJobsWithTag(self.tag)

    def hold(self, frame: DataFrame) -> Held:
        marked: Any = frame.localCheckpoint(eager=False, storageLevel=self.storage_level)._jdf
        rows = marked.queryExecution().analyzed().rdd()
        # A checkpoint inherits its plan's size estimate, whose digits double with each round of a loop of joins.
        unestimated = self.spark._jsparkSession.internalCreateDataFrame(rows, marked.schema(), False)
        return Held(ClassicFrame(unestimated, self.spark), lambda: rows.unpersist(False))

    def ship(self, file: Path, *, importable: bool) -> None:
        with _shipping:
            names = _shipped.setdefault(self._context, set())
            if file.name not in names:
                (self._context.addPyFile if importable else self._context.addFile)(str(file))
                names.add(file.name)

    def accumulator(self) -> Accumulator[dict[int, Any]]:
        with _shipping:  # PySpark numbers accumulators without a lock
            return self._context.accumulator({}, _Merged())

    def hadoop_configuration(self) -> HadoopConfiguration:
        return configuration_of(self.shared, self._hadoop_keys)

    def reaches(self, path: str) -> bool:
        if super().reaches(path):
            return True
        # Spark's file systems are cached, and would not heed a run's own keys.
        return not self._hadoop_keys and not self.hadoop_configuration().lacks(path.partition("://")[0])

    def _started_with(self, key: str, value: str) -> bool:
        if key == "spark.jars":
            return {Path(jar).name for jar in value.split(",")} <= {Path(jar).name for jar in self._jars()}
        if (key, value) == ("spark.master", "local[*]"):
            return self.in_process
        if key == "spark.log.level":
            self._context.setLogLevel(value)
            return True
        if key.endswith("JavaOptions"):  # Spark adds options of its own
            return value in str(self._java.conf().get(key, ""))
        return bool(self._java.conf().get(key, None) == value)

    def _jars(self) -> list[str]:
        return str(self._java.conf().get("spark.jars", "")).split(",")

    def _keep_cancelling(self, done: threading.Event) -> None:
        with suppress(Exception):  # the JVM may have had the signal too
            while not done.wait(_POLL_SECONDS):  # a query is several jobs, and may be between two
                self.cancel()

    def _poll(self, progress: Progress, done: threading.Event) -> None:
        tracker = self._context.statusTracker()
        while not done.wait(_POLL_SECONDS):
            ours = set(self._java.statusTracker().getJobIdsForTag(self.tag)) & set(tracker.getActiveJobsIds())
            jobs = filter(None, map(tracker.getJobInfo, ours))
            stages = [stage for job in jobs for stage in map(tracker.getStageInfo, job.stageIds) if stage]
            begun = [stage for stage in stages if stage.numActiveTasks or stage.numCompletedTasks]
            if begun and not done.is_set():
                progress(sum(stage.numCompletedTasks for stage in begun) / sum(stage.numTasks for stage in begun))


def _piece_bytes(context: Any) -> int:
    """Two pieces of up to twice this size are on their way at once, each in several copies."""
    limit = context._jsc.sc().conf().getSizeAsBytes("spark.driver.maxResultSize", "1g") or _LARGEST_RESULT
    return int(min(context._jvm.java.lang.Runtime.getRuntime().maxMemory() // 32, limit // 4))
