"""Finding or starting the Spark that a run uses. A process has one JVM, which all its runs share."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import warnings
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from py4j.protocol import Py4JNetworkError
from pyspark.sql import SparkSession

from tailrace.engines.spark.failures import translated
from tailrace.engines.spark.hadoop import configuration_of, hadoop_keys, resolver
from tailrace.engines.spark.java import heap_size, launch, page_bytes
from tailrace.engines.spark.link import Link
from tailrace.errors import EngineError
from tailrace.settings import Settings
from tailrace.storage.files import Resolver
from tailrace.storage.interrupts import signals_held
from tailrace.storage.remote import ArrowFileSystems

if TYPE_CHECKING:
    from pyspark import SparkConf

DAEMON = "tailrace.engines.spark.daemon"

_starting = threading.Lock()


def link_to(handed: SparkSession | None, name: str, settings: Settings) -> Link:
    """A new link for one run."""
    with translated():
        session = session_for(handed, name, settings)
        if is_connect(session):
            from tailrace.engines.spark.connect import ConnectLink

            return ConnectLink(session, settings)
        from tailrace.engines.spark.classic import ClassicLink

        return ClassicLink(session, settings)


def file_systems_of(handed: SparkSession | None, settings: Settings) -> Resolver:
    """Hadoop's file systems, or PyArrow's over Connect, whose client has no JVM."""
    with translated():
        session = session_for(handed, "Tailrace", settings)
        if is_connect(session):
            return ArrowFileSystems(settings)
        return resolver(configuration_of(session, tuple(hadoop_keys(settings).items())), settings, session)


def session_for(handed: SparkSession | None, name: str, settings: Settings) -> SparkSession:
    _hush_pyspark()
    if handed is not None:
        if _is_stopped(handed):
            raise EngineError("the Spark session that was handed to the engine has been stopped")
        return handed
    with _starting:
        address = settings.get("spark.remote") or os.environ.get("SPARK_REMOTE")
        return _connected(address) if address else _running() or _start_while_importing(name, settings)


def is_connect(session: SparkSession) -> bool:
    return ".connect." in type(session).__module__


def _hush_pyspark() -> None:
    """PySpark warns of pandas, which we do not use, of a setting that we fix, and of failures that we report."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    warnings.filterwarnings("ignore", r"The SQL config '.*escapedStringLiterals'|\[RETRIES_EXCEEDED", UserWarning)
    from pyspark.logger import PySparkLogger

    PySparkLogger.getLogger("SQLQueryContextLogger").setLevel(logging.CRITICAL)
    for name in (None, "py4j.clientserver"):
        logging.getLogger(name).addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Py4J logs a traceback for each call that Ctrl-C or the end of the JVM cuts short."""
    error = sys.exception() if "py4j" in record.pathname else None
    causes = (error, error.__context__) if error else ()
    return not any(isinstance(each, KeyboardInterrupt | Py4JNetworkError | ConnectionError) for each in causes)


def _is_stopped(session: SparkSession) -> bool:
    return bool(session.is_stopped) if is_connect(session) else session.sparkContext._jsc is None  # type: ignore[attr-defined]


@cache
def _connected(address: str) -> SparkSession:
    from tailrace.engines.spark.connect import connect

    return cast(SparkSession, connect(address))


def _running() -> SparkSession | None:
    """The session that this process already has, whoever made it."""
    if connect := sys.modules.get("pyspark.sql.connect.session"):
        default: SparkSession | None = connect.SparkSession._default_session
        if default is not None and not _is_stopped(default):
            return default
    from pyspark import SparkContext

    context = SparkContext._active_spark_context
    return SparkSession._instantiatedSession or (SparkSession(context) if context else None)


def _start_while_importing(name: str, settings: Settings) -> SparkSession:
    importing = threading.Thread(target=import_module, args=("pandas",))  # PySpark will, and the JVM takes a while
    importing.start()
    try:
        return _start(name, settings)
    finally:
        importing.join()


def _start(name: str, settings: Settings) -> SparkSession:
    from pyspark import SparkConf, SparkContext

    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    with signals_held():  # a JVM that is left while it starts never ends
        SparkContext._ensure_initialized(gateway=None if submitted or SparkContext._gateway else launch(settings))
    conf = SparkConf()  # holds what spark-submit's options and spark-defaults.conf said
    conf.set("spark.ui.showConsoleProgress", "false")
    conf.setAll([(key, value) for key, value in settings.items() if key.startswith("spark.")])
    if conf.get("spark.app.name", "pyspark-shell") in ("pyspark-shell", os.path.basename(sys.argv[0])):
        conf.setAppName(name)
    heap = cast(Any, SparkContext._jvm).java.lang.Runtime.getRuntime().maxMemory()
    for key, value in _defaults(conf, settings, heap).items():
        conf.setIfMissing(key, value)
    if conf.get("spark.master") == "local[*]" and "tailrace.threads" in settings:
        conf.setMaster(f"local[{settings.threads}]")

    on_interrupt = signal.getsignal(signal.SIGINT)
    context = SparkContext(conf=conf)
    if threading.current_thread() is threading.main_thread() and on_interrupt is not None:
        signal.signal(signal.SIGINT, on_interrupt)  # PySpark's handler talks to the JVM in the middle of other calls
    if "PYSPARK_PYTHON" not in os.environ:
        default = sys.executable if str(context.master).startswith("local") else context.pythonExec
        context.pythonExec = settings.get("spark.pyspark.python", default)
    return SparkSession(context)


def _defaults(conf: SparkConf, settings: Settings, heap: int) -> dict[str, str]:
    master = conf.get("spark.master", "local[*]")
    defaults = {
        "spark.master": master,
        "spark.sql.artifact.isolation.enabled": "false",  # or each run would start its own Python workers
        "spark.sql.warehouse.dir": os.path.join(settings.scratch, "tailrace-warehouse"),
    }
    if settings.verbose:
        defaults["spark.log.level"] = "INFO"
    elif master.startswith("local") and "PYSPARK_GATEWAY_PORT" in os.environ:
        defaults["spark.log.level"] = "ERROR"  # on a cluster, the log is as its operators have set it
    if "tailrace.scratch" in settings:
        defaults["spark.local.dir"] = settings.scratch
    if master.startswith("local"):
        defaults |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    if master.partition("[")[0] == "local":
        return defaults | {
            "spark.ui.enabled": "false",
            "spark.driver.maxResultSize": "0",
            "spark.sql.shuffle.partitions": str(4 * settings.threads),
            "spark.shuffle.compress": "false",  # it crosses no network
            "spark.buffer.pageSize": str(page_bytes(heap)),
            "spark.python.daemon.module": DAEMON,
            "spark.executorEnv.PYTHONPATH": os.path.dirname(sys.modules["tailrace"].__path__[0]),
        }
    if "tailrace.memory" in settings:
        defaults["spark.executor.memory"] = heap_size(settings)
    if "tailrace.threads" in settings:
        defaults["spark.executor.cores"] = str(settings.threads)
    # The cluster manager's own client reads Hadoop's keys, such as the address of YARN.
    # Spark shows and logs what it is given, so secrets stay out.
    shown = settings.shown()
    keys = {key: value for key, value in hadoop_keys(settings).items() if shown.get(key) == value}
    return defaults | {f"spark.hadoop.{key}": value for key, value in keys.items()}
