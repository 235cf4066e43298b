"""Forks the Python workers of a Spark that Tailrace started on this machine, with their imports already done."""

import sys
from importlib import import_module

if __name__ == "__main__":
    # Spark puts its own archives first on the path, and Python would compile PySpark from them at every start.
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    for module in ("pyspark.worker", "pyarrow.compute", "tailrace.engines.spark.worker"):
        import_module(module)
    import_module("pyspark.daemon").manager()
