"""Launching Spark's JVM quietly, and saying why when that fails."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping
from importlib import resources
from typing import Any

from pyspark import SparkConf
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway

from tailrace.errors import EngineError
from tailrace.settings import Settings

OLDEST_JAVA = 17

_LEAST_MEGABYTES = 512  # Spark refuses to start with less
_REGIONS, _LARGEST_REGION, _SMALLEST_PAGE, _ARRAY_HEADER = 2048, 32 << 20, 4 << 20, 32
# By default, the JVM spends a fifth of a short run's time on optimising Spark's planner.
_LATE_COMPILING = (
    "-XX:Tier3InvocationThreshold=1000 -XX:Tier3CompileThreshold=6000 -XX:Tier4InvocationThreshold=60000 "
    "-XX:Tier4MinInvocationThreshold=8000 -XX:Tier4CompileThreshold=150000 -XX:Tier4BackEdgeThreshold=200000"
)
_NOISE = re.compile(r"WARNING: |Picked up |Setting (default|Spark) log level|To adjust logging level|Warning: Ignoring")
# What spark-submit reads before there is a context. Other keys stay off its command line, which anyone can list.
_LAUNCH_KEYS = ("spark.master", "spark.driver.", "spark.jars", "spark.kerberos.", "spark.submit.")


def launch(settings: Settings) -> Any:
    """Start the JVM, and return PySpark's gateway to it."""
    with resources.as_file(resources.files(__package__) / "log4j2.properties") as log_settings:
        flags = f'-Xss16m -XX:-UsePerfData {_LATE_COMPILING} "-Dlog4j2.configurationFile={log_settings}"'
        options = {
            "spark.driver.memory": heap_size(settings),
            "spark.driver.defaultJavaOptions": flags,
            **{key: value for key, value in settings.items() if key.startswith(_LAUNCH_KEYS)},
        }
        return _launch_with(options)


def heap_size(settings: Settings) -> str:
    return f"{max(settings.memory >> 20, _LEAST_MEGABYTES)}m"


def page_bytes(heap: int) -> int:
    """The size of the pages in which Spark sorts and hashes. Its own choice, up to 64 MB, is slow to clear.

    G1 gives a large array whole regions. One that ran just over would take twice what Spark counts, and fill the heap.
    """
    region = 1 << (heap // _REGIONS - 1).bit_length()
    return min(max(region, _SMALLEST_PAGE), _LARGEST_REGION) - _ARRAY_HEADER


def _launch_with(options: Mapping[str, str]) -> Any:
    said: deque[str] = deque(maxlen=10)
    started = threading.Event()
    reading, writing = os.pipe()
    relay = threading.Thread(target=_relay, args=(reading, said, started), name="spark-log", daemon=True)
    relay.start()
    try:
        try:
            conf = SparkConf(loadDefaults=False).setAll(list(options.items()))
            gateway = launch_gateway(conf, {"stdout": writing, "stderr": writing})
        finally:
            os.close(writing)
    except (PySparkRuntimeError, OSError) as error:
        relay.join(timeout=2)
        raise EngineError(_java_obstacle() or f"Spark did not start: {''.join(said).strip() or error}") from error
    started.set()
    return gateway


def _relay(descriptor: int, said: deque[str], started: threading.Event) -> None:
    """Pass on what the JVM prints, which includes what Python functions print on its executor."""
    with open(descriptor, errors="replace") as lines:
        for line in lines:
            if started.is_set() and not line.startswith("Setting Spark log level"):
                sys.stderr.write(line)
            elif not _NOISE.match(line) and not line.startswith("\tat "):
                said.append(line)


def java_command() -> str | None:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=os.path.join(home, "bin") if home else None)


def _java_obstacle() -> str | None:
    java = java_command()
    if java is None:
        found = f"JAVA_HOME ({os.environ['JAVA_HOME']}) holds none" if os.environ.get("JAVA_HOME") else "none was found"
    else:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(?:1\.)?(\d+)', banner)
        if not version or int(version[1]) >= OLDEST_JAVA:
            return None
        found = f"{java} is Java {version[1]}"
    return (
        f"the Spark engine needs Java {OLDEST_JAVA} or later, and {found}. "
        "Install one and set JAVA_HOME, or use the local engine, which needs no Java"
    )
