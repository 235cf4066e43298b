"""A link to a Spark Connect server."""

from __future__ import annotations

import atexit
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grpc import RpcError
from pyspark.errors import PySparkException
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession as ConnectSession

from tailrace.engines.spark.link import Held, Link, Progress
from tailrace.errors import EngineError
from tailrace.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_HOLDS_BETWEEN_MEASURINGS = 4
_ASSUMED_CORES = 8
_FIRST_TRIES = 4


def connect(address: str) -> Any:
    """A session of our own. PySpark's builder would switch the whole process to Connect."""
    session = ConnectSession(address)
    patient = session.client.get_retry_policies()
    session.client.set_retry_policies([DefaultPolicy(max_retries=_FIRST_TRIES)])  # by default, for ten minutes
    try:
        _ = session.version
    except PySparkException as error:
        session.client.close()
        raise EngineError(f"no Spark Connect server answers at {address.partition(';')[0]}: {error}") from error
    session.client.set_retry_policies(patient)
    atexit.register(session.client.close)  # left to the garbage collector, gRPC can hang the process at its end
    return session


class ConnectLink(Link):
    def __init__(self, shared: Any, settings: Settings) -> None:
        _ = shared.version  # the server makes a session when it first hears of it
        with _as_connection_errors():
            self._remote: ConnectSession = shared.cloneSession()
        self._shipped: set[str] = set()
        self._holds = count(1)
        super().__init__(shared, self._remote, settings)
        self.parallelism = int(self._remote.conf.get("spark.default.parallelism", None) or _ASSUMED_CORES)

    @contextmanager
    def running(self, description: str, progress: Progress | None) -> Iterator[None]:
        def report(stages: Iterable[Any] | None, inflight_tasks: int, operation_id: str | None, done: bool) -> None:
            tasks = [(stage.num_completed_tasks, stage.num_tasks) for stage in stages or ()]
            if progress and (total := sum(planned for _, planned in tasks)):
                progress(sum(completed for completed, _ in tasks) / total)

        tag = description.replace(",", ";")  # Connect has no job descriptions, but its page shows tags
        self._remote.addTag(tag)
        self._remote.registerProgressHandler(report)  # type: ignore[arg-type]
        active = ConnectSession._active_session  # PySpark puts checkpoints in this thread's active session
        before, active.session = getattr(active, "session", None), self._remote
        try:
            yield
        finally:
            active.session = before
            self._remote.clearProgressHandlers()
            self._remote.removeTag(tag)

    def cancel(self) -> None:
        self._remote.interruptAll()

    def hold(self, frame: DataFrame) -> Held:
        if next(self._holds) % _HOLDS_BETWEEN_MEASURINGS:
            return Held(frame.localCheckpoint(eager=False, storageLevel=self.storage_level))
        # A checkpoint inherits its plan's size estimate, whose digits double with each round of a loop of joins.
        # A cache that has been filled knows its true size.
        frame.persist()
        try:
            frame.count()
            return Held(frame.select("*").localCheckpoint(storageLevel=self.storage_level))
        finally:
            frame.unpersist()

    def ship(self, file: Path, *, importable: bool) -> None:
        if file.name not in self._shipped:
            with _as_connection_errors():
                self._remote.addArtifacts(str(file), pyfile=importable, file=not importable)
            self._shipped.add(file.name)

    def close(self) -> None:
        self._remote.client.release_session()
        self._remote.client.close()


@contextmanager
def _as_connection_errors() -> Iterator[None]:
    """PySpark lets gRPC's own errors out of a few calls."""
    try:
        yield
    except RpcError as error:
        raise ConnectionError(error.details()) from error
