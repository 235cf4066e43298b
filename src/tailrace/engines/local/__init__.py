"""The local engine: embedded DuckDB."""
