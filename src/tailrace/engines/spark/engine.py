"""The Spark engine, as a user names it. Importing it does not import PySpark."""

from __future__ import annotations

from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from tailrace.engines.session import Context, Engine, Session
from tailrace.errors import EngineError
from tailrace.settings import Settings
from tailrace.storage.files import using_file_systems

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem
    from pyspark.sql import SparkSession


class SparkEngine(Engine):
    """Runs flows on Spark: `flow.run(engine=tr.SparkEngine(spark))`.

    `session` is a classic or a Connect session. Each run works in a copy of it, so that it keeps its settings and
    views. Without one, the engine connects to the setting `spark.remote`, or else joins this process's Spark, or else
    starts one, which later runs share.
    """

    name = "spark"

    def __init__(self, session: SparkSession | None = None) -> None:
        self._session = session

    def open(self, context: Context) -> Session:
        _require_pyspark()
        from tailrace.engines.spark.session import SparkRun
        from tailrace.engines.spark.starting import link_to

        return SparkRun(link_to(self._session, context.name, context.settings), context)

    def file_systems(self, settings: Settings) -> AbstractContextManager[None]:
        def locate(uri: str) -> tuple[FileSystem, str]:
            _require_pyspark()
            from tailrace.engines.spark.starting import file_systems_of

            return file_systems_of(self._session, settings)(uri)

        return using_file_systems(locate)


def _require_pyspark() -> None:
    if not all(map(find_spec, ("pyspark", "pandas"))):  # PySpark asks for pandas before it runs any Arrow function
        raise EngineError("the Spark engine needs PySpark. Install it with: pip install 'tailrace[spark]'")
