"""Forks the Python workers of a Spark that Tailrace started on this machine, with their imports already done."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any


def _ending_quietly(work: Callable[..., int], *arguments: object) -> int:
    """Spark hangs up on a task that it cancels, as before a careful second try. PySpark would print a traceback."""
    try:
        return work(*arguments)
    except ConnectionError, EOFError:
        sys.unraisablehook = lambda _: None  # this worker is ending, and closing its files fails as well
        return 1


if __name__ == "__main__":
    # Spark puts its own archives first on the path, and Python would compile PySpark from them at every start.
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    for module in ("pyspark.worker", "pyarrow.compute", "tailrace.engines.spark.worker"):
        import_module(module)
    daemon: Any = import_module("pyspark.daemon")
    daemon.worker = partial(_ending_quietly, daemon.worker)
    daemon.manager()
