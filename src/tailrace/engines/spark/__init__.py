"""The cluster engine: PySpark."""
