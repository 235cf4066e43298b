"""Running a plan: one SQL printer, and a session for DuckDB and for Spark."""
